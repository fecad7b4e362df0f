// Package chromedriver runs Chrome's own WebDriver server for one session, on one of that session's CDP connections.
//
// The driver believes that it has launched a Chrome, so all that it does to pages goes through the session's policy.
// It would launch anything for whoever reached its port, so only this process may: see listen. What it does to the
// host by itself is kept from clients by [Capabilities] and [Driver.Do].
package chromedriver

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"time"

	"github.com/browserpool/browserpool/internal/supported"
)

// versionTimeout is how long a driver has to name its version.
const versionTimeout = 20 * time.Second

// Off is the setting that asks for no driver. [Choose] and [Find] do not take it.
const Off = "off"

// ErrNotFound is the result of a search that finds no driver.
var ErrNotFound = errors.New("no chromedriver found; install the one that matches Chrome (chromium-driver on Debian), or name one with --chromedriver")

// candidates are in order of preference.
var candidates = []string{"chromedriver", "/usr/lib/chromium/chromedriver", "/usr/lib64/chromium-browser/chromedriver"}

// A Program is an installed chromedriver.
type Program struct {
	Path    string
	Version string // such as 156.0.8078.159
}

var (
	ownName = regexp.MustCompile(`\AChromeDriver (\d+\.[\d.]+)`)
	major   = regexp.MustCompile(`(?:\A|/)(\d{1,6})\.`)
)

// Choose is Find for a node, which must keep pages from its drivers. Where the system has no way to, the operator must name one.
func Choose(ctx context.Context, name string) (Program, error) { return choose(ctx, name, Hidden) }

func choose(ctx context.Context, name string, hidden bool) (Program, error) {
	found, err := Find(ctx, name)
	if err != nil {
		return Program{}, err
	}
	if !hidden && name == "" {
		return Program{}, fmt.Errorf("%s, version %s, is not used unasked, since on this system a page could reach it and run programs; "+
			"name it with --chromedriver, and set --egress public unless you trust every page", found.Path, found.Version)
	}
	return found, checkHiding()
}

// Find returns the driver that name stands for: a path, a command on PATH, or "" for the first one installed.
func Find(ctx context.Context, name string) (Program, error) {
	if name == "" {
		// A snap starts programs only from its own files, and the stand-in is not among them.
		if name = supported.Search(candidates); name == "" || supported.IsSnap(name) {
			return Program{}, ErrNotFound
		}
	}
	path, err := exec.LookPath(name)
	if err == nil {
		path, err = filepath.Abs(path)
	}
	if err != nil {
		return Program{}, fmt.Errorf("cannot run %q as chromedriver (%w); set --chromedriver to one, to off, or leave it out to search", name, errors.Unwrap(err))
	}
	if supported.IsSnap(path) {
		return Program{}, fmt.Errorf("%s is a snap, which cannot reach a session's folder; set --chromedriver to one that is not (deploy/setup.sh run installs one)", path)
	}
	ctx, cancel := context.WithTimeout(ctx, versionTimeout)
	defer cancel()
	var said firstBytes
	cmd := exec.CommandContext(ctx, path, "--version")
	cmd.Env, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = environment(), &said, &said, time.Second
	if err := cmd.Run(); err != nil {
		return Program{}, fmt.Errorf("ask %s for its version: %w%s", path, err, said.quoted())
	}
	match := ownName.FindSubmatch(said.kept)
	if match == nil {
		return Program{}, fmt.Errorf("%s is not chromedriver%s; set --chromedriver to one, or to off", path, said.quoted())
	}
	return Program{Path: path, Version: string(match[1])}, nil
}

// Suits returns why the driver would refuse a Chrome, or nil. The version may follow a name, as in HeadlessChrome/156.0.1.2.
func (p Program) Suits(chromeVersion string) error {
	own, chrome := majorOf(p.Version), majorOf(chromeVersion)
	switch chrome {
	case 0:
		return fmt.Errorf("%q names no version of Chrome to hold chromedriver %s against", chromeVersion, p.Version)
	case own, own + 1:
		return nil
	}
	return fmt.Errorf("%s is version %s and cannot drive Chrome %d; install chromedriver %d, or name it with --chromedriver", p.Path, p.Version, chrome, chrome)
}

// majorOf returns 0 if there is no version in text.
func majorOf(text string) (number int) {
	if match := major.FindStringSubmatch(text); match != nil {
		number, _ = strconv.Atoi(match[1]) // it is a few digits
	}
	return number
}
