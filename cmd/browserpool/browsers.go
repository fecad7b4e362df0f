package main

import (
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/browserpool/browserpool/pool"
)

type browserFlags struct {
	Chrome          string        `placeholder:"PATH" help:"Chrome to run. Default: the first found, the headless shell preferred."`
	ChromeArg       []string      `sep:"none" placeholder:"FLAG" help:"Further launch flag, as in --chrome-arg=--lang=de. Repeatable."`
	NoSandbox       bool          `help:"Turn Chrome's sandbox off."`
	MaxBrowsers     int           `positive:"" default:"4" help:"Shared Chromes on this node."`
	PagesPerBrowser int           `help:"Pages at which a Chrome gets no new session. Default: derived from the limits."`
	WarmPages       int           `default:"2" help:"Blank pages kept running for the next sessions; 0 for none."`
	IdleBrowserTTL  time.Duration `default:"1m" help:"Close a Chrome that has had no session for this long, unless it is the last; 0 for never."`
	IdlePoolTTL     time.Duration `default:"10m" help:"Close the last Chrome after this long with no session; 0 for never."`
}

func (c *serveCommand) poolConfig() (pool.Config, error) {
	chrome, err := pool.FindChrome(c.Chrome)
	if err != nil {
		return pool.Config{}, err
	}
	dataDir, err := c.dataDir()
	return pool.Config{
		Chrome:          chrome,
		Args:            c.ChromeArg,
		NoSandbox:       c.NoSandbox,
		DataDir:         dataDir,
		Capacity:        c.capacity(),
		MaxPages:        c.MaxPages,
		MaxBrowsers:     c.MaxBrowsers,
		MaxDedicated:    c.MaxDedicated,
		PagesPerBrowser: c.PagesPerBrowser,
		IdleBrowserTTL:  c.IdleBrowserTTL,
		IdlePoolTTL:     c.IdlePoolTTL,
		WarmPages:       c.WarmPages,
	}, err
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
