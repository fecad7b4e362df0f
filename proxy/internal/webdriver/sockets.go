package webdriver

import (
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/held"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// serveSocket is a websocket's whole way. Its end is not the session's, unless it is Playwright's.
func (v *visit) serveSocket(w http.ResponseWriter, r *http.Request, pump func(*held.Client, *http.Request) error) error {
	if err := held.Check(r); err != nil {
		return err
	}
	select {
	case v.sockets <- struct{}{}:
		defer func() { <-v.sockets }()
	default:
		return fault.TooManyJoiners.Errorf("the session has %d websockets open, which is the limit; close one", maxSockets)
	}
	client := held.Hold(v.door.Node, w, r, held.Options{PingInterval: v.door.pingInterval})
	defer client.Close()
	return pump(client, r)
}

// pumpCDP gives the client a connection of its own, with all the rights of the session's holder.
func (v *visit) pumpCDP(client *held.Client, r *http.Request) error {
	conn, err := v.session.Connect(client.Context())
	if why := v.session.Ending(); err != nil && why != nil {
		return ended(why)
	} else if err != nil {
		return err
	}
	defer conn.Close()
	if isPlaywrights(r) {
		v.pumpPlaywright(client, conn)
	} else {
		_ = client.Pump(conn) // the client is told why it ended
	}
	return nil
}

// pumpBiDi accepts the client first, since WebdriverIO would not wait long for a driver to start.
func (v *visit) pumpBiDi(client *held.Client, _ *http.Request) error {
	if !v.setup.Driver.WebSocketURL {
		return fault.BadCommand.Errorf("this session has no BiDi; ask for it with the capability webSocketUrl")
	}
	if !client.AcceptWith(session.RecordURL(v.session.Site, v.session.RecordID)) {
		return nil
	}
	socket, err := v.dialBiDi(client.Context())
	if err != nil {
		return client.Refuse(err, func(command []byte, message string) []byte {
			return errorReply(headOf(command).ID, unknownError, message)
		})
	}
	defer socket.Close()
	conn := &bidiConn{visit: v, client: client, driver: cdpclient.Websocket(socket)}
	defer conn.close()
	_ = client.Pump(conn) // the client is told why it ended
	return nil
}

func (v *visit) dialBiDi(ctx context.Context) (*websocket.Conn, error) {
	defer v.hosted.Busy()()
	driver, err := v.awaitDriver(ctx)
	if err != nil {
		return nil, err
	}
	socket, err := driver.DialBiDi(ctx)
	if why := v.session.Ending(); err != nil && why != nil {
		return nil, ended(why)
	}
	return socket, err
}

// A bidiConn passes a client's BiDi to the driver, and keeps the session from being idle while a command awaits its reply.
type bidiConn struct {
	visit  *visit
	client *held.Client
	driver cdpclient.Transport

	mu        sync.Mutex
	awaited   int
	idleAgain func() // set while awaited is above zero
	closed    bool
}

// A head is what the door reads of a BiDi message.
type head struct {
	ID     *uint64 `json:"id"`
	Method string  `json:"method"`
	Type   string  `json:"type"`
}

// headOf returns no method for a message that is malformed, or that two readers could take differently.
func headOf(message []byte) (h head) {
	if cdpclient.Unmarshal(message, &h) != nil {
		h.Method = ""
	}
	return h
}

func errorReply(id *uint64, name, message string) []byte {
	reply, _ := cdpclient.Marshal(struct { // it holds only text and a number
		Type    string  `json:"type"`
		ID      *uint64 `json:"id"`
		Error   string  `json:"error"`
		Message string  `json:"message"`
	}{"error", id, name, message})
	return reply
}

func (c *bidiConn) Session() *session.Session { return c.visit.session }

var endsSession = map[string]*fault.Ending{"session.end": endQuit, "browser.close": fault.EndBrowserClosed}

// Send answers by itself what would make or end a session in the driver.
func (c *bidiConn) Send(ctx context.Context, command []byte) error {
	switch h := headOf(command); {
	case h.ID == nil || h.Method == "":
		c.client.Write(errorReply(h.ID, invalidArgument, "a command must be a JSON object with a whole number as its id, a method and params"))
	case h.Method == "session.new":
		c.client.Write(errorReply(h.ID, notCreated, "this socket has its session already; ask for another with POST /session"))
	case endsSession[h.Method] != nil:
		c.client.Write(fmt.Appendf(nil, `{"type":"success","id":%d,"result":{}}`, *h.ID))
		c.visit.session.End(endsSession[h.Method])
	default:
		c.count(1)
		return c.driver.Send(ctx, command)
	}
	return nil
}

func (c *bidiConn) Receive(ctx context.Context) ([][]byte, error) {
	messages, err := c.driver.Receive(ctx)
	if err != nil {
		return nil, c.explain(ctx)
	}
	for _, message := range messages {
		if headOf(message).Type != "event" {
			c.count(-1)
		}
	}
	return messages, nil
}

// explain names the end of the driver's socket. The session's own ending, if that is the cause, is a moment behind.
func (c *bidiConn) explain(ctx context.Context) error {
	c.visit.endIfDropped(ctx)
	select {
	case <-ctx.Done():
		return context.Cause(ctx)
	case <-c.visit.session.Context().Done():
		return c.visit.session.Ending()
	case <-time.After(held.CloseGrace):
		return fault.Saying(fault.EndDriverGone, "chromedriver closed this socket; connect again")
	}
}

// Wait has nothing to tell: what a slow client leaves unread waits in the driver.
func (c *bidiConn) Wait(ctx context.Context) error {
	<-ctx.Done()
	return context.Cause(ctx)
}

func (c *bidiConn) count(commands int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.awaited = max(0, c.awaited+commands); c.closed {
		c.awaited = 0
	}
	switch {
	case c.awaited > 0 && c.idleAgain == nil:
		c.idleAgain = c.visit.hosted.Busy()
	case c.awaited == 0 && c.idleAgain != nil:
		c.idleAgain()
		c.idleAgain = nil
	}
}

// close gives up on the replies that are awaited.
func (c *bidiConn) close() {
	c.mu.Lock()
	c.closed = true
	c.mu.Unlock()
	c.count(0)
}
