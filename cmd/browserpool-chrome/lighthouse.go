package main

import (
	"path/filepath"
	"strings"

	"github.com/browserpool/browserpool/internal/chromeflag"
)

// lighthouseWishes knows Lighthouse by the name that its launcher, chrome-launcher, gives a profile.
// It has no scores without a trace, and a session's mode can't change once it has begun.
func lighthouseWishes(line commandLine) []string {
	if strings.HasPrefix(filepath.Base(line.dataDir), "lighthouse.") {
		return []string{chromeflag.Tracing}
	}
	return nil
}
