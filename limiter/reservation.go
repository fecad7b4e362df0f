package limiter

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// reservation keeps slots, each with one page token, for a tenant.
type reservation struct {
	Tenant   string `json:"tenant"`
	Key      string `json:"key"` // what the classes of its tickets begin with
	Sessions int    `json:"sessions"`
}

// reservations are those that one node states, by tenant. They are replaced whole, never changed.
// They travel as one text, so that the script decodes them once for all the nodes that agree.
type reservations []reservation

func newReservations(slots map[string]int) (all reservations) {
	for _, tenant := range slices.Sorted(maps.Keys(slots)) {
		if slots[tenant] > 0 {
			all = append(all, reservation{tenant, digest(tenant), slots[tenant]})
		}
	}
	return all
}

// Reserve replaces [Config.Reserved]. A tenant's slots are kept for it whether or not it has anybody waiting, and no
// session is ended to free one. Where nodes disagree, the smallest number above zero that one states applies.
// Unlike New, it takes reservations beyond the limits, which [Limiter.Anomalies] then reports.
func (l *Limiter) Reserve(slots map[string]int) {
	reserved := newReservations(slots)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.reserved = reserved
	l.nudge()
}

func (all reservations) MarshalText() ([]byte, error) { return json.Marshal([]reservation(all)) }

func (all *reservations) UnmarshalText(text []byte) error {
	return json.Unmarshal(text, (*[]reservation)(all))
}

func (all reservations) of(tenant string) int {
	i, found := slices.BinarySearchFunc(all, tenant, func(r reservation, name string) int { return strings.Compare(r.Tenant, name) })
	if !found {
		return 0
	}
	return all[i].Sessions
}

func (all reservations) total() (slots int) {
	for _, r := range all {
		slots += r.Sessions
	}
	return slots
}

// checkReserved leaves the capacity of a fleet, which changes as nodes come and go, to an anomaly.
func (c Config) checkReserved(shared bool) error {
	total := newReservations(c.Reserved).total()
	beyond := func(flag string, limit int) error {
		return fmt.Errorf("the tenants' reserved-sessions add up to %d, and %s is %d; reserve fewer, or raise it", total, flag, limit)
	}
	switch {
	case c.MaxSessions > 0 && total > c.MaxSessions:
		return beyond("--max-sessions", c.MaxSessions)
	case c.MaxPages > 0 && total > c.MaxPages:
		return beyond("--max-pages", c.MaxPages)
	case !shared && total > c.Capacity:
		return beyond("--capacity", c.Capacity)
	}
	return nil
}

// anomalies says why the fleet's reservations may not be those of this node, or may not hold.
func (all reservations) anomalies(t *totals) (found []Anomaly) {
	var capacity int
	var earlier, other string
	for _, name := range slices.Sorted(maps.Keys(t.Nodes)) {
		n := t.Nodes[name]
		capacity += n.Capacity
		if n.Revision == 0 {
			earlier = name
		} else if !slices.Equal(n.Reserved, all) {
			other = name
		}
	}
	if other != "" {
		found = append(found, Anomaly{"reservations_disagree", fmt.Sprintf(
			"the tenants' reserved-sessions differ between this node and node %s; the smallest stated applies until all agree", other)})
	}
	if t.Reserved > 0 && earlier != "" {
		found = append(found, Anomaly{"reservations_ignored", fmt.Sprintf(
			"node %s is of a release that has no reserved-sessions, and gives reserved slots to any tenant; upgrade it", earlier)})
	}
	if room := min(capacity, t.MaxSessions, t.MaxPages); capacity > 0 && t.Reserved > room {
		found = append(found, Anomaly{"over_reserved", fmt.Sprintf(
			"the tenants' reserved-sessions add up to %d and the fleet has room for %d, so only sessions within a reservation are admitted; add a node, or reserve fewer", t.Reserved, room)})
	}
	return found
}
