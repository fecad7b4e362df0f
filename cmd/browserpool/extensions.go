//go:build unix

package main

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"regexp"
	"runtime"
	"strings"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/pool"
)

const noExtensionsCure = "install Chromium or Google Chrome, and name that with --chrome or leave --chrome out"

type extensionFlags struct {
	Extension []string `sep:"none" placeholder:"NAME=DIR" help:"Unpacked extension that a session may ask for with ?extension=NAME. Repeatable."`
}

var extensionName = regexp.MustCompile(`^[A-Za-z0-9_][A-Za-z0-9_.-]{0,63}$`)

// extensionDirs is by name.
func (c *serveCommand) extensionDirs() (map[string]string, error) {
	dirs := map[string]string{}
	for _, given := range c.Extension {
		switch name, dir, _ := strings.Cut(given, "="); {
		case dir == "" || !extensionName.MatchString(name):
			return nil, fmt.Errorf("--extension is %q; write NAME=DIR, with a name of up to 64 letters, digits and _.-", given)
		case dirs[name] != "":
			return nil, fmt.Errorf("--extension names %s twice; give each its own name", name)
		case len(c.Upstream) > 0:
			return nil, errors.New("--extension needs a Chrome that this node launches; remove it, or --upstream")
		case runtime.GOOS != "linux" && !c.AllowHostFiles:
			return nil, errors.New("only on Linux can an extension be kept from this machine's files; add --allow-host-files, or remove --extension")
		default:
			dirs[name] = dir
		}
	}
	return dirs, nil
}

// openExtensions returns nil if there are none. A gateway, which may share a host's settings, needs none.
func (c *serveCommand) openExtensions(cfg pool.Config, log *slog.Logger) (*pool.Extensions, error) {
	dirs, err := c.extensionDirs()
	if err != nil || len(dirs) == 0 || cfg.Capacity == 0 {
		return nil, err
	}
	cfg.Chrome = c.Chrome // not the one that was found, which may be the headless shell
	extensions, err := pool.OpenExtensions(context.Background(), cfg, dirs, log)
	if err != nil {
		return nil, fmt.Errorf("--extension: %w", err)
	}
	return extensions, nil
}

// hostedExtensions only warns of a Chrome that can load none, since nodes with a full one may share the settings.
func (c *serveCommand) hostedExtensions(cfg pool.Config, log *slog.Logger) (*pool.Extensions, error) {
	extensions, err := c.openExtensions(cfg, log)
	if errors.Is(err, cdp.ErrNoExtensions) {
		log.Warn("this node hosts no session with an extension", "why", cdp.ErrNoExtensions, "cure", noExtensionsCure)
		return nil, nil
	}
	return extensions, err
}

func (c *doctorCommand) checkExtensions() {
	cfg, err := c.Serve.poolConfig()
	if err != nil || len(c.Serve.Extension) == 0 {
		return // the check of Chrome has told of err
	}
	extensions, err := c.Serve.openExtensions(cfg, slog.New(slog.DiscardHandler))
	switch err = errors.Join(err, extensions.Close()); {
	case errors.Is(err, cdp.ErrNoExtensions):
		c.report("FAIL", "extensions", "%v; %s", cdp.ErrNoExtensions, noExtensionsCure)
	case err != nil:
		c.report("FAIL", "extensions", "%v", err)
	default:
		c.report("ok", "extensions", "Chrome loads %s", strings.Join(extensions.Names(), ", "))
	}
}
