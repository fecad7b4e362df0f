package pool

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/browserpool/browserpool/pool/internal/chrome"
)

// Config describes one node's browsers. Only DataDir is required.
type Config struct {
	Chrome    string   // as for FindChrome
	Args      []string // further flags for every browser
	NoSandbox bool     // implied as root
	DataDir   string   // holds the scratch folders; nodes may share it

	// Capacity and MaxPages are what the node expects to host. The pool divides
	// them among its browsers; enforcing them is the limiter's job.
	Capacity int // sessions; 0 means 20
	MaxPages int // 0 means 4 × Capacity

	MaxBrowsers  int // shared browsers; 0 means 4
	MaxDedicated int // dedicated browsers, the spare included; 0 means Capacity

	// PagesPerBrowser closes a browser to new sessions once it has this many
	// pages, open or reserved. If all are closed, Acquire waits. 0 means a share
	// of MaxPages that is exceeded rather than keep a session waiting.
	PagesPerBrowser int

	IdleBrowserTTL time.Duration // closes an idle browser other than the last; 0 means never
	IdlePoolTTL    time.Duration // closes the last one too; 0 means never
	WarmPages      int           // size of a shared browser's warm stock; 0 means none
}

// FindChrome returns the absolute path of the Chrome that path stands for: a
// file, a command on PATH, or "" for the first one installed, the headless
// shell preferred.
func FindChrome(path string) (string, error) { return chrome.Find(path) }

func (c Config) check() error {
	for _, setting := range []struct {
		flag  string
		value int64
	}{
		{"capacity", int64(c.Capacity)},
		{"max-pages", int64(c.MaxPages)},
		{"max-browsers", int64(c.MaxBrowsers)},
		{"max-dedicated", int64(c.MaxDedicated)},
		{"pages-per-browser", int64(c.PagesPerBrowser)},
		{"idle-browser-ttl", int64(c.IdleBrowserTTL)},
		{"idle-pool-ttl", int64(c.IdlePoolTTL)},
		{"warm-pages", int64(c.WarmPages)},
	} {
		if setting.value < 0 {
			return fmt.Errorf("--%s is negative; set it to 0 or more", setting.flag)
		}
	}
	// Sessions beyond the browsers' room would be admitted, only to wait outside the queue.
	if browsers := c.withDefaults().MaxBrowsers; c.PagesPerBrowser > 0 && c.PagesPerBrowser < c.withDefaults().share(c.Capacity) {
		return fmt.Errorf("--max-browsers %d with --pages-per-browser %d leaves room for %d sessions, but this node would admit %d; "+
			"raise one of the two, or lower --capacity", browsers, c.PagesPerBrowser, browsers*c.PagesPerBrowser, c.Capacity)
	}
	if c.DataDir == "" {
		return errors.New("there is no folder for browsers' files; set --data-dir")
	}
	return chrome.CheckArgs(c.Args)
}

func (c Config) withDefaults() Config {
	c.Capacity = cmp.Or(c.Capacity, 20)
	c.MaxPages = cmp.Or(c.MaxPages, 4*c.Capacity)
	c.MaxBrowsers = cmp.Or(c.MaxBrowsers, 4)
	c.MaxDedicated = cmp.Or(c.MaxDedicated, c.Capacity)
	return c
}

// share is one shared browser's part of total, rounded up.
func (c Config) share(total int) int { return (total-1)/c.MaxBrowsers + 1 }
