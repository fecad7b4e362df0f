package pool

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/browserpool/browserpool/internal/seal"
	"github.com/browserpool/browserpool/pool/internal/chrome"
)

// Config describes one node's browsers. A node that has any needs Capacity and DataDir.
type Config struct {
	Chrome    string   // as for FindChrome
	Args      []string // further flags for every browser
	NoSandbox bool     // implied as root
	DataDir   string   // holds the scratch folders; nodes may share it

	// EncryptionKeys seal profiles' saved cookies. The first seals, unless it is "none", and all open.
	EncryptionKeys []string

	// Capacity and MaxPages are what the node expects to host. The pool divides
	// them among its browsers; enforcing them is the limiter's job.
	Capacity int // sessions; 0 means none, and then no Chrome is needed
	MaxPages int // 0 means 4 × Capacity

	MaxBrowsers  int // shared browsers; 0 means one for every ten of Capacity, up to 4
	MaxDedicated int // dedicated browsers, the spare included; 0 means Capacity

	// PagesPerBrowser closes a browser to new sessions once it has this many
	// pages, open or reserved. If all are closed, Acquire waits. 0 means a share
	// of MaxPages that is exceeded rather than keep a session waiting.
	PagesPerBrowser int

	IdleBrowserTTL time.Duration // closes an idle browser other than the last; 0 means never
	IdlePoolTTL    time.Duration // closes the last one too; 0 means never
	IdleProfileTTL time.Duration // closes a profile's idle browser; 0 means at once
	WarmPages      int           // size of a shared browser's warm stock, until bursts raise it; 0 means none

	// A browser that passes one of these takes no new sessions and is replaced. 0 means never.
	RetireSessions int
	RetireAge      time.Duration
	RetireMemory   int64 // bytes of PSS in its process tree
	RetireIdleCPU  int   // percent of a core, while it has no sessions

	MaxBrowserMemory int64 // bytes above which a browser loses its heaviest session, or failing that is killed; 0 means no limit

	// MemoryPressure is the percentage of the host's or the cgroup's memory at which
	// the pool calls Pause, as a limiter has it. It resumes once there is room. 0 means never.
	MemoryPressure int
	Pause          func(reason string) (resume func())

	// Extensions, if set, are those that a dedicated session may ask for.
	//
	// Deprecated: only browserpool's own packages have a use for it.
	Extensions *Extensions

	// Upstreams are the addresses of Chromes that run elsewhere. If there are any,
	// they are the shared browsers, and the pool launches, measures and retires none.
	Upstreams []string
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
		{"idle-profile-ttl", int64(c.IdleProfileTTL)},
		{"warm-pages", int64(c.WarmPages)},
		{"retire-sessions", int64(c.RetireSessions)},
		{"retire-age", int64(c.RetireAge)},
		{"retire-memory", c.RetireMemory},
		{"retire-idle-cpu", int64(c.RetireIdleCPU)},
		{"max-browser-memory", c.MaxBrowserMemory},
		{"memory-pressure", int64(c.MemoryPressure)},
	} {
		if setting.value < 0 {
			return fmt.Errorf("--%s is negative; set it to 0 or more", setting.flag)
		}
	}
	switch {
	case c.MemoryPressure > 100:
		return errors.New("--memory-pressure is a percentage; set it from 1 to 100, or to 0 for never")
	case c.RetireAge > 0 && c.RetireAge < time.Second:
		return errors.New("--retire-age is under a second, so the node would do nothing but launch; raise it, or set it to 0 for never")
	case c.Capacity == 0 && len(c.Upstreams) > 0:
		return errors.New("with --capacity 0 no session would use --upstream; remove one of the two")
	case c.Capacity == 0:
		return nil
	}
	// Sessions beyond the browsers' room would be admitted, only to wait outside the queue.
	if browsers := c.withDefaults().MaxBrowsers; c.PagesPerBrowser > 0 && c.PagesPerBrowser < c.withDefaults().share(c.Capacity) {
		return fmt.Errorf("--max-browsers %d with --pages-per-browser %d leaves room for %d sessions, but this node would admit %d; "+
			"raise one of the two, or lower --capacity", browsers, c.PagesPerBrowser, browsers*c.PagesPerBrowser, c.Capacity)
	}
	if c.DataDir == "" {
		return errors.New("there is no folder for browsers' files; set --data-dir")
	}
	return cmp.Or(chrome.CheckArgs(c.Args), seal.Check(c.EncryptionKeys))
}

func (c Config) withDefaults() Config {
	if len(c.Upstreams) > 0 {
		c.MaxBrowsers = len(c.Upstreams)
	}
	if c.Pause == nil {
		c.Pause = func(string) func() { return func() {} }
	}
	c.MaxPages = cmp.Or(c.MaxPages, 4*c.Capacity)
	// A browser's own processes take as much memory as five sessions do.
	sessionsEach := min(cmp.Or(c.PagesPerBrowser, 10), 10)
	c.MaxBrowsers = cmp.Or(c.MaxBrowsers, min((c.Capacity-1)/sessionsEach+1, 4), 1)
	c.MaxDedicated = cmp.Or(c.MaxDedicated, c.Capacity)
	return c
}

// share is one shared browser's part of total, rounded up.
func (c Config) share(total int) int { return (total-1)/c.MaxBrowsers + 1 }
