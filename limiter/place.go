package limiter

import (
	"context"
	"fmt"
)

// A Place is one client's place in the queue, which it keeps from one ticket to the next.
// The zero value is that of a client who has yet to arrive. One goroutine at a time may use it.
type Place struct{ last *entry }

// AcquireAt is [Limiter.Acquire] for a client who may have waited before, with this ticket or another. It stands where
// it first stood, and a full queue does not turn it away again. Its last grant, unless released, is given back in the
// same step, as by [Grant.Requeue]. A host that has claimed that grant loses the name, unless the ticket is Resumable.
func (l *Limiter) AcquireAt(ctx context.Context, p *Place, t Ticket) (*Grant, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	t.Pages = max(t.Pages, 1)
	if t.MaxPages > 0 && t.Pages > t.MaxPages {
		return nil, fmt.Errorf("%w (%d, and the tenant's quota is %d); ask for fewer or raise its max-pages", ErrTooManyPages, t.Pages, t.MaxPages)
	}
	e := newEntry(sessionRecord(t), actionWait)
	l.mu.Lock()
	err := l.followLocked(p.last, e, !t.Resumable)
	l.mu.Unlock()
	if err != nil {
		return nil, err
	}
	p.last = e
	return e.await(ctx)
}

// followLocked queues e in the place of last, which may be nil.
func (l *Limiter) followLocked(last, e *entry, freeName bool) error {
	if last == nil {
		return l.enterLocked(e)
	}
	e.Arrival, e.since = last.Arrival, last.since
	if g := last.grant; g.node != "" && !g.released {
		g.released = true
		e.replaces = &failedGrant{ID: g.ID(), FreeName: freeName}
		if e.Pin == last.Pin { // or else the host has done nothing wrong
			e.replaces.Host = g.node
		}
		defer g.endLocked(ErrGrantEnded) // Its drop follows the new entry, in case that is cancelled before it is sent.
	}
	return l.enterLocked(e)
}
