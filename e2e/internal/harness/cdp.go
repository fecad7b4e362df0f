package harness

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"
)

// Conn is a raw CDP client. Methods that return an error may be called from any goroutine.
type Conn struct {
	t      testing.TB
	socket *websocket.Conn
	closed chan struct{}
	err    error // why it closed; read after closed

	writeMu sync.Mutex

	mu      sync.Mutex
	lastID  int64
	pending map[int64]chan Message
	events  []Message
}

// Params are a command's parameters.
type Params map[string]any

// Message is a CDP message in either direction.
type Message struct {
	ID        int64           `json:"id,omitempty"`
	SessionID string          `json:"sessionId,omitempty"`
	Method    string          `json:"method,omitempty"`
	Params    json.RawMessage `json:"params,omitempty"`
	Result    json.RawMessage `json:"result,omitempty"`
	Error     *Error          `json:"error,omitempty"`
}

// Error is a CDP error reply.
type Error struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
}

func (e *Error) Error() string { return e.Message }

// Connect connects to a websocket address, waiting in the queue if it must. The connection closes when the test ends.
func Connect(t testing.TB, address string) *Conn {
	t.Helper()
	c, err := Dial(t, address)
	if err != nil {
		t.Fatal(err)
	}
	return c
}

// Dial is Connect for other goroutines, and for connections that may be refused.
func Dial(t testing.TB, address string) (*Conn, error) {
	ctx, cancel := context.WithTimeout(t.Context(), Patience)
	defer cancel()
	socket, response, err := new(websocket.Dialer).DialContext(ctx, address, http.Header{"User-Agent": {userAgent}})
	if response != nil {
		defer response.Body.Close()
		if err != nil {
			body, _ := io.ReadAll(response.Body)
			err = fmt.Errorf("%s: %s", response.Status, body)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("connect: %w", err)
	}
	c := &Conn{t: t, socket: socket, closed: make(chan struct{}), pending: map[int64]chan Message{}}
	go func() {
		c.err = c.read()
		close(c.closed)
	}()
	t.Cleanup(c.Close)
	return c, nil
}

func (c *Conn) read() error {
	for {
		var message Message
		if err := c.socket.ReadJSON(&message); err != nil {
			return err
		}
		c.mu.Lock()
		if reply, ok := c.pending[message.ID]; ok {
			delete(c.pending, message.ID)
			reply <- message
		} else {
			c.events = append(c.events, message)
		}
		c.mu.Unlock()
	}
}

// Send writes one message as it is, and does not wait for a reply.
func (c *Conn) Send(message []byte) error {
	c.writeMu.Lock()
	defer c.writeMu.Unlock()
	return c.socket.WriteMessage(websocket.TextMessage, message)
}

// Call sends a command on a target session ("" for the root) and decodes its
// result into result, unless that is nil. An error reply is returned as *Error.
func (c *Conn) Call(sessionID, method string, params Params, result any) error {
	reply := make(chan Message, 1)
	c.mu.Lock()
	c.lastID++
	command := Message{ID: c.lastID, SessionID: sessionID, Method: method}
	c.pending[command.ID] = reply
	c.mu.Unlock()

	var err error
	if params != nil {
		if command.Params, err = json.Marshal(params); err != nil {
			return err
		}
	}
	encoded, err := json.Marshal(command)
	if err != nil {
		return err
	}
	if err := c.Send(encoded); err != nil {
		return fmt.Errorf("%s: %w", method, err)
	}

	var message Message
	select {
	case message = <-reply:
	case <-c.closed:
		if len(reply) == 0 {
			return fmt.Errorf("%s: %w", method, c.err)
		}
		message = <-reply
	case <-time.After(Patience):
		return fmt.Errorf("%s: no reply in %v", method, Patience)
	}
	if message.Error != nil {
		return fmt.Errorf("%s: %w", method, message.Error)
	}
	if result == nil {
		return nil
	}
	return json.Unmarshal(message.Result, result)
}

// Must is Call for a command that must succeed.
func (c *Conn) Must(sessionID, method string, params Params, result any) {
	c.t.Helper()
	if err := c.Call(sessionID, method, params, result); err != nil {
		c.t.Fatal(err)
	}
}

// Events returns the events of one method received so far. The method ""
// gives the replies that no Call awaited, such as those to Send.
func (c *Conn) Events(method string) []Message {
	c.mu.Lock()
	defer c.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(c.events), func(m Message) bool { return m.Method != method })
}

// WaitEvent waits for the first of Events(method).
func (c *Conn) WaitEvent(method string) Message {
	c.t.Helper()
	Eventually(c.t, func() error {
		if len(c.Events(method)) == 0 {
			return fmt.Errorf("no %q message has arrived", method)
		}
		return nil
	})
	return c.Events(method)[0]
}

// WaitClosed waits for the server to end the connection, and returns how it did: a *websocket.CloseError, if by a close frame.
func (c *Conn) WaitClosed() error {
	c.t.Helper()
	select {
	case <-c.closed:
	case <-time.After(Patience):
		c.t.Fatalf("the connection is still open after %v", Patience)
	}
	return c.err
}

// Socket is the underlying websocket, for a test that needs to close it in a particular way.
func (c *Conn) Socket() *websocket.Conn { return c.socket }

// Close drops the connection, with no close frame. A second call does nothing.
func (c *Conn) Close() {
	_ = c.socket.Close()
	<-c.closed
}
