package cdp

import (
	"cmp"
	"maps"
	"time"

	proto "github.com/chromedp/cdproto/target"
)

// This follows targets from renderer to renderer, to keep the regional settings in force in each.

// reminders are the waits between repeats to workers.
var reminders = []time.Duration{10 * time.Millisecond, 100 * time.Millisecond, time.Second, 10 * time.Second}

// moveIn gives a new keeper its session's value.
func (m *Mux) moveIn(r regional, t *target, then func(reply)) {
	if !r.concerns(t) {
		(&call{then: then}).fail(errNotAllowed)
		return
	}
	household := r.household(t)
	switch first := household[0]; {
	case r == localeSetting && len(household) > 1: // a popup is about to go to its address
		m.handTo(r, t, r.wanted(first), household, then)
	case r.wanted(first) != r.wanted(t):
		m.handTo(r, first, r.wanted(first), household, then)
	default:
		m.sendRegional(r, t, r.wanted(t), then)
	}
}

// openersRenderer returns the renderer in which a popup begins, or "".
func (m *Mux) openersRenderer(t *target) string {
	opener := cmp.Or(m.targets[proto.ID(t.info.OpenerFrameID)], m.targets[t.info.OpenerID])
	if opener == nil || !t.info.CanAccessOpener {
		return ""
	}
	return opener.residence.renderer
}

// forwardWithLocale forwards a navigation once its target's keeper has the locale to take along.
func forwardWithLocale(cmd *command) error {
	r, t := localeSetting, cmd.from.target
	if !r.concerns(t) || t.residence.locale != "" {
		return forward(cmd)
	}
	household := r.household(t)
	cmd.conn.mux.handTo(r, t, r.wanted(household[0]), household, nil)
	cmd.askFirst(methodIsolate, orderPatience, func(reply) error { return nil })
	return nil
}

// repeat has keepers send their values again. That changes nothing unless a holder has gone.
func (m *Mux) repeat(r regional, targets []*target) {
	for _, t := range targets {
		value := r.wanted(t)
		if r == localeSetting {
			value = cmp.Or(t.residence.locale, value)
		}
		if len(t.keeper.calls) < maxKeeperCalls {
			m.sendRegional(r, t, value, nil)
		}
	}
}

// repeatAround is repeat for the pages and frames that may be in t's renderer. On a profile, some may be other sessions'.
func (m *Mux) repeatAround(t *target) {
	nearby := maps.Keys(t.context.targets)
	if t.context.share {
		nearby = maps.Values(m.targets)
	}
	renderer := t.residence.renderer
	for _, r := range regionals {
		m.repeat(r, r.among(nearby, func(other *target) bool {
			return other == t || other.livesIn(renderer) || renderer == "" && other.context == t.context && other.kind == kindFrame
		}))
	}
}

// remindWorkers is repeat for the workers that a target may have left behind. They take commands on threads of
// their own, so nothing tells whether one came before the target's going or after. It is sent after each of the waits.
func (m *Mux) remindWorkers(c *browserContext, waits []time.Duration) {
	if c.evictions > 0 {
		return
	}
	found := false
	for _, r := range regionals {
		workers := r.among(maps.Keys(c.targets), func(t *target) bool { return t.kind == kindWorker })
		m.repeat(r, workers)
		found = found || len(workers) > 0
	}
	if c.reminder != nil {
		c.reminder.Stop()
	}
	if s := c.owner; found && len(waits) > 0 {
		c.reminder = time.AfterFunc(waits[0], func() { s.locked(func() { m.remindWorkers(c, waits[1:]) }) })
	}
}

// hasRegionals reports whether t is a target of a session that has either setting.
func (t *target) hasRegionals() bool {
	s := t.owner()
	return s != nil && (s.config.Timezone != "" || s.config.Locale != "")
}

// mayHaveMoved is for a kept target that has navigated, or has lost or regained its process. The repeats go
// out before the news does, so no client that has heard it finds a renderer without its settings.
func (m *Mux) mayHaveMoved(t *target) {
	if t.keeper != nil && t.hasRegionals() {
		m.repeatAround(t)
		m.locate(t)
	}
}

// locate asks which renderer a page or a frame is in, and settles both if that is another than before.
func (m *Mux) locate(t *target) {
	if t.kind != kindFrame || t.crashed || len(t.keeper.calls) >= 2*maxKeeperCalls {
		return
	}
	m.call(t.keeper, methodIsolate, nil, func(answer reply) {
		isolate, err := result[struct {
			ID string `json:"id"`
		}](answer)
		if before := t.residence.renderer; err == nil && isolate.ID != before {
			t.residence.renderer = isolate.ID
			m.review(t.context, before)
			m.review(t.context, isolate.ID)
			if before != "" {
				m.remindWorkers(t.context, reminders)
			}
		}
	})
}

// movedOut is for a target that has lost its keeper.
func (m *Mux) movedOut(t *target) {
	if t.hasRegionals() && (t.info.Type != typeWorker || len(t.choices) > 0) {
		m.repeatAround(t)
		m.review(t.context, t.residence.renderer)
		m.remindWorkers(t.context, reminders)
	}
	t.residence, t.choices = residence{}, nil
}

// review settles a renderer whose household has changed, if a client's choice is or was in force there.
func (m *Mux) review(c *browserContext, renderer string) {
	for _, r := range regionals {
		household := r.among(maps.Keys(c.targets), func(t *target) bool { return t.livesIn(renderer) })
		if len(household) == 0 {
			continue
		}
		switch first := household[0]; {
		case !r.agreed(household):
			m.settle(r, household, func(reply) {})
		case r == timezoneSetting && r.wanted(first) != r.usual(c.owner), r.hasRival(first): // a worker may have been there first
			m.sendRegional(r, first, r.wanted(first), m.insisting(r, first, func(reply) {}))
		}
	}
}
