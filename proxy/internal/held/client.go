// Package held keeps a websocket handshake waiting until its client has a session, and then pumps messages between the two.
package held

import (
	"cmp"
	"context"
	"net/http"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/socket"
	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// CloseGrace is how long a client has to take its last messages and close its end.
const CloseGrace = 2 * time.Second

// Options say how to treat one client. A zero duration turns its feature off.
type Options struct {
	// AcceptAfter is for a client that gives up on a handshake. It is accepted then, and its commands wait instead.
	AcceptAfter time.Duration
	// PingInterval is the longest that the socket is left silent. PingByEvent sends an event in place of a ping.
	PingInterval time.Duration
	PingByEvent  bool
}

// A Client is a websocket handshake that is being held, and then its socket.
type Client struct {
	node    *node.Node
	options Options
	w       http.ResponseWriter
	r       *http.Request
	ctx     context.Context // its cause is the ending of the client's connection
	cancel  context.CancelCauseFunc
	unhold  func() // stops the early accept and the watch on the request

	answer   sync.Once      // decides between the 101 and an HTTP error
	socket   *socket.Socket // set by answer, if it upgrades
	readDone chan struct{}
	inbox    *inbox
	goodbye  *fault.Ending // in place of the connection's own
}

// Check refuses a request that is no websocket handshake.
func Check(r *http.Request) error {
	if err := socket.Check(r); err != nil {
		return fault.BadHandshake.Errorf("%v", err)
	}
	return nil
}

// Hold keeps a handshake that has passed Check waiting. The handler must Close the client before it returns.
func Hold(n *node.Node, w http.ResponseWriter, r *http.Request, options Options) *Client {
	n.Work.Add(1)
	c := &Client{node: n, options: options, w: w, r: r, readDone: make(chan struct{}), inbox: newInbox()}
	c.ctx, c.cancel = context.WithCancelCause(context.Background())
	stopWatch := context.AfterFunc(r.Context(), func() { c.cancel(fault.EndClientLeft) })
	c.unhold = func() { stopWatch() }
	if options.AcceptAfter > 0 {
		early := time.AfterFunc(options.AcceptAfter, c.guard().Func(func() { c.Accept() }))
		c.unhold = func() { stopWatch(); early.Stop() }
	}
	return c
}

// Context ends when the client has left.
func (c *Client) Context() context.Context { return c.ctx }

// guard ends the client's connection, and so its session.
func (c *Client) guard() contain.Guard {
	return contain.Guard{Log: c.node.Log, End: func() { c.cancel(fault.EndInternal) }}
}

// Accept sends the 101 and starts reading, unless the handshake has had its answer. It reports whether there is a socket.
func (c *Client) Accept() bool { return c.AcceptWith("") }

// AcceptWith is Accept that names the session's record, unless that address is empty.
func (c *Client) AcceptWith(record string) bool {
	c.answer.Do(func() {
		if record != "" {
			c.w.Header().Set(socket.RecordHeader, record)
		}
		accepted, err := socket.Accept(c.w, c.r)
		if err != nil {
			c.node.Log.Debug("handshake failed", "error", err)
			c.cancel(fault.EndClientLeft)
			return
		}
		if c.socket = accepted; c.options.PingInterval > 0 {
			accepted.StartPings(c.options.PingInterval, c.options.PingByEvent)
		}
		go c.guard().Func(func() {
			defer close(c.readDone)
			c.cancel(c.readLoop())
		})()
	})
	return c.socket != nil
}

// Write sends a client that has been accepted one message. A failure is noticed by the reader.
func (c *Client) Write(message []byte) { _ = c.socket.Write(message) }

// Refuse turns the client away. It returns err if that is still to be sent over HTTP.
// A client that has been accepted gets reply's answer to each of its commands.
func (c *Client) Refuse(err error, reply func(command []byte, message string) []byte) error {
	c.answer.Do(func() {})
	if c.socket == nil {
		return err
	}
	refusal := c.node.Web.Refuse(c.r, err)
	c.goodbye = &fault.Ending{Reason: refusal.Code, Message: refusal.Message, CloseCode: websocket.CloseTryAgainLater}
	// A reply to a command is the one place where every client shows a
	// sentence. Closing right behind it would race with it in chromedp.
	stuck := time.AfterFunc(2*CloseGrace, c.socket.Close)
	defer stuck.Stop()
	c.inbox.open(func(command []byte) { c.Write(reply(command, refusal.Message)) })
	_ = wait.Sleep(c.ctx, CloseGrace)
	return nil
}

// Close says goodbye and waits for the reader. Closing with data unread would
// reset the connection and could lose the client its last messages.
func (c *Client) Close() {
	defer c.node.Work.Done()
	c.unhold()
	c.answer.Do(func() {})
	c.cancel(fault.EndClientLeft)
	if c.socket == nil {
		return
	}
	defer c.socket.Close()
	stuck := time.AfterFunc(CloseGrace, c.socket.Close)
	defer stuck.Stop()
	why := cmp.Or(c.goodbye, session.EndingOf(context.Cause(c.ctx)))
	c.socket.Goodbye(why.CloseCode, why.Error())
	<-c.readDone
}
