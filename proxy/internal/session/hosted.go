package session

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/pool"
)

// BrowserTimeout bounds each wait for Chrome: for a private browser, a connection or its version.
const BrowserTimeout = time.Minute

// A Hosted is a session's tokens and private browser, on the node that has them.
// One [Session] at a time holds it, and any number may watch it. It ends with
// its holder, unless it is kept alive for the next.
type Hosted struct {
	// These are fixed: the last two once there is a browser, and once the session has started.
	Terms
	Log     *slog.Logger
	Arrived time.Time
	Lease   Lease
	Started time.Time
	// RecordID is set by a feature as it enters, if one keeps a record.
	RecordID string

	core                 *Core
	grant                Grant
	ctx                  context.Context // its cause is the session's ending
	cancel               context.CancelCauseFunc
	disposed             chan struct{}
	slots                sync.Map
	fromClient, toClient traffic

	// first is opened as part of the start, so that a Chrome that fails then is
	// replaced unseen. The holder's first connection takes it.
	first atomic.Pointer[cdp.Conn]

	holding
}

// hostHere gives s a private browser on this node. It takes over the grant, unless it fails.
func (s *Session) hostHere(grant Grant, waited time.Duration) error {
	h := &Hosted{Terms: s.Terms, Log: s.Log, Arrived: time.Now().Add(-waited), core: s.core, grant: grant, disposed: make(chan struct{})}
	h.ctx, h.cancel = context.WithCancelCause(context.Background())
	h.fromClient, h.toClient = s.core.metrics.trafficOf(s.Tenant)
	h.initHolding(s)
	started := make(chan error, 2)
	go func() {
		started <- contain.Run(h.Log, func() error { return h.live(s, waited, func() { started <- nil }) })
	}()
	err := <-started
	if err == nil {
		h.bind(s)
	}
	return err
}

// live is a session's whole life on its host. It returns an error only if it has not called started, and then leaves
// nothing behind but the grant. The tokens go back after the browser, so that the next client's pages do not open while
// this one's still are.
func (h *Hosted) live(holder *Session, waited time.Duration, started func()) error {
	var undo undos
	defer undo.run(h.Guard())
	defer h.End(fault.EndClientLeft) // so that the undos find it ended, even if it never started
	undo.add(h.giveBack)

	request := h.request()
	var parts []Part
	for _, feature := range h.core.features {
		if feature.Enter == nil {
			continue
		}
		part, err := feature.Enter(holder.ctx, h, &request)
		if err != nil {
			return err
		}
		parts = append(parts, part)
		undo.add(part.Release)
	}

	if err := h.takeBrowser(holder, request, parts); err != nil {
		return err
	}
	undo.add(h.Lease.Release)

	for _, part := range parts {
		if part.Start != nil {
			if err := part.Start(holder.ctx); err != nil {
				return err
			}
		}
		undo.add(part.Stop)
	}
	if h.first.Load() == nil {
		if err := h.openFirst(holder.ctx, h.Lease.Session()); err != nil {
			return NoBrowser(err)
		}
	}

	h.noteStart(waited)
	undo.add(h.noteEnding)
	started()
	_ = h.Guard().Do(h.watch) // either way, h has its ending
	return nil
}

// undos run in reverse. A panic in one does not keep the next from giving something back.
type undos []func()

func (u *undos) add(undo func()) {
	if undo != nil {
		*u = append(*u, undo)
	}
}

func (u *undos) run(guard contain.Guard) {
	for _, undo := range slices.Backward(*u) {
		_ = guard.Do(undo)
	}
}

func (h *Hosted) request() pool.Request {
	return pool.Request{
		Tenant: h.Tenant, Name: h.Name, Mode: h.RunsAs, Pages: h.Pages, Args: h.ChromeArgs,
		MaxMemory: h.maxMemory, Charge: h.core.metrics.chargeTo(h.Tenant),
		Egress: h.egress, Proxy: h.Proxy,
		ProxyLogin: len(h.Egress.Deny) == 0, // a render, which always has a list of its own, would take a challenge for its site's
		Session: cdp.SessionConfig{
			Pages:                   pageTokens{h},
			NoInitialPage:           h.NoInitialPage || h.Page != "",
			HostFiles:               h.core.cfg.HostFiles,
			UserAgent:               h.Persona.UserAgent,
			Timezone:                h.Persona.Timezone,
			Locale:                  h.Persona.Locale,
			Languages:               h.Languages,
			WindowWidth:             h.WindowWidth,
			WindowHeight:            h.WindowHeight,
			IgnoreCertificateErrors: h.IgnoreCertificateErrors,
			Own:                     h.runCommand,
			Log:                     h.Log,
		},
	}
}

func (h *Hosted) takeBrowser(holder *Session, request pool.Request, parts []Part) (err error) {
	if err := holder.ctx.Err(); err != nil {
		return err // nothing is launched for a client who has left
	}
	if h.PageURL == "" || !slices.ContainsFunc(parts, func(p Part) bool { return p.Start != nil }) {
		request.Prepare = h.openFirst
	}
	ctx, cancel := context.WithTimeout(holder.ctx, BrowserTimeout)
	defer cancel()
	if h.Lease, err = h.core.browsers.Acquire(ctx, request); err == nil {
		return nil
	}
	for _, part := range parts {
		if part.Explain == nil {
			continue
		}
		if refusal := part.Explain(err); refusal != nil {
			return refusal
		}
	}
	switch {
	case errors.Is(err, pool.ErrEgressRefused):
		return fault.ForbiddenOption.Errorf("%v", err)
	case errors.Is(err, pool.ErrNeedsLocalChrome):
		return fault.BadOption.Errorf("%v", err)
	}
	h.core.StandAside(holder.ctx, h.core.browsers.Ready)
	return NoBrowser(err)
}

func (h *Hosted) openFirst(ctx context.Context, browser *cdp.Session) error {
	first, err := h.dial(ctx, browser)
	h.first.Store(first)
	return err
}

func (h *Hosted) noteStart(waited time.Duration) {
	h.Started = time.Now()
	h.core.metrics.ready.Observe((h.Started.Sub(h.Arrived) - waited).Seconds())
	h.Log.Info("session started", "client", h.Client, "mode", h.Lease.Mode(), "browser", h.Lease.Browser(), "waited", rounded(waited), "record", h.RecordID)
	h.core.addHosted(h)
	h.core.tell(Event{Kind: Started, Tenant: h.Tenant, Took: waited, Hosted: h})
}

// watch blocks until the session has an ending.
func (h *Hosted) watch() {
	browser, timeUp, draining := h.Lease.Session(), after(h.Timeout), h.core.closing.Done()
	for h.ctx.Err() == nil {
		select {
		case <-after(h.endIfUnused()):
		case <-h.changed:
		case <-draining:
			draining = nil
		case <-h.ctx.Done():
		case <-browser.Done():
			h.End(h.endingOf(browser.Err()))
		case <-h.grant.Lost():
			h.End(fault.EndLeaseLost)
		case <-timeUp:
			h.End(fault.EndTimeout)
		}
	}
}

// endingOf names an error of the session's browser, and tells of a crash what its client may know.
func (h *Hosted) endingOf(err error) *fault.Ending {
	why := EndingOf(err)
	switch {
	case why.Is(fault.EndBrowserGone):
		if crash, brief := h.Lease.Death(); crash != nil {
			return fault.Saying(why, brief+"; connect again")
		}
	case why.Is(fault.EndInternal) && !errors.Is(err, cdp.ErrInternal): // which has been logged
		h.Log.Error("session failed", "error", err)
	}
	return why
}

func (h *Hosted) noteEnding() {
	why, lasted := EndingOf(context.Cause(h.ctx)), time.Since(h.Started)
	var crash *pool.Crash
	if why.Is(fault.EndBrowserGone) {
		crash, _ = h.Lease.Death()
	}
	h.core.metrics.length.WithLabelValues(h.Tenant).Observe(lasted.Seconds())
	h.core.noteEnding(&h.Terms, h.core.cfg.Node, h.RecordID, why, crash, lasted)
	attrs := []any{"reason", why.Reason, "lasted", rounded(lasted)}
	if crash != nil {
		attrs = append(append(attrs, "browser", h.Lease.Browser()), crash.LogAttrs()...)
	}
	h.Log.Info("session ended", attrs...)
}

func (c *Core) noteEnding(t *Terms, node, record string, why *fault.Ending, crash *pool.Crash, lasted time.Duration) {
	c.metrics.endings.WithLabelValues(why.Reason, t.Tenant).Inc()
	c.tell(Event{Kind: Ended, Tenant: t.Tenant, Name: t.Name, Node: node, Record: record, Ending: why, Crash: crash, Took: lasted})
}

func (h *Hosted) giveBack() {
	defer close(h.disposed)
	if !h.Started.IsZero() {
		defer h.core.removeHosted(h)
		h.grant.Release()
	}
}

// Context ends with the session, and its cause is the ending.
func (h *Hosted) Context() context.Context { return h.ctx }

// Disposed is closed once the session has ended, and its browser, name and tokens have gone back.
func (h *Hosted) Disposed() <-chan struct{} { return h.disposed }

// End begins the disposal and never blocks. The first reason is kept.
func (h *Hosted) End(why *fault.Ending) { h.cancel(why) }

// Guard ends the session after a panic.
func (h *Hosted) Guard() contain.Guard {
	return contain.Guard{Log: h.Log, End: func() { h.End(fault.EndInternal) }}
}
