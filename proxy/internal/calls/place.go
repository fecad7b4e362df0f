package calls

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

const (
	// listingLife is how long one reading of the queue serves every call that waits on this node.
	listingLife    = 500 * time.Millisecond
	listingTimeout = 500 * time.Millisecond
)

type listing struct {
	mu      sync.Mutex // held while the queue is read, so that it is read once
	waiters []limiter.Waiter
	read    time.Time
}

type arrivalKey struct{}

// watchArrival notes in ctx the last session that was opened with it.
func watchArrival(ctx context.Context) context.Context {
	last := new(atomic.Pointer[session.Key])
	return session.WithArrival(context.WithValue(ctx, arrivalKey{}, last), func(key session.Key) { last.Store(&key) })
}

// Place returns where the session of a call stands in the fleet's queue, from 1, given the context from [Calls.Begin].
// It returns 0 if the session is not among those listed, or the queue cannot be read within half a second.
func (c *Calls) Place(ctx context.Context) int {
	last, _ := ctx.Value(arrivalKey{}).(*atomic.Pointer[session.Key])
	if last == nil || last.Load() == nil {
		return 0
	}
	key := last.Load()
	return 1 + slices.IndexFunc(c.waiters(ctx), func(w limiter.Waiter) bool { return w.Tenant == key.Tenant && w.Name == key.Name })
}

func (c *Calls) waiters(ctx context.Context) []limiter.Waiter {
	c.queue.mu.Lock()
	defer c.queue.mu.Unlock()
	if time.Since(c.queue.read) > listingLife {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), listingTimeout)
		defer cancel()
		c.queue.waiters, _ = c.node.Limiter.Waiters(ctx) // without it, no place is known
		c.queue.read = time.Now()
	}
	return c.queue.waiters
}
