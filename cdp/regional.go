package cdp

import (
	"cmp"
	"iter"
	"maps"
	"slices"
	"sync"
	"time"
)

// The time zone and the locale are regional settings: Chrome (156) keeps one of each for a whole renderer, which a page
// may share with its popups, with frames of other pages and with workers.
//
// The first attachment to set one holds it. Others are refused, and when the holder's target closes or moves, the
// renderer is left with the host's. An attachment takes to its target's next renderer, in time for the first script
// there, only what Chrome accepted from it. That may be a zone that another already holds, but never a locale.
//
// So keepers repeat their values whenever a target may have left, and make way for one that a client has chosen.

// A regional is one of the two settings.
type regional struct{ method, param string }

var (
	timezoneSetting = regional{methodTimezone, "timezoneId"}
	localeSetting   = regional{methodLocale, "locale"}
	regionals       = []regional{timezoneSetting, localeSetting}
)

const (
	methodIsolate = "Runtime.getIsolateId"
	// maxKeeperCalls bounds the repeats that wait for a target that is frozen or has stopped.
	maxKeeperCalls = 64
)

// A residence is what we know of a kept target's place in its renderer.
type residence struct {
	renderer   string // its isolate's id; unknown for a worker, which has an isolate of its own
	since      int64  // the turn at which it got its keeper
	locale     string // what its keeper would take to another renderer
	localeTurn int64  // at which that was sent
}

func regionalOf(method string) (regional, bool) {
	i := slices.IndexFunc(regionals, func(r regional) bool { return r.method == method })
	return regionals[max(i, 0)], i >= 0
}

// usual is the session's value, if it has one.
func (r regional) usual(s *Session) string {
	if r == timezoneSetting {
		return s.config.Timezone
	}
	return s.config.Locale
}

// wanted is the value that t would have in a renderer of its own.
func (r regional) wanted(t *target) string {
	return cmp.Or(t.choices[r.method].value, r.usual(t.owner()))
}

// concerns leaves out a dedicated worker, which has its parent's renderer and never outlives it.
func (r regional) concerns(t *target) bool {
	s := t.owner()
	_, chosen := t.choices[r.method]
	return t.keeper != nil && !t.crashed && s != nil && !s.ended() && r.usual(s) != "" && (chosen || t.info.Type != typeWorker)
}

// among returns the targets that it concerns and that fit. The first is the one whose value should
// be in force: that of the latest choice, or else the oldest.
func (r regional) among(targets iter.Seq[*target], fits func(*target) bool) []*target {
	found := slices.DeleteFunc(slices.Collect(targets), func(t *target) bool { return !r.concerns(t) || !fits(t) })
	slices.SortFunc(found, func(a, b *target) int {
		return cmp.Or(cmp.Compare(b.choices[r.method].turn, a.choices[r.method].turn), cmp.Compare(a.residence.since, b.residence.since))
	})
	return found
}

// household returns t and the session's other targets that are known to be in its renderer.
func (r regional) household(t *target) []*target {
	return r.among(maps.Keys(t.context.targets), func(other *target) bool { return other == t || other.livesIn(t.residence.renderer) })
}

func (t *target) livesIn(renderer string) bool {
	return renderer != "" && t.residence.renderer == renderer
}

// sendRegional has t's keeper set a value, or with "" let go of it. then may be nil.
func (m *Mux) sendRegional(r regional, t *target, value string, then func(reply)) {
	if t.keeper == nil {
		(&call{then: then}).fail(errNoSession)
		return
	}
	turn := m.nextTurn()
	if r == localeSetting {
		t.residence.locale, t.residence.localeTurn = value, turn
	}
	m.call(t.keeper, r.method, map[string]string{r.param: value}, func(answer reply) {
		if answer.Error != nil && t.residence.localeTurn == turn {
			t.residence.locale = ""
		}
		if then != nil {
			then(answer)
		}
	})
}

// handTo makes holder's keeper hold value, in place of any of the others. A renderer takes the commands in order.
func (m *Mux) handTo(r regional, holder *target, value string, others []*target, then func(reply)) {
	others = remove(slices.Clone(others), holder)
	for _, other := range others {
		m.sendRegional(r, other, "", nil)
	}
	for _, other := range others {
		// This leaves each with its own zone to take along, and undoes the above for one that is in another renderer after all.
		m.sendRegional(r, holder, r.wanted(other), nil)
		m.sendRegional(r, other, r.wanted(other), nil)
	}
	// Chrome checks the name of a zone only for an attachment that holds none.
	m.sendRegional(r, holder, "", nil)
	m.sendRegional(r, holder, value, then)
}

// settle brings into force the value of the first of a renderer's household, and gives then Chrome's answer.
func (m *Mux) settle(r regional, household []*target, then func(reply)) {
	first := household[0]
	m.handTo(r, first, r.wanted(first), household, m.insisting(r, first, then))
}

// insisting passes on Chrome's answer to t's value, unless a worker or a page that is navigating may be in its way.
func (m *Mux) insisting(r regional, t *target, then func(reply)) func(reply) {
	return func(answer reply) {
		refused := answer.Error != nil && answer.Error.Code == codeServer
		switch {
		case !r.concerns(t):
			then(answer)
		case r == localeSetting && r.wanted(t) == r.usual(t.owner()) && refused: // a worker holds the same
			then(reply{Result: encode(struct{}{})})
		case refused, answer.Error == nil && r.hasRival(t):
			m.evictFor(r, t, then)
		default:
			then(answer)
		}
	}
}

// strangers returns the targets that may be in t's renderer without our knowing.
func (r regional) strangers(t *target) []*target {
	return r.among(maps.Keys(t.context.targets), func(other *target) bool {
		return other != t && (other.residence.renderer == "" || t.residence.renderer == "")
	})
}

// hasRival reports whether a stranger's next repeat could replace t's choice: Chrome refuses no locale from
// an attachment that has one.
func (r regional) hasRival(t *target) bool {
	value := r.wanted(t)
	return r == localeSetting && value != r.usual(t.owner()) && slices.ContainsFunc(r.strangers(t), func(other *target) bool {
		return other.residence.locale != "" && other.residence.locale != value
	})
}

// evictFor has strangers let go, waits for them and for t's household, and tries t's value once more.
func (m *Mux) evictFor(r regional, t *target, then func(reply)) {
	s, c, strangers := t.owner(), t.context, r.strangers(t)
	c.evictions++
	var released group
	for _, other := range strangers {
		m.sendRegional(r, other, "", released.add())
	}
	for _, other := range r.household(t) {
		m.call(other.keeper, methodIsolate, nil, released.add())
	}
	finish := func(answer reply) {
		c.evictions--
		m.repeat(r, slices.DeleteFunc(strangers, func(other *target) bool { return !r.concerns(other) || other.kind == kindWorker }))
		m.remindWorkers(c, reminders)
		then(answer)
	}
	again := sync.OnceFunc(func() {
		if !r.concerns(t) {
			finish(reply{Error: errNoSession})
		} else if household := r.household(t); len(household) > 1 {
			m.handTo(r, household[0], r.wanted(household[0]), household, finish)
		} else {
			m.sendRegional(r, t, r.wanted(t), finish)
		}
	})
	timer := time.AfterFunc(workerPatience, func() { s.locked(again) })
	released.finally(func() {
		timer.Stop()
		again()
	})
}

// agreed reports whether all of a household want the same value, and no keeper of theirs holds another.
func (r regional) agreed(household []*target) bool {
	value := r.wanted(household[0])
	return !slices.ContainsFunc(household, func(t *target) bool {
		return r.wanted(t) != value || r == localeSetting && t.residence.locale != "" && t.residence.locale != value
	})
}
