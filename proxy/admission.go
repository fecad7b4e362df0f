package proxy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
)

// browserTimeout bounds each wait for Chrome: for a private browser, a connection or its version.
const browserTimeout = time.Minute

// Open waits in the queue for a turn, and returns a session with a private
// browser. The caller must Close it; ctx bounds only the wait. A refusal is an
// [*Error], and a caller who gives up gets ctx's error. Neither leaves anything behind.
func (s *Server) Open(ctx context.Context, options Options) (*Session, error) {
	terms, err := s.termsFor(options)
	if err != nil {
		return nil, err
	}
	session := s.newSession(terms)
	if err := s.sessions.add(session); err != nil {
		return nil, err
	}
	s.endIfOrphaned(session) // a reload since termsFor could not see it
	stop := context.AfterFunc(ctx, func() { session.end(endClientLeft) })
	defer stop()
	if err := session.admit(); err != nil {
		err = cmp.Or(ctx.Err(), session.refusal(err))
		session.end(endClientLeft)
		session.dispose()
		return nil, err
	}
	go session.run()
	return session, nil
}

func (s *Session) admit() (err error) {
	if s.grant, err = s.queue(); err != nil {
		return err
	}
	granted := time.Now()
	s.server.metrics.wait.WithLabelValues(s.options.Tenant).Observe(granted.Sub(s.arrived).Seconds())
	if err := s.ctx.Err(); err != nil {
		return err // nothing is launched for a client who has left
	}
	lease, err := s.takeBrowser()
	if err != nil {
		return err
	}
	s.mu.Lock()
	s.lease, s.started = lease, time.Now()
	s.mu.Unlock()
	s.server.metrics.ready.Observe(s.started.Sub(granted).Seconds())
	s.log.Info("session started", "client", s.options.client, "mode", s.options.Mode, "browser", lease.Browser(), "waited", rounded(granted.Sub(s.arrived)))
	return nil
}

func (s *Session) queue() (*limiter.Grant, error) {
	server := s.server
	ctx, cancel := withTimeout(s.ctx, server.cfg.QueueTimeout)
	defer cancel()
	stop := context.AfterFunc(server.sessions.closing, cancel)
	defer stop()

	s.log.Debug("session queued", "client", s.options.client, "pages", s.options.Pages)
	grant, err := server.limiter.Acquire(ctx, limiter.Ticket{
		Tenant:      s.options.Tenant,
		Kind:        string(s.options.Mode),
		Pages:       s.options.Pages,
		Node:        server.cfg.Node,
		MaxSessions: s.options.maxSessions,
		MaxPages:    s.options.maxPages,
	})
	switch {
	case err == nil:
		return grant, nil
	case errors.Is(err, limiter.ErrQueueFull):
		return nil, codeQueueFull.errorf("%v", err)
	case errors.Is(err, limiter.ErrTooManyPages):
		return nil, codeTooManyPages.errorf("%v", err)
	case server.sessions.closing.Err() != nil, errors.Is(err, limiter.ErrClosed):
		return nil, errDraining
	case ctx.Err() == nil:
		return nil, codeNotReady.errorf("the queue is not available (%v); retry later", err)
	}
	if err := server.limiter.Ready(); err != nil {
		return nil, codeQueueTimeout.errorf("nobody could be admitted within %s (%v); retry later", server.cfg.QueueTimeout, err)
	}
	return nil, codeQueueTimeout.errorf("no session came free within %s; retry later, or raise --queue-timeout or a limit (%s)", server.cfg.QueueTimeout, s.limits())
}

// limits names the settings that can keep this session waiting.
func (s *Session) limits() string {
	limits := "--capacity, --max-sessions, --max-pages"
	if s.options.Mode == cdp.Dedicated {
		limits += ", --max-dedicated"
	}
	if s.options.maxSessions > 0 || s.options.maxPages > 0 {
		limits += ", the tenant's quotas"
	}
	return limits
}

func (s *Session) takeBrowser() (*pool.Lease, error) {
	ctx, cancel := context.WithTimeout(s.ctx, browserTimeout)
	defer cancel()
	lease, err := s.server.pool.Acquire(ctx, pool.Request{
		Mode:   s.options.Mode,
		Args:   s.options.ChromeArgs,
		Egress: s.options.egress,
		Proxy:  s.options.Proxy,
		Pages:  s.options.Pages,
		Session: cdp.SessionConfig{
			Pages:         pageTokens{s},
			NoInitialPage: s.options.NoInitialPage || s.options.page != "",
			HostFiles:     s.server.cfg.HostFiles,
			UserAgent:     s.options.Persona.UserAgent,
			Timezone:      s.options.Persona.Timezone,
			Locale:        s.options.Persona.Locale,
			Log:           s.log,
		},
	})
	if errors.Is(err, pool.ErrEgressRefused) {
		return nil, codeForbiddenOption.errorf("%v", err)
	}
	if err != nil {
		return nil, browserUnavailable(err)
	}
	return lease, nil
}

// refusal explains a step that failed with err, perhaps because the session was ended under it.
func (s *Session) refusal(err error) error {
	switch cause := context.Cause(s.ctx); {
	case cause == nil:
		return err
	case errors.Is(cause, endShutdown):
		return errDraining
	default:
		return codeSessionEnded.errorf("%s", endingOf(cause).sentence)
	}
}

func browserUnavailable(err error) *Error {
	return codeBrowserUnavailable.errorf("Chrome is not available (%v); retry, and see /readyz if it goes on", err)
}

// pageTokens bounds a session's waits for further pages, and words and counts their refusals.
type pageTokens struct{ *Session }

func (p pageTokens) AcquirePage(ctx context.Context) (func(), error) {
	timeout := p.server.cfg.NewPageTimeout
	wait, cancel := withTimeout(ctx, timeout)
	defer cancel()
	release, err := p.grant.AcquirePage(wait)
	if err == nil || ctx.Err() != nil {
		return release, err
	}
	p.server.metrics.refusals.WithLabelValues(refusedPage, p.options.Tenant).Inc()
	if wait.Err() == nil {
		return nil, err
	}
	limit := "--max-pages"
	if p.options.maxPages > 0 {
		limit += " or the tenant's quota"
	}
	return nil, fmt.Errorf("the page limit is reached and no page came free within %s; close a page, reserve more with ?pages=N, or raise %s", timeout, limit)
}

func (p pageTokens) TryAcquirePage(ctx context.Context) (func(), error) {
	release, err := p.grant.TryAcquirePage(ctx)
	if err != nil && ctx.Err() == nil {
		p.server.metrics.refusals.WithLabelValues(refusedPopup, p.options.Tenant).Inc()
	}
	return release, err
}

// withTimeout is context.WithTimeout, except that zero means no limit.
func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout)
}

func rounded(d time.Duration) string { return d.Round(time.Millisecond).String() }
