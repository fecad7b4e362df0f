package session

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

// A localConn is a connection to a browser on this node. Traffic is counted,
// traced and timed here, wherever its client is.
type localConn struct {
	hosted  *Hosted
	session *Session
	browser *cdp.Conn
	traced  bool
	aside   bool // see [Session.ConnectAside]; set under hosted.mu, before it is used

	sending  atomic.Bool
	awaiting atomic.Bool // a reply may be on its way, and restarts the idle clock
}

// Connect is a [Host]'s.
func (h *Hosted) Connect(ctx context.Context, s *Session, waiting *buffered.Account) (Channel, error) {
	c := &localConn{hosted: h, session: s, traced: s.Name == h.core.cfg.TraceSession && h.Log.Enabled(ctx, slog.LevelDebug)}
	err := s.ctx.Err()
	if err == nil && !s.Watching {
		defer h.Busy()() // a client that waits for its connection is not idle
		c.browser = h.first.Swap(nil)
	}
	if err == nil && c.browser == nil {
		c.browser, err = s.dial(ctx, h.Lease.Session())
	}
	if s.Target != "" && errors.Is(err, cdp.ErrPageClosed) {
		return nil, fault.NotFound.Errorf("the session has no page %.64q; it may have closed", s.Target)
	}
	if err != nil {
		return nil, NoBrowser(err)
	}
	c.browser.Meter(waiting.Hold)
	c.browser.MeterPages(waiting.Hold, waiting.Release)
	h.mu.Lock()
	defer h.mu.Unlock()
	h.conns[c], h.used = struct{}{}, true
	return c, nil
}

func (r *Request) dial(ctx context.Context, browser *cdp.Session) (*cdp.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, BrowserTimeout)
	defer cancel()
	switch {
	case r.Join:
		return browser.Join(ctx, r.Target)
	case r.Watching:
		return browser.Watch(ctx)
	case r.PageURL != "":
		return browser.ConnectPage(ctx, r.PageURL)
	default:
		return browser.Connect(ctx)
	}
}

func (c *localConn) Send(ctx context.Context, command []byte) error {
	c.sending.Store(true)
	defer c.sending.Store(false)
	c.awaiting.Store(true)
	c.touch()
	c.record(&c.hosted.fromClient, command)
	return c.explain(ctx, c.browser.Send(ctx, command))
}

func (c *localConn) Receive(ctx context.Context) ([][]byte, error) {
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

func (c *localConn) Wait(ctx context.Context) error {
	select {
	case <-c.browser.Done():
		return c.explain(ctx, c.browser.Err())
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (c *localConn) Stop(*fault.Ending) { c.Close() }

func (c *localConn) Close() {
	c.browser.Close()
	c.hosted.mu.Lock()
	defer c.hosted.mu.Unlock()
	delete(c.hosted.conns, c)
}

// touch restarts the idle clock. Watching a session does not keep it alive.
func (c *localConn) touch() {
	if !c.session.Watching && !c.aside {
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
			c.session.Log.Debug("cdp message", append([]any{"direction", way.direction}, outline(message)...)...)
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
