package proxy

import (
	"context"
	"encoding/base64"
	"errors"
	"net/http"
	"strings"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/proxy/internal/liveview"
	"github.com/browserpool/browserpool/proxy/internal/socket"
)

const (
	// A page cannot give a websocket a header, and an address is logged by proxies.
	// So it offers its access token as a subprotocol: this prefix, then base64url.
	tokenProtocol = "browserpool.token."

	// recheckInterval is how long a live view outlasts its viewer's right to it.
	recheckInterval = 2 * time.Second
)

func (s *Server) serveLiveView(w http.ResponseWriter, r *http.Request) error {
	r = withOfferedToken(r)
	viewer, tenant, err := s.checkViewer(r)
	if err != nil {
		return err
	}
	if err := socket.Check(r); err != nil {
		return codeBadHandshake.errorf("%v", err)
	}
	s.clients.Add(1)
	defer s.clients.Done()
	// The handshake is answered before the session is looked for, since a page is told nothing of a refused one.
	view, err := liveview.Accept(w, r, s.log.With("session", r.PathValue("name"), "tenant", tenant, "viewer", viewer, "client", s.address.client(r)))
	if err != nil {
		s.log.Debug("handshake failed", "error", err)
		return nil
	}
	err = s.showSession(r, view, sessionKey{tenant, r.PathValue("name")})
	if refusal, ok := errors.AsType[*Error](err); ok {
		view.Close(refusal.Code, refusal.Message)
	} else {
		view.Close(endingOf(err).reason, endingOf(err).sentence)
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

// showSession runs a live view, and returns why it ended.
func (s *Server) showSession(r *http.Request, view *liveview.View, key sessionKey) error {
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	session, err := s.Attach(ctx, key.tenant, key.name)
	if err != nil {
		return err
	}
	defer session.Close()
	conn, err := session.Connect(ctx)
	if err != nil {
		return err
	}
	defer conn.Close()
	s.clients.Go(func() { cancel(s.awaitLostRight(ctx, r, key)) })
	return view.Run(ctx, conn)
}

// awaitLostRight returns when a reload has taken the viewer's right away, or the view alone would hold up a drain.
func (s *Server) awaitLostRight(ctx context.Context, r *http.Request, key sessionKey) error {
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-time.After(recheckInterval):
		}
		if _, _, err := s.checkViewer(r); err != nil {
			return err
		}
		if s.sessions.closing.Err() != nil && s.sessions.find(key) == nil {
			return errDraining
		}
	}
}
