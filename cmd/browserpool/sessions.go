package main

import (
	"time"

	"github.com/browserpool/browserpool/proxy"
)

type sessionFlags struct {
	IdleTimeout    time.Duration `default:"5m" help:"End a session that has sent no command and awaited no reply for this long; 0 for never."`
	SessionTimeout time.Duration `default:"0" help:"End any session after this long; 0 for never."`
	PingInterval   time.Duration `default:"20s" help:"Write to a socket that has been silent this long, for load balancers; 0 for never."`
	DrainTimeout   time.Duration `default:"1m" help:"How long sessions may go on after SIGTERM."`
	AllowHostFiles bool          `help:"Allow file: URLs, and host paths for uploads and downloads."`
}

func (c *sessionFlags) configure(cfg *proxy.Config) error {
	cfg.IdleTimeout, cfg.SessionTimeout, cfg.PingInterval = c.IdleTimeout, c.SessionTimeout, c.PingInterval
	cfg.HostFiles = c.AllowHostFiles
	return nil
}
