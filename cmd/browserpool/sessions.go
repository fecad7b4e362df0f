//go:build unix

package main

import (
	"time"

	"github.com/browserpool/browserpool/proxy"
)

type sessionFlags struct {
	IdleTimeout     time.Duration `default:"5m" help:"Disconnect a client that has sent no command and awaited no reply for this long; 0 for never."`
	MaxIdleTimeout  time.Duration `default:"1h" help:"Highest that ?idleTimeout= raises a session's own; with 0 it can only be lowered."`
	SessionTimeout  time.Duration `default:"0" help:"End any session after this long; 0 for never."`
	PingInterval    time.Duration `default:"20s" help:"Write to a socket that has been silent this long, for load balancers; 0 for never."`
	DeadPeerTimeout time.Duration `default:"90s" help:"Drop a client whose machine has acknowledged nothing for this long; 0 leaves it to the system."`
	MaxKeepAlive    time.Duration `default:"10m" help:"Longest that ?keepAlive= keeps a session for its client's return; 0 refuses the option."`
	DrainTimeout    time.Duration `default:"1m" help:"How long sessions may go on after SIGTERM."`
	MaxBuffered     string        `default:"1GiB" placeholder:"SIZE" help:"Most that may wait for all clients and live views to read it; past that, the one furthest behind is closed. 0 for no limit."`
	AllowHostFiles  bool          `help:"Allow file: URLs, and host paths for uploads and downloads."`
}

func (c *sessionFlags) configure(cfg *proxy.Config) (err error) {
	cfg.IdleTimeout, cfg.SessionTimeout, cfg.PingInterval = c.IdleTimeout, c.SessionTimeout, c.PingInterval
	cfg.DeadPeerTimeout, cfg.MaxKeepAlive, cfg.DrainTimeout = c.DeadPeerTimeout, c.MaxKeepAlive, c.DrainTimeout
	cfg.MaxIdleTimeout, cfg.HostFiles = c.MaxIdleTimeout, c.AllowHostFiles
	cfg.MaxBuffered, err = parseMemory("--max-buffered", c.MaxBuffered)
	return err
}
