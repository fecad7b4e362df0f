package proxy

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
)

// hosted is a session's tokens and private browser, on the node that has them.
// One [Session] at a time holds it, and any number may watch it. It ends with
// its holder, unless it is kept alive for the next.
type hosted struct {
	server           *Server
	options          terms
	log              *slog.Logger
	grant            *limiter.Grant
	lease            *pool.Lease
	arrived, started time.Time
	ctx              context.Context // its cause is the session's ending
	cancel           context.CancelCauseFunc
	disposed         chan struct{}
	jar              sessionJar
	handoff          sessionHandoff
	files            sessionFiles
	localhost        localhost
	turns            turns

	fromClient, toClient traffic

	// first is opened as part of the start, so that a Chrome that fails then is
	// replaced unseen. The holder's first connection takes it.
	first      atomic.Pointer[cdp.Conn]
	lastActive atomic.Int64 // nanoseconds since started
	connecting atomic.Int32 // a client that waits for its connection is not idle

	mu        sync.Mutex
	conns     map[*localConn]struct{}
	used      bool     // it has had a connection, so there is something to keep
	holder    *Session // nil while it is kept
	keepAlive time.Duration
	keptUntil time.Time
	expiry    *time.Timer
}

// host gives s a private browser on this node. It takes over the grant, unless it fails.
func (s *Session) host(grant *limiter.Grant, waited time.Duration) error {
	granted := time.Now()
	h := &hosted{
		server: s.server, options: s.options, log: s.log, grant: grant,
		arrived: granted.Add(-waited), disposed: make(chan struct{}),
		conns: map[*localConn]struct{}{}, holder: s, keepAlive: s.options.KeepAlive,
	}
	h.fromClient, h.toClient = s.server.metrics.trafficOf(s.options.Tenant)
	profile, err := h.enterProfile(s.ctx)
	if err != nil {
		return err
	}
	running := false
	defer func() { // also after a panic
		if running {
			return
		}
		if h.lease != nil {
			h.lease.Release()
		}
		h.leaveProfile()
	}()
	lease, first, err := h.takeBrowser(s, profile)
	if err != nil {
		return err
	}
	h.lease = lease
	if err = h.joinJar(s.ctx); err == nil && first == nil {
		first, err = h.openPageInJar(s)
	}
	if err != nil {
		return err
	}
	h.started = time.Now()
	h.ctx, h.cancel = context.WithCancelCause(context.Background())
	h.first.Store(first)
	h.bind(s)
	s.server.sessions.addHosted(h)
	s.server.metrics.ready.Observe(h.started.Sub(granted).Seconds())
	s.log.Info("session started", "client", s.options.client, "mode", lease.Mode(), "browser", lease.Browser(), "waited", rounded(waited))
	running = true
	go h.run()
	return nil
}

func (h *hosted) takeBrowser(s *Session, profile string) (lease *pool.Lease, first *cdp.Conn, err error) {
	if err := s.ctx.Err(); err != nil {
		return nil, nil, err // nothing is launched for a client who has left
	}
	ctx, cancel := context.WithTimeout(s.ctx, browserTimeout)
	defer cancel()
	lease, err = s.server.pool.Acquire(ctx, pool.Request{
		Tenant:    s.options.Tenant,
		Name:      s.options.Name,
		MaxMemory: s.options.maxMemory,
		Charge:    s.server.metrics.chargeTo(s.options.Tenant),
		Mode:      s.options.Mode,
		Profile:   profile,
		Args:      s.options.ChromeArgs,
		Egress:    s.options.egress,
		Proxy:     s.options.Proxy,
		Local:     h.localhost.route(h),
		Pages:     s.options.Pages,
		Session: cdp.SessionConfig{
			Pages:                   pageTokens{s, h.grant},
			NoInitialPage:           s.options.NoInitialPage || s.options.page != "",
			HostFiles:               s.server.cfg.HostFiles,
			UserAgent:               s.options.Persona.UserAgent,
			Timezone:                s.options.Persona.Timezone,
			Locale:                  s.options.Persona.Locale,
			WindowWidth:             s.options.WindowWidth,
			WindowHeight:            s.options.WindowHeight,
			IgnoreCertificateErrors: s.options.IgnoreCertificateErrors,
			Downloads:               downloadQuota{h},
			Own:                     h.ownCommand,
			Log:                     s.log,
		},
		Prepare: func(ctx context.Context, browser *cdp.Session) (err error) {
			if s.options.pageURL == "" || s.options.Cookies == "" { // or else its page must wait for the jar
				first, err = s.dial(ctx, browser)
			}
			return err
		},
	})
	if refusal := profileRefusal(s.options.Profile, err); refusal != nil {
		return nil, nil, refusal
	}
	if errors.Is(err, pool.ErrEgressRefused) {
		return nil, nil, fault.ForbiddenOption.Errorf("%v", err)
	}
	if errors.Is(err, pool.ErrNeedsLocalChrome) {
		return nil, nil, fault.BadOption.Errorf("%v", err)
	}
	if err != nil {
		s.server.standAside(s.ctx)
		return nil, nil, browserUnavailable(err)
	}
	return lease, first, nil
}

// bind makes h the place of s, which ends when h does.
func (h *hosted) bind(s *Session) {
	s.place = h
	stop := context.AfterFunc(h.ctx, func() { s.cancel(context.Cause(h.ctx)) })
	context.AfterFunc(s.ctx, func() { stop() })
}

// run returns the tokens after the browser, so that the next client's pages do
// not open while this one's still are.
func (h *hosted) run() {
	for _, step := range []func(){
		func() { h.end(h.watch()) },
		h.noteEnding,
		h.leaveJar,
		func() { h.folder().Close() },
		h.lease.Release,
		h.leaveProfile,
		h.grant.Release,
	} {
		_ = h.guard().Do(step) // a fault in one must not keep the next from giving something back
	}
	h.server.sessions.removeHosted(h)
	close(h.disposed)
}

func (h *hosted) noteEnding() {
	why, lasted := endingOf(context.Cause(h.ctx)), time.Since(h.started)
	crash := h.crash(why)
	h.server.metrics.endings.WithLabelValues(why.Reason, h.options.Tenant).Inc()
	h.server.metrics.length.WithLabelValues(h.options.Tenant).Observe(lasted.Seconds())
	h.server.noteEnding(h.options, h.server.cfg.Node, why, crash, lasted)
	attrs := []any{"reason", why.Reason, "lasted", rounded(lasted)}
	if crash != nil {
		attrs = append(append(attrs, "browser", h.lease.Browser()), crash.LogAttrs()...)
	}
	h.log.Info("session ended", attrs...)
}

// watch blocks until there is a reason to end the session.
func (h *hosted) watch() *Ending {
	browser, idleTimeout := h.lease.Session(), h.options.idleTimeout
	timeUp, maybeIdle := after(h.options.Timeout), after(idleTimeout)
	for {
		select {
		case <-h.ctx.Done():
			return endingOf(context.Cause(h.ctx))
		case <-browser.Done():
			return h.endingOf(browser.Err())
		case <-h.grant.Lost():
			return fault.EndLeaseLost
		case <-timeUp:
			return fault.EndTimeout
		case <-maybeIdle:
			left := idleTimeout - h.idleFor()
			if left <= 0 {
				return fault.EndIdle
			}
			maybeIdle = after(left)
		}
	}
}

// after is time.After, except that zero means never.
func after(d time.Duration) <-chan time.Time {
	if d == 0 {
		return nil
	}
	return time.After(d)
}

func (h *hosted) touch() { h.lastActive.Store(int64(time.Since(h.started))) }

// idleFor returns the time since the holder last sent a command or awaited a reply. A kept session is not idle.
func (h *hosted) idleFor() time.Duration {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.holder == nil || h.connecting.Load() > 0 || h.handoff.active() {
		return 0
	}
	for conn := range h.conns {
		if conn.session == h.holder && conn.busy() {
			return 0
		}
	}
	return time.Since(h.started) - time.Duration(h.lastActive.Load())
}

// end begins the disposal and never blocks. The first reason is kept.
func (h *hosted) end(why *Ending) { h.cancel(why) }

// takeOver makes s the holder, in place of any other. It fails if h has ended or is not one to keep.
func (h *hosted) takeOver(s *Session) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.keepAlive == 0 || s.options.page != "" || h.ctx.Err() != nil {
		return false
	}
	if h.holder != nil {
		h.holder.end(fault.EndTakenOver)
		h.noteDisconnect(endingOf(context.Cause(h.holder.ctx)))
	} else {
		h.expiry.Stop()
	}
	if s.options.KeepAlive > 0 {
		h.keepAlive = s.options.KeepAlive
	}
	h.holder, h.keptUntil = s, time.Time{}
	h.touch()
	h.bind(s)
	h.log.Info("session resumed", "client", s.options.client)
	return true
}

func (h *hosted) leave(s *Session, why *Ending) {
	h.letGo(s, why)
	if h.ctx.Err() != nil {
		<-h.disposed
	}
}

func (h *hosted) letGo(s *Session, why *Ending) {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.holder != s:
	case h.keepAlive == 0 || !h.used || !fault.IsDisconnect(why) || h.ctx.Err() != nil:
		h.end(why)
	default:
		h.noteDisconnect(why)
		h.holder, h.keptUntil = nil, time.Now().Add(h.keepAlive)
		h.expiry = time.AfterFunc(h.keepAlive, h.guard().Func(h.expire))
	}
}

func (h *hosted) noteDisconnect(why *Ending) {
	h.server.metrics.disconnects.WithLabelValues(why.Reason, h.options.Tenant).Inc()
	h.log.Info("session kept", "reason", why.Reason)
}

// expire checks again, since a client may have come while its timer fired.
func (h *hosted) expire() {
	h.mu.Lock()
	defer h.mu.Unlock()
	if h.holder == nil && !time.Now().Before(h.keptUntil) && !h.handoff.active() {
		h.end(fault.EndKeepAlive)
	}
}
