package main

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

const browsersVariable = "PLAYWRIGHT_BROWSERS_PATH"

//go:embed playwright.mjs
var findPlaywright string

// linkPlaywright puts this program where Playwright looks for Chromium, since no variable gives it an executable.
func linkPlaywright(ctx context.Context) error {
	folder, err := browsersFolder()
	if err != nil {
		return err
	}
	self, err := os.Executable()
	if err != nil {
		return err
	}
	names, err := playwrightExecutables(ctx)
	if err != nil {
		return err
	}
	for _, name := range names {
		link := filepath.Join(folder, name)
		if info, err := os.Lstat(link); err == nil && info.Mode()&fs.ModeSymlink == 0 {
			return fmt.Errorf("a browser is installed at %s; set %s to a folder for the links, and keep it set when the tests run", link, browsersVariable)
		}
		if err := os.MkdirAll(filepath.Dir(link), 0o777); err != nil {
			return err
		}
		_ = os.Remove(link) // one from an earlier run
		if err := os.Symlink(self, link); err != nil {
			return err
		}
		fmt.Println(link)
	}
	return nil
}

// browsersFolder is where Playwright keeps its browsers.
func browsersFolder() (string, error) {
	switch folder := os.Getenv(browsersVariable); {
	case folder == "":
		cache, err := os.UserCacheDir()
		return filepath.Join(cache, "ms-playwright"), err
	case filepath.IsAbs(folder):
		return folder, nil
	}
	return "", errors.New(browsersVariable + " must be an absolute path, or not set")
}

// playwrightExecutables returns paths within Playwright's folder of browsers. It asks with an empty one, so that nothing is launched.
func playwrightExecutables(ctx context.Context) (names []string, err error) {
	empty, err := os.MkdirTemp("", "browserpool-chrome")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(empty)
	node := exec.CommandContext(ctx, "node", "--input-type=module", "--eval", findPlaywright)
	node.Env, node.Stderr = append(os.Environ(), browsersVariable+"="+empty), os.Stderr
	paths, err := node.Output()
	if err != nil {
		return nil, fmt.Errorf("ask Playwright where it looks for Chromium: %w", err)
	}
	for path := range strings.Lines(string(paths)) {
		if name, ok := strings.CutPrefix(strings.TrimSpace(path), empty); ok {
			names = append(names, name)
		}
	}
	if len(names) == 0 {
		return nil, errors.New("no Playwright was found; run this in the suite's folder, after its packages are installed")
	}
	return names, nil
}
