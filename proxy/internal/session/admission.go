package session

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
)

const (
	// maxLaunches is how often a session is placed on a node whose Chrome, disk or driver then fails.
	maxLaunches = 3
	// retryPause is the wait before asking again for what is starting, ending or on a dead node.
	retryPause = 100 * time.Millisecond
	// pinPoll is how often a waiter looks whether its pin is still the same.
	pinPoll = time.Second
)

// An admission is one session's way to a host.
type admission struct {
	*Session
	visit *visit

	grant    Grant // the last attempt's, unless this node hosts on it; the next attempt gives it back
	launches int
	failure  error // of the last node that could not be reached
}

// An outcome is what follows an attempt.
type outcome int

const (
	finished  outcome = iota // with a host, or with the attempt's error
	again                    // at once, in the same place
	againSoon                // after a pause, since the queue would not make it wait
)

func (a *admission) run() error {
	a.queued.Store(true)
	defer a.queued.Store(false)
	ctx, cancel := a.visit.whileWaiting(a.ctx)
	defer cancel()
	defer context.AfterFunc(a.core.turnAway, cancel)()
	defer func() {
		if a.grant != nil {
			a.grant.Release() // one that another node has claimed is that node's, and stays
		}
	}()
	for {
		next, err := a.attempt(ctx)
		if next == finished || a.ctx.Err() != nil {
			return err
		}
		if next == againSoon && wait.Sleep(ctx, retryPause) != nil {
			return a.queueRefusal(ctx, ctx.Err())
		}
	}
}

// attempt waits for a grant and uses it, or else joins the session that has the name.
func (a *admission) attempt(ctx context.Context) (outcome, error) {
	err := a.queue(ctx)
	taken, resuming := errors.AsType[*limiter.NameInUseError](err)
	here := err == nil && a.grant.Local()
	switch {
	case resuming:
		err = a.join(fleet.Peer{Name: taken.Node, Address: taken.Address})
	case err != nil:
		return finished, a.queueRefusal(ctx, err)
	default:
		if err = a.recall(); err == nil {
			err = a.use()
		} else if !fault.NotNow.Is(err) {
			return finished, err
		}
	}
	if err == nil {
		err = a.settle(a.visit.first)
	}
	switch {
	case err == nil, a.ctx.Err() != nil, a.host != nil:
		return finished, err
	case fault.NotNow.Is(err):
		return againSoon, err
	case here && !a.core.aside.Load(): // this node would be chosen again
		return finished, err
	case !a.worthRetrying(err, resuming):
		return finished, err
	case resuming:
		return againSoon, err
	}
	return again, err
}

// worthRetrying judges a host's failure.
func (a *admission) worthRetrying(err error, resuming bool) bool {
	switch {
	case fault.NodeUnreachable.Is(err), fault.NotReady.Is(err):
		a.core.metrics.relayFailures.Inc()
		if a.failure == nil || a.failure.Error() != err.Error() { // only so as not to log the same line again
			a.Log.Warn("relay failed; the client waits again", "error", err)
		}
		a.failure = err
		return true
	case fault.NoBrowser.Is(err), fault.StorageFull.Is(err), fault.NoDriver.Is(err):
		a.launches++
		return !resuming && a.launches < maxLaunches
	}
	return fault.Draining.Is(err) || fault.NotFound.Is(err) && (resuming || a.From == "") // or it is the source that has gone
}

// queue waits for a grant, and follows the session's pin if that moves meanwhile.
func (a *admission) queue(ctx context.Context) error {
	if a.grant == nil && a.visit.grant != nil {
		a.grant, a.visit.grant = a.visit.grant, nil
		return nil
	}
	if a.grant == nil && a.core.Find(a.Key()) != nil {
		// This needs no Redis, so a session can be resumed here while that is away.
		return &limiter.NameInUseError{Node: a.core.cfg.Node}
	}
	a.Log.Debug("session queued", "client", a.Client, "pages", a.Pages)
	if a.Pin == nil {
		return a.acquire(ctx, "")
	}
	for {
		node, err := a.Pin(ctx)
		if err != nil {
			return err
		}
		pinned, stop := a.whilePinned(ctx, node)
		err = a.acquire(pinned, node)
		if stop(); !errors.Is(err, context.Canceled) || ctx.Err() != nil {
			return err
		}
	}
}

// whilePinned returns a context that ends when the pin is no longer node.
func (a *admission) whilePinned(ctx context.Context, node string) (_ context.Context, stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	var watching sync.WaitGroup
	watching.Go(a.Guard().Func(func() {
		defer cancel()
		for wait.Sleep(ctx, pinPoll) == nil {
			if now, err := a.Pin(ctx); err != nil || now != node {
				return
			}
		}
	}))
	return ctx, func() { cancel(); watching.Wait() }
}

func (a *admission) acquire(ctx context.Context, node string) (err error) {
	if last := a.grant; last != nil {
		defer last.Release() // in case no ticket takes its place
	}
	a.grant, err = a.core.queue.AcquireAt(ctx, &a.visit.place, limiter.Ticket{
		Tenant: a.Tenant, Name: a.Name, Resumable: a.KeepAlive > 0 || a.Park > 0,
		Kind: string(a.RunsAs), NewKind: a.RunsAs == cdp.Exclusive, NeedsDriver: a.WebDriver, Pages: a.Pages,
		Node: node, Profile: a.Profile,
		MaxSessions: a.maxSessions, MaxPages: a.maxPages, MaxQueue: a.maxQueue,
	})
	return err
}

// use places the session where its grant says.
func (a *admission) use() (err error) {
	waited := time.Since(a.visit.arrived)
	a.core.lastGrant.Store(new(time.Now()))
	switch {
	case !a.grant.Local():
		err = a.relayTo(fleet.Peer{Name: a.grant.Node(), Address: a.grant.Address()}, a.grant.ID())
	case a.RunsAs == cdp.Exclusive && !a.core.browsers.Launches():
		err = errNoExclusiveHost // the limiter was not told, by its KindCapacity
	default:
		if err = a.hostHere(a.grant, waited); err == nil {
			a.grant = nil
		}
	}
	if err == nil {
		a.core.metrics.wait.WithLabelValues(a.Tenant).Observe(waited.Seconds())
		a.core.tell(Event{Kind: Served, Tenant: a.Tenant, Took: waited})
	}
	return err
}

// join places s with the session of its name that node has.
func (s *Session) join(node fleet.Peer) error {
	if node.Name == s.core.cfg.Node {
		return s.joinHere()
	}
	return s.relayTo(node, "")
}

func (s *Session) relayTo(node fleet.Peer, grant string) error {
	remote, err := s.core.relay(s, node, grant)
	if err == nil {
		s.host, s.node = remote, node
	}
	return err
}

// settle runs first, and commits s to its host. Another node that fails then is given up.
func (s *Session) settle(first func(*Session) error) (err error) {
	if first != nil {
		err = first(s)
	}
	switch remote, relayed := s.host.(Remote); {
	case relayed && err == nil:
		s.Log.Info("session relayed", "client", s.Client, "node", s.node.Name)
	case relayed:
		remote.Abandon()
		s.host = nil
	}
	return err
}
