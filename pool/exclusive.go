package pool

import "slices"

// chooseExclusiveLocked returns the oldest empty browser, one that is serving before one that is starting.
func (p *Pool) chooseExclusiveLocked(*Lease) (*browser, error) {
	g := &p.exclusive
	p.tendExclusiveLocked() // the session before this one may have been a browser's last
	for _, wanted := range []state{serving, starting} {
		for _, b := range g.browsers {
			if b.state == wanted && b.acceptsLocked() && len(b.leases) == 0 {
				return b, nil
			}
		}
	}
	if p.mayLaunchLocked(g) {
		return p.launchLocked(g), nil
	}
	return nil, g.hopelessLocked()
}

// tendExclusiveLocked closes the empty browsers that are worn or idle. The last stays while the mode is in use.
func (p *Pool) tendExclusiveLocked() {
	g := &p.exclusive
	wanted, left := p.wantedLocked(g), len(g.acceptingLocked())
	for _, b := range slices.Backward(g.browsers) {
		p.retireIfWornLocked(b)
		switch {
		case len(b.leases) > 0 || b.endingLocked():
		case b.retired:
			b.closeLocked(errRetired)
		case b.state == serving && (!wanted || left > 1 && p.expiredLocked(b.idleSince, p.cfg.IdleBrowserTTL)):
			b.closeLocked(errIdle)
			left--
		}
	}
}
