package session

import (
	"cmp"
	"context"
	"time"
)

// These are for a door whose client has no connection that lasts. The door holds the session for it, on the host.

// abandonedAfter is an adopted session's idle timeout where there is none, since nothing else shows that its client has died.
const abandonedAfter = time.Hour

// Adopt returns a hold on h in place of that of the WebDriver client who has just been given it. That one,
// and so the node that it came through, may then leave without harm. The caller must Close the new one.
// idle, unless zero, shortens the idle timeout for as long as that hold lasts.
func (h *Hosted) Adopt(ctx context.Context, idle time.Duration) (*Session, error) {
	from := h.State().Holder
	if from == nil || !from.WebDriver {
		return nil, NotFound(h.Key())
	}
	terms := from.Terms
	terms.WebDriver = false // so that it is adopted only once
	limit := cmp.Or(terms.holdIdleTimeout, h.idleTimeout, idle, abandonedAfter)
	terms.holdIdleTimeout = min(limit, cmp.Or(idle, limit))
	return h.core.start(ctx, terms, func(s *Session) error {
		h.mu.Lock()
		defer h.mu.Unlock()
		if h.holder != from || from.ctx.Err() != nil || h.ctx.Err() != nil {
			return NotFound(s.Key())
		}
		h.holder = s
		h.restartClocksLocked()
		h.bind(s)
		return nil
	})
}

// ConnectAside is Connect for a program on the host that works for the holder. It has the holder's rights, but
// what it sends and awaits has no bearing on the idle clock: it may wait for a reply long after its client has gone.
func (s *Session) ConnectAside(ctx context.Context) (*Conn, error) {
	conn, err := s.Connect(ctx)
	if err != nil {
		return nil, err
	}
	local := conn.Channel.(*localConn)
	local.hosted.mu.Lock()
	defer local.hosted.mu.Unlock()
	local.aside = true
	return conn, nil
}

// Passing has a drain wait, until done is called, for a request that this node passes on to a session's host.
func (c *Core) Passing() (done func()) {
	c.passing.Add(1)
	return func() { c.passing.Add(-1) }
}
