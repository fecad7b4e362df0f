package proxy

import (
	"context"
	"fmt"
	"net/url"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/buffered"
)

const (
	// A remoteConn reads ahead of its caller by this many messages, and not past a large one.
	readAhead  = 64
	largeBytes = 64 << 10
)

// remote is the place of a session that another node hosts.
type remote struct {
	node   peerNode
	id     string
	link   *link
	ctx    context.Context // its cause is the ending on the hosting node
	cancel context.CancelCauseFunc
}

// relayTo hands s to another node. An error that is not an [*Error] means that the node could not be asked.
func (s *Session) relayTo(node peerNode, grant string) error {
	ws, err := s.server.dialPeer(s.ctx, node, fleetPath+"/link")
	if err != nil {
		return err
	}
	r := &remote{node: node, link: s.server.newLink(ws)}
	o := s.options.Options
	request := transfer{Grant: grant, Waited: time.Since(s.arrived), Options: o, Client: o.client, Site: o.site, Page: o.page, PageURL: o.pageURL, Watching: o.watching, Via: s.server.cfg.Node}
	if o.Proxy != nil {
		request.Options.Proxy, request.Proxy = nil, o.Proxy.String()
	}
	stop := context.AfterFunc(s.ctx, s.guard().Func(func() { r.link.goodbye(fault.EndClientLeft); r.link.close() }))
	defer stop()
	var answer receipt
	if err = ws.WriteJSON(request); err == nil {
		err = ws.ReadJSON(&answer)
	}
	if err != nil {
		r.link.close()
		return fmt.Errorf("hand the session to %s: %w", node, err)
	}
	if answer.Refusal != nil {
		r.link.close()
		answer.Refusal.Status = answer.Status
		return answer.Refusal
	}
	r.id, s.place = answer.ID, r
	r.ctx, r.cancel = context.WithCancelCause(context.Background())
	go func() { r.cancel(r.link.wait()) }()
	return nil
}

// follow ends s when the hosting node does. Until it is called, s can still be placed elsewhere.
func (r *remote) follow(s *Session) {
	s.log.Info("session relayed", "client", s.options.client, "node", r.node.name)
	context.AfterFunc(r.ctx, func() { s.cancel(context.Cause(r.ctx)) })
}

func (r *remote) leave(s *Session, why *Ending) {
	r.link.goodbye(why)
	<-r.ctx.Done()
	r.link.close()
	if why == fault.EndNodeLost && !s.options.watching {
		// The hosting node counts every other ending.
		s.server.metrics.endings.WithLabelValues(why.Reason, s.options.Tenant).Inc()
		s.server.noteEnding(s.options, r.node.name, why, nil, time.Since(s.arrived))
	}
	s.log.Info("relay ended", "reason", why.Reason, "node", r.node.name)
}

// A remoteConn is a connection that travels on a websocket to the hosting node.
type remoteConn struct {
	remote   *remote
	session  *Session
	ws       *websocket.Conn
	messages chan []byte // closed after the last
	waiting  *buffered.Account
	taken    chan struct{}
	ended    chan struct{} // closed once why is set
	why      *Ending
	closed   chan struct{}
	hangUp   func()
}

func (r *remote) connect(ctx context.Context, s *Session, waiting *buffered.Account) (channel, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(r.ctx, cancel)()
	ws, err := s.server.dialPeer(ctx, r.node, fleetPath+"/connection?id="+url.QueryEscape(r.id))
	if err != nil {
		return nil, err
	}
	// The first message says whether Chrome took the connection, which may be slow.
	stop := context.AfterFunc(ctx, func() { ws.Close() })
	var answer receipt
	if err = ws.ReadJSON(&answer); err == nil && !stop() {
		err = ctx.Err()
	}
	if err != nil {
		ws.Close()
		return nil, fmt.Errorf("connect through %s: %w", r.node, err)
	}
	if answer.Refusal != nil {
		ws.Close()
		answer.Refusal.Status = answer.Status
		return nil, answer.Refusal
	}
	c := &remoteConn{
		remote: r, session: s, ws: ws, waiting: waiting, messages: make(chan []byte, readAhead),
		taken: make(chan struct{}, 1), ended: make(chan struct{}), closed: make(chan struct{}),
	}
	c.hangUp = sync.OnceFunc(func() { close(c.closed); ws.Close() })
	go c.run()
	return c, nil
}

func (c *remoteConn) run() {
	// A node that ends a session closes its connections itself, after their last messages. A lost one cannot.
	defer context.AfterFunc(c.session.ctx, func() {
		if endingOf(context.Cause(c.session.ctx)) == fault.EndNodeLost {
			c.hangUp()
		}
		time.AfterFunc(closeGrace/2, c.hangUp)
	})()
	if c.why = endingOfPeer(contain.Run(c.session.log, c.readLoop)); c.why == fault.EndNodeLost {
		// With no close frame, the link may yet tell the reason.
		select {
		case <-c.session.ctx.Done():
		case <-c.closed:
			c.why = fault.EndClientLeft
		case <-time.After(closeGrace / 2):
		}
		if cause := context.Cause(c.session.ctx); cause != nil {
			c.why = endingOf(cause)
		}
	}
	c.ws.Close()
	close(c.ended)
	close(c.messages)
}

func (c *remoteConn) readLoop() error {
	for {
		_, message, err := c.ws.ReadMessage()
		if err != nil {
			return err
		}
		c.waiting.Hold(len(message))
		select {
		case c.messages <- message:
		case <-c.closed:
			return fault.EndClientLeft
		}
		for len(message) > largeBytes && len(c.messages) > 0 {
			select {
			case <-c.taken:
			case <-c.closed:
				return fault.EndClientLeft
			}
		}
	}
}

func (c *remoteConn) send(ctx context.Context, command []byte) error {
	// Nothing can follow half a message.
	stop := context.AfterFunc(ctx, c.hangUp)
	defer stop()
	if c.ws.WriteMessage(websocket.TextMessage, command) == nil {
		return nil
	}
	select {
	case <-c.ended:
		return c.why
	case <-time.After(closeGrace): // the reader is waiting for Receive to be called
		return fault.EndNodeLost
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *remoteConn) receive(ctx context.Context) ([][]byte, error) {
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case first, ok := <-c.messages:
		if !ok {
			return nil, c.why
		}
		messages := [][]byte{first}
		for range len(c.messages) {
			messages = append(messages, <-c.messages)
		}
		select {
		case c.taken <- struct{}{}:
		default:
		}
		return messages, nil
	}
}

func (c *remoteConn) wait(ctx context.Context) error {
	select {
	case <-c.ended:
		return c.why
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *remoteConn) close() { c.hangUp() }
