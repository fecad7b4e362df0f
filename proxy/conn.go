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
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/buffered"
)

// A Conn is one CDP connection onto a session. One goroutine may Send while another Receives.
type Conn struct {
	session *Session
	channel channel
	waiting *buffered.Account // what has arrived for it, until the Receive after the one that returned it
	unbind  func() bool

	takenCount, takenBytes int // by the last Receive
}

// A channel is a connection as its place provides it. Its errors are endings, or the cause of ctx.
type channel interface {
	send(ctx context.Context, command []byte) error
	receive(ctx context.Context) ([][]byte, error)
	// wait blocks until the connection has ended, even if messages are left to receive.
	wait(ctx context.Context) error
	close()
}

// Connect opens a browser-level connection. The caller must Close it.
func (s *Session) Connect(ctx context.Context) (*Conn, error) {
	conn, err := s.connect(ctx)
	if err != nil {
		return nil, cmp.Or(ctx.Err(), s.refusal(err))
	}
	return conn, nil
}

func (s *Session) connect(ctx context.Context) (*Conn, error) {
	waiting := s.server.buffered.Open(func() { s.end(fault.EndSlowClient) })
	channel, err := s.place.connect(ctx, s, waiting)
	if err != nil {
		waiting.Close()
		return nil, err
	}
	// A caller may close only the session.
	return &Conn{session: s, channel: channel, waiting: waiting, unbind: context.AfterFunc(s.ctx, waiting.Close)}, nil
}

// Send passes one command to the browser, and does not keep it. A bad command is
// answered with a CDP error; an error here means that the connection is over.
func (c *Conn) Send(ctx context.Context, command []byte) error { return c.channel.send(ctx, command) }

// Receive waits for messages from the browser, and returns all that are ready,
// in order. After the last, its error says why the connection ended.
func (c *Conn) Receive(ctx context.Context) ([][]byte, error) {
	c.waiting.Release(c.takenCount, c.takenBytes)
	messages, err := c.channel.receive(ctx)
	c.takenCount, c.takenBytes = len(messages), 0
	for _, message := range messages {
		c.takenBytes += len(message)
	}
	return messages, err
}

// Close ends the connection, not its session. It never blocks, and a second call is harmless.
func (c *Conn) Close() {
	c.channel.close()
	c.unbind()
	c.waiting.Close()
}

// A localConn is a connection to a browser on this node. Traffic is counted,
// traced and timed here, wherever its client is.
type localConn struct {
	hosted  *hosted
	session *Session
	browser *cdp.Conn
	traced  bool
	unbind  func() bool

	sending  atomic.Bool
	awaiting atomic.Bool // a reply may be on its way, and restarts the idle clock
}

func (h *hosted) connect(ctx context.Context, s *Session, waiting *buffered.Account) (channel, error) {
	c := &localConn{hosted: h, session: s, traced: s.Name() == h.server.cfg.TraceSession && h.log.Enabled(ctx, slog.LevelDebug)}
	h.connecting.Add(1)
	defer h.connecting.Add(-1)
	defer c.touch()
	wait, cancel := context.WithTimeout(ctx, browserTimeout)
	defer cancel()
	err := s.ctx.Err()
	if err == nil && !s.options.watching {
		c.browser = h.first.Swap(nil)
	}
	if err == nil && c.browser == nil {
		c.browser, err = s.dial(wait, h.lease.Session())
	}
	if err != nil {
		return nil, browserUnavailable(err)
	}
	c.browser.Meter(waiting.Hold)
	c.unbind = context.AfterFunc(s.ctx, c.browser.Close)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.conns[c], h.used = struct{}{}, true
	return c, nil
}

func (s *Session) dial(ctx context.Context, browser *cdp.Session) (*cdp.Conn, error) {
	switch {
	case s.options.watching:
		return browser.Watch(ctx)
	case s.options.pageURL != "":
		return browser.ConnectPage(ctx, s.options.pageURL)
	default:
		return browser.Connect(ctx)
	}
}

func (c *localConn) send(ctx context.Context, command []byte) error {
	c.sending.Store(true)
	defer c.sending.Store(false)
	c.awaiting.Store(true)
	c.touch()
	c.record(&c.hosted.fromClient, command)
	return c.explain(ctx, c.browser.Send(ctx, command))
}

func (c *localConn) receive(ctx context.Context) ([][]byte, error) {
	messages, err := c.browser.Receive(ctx)
	if err != nil {
		return nil, c.explain(ctx, err)
	}
	if c.awaiting.Swap(false) {
		c.touch()
		if c.busy() {
			c.awaiting.Store(true)
		}
	}
	c.record(&c.hosted.toClient, messages...)
	return messages, nil
}

func (c *localConn) wait(ctx context.Context) error {
	select {
	case <-c.browser.Done():
		return c.explain(ctx, c.browser.Err())
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *localConn) close() {
	c.unbind()
	c.browser.Close()
	c.hosted.mu.Lock()
	defer c.hosted.mu.Unlock()
	delete(c.hosted.conns, c)
}

// touch restarts the idle clock. Watching a session does not keep it alive.
func (c *localConn) touch() {
	if !c.session.options.watching {
		c.hosted.touch()
	}
}

func (c *localConn) busy() bool { return c.sending.Load() || c.browser.InFlight() > 0 }

// explain turns an error of the multiplexer into an ending.
func (c *localConn) explain(ctx context.Context, err error) error {
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, cdp.ErrClosed):
		return cmp.Or(context.Cause(c.session.ctx), context.Cause(c.hosted.ctx), error(fault.EndClientLeft))
	default:
		return c.hosted.endingOf(err)
	}
}

func (c *localConn) record(way *traffic, messages ...[]byte) {
	size := 0
	for _, message := range messages {
		size += len(message)
		if c.traced {
			c.session.log.Debug("cdp message", append([]any{"direction", way.direction}, outline(message)...)...)
		}
	}
	way.messages.Add(float64(len(messages)))
	way.bytes.Add(float64(size))
	way.tenantBytes.Add(float64(size))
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
