package pool

import (
	"maps"
	"slices"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/contain"
)

const (
	// surveyAge spares the many short sessions the cost of finding their renderers, unless one that has no owner passes surveyBytes.
	surveyAge   = time.Second
	surveyBytes = 128 << 20
	// recountBytes is how far the main process's memory moves before sessions' storage is counted again.
	recountBytes = 32 << 20

	// A renderer is found by ear in up to knockRounds rounds of knocks each.
	knocks, knockRounds = 16, 4
)

// surveyLocked starts to ask the browser's sessions about their renderers and their storage.
func (p *Pool) surveyLocked(b *browser) {
	book := &b.ledger
	if len(b.usage.Processes) == 0 || p.ctx.Err() != nil {
		return
	}
	// A screenshot on its way through is gone by the next measurement.
	steady := min(book.main, book.mainBefore)
	recount := max(steady-book.mainCounted, book.mainCounted-steady) >= recountBytes
	if recount {
		recount, book.mainCounted = book.mainCounted > 0, steady
	}
	urgent := recount
	for _, r := range book.renderers {
		urgent = urgent || len(r.owners) == 0 && r.Memory > surveyBytes
	}
	for l := range b.leases {
		a := &l.account
		if !l.isRunningLocked() {
			continue
		}
		if b.group.mode == cdp.Dedicated || b.group.mode == cdp.Exclusive {
			b.claimAllLocked(l)
		}
		if a.recount = a.recount || recount; !a.surveying && (urgent || time.Since(a.startedAt) >= surveyAge) {
			a.surveying = true
			p.work.Go(contain.Guard{Log: b.log, End: func() { l.session.Stop(cdp.ErrInternal) }}.Func(l.survey))
		}
	}
}

// claimAllLocked is for a session that has the browser to itself. That covers its workers' own processes too.
func (b *browser) claimAllLocked(l *Lease) {
	for _, r := range b.ledger.renderers {
		if len(r.owners) == 0 {
			r.claimLocked(l, false)
		}
	}
}

func (l *Lease) survey() {
	p, b := l.pool, l.browser
	p.mu.Lock()
	alive := maps.Clone(b.ledger.renderers)
	candidates := slices.Collect(maps.Keys(alive))
	if b.profile == nil { // elsewhere no two sessions share a renderer
		candidates = slices.DeleteFunc(candidates, func(pid int) bool { return len(alive[pid].owners) > 0 && alive[pid].owners[0] != l })
	}
	recount := l.account.recount
	l.account.recount = false
	p.mu.Unlock()

	pids, incomplete := l.session.Renderers(b.ctx,
		func(pid int) bool { return alive[pid] != nil },
		func(knock func() error) int { return p.listen(slices.Clone(candidates), knock) })
	p.update(func() {
		for _, pid := range pids {
			if r := b.ledger.renderers[pid]; r != nil && l.account.leftAt.IsZero() {
				r.claimLocked(l, b.profile != nil && len(r.owners) > 0)
			}
		}
		l.account.known = l.account.known || len(pids) > 0 || !incomplete
		l.account.surveying = recount
	})
	if recount {
		stored := l.session.StoredBytes(b.ctx)
		p.update(func() { l.account.stored, l.account.surveying = stored, false })
	}
}

// listen returns the one candidate that wakes at every round of knocks, or 0. The right one never
// fails to, and another that is busy with messages of its own seldom keeps that up.
func (p *Pool) listen(candidates []int, knock func() error) int {
	if knock() != nil {
		return 0
	}
	for round := range knockRounds {
		before := map[int]int64{}
		for _, pid := range candidates {
			before[pid] = p.host.Wakeups(pid)
		}
		for range knocks {
			if knock() != nil {
				return 0
			}
		}
		candidates = slices.DeleteFunc(candidates, func(pid int) bool { return p.host.Wakeups(pid)-before[pid] < knocks*3/4 })
		// The right one may be too new to be a candidate, so one round is not enough.
		if len(candidates) == 0 || len(candidates) == 1 && round > 0 {
			break
		}
	}
	if len(candidates) != 1 {
		return 0
	}
	return candidates[0]
}
