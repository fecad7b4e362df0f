package harness

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"syscall"
	"testing"
)

// BareChrome is the path of a program that runs chrome with no proxy in front of
// it. Like a node's Chrome, it cannot reach anything but loopback.
func BareChrome(t testing.TB, chrome string) string {
	t.Helper()
	// Debian's script for the headless shell doesn't exec, so a launcher that killed it would spare Chrome.
	if binary := "/usr/lib/chromium/chromium-headless-shell"; chrome == "/usr/bin/chromium-headless-shell" {
		chrome = binary
	}
	dir := t.TempDir()
	if err := os.Symlink(chrome, filepath.Join(dir, "chrome")); err != nil {
		t.Fatal(err)
	}
	const script = `#!/bin/sh
exec "$(readlink "$(dirname "$(realpath "$0")")/chrome")" '--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.*.*.*, EXCLUDE localhost' "$@"
`
	path := filepath.Join(dir, "bare-chrome")
	if err := os.WriteFile(path, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

var listeningLine = regexp.MustCompile(`DevTools listening on (\S+)\n`)

// StartBareChrome starts a [BareChrome] that lasts until the test ends, much as
// Puppeteer would, and returns its websocket address.
func StartBareChrome(t testing.TB, chrome string, flags ...string) string {
	t.Helper()
	cmd := exec.Command(BareChrome(t, chrome), append(flags,
		"--headless", "--no-sandbox", "--remote-debugging-port=0", "--user-data-dir="+t.TempDir(),
		"--no-first-run", "--disable-background-networking", "--disable-component-extensions-with-background-pages",
		"--disable-dev-shm-usage", "--disable-popup-blocking", "--force-color-profile=srgb", "--password-store=basic",
		"--use-mock-keychain", "about:blank")...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	process := Start(t, cmd)
	// Its children would go on writing to the profile while that is removed.
	t.Cleanup(func() { _ = syscall.Kill(-process.PID(), syscall.SIGKILL) })

	var match []string
	Eventually(t, func() error {
		if match = listeningLine.FindStringSubmatch(process.Stderr()); match == nil {
			return errors.New("the bare Chrome is not listening")
		}
		return nil
	})
	return match[1]
}
