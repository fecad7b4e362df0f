// Package session is the core of a node: who may have a browser, when, where and for how long.
//
// A [Session] is one caller's hold on a private browser. The browser and its tokens are a [Hosted], on this node or
// another. Both are given back exactly once, for the first reason that they end. Read admission.go for a client's
// way to a host, and [Hosted.live] for its life there.
//
// The core knows no protocol but CDP's pipe, and no feature. Those plug in through seams.go.
package session

import (
	"cmp"
	"context"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/buffered"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/tenant"
)

// Config holds the settings of that name in proxy's Config.
type Config struct {
	Node string

	QueueTimeout, NewPageTimeout, IdleTimeout, MaxIdleTimeout, SessionTimeout, MaxKeepAlive, DrainTimeout time.Duration
	MaxSessionMemory, MaxBuffered                                                                         int64

	DefaultMode       cdp.Mode
	AllowedChromeArgs []string
	Persona           Persona
	Egress            pool.Egress
	HostFiles         bool
	TraceSession      string
}

// A Core is one node's sessions.
type Core struct {
	cfg      Config
	queue    Queue
	browsers Browsers
	tenants  *tenant.Roster
	log      *slog.Logger
	metrics  *metrics
	buffered *buffered.Budget
	*registry

	// Fixed before the first session.
	relay     Relay
	features  []Feature
	commands  map[string]command
	observers []func(Event)

	lastGrant   atomic.Pointer[time.Time]
	aside       atomic.Bool     // see StandAside
	passing     atomic.Int32    // see Passing
	turnAway    context.Context // ends when a drain gives up on the waiters
	turnAwayNow context.CancelFunc
}

// New returns a Core with no features, and adds its metrics to reg.
func New(cfg Config, queue Queue, browsers Browsers, tenants *tenant.Roster, log *slog.Logger, reg prometheus.Registerer) *Core {
	c := &Core{
		cfg: cfg, queue: queue, browsers: browsers, tenants: tenants, log: log,
		buffered: buffered.New(cfg.MaxBuffered), registry: newRegistry(), commands: map[string]command{},
	}
	c.metrics = newMetrics(reg, c.buffered)
	c.turnAway, c.turnAwayNow = context.WithCancel(context.Background())
	tenants.Watch(func(names []string) {
		c.metrics.addTenants(names, tenants.NeedsToken())
		c.End(fault.EndTenantRemoved, c.orphaned)
	})
	return c
}

// Open waits in the queue for a turn, and returns a session with a private browser on some node. If the name is that
// of a session that is kept alive, it takes that over. The caller must Close it; ctx bounds only the wait. An error
// is a refusal or ctx's, and leaves nothing behind.
//
// first, unless nil, is part of the start: if another node fails during it, the session goes elsewhere.
func (c *Core) Open(ctx context.Context, request Request, first func(*Session) error) (*Session, error) {
	terms, err := c.TermsFor(request)
	if request.Join {
		err = ErrNotAConnection
	}
	if err != nil {
		c.tell(Event{Kind: Unserved, Tenant: cmp.Or(request.Tenant, tenant.Default), Terms: &Terms{Request: request}, Err: err})
		return nil, err
	}
	c.tell(Event{Kind: Arrived, Tenant: terms.Tenant})
	request.Tenant = terms.Tenant
	v := &visit{core: c, request: request, terms: terms, first: first, arrived: time.Now()}
	s, err := v.open(ctx)
	if err != nil {
		c.tell(Event{Kind: Unserved, Tenant: terms.Tenant, Took: time.Since(v.arrived), Terms: &v.terms, Err: err})
		return nil, err
	}
	s.HostHasRecord = s.RecordID != ""
	c.tell(Event{Kind: Opened, Tenant: terms.Tenant, Session: s})
	return s, nil
}

// Attach returns an onlooker's hold on a running session, on the node that locate finds.
// It does not queue or disturb the holder. Unless it is a joiner, it does not keep the session from being idle.
func (c *Core) Attach(ctx context.Context, request Request, locate func(context.Context, Key) (fleet.Peer, error)) (*Session, error) {
	request.Watching = true
	terms, err := c.TermsFor(request)
	if err != nil {
		return nil, err
	}
	node, err := locate(ctx, terms.Key())
	if err != nil {
		return nil, err
	}
	return c.start(ctx, terms, func(s *Session) error {
		if err := s.join(node); err != nil {
			return err
		}
		return s.settle(nil)
	})
}

// A Transfer is another node's request for a session here.
type Transfer struct {
	Request
	// Grant is the grant to claim, within Patience. With none, the node is asked for a session that it has.
	Grant            string
	Waited, Patience time.Duration
}

// Receive opens the twin of another node's session. This node's own rules for the tenant apply.
func (c *Core) Receive(ctx context.Context, t Transfer) (*Session, error) {
	terms, err := c.TermsFor(t.Request)
	if err != nil {
		return nil, err
	}
	return c.start(ctx, terms, func(s *Session) error {
		if t.Grant == "" {
			return s.joinHere()
		}
		claiming, cancel := context.WithTimeout(s.ctx, t.Patience)
		defer cancel()
		grant, err := c.queue.Claim(claiming, t.Grant)
		if err != nil {
			return fault.NotReady.Errorf("node %s could not claim the grant (%v)", c.cfg.Node, err)
		}
		if err = s.hostHere(grant, t.Waited); err != nil {
			grant.Release()
			// This waits for Redis to hear of that. Until then the name is taken, and the client could not queue again.
			_, _ = c.status(s.ctx)
		}
		return err
	})
}

// NoteRefusal counts a request, a page or a popup that was refused.
func (c *Core) NoteRefusal(tenant, reason string) {
	c.metrics.refusals.WithLabelValues(reason, tenant).Inc()
	c.tell(Event{Kind: Refused, Tenant: tenant, Reason: reason})
}

// Buffer counts what waits for a reader against the node's bound. See [buffered.Budget.Open].
func (c *Core) Buffer(cutOff func()) *buffered.Account { return c.buffered.Open(cutOff) }

func (c *Core) status(ctx context.Context) (limiter.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, fleet.StatusTimeout)
	defer cancel()
	return c.queue.Status(ctx)
}

// withTimeout is context.WithTimeout, except that zero means no limit.
func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout)
}

// after is time.After, except that zero means never.
func after(d time.Duration) <-chan time.Time {
	if d == 0 {
		return nil
	}
	return time.After(d)
}

func rounded(d time.Duration) string { return d.Round(time.Millisecond).String() }
