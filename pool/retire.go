package pool

import (
	"errors"
	"slices"
)

// ErrUnknownBrowser is Retire's answer to an id that Status doesn't list.
var ErrUnknownBrowser = errors.New("this node has no such browser; /status lists them")

// A retirement is why a browser that works is replaced, as the log and the metric name it.
type retirement string

const (
	bySessions retirement = "sessions"
	byAge      retirement = "age"
	byMemory   retirement = "memory"
	byIdleCPU  retirement = "idle_cpu"
	byPressure retirement = "memory_pressure"
	byTenants  retirement = "tenants"
	byOperator retirement = "operator"
)

// Retire has a browser replaced without cutting anyone off: it takes no new
// sessions, and closes after its last. Retire doesn't wait for that.
func (p *Pool) Retire(id string) error {
	err := ErrUnknownBrowser
	p.update(func() {
		for _, b := range p.startedLocked() {
			if b.id == id {
				p.retireLocked(b, byOperator)
				err = nil
			}
		}
	})
	return err
}

func (p *Pool) retireLocked(b *browser, why retirement) {
	if b.retired || b.endingLocked() {
		return
	}
	b.retired = true
	p.metrics.retirements.WithLabelValues(string(why)).Inc()
	b.log.Info("browser retired", "reason", string(why), "sessions", len(b.leases), "served", b.served, "memory", b.usage.Memory)
}

func (p *Pool) retireIfWornLocked(b *browser) {
	if p.cfg.RetireSessions > 0 && b.served >= p.cfg.RetireSessions {
		p.retireLocked(b, bySessions)
	}
	if b.state == serving && p.expiredLocked(b.startedAt, p.cfg.RetireAge) {
		p.retireLocked(b, byAge)
	}
}

// tendRetiredLocked starts the replacements of retired shared browsers, and
// closes each once it is empty and another can serve in its place.
func (p *Pool) tendRetiredLocked() {
	g := &p.shared
	wanted := p.wantedLocked(g)
	for _, b := range g.browsers {
		p.retireIfWornLocked(b)
	}
	for _, b := range slices.Clone(g.browsers) {
		if !b.retired || b.endingLocked() {
			continue
		}
		if !b.replaced && wanted && p.mayLaunchLocked(g) {
			p.launchLocked(g)
			b.replaced = true
		}
		// A replacement that is already retired itself will do, or empty browsers would pile up under load.
		relieved := slices.ContainsFunc(g.browsers, func(other *browser) bool {
			return other.state == serving && other.worksLocked() && (!other.retired || other.startedAt.After(b.startedAt))
		})
		inTheWay := !b.replaced && len(g.browsers) >= overlap*g.limit
		if len(b.leases) == 0 && (relieved || inTheWay || !wanted) {
			b.closeLocked(errRetired)
		}
	}
}
