package cdp

import (
	"cmp"
	"context"
)

// A JoinFunc is given each context that a session's clients create, before they learn of it. It may block, and
// ctx ends with the session. An error is the client's answer. Otherwise leave, unless it is nil, is called
// before the context is disposed of, and may block too.
//
// Deprecated: only browserpool's own packages have a use for it.
type JoinFunc func(ctx context.Context, cookies ContextCookies) (leave func(), err error)

// JoinContexts has join called from now on.
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Session) JoinContexts(join JoinFunc) { s.locked(func() { s.join = join }) }

// ContextCookies are those of a context that a client created. They can be reached until
// its [JoinFunc]'s leave returns, or the session is closed.
//
// Deprecated: only browserpool's own packages have a use for it.
type ContextCookies struct{ in *browserContext }

// Cookies is as [Session.Cookies].
func (c ContextCookies) Cookies(ctx context.Context) ([]Cookie, error) {
	return c.in.owner.mux.readCookies(ctx, c.in)
}

// SetCookies is as [Session.SetCookies].
func (c ContextCookies) SetCookies(ctx context.Context, cookies []Cookie) error {
	return c.in.owner.mux.writeCookies(ctx, c.in, cookies)
}

// TakeCookieWrites is as [Session.TakeCookieWrites].
func (c ContextCookies) TakeCookieWrites() (writes []CookieWrite) {
	c.in.owner.locked(func() { writes = c.in.takeCookieWrites() })
	return writes
}

// CookieKeeper is as [Session.CookieKeeper].
func (c ContextCookies) CookieKeeper(ctx context.Context) (int, error) {
	return c.in.owner.CookieKeeper(ctx)
}

// newJoinedContext is newContext for a context that a client asks for.
func (s *Session) newJoinedContext(options contextOptions, then func(*browserContext, error)) {
	s.newContext(options, false, func(c *browserContext, err error) {
		join := s.join
		if err != nil || join == nil {
			then(c, err)
			return
		}
		var leave func()
		c.joining = true
		s.mux.aside(s, func() (err error) {
			leave, err = join(s.life, ContextCookies{c})
			return err
		}, func(err error) {
			c.joining, c.leave, c.cookies.on = false, leave, leave != nil
			switch {
			case s.disposing: // which has taken the context with it
				if leave != nil {
					s.mux.aside(s, func() error { leave(); return nil }, func(error) {})
				}
				then(nil, cmp.Or(err, s.Err()))
			case err != nil:
				s.mux.dispose(c, nil)
				then(nil, err)
			default:
				then(c, nil)
			}
		})
	})
}

// leaveAndDispose counts as part of the session's disposal, which may begin meanwhile.
func (s *Session) leaveAndDispose(c *browserContext, then func(reply)) {
	leave, done := c.leave, s.disposal.add()
	c.leave = nil
	s.mux.aside(s, func() error { leave(); return nil }, func(error) {
		s.mux.dispose(c, func(r reply) {
			if then != nil {
				then(r)
			}
			done(r)
		})
	})
}
