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
	session := s.newSession(options)
	if err := s.sessions.add(session); err != nil {
		return nil, err
	}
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
	s.server.metrics.wait.Observe(granted.Sub(s.arrived).Seconds())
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
	s.log.Info("session started", "client", s.options.client, "browser", lease.Browser(), "waited", rounded(granted.Sub(s.arrived)))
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
		Tenant: s.options.Tenant,
		Kind:   string(cdp.Shared),
		Pages:  s.options.Pages,
		Node:   server.cfg.Node,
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
	return nil, codeQueueTimeout.errorf("no session came free within %s; retry later, or raise --queue-timeout, --max-sessions or --max-pages", server.cfg.QueueTimeout)
}

func (s *Session) takeBrowser() (*pool.Lease, error) {
	ctx, cancel := context.WithTimeout(s.ctx, browserTimeout)
	defer cancel()
	lease, err := s.server.pool.Acquire(ctx, pool.Request{
		Mode:  cdp.Shared,
		Pages: s.options.Pages,
		Session: cdp.SessionConfig{
			Pages:         pageTokens{s.grant, s.server},
			NoInitialPage: s.options.NoInitialPage || s.options.page != "",
			HostFiles:     s.server.cfg.HostFiles,
			Log:           s.log,
		},
	})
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
type pageTokens struct {
	grant  *limiter.Grant
	server *Server
}

func (p pageTokens) AcquirePage(ctx context.Context) (func(), error) {
	timeout := p.server.cfg.NewPageTimeout
	wait, cancel := withTimeout(ctx, timeout)
	defer cancel()
	release, err := p.grant.AcquirePage(wait)
	if err == nil || ctx.Err() != nil {
		return release, err
	}
	p.server.metrics.refusals.WithLabelValues(refusedPage).Inc()
	if wait.Err() == nil {
		return nil, err
	}
	return nil, fmt.Errorf("the page limit is reached and no page came free within %s; close a page, reserve more with ?pages=N, or raise --max-pages", timeout)
}

func (p pageTokens) TryAcquirePage(ctx context.Context) (func(), error) {
	release, err := p.grant.TryAcquirePage(ctx)
	if err != nil && ctx.Err() == nil {
		p.server.metrics.refusals.WithLabelValues(refusedPopup).Inc()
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
