//go:build unix

package main

import (
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"github.com/docker/go-units"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/supported"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy"
)

// defaultBrowserMemory is that of --max-browser-memory. An operator who has not chosen it is not warned about it.
const defaultBrowserMemory = 8 * units.GiB

type browserFlags struct {
	Chrome          string        `placeholder:"PATH" help:"Chrome to run. Default: the first found, the headless shell preferred."`
	Chromedriver    string        `placeholder:"PATH|off" help:"chromedriver to run for WebDriver sessions. Default: the first found, if any."`
	ChromeArg       []string      `sep:"none" placeholder:"FLAG" help:"Further launch flag, as in --chrome-arg=--lang=de. Repeatable."`
	NoSandbox       bool          `help:"Turn Chrome's sandbox off."`
	MaxBrowsers     int           `positive:"" help:"Shared Chromes on this node. Default: one for every ten sessions of --capacity, up to 4."`
	PagesPerBrowser int           `help:"Pages at which a Chrome gets no new session. Default: derived from the limits."`
	WarmPages       int           `default:"2" help:"Blank pages kept running for the next sessions, up to four times as many after a burst; 0 for none."`
	IdleBrowserTTL  time.Duration `default:"1m" help:"Close a Chrome that has had no session for this long, unless it is the last; 0 for never."`
	IdlePoolTTL     time.Duration `default:"10m" help:"Close the last Chrome after this long with no session; 0 for never."`

	RetireSessions   int           `default:"1000" help:"Replace a Chrome after this many sessions; 0 for never."`
	RetireAge        time.Duration `default:"1h" help:"Replace a Chrome at this age; 0 for never."`
	RetireMemory     string        `default:"2GiB" help:"Replace a Chrome whose processes take more than this; 0 for never."`
	RetireIdleCPU    int           `default:"50" help:"Replace a Chrome that burns this percentage of a core with no session; 0 for never."`
	MaxBrowserMemory string        `default:"8GiB" help:"Above this size, end a Chrome's heaviest session, and kill the Chrome only if that didn't help; 0 for no limit."`
	MaxSessionMemory string        `default:"0" help:"End a session whose pages take more than this; 0 for no limit."`
	MemoryPressure   int           `default:"90" help:"Admit no session to this node while this percentage of its memory is in use; 0 for never."`

	Upstream []string `placeholder:"URL" help:"Chrome that runs elsewhere, to pool instead of launching any, as in http://host:9222. Repeatable."`
}

func (c *serveCommand) poolConfig() (cfg pool.Config, err error) {
	cfg = pool.Config{
		Args:            c.ChromeArg,
		NoSandbox:       c.NoSandbox,
		Capacity:        c.capacity(),
		MaxPages:        c.MaxPages,
		MaxBrowsers:     c.MaxBrowsers,
		MaxDedicated:    c.MaxDedicated,
		PagesPerBrowser: c.PagesPerBrowser,
		IdleBrowserTTL:  c.IdleBrowserTTL,
		IdlePoolTTL:     c.IdlePoolTTL,
		IdleProfileTTL:  c.IdleProfileTTL,
		WarmPages:       c.WarmPages,
		RetireSessions:  c.RetireSessions,
		RetireAge:       c.RetireAge,
		RetireIdleCPU:   c.RetireIdleCPU,
		MemoryPressure:  c.MemoryPressure,
		Upstreams:       c.Upstream,
	}
	if cfg.RetireMemory, err = parseMemory("--retire-memory", c.RetireMemory); err != nil {
		return cfg, err
	}
	if cfg.MaxBrowserMemory, err = parseMemory("--max-browser-memory", c.MaxBrowserMemory); err != nil {
		return cfg, err
	}
	if cfg.Capacity == 0 {
		return cfg, nil
	}
	if cfg.DataDir, err = c.dataDir(); err != nil || len(c.Upstream) > 0 {
		return cfg, err
	}
	if cfg.Chrome, err = pool.FindChrome(c.Chrome); err != nil {
		return cfg, err
	}
	return cfg, supported.DataDir(cfg.Chrome, cfg.DataDir)
}

func (c *browserFlags) configure(cfg *proxy.Config) (err error) {
	cfg.Chromedriver = c.Chromedriver
	cfg.MaxSessionMemory, err = parseMemory("--max-session-memory", c.MaxSessionMemory)
	return err
}

// warnOfUnenforcedLimits only warns, since nodes that can measure memory may share the settings.
func (c *serveCommand) warnOfUnenforcedLimits(cfg proxy.Config, log *slog.Logger) {
	var why string
	switch {
	case c.capacity() == 0:
		return
	case len(c.Upstream) > 0:
		why = "the memory of an --upstream cannot be measured"
	case runtime.GOOS != "linux":
		why = "memory is measured only on Linux"
	default:
		return
	}
	var limits []string
	if limit, _ := parseMemory("", c.MaxBrowserMemory); limit > 0 && limit != defaultBrowserMemory {
		limits = append(limits, "--max-browser-memory")
	}
	if cfg.MaxSessionMemory > 0 {
		limits = append(limits, "--max-session-memory")
	}
	for _, tenant := range cfg.Tenants {
		if limit := tenant.MaxSessionMemory; limit != nil && *limit > 0 {
			limits = append(limits, "max-session-memory of the tenant "+tenant.Name)
		}
	}
	for _, limit := range limits {
		log.Warn("a memory limit is not enforced on this node", "setting", limit, "why", why)
	}
}

// parseMemory refuses a size so small that its unit must have been left out.
func parseMemory(flag, text string) (int64, error) {
	text = strings.TrimSpace(text)
	if strings.HasSuffix(text, "i") { // as Kubernetes writes it
		text += "B"
	}
	bytes, err := units.RAMInBytes(text)
	if err != nil || bytes != 0 && bytes < units.MiB {
		return 0, fmt.Errorf("%s must be a size with its unit, such as 512MiB or 1.5GiB, or 0 for none", flag)
	}
	return bytes, nil
}

// checkUpstream refuses what an upstream can't keep apart or confine, since its
// pages can reach its debugging port. It needs the tenants and the policy to be in cfg.
func (c *browserFlags) checkUpstream(cfg *proxy.Config) error {
	restricts := func(e *pool.Egress) bool { return e != nil && (e.PublicOnly || len(e.Deny) > 0) }
	needsLaunch := func(mode cdp.Mode) bool { return mode == cdp.Exclusive || mode == cdp.Dedicated }
	switch {
	case len(c.Upstream) == 0:
		return nil
	case len(cfg.Tenants) > 1:
		return errors.New("--upstream cannot serve several tenants, since a page can reach that Chrome's own port; keep one tenant, or let the node launch its Chromes")
	case restricts(&cfg.Egress), len(cfg.Tenants) == 1 && restricts(cfg.Tenants[0].Egress):
		return errors.New("--upstream cannot enforce an egress policy, since a page can reach that Chrome's own port; remove the policy, or let the node launch its Chromes")
	case needsLaunch(cfg.DefaultMode), len(cfg.Tenants) == 1 && needsLaunch(cfg.Tenants[0].DefaultMode):
		return errors.New("--upstream serves only shared sessions; set default-mode to shared, or let the node launch its Chromes")
	}
	return nil
}

func (c *serveCommand) dataDir() (string, error) {
	if c.DataDir != "" {
		return c.DataDir, nil
	}
	if state := os.Getenv("XDG_STATE_HOME"); state != "" {
		return filepath.Join(state, "browserpool"), nil
	}
	home, err := os.UserHomeDir()
	if err != nil {
		return "", fmt.Errorf("there is no state folder (%w); set --data-dir", err)
	}
	return filepath.Join(home, ".local", "state", "browserpool"), nil
}
