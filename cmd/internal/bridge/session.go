// Package bridge makes a session on a server look like a Chrome on this machine. It holds one
// connection to the server, shares that among local clients, and carries their files and localhost across.
//
// The server is not trusted with this machine: a path is read or written, and a
// port dialled, only if a local client or the connection's URL named it. Once a local client has opened a
// file as a page, the parts of pages are read too, within the folders that the user allows.
package bridge

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strings"
	"sync"
	"sync/atomic"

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
	server      *Server
	ctx         context.Context // its cause is why the session ended
	cancel      context.CancelCauseFunc
	ready       chan struct{} // closed once it takes clients' commands
	uploads     uploads
	downloads   downloads
	loopback    loopback
	files       fileURLs
	interceptor interceptor
	fileReports atomic.Int64
	work        sync.WaitGroup

	// Fixed before anything is read from the socket.
	name string
	conn *cdpclient.Client

	mu     sync.Mutex
	owners map[target.SessionID]*client // by target session; "" is the client that has the connection's root, if one has
}

// Config says how to start a session.
type Config struct {
	// Options are connection options, which beat those in the server's URL.
	Options url.Values
	// Wishes are those of a launcher, from chromeflag. Any that the server does not grant are reported.
	Wishes []string
	// Downloads, unless empty, is the folder for downloads until a client names one.
	Downloads string
	// ReadableFiles lets the scripts of a file's page read other files.
	ReadableFiles bool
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
	session.files.init()
	session.initInterceptor()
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
	if s.loopback.link != nil {
		s.loopback.link.Close()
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
	if err := s.loopback.read(options); err != nil {
		return err
	}
	socket, err := s.server.dial(s.ctx, options, name, cfg.Wishes)
	if err != nil {
		return err
	}
	s.name, s.conn = name, cdpclient.New(s.ctx, unmasking{cdpclient.Websocket(socket), &s.files})
	s.loopback.own, s.files.readable = cfg.Port, cfg.ReadableFiles
	s.serveLoopback()
	s.work.Go(func() {
		defer socket.Close()
		s.cancel(ended(s.conn.Run(contain.Guard{Log: slog.Default()}.Do, s.route)))
	})

	if err := s.call(ownDomain+"enableFiles", nil, nil); err != nil {
		return fmt.Errorf("ask %s for the session's files: %w", s.server.host, err)
	}
	if len(s.loopback.named) > 0 || len(s.loopback.proxies) > 0 {
		if err := s.loopback.offer(); err != nil {
			return fmt.Errorf("offer localhost to %s: %w", s.server.host, err)
		}
	}
	if cfg.Downloads != "" {
		params := members{"behavior": encode("allow"), "downloadPath": encode(cfg.Downloads)}
		if err = s.downloads.redirect(params); err == nil {
			err = s.call("Browser.setDownloadBehavior", params, nil)
		}
		if err != nil {
			return fmt.Errorf("set the folder for downloads: %w", err)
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
	params := members{"url": encode(page)}
	replied, err := s.carryNewPage(params)
	if err != nil {
		return "", err
	}
	var opened target.CreateTargetResult
	err = s.conn.On("").Await(s.ctx, target.CommandCreateTarget, params, func(reply message) error {
		if replied != nil {
			replied(&reply)
		}
		return reply.Into(&opened)
	})
	return opened.TargetID, plainly(err)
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
	switch m.Method {
	case ownDomain + localhost.CommandData:
		var chunk localhost.Chunk
		if err := m.ParamsInto(&chunk); err != nil {
			return err
		}
		return s.loopback.link.Deliver(chunk)
	case ownDomain + "downloadEnded":
		return s.fetchDownload(m)
	}
	taken, err := s.intercept(m)
	if !taken {
		s.routeEvent(m)
	}
	return err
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
