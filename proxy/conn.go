package proxy

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"sync/atomic"

	"github.com/browserpool/browserpool/cdp"
)

// A Conn is one CDP connection onto a session. One goroutine may Send while another Receives.
type Conn struct {
	session *Session
	browser *cdp.Conn
	traced  bool

	sending  atomic.Bool
	awaiting atomic.Bool // a reply may be on its way, and restarts the idle clock
}

// Connect opens a browser-level connection. The caller must Close it.
func (s *Session) Connect(ctx context.Context) (*Conn, error) { return s.connect(ctx, "") }

// connect opens a connection whose root is a new page on pageURL, or the browser if that is empty.
func (s *Session) connect(ctx context.Context, pageURL string) (*Conn, error) {
	s.connecting.Add(1)
	defer s.connecting.Add(-1)
	defer s.touch()
	wait, cancel := context.WithTimeout(ctx, browserTimeout)
	defer cancel()
	c := &Conn{session: s, traced: s.Name() == s.server.cfg.TraceSession && s.log.Enabled(ctx, slog.LevelDebug)}
	var err error
	if pageURL == "" {
		c.browser, err = s.lease.Session().Connect(wait)
	} else {
		c.browser, err = s.lease.Session().ConnectPage(wait, pageURL)
	}
	if err != nil {
		return nil, cmp.Or(ctx.Err(), s.refusal(browserUnavailable(err)))
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.conns[c] = struct{}{}
	return c, nil
}

// Send passes one command to the browser, and does not keep it. A bad command is
// answered with a CDP error; an error here means that the connection is over.
func (c *Conn) Send(ctx context.Context, command []byte) error {
	c.sending.Store(true)
	defer c.sending.Store(false)
	c.awaiting.Store(true)
	c.session.touch()
	c.record(&c.session.server.metrics.fromClient, command)
	return c.explain(ctx, c.browser.Send(ctx, command))
}

// Receive waits for messages from the browser, and returns all that are ready,
// in order. After the last, its error says why the connection ended.
func (c *Conn) Receive(ctx context.Context) ([][]byte, error) {
	messages, err := c.browser.Receive(ctx)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	if c.awaiting.Swap(false) {
		c.session.touch()
		if c.busy() {
			c.awaiting.Store(true)
		}
	}
	c.record(&c.session.server.metrics.toClient, messages...)
	return messages, nil
}

func (c *Conn) busy() bool { return c.sending.Load() || c.browser.InFlight() > 0 }

// explain turns an error of the multiplexer into an ending.
func (c *Conn) explain(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, cdp.ErrClosed):
		return cmp.Or(context.Cause(c.session.ctx), error(endClientLeft))
	default:
		return endingOf(err)
	}
}

func (c *Conn) record(way *traffic, messages ...[]byte) {
	size := 0
	for _, message := range messages {
		size += len(message)
		if c.traced {
			c.session.log.Debug("cdp message", append([]any{"direction", way.direction}, outline(message)...)...)
		}
	}
	way.messages.Add(float64(len(messages)))
	way.bytes.Add(float64(size))
}

// outline describes a message for the log. Parameters, results and the text of
// errors stay out: any of them may hold a cookie, a password or a signed URL.
func outline(message []byte) []any {
	var envelope struct {
		ID        *int64 `json:"id"`
		Method    string `json:"method"`
		SessionID string `json:"sessionId"`
		Error     *struct {
			Code int `json:"code"`
		} `json:"error"`
	}
	attrs := []any{"bytes", len(message)}
	if json.Unmarshal(message, &envelope) != nil {
		return append(attrs, "malformed", true)
	}
	if envelope.ID != nil {
		attrs = append(attrs, "id", *envelope.ID)
	}
	if envelope.Method != "" {
		attrs = append(attrs, "method", fmt.Sprintf("%.100s", envelope.Method))
	}
	if envelope.SessionID != "" {
		attrs = append(attrs, "targetSession", fmt.Sprintf("%.64s", envelope.SessionID))
	}
	if envelope.Error != nil {
		attrs = append(attrs, "errorCode", envelope.Error.Code)
	}
	return attrs
}

// Close ends the connection, not its session. It never blocks, and a second call is harmless.
func (c *Conn) Close() {
	c.browser.Close()
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	delete(c.session.conns, c)
}
