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

	// After a burst, the stock grows to serve the next one, up to this many times WarmPages.
	maxStockGrowth = 4
)

// stock decides when the warm stock is refilled. The pages themselves are each multiplexer's.
type stock struct {
	starting  int       // sessions placed but not yet handed over
	lastStart time.Time // when the latest of them stopped being so
	burst     int       // sessions started since the pool was last quiet
	refilling bool
	retryAt   time.Time
}

// begin counts a session that has been placed.
func (s *stock) begin() {
	if s.starting == 0 && time.Since(s.lastStart) >= quietTime {
		s.burst = 0
	}
	s.starting++
	s.burst++
}

// wanted is the size to refill to. A stock that is larger shrinks as it is used.
func (s *stock) wanted(warmPages int) int {
	return min(max(s.burst, warmPages), maxStockGrowth*warmPages)
}

func (p *Pool) quietLocked() bool {
	return p.stock.starting == 0 && p.reachedLocked(p.stock.lastStart.Add(quietTime))
}

// restockLocked adds one page to a browser that a tenant's next session would get.
func (p *Pool) restockLocked() {
	if p.cfg.WarmPages == 0 || p.stock.refilling || !p.quietLocked() || !p.reachedLocked(p.stock.retryAt) {
		return
	}
	for _, last := range p.shared.browsers {
		if b := p.withRoomLocked(last.tenant, 1); b != nil && b.state == serving && b.mux.Stock() < p.stock.wanted(p.cfg.WarmPages) {
			p.stock.refilling = true
			p.work.Go(func() { p.restock(b) })
			return
		}
	}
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
