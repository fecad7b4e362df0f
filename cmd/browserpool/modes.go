//go:build unix

package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/proxy"
)

type modeFlags struct {
	DefaultMode    string   `default:"shared" help:"Mode of a session that asks for none: shared, exclusive or dedicated."`
	MaxDedicated   int      `positive:"" help:"Dedicated Chromes on this node. Default: --capacity."`
	AllowChromeArg []string `sep:"none" placeholder:"FLAG" help:"Launch flag that a dedicated session may ask for: --name for any value, or --name=value for one. Repeatable."`
}

var chromeArg = regexp.MustCompile(`^--[a-z0-9][a-z0-9-]*(=.*)?$`)

// hostArg matches the well-known flags whose value is a program or a path. It
// catches an operator's slip, and cannot be complete.
var hostArg = regexp.MustCompile(`^--(.*-(cmd-prefix|launcher|path|dir|file)|js-flags|load-extension|log-net-log|print-to-pdf|screenshot)$`)

func (c *modeFlags) configure(cfg *proxy.Config) error {
	var ok bool
	if cfg.DefaultMode, ok = parseMode(c.DefaultMode); !ok {
		return fmt.Errorf("--default-mode is %q; it must be shared, exclusive or dedicated", c.DefaultMode)
	}
	for _, arg := range c.AllowChromeArg {
		if err := checkAllowedArg(arg); err != nil {
			return fmt.Errorf("--allow-chrome-arg %q %w", arg, err)
		}
	}
	cfg.AllowedChromeArgs = c.AllowChromeArg
	return nil
}

// checkAllowedArg returns the rest of a sentence about arg, which quotes only the name of a well-known flag.
func checkAllowedArg(arg string) error {
	switch {
	case !chromeArg.MatchString(arg):
		return errors.New("is not a Chrome flag; give each by itself, as --name or --name=value")
	case strings.HasPrefix(arg, "--remote-debugging-"), strings.HasPrefix(arg, "--user-data-dir"):
		return errors.New("is a flag that browserpool sets itself; remove it")
	case hostArg.MatchString(arg):
		return fmt.Errorf("would let clients choose a program or a file on this host; allow one value, as %s=VALUE", arg)
	}
	return nil
}

// kindCapacity makes a session beyond --max-dedicated wait in the queue, where it holds no token,
// and keeps exclusive sessions off a node that launches no Chrome.
func (c *serveCommand) kindCapacity() map[string]int {
	bounds := map[string]int{}
	if c.MaxDedicated > 0 {
		bounds[string(cdp.Dedicated)] = c.MaxDedicated
	}
	if len(c.Upstream) > 0 {
		bounds[string(cdp.Exclusive)] = 0
	}
	return bounds
}

func parseMode(text string) (cdp.Mode, bool) {
	mode := cdp.Mode(word(text))
	return mode, slices.Contains([]cdp.Mode{cdp.Shared, cdp.Exclusive, cdp.Dedicated}, mode)
}

// word is a setting that is one of a few words, however it was typed.
func word(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
