package chrome

import (
	"regexp"
	"slices"
	"strings"
	"sync"
)

const (
	keptBytes   = 16 << 10
	keptLines   = 5
	longestLine = 500
)

// lastWords keeps the end of Chrome's standard error.
type lastWords struct {
	mu   sync.Mutex // for as long as Chrome runs
	tail []byte
}

func (w *lastWords) soFar() string {
	w.mu.Lock()
	defer w.mu.Unlock()
	return string(w.tail)
}

func (w *lastWords) Write(data []byte) (int, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	w.tail = append(w.tail, data...)
	if extra := len(w.tail) - keptBytes; extra > 0 {
		w.tail = slices.Delete(w.tail, 0, extra)
	}
	return len(data), nil
}

// explain returns the lines most likely to say why Chrome exited, as the end of
// a sentence, or "" if it said nothing.
func (w *lastWords) explain() string {
	var lines []string
	for line := range strings.Lines(string(w.tail)) {
		// Chrome complains about D-Bus on every host that has no desktop.
		if line = strings.TrimSpace(line); line == "" || strings.Contains(line, ":ERROR:dbus/") {
			continue
		}
		lines = append(lines, strings.ToValidUTF8(line[:min(len(line), longestLine)], ""))
		if strings.Contains(line, ":FATAL:") {
			lines = lines[len(lines)-1:] // what follows is a stack dump
			break
		}
	}
	if len(lines) == 0 {
		return ""
	}
	words := strings.Join(lines[max(0, len(lines)-keptLines):], " | ")
	if strings.Contains(words, "No usable sandbox") || strings.Contains(words, "Failed to move to new namespace") {
		words += " (allow unprivileged user namespaces on this host, or pass --no-sandbox)"
	}
	return ", saying: " + words
}

// failedCheck matches the start of the line with which Chrome gives up, as far as the place in its source.
var failedCheck = regexp.MustCompile(`(?m)^\[[0-9:/.]+:FATAL:([\w/.-]{1,200}\.(?:cc|c|h|mm|rs)[:(][0-9]{1,6}\)?)\]`)

// locate is explain for a Chrome that has shown pages. Any message may quote one, so it gives only where Chrome gave up.
func (w *lastWords) locate() string {
	checks := failedCheck.FindAllSubmatch(w.tail, -1)
	if checks == nil {
		return ""
	}
	return ", after a failed check at " + string(checks[len(checks)-1][1])
}
