//go:build chaos

package chaos

import (
	"cmp"
	"maps"
	"slices"
	"testing"
	"time"
)

// A span is a time throughout which something is certain to have been held, on this process's one clock.
type span struct{ from, to time.Time }

// without returns the parts of the span that lie outside gaps, which are in order.
func (s span) without(gaps []span) (parts []span) {
	for _, gap := range gaps {
		if gap.from.Before(s.to) && gap.to.After(s.from) {
			parts, s.from = append(parts, span{s.from, gap.from}), gap.to
		}
	}
	return append(parts, s)
}

// A gauge adds up what is held over time.
type gauge []step

type step struct {
	at     time.Time
	change int
	holder string
}

func (g *gauge) hold(holder string, count int, spans ...span) {
	for _, s := range spans {
		if s.from.Before(s.to) {
			*g = append(*g, step{s.from, count, holder}, step{s.to, -count, holder})
		}
	}
}

// A peak is the most that was held at one moment.
type peak struct {
	count   int
	at      time.Time
	holders []string
}

func (g gauge) peak() (most peak) {
	slices.SortFunc(g, func(a, b step) int { return cmp.Or(a.at.Compare(b.at), a.change-b.change) })
	count, holders := 0, map[string]int{}
	for _, s := range g {
		count += s.change
		if holders[s.holder] += s.change; holders[s.holder] == 0 {
			delete(holders, s.holder)
		}
		if count > most.count {
			most = peak{count, s.at, slices.Sorted(maps.Keys(holders))}
		}
	}
	return most
}

// expect fails a peak under the limit too: such a run could not have seen one grant too many.
func (p peak) expect(t *testing.T, what string, limit int, began time.Time) {
	t.Helper()
	if p.count != limit {
		t.Errorf("the most %s held at once were %d, want the limit of %d; that was at %v, by %v", what, p.count, limit, p.at.Sub(began), p.holders)
	}
}

type measures struct {
	sessions, sessionsWithLapsed, pages peak
	pagesOpened                         int
}

// measure finds the peaks from what the clients saw. A session does not count during its lapses.
func measure(visits []*visit, lapses map[string][]span) measures {
	var sessions, sessionsWithLapsed, pages gauge
	opened := 0
	for _, v := range visits {
		counted := v.session.without(lapses[v.name])
		sessions.hold(v.name, 1, counted...)
		sessionsWithLapsed.hold(v.name, 1, v.session)
		pages.hold(v.name, v.reserve, counted...)
		for _, further := range v.pages[min(v.reserve, len(v.pages)):] {
			pages.hold(v.name, 1, further.without(lapses[v.name])...)
		}
		opened += len(v.pages)
	}
	return measures{sessions.peak(), sessionsWithLapsed.peak(), pages.peak(), opened}
}

func TestMeasureCountsOverlapsOutsideLapses(t *testing.T) {
	between := func(from, to int64) span { return span{time.Unix(from, 0), time.Unix(to, 0)} }
	visits := []*visit{
		{name: "lapsed", reserve: 1, session: between(0, 10)},
		{name: "first", reserve: 2, session: between(2, 4), pages: []span{between(2, 4), between(2, 4), between(3, 4)}},
		{name: "second", reserve: 1, session: between(4, 7)},
	}
	for _, test := range []struct {
		lapse           span
		sessions, pages int
	}{
		{between(1, 7), 1, 3},
		{between(1, 6), 2, 3},
		{between(4, 7), 2, 4},
	} {
		got := measure(visits, map[string][]span{"lapsed": {test.lapse}})
		if got.sessions.count != test.sessions || got.pages.count != test.pages || got.sessionsWithLapsed.count != 2 {
			t.Errorf("got %+v, want %+v", got, test)
		}
	}
}
