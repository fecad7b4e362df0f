package proxy

import (
	"context"
	"crypto/rand"
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/buffered"
)

// A Session is one caller's hold on a private browser, which may be on any node
// of the fleet. It has zero or more connections and outlives them: it lasts
// until it is closed or taken over, a timeout passes, or the browser is lost.
type Session struct {
	server   *Server
	id       string // by which a relaying node asks for connections; it cannot be guessed
	options  terms
	log      *slog.Logger
	arrived  time.Time
	ctx      context.Context // its cause is the session's ending
	cancel   context.CancelCauseFunc
	disposed chan struct{}
	queued   atomic.Bool
	place    place // fixed once admitted
}

// A place is where a session's browser is: a [hosted] on this node, or a [remote] on another.
type place interface {
	// connect opens a connection whose root is the browser, or a new page if s has a page-level client.
	// Each message is held in waiting as it arrives.
	connect(ctx context.Context, s *Session, waiting *buffered.Account) (channel, error)
	// leave gives up s's hold. If that ends the browser, it waits for the disposal.
	leave(s *Session, why *Ending)
}

// start makes a session, and runs it if admit gives it a place. ctx bounds only admit.
func (s *Server) start(ctx context.Context, options terms, admit func(*Session) error) (*Session, error) {
	if r, ok := ctx.Value(requestKey{}).(*http.Request); ok && options.site == "" {
		options.site = s.siteOf(r)
	}
	session := &Session{
		server:   s,
		id:       rand.Text(),
		options:  options,
		log:      s.log.With("session", options.Name, "tenant", options.Tenant),
		arrived:  time.Now(),
		disposed: make(chan struct{}),
	}
	session.ctx, session.cancel = context.WithCancelCause(context.Background())
	if err := s.sessions.add(session); err != nil {
		return nil, err
	}
	if s.orphaned(options) {
		session.end(fault.EndTenantRemoved) // a reload since termsFor could not see it
	}
	stop := context.AfterFunc(ctx, func() { session.end(fault.EndClientLeft) })
	defer stop()
	if err := contain.Call(func() error { return admit(session) }); err != nil {
		if contain.Report(session.log, err) {
			session.end(fault.EndInternal)
			err = errPanicked
		} else if err = session.refusal(err); ctx.Err() != nil {
			err = ctx.Err()
		}
		session.end(fault.EndClientLeft)
		session.dispose()
		return nil, err
	}
	context.AfterFunc(session.ctx, session.dispose)
	return session, nil
}

// Name returns the name that the session was opened with, or else the one that it was given.
func (s *Session) Name() string { return s.options.Name }

// Done is closed when the session has ended.
func (s *Session) Done() <-chan struct{} { return s.ctx.Done() }

// Err returns nil while the session lasts, and then its [*Ending].
func (s *Session) Err() error {
	if cause := context.Cause(s.ctx); cause != nil {
		return endingOf(cause)
	}
	return nil
}

// end begins the session's disposal and never blocks. The first reason is kept.
func (s *Session) end(why *Ending) { s.cancel(why) }

func (s *Session) dispose() {
	if s.place != nil {
		_ = s.guard().Do(func() { s.place.leave(s, endingOf(context.Cause(s.ctx))) }) // the rest must still be done
	}
	s.server.sessions.remove(s)
	close(s.disposed)
}

// Close ends the session's connections, and blocks until its browser and tokens
// have been given back. They stay if the session has [Options.KeepAlive] or came
// from [Server.Attach]. A second call is harmless.
func (s *Session) Close() {
	s.end(fault.EndClientLeft)
	<-s.disposed
}
