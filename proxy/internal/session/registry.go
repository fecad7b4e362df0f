package session

import (
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/browserpool/browserpool/internal/fault"
)

// registry holds what a drain waits for: the sessions that callers hold through
// this node, from their arrival to their disposal, and those that it hosts.
type registry struct {
	closing context.Context // ends when no more sessions are taken
	empty   chan struct{}   // closed once closing has ended and nothing is left

	mu           sync.Mutex
	startClosing context.CancelFunc
	sessions     map[string]*Session // by id
	hosted       map[*Hosted]struct{}
	names        map[Key]*Hosted
}

func newRegistry() *registry {
	r := &registry{empty: make(chan struct{}), sessions: map[string]*Session{}, hosted: map[*Hosted]struct{}{}, names: map[Key]*Hosted{}}
	r.closing, r.startClosing = context.WithCancel(context.Background())
	return r
}

// add refuses a newcomer during a drain, unless it comes for a session that is here already.
func (r *registry) add(session *Session) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closing.Err() != nil && r.names[session.Key()] == nil {
		return ErrDraining
	}
	r.sessions[session.ID] = session
	return nil
}

// addHosted is called only on behalf of a session that has been added.
func (r *registry) addHosted(h *Hosted) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hosted[h] = struct{}{}
	r.names[h.Key()] = h
}

// Find returns what this node last hosted under a name, which may be ending, or nil.
func (r *registry) Find(key Key) *Hosted {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.names[key]
}

// Running is Find for a session that has not ended.
func (r *registry) Running(key Key) *Hosted {
	if h := r.Find(key); h != nil && h.ctx.Err() == nil {
		return h
	}
	return nil
}

// ByID returns a session by its ID, or nil.
func (r *registry) ByID(id string) *Session {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sessions[id]
}

// Sessions lists those that callers hold through this node.
func (r *registry) Sessions() []*Session {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.sessions))
}

// Hosted lists those that this node hosts, some of which may be ending.
func (r *registry) Hosted() []*Hosted {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.hosted))
}

// Waiters lists those that have yet to be admitted.
func (r *registry) Waiters() []*Session {
	return slices.DeleteFunc(r.Sessions(), func(s *Session) bool { return !s.queued.Load() || s.ctx.Err() != nil })
}

// End ends every session that matches, whether it waits, is relayed, runs here or is kept.
// It returns a channel for each, which is closed at its disposal.
func (r *registry) End(why *fault.Ending, matches func(*Terms) bool) (disposals []<-chan struct{}) {
	endHosted := func() {
		for _, h := range r.Hosted() {
			if matches(&h.Terms) {
				h.End(why)
				disposals = append(disposals, h.disposed)
			}
		}
	}
	for _, waiter := range r.Waiters() { // first, so that none is given the place of another that ends
		if matches(&waiter.Terms) {
			waiter.End(why)
			disposals = append(disposals, waiter.disposed)
		}
	}
	endHosted() // before the holders, so that none is kept for its holder's return
	for _, session := range r.Sessions() {
		if matches(&session.Terms) {
			session.End(why)
			disposals = append(disposals, session.disposed)
		}
	}
	endHosted() // one may have started meanwhile
	return disposals
}

func (r *registry) remove(session *Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.sessions, session.ID)
	r.checkEmptyLocked()
}

func (r *registry) removeHosted(h *Hosted) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.hosted, h)
	if r.names[h.Key()] == h {
		delete(r.names, h.Key())
	}
	r.checkEmptyLocked()
}

// close refuses further sessions. The channel is closed when none is left.
func (r *registry) close() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closing.Err() == nil {
		r.startClosing()
		r.checkEmptyLocked()
	}
	return r.empty
}

func (r *registry) checkEmptyLocked() {
	if r.closing.Err() != nil && len(r.sessions)+len(r.hosted) == 0 {
		close(r.empty)
	}
}

// Closing ends when the node takes no more sessions.
func (r *registry) Closing() context.Context { return r.closing }

// Empty is closed once the node is closing and has no session left.
func (r *registry) Empty() <-chan struct{} { return r.empty }

// Relayed counts the sessions that run through this node on another.
func (r *registry) Relayed() (count int) {
	for _, s := range r.Sessions() {
		if r.Find(s.Key()) == nil && !s.Watching && !s.queued.Load() && s.Via == "" {
			count++
		}
	}
	return count
}

// Present returns the sessions that this node hosts and that have not ended, and its waiters for other names.
func (r *registry) Present() (running []*Hosted, waiting []*Session) {
	running = slices.DeleteFunc(r.Hosted(), func(h *Hosted) bool { return h.ctx.Err() != nil })
	return running, slices.DeleteFunc(r.Waiters(), func(s *Session) bool { return r.Running(s.Key()) != nil })
}
