//go:build unix

package main

import (
	"cmp"
	"time"

	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/proxy"
)

const defaultCapacity = 20

type admissionFlags struct {
	Capacity       *int          `help:"Sessions that this node hosts; 0 for a gateway. Default: --max-sessions if given, else 20."`
	MaxSessions    int           `positive:"" help:"Sessions across the fleet. Default: the sum of the nodes' capacities."`
	MaxPages       int           `positive:"" help:"Pages across the fleet. Default: four for each session."`
	MaxQueue       int           `default:"1000" help:"Waiters across the fleet; 0 for no queue."`
	QueueTimeout   time.Duration `default:"5m" help:"Longest wait in the queue; 0 for no limit."`
	EarlyAccept    time.Duration `default:"8s" help:"Upgrade a waiter that may be chromedp after this long; 0 for never."`
	NewPageTimeout time.Duration `default:"20s" help:"Longest wait for a further page; 0 for no limit."`
}

func (c *admissionFlags) capacity() int {
	if c.Capacity != nil {
		return *c.Capacity
	}
	return cmp.Or(c.MaxSessions, defaultCapacity)
}

func (c *admissionFlags) configure(cfg *proxy.Config) error {
	cfg.QueueTimeout, cfg.EarlyAccept, cfg.NewPageTimeout = c.QueueTimeout, c.EarlyAccept, c.NewPageTimeout
	return nil
}

func (c *serveCommand) limiterConfig(node, address string) limiter.Config {
	return limiter.Config{
		Node:         node,
		Address:      address,
		Capacity:     c.capacity(),
		KindCapacity: c.kindCapacity(),
		MaxSessions:  c.MaxSessions,
		MaxPages:     c.MaxPages,
		MaxQueue:     c.MaxQueue,
		Reserved:     c.reserved(),
		Lease:        c.Lease,
		Prefix:       c.RedisPrefix,
	}
}
