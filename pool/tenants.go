package pool

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"time"
)

// A tenant that has had sessions in this many pooled browsers that died within crashWindow is isolated: its
// shared sessions are exclusive, until crashWindow has passed with no further death.
const (
	crashesToIsolate = 3
	crashWindow      = 10 * time.Minute
)

// A mixing is what a tenant's session would come to in a browser, from the best to the worst.
type mixing int

const (
	byItself    mixing = iota
	inAnothers         // the browser is empty, but is another tenant's, and this one has its own
	amongOthers        // as the tenant is there already
	joinsOthers        // who share it already
	intrudes           // on one that has it to itself
)

func (b *browser) mixingLocked(tenant string) mixing {
	present := map[string]bool{}
	for l := range b.leases {
		present[l.tenant] = true
	}
	hasOne := func(other *browser) bool { return other.tenant == tenant && other.served > 0 && other.acceptsLocked() }
	switch {
	case len(present) == 0 && b.tenant != tenant && b.served > 0 && slices.ContainsFunc(b.group.browsers, hasOne):
		return inAnothers
	case len(present) == 0, len(present) == 1 && present[tenant]:
		return byItself
	case present[tenant]:
		return amongOthers
	case len(present) > 1:
		return joinsOthers
	}
	return intrudes
}

// makePlaceLocked finds a place among the shared browsers for a tenant that has none to itself. If another
// tenant has several, the emptiest of those is retired, and the launch that may follow is its replacement.
func (p *Pool) makePlaceLocked(tenant string) bool {
	g := &p.shared
	if len(p.upstreams) > 0 || g.backoff.err != nil || g.placesLocked() > g.limit || len(g.browsers) >= overlap*g.limit {
		return false
	}
	held := map[string][]*browser{}
	for _, b := range g.acceptingLocked() {
		if b.mixingLocked(tenant) <= inAnothers {
			return false
		}
		for l := range b.leases {
			if !slices.Contains(held[l.tenant], b) {
				held[l.tenant] = append(held[l.tenant], b)
			}
		}
	}
	var spare []*browser
	for owner, browsers := range held {
		if own := slices.DeleteFunc(browsers, func(b *browser) bool { return b.mixingLocked(owner) != byItself }); len(own) > 1 {
			spare = append(spare, own...)
		}
	}
	if len(spare) == 0 {
		return false
	}
	b := slices.MinFunc(spare, func(a, b *browser) int { return cmp.Compare(len(a.leases), len(b.leases)) })
	p.retireLocked(b, byTenants)
	b.replaced = true
	return true
}

// A crashRecord is what a tenant's sessions have been present at.
type crashRecord struct {
	times    []time.Time // within crashWindow of the last
	isolated time.Time   // until when
}

func (p *Pool) recordCrashLocked(tenant string) {
	now := time.Now()
	maps.DeleteFunc(p.records, func(_ string, r *crashRecord) bool { return now.Sub(r.times[len(r.times)-1]) > crashWindow })
	r := cmp.Or(p.records[tenant], &crashRecord{})
	p.records[tenant] = r
	r.times = append(slices.DeleteFunc(r.times, func(at time.Time) bool { return now.Sub(at) > crashWindow }), now)
	already := now.Before(r.isolated)
	if !already && len(r.times) < crashesToIsolate {
		return
	}
	r.isolated = now.Add(crashWindow)
	if !already {
		p.log.Warn("tenant isolated; each of its sessions gets a Chrome to itself", "tenant", tenant, "crashes", len(r.times), "for", crashWindow)
	}
}

func (p *Pool) isolates(tenant string) bool {
	p.mu.Lock()
	defer p.mu.Unlock()
	r := p.records[tenant]
	return r != nil && time.Now().Before(r.isolated)
}

func (p *Pool) isolatedLocked() (list []Anomaly) {
	for _, tenant := range slices.Sorted(maps.Keys(p.records)) {
		if left := time.Until(p.records[tenant].isolated); left > 0 {
			list = append(list, Anomaly{"tenant_isolated", fmt.Sprintf("the tenant %q keeps having sessions in Chromes that die, so its shared sessions are exclusive "+
				"for another %s; the log's \"browser crashed\" lines name the likely cause", tenant, left.Round(time.Second))})
		}
	}
	return list
}
