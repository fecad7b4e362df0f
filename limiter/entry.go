package limiter

import (
	"container/list"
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
	l.countWaiterLocked(e, 1)
	e.unsent = l.outbox.PushBack(e)
	l.nudge()
}

func (l *Limiter) countWaiterLocked(e *entry, sign int) {
	if e.Session == "" {
		l.waiting += sign
		add(l.waitingOf, e.Tenant, sign)
	}
}

// settleLocked moves an entry on to being held or dropped, and wakes whoever still waits for it with err.
func (l *Limiter) settleLocked(e *entry, next action, err error) {
	if e.undecided() {
		l.countWaiterLocked(e, -1)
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
		l.grantLocked(e, ev)
	case outcomeLost:
		g.loseLocked(ErrGrantEnded)
	case outcomeQueueFull:
		l.dropLocked(e, queueFull(ev.Limit))
	case outcomeTenantQueueFull:
		l.dropLocked(e, tenantQueueFull(ev.Limit))
	case outcomeNoHost:
		l.dropLocked(e, ErrNoHost)
	case outcomeTooManyPages:
		l.dropLocked(e, tooManyPages(e.Pages, ev.Limit, ev.Reserved))
	case outcomeNameInUse:
		l.dropLocked(e, &NameInUseError{Node: ev.Node, Address: ev.Address})
	case outcomeNoToken:
		l.dropLocked(e, errNoToken)
	}
}

func (l *Limiter) grantLocked(e *entry, ev event) {
	if !e.undecided() {
		return // Its holder reads the grant's fields without the lock.
	}
	e.Arrival = ev.Arrival
	if g := e.grant; e.Session != "" {
		g.further = append(g.further, e)
		g.open++
	} else {
		g.node, g.address = ev.Node, ev.Address
	}
	if t := ev.Claimed; t != nil && e.action == actionClaim {
		t.ID, t.Session = e.ID, "" // whatever the store says, since the node's own books go by these
		l.countWaiterLocked(e, -1)
		e.record = *t
		l.countWaiterLocked(e, 1)
	}
	l.settleLocked(e, actionHold, nil)
}

// add keeps no count of zero.
func add[K comparable](counts map[K]int, key K, n int) {
	if counts[key] += n; counts[key] == 0 {
		delete(counts, key)
	}
}

func without[T comparable](s []T, v T) []T {
	return slices.DeleteFunc(s, func(x T) bool { return x == v })
}
