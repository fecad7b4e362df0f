package session

import (
	"context"
	"errors"
	"fmt"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/disk"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
)

var (
	// ErrDraining refuses a newcomer.
	ErrDraining = fault.Draining.Errorf("this node is shutting down; connect again to reach another")
	// ErrInternal does not say what went wrong, since its caller can do nothing about that.
	ErrInternal = fault.Internal.Errorf("%s", fault.EndInternal.Message)
	// ErrNoDriver refuses a WebDriver client in a fleet that cannot serve one.
	ErrNoDriver = fault.NoDriver.Errorf("no node has a chromedriver that suits its Chrome; install one or name it in --chromedriver, and check it with browserpool doctor")

	errNoExclusiveHost = fault.BadOption.Errorf("no node can host mode=exclusive, since each pools Chromes that run elsewhere (--upstream) " +
		"or is of a release without that mode; use another mode, or add a node that can")
)

// NotFound is the refusal for a name that no session has.
func NotFound(key Key) error {
	return fault.NotFound.Errorf("the tenant %.64q has no session named %.128q; GET /sessions lists those that there are", key.Tenant, key.Name)
}

// NoBrowser words a failure of Chrome's.
func NoBrowser(err error) error {
	return fault.NoBrowser.Errorf("Chrome is not available (%v); retry, and see /readyz if it goes on", err)
}

// EndingOf names an error that ended a session or a connection. One that it doesn't know is a fault of ours. For nil it returns nil.
func EndingOf(err error) *fault.Ending {
	if e, ok := errors.AsType[*fault.Ending](err); ok || err == nil {
		return e
	}
	switch {
	case errors.Is(err, cdp.ErrBrowserClosed):
		return fault.EndBrowserClosed
	case errors.Is(err, cdp.ErrPageClosed):
		return fault.EndPageClosed
	case errors.Is(err, cdp.ErrSlowClient):
		return fault.EndSlowClient
	case errors.Is(err, cdp.ErrMessageTooLarge):
		return fault.EndMessageTooLarge
	case errors.Is(err, pool.ErrMemoryLimit):
		return fault.Saying(fault.EndMemoryLimit, err.Error())
	case errors.Is(err, disk.ErrFull):
		return fault.EndStorageFull
	case errors.Is(err, cdp.ErrBrowserGone):
		return fault.EndBrowserGone
	}
	return fault.EndInternal
}

// Refusal explains a step that failed with err, perhaps because the session was ended under it.
func (s *Session) Refusal(err error) error {
	why := s.Ending()
	if why == nil && s.host != nil {
		why = EndingOf(context.Cause(s.host.Context()))
	}
	switch refusal, refused := errors.AsType[*fault.Error](err); {
	case why == nil && refused:
		return refusal
	case why == nil && disk.IsFull(err):
		return fault.StorageFull.Errorf("%v", disk.Explain(err))
	case why == nil:
		s.Log.Error("session failed", "error", err)
		return ErrInternal
	case why.Is(fault.EndShutdown):
		return ErrDraining
	case why.Is(fault.EndLeaseLost), why.Is(fault.EndNodeLost):
		return fault.NotReady.Errorf("%s", why.Message)
	case why.Is(fault.EndBrowserGone):
		return fault.NoBrowser.Errorf("%s", why.Message)
	case why.Is(fault.EndMemoryLimit):
		return fault.MemoryLimit.Errorf("%s", why.Message)
	case why.Is(fault.EndStorageFull):
		return fault.StorageFull.Errorf("%s", why.Message)
	case why.Is(fault.EndInternal):
		return ErrInternal
	}
	return fault.SessionEnded.Errorf("%s", why.Message)
}

// queueRefusal explains a wait that ended with err.
func (a *admission) queueRefusal(ctx context.Context, err error) error {
	switch {
	case errors.As(err, new(*fault.Error)):
		return err
	case errors.Is(err, limiter.ErrQueueFull):
		return fault.QueueFull.Errorf("%v", err)
	case errors.Is(err, limiter.ErrTooManyPages):
		return fault.TooManyPages.Errorf("%v", err)
	case errors.Is(err, limiter.ErrNoHost) && a.WebDriver && a.RunsAs == cdp.Exclusive:
		return fault.NoDriver.Errorf("no node both has chromedriver and can host mode=exclusive; use another mode, or install chromedriver on a node that launches its own Chromes")
	case errors.Is(err, limiter.ErrNoHost) && a.WebDriver:
		return ErrNoDriver
	case errors.Is(err, limiter.ErrNoHost):
		return errNoExclusiveHost
	case a.core.turnAway.Err() != nil, errors.Is(err, limiter.ErrClosed):
		return ErrDraining
	case ctx.Err() == nil:
		return fault.NotReady.Errorf("the queue is not available (%v); retry later", err)
	}
	timeout := a.core.cfg.QueueTimeout
	if err := a.core.queue.Ready(); err != nil {
		return fault.QueueTimeout.Errorf("nobody could be admitted within %s (%v); retry later", timeout, err)
	}
	if fault.NotNow.Is(a.failure) {
		return fault.ParkingUnavailable.Errorf("%v", a.failure)
	}
	if a.failure != nil {
		return fault.QueueTimeout.Errorf("no session could be started within %s (%v); retry later, or check that node's --advertise", timeout, a.failure)
	}
	if a.Profile != "" {
		return fault.QueueTimeout.Errorf("the profile %q did not come free within %s; see in GET /profiles/%[1]s whether it is reserved, or raise a limit of its node (%[3]s)",
			a.Profile, timeout, a.limits())
	}
	return fault.QueueTimeout.Errorf("no session came free within %s; retry later, or raise --queue-timeout or a limit (%s)", timeout, a.limits())
}

// limits names the settings that can keep this session waiting.
func (s *Session) limits() string {
	limits := "--capacity, --max-sessions, --max-pages"
	if s.RunsAs == cdp.Dedicated {
		limits += ", --max-dedicated"
	}
	if s.maxSessions > 0 {
		limits += ", the tenant's max-sessions"
	}
	if s.maxPages > 0 {
		limits += ", the tenant's max-pages"
	}
	if status, err := s.core.status(s.ctx); err == nil && status.Owed > 0 {
		limits += fmt.Sprintf("; tenants' reserved-sessions keep %d of the slots", status.Owed)
	}
	return limits
}
