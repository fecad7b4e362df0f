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
		Reserved: m.node.Reserved.total(), Owed: m.owedSlots(), NowMicros: time.Since(m.born).Microseconds(),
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
	if bound, bounded := m.node.KindCapacity[t.Kind]; t.Steered && (bounded && bound == 0 || t.NeedsDriver && m.node.Driverless) {
		m.refuse(t, event{Outcome: outcomeNoHost})
		return
	}
	if excess, over := m.tooManyPages(t); over {
		m.refuse(t, excess)
		return
	}
	m.dispatch()
	switch waiters := m.sessionQueue.sizeOf[t.Tenant]; {
	case t.place == nil:
	case c.Action == actionTry:
		m.refuse(t, event{Outcome: outcomeNoToken})
	case t.Session != "" || c.Ticket.Arrival != "":
	case t.MaxQueue != nil && waiters > *t.MaxQueue:
		m.refuse(t, event{Outcome: outcomeTenantQueueFull, Limit: *t.MaxQueue})
	case m.sessionQueue.size > m.node.MaxQueue && waiters > m.owedTo(t.Tenant):
		m.refuse(t, event{Outcome: outcomeQueueFull, Limit: m.node.MaxQueue})
	default:
		m.tell(t, outcomeQueued)
	}
}

func (m *memoryStore) refuse(t *memoryTicket, why event) {
	m.drop(t)
	why.ID = t.ID
	m.events = append(m.events, why)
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
		if excess, over := m.tooManyPages(t); over { // more is reserved than when it was queued
			m.refuse(t, excess)
			continue
		}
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
	free, owed := m.maxPages-m.pages, m.owedSlots()
	if free <= 0 {
		return nil
	}
	var beyondShare *memoryTicket
	for _, t := range m.pageQueue.heads {
		if free <= owed {
			break
		}
		if !m.withinQuota(t) {
			continue
		}
		if (m.usage[counter{"held", t.Session}]+1)*m.maxSessions <= m.maxPages {
			return t
		}
		beyondShare = cmp.Or(beyondShare, t)
	}
	if slots := min(m.maxSessions, m.node.Capacity) - m.sessions; slots > 0 && !m.node.Paused {
		if t, saving := m.nextSession(slots-owed, free-owed); t != nil || saving {
			return t
		}
	}
	return beyondShare
}

// nextSession returns the queued session whose turn it is, or reports that page tokens are being saved up.
// The spare slots and tokens are those that are free and not owed to a tenant.
func (m *memoryStore) nextSession(spareSlots, sparePages int) (next *memoryTicket, saving bool) {
	owedSlotWanted := slices.ContainsFunc(m.node.Reserved, func(r reservation) bool { return m.unused(r) > 0 && m.sessionQueue.sizeOf[r.Tenant] > 0 })
	for _, t := range m.sessionQueue.heads {
		spare := spareSlots > 0 && !saving
		if !spare && !owedSlotWanted {
			break
		}
		owed := min(1, m.owedTo(t.Tenant))
		if owed == 0 && !spare || !m.withinQuota(t) || !m.canHost(t) {
			continue
		}
		if _, over := m.tooManyPages(t); over || t.Pages == owed || !saving && t.Pages-owed <= sparePages {
			return t, false
		}
		saving = true // It lacks only page tokens. Only one whose token is owed for it may go past.
	}
	return nil, saving
}

func (m *memoryStore) unused(r reservation) int {
	return max(0, r.Sessions-m.usage[counter{"sessions", r.Tenant}])
}

func (m *memoryStore) owedTo(tenant string) int {
	return m.unused(reservation{Tenant: tenant, Sessions: m.node.Reserved.of(tenant)})
}

func (m *memoryStore) owedSlots() (owed int) {
	for _, r := range m.node.Reserved {
		owed += m.unused(r)
	}
	return owed
}

// tooManyPages returns the event that refuses a ticket whose pages could never be free at once.
func (m *memoryStore) tooManyPages(t *memoryTicket) (excess event, over bool) {
	owed := m.node.Reserved.total() - min(1, m.node.Reserved.of(t.Tenant))
	most := max(1, m.maxPages-owed)
	return event{Outcome: outcomeTooManyPages, Limit: most, Reserved: owed}, t.Pages > most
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
	use := func(what, name string, n int) { add(m.usage, counter{what, name}, sign*n) }
	m.pages += sign * t.Pages
	use("pages", t.Tenant, t.Pages)
	use("held", cmp.Or(t.Session, t.ID), t.Pages)
	if t.Session == "" {
		m.sessions += sign
		use("sessions", t.Tenant, 1)
		use("kind", t.Kind, 1)
	}
}

func (m *memoryStore) queueOf(t *memoryTicket) *memoryQueue {
	if t.Session != "" {
		return &m.pageQueue
	}
	return &m.sessionQueue
}
