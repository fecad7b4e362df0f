package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
)

// A Session is one caller's hold on a private browser, which may be on any node
// of the fleet. It has zero or more connections and outlives them: it lasts
// until it is closed or taken over, a timeout passes, or the browser is lost.
type Session struct {
	// These are fixed.
	Terms
	ID      string // by which a relaying node asks for connections; it cannot be guessed
	Log     *slog.Logger
	Arrived time.Time

	core     *Core
	ctx      context.Context // its cause is the session's ending
	cancel   context.CancelCauseFunc
	disposed chan struct{}
	queued   atomic.Bool

	// Admission's, and then fixed.
	host Host
	node fleet.Peer
	// RecordID is its host's, unless an observer gives it one when it is Opened. It is empty if no record is kept.
	RecordID string
	// HostHasRecord is set if the id is its host's.
	HostHasRecord bool

	mu    sync.Mutex
	conns map[*Conn]struct{}
}

// start makes a session, and runs it if admit gives it a host. ctx bounds only admit.
func (c *Core) start(ctx context.Context, terms Terms, admit func(*Session) error) (*Session, error) {
	s := &Session{
		Terms: terms, ID: rand.Text(), Log: c.log.With("session", terms.Name, "tenant", terms.Tenant), Arrived: time.Now(),
		core: c, disposed: make(chan struct{}), conns: map[*Conn]struct{}{},
	}
	s.ctx, s.cancel = context.WithCancelCause(context.Background())
	if err := c.add(s); err != nil {
		return nil, err
	}
	if c.orphaned(&s.Terms) {
		s.End(fault.EndTenantRemoved) // a reload since TermsFor could not see it
	}
	noteArrival(ctx, s.Key())
	defer context.AfterFunc(ctx, func() { s.End(fault.EndClientLeft) })()
	err := contain.Call(func() error { return admit(s) })
	if err == nil {
		go s.live()
		return s, nil
	}
	if contain.Report(s.Log, err) {
		s.End(fault.EndInternal)
	}
	err = cmp.Or(ctx.Err(), s.Refusal(err))
	s.End(fault.EndClientLeft)
	s.dispose()
	return nil, err
}

func (s *Session) live() {
	select {
	case <-s.ctx.Done():
	case <-s.host.Context().Done():
		s.cancel(context.Cause(s.host.Context()))
	}
	s.dispose()
}

func (s *Session) dispose() {
	defer close(s.disposed)
	defer s.core.remove(s)
	if s.host == nil {
		return
	}
	why := s.Ending()
	_ = s.Guard().Do(func() { s.stopConns(why) }) // the rest must still be done
	_ = s.Guard().Do(func() { s.host.Leave(s, why) })
	if s.Hosted() != nil {
		return
	}
	if errors.Is(why, fault.EndNodeLost) && !s.Watching { // The hosting node counts every other ending.
		s.core.noteEnding(&s.Terms, s.node.Name, s.RecordID, why, nil, time.Since(s.Arrived))
	}
	s.Log.Info("relay ended", "reason", why.Reason, "node", s.node.Name)
}

// Node is the one that has the browser.
func (s *Session) Node() fleet.Peer { return s.node }

// RecordURL is the address of a record at a site. With no id, it is empty.
func RecordURL(site, id string) string {
	if id == "" {
		return ""
	}
	return site + "/records/" + id
}

// Hosted returns nil if the browser is on another node.
func (s *Session) Hosted() *Hosted {
	h, _ := s.host.(*Hosted)
	return h
}

// Context ends with the session, and its cause is the ending.
func (s *Session) Context() context.Context { return s.ctx }

// Ending returns nil while the session lasts.
func (s *Session) Ending() *fault.Ending { return EndingOf(context.Cause(s.ctx)) }

// Disposed is closed once the session has ended and given up its hold.
func (s *Session) Disposed() <-chan struct{} { return s.disposed }

// Guard ends s after a panic, and with it the browser that it holds, kept or not. An onlooker loses only its own hold.
func (s *Session) Guard() contain.Guard {
	return contain.Guard{Log: s.Log, End: func() { s.End(fault.EndInternal) }}
}

// End begins the session's disposal and never blocks. The first reason is kept.
func (s *Session) End(why *fault.Ending) { s.cancel(why) }

// Close ends the session as its client's leaving, and waits for the disposal. A second call is harmless.
func (s *Session) Close() {
	s.End(fault.EndClientLeft)
	<-s.disposed
}
