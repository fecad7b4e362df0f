package chrome

import (
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/internal/supported"
)

// candidates are in order of preference. The headless shell comes first because
// a page costs it a fraction of what it costs a full Chrome.
var candidates = []string{
	"chromium-headless-shell",
	"chrome-headless-shell",
	"headless-shell",
	"headless_shell",
	"/headless-shell/headless-shell",
	"google-chrome-stable",
	"google-chrome",
	"chromium",
	"chromium-browser",
	"chrome",
	"/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
	"/Applications/Chromium.app/Contents/MacOS/Chromium",
}

// Find returns the absolute path of the Chrome that name stands for: a path, a
// command on PATH, or "" for the first one installed.
func Find(name string) (string, error) {
	if name != "" {
		path, err := exec.LookPath(name)
		if err != nil {
			return "", fmt.Errorf("cannot run %q as Chrome (%w); set --chrome to a Chrome executable, or leave it out to search", name, errors.Unwrap(err))
		}
		return filepath.Abs(path)
	}
	if path := supported.Search(candidates); path != "" {
		return filepath.Abs(path)
	}
	return "", errors.New("no Chrome found; install chromium-headless-shell or Google Chrome, or name one with --chrome")
}

// FindVisible is Find for a Chrome that can open windows, which the headless shell can't.
func FindVisible(name string) (string, error) {
	if name == "" {
		name = supported.Search(slices.DeleteFunc(slices.Clone(candidates), func(c string) bool { return strings.Contains(c, "headless") }))
	}
	if name == "" {
		return "", errors.New("no Chrome with windows was found; install Chromium or Google Chrome, or name one with --chrome")
	}
	path, err := Find(name)
	if err == nil && supported.IsSnap(path) {
		return "", fmt.Errorf("%s is a snap, which cannot reach the temporary folder that a window's profile is in; %s", path, supported.SnapCure)
	}
	return path, err
}

// forwarder matches a shell script whose only command hands its arguments to another program.
var forwarder = regexp.MustCompile(`\A#!\s*(?:/usr)?/bin/(?:ba)?sh(?: -e)?\n(?:\s*#.*\n)*\s*(?:exec )?(/[\w./+-]+) "\$@"\s*\z`)

// unwrap sees through a script that does nothing but run Chrome, as Debian's
// chromium-headless-shell does. That script doesn't exec, so the parent-death
// signal would end the shell and spare Chrome. A script that does anything more
// may be setting up what Chrome needs, and is run as it is.
func unwrap(path string) string {
	const longest = 4096
	file, err := os.Open(path)
	if err != nil {
		return path
	}
	defer func() { _ = file.Close() }()
	script, err := io.ReadAll(io.LimitReader(file, longest))
	if err != nil || len(script) == longest {
		return path
	}
	if match := forwarder.FindSubmatch(script); match != nil {
		return string(match[1])
	}
	return path
}
