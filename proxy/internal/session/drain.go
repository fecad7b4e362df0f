package session

import (
	"context"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
)

const (
	// Waiters keep their places for this share of a drain, and this long at most.
	handoverShare = 4
	maxHandover   = 10 * time.Second
	drainPoll     = 250 * time.Millisecond

	asidePoll = time.Second
)

// Drain turns away newcomers, and waits for the sessions to end or have their DrainTimeout, or for ctx to end.
func (c *Core) Drain(ctx context.Context) {
	began, timeout := time.Now(), c.cfg.DrainTimeout
	c.queue.Pause("it is draining")
	empty := c.close()
	handover, cancel := context.WithTimeout(ctx, min(timeout/handoverShare, maxHandover))
	defer cancel()
	for handover.Err() == nil && len(c.Waiters()) > 0 && c.queue.OthersCanHost(handover) {
		_ = wait.Sleep(handover, drainPoll)
	}
	c.turnAwayNow()

	if last := c.lastGrant.Load(); last != nil && last.After(began) {
		began = *last
	}
	var timeUp <-chan time.Time
	if timeout > 0 {
		timeUp = time.After(timeout - time.Since(began))
	}
	select {
	case <-empty:
	case <-timeUp:
	case <-ctx.Done():
	}
}

// Shutdown turns away newcomers, ends every session and waits for their disposal.
func (c *Core) Shutdown() {
	empty := c.close()
	c.End(fault.EndShutdown, func(*Terms) bool { return true })
	<-empty
}

// standAside has no sessions placed on this node for as long as its Chrome will
// not start and another node can host. Such a node always has room, so it would
// otherwise be given the whole queue, and fail it.
func (c *Core) standAside(ctx context.Context) {
	failure := c.browsers.Ready()
	if failure == nil || !c.othersCanHost(ctx) || !c.aside.CompareAndSwap(false, true) {
		return
	}
	c.log.Warn("Chrome will not start; other nodes take the sessions until it does")
	resume := c.queue.Pause(failure.Error())
	go func() {
		defer c.aside.Store(false)
		defer resume()
		for c.browsers.Ready() != nil && c.othersCanHost(c.closing) && wait.Sleep(c.closing, asidePoll) == nil {
		}
	}()
}

func (c *Core) othersCanHost(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, fleet.StatusTimeout)
	defer cancel()
	return c.queue.OthersCanHost(ctx)
}
