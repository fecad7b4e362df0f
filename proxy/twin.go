package proxy

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/socket"
)

// serveLink holds a session on behalf of another node, for as long as the link lasts.
func (s *Server) serveLink(w http.ResponseWriter, r *http.Request) error {
	s.clients.Add(1)
	defer s.clients.Done()
	ws, err := new(websocket.Upgrader).Upgrade(w, r, nil)
	if err != nil {
		s.log.Debug("handshake failed", "error", err)
		return nil
	}
	link := s.newLink(ws)
	defer link.close()
	var request transfer
	if err := ws.ReadJSON(&request); err != nil {
		s.log.Debug("transfer failed", "error", err)
		return nil
	}
	peer, peerEnded := context.WithCancelCause(context.Background())
	go func() { peerEnded(link.wait()) }()

	// A failed write is noticed by the reader.
	if session, err := s.receive(peer, request); err != nil {
		_ = ws.WriteJSON(refusalReceipt(err))
	} else {
		_ = ws.WriteJSON(receipt{ID: session.id})
		stop := context.AfterFunc(peer, func() { session.cancel(context.Cause(peer)) })
		defer stop()
		<-session.disposed
		link.goodbye(endingOf(context.Cause(session.ctx)))
	}
	// Closing with heartbeats unread would reset the connection, and could lose the last word.
	select {
	case <-peer.Done():
	case <-after(closeGrace):
	}
	return nil
}

// receive opens the twin of another node's session. This node's own rules for the tenant apply.
func (s *Server) receive(ctx context.Context, request transfer) (*Session, error) {
	options := request.Options
	options.client, options.page, options.watching, options.via = request.Client, request.Page, request.Watching, request.Via
	options.pageURL, options.site = request.PageURL, request.Site
	if request.Proxy != "" {
		var err error
		if options.Proxy, err = url.Parse(request.Proxy); err != nil {
			return nil, fault.BadOption.Errorf("option %q is not a URL", optionProxy)
		}
	}
	terms, err := s.termsFor(options)
	if err != nil {
		return nil, err
	}
	return s.start(ctx, terms, func(session *Session) error {
		if request.Grant == "" {
			return session.joinHere()
		}
		wait, cancel := context.WithTimeout(session.ctx, s.silence())
		defer cancel()
		grant, err := s.limiter.Claim(wait, request.Grant)
		if err != nil {
			return fault.NotReady.Errorf("node %s could not claim the grant (%v)", s.cfg.Node, err)
		}
		if err = contain.Run(session.log, func() error { return session.host(grant, request.Waited) }); err != nil {
			grant.Release()
			// This waits for Redis to hear of that. Until then the name is taken, and the client would lose its place.
			told, cancel := context.WithTimeout(session.ctx, statusTimeout)
			defer cancel()
			_, _ = s.limiter.Status(told)
		}
		return err
	})
}

// serveConnection passes messages between another node's connection and its session's twin.
func (s *Server) serveConnection(w http.ResponseWriter, r *http.Request) error {
	if err := socket.Check(r); err != nil {
		return fault.BadHandshake.Errorf("%v", err)
	}
	session := s.sessions.byID(r.URL.Query().Get("id"))
	if session == nil {
		return fault.SessionEnded.Errorf("the session has ended; connect again")
	}
	client := s.hold(w, r)
	defer client.close()
	if client.accept(); client.socket == nil {
		return nil
	}
	conn, err := session.connect(client.ctx)
	if err != nil {
		client.write(refusalReceipt(session.refusal(err)))
		return nil
	}
	defer conn.Close()
	client.write(receipt{})
	if why := client.relay(conn); why == fault.EndSlowClient {
		session.end(why) // the close frame is stuck behind what was not read, so the link must tell
	}
	return nil
}

func (c *client) write(answer receipt) {
	message, _ := json.Marshal(answer) // it holds only text and a number
	_ = c.socket.Write(message)        // a failure is noticed by the reader
}

func refusalReceipt(err error) receipt {
	refusal := asRefusal(err)
	return receipt{Status: refusal.Status, Refusal: refusal}
}
