package pool

import (
	"cmp"
	"slices"
	"time"

	"github.com/browserpool/browserpool/cdp"
)

const (
	// A page that closes makes room without telling the pool, so waiters also poll.
	roomPoll = 100 * time.Millisecond
	// patience is the longest pause between launches that a session sits out.
	// Beyond it the session fails at once, with the reason.
	patience = 2 * time.Second
	// With the retired ones, there may be this many times MaxBrowsers.
	overlap = 2
)

// placeLocked gives the group's waiters browsers, in order, until one has to wait. One that waits for a profile holds up no other.
// choose returns nil for that, or an error if waiting is pointless.
func (p *Pool) placeLocked(g *group, choose func(*Lease) (*browser, error)) {
	for i := 0; i < len(g.waiting); {
		l := g.waiting[i]
		var b *browser
		var err error
		if l.ctx.Err() == nil {
			b, err = choose(l)
		} else {
			err = l.unplacedLocked() // nothing is launched for a client who has left
		}
		if b == nil && err == nil {
			p.reachedLocked(time.Now().Add(roomPoll))
			if g.mode != cdp.Profile {
				return
			}
			i++
			continue
		}
		if b != nil {
			l.browser, b.leases[l], b.tenant = b, struct{}{}, l.tenant
			p.beginLocked(l)
			b.served++
		}
		g.waiting = slices.Delete(g.waiting, i, i+1)
		l.placed <- err
	}
}

func (p *Pool) chooseSharedLocked(l *Lease) (*browser, error) {
	g := &p.shared
	if len(p.upstreams) == 0 {
		p.tendRetiredLocked() // the session before this one may have been a browser's last
	}
	if b := p.withRoomLocked(l.tenant, l.pages); b != nil {
		return b, nil
	}
	if p.mayLaunchLocked(g) || p.makePlaceLocked(l.tenant) && p.mayLaunchLocked(g) {
		return p.launchLocked(g), nil
	}
	if g.backoff.err == nil && slices.ContainsFunc(g.browsers, (*browser).endingLocked) {
		return nil, nil // a place among the browsers is about to be free
	}
	// The session has been admitted, so the shares give way. The operator's limit doesn't.
	open := g.acceptingLocked()
	if len(open) == 0 {
		// No replacement can be started, and a retired browser is better than none.
		open = slices.DeleteFunc(slices.Clone(g.browsers), func(b *browser) bool { return !b.worksLocked() })
	}
	if len(open) == 0 {
		return nil, g.hopelessLocked()
	}
	open = slices.DeleteFunc(open, func(b *browser) bool {
		return p.cfg.PagesPerBrowser > 0 && !b.fitsLocked(l.pages, p.cfg.PagesPerBrowser)
	})
	if len(open) == 0 {
		return nil, nil
	}
	return slices.MinFunc(open, func(a, b *browser) int {
		return cmp.Or(cmp.Compare(a.mixingLocked(l.tenant), b.mixingLocked(l.tenant)), cmp.Compare(a.pagesLocked(), b.pagesLocked()))
	}), nil
}

// withRoomLocked returns the oldest shared browser with room that the tenant would have to itself, one that
// is serving before one that is starting. Filling the oldest lets the others go idle and close.
func (p *Pool) withRoomLocked(tenant string, pages int) *browser {
	sessionShare := p.cfg.share(p.cfg.Capacity)
	pageShare := cmp.Or(p.cfg.PagesPerBrowser, p.cfg.share(p.cfg.MaxPages))
	for _, wanted := range []state{serving, starting} {
		for _, b := range p.shared.browsers {
			if b.state == wanted && b.acceptsLocked() && len(b.leases) < sessionShare && b.fitsLocked(pages, pageShare) && b.mixingLocked(tenant) == byItself {
				return b
			}
		}
	}
	return nil
}

func (p *Pool) chooseDedicatedLocked(l *Lease) (*browser, error) {
	g := &p.dedicated
	spare := slices.IndexFunc(g.browsers, (*browser).isSpareLocked)
	switch {
	case len(l.args) == 0 && spare >= 0:
		return g.browsers[spare], nil
	case p.mayLaunchLocked(g):
		return p.addLocked(&browser{group: g, args: l.args, extensions: l.extensions}), nil
	case len(g.browsers) == g.limit && spare >= 0:
		g.browsers[spare].closeLocked(errUnused) // it has the wrong flags, and the last place
	}
	return nil, g.hopelessLocked()
}

// mayLaunchLocked allows only one launch at a time, after the pause, while launches fail.
func (p *Pool) mayLaunchLocked(g *group) bool {
	if len(p.upstreams) > 0 || g.placesLocked() >= g.limit || len(g.browsers) >= overlap*g.limit {
		return false
	}
	if g.backoff.err == nil {
		return true
	}
	trying := slices.ContainsFunc(g.browsers, func(b *browser) bool { return b.startedAt.IsZero() })
	return !trying && p.reachedLocked(g.backoff.retryAt)
}

// placesLocked counts the browsers against the group's limit. A retired pooled one leaves its place to its replacement.
func (g *group) placesLocked() int {
	places := 0
	for _, b := range g.browsers {
		if !b.retired || g.mode == cdp.Dedicated {
			places++
		}
	}
	return places
}

// hopelessLocked returns the last launch's error if the next launch is far off.
func (g *group) hopelessLocked() error {
	if time.Until(g.backoff.retryAt) > patience {
		return g.backoff.err
	}
	return nil
}

func (g *group) acceptingLocked() []*browser {
	return slices.DeleteFunc(slices.Clone(g.browsers), func(b *browser) bool { return !b.acceptsLocked() })
}

// fitsLocked lets an empty browser take any session, since no other would suit it better.
func (b *browser) fitsLocked(pages, limit int) bool {
	return len(b.leases) == 0 || b.pagesLocked()+pages <= limit
}

// pagesLocked counts each session's open pages, or its reserved ones if they are more.
func (b *browser) pagesLocked() int {
	pages := 0
	for l := range b.leases {
		pages += max(l.pages, l.openPagesLocked())
	}
	return pages
}

// isSpareLocked reports whether a dedicated browser is fit for any session that brings no flags.
func (b *browser) isSpareLocked() bool {
	return b.acceptsLocked() && !b.used && len(b.leases) == 0 && len(b.args) == 0
}
