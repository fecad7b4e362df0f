package limiter

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"
)

const (
	maxBatch        = 256 // changes in one script, so that Redis is never kept from other nodes for long
	exchangeTimeout = 5 * time.Second
	retryInterval   = 250 * time.Millisecond
	leaveTimeout    = 2 * time.Second
)

// Join registers the node. It fails if Redis cannot be reached or holds state of another format.
// It takes the place of an earlier process of the same name, whose tokens it frees.
func (l *Limiter) Join(ctx context.Context) error {
	_, err := l.exchange(ctx)
	return err
}

// Run renews the node's lease and carries its changes to the store; nothing is granted without it.
// It outlasts any trouble with Redis. When ctx ends, it refuses all waiters with ErrClosed, takes away
// all grants, leaves the fleet and returns nil. Call it once, after Join.
func (l *Limiter) Run(ctx context.Context) error {
	var listener sync.WaitGroup
	defer listener.Wait()
	listener.Go(func() { l.store.listen(ctx, l.run, l.nudge) })
	defer l.leave(ctx)

	// The script takes half a lease of silence as a sign of trouble, so renew well inside that.
	poll := min(l.cfg.Lease/5, time.Second)
	for failing := false; ; {
		next, err := l.exchange(ctx)
		if ctx.Err() != nil {
			return nil
		}
		wake, pause := l.wake, min(poll, cmp.Or(next, poll))
		if err != nil {
			wake, pause = nil, min(poll, retryInterval)
			l.redisErrors.Inc()
		}
		if err != nil && !failing {
			l.log.Error("admission is suspended", "error", err)
		} else if err == nil && failing {
			l.log.Info("Redis is back")
		}
		failing = err != nil
		select {
		case <-wake:
		case <-time.After(pause):
		case <-ctx.Done():
			return nil
		}
	}
}

func (l *Limiter) nudge() {
	select {
	case l.wake <- struct{}{}:
	default:
	}
}

// exchange sends one batch and applies the reply. It returns how soon the store has something to expire, or 0.
func (l *Limiter) exchange(ctx context.Context) (time.Duration, error) {
	ctx, cancel := context.WithTimeout(ctx, exchangeTimeout)
	defer cancel()

	l.mu.Lock()
	fresh := l.unsure == nil
	if fresh {
		l.unsure = l.batchLocked()
	}
	req := l.unsure
	req.Node = l.describeLocked()
	// A reader is promised a view that includes every change made before it asked.
	readers := 0
	if fresh && l.outbox.Len() == 0 {
		readers = len(l.readers)
	}
	req.Query = combine(l.readers[:readers])
	l.mu.Unlock()
	for i, c := range req.Changes {
		req.Changes[i].AgeMicros = time.Since(c.entry.since).Microseconds()
	}

	rep, err := l.store.exchange(ctx, req)
	if err == nil {
		err = l.explain(rep)
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	l.trouble = err
	if err != nil {
		l.answerLocked(len(l.readers), nil)
		return 0, err
	}
	l.unsure, l.grace = nil, rep.Grace
	if rep.Refusal == refusalForgotten {
		l.log.Warn("Redis has forgotten this node; putting back its tokens and waiters", "tickets", len(l.entries))
		l.putBack = true
		l.nudge()
		return 0, nil
	}
	l.noteConditionLocked(rep)
	l.epoch, l.secret = rep.Epoch, cmp.Or(rep.Secret, l.secret)
	for _, ev := range rep.Events {
		l.applyLocked(ev)
		l.ack = ev.Number
	}
	if l.disagreement = l.compareLocked(req, rep); l.disagreement != "" {
		l.nudge()
	}
	if rep.Status != nil {
		l.observeLocked(rep.Status)
		l.answerLocked(readers, rep.Status)
	}
	if l.outbox.Len() > 0 || len(l.readers) > 0 {
		l.nudge()
	}
	return time.Duration(min(max(rep.NextMillis, 0), l.cfg.Lease.Milliseconds())) * time.Millisecond, nil
}

func (l *Limiter) explain(rep *reply) error {
	switch rep.Refusal {
	case refusalVersion:
		return fmt.Errorf("the state under %q in Redis has format %s, and this release uses %s; run one release on all nodes, or give another --redis-prefix",
			l.cfg.Prefix, rep.Version, formatVersion)
	case refusalReplaced:
		return fmt.Errorf("another process has joined the fleet as %q; give each node a name of its own", l.cfg.Node)
	}
	return nil
}

func (l *Limiter) describeLocked() nodeRecord {
	c := l.cfg
	return nodeRecord{
		Name: c.Node, Run: l.run, Revision: revision, Address: c.Address, Capacity: c.Capacity, KindCapacity: c.KindCapacity,
		MaxSessions: c.MaxSessions, MaxPages: c.MaxPages, MaxQueue: c.MaxQueue, Reserved: l.reserved,
		LeaseMillis: c.Lease.Milliseconds(), Paused: len(l.pauses) > 0, Home: l.home, HeldBack: l.heldBackLocked(), Driverless: l.noDriver,
		Extensions: strings.Join(c.Extensions, " "),
	}
}

func (l *Limiter) batchLocked() *request {
	size := maxBatch
	if l.putBack {
		// All that is held goes in one batch, or the store could grant tokens that are in use.
		size += l.refillOutboxLocked()
		l.ack = 0
	}
	l.seq++
	req := &request{Version: formatVersion, Epoch: l.epoch, Seq: l.seq, Ack: l.ack, PutBack: l.putBack, Secret: l.secret, Damage: l.disagreement}
	l.putBack, l.disagreement = false, ""
	for l.outbox.Len() > 0 && len(req.Changes) < size {
		e := l.outbox.Remove(l.outbox.Front()).(*entry)
		e.unsent, e.sent = nil, true
		req.Changes = append(req.Changes, change{Action: e.action, Ticket: e.record, Replaces: e.replaces, entry: e})
		e.replaces = nil
	}
	return req
}

// refillOutboxLocked lists all that the store should know: first what is held, each session with its
// pages, then what waits, both oldest first. It returns how many are held.
func (l *Limiter) refillOutboxLocked() (held int) {
	l.outbox.Init()
	entries := slices.SortedFunc(maps.Values(l.entries), func(a, b *entry) int { return a.since.Compare(b.since) })
	for _, e := range entries {
		e.unsent, e.sent = nil, false
	}
	for _, e := range entries {
		if e.action == actionHold && e.Session == "" && e.grant.Local() {
			e.unsent = l.outbox.PushBack(e)
			for _, page := range e.grant.further {
				page.unsent = l.outbox.PushBack(page)
			}
		}
	}
	held = l.outbox.Len()
	for _, e := range entries {
		if e.undecided() {
			e.unsent = l.outbox.PushBack(e)
		}
	}
	return held
}

func (l *Limiter) leave(ctx context.Context) {
	l.mu.Lock()
	l.trouble = ErrClosed
	for _, e := range l.entries {
		e.grant.loseLocked(ErrClosed)
	}
	l.answerLocked(len(l.readers), nil)
	req := &request{Version: formatVersion, Epoch: l.epoch, Seq: l.seq + 1, Node: l.describeLocked(), Leave: true}
	l.mu.Unlock()

	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), leaveTimeout)
	defer cancel()
	if _, err := l.store.exchange(ctx, req); err != nil {
		l.log.Warn("could not leave the fleet; this node's tokens will expire with its lease", "error", err)
	}
}
