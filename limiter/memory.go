package limiter

import (
	"cmp"
	"container/list"
	"context"
	"maps"
	"slices"
	"strconv"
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
	born                  time.Time
	lastArrival           int64
	holders               map[string]*memoryTicket   // by NameKey
	rivals                map[string][]*memoryTicket // the queued tickets that want each NameKey
	sessions, pages       int
	usage                 map[counter]int
	events                []event
}

type memoryTicket struct {
	record
	order int64         // Arrival, in microseconds since the store was born
	place *list.Element // nil once granted
}

// counter names something that granted tickets use up.
type counter struct{ what, name string }

func newMemoryStore() *memoryStore {
	return &memoryStore{
		born: time.Now(), tickets: map[string]*memoryTicket{}, usage: map[counter]int{},
		holders: map[string]*memoryTicket{}, rivals: map[string][]*memoryTicket{},
	}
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
			m.drop(m.tickets[c.Ticket.ID])
		case actionClaim, actionHold:
			m.events = append(m.events, event{ID: c.Ticket.ID, Outcome: outcomeLost})
		}
	}
	m.dispatch()
	rep := &reply{Events: m.events}
	if r.Query != nil {
		rep.Status = m.status(r.Query)
	}
	return rep, nil
}

func (m *memoryStore) status(q *query) *totals {
	m.node.Sessions = m.sessions
	s := &totals{
		Sessions: m.sessions, MaxSessions: m.maxSessions, Pages: m.pages, MaxPages: m.maxPages,
		Waiting: m.sessionQueue.size, MaxQueue: m.node.MaxQueue, Nodes: map[string]nodeRecord{m.node.Name: m.node},
		NowMicros: time.Since(m.born).Microseconds(),
	}
	if heads := m.sessionQueue.heads; len(heads) > 0 {
		s.OldestMillis = max(0, s.NowMicros-heads[0].order) / 1000
	}
	list := func(t *memoryTicket) listed { return listed{t.record, m.node.Name, m.node.Name} }
	for _, key := range q.Names {
		if t := m.holders[key]; t != nil {
			s.Holders = append(s.Holders, list(t))
		}
	}
	if !q.Sessions && q.Waiters == 0 {
		return s
	}
	for _, t := range slices.SortedFunc(maps.Values(m.tickets), byArrival) {
		switch {
		case t.Session != "":
		case t.place == nil:
			s.Granted = append(s.Granted, list(t))
		case len(s.Queued) < q.Waiters:
			s.Queued = append(s.Queued, list(t))
		}
	}
	return s
}

func (m *memoryStore) enqueue(c change) {
	if c.Replaces != nil {
		m.drop(m.tickets[c.Replaces.ID])
	}
	t := &memoryTicket{record: c.Ticket}
	if m.holders[t.NameKey] != nil {
		m.tell(t, outcomeNameInUse)
		return
	}
	if t.Arrival == "" {
		m.lastArrival = max(c.entry.since.Sub(m.born).Microseconds(), m.lastArrival+1)
		t.Arrival = strconv.FormatInt(m.lastArrival, 10)
	}
	t.order = t.arrivalMicros()
	if t.NameKey != "" {
		m.rivals[t.NameKey] = append(m.rivals[t.NameKey], t)
	}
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
	case t.Session == "" && c.Ticket.Arrival == "" && m.sessionQueue.size > m.node.MaxQueue:
		m.refuse(t, outcomeQueueFull, m.node.MaxQueue)
	}
}

func (m *memoryStore) refuse(t *memoryTicket, why outcome, limit int) {
	m.drop(t)
	m.events = append(m.events, event{ID: t.ID, Outcome: why, Limit: limit})
}

func (m *memoryStore) tell(t *memoryTicket, what outcome) {
	m.events = append(m.events, event{ID: t.ID, Outcome: what, Arrival: t.Arrival, Node: m.node.Name, Address: m.node.Address})
}

func (m *memoryStore) drop(t *memoryTicket) {
	if t == nil {
		return
	}
	delete(m.tickets, t.ID)
	if t.place == nil {
		m.count(t, -1)
		delete(m.holders, t.NameKey)
		return
	}
	m.queueOf(t).remove(t)
	if m.rivals[t.NameKey] = without(m.rivals[t.NameKey], t); len(m.rivals[t.NameKey]) == 0 {
		delete(m.rivals, t.NameKey)
	}
}

func (m *memoryStore) dispatch() {
	for t := m.next(); t != nil; t = m.next() {
		m.queueOf(t).remove(t)
		m.count(t, 1)
		m.tell(t, outcomeGranted)
		if t.NameKey != "" {
			m.takeName(t)
		}
	}
}

func (m *memoryStore) takeName(t *memoryTicket) {
	rivals := without(m.rivals[t.NameKey], t)
	delete(m.rivals, t.NameKey)
	m.holders[t.NameKey] = t
	for _, rival := range rivals {
		m.drop(rival)
		m.tell(rival, outcomeNameInUse)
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
		if (m.usage[counter{"held", t.Session}]+1)*m.maxSessions <= m.maxPages {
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
		(t.MaxSessions == 0 || m.usage[counter{"sessions", t.Tenant}] < t.MaxSessions)
}

func (m *memoryStore) canHost(t *memoryTicket) bool {
	bound, bounded := m.node.KindCapacity[t.Kind]
	return (t.Pin == "" || t.Pin == m.node.Name) && !m.node.HeldBack[t.Profile] && (!bounded || m.usage[counter{"kind", t.Kind}] < bound)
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
	}
}

func (m *memoryStore) queueOf(t *memoryTicket) *memoryQueue {
	if t.Session != "" {
		return &m.pageQueue
	}
	return &m.sessionQueue
}
