package limiter

import (
	"container/list"
	"fmt"
	"slices"
	"time"
)

// entry is this node's record of one ticket, for a session or for a further page. Limiter.mu guards it.
type entry struct {
	record
	grant    *Grant
	action   action // what the store must be told to bring it up to date
	since    time.Time
	replaces *failedGrant  // until it is first sent
	unsent   *list.Element // its place in the outbox
	sent     bool          // the store may know of it
	decided  chan struct{} // closed once it is granted, or refused with err
	err      error
}

func newEntry(r record, a action) *entry {
	return &entry{record: r, action: a, since: time.Now(), decided: make(chan struct{})}
}

func (e *entry) undecided() bool { return e.action != actionHold && e.action != actionDrop }

func (l *Limiter) addLocked(e *entry) {
	l.entries[e.ID] = e
	if e.Session == "" {
		l.waiting++
	}
	e.unsent = l.outbox.PushBack(e)
	l.nudge()
}

// settleLocked moves an entry on to being held or dropped, and wakes whoever still waits for it with err.
func (l *Limiter) settleLocked(e *entry, next action, err error) {
	if e.undecided() {
		if e.Session == "" {
			l.waiting--
		}
		e.grant.wanted = without(e.grant.wanted, e)
		e.err = err
		close(e.decided)
	}
	e.action = next
}

// dropLocked forgets an entry, and has the store forget it too.
func (l *Limiter) dropLocked(e *entry, err error) {
	if e.action == actionDrop {
		return
	}
	l.settleLocked(e, actionDrop, err)
	delete(l.entries, e.ID)
	if e.unsent != nil {
		l.outbox.Remove(e.unsent)
		e.unsent = nil
	}
	if e.sent {
		e.unsent = l.outbox.PushBack(e)
		l.nudge()
	}
}

// applyLocked acts on one of the store's decisions.
func (l *Limiter) applyLocked(ev event) {
	e := l.entries[ev.ID]
	if e == nil {
		return // Its owner has left, and the drop is on its way to the store.
	}
	switch g := e.grant; ev.Outcome {
	case outcomeQueued:
		e.Arrival = ev.Arrival
	case outcomeGranted:
		e.Arrival = ev.Arrival
		if e.Session != "" {
			g.further = append(g.further, e)
			g.open++
		} else {
			g.node, g.address = ev.Node, ev.Address
			if ev.Claimed != nil {
				e.record = *ev.Claimed
			}
		}
		l.settleLocked(e, actionHold, nil)
	case outcomeLost:
		g.loseLocked(ErrGrantEnded)
	case outcomeQueueFull:
		l.dropLocked(e, queueFull(ev.Limit))
	case outcomeTooManyPages:
		l.dropLocked(e, fmt.Errorf("%w (%d, and the limit is %d); ask for fewer or raise --max-pages", ErrTooManyPages, e.Pages, ev.Limit))
	case outcomeNameInUse:
		l.dropLocked(e, &NameInUseError{Node: ev.Node, Address: ev.Address})
	case outcomeNoToken:
		l.dropLocked(e, errNoToken)
	}
}

func without[T comparable](s []T, v T) []T {
	return slices.DeleteFunc(s, func(x T) bool { return x == v })
}
