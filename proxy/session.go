package proxy

import (
	"context"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
)

// A Session is one admitted client's tokens and private browser. It has zero or
// more connections and outlives them: it lasts until it is closed, a timeout
// passes, or its browser or its tokens are lost.
type Session struct {
	server   *Server
	options  terms
	log      *slog.Logger
	arrived  time.Time
	ctx      context.Context // its cause is the session's ending
	cancel   context.CancelCauseFunc
	disposed chan struct{}
	grant    *limiter.Grant // set during admission

	lastActive atomic.Int64 // nanoseconds since arrived
	connecting atomic.Int32 // a client that waits for its connection is not idle

	mu      sync.Mutex
	lease   *pool.Lease // nil while waiting; fixed once Open returns
	started time.Time   // likewise
	conns   map[*Conn]struct{}
}

func (s *Server) newSession(options terms) *Session {
	session := &Session{
		server:   s,
		options:  options,
		log:      s.log.With("session", options.Name, "tenant", options.Tenant),
		arrived:  time.Now(),
		disposed: make(chan struct{}),
		conns:    map[*Conn]struct{}{},
	}
	session.ctx, session.cancel = context.WithCancelCause(context.Background())
	return session
}

// Name returns the name that the session was opened with, or else the one that it was given.
func (s *Session) Name() string { return s.options.Name }

func (s *Session) key() sessionKey { return sessionKey{s.options.Tenant, s.options.Name} }

// run lasts as long as an admitted session does. Close waits for it.
func (s *Session) run() {
	s.touch()
	s.end(s.watch())
	reason, lasted := endingOf(context.Cause(s.ctx)).reason, time.Since(s.started)
	s.server.metrics.endings.WithLabelValues(reason, s.options.Tenant).Inc()
	s.server.metrics.length.WithLabelValues(s.options.Tenant).Observe(lasted.Seconds())
	s.log.Info("session ended", "reason", reason, "lasted", rounded(lasted))
	s.dispose()
}

// watch blocks until there is a reason to end the session.
func (s *Session) watch() *ending {
	browser, idleTimeout := s.lease.Session(), s.server.cfg.IdleTimeout
	timeUp, maybeIdle := after(s.options.Timeout), after(idleTimeout)
	for {
		select {
		case <-s.ctx.Done():
			return endingOf(context.Cause(s.ctx))
		case <-browser.Done():
			return endingOf(browser.Err())
		case <-s.grant.Lost():
			return endLeaseLost
		case <-timeUp:
			return endTimeout
		case <-maybeIdle:
			left := idleTimeout - s.idleFor()
			if left <= 0 {
				return endIdle
			}
			maybeIdle = after(left)
		}
	}
}

// after is time.After, except that zero means never.
func after(d time.Duration) <-chan time.Time {
	if d == 0 {
		return nil
	}
	return time.After(d)
}

func (s *Session) touch() { s.lastActive.Store(int64(time.Since(s.arrived))) }

// idleFor returns the time since a connection last sent a command or awaited a reply.
func (s *Session) idleFor() time.Duration {
	if s.connecting.Load() > 0 {
		return 0
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for conn := range s.conns {
		if conn.busy() {
			return 0
		}
	}
	return time.Since(s.arrived) - time.Duration(s.lastActive.Load())
}

// end begins the session's disposal and never blocks. The first reason is kept.
func (s *Session) end(why *ending) { s.cancel(why) }

// dispose returns the tokens after the browser, so that the next client's pages
// do not open while this one's still are.
func (s *Session) dispose() {
	if s.lease != nil {
		s.lease.Release()
	}
	if s.grant != nil {
		s.grant.Release()
	}
	s.server.sessions.remove(s)
	close(s.disposed)
}

// Close ends the session and its connections, and blocks until its browser and
// tokens have been given back. A second call is harmless.
func (s *Session) Close() { s.closeFor(endClientLeft) }

func (s *Session) closeFor(why *ending) {
	s.end(why)
	<-s.disposed
}
