package pool

import (
	"slices"
	"time"
)

// spareTime is how long after a session's start the launch of a spare browser waits. During a burst it would lower throughput.
const spareTime = 100 * time.Millisecond

// tendSharedLocked closes idle browsers, and keeps one running until the pool itself is idle.
func (p *Pool) tendSharedLocked() {
	g := &p.shared
	wanted := p.wantedLocked(g)
	open := g.acceptingLocked()
	left := 0
	for _, b := range open {
		if b.state == serving {
			left++
		}
	}
	for _, b := range slices.Backward(open) {
		if b.state != serving || len(b.leases) > 0 {
			continue
		}
		if !wanted || left > 1 && p.expiredLocked(b.idleSince, p.cfg.IdleBrowserTTL) {
			b.closeLocked(errIdle)
			left--
		}
	}
	// A node that isn't ready gets no clients, so it has to find out by itself
	// that launches work again. A browser that is on its way out is waited for,
	// because how it ended may call for a pause.
	if (wanted && g.placesLocked() == 0 || g.backoff.err != nil) && p.mayLaunchLocked(g) {
		p.launchLocked(g)
	}
}

// tendSpareLocked keeps one unused dedicated browser while that mode is in use.
func (p *Pool) tendSpareLocked() {
	g := &p.dedicated
	needed := p.wantedLocked(g)
	for _, b := range g.browsers {
		switch {
		case b.endingLocked():
			needed = needed && (b.used || len(b.args) > 0) // a spare that is ending may call for a pause
		case len(b.leases) > 0:
		case b.used:
			b.closeLocked(errSpent)
		case needed && b.isSpareLocked():
			needed = false
		default:
			b.closeLocked(errUnused)
		}
	}
	if needed && p.quietLocked(spareTime) && len(g.waiting) == 0 && p.mayLaunchLocked(g) {
		p.launchLocked(g)
	}
}

// wantedLocked reports whether the group has sessions, or had one within IdlePoolTTL.
func (p *Pool) wantedLocked(g *group) bool {
	if slices.ContainsFunc(g.browsers, func(b *browser) bool { return len(b.leases) > 0 }) {
		return true
	}
	return !g.lastUsed.IsZero() && !p.expiredLocked(g.lastUsed, p.cfg.IdlePoolTTL)
}

func (p *Pool) expiredLocked(since time.Time, ttl time.Duration) bool {
	return ttl > 0 && p.reachedLocked(since.Add(ttl))
}
