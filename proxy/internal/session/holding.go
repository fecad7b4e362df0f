package session

import (
	"cmp"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
)

const (
	// nameGrace is how long a newcomer waits for a name's holder to end. A client
	// that reconnects at once can arrive before the news that it left.
	nameGrace = time.Second
	// maxTurnWaiters is how many callers may wait for one session.
	maxTurnWaiters = 100
)

// holding is who has a hosted session, and whether it is in use.
type holding struct {
	changed     chan struct{} // tells watch to look at the clocks again
	nextInTurn  chan struct{} // held by the waiter who is next; Go serves blocked senders in order
	turnWaiters atomic.Int32
	lastActive  atomic.Int64 // nanoseconds since Started
	busy        atomic.Int32

	mu        sync.Mutex
	holder    *Session // nil while it is kept
	conns     map[*localConn]struct{}
	used      bool // it has had a connection, so there is something to keep
	joiners   map[*Session]struct{}
	keeps     int
	keepAlive time.Duration
	park      time.Duration
	keptUntil time.Time
}

func (h *Hosted) initHolding(holder *Session) {
	h.changed, h.nextInTurn = make(chan struct{}, 1), make(chan struct{}, 1)
	h.joiners = map[*Session]struct{}{}
	h.holder, h.keepAlive, h.park, h.conns = holder, holder.KeepAlive, holder.Park, map[*localConn]struct{}{}
}

// bind makes h the host of s.
func (h *Hosted) bind(s *Session) {
	s.host, s.node, s.RecordID = h, fleet.Peer{Name: h.core.cfg.Node}, h.RecordID
}

// joinHere places s with this node's session of its name.
func (s *Session) joinHere() error {
	h := s.core.Find(s.Key())
	switch {
	case s.Join && (h == nil || h.ctx.Err() != nil):
		return s.core.NotRunning(s.Key())
	case s.Join:
		return h.seat(s)
	case h == nil:
		return NotFound(s.Key())
	case s.Watching:
		h.bind(s)
		return nil
	case s.Park > 0 && h.Profile != "":
		return fault.NameInUse.Errorf(`the session %q runs on a profile, so it cannot be parked; leave out option "park"`, s.Name)
	case s.InTurn && !confines(h.egress, s.egress), !confines(h.egress, s.Egress):
		return fault.NameInUse.Errorf("the session %q may reach addresses that this request may not; choose another name, or let a request like this one start it", s.Name)
	case s.InTurn:
		return h.awaitTurn(s)
	case h.takeOver(s):
		return nil
	}
	select {
	case <-h.ctx.Done():
		<-h.disposed
		return NotFound(s.Key())
	case <-time.After(nameGrace):
		return fault.NameInUse.Errorf("a session named %q exists; choose another name, add join=true to connect beside its client, or end it with DELETE /sessions/%[1]s. Only a session opened with keepAlive or park can be resumed, and only at browser level", s.Name)
	}
}

// confines reports whether have allows nothing that want forbids.
func confines(have, want pool.Egress) bool {
	if have.PublicOnly && len(have.Allow) == 0 {
		have = have.NeverLinkLocal() // the same policy, spelt as want may spell it
	}
	both := have.And(want)
	return both.PublicOnly == have.PublicOnly &&
		!slices.ContainsFunc(want.Deny, func(entry string) bool { return !slices.Contains(have.Deny, entry) }) &&
		!slices.ContainsFunc(have.Allow, func(entry string) bool { return !slices.Contains(both.Allow, entry) })
}

// awaitTurn makes s the holder once the others have left. If h ends meanwhile, s is told that there is no such session.
func (h *Hosted) awaitTurn(s *Session) error {
	defer h.turnWaiters.Add(-1)
	if h.turnWaiters.Add(1) > maxTurnWaiters {
		return fault.QueueFull.Errorf("%d requests wait for the session %q; retry later, or spread the work over more sessions", maxTurnWaiters, s.Name)
	}
	ctx, cancel := withTimeout(s.ctx, h.core.cfg.QueueTimeout)
	defer cancel()
	late := fault.QueueTimeout.Errorf("the session %q was in use for all of %s; retry later, or raise --queue-timeout", s.Name, h.core.cfg.QueueTimeout)
	select {
	case h.nextInTurn <- struct{}{}:
		defer func() { <-h.nextInTurn }()
	case <-ctx.Done():
		return late
	}
	for {
		over := h.disposed
		switch holder := h.State().Holder; {
		case h.ctx.Err() != nil:
		case holder != nil:
			over = holder.disposed
		case h.takeOver(s):
			return nil
		}
		select {
		case <-ctx.Done():
			return late
		case <-h.disposed:
			return NotFound(s.Key())
		case <-over:
		}
	}
}

// takeOver makes s the holder, in place of any other. It fails if h has ended or is not one to keep.
func (h *Hosted) takeOver(s *Session) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.keepAlive == 0 && h.park == 0 || s.Page != "" || h.ctx.Err() != nil {
		return false
	}
	if h.holder != nil {
		h.holder.End(fault.EndTakenOver)
		h.noteDisconnect(h.holder.Ending())
	}
	h.holder, h.keepAlive, h.park = s, cmp.Or(s.KeepAlive, h.keepAlive), cmp.Or(s.Park, h.park)
	h.restartClocksLocked()
	h.bind(s)
	h.Log.Info("session resumed", "client", s.Client)
	h.core.tell(Event{Kind: Resumed, Tenant: h.Tenant, Hosted: h, Session: s})
	return true
}

// Leave is a [Host]'s.
func (h *Hosted) Leave(s *Session, why *fault.Ending) {
	if why.Is(fault.EndIdle) && !s.Join { // its client didn't choose to leave, and will expect to be where it was
		h.Lease.Session().LeadWithCurrentPage()
	}
	if h.letGo(s, why); h.ctx.Err() != nil {
		<-h.disposed
	}
}

func (h *Hosted) letGo(s *Session, why *fault.Ending) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case s.Join:
		h.unseatLocked(s)
	case h.holder != s:
	case h.keepAlive == 0 || !h.used || !fault.IsDisconnect(why) || h.ctx.Err() != nil:
		h.End(why)
	default:
		h.noteDisconnect(why)
		h.holder = nil
		h.restartClocksLocked()
	}
}

func (h *Hosted) noteDisconnect(why *fault.Ending) {
	h.core.metrics.disconnects.WithLabelValues(why.Reason, h.Tenant).Inc()
	h.Log.Info("session kept", "reason", why.Reason)
	h.core.tell(Event{Kind: Kept, Tenant: h.Tenant, Hosted: h, Ending: why})
}

// Busy stops the idle clock until done is called, and then restarts it.
func (h *Hosted) Busy() (done func()) {
	h.busy.Add(1)
	return func() { h.touch(); h.busy.Add(-1) }
}

// Keep is Busy that stops the wait for a client's return too.
func (h *Hosted) Keep() (done func()) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.keeps++
	return func() {
		h.mu.Lock()
		defer h.mu.Unlock()
		h.keeps--
		h.restartClocksLocked()
	}
}

// KeepAliveFor gives a session that has no KeepAlive that one, within the server's limit.
func (h *Hosted) KeepAliveFor(d time.Duration) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.keepAlive = cmp.Or(h.keepAlive, min(d, h.core.cfg.MaxKeepAlive))
}

func (h *Hosted) touch() { h.lastActive.Store(int64(time.Since(h.Started))) }

func (h *Hosted) restartClocksLocked() {
	h.touch()
	if h.keptUntil = (time.Time{}); h.holder == nil {
		h.keptUntil = time.Now().Add(h.keepAlive)
	}
	select {
	case h.changed <- struct{}{}:
	default:
	}
}

// endIfUnused ends an idle client's hold, or a session that has been kept for too long. Otherwise it returns when to ask again, or zero for never.
func (h *Hosted) endIfUnused() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	left, why := h.timeLeftLocked()
	if why == nil {
		return 0
	}
	if left <= 0 && len(h.joiners) > 0 {
		left = min(left+joinGrace, cmp.Or(h.idleTimeout, joinGrace)) // the holder may restart the clock meanwhile
	}
	switch { // under the lock, so that nobody takes it over just now
	case left > 0:
	case h.holder != nil && h.keepAlive > 0:
		h.holder.End(why) // and the session is kept, as after any disconnect
	default:
		h.End(why)
	}
	return max(left, 0)
}

// timeLeftLocked returns how long an unused session has, and how it will end. That is nil while no clock runs.
func (h *Hosted) timeLeftLocked() (time.Duration, *fault.Ending) {
	switch {
	case h.keeps > 0:
		return 0, nil
	case h.holder == nil && h.park > 0 && h.core.closing.Err() != nil:
		return 0, fault.EndShutdown // it can wait in the store, and need not hold up a drain
	case h.holder == nil:
		return time.Until(h.keptUntil), fault.EndKeepAlive
	}
	if limit := cmp.Or(h.holder.holdIdleTimeout, h.idleTimeout); limit > 0 {
		return limit - h.idleForLocked(), fault.EndIdle
	}
	return 0, nil
}

// idleForLocked returns the time since the holder last sent a command or awaited a reply. A kept session is not idle.
func (h *Hosted) idleForLocked() time.Duration {
	if h.holder == nil || h.busy.Load() > 0 || h.keeps > 0 {
		return 0
	}
	for conn := range h.conns {
		if conn.session == h.holder && !conn.aside && conn.busy() {
			return 0
		}
	}
	return time.Since(h.Started) - time.Duration(h.lastActive.Load())
}

// A State is how a hosted session is held just now.
type State struct {
	Holder                *Session // nil while it is kept
	Connections           int
	Idle, KeepAlive, Park time.Duration
	KeptUntil             time.Time
}

// State does not wait for Chrome.
func (h *Hosted) State() State {
	h.mu.Lock()
	defer h.mu.Unlock()
	return State{h.holder, len(h.conns), h.idleForLocked(), h.keepAlive, h.park, h.keptUntil}
}

// SessionOf returns whose connection this is, or nil.
func (h *Hosted) SessionOf(from *cdp.Conn) *Session {
	h.mu.Lock()
	defer h.mu.Unlock()
	for conn := range h.conns {
		if conn.browser == from {
			return conn.session
		}
	}
	return nil
}

// SiteOf returns the address by which a connection's client knows the fleet, or else that of the session's opener.
func (h *Hosted) SiteOf(from *cdp.Conn) string {
	if s := h.SessionOf(from); s != nil && s.Site != "" {
		return s.Site
	}
	return h.Site
}
