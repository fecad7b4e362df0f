package main

import (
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
		switch {
		case !chromeArg.MatchString(arg):
			return fmt.Errorf("--allow-chrome-arg %q is not a Chrome flag; give each by itself, as --name or --name=value", arg)
		case strings.HasPrefix(arg, "--remote-debugging-"), strings.HasPrefix(arg, "--user-data-dir"):
			return fmt.Errorf("--allow-chrome-arg %s is a flag that browserpool sets itself; remove it", arg)
		case hostArg.MatchString(arg):
			return fmt.Errorf("--allow-chrome-arg %s would let clients choose a program or a file on this host; allow one value, as %[1]s=VALUE", arg)
		}
	}
	cfg.AllowedChromeArgs = c.AllowChromeArg
	return nil
}

// kindCapacity makes a session beyond --max-dedicated wait in the queue, where it holds no token.
func (c *modeFlags) kindCapacity() map[string]int {
	if c.MaxDedicated == 0 {
		return nil
	}
	return map[string]int{string(cdp.Dedicated): c.MaxDedicated}
}

func parseMode(text string) (cdp.Mode, bool) {
	mode := cdp.Mode(word(text))
	return mode, slices.Contains([]cdp.Mode{cdp.Shared, cdp.Exclusive, cdp.Dedicated}, mode)
}

// word is a setting that is one of a few words, however it was typed.
func word(text string) string { return strings.ToLower(strings.TrimSpace(text)) }
