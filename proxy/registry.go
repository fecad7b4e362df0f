package proxy

import (
	"context"
	"maps"
	"slices"
	"sync"
	"time"
)

// nameGrace is how long a newcomer waits for a name's holder to end. A client
// that reconnects at once can arrive before the news that it left.
const nameGrace = time.Second

// registry holds this node's sessions, from their arrival to their disposal.
type registry struct {
	closing context.Context // ends when no more sessions are taken
	empty   chan struct{}   // closed once closing has ended and no session is left

	mu           sync.Mutex
	startClosing context.CancelFunc
	sessions     map[*Session]struct{}
	names        map[sessionKey]*Session
}

type sessionKey struct{ tenant, name string }

func newRegistry() *registry {
	r := &registry{empty: make(chan struct{}), sessions: map[*Session]struct{}{}, names: map[sessionKey]*Session{}}
	r.closing, r.startClosing = context.WithCancel(context.Background())
	return r
}

func (r *registry) add(session *Session) error {
	if holder := r.find(session.key()); holder != nil {
		select {
		case <-holder.ctx.Done():
		case <-time.After(nameGrace):
		}
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closing.Err() != nil {
		return errDraining
	}
	if holder := r.names[session.key()]; holder != nil && holder.ctx.Err() == nil {
		return codeNameInUse.errorf("a session named %q exists; choose another name, or end it with DELETE /sessions/%[1]s", session.Name())
	}
	r.sessions[session] = struct{}{}
	r.names[session.key()] = session
	return nil
}

// find returns the session that last took a name, which may be ending, or nil.
func (r *registry) find(key sessionKey) *Session {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.names[key]
}

func (r *registry) all() []*Session {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Collect(maps.Keys(r.sessions))
}

// of returns a tenant's part of live.
func (r *registry) of(tenant string) []*Session {
	return slices.DeleteFunc(r.live(), func(s *Session) bool { return s.options.Tenant != tenant })
}

// live returns the sessions that have not ended, oldest first.
func (r *registry) live() []*Session {
	sessions := slices.DeleteFunc(r.all(), func(s *Session) bool { return s.ctx.Err() != nil })
	slices.SortFunc(sessions, func(a, b *Session) int { return a.arrived.Compare(b.arrived) })
	return sessions
}

func (r *registry) remove(session *Session) {
	r.mu.Lock()
	defer r.mu.Unlock()
	delete(r.sessions, session)
	if r.names[session.key()] == session {
		delete(r.names, session.key())
	}
	if r.closing.Err() != nil && len(r.sessions) == 0 {
		close(r.empty)
	}
}

// close refuses further sessions. The channel is closed when none is left.
func (r *registry) close() <-chan struct{} {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.closing.Err() == nil && len(r.sessions) == 0 {
		close(r.empty)
	}
	r.startClosing()
	return r.empty
}
