//go:build unix

package main

import "github.com/browserpool/browserpool/proxy"

type fileFlags struct {
	SessionQuota         string `default:"1GiB" placeholder:"SIZE" help:"Most that one session's uploads and downloads may take up on its node; 0 for no limit."`
	AllowClientLocalhost bool   `help:"Let ?localhost= lead ports of a session's localhost to its client's machine."`
}

func (c *fileFlags) configure(cfg *proxy.Config) (err error) {
	cfg.ClientLocalhost = c.AllowClientLocalhost
	cfg.Files.Quota, err = parseMemory("--session-quota", c.SessionQuota)
	return err
}
