package relay

import (
	"cmp"
	"context"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/buffered"
	"github.com/browserpool/browserpool/proxy/internal/held"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

const (
	// A conn reads ahead of its caller by this many messages, and not past a large one.
	readAhead  = 64
	largeBytes = 64 << 10
)

// A conn is a connection that travels on a websocket to the hosting node.
type conn struct {
	session  *session.Session
	ws       *websocket.Conn
	messages chan []byte // closed after the last
	waiting  *buffered.Account
	taken    chan struct{}
	ended    chan struct{} // closed once why is set
	why      *fault.Ending
	closed   chan struct{}
	hangUp   func()
}

func newConn(s *session.Session, ws *websocket.Conn, waiting *buffered.Account) *conn {
	c := &conn{
		session: s, ws: ws, waiting: waiting, messages: make(chan []byte, readAhead),
		taken: make(chan struct{}, 1), ended: make(chan struct{}), closed: make(chan struct{}),
	}
	c.hangUp = sync.OnceFunc(func() { close(c.closed); ws.Close() })
	go c.run()
	return c
}

func (c *conn) run() {
	if c.why = endingOfPeer(contain.Run(c.session.Log, c.readLoop)); c.why.Is(fault.EndNodeLost) {
		// With no close frame, the link may yet tell the reason.
		select {
		case <-c.session.Context().Done():
		case <-c.closed:
			c.why = fault.EndClientLeft
		case <-time.After(held.CloseGrace / 2):
		}
		c.why = cmp.Or(c.session.Ending(), c.why)
	}
	c.ws.Close()
	close(c.ended)
	close(c.messages)
}

func (c *conn) readLoop() error {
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

func (c *conn) Send(ctx context.Context, command []byte) error {
	// Nothing can follow half a message.
	stop := context.AfterFunc(ctx, c.hangUp)
	defer stop()
	if c.ws.WriteMessage(websocket.TextMessage, command) == nil {
		return nil
	}
	select {
	case <-c.ended:
		return c.why
	case <-time.After(held.CloseGrace): // the reader is waiting for Receive to be called
		return fault.EndNodeLost
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *conn) Receive(ctx context.Context) ([][]byte, error) {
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

func (c *conn) Wait(ctx context.Context) error {
	select {
	case <-c.ended:
		return c.why
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// Stop gives the hosting node time to close the connection itself, after its last messages. A lost one cannot.
func (c *conn) Stop(why *fault.Ending) {
	grace := held.CloseGrace / 2
	if why.Is(fault.EndNodeLost) {
		grace = 0
	}
	time.AfterFunc(grace, c.hangUp)
}

func (c *conn) Close() { c.hangUp() }
