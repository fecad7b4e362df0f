package proxy

import (
	"cmp"
	"context"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// A Session is one caller's hold on a private browser, which may be on any node
// of the fleet. It has zero or more connections and outlives them: it lasts
// until it is closed or taken over, a timeout passes, or the browser is lost.
type Session struct {
	server *Server
	core   *session.Session
}

// An Ending is why a session or a connection ended: a stable Reason, such as "idle_timeout", and a Message.
type Ending = fault.Ending

// Open waits in the queue for a turn, and returns a session with a private
// browser on some node. If the name is that of a session with [Options.KeepAlive],
// it takes that over at once. The caller must Close it; ctx bounds only the wait. A refusal is an
// [*Error], and a caller who gives up gets ctx's error. Neither leaves anything behind.
func (s *Server) Open(ctx context.Context, options Options) (*Session, error) {
	return s.wrap(s.node.Sessions.Open(ctx, s.request(ctx, options), nil))
}

// Attach returns a further hold on a tenant's running session, on whichever node
// it is. It does not queue, disturb the session's client or keep the session
// from being idle. The caller must Close it, which leaves the session running.
func (s *Server) Attach(ctx context.Context, tenant, name string) (*Session, error) {
	return s.wrap(s.node.Attach(ctx, session.Key{Tenant: tenant, Name: name}))
}

func (s *Server) wrap(core *session.Session, err error) (*Session, error) {
	if err != nil {
		return nil, err
	}
	return &Session{s, core}, nil
}

// Name returns the name that the session was opened with, or else the one that it was given.
func (s *Session) Name() string { return s.core.Name }

// RecordURL returns the address of the session's record, or "" if none is kept. It is only a path unless Open's ctx came from a request.
func (s *Session) RecordURL() string { return session.RecordURL(s.core.Site, s.core.RecordID) }

// Done is closed when the session has ended.
func (s *Session) Done() <-chan struct{} { return s.core.Context().Done() }

// Err returns nil while the session lasts, and then its [*Ending].
func (s *Session) Err() error {
	if why := s.core.Ending(); why != nil {
		return why
	}
	return nil
}

// Contain runs work for the session. If that panics, the panic is logged and counted,
// the session ends with internal_error, and Contain returns an [*Error].
func (s *Session) Contain(work func()) error {
	if s.core.Guard().Do(work) != nil {
		return session.ErrInternal
	}
	return nil
}

// Close ends the session's connections, and blocks until its browser and tokens
// have been given back. They stay if the session has [Options.KeepAlive] or came
// from [Server.Attach]. A second call is harmless.
func (s *Session) Close() { s.core.Close() }

// A Conn is one CDP connection onto a session. One goroutine may Send while another Receives.
type Conn struct{ core *session.Conn }

// Connect opens a browser-level connection. The caller must Close it.
func (s *Session) Connect(ctx context.Context) (*Conn, error) {
	conn, err := s.core.Connect(ctx)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), s.core.Refusal(err))
	}
	return &Conn{conn}, nil
}

// Send passes one command to the browser, and does not keep it. A bad command is
// answered with a CDP error; an error here means that the connection is over.
func (c *Conn) Send(ctx context.Context, command []byte) error { return c.core.Send(ctx, command) }

// Receive waits for messages from the browser, and returns all that are ready,
// in order. After the last, its error is the connection's [*Ending].
func (c *Conn) Receive(ctx context.Context) ([][]byte, error) { return c.core.Receive(ctx) }

// Close ends the connection, not its session. It never blocks, and a second call is harmless.
func (c *Conn) Close() { c.core.Close() }
