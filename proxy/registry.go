package proxy

import (
	"context"
	"maps"
	"slices"
	"sync"
)

// registry holds what a drain waits for: the sessions that callers hold through
// this node, from their arrival to their disposal, and those that it hosts.
type registry struct {
	closing context.Context // ends when no more sessions are taken
	empty   chan struct{}   // closed once closing has ended and nothing is left

	mu           sync.Mutex
	startClosing context.CancelFunc
	sessions     map[string]*Session // by id
	hosted       map[*hosted]struct{}
	names        map[sessionKey]*hosted
}

type sessionKey struct{ tenant, name string }

func newRegistry() *registry {
	r := &registry{empty: make(chan struct{}), sessions: map[string]*Session{}, hosted: map[*hosted]struct{}{}, names: map[sessionKey]*hosted{}}
	r.closing, r.startClosing = context.WithCancel(context.Background())
	return r
}

// add refuses a newcomer during a drain, unless it comes for a session that is here already.
func (r *registry) add(session *Session) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closing.Err() != nil && r.names[session.options.key()] == nil {
		return errDraining
	}
	r.sessions[session.id] = session
	return nil
}

// addHosted is called only on behalf of a session that has been added.
func (r *registry) addHosted(h *hosted) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.hosted[h] = struct{}{}
	r.names[h.options.key()] = h
}

// find returns what this node last hosted under a name, which may be ending, or nil.
func (r *registry) find(key sessionKey) *hosted {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.names[key]
}

func (r *registry) byID(id string) *Session {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.sessions[id]
}

func (r *registry) all() []*Session {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Values(r.sessions))
}

func (r *registry) allHosted() []*hosted {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.hosted))
}

func (r *registry) waiters() []*Session {
	return slices.DeleteFunc(r.all(), func(s *Session) bool { return !s.queued.Load() || s.ctx.Err() != nil })
}

// end ends every session that matches, whether it waits, is relayed, runs here or is kept.
func (r *registry) end(why *Ending, matches func(terms) bool) {
	endHosted := func() {
		for _, h := range r.allHosted() {
			if matches(h.options) {
				h.end(why)
			}
		}
	}
	endHosted() // first, so that none is kept for its holder's return
	for _, session := range r.all() {
		if matches(session.options) {
			session.end(why)
		}
	}
	endHosted() // one may have started meanwhile
}

func (r *registry) remove(session *Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.sessions, session.id)
	r.checkEmptyLocked()
}

func (r *registry) removeHosted(h *hosted) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.hosted, h)
	if r.names[h.options.key()] == h {
		delete(r.names, h.options.key())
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
