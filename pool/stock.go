package pool

import (
	"context"
	"time"
)

const (
	// quietTime is how long after a session's start the pool leaves the CPU to
	// clients. Refilling during a burst lowers throughput.
	quietTime      = 100 * time.Millisecond
	restockTimeout = 30 * time.Second
	restockPause   = 5 * time.Second // after a failure
)

// stock decides when the warm stock is refilled. The pages themselves are each multiplexer's.
type stock struct {
	starting  int       // sessions placed but not yet handed over
	lastStart time.Time // when the latest of them stopped being so
	refilling bool
	retryAt   time.Time
}

func (p *Pool) quietLocked() bool {
	return p.stock.starting == 0 && p.reachedLocked(p.stock.lastStart.Add(quietTime))
}

// restockLocked adds one page to the browser that the next session would get.
func (p *Pool) restockLocked() {
	if p.cfg.WarmPages == 0 || p.stock.refilling || !p.quietLocked() || !p.reachedLocked(p.stock.retryAt) {
		return
	}
	b := p.withRoomLocked(1)
	if b == nil || b.state != serving || b.mux.Stock() >= p.cfg.WarmPages {
		return
	}
	p.stock.refilling = true
	p.work.Go(func() { p.restock(b) })
}

func (p *Pool) restock(b *browser) {
	ctx, cancel := context.WithTimeout(b.ctx, restockTimeout)
	defer cancel()
	err := b.mux.Restock(ctx)
	failed := err != nil && b.probe()
	if failed {
		b.log.Warn("cannot refill the warm stock", "error", err)
	}
	p.update(func() {
		p.stock.refilling = false
		if failed {
			p.stock.retryAt = time.Now().Add(restockPause)
		}
	})
}
