package pool

import (
	"context"
	"slices"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/pool/internal/egress"
)

const (
	// setUpTime is how long after a session's start the pool leaves the CPU to its client, which is setting its page up.
	setUpTime = 30 * time.Millisecond
	// renderTime takes its place for sessions with a forward proxy, unless their stock is empty. Most are renders, and a small one is done by then.
	renderTime = 100 * time.Millisecond
	// A warm page costs 5% more CPU than one that is made on demand. So once the stock has run out on a node that has been
	// busyPercent busy at busyReadings in a row, it stays empty until no session has started for lullTime. One reading may be a mere burst.
	busyPercent, busyReadings = 90, 2
	lullTime                  = 300 * time.Millisecond

	restockTurn    = time.Second // after which another browser's refill may begin beside it
	restockTimeout = 30 * time.Second
	restockPause   = 5 * time.Second // after a failure

	// A browser's stock is as large as its largest burst of the last growthTime, up to maxStockGrowth times WarmPages.
	// A burst is the sessions that began within burstTime.
	burstTime, growthTime = time.Second, 10 * time.Second
	maxStockGrowth        = 4

	// proxiedTime is how long pages are kept warm for sessions with a forward proxy, after the last of those.
	proxiedTime = 10 * time.Minute
)

// stock decides when the warm stock is refilled. The pages themselves are each multiplexer's.
type stock struct {
	starting  int       // sessions placed but not yet handed over
	lastStart time.Time // when the latest of them stopped being so
	busy      int       // readings of the CPU in a row that found it so
}

// refill is a browser's own part of that.
type refill struct {
	began   time.Time // zero unless one is under way
	retryAt time.Time
}

// demand is how one kind of session has lately come to a browser.
type demand struct {
	recent  []time.Time // the beginnings within burstTime of the latest
	burstAt []time.Time // when a burst of one last came, of two, and so on
}

// beginLocked counts a session that has been placed.
func (p *Pool) beginLocked(l *Lease) {
	p.stock.starting++
	if l.group != &p.shared {
		return
	}
	d, now := &l.browser.direct, time.Now()
	if l.forward != nil {
		d = &l.browser.proxied
	}
	d.recent = append(slices.DeleteFunc(d.recent, func(t time.Time) bool { return now.Sub(t) >= burstTime }), now)
	burst := min(len(d.recent), maxStockGrowth*p.cfg.WarmPages)
	d.burstAt = slices.Replace(d.burstAt, 0, min(burst, len(d.burstAt)), slices.Repeat([]time.Time{now}, burst)...)
}

// stockWantedLocked is how many warm pages of one kind b should have.
func (p *Pool) stockWantedLocked(b *browser, proxied bool) int {
	d := &b.direct
	if proxied {
		d = &b.proxied
	}
	if b.retired || proxied && (len(d.burstAt) == 0 || p.reachedLocked(d.burstAt[0].Add(proxiedTime))) {
		return 0
	}
	burst := len(d.burstAt)
	for burst > p.cfg.WarmPages && p.reachedLocked(d.burstAt[burst-1].Add(growthTime)) {
		burst--
	}
	return max(burst, p.cfg.WarmPages)
}

// quietLocked reports whether no session has been starting for so long.
func (p *Pool) quietLocked(pause time.Duration) bool {
	return p.stock.starting == 0 && p.reachedLocked(p.stock.lastStart.Add(pause))
}

// mayRefillLocked reports whether a page may be added now to a stock of b's that has only so many left.
func (p *Pool) mayRefillLocked(b *browser, left, wanted int, proxied bool) bool {
	hasTheTurn := func(other *browser) bool { return !p.reachedLocked(other.refill.began.Add(restockTurn)) }
	switch {
	case !b.refill.began.IsZero() || !p.reachedLocked(b.refill.retryAt) || slices.ContainsFunc(p.shared.browsers, hasTheTurn):
		return false
	case left == 0 && p.stock.busy >= busyReadings:
		return p.quietLocked(lullTime)
	case wanted > p.cfg.WarmPages && 2*left <= wanted: // sessions come too closely to wait for a gap
		return true
	case proxied && left > 0:
		return p.quietLocked(renderTime)
	}
	return p.quietLocked(setUpTime)
}

// restockLocked gives back the warm pages that are no longer wanted, and adds one to a browser that a tenant's next session would get.
func (p *Pool) restockLocked() {
	if p.cfg.WarmPages == 0 {
		return
	}
	var neediest *browser
	var proxied bool
	var fewest int
	for _, kind := range []bool{false, true} {
		for _, b := range p.shared.browsers {
			if b.state != serving {
				continue
			}
			wanted := p.stockWantedLocked(b, kind)
			left := b.mux.TrimStock(kind, wanted)
			if left < wanted && (neediest == nil || left < fewest) && p.isNextLocked(b) && p.mayRefillLocked(b, left, wanted, kind) {
				neediest, proxied, fewest = b, kind, left
			}
		}
	}
	if neediest != nil {
		neediest.refill.began = time.Now()
		p.work.Go(func() { p.restock(neediest, proxied) })
	}
}

// isNextLocked reports whether some tenant's next session would get b.
func (p *Pool) isNextLocked(b *browser) bool {
	return slices.ContainsFunc(p.shared.browsers, func(last *browser) bool { return p.withRoomLocked(last.tenant, 1) == b })
}

func (p *Pool) restock(b *browser, proxied bool) {
	ctx, cancel := context.WithTimeout(b.ctx, restockTimeout)
	defer cancel()
	var inlet cdp.Inlet
	var err error
	if proxied {
		inlet, err = egress.OpenInlet(b.ctx)
	}
	if err == nil {
		err = b.mux.RestockBehind(ctx, inlet)
	}
	failed := err != nil && b.probe()
	if failed {
		b.log.Warn("cannot refill the warm stock", "error", err)
	}
	p.update(func() {
		b.refill.began = time.Time{}
		if failed {
			b.refill.retryAt = time.Now().Add(restockPause)
		}
	})
}

// watchCPU tells the stock whether the node is busy, while sessions come.
func (p *Pool) watchCPU() {
	every(p.ctx, minLoadTime, func() {
		p.mu.Lock()
		needed := p.stock.busy > 0 || time.Since(p.stock.lastStart) < burstTime
		p.mu.Unlock()
		if needed {
			percent, _ := p.readCPU() // where it can't be read, the node never counts as busy
			p.update(func() {
				if p.stock.busy++; percent < busyPercent {
					p.stock.busy = 0
				}
			})
		}
	})
}
