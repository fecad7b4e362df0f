package limiter

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"sync"
	"time"
)

const (
	maxPageWaiters = 1000            // for one session
	popupPatience  = 2 * time.Second // how long a popup, which freezes its opener, waits for the store's answer
)

var errNoToken = fmt.Errorf("%w; close a page, or raise --max-pages or the tenant's quota", ErrNoPageToken)

// Grant is one session slot and its page tokens.
type Grant struct {
	// Fixed once granted.
	limiter       *Limiter
	entry         *entry
	node, address string
	lost          chan struct{}

	// Under limiter.mu. Tokens are alike: the grant holds as many as it has pages open, or as it reserved if that is more.
	released bool
	open     int
	further  []*entry
	wanted   []*entry // oldest first
}

// ID is what the hosting node passes to Claim. It cannot be guessed.
func (g *Grant) ID() string { return g.entry.ID }

// Node returns the name of the node that hosts the session.
func (g *Grant) Node() string { return g.node }

// Address returns the hosting node's Config.Address.
func (g *Grant) Address() string { return g.address }

// Local reports whether this node hosts the session. If not, the grant gives no pages here,
// and Release withdraws it only while it is unclaimed.
func (g *Grant) Local() bool { return g.node == g.limiter.cfg.Node }

// AcquirePage takes a reserved token if one is unused, and otherwise waits for a further one until ctx ends.
// The error then wraps both ErrNoPageToken and ctx's error. release is idempotent and never waits for Redis.
func (g *Grant) AcquirePage(ctx context.Context) (release func(), err error) {
	return g.acquirePage(ctx, actionWait)
}

// TryAcquirePage is like AcquirePage, but fails with ErrNoPageToken rather than wait for a token.
func (g *Grant) TryAcquirePage(ctx context.Context) (release func(), err error) {
	ctx, cancel := context.WithTimeout(ctx, popupPatience)
	defer cancel()
	return g.acquirePage(ctx, actionTry)
}

func (g *Grant) acquirePage(ctx context.Context, a action) (func(), error) {
	e, err := g.wantPage(a)
	if err != nil {
		return nil, err
	}
	if e != nil {
		select {
		case <-e.decided:
		case <-ctx.Done():
			g.limiter.mu.Lock()
			if e.undecided() { // Otherwise the token came with the cancellation, and the caller gets it.
				g.limiter.dropLocked(e, fmt.Errorf("%w (%w)", errNoToken, ctx.Err()))
			}
			g.limiter.mu.Unlock()
		}
		if e.err != nil {
			return nil, e.err
		}
	}
	return sync.OnceFunc(g.releasePage), nil
}

// wantPage returns the entry to wait on, or nil if it took a reserved token.
func (g *Grant) wantPage(a action) (*entry, error) {
	l := g.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case g.entry.action == actionDrop:
		return nil, ErrGrantEnded
	case !g.Local():
		return nil, errors.New("the grant is for node " + g.node + ", which must claim it")
	case g.open < g.entry.Pages:
		g.open++
		return nil, nil
	case len(g.wanted) >= maxPageWaiters, a == actionTry && l.trouble != nil:
		return nil, errNoToken
	}
	s := g.entry
	e := newEntry(record{ID: rand.Text(), Session: s.ID, Class: s.ID, Tenant: s.Tenant, Pages: 1, MaxPages: s.MaxPages}, a)
	e.grant = g
	g.wanted = append(g.wanted, e)
	l.addLocked(e)
	return e, nil
}

func (g *Grant) releasePage() {
	l := g.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	switch last := len(g.further) - 1; {
	case last >= 0:
		l.dropLocked(g.further[last], nil)
		g.further = g.further[:last]
		g.open--
	case len(g.wanted) > 0:
		l.dropLocked(g.wanted[0], nil) // The reserved token passes straight to the session's next page.
	default:
		g.open--
	}
}

// Lost is closed when the grant is taken away: the node's lease lapsed and the session no longer fits,
// the hosting node did not claim it in time, or Run has ended. The caller must end the session.
func (g *Grant) Lost() <-chan struct{} { return g.lost }

// Release gives back the slot and all its tokens. It is idempotent and never waits for Redis.
func (g *Grant) Release() {
	g.limiter.mu.Lock()
	defer g.limiter.mu.Unlock()
	g.released = true
	g.endLocked(ErrGrantEnded)
}

// Requeue gives back a grant whose host could not start the session, even one that is Lost, and waits again
// in the same place. It fails as Acquire does, though never for a full queue, and with ErrGrantEnded after
// Release or Requeue. The host gets no other node's waiters until it next shows that it is alive.
// If it had claimed the grant, it keeps those tokens and the name until it releases them or its lease ends.
func (g *Grant) Requeue(ctx context.Context) (*Grant, error) {
	e, err := g.replace()
	if err != nil {
		return nil, err
	}
	return e.await(ctx)
}

func (g *Grant) replace() (*entry, error) {
	l := g.limiter
	l.mu.Lock()
	defer l.mu.Unlock()
	if g.released {
		return nil, ErrGrantEnded
	}
	e := newEntry(g.entry.record, actionWait)
	e.ID = rand.Text()
	return e, l.followLocked(g.entry, e, false)
}

func (g *Grant) loseLocked(err error) {
	if g.entry.action != actionDrop {
		g.endLocked(err)
		close(g.lost)
	}
}

func (g *Grant) endLocked(err error) {
	for len(g.wanted) > 0 {
		g.limiter.dropLocked(g.wanted[0], err)
	}
	for _, e := range g.further {
		g.limiter.dropLocked(e, err)
	}
	g.further = nil
	g.limiter.dropLocked(g.entry, err)
}
