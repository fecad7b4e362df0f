package proxy

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/socket"
	"github.com/browserpool/browserpool/proxy/internal/liveview"
)

const (
	// A page cannot give a websocket a header, and an address is logged by proxies.
	// So it offers its access token as a subprotocol: this prefix, then base64url.
	tokenProtocol = "browserpool.token."

	// recheckInterval is how long a live view outlasts its viewer's right to it.
	recheckInterval = 2 * time.Second
)

// liveViews serves live views. It keeps their watchers between viewers until each
// session ends, since letting go of a page would disturb it: see [liveview.Watcher].
type liveViews struct {
	server *Server

	mu   sync.Mutex
	idle map[*liveview.Watcher]*Session
}

func (s *Server) newLiveViews() *liveViews {
	return &liveViews{server: s, idle: map[*liveview.Watcher]*Session{}}
}

func (v *liveViews) serve(w http.ResponseWriter, r *http.Request) error {
	s := v.server
	r = withOfferedToken(r)
	viewer, tenant, err := s.checkViewer(r)
	if err != nil {
		return err
	}
	if err := socket.Check(r); err != nil {
		return fault.BadHandshake.Errorf("%v", err)
	}
	s.clients.Add(1)
	defer s.clients.Done()
	// The handshake is answered before the session is looked for, since a page is told nothing of a refused one.
	view, err := liveview.Accept(w, r, s.log.With("session", r.PathValue("name"), "tenant", tenant, "viewer", viewer, "client", s.address.client(r)))
	if err != nil {
		s.log.Debug("handshake failed", "error", err)
		return nil
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	s.clients.Go(func() { cancel(contain.Run(s.log, func() error { return s.awaitLostRight(ctx, r) })) })
	err = v.show(ctx, view, sessionKey{tenant, r.PathValue("name")})
	if refusal, ok := errors.AsType[*Error](err); ok {
		view.Close(refusal.Code, refusal.Message)
	} else {
		view.Close(endingOf(err).Reason, endingOf(err).Message)
	}
	return nil
}

// checkViewer returns who asks, and whose session they ask for.
func (s *Server) checkViewer(r *http.Request) (viewer, tenant string, err error) {
	if viewer, err = s.access.check(r, s.address.public(r)); err == nil {
		tenant, err = s.subject(r, viewer)
	}
	return viewer, tenant, err
}

func withOfferedToken(r *http.Request) *http.Request {
	for _, protocol := range websocket.Subprotocols(r) {
		encoded, offered := strings.CutPrefix(protocol, tokenProtocol)
		if token, err := base64.RawURLEncoding.DecodeString(encoded); offered && err == nil {
			r = r.Clone(r.Context())
			r.Header.Set("Authorization", "Bearer "+string(token))
			break
		}
	}
	return r
}

// show runs a live view, and returns why it ended.
func (v *liveViews) show(ctx context.Context, view *liveview.View, key sessionKey) (err error) {
	watcher, session := v.take(key)
	if watcher == nil {
		if watcher, session, err = v.attach(ctx, key); err != nil {
			return err
		}
	}
	defer v.keep(watcher, session)
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	waiting := v.server.buffered.Open(func() { cancel(fault.EndSlowClient) })
	defer waiting.Close()
	return view.Run(ctx, watcher, waiting)
}

func (v *liveViews) attach(ctx context.Context, key sessionKey) (*liveview.Watcher, *Session, error) {
	s := v.server
	session, err := s.Attach(ctx, key.tenant, key.name)
	if err != nil {
		return nil, nil, err
	}
	conn, err := session.Connect(ctx)
	if err != nil {
		session.Close()
		return nil, nil, err
	}
	watcher := liveview.NewWatcher(session.ctx, conn, session.log)
	stop := context.AfterFunc(s.sessions.closing, session.guard().Func(func() {
		if s.sessions.find(key) == nil {
			session.end(fault.EndShutdown) // a view of another node's session must not hold up this one's drain
		}
	}))
	context.AfterFunc(session.ctx, session.guard().Func(func() {
		stop()
		conn.Close()
		v.mu.Lock()
		defer v.mu.Unlock()
		delete(v.idle, watcher)
	}))
	return watcher, session, nil
}

// take returns an idle watcher of the session, or nil.
func (v *liveViews) take(key sessionKey) (*liveview.Watcher, *Session) {
	v.mu.Lock()
	defer v.mu.Unlock()
	for watcher, session := range v.idle {
		if session.options.key() == key && watcher.Err() == nil {
			delete(v.idle, watcher)
			return watcher, session
		}
	}
	return nil, nil
}

func (v *liveViews) keep(watcher *liveview.Watcher, session *Session) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if watcher.Err() == nil {
		v.idle[watcher] = session
	} else {
		session.end(fault.EndClientLeft)
	}
}

// awaitLostRight returns when ctx ends, or a reload has taken the viewer's right away.
func (s *Server) awaitLostRight(ctx context.Context, r *http.Request) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(recheckInterval):
		}
		if _, _, err := s.checkViewer(r); err != nil {
			return err
		}
	}
}
