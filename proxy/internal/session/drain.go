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
	if timeout > 0 {
		ctx, cancel = context.WithDeadline(ctx, began.Add(timeout))
		defer cancel()
	}
	select {
	case <-empty:
	case <-ctx.Done():
	}
	for c.passing.Load() > 0 && wait.Sleep(ctx, drainPoll) == nil {
	}
}

// Shutdown turns away newcomers, ends every session and waits for their disposal.
func (c *Core) Shutdown() {
	empty := c.close()
	c.End(fault.EndShutdown, func(*Terms) bool { return true })
	<-empty
}

// StandAside has no sessions placed on this node for as long as check fails and another node can host. A node
// that fails its sessions always has room, so it would otherwise be given the whole queue, and fail it.
func (c *Core) StandAside(ctx context.Context, check func() error) {
	failure := check()
	if failure == nil || !c.othersCanHost(ctx) || !c.aside.CompareAndSwap(false, true) {
		return
	}
	c.log.Warn("this node cannot start sessions; other nodes take them until it can", "error", failure)
	resume := c.queue.Pause(failure.Error())
	go func() {
		defer c.aside.Store(false)
		defer resume()
		for check() != nil && c.othersCanHost(c.closing) && wait.Sleep(c.closing, asidePoll) == nil {
		}
	}()
}

func (c *Core) othersCanHost(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, fleet.StatusTimeout)
	defer cancel()
	return c.queue.OthersCanHost(ctx)
}
