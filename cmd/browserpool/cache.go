//go:build unix

package main

import "github.com/browserpool/browserpool/proxy"

type cacheFlags struct {
	CacheSize string `default:"256MiB" placeholder:"SIZE" help:"Most memory for the cache that sessions with ?cache=shared share; 0 for no such cache."`
}

func (c *cacheFlags) configure(cfg *proxy.Config) (err error) {
	cfg.CacheBytes, err = parseMemory("--cache-size", c.CacheSize)
	return err
}
