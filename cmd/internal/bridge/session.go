// Package bridge makes a session on a server look like a Chrome on this machine. It holds one
// connection to the server, shares that among local clients, and carries their files and localhost across.
//
// The server is not trusted with this machine: a path is read or written, and a
// port dialled, only if a local client or the connection's URL named it.
package bridge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"sync"

	"github.com/chromedp/cdproto/target"
	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/localhost"
)

const ownDomain = "Browserpool."

// errClosed is why a session ends when that was asked for here.
var errClosed = errors.New("the browser was closed")

// A Session is one session on the server. Clients may come before it is admitted; their commands wait.
type Session struct {
	server    *Server
	ctx       context.Context // its cause is why the session ended
	cancel    context.CancelCauseFunc
	ready     chan struct{} // closed once it takes clients' commands
	uploads   uploads
	downloads downloads
	work      sync.WaitGroup

	// Fixed before anything is read from the socket.
	name      string
	conn      *cdpclient.Client
	localhost *localhost.Link // nil unless the URL asks for it

	mu     sync.Mutex
	owners map[target.SessionID]*client // by target session; "" is the client that has the connection's root, if one has
}

// Config says how to start a session.
type Config struct {
	// Options are connection options, which beat those in the server's URL.
	Options url.Values
	// Pages are the URLs to open first.
	Pages []string
	// Port is where local clients connect, if they do. Pages never reach it, since it reads and writes files.
	Port int
}

// NewSession returns a session that [Session.Run] then asks for.
func (s *Server) NewSession() *Session {
	session := &Session{server: s, ready: make(chan struct{}), owners: map[target.SessionID]*client{}}
	session.uploads.sent, session.downloads.folders = map[string]bool{}, map[destination]string{}
	session.downloads.fetches = make(chan struct{}, maxFetches)
	session.ctx, session.cancel = context.WithCancelCause(context.Background())
	return session
}

// Run queues for the session and serves it until it ends. It returns nil if
// that was by Close, the end of ctx or a client's Browser.close.
func (s *Session) Run(ctx context.Context, cfg Config) error {
	defer context.AfterFunc(ctx, s.Close)()
	if err := s.start(cfg); err != nil {
		s.cancel(err)
	}
	<-s.ctx.Done()
	if s.localhost != nil {
		s.localhost.Close()
	}
	s.work.Wait()
	if err := context.Cause(s.ctx); !errors.Is(err, errClosed) {
		return err
	}
	return nil
}

// Close ends the session, or its wait in the queue. It does not block.
func (s *Session) Close() { s.cancel(errClosed) }

func (s *Session) start(cfg Config) (err error) {
	options, name := s.server.withOptions(cfg.Options)
	ports, err := localhost.ParsePorts(options.Get("localhost"))
	if err != nil {
		return fmt.Errorf(`option "localhost" must be %w`, err)
	}
	socket, err := s.server.dial(s.ctx, options, name)
	if err != nil {
		return err
	}
	s.name, s.conn = name, cdpclient.New(s.ctx, cdpclient.Websocket(socket))
	if len(ports) > 0 {
		s.localhost = localhost.NewAnswerer(func(chunk localhost.Chunk) error {
			return s.conn.On("").Send(s.ctx, ownDomain+localhost.CommandData, chunk, nil)
		})
		s.work.Go(func() {
			s.localhost.Serve(func(port uint16) bool { return ports.Has(port) && int(port) != cfg.Port })
		})
	}
	s.work.Go(func() {
		defer socket.Close()
		s.cancel(ended(s.conn.Run(contain.Guard{Log: slog.Default()}.Do, s.route)))
	})

	if err := s.call(ownDomain+"enableFiles", nil, nil); err != nil {
		return fmt.Errorf("ask %s for the session's files: %w", s.server.host, err)
	}
	if s.localhost != nil {
		if err := s.call(ownDomain+localhost.CommandServe, nil, nil); err != nil {
			return fmt.Errorf("offer localhost to %s: %w", s.server.host, err)
		}
	}
	for _, page := range cfg.Pages {
		if _, err := s.open(page); err != nil {
			return fmt.Errorf("open the URL on the command line: %w", err)
		}
	}
	close(s.ready)
	return nil
}

// admitted waits until the session takes commands. It fails if the session or ctx ends first.
func (s *Session) admitted(ctx context.Context) error {
	select {
	case <-s.ready:
		return nil
	case <-s.ctx.Done():
		return context.Cause(s.ctx)
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *Session) open(page string) (target.ID, error) {
	var opened target.CreateTargetResult
	err := s.call(target.CommandCreateTarget, target.CreateTargetParams{URL: page}, &opened)
	return opened.TargetID, err
}

// call sends the browser a command of ours and waits for its result.
func (s *Session) call(method string, params, result any) error {
	return plainly(s.conn.On("").Call(s.ctx, method, params, result))
}

// ended says what the end of the connection means for the session.
func ended(err error) error {
	if frame, ok := errors.AsType[*websocket.CloseError](err); ok && strings.HasPrefix(frame.Text, "browser_closed") {
		return errClosed
	}
	return fmt.Errorf("the session ended: %w", err)
}

// route takes the server's events, and never waits for a client or a file.
func (s *Session) route(m message) error {
	switch {
	case m.Method == ownDomain+localhost.CommandData && s.localhost != nil:
		var chunk localhost.Chunk
		if err := m.ParamsInto(&chunk); err != nil {
			return err
		}
		return s.localhost.Deliver(chunk)
	case m.Method == ownDomain+"downloadEnded":
		return s.fetchDownload(m)
	default:
		s.routeEvent(m)
	}
	return nil
}

// routeEvent gives an event to the client that has its target session.
func (s *Session) routeEvent(event message) {
	var child target.EventDetachedFromTarget // both events name it alike
	attached, detached := event.Method == "Target.attachedToTarget", event.Method == "Target.detachedFromTarget"
	if attached || detached {
		_ = event.ParamsInto(&child) // without an id it changes nothing
	}
	s.mu.Lock()
	owner, bereft := s.owners[event.SessionID], s.owners[child.SessionID]
	switch {
	case child.SessionID == "":
	case detached:
		delete(s.owners, child.SessionID)
	case owner != nil:
		s.owners[child.SessionID] = owner
	}
	s.mu.Unlock()

	if detached && child.SessionID != "" && bereft != nil && bereft.root == child.SessionID {
		bereft.cancel(errClosed)
	}
	switch {
	case owner == nil:
	case event.Method == "Browser.downloadProgress" || event.Method == "Page.downloadProgress":
		s.tellProgress(event, owner)
	default:
		owner.push(event)
	}
}
