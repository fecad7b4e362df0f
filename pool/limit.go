package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/browserpool/browserpool/pool/internal/memory"
)

const (
	// fullPercent of the machine's memory is where a session is ended, before the kernel chooses a process.
	// That is done only if browsers hold leastPercent, since it would not help otherwise.
	fullPercent, leastPercent = 95, 10

	// Measurements come closer as a limit nears, so that a page that fills fastestLeak bytes a second is seen in time.
	fastestLeak   = 4 << 30
	quickInterval = 100 * time.Millisecond

	// settleTime is how long memory may take to come back after its session has gone, or its renderer has been killed.
	settleTime = time.Second
	// obituaryTime is how long Chrome may take to report a killed renderer. On a busy machine a large one dies slowly.
	obituaryTime = 30 * time.Second
)

// ErrMemoryLimit is wrapped by the Err of a session that the pool has ended for its memory.
var ErrMemoryLimit = errors.New("the session held too much memory")

var errTooLarge = errors.New("--max-browser-memory")

// A relief is memory that is on its way back, because its holder has been ended.
type relief struct {
	lease *Lease // nil for a renderer whose owner was not known
	why   error  // nil for a session that had ended already
	at    time.Time
	// The holder's part of the browser's common memory, and the whole of that, at the time.
	common, allCommon int64
}

// A holder is a session, or a renderer whose session is not known.
type holder struct {
	browser  *browser
	lease    *Lease
	renderer *renderer
	weight   int64
}

// limitMemoryLocked ends the sessions that pass a limit on memory, or that are the heaviest when their
// browser or the machine does. It returns how long it can safely wait to be called again.
func (p *Pool) limitMemoryLocked(browsers []*browser, machine memory.Use) time.Duration {
	headroom := int64(fastestLeak)
	var total int64
	var all []holder
	for _, b := range browsers {
		b.settleLocked()
		for l := range b.leases {
			if held := b.memoryLocked(l); l.isRunningLocked() && l.maxMemory > 0 && held > l.maxMemory {
				p.relieveLocked(holder{browser: b, lease: l, weight: held}, "above its max-session-memory of "+size(l.maxMemory))
			}
		}
		if ceiling := p.cfg.MaxBrowserMemory; ceiling > 0 {
			p.limitBrowserLocked(b, ceiling)
			if len(b.leases) > 0 {
				headroom = min(headroom, ceiling-b.usage.Memory)
			}
		}
		total, all = total+b.usage.Memory, append(all, b.holdersLocked()...)
	}

	// What is being filled now would be full before it could be freed.
	last, full := p.machine, machine.Limit/100*fullPercent
	p.machine = machineReading{machine, time.Now()}
	if machine.Limit > 0 && len(all) > 0 {
		headroom = min(headroom, full-machine.Used)
		filling := float64(max(machine.Used-last.Used, 0)) * min(2*quickInterval.Seconds()/time.Since(last.at).Seconds(), 2)
		if last.Limit != machine.Limit {
			filling = 0
		}
		if excess := machine.Used + int64(filling) - full; excess >= 0 && total >= machine.Limit/100*leastPercent {
			for _, b := range browsers {
				p.hastenLocked(b)
				excess -= b.returningLocked()
			}
			if h := heaviest(all); excess >= 0 && h.weight > 0 {
				p.relieveLocked(h, "the most on a node whose memory ran out")
			}
		}
	}
	return min(max(time.Duration(float64(headroom)/fastestLeak*float64(time.Second)), quickInterval), busyInterval)
}

type machineReading struct {
	memory.Use
	at time.Time
}

// limitBrowserLocked kills the browser only if no session can be blamed, or if ending one has not helped and ending all would not.
func (p *Pool) limitBrowserLocked(b *browser, ceiling int64) {
	book := &b.ledger
	if b.usage.Memory <= ceiling {
		book.relieved = false
		return
	}
	if p.hastenLocked(b); b.usage.Memory-b.returningLocked() <= ceiling {
		return
	}
	holders, unexplained := b.holdersLocked(), b.usage.Memory-b.returningLocked()
	for _, h := range holders {
		unexplained -= h.weight
	}
	switch h := heaviest(holders); {
	case h.weight > 0 && (!book.relieved || unexplained <= ceiling):
		book.relieved = true
		p.relieveLocked(h, "the most in a Chrome that passed --max-browser-memory")
		if h.weight < unexplained {
			p.retireLocked(b, byMemory) // or it would go on ending sessions to stay under
		}
	case !slices.ContainsFunc(book.reliefs, func(r relief) bool { return r.lease != nil || time.Since(r.at) < 2*settleTime }):
		p.metrics.memoryKills.Inc()
		b.closeLocked(fmt.Errorf("it took %s, and %w is %s", size(b.usage.Memory), errTooLarge, size(ceiling)))
	}
}

func (l *Lease) isRunningLocked() bool { return l.session != nil && l.session.Err() == nil }

func (b *browser) holdersLocked() (holders []holder) {
	for l := range b.leases {
		if l.isRunningLocked() {
			holders = append(holders, holder{browser: b, lease: l, weight: b.weightLocked(l)})
		}
	}
	if len(holders) == 0 {
		return nil
	}
	for _, r := range b.ledger.renderers {
		if len(r.owners) == 0 && !r.killed {
			holders = append(holders, holder{browser: b, renderer: r, weight: r.Memory + b.uncountedLocked(r.suspected)})
		}
	}
	return holders
}

func heaviest(holders []holder) (most holder) {
	for _, h := range holders {
		if h.weight > most.weight {
			most = h
		}
	}
	return most
}

// hastenLocked reclaims what is held by sessions that have ended for other reasons, so that none that runs pays for it.
func (p *Pool) hastenLocked(b *browser) {
	for _, l := range b.recentLocked() {
		if l.session != nil && !l.isRunningLocked() && !l.account.reclaimed {
			if weight := b.weightLocked(l); weight > 0 {
				p.reclaimLocked(holder{browser: b, lease: l, weight: weight}, nil)
			}
		}
	}
}

// relieveLocked ends a holder.
func (p *Pool) relieveLocked(h holder, because string) {
	why := fmt.Errorf("%w: %s, %s", ErrMemoryLimit, size(h.weight), because)
	if h.lease != nil {
		h.browser.stopLocked(h.lease, why)
	} else {
		h.browser.log.Warn("renderer killed for its memory", "pid", h.renderer.PID, "error", why)
	}
	p.reclaimLocked(h, why)
}

// reclaimLocked expects a holder's memory back. Its renderers are killed, since they would go on growing until the session is released.
func (p *Pool) reclaimLocked(h holder, why error) {
	b := h.browser
	var inRenderers int64
	if h.lease != nil {
		inRenderers, _ = b.partsLocked(h.lease)
		h.lease.account.reclaimed = true
	} else {
		inRenderers = h.renderer.Memory
	}
	b.ledger.reliefs = append(b.ledger.reliefs, relief{h.lease, why, time.Now(), h.weight - inRenderers, b.ledger.common})
	var doomed []int
	for _, r := range b.ledger.renderers {
		// On a profile, a session that has yet to be surveyed may have pages in it too.
		if r == h.renderer || h.lease != nil && slices.Contains(r.owners, h.lease) && (b.profile == nil || len(b.leases) == 1) {
			r.killed, doomed = true, append(doomed, r.PID)
		}
	}
	if p.ctx.Err() != nil {
		return
	}
	p.work.Go(func() {
		// Chrome can die of a command or a dialog that finds its renderer gone, so it first reads what the session left behind.
		ctx, cancel := context.WithTimeout(b.ctx, quickInterval)
		defer cancel()
		_ = b.mux.Ping(ctx) // the memory can't wait for a Chrome that is slow
		for _, pid := range doomed {
			p.host.Kill(b.link.pid(), pid)
		}
	})
}

func (b *browser) stopLocked(l *Lease, why error) {
	b.log.Warn("session stopped for its memory", "session", l.name, "tenant", l.tenant, "error", why)
	l.session.Stop(why)
}

// settleLocked forgets the reliefs that have had their time. Before that, it ends the session of a
// renderer that was killed without a known owner: the one session whose page has crashed since.
func (b *browser) settleLocked() {
	for i := range b.ledger.reliefs {
		r := &b.ledger.reliefs[i]
		if r.lease != nil {
			continue
		}
		var bereft []*Lease
		for l := range b.leases {
			if l.isRunningLocked() && l.session.LastPageCrash().After(r.at) {
				bereft = append(bereft, l)
			}
		}
		if len(bereft) == 1 {
			r.lease = bereft[0]
			r.lease.account.reclaimed = true
			b.stopLocked(r.lease, r.why)
		}
	}
	b.ledger.reliefs = slices.DeleteFunc(b.ledger.reliefs, func(r relief) bool {
		switch {
		case r.lease == nil:
			return time.Since(r.at) > obituaryTime
		case r.lease.account.leftAt.IsZero():
			return time.Since(r.at) > disposeTimeout
		}
		return time.Since(r.lease.account.leftAt) > settleTime
	})
}

// returningLocked is what ended sessions and killed renderers still hold.
func (b *browser) returningLocked() (bytes int64) {
	for _, r := range b.ledger.reliefs {
		bytes += max(r.common-max(r.allCommon-b.ledger.common, 0), 0)
	}
	for _, r := range b.ledger.renderers {
		if r.killed || len(r.owners) == 1 && slices.ContainsFunc(b.ledger.reliefs, func(ended relief) bool { return ended.lease == r.owners[0] }) {
			bytes += r.Memory
		}
	}
	return bytes
}
