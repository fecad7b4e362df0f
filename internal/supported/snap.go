package supported

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// SnapCure ends an error about a snap.
const SnapCure = "install Google Chrome or a Chromium that is not a snap (deploy/setup.sh run does), and name no snap with --chrome"

const longestWrapper = 64 << 10

// snapWrapper matches a script that runs a snap, as Ubuntu's /usr/bin/chromium-browser does.
var snapWrapper = regexp.MustCompile(`\A#!(?s:.*)\n[^#\n]*(?:/snap/bin/[a-z]|snap run )`)

// IsSnap reports whether the program at path runs as a snap. A snap's command is a link to snap itself.
func IsSnap(path string) bool {
	target, err := filepath.EvalSymlinks(path)
	if err != nil {
		return false
	}
	if strings.Contains(path, "/snap/bin/") || strings.Contains(target, "/snap/bin/") || filepath.Base(target) == "snap" {
		return true
	}
	file, err := os.Open(target)
	if err != nil {
		return false
	}
	defer file.Close()
	script, _ := io.ReadAll(io.LimitReader(file, longestWrapper)) // What cannot be read is no script.
	return snapWrapper.Match(script)
}

// DataDir returns an error if the Chrome at path could not reach dir. A snap has a /tmp of its own, and of the home
// folder it reaches what is not hidden or another snap's.
func DataDir(path, dir string) error {
	if !IsSnap(path) {
		return nil
	}
	home, _ := os.UserHomeDir() // Without one, nothing is within it.
	dir, err := filepath.Abs(dir)
	if err != nil {
		return fmt.Errorf("find --data-dir: %w", err)
	}
	within, err := filepath.Rel(home, dir)
	if err == nil && !strings.HasPrefix(within, ".") && (!strings.HasPrefix(within, "snap/") || strings.HasPrefix(within, "snap/chromium/")) {
		return nil
	}
	return fmt.Errorf("%s is a snap, which cannot reach the data folder %s; %s, or else set --data-dir to a folder of your home that is not hidden, such as ~/browserpool", path, dir, SnapCure)
}
