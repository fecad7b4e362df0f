package limiter

import (
	"cmp"
	"container/list"
	"context"
	"slices"
	"time"
)

const defaultPagesPerSession = 4

// memoryStore serves a fleet of one node by the same rules as admission.lua. It loses no request and
// forgets no node, so it needs no leases. Only the limiter's own goroutine calls it.
type memoryStore struct {
	node                  nodeRecord
	maxSessions, maxPages int
	tickets               map[string]*memoryTicket
	sessionQueue          memoryQueue
	pageQueue             memoryQueue
	arrivals              int64
	sessions, pages       int
	usage                 map[counter]int
	events                []event
}

type memoryTicket struct {
	record
	order int64
	since time.Time
	place *list.Element // nil once granted
}

// counter names something that granted tickets use up.
type counter struct{ what, name string }

func newMemoryStore() *memoryStore {
	return &memoryStore{tickets: map[string]*memoryTicket{}, usage: map[counter]int{}}
}

func (m *memoryStore) listen(context.Context, string, func()) {}

func (m *memoryStore) exchange(_ context.Context, r *request) (*reply, error) {
	m.node, m.events = r.Node, nil
	m.maxSessions = cmp.Or(m.node.MaxSessions, m.node.Capacity)
	m.maxPages = cmp.Or(m.node.MaxPages, defaultPagesPerSession*m.maxSessions)
	for _, c := range r.Changes {
		switch c.Action {
		case actionWait, actionTry:
			m.enqueue(c)
		case actionDrop:
			if t := m.tickets[c.Ticket.ID]; t != nil {
				m.drop(t)
			}
		case actionClaim, actionHold:
			m.events = append(m.events, event{ID: c.Ticket.ID, Outcome: outcomeLost})
		}
	}
	m.dispatch()
	rep := &reply{Events: m.events}
	if r.WantStatus {
		m.node.Sessions = m.sessions
		rep.Status = &totals{
			Sessions: m.sessions, MaxSessions: m.maxSessions, Pages: m.pages, MaxPages: m.maxPages,
			Waiting: m.sessionQueue.size, MaxQueue: m.node.MaxQueue, Nodes: map[string]nodeRecord{m.node.Name: m.node},
		}
		if heads := m.sessionQueue.heads; len(heads) > 0 {
			rep.Status.OldestMillis = time.Since(heads[0].since).Milliseconds()
		}
	}
	return rep, nil
}

func (m *memoryStore) enqueue(c change) {
	m.arrivals++
	t := &memoryTicket{record: c.Ticket, order: m.arrivals, since: c.entry.since}
	m.tickets[t.ID] = t
	m.queueOf(t).push(t)
	if t.Pages > m.maxPages {
		m.refuse(t, outcomeTooManyPages, m.maxPages)
		return
	}
	m.dispatch()
	switch {
	case t.place == nil:
	case c.Action == actionTry:
		m.refuse(t, outcomeNoToken, 0)
	case t.Session == "" && m.sessionQueue.size > m.node.MaxQueue:
		m.refuse(t, outcomeQueueFull, m.node.MaxQueue)
	}
}

func (m *memoryStore) refuse(t *memoryTicket, why outcome, limit int) {
	m.drop(t)
	m.events = append(m.events, event{ID: t.ID, Outcome: why, Limit: limit})
}

func (m *memoryStore) drop(t *memoryTicket) {
	delete(m.tickets, t.ID)
	if t.place != nil {
		m.queueOf(t).remove(t)
	} else {
		m.count(t, -1)
	}
}

func (m *memoryStore) dispatch() {
	for t := m.next(); t != nil; t = m.next() {
		m.queueOf(t).remove(t)
		m.count(t, 1)
		m.events = append(m.events, event{ID: t.ID, Outcome: outcomeGranted, Node: m.node.Name, Address: m.node.Address})
	}
}

// next returns the ticket whose turn it is, if it can be granted now.
func (m *memoryStore) next() *memoryTicket {
	if m.pages >= m.maxPages {
		return nil
	}
	var beyondShare *memoryTicket
	for _, t := range m.pageQueue.heads {
		if !m.withinQuota(t) {
			continue
		}
		if m.usage[counter{"held", t.Session}]*m.maxSessions < m.maxPages {
			return t
		}
		beyondShare = cmp.Or(beyondShare, t)
	}
	if m.sessions < min(m.maxSessions, m.node.Capacity) && !m.node.Paused {
		for _, t := range m.sessionQueue.heads {
			if !m.withinQuota(t) || !m.canHost(t) {
				continue
			}
			if m.pages+t.Pages > m.maxPages {
				return nil // It lacks only page tokens, so they are saved up for it.
			}
			return t
		}
	}
	return beyondShare
}

func (m *memoryStore) withinQuota(t *memoryTicket) bool {
	return (t.MaxPages == 0 || m.usage[counter{"pages", t.Tenant}]+t.Pages <= t.MaxPages) &&
		(t.MaxSessions == 0 || m.usage[counter{"sessions", t.Tenant}] < t.MaxSessions) &&
		(t.Profile == "" || m.usage[counter{"profile", t.Profile}] == 0)
}

func (m *memoryStore) canHost(t *memoryTicket) bool {
	bound, bounded := m.node.KindCapacity[t.Kind]
	return (t.Pin == "" || t.Pin == m.node.Name) && (!bounded || m.usage[counter{"kind", t.Kind}] < bound)
}

// count adds what a ticket uses, or with a sign of -1 takes it off.
func (m *memoryStore) count(t *memoryTicket, sign int) {
	add := func(what, name string, n int) {
		c := counter{what, name}
		if m.usage[c] += sign * n; m.usage[c] == 0 {
			delete(m.usage, c)
		}
	}
	m.pages += sign * t.Pages
	add("pages", t.Tenant, t.Pages)
	add("held", cmp.Or(t.Session, t.ID), t.Pages)
	if t.Session == "" {
		m.sessions += sign
		add("sessions", t.Tenant, 1)
		add("kind", t.Kind, 1)
		add("profile", t.Profile, 1)
	}
}

func (m *memoryStore) queueOf(t *memoryTicket) *memoryQueue {
	if t.Session != "" {
		return &m.pageQueue
	}
	return &m.sessionQueue
}

// memoryQueue is one FIFO for each class.
type memoryQueue struct {
	classes map[string]*list.List
	heads   []*memoryTicket // the first of each class, oldest first
	size    int
}

func (q *memoryQueue) push(t *memoryTicket) {
	if q.classes == nil {
		q.classes = map[string]*list.List{}
	}
	if q.classes[t.Class] == nil {
		q.classes[t.Class] = list.New()
		q.heads = append(q.heads, t)
	}
	t.place = q.classes[t.Class].PushBack(t)
	q.size++
}

func (q *memoryQueue) remove(t *memoryTicket) {
	class := q.classes[t.Class]
	class.Remove(t.place)
	t.place = nil
	q.size--
	i, wasHead := q.find(t)
	if !wasHead {
		return
	}
	q.heads = slices.Delete(q.heads, i, i+1)
	if class.Len() == 0 {
		delete(q.classes, t.Class)
		return
	}
	head := class.Front().Value.(*memoryTicket)
	i, _ = q.find(head)
	q.heads = slices.Insert(q.heads, i, head)
}

func (q *memoryQueue) find(t *memoryTicket) (int, bool) {
	return slices.BinarySearchFunc(q.heads, t, func(a, b *memoryTicket) int { return cmp.Compare(a.order, b.order) })
}
