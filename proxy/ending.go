package proxy

import (
	"errors"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/pool"
)

// An Ending is why a session or a connection ended: a stable reason and a sentence.
type Ending = fault.Ending

// endingOf names an error that ended a session or a connection.
func endingOf(err error) *Ending {
	if e, ok := errors.AsType[*Ending](err); ok {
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
	case errors.Is(err, cdp.ErrInternal), errors.As(err, new(*contain.Panic)):
		return fault.EndInternal
	default:
		return fault.EndBrowserGone
	}
}

// endingOf names an error of the session's browser, and tells of a crash what its client may know.
func (h *hosted) endingOf(err error) *Ending {
	if crash := h.crash(err); crash != nil {
		return fault.Saying(fault.EndBrowserGone, crash.Brief(h.lease)+"; connect again")
	}
	return endingOf(err)
}

// crash returns nil unless err is the death of the session's browser.
func (h *hosted) crash(err error) *pool.Crash {
	if !errors.Is(err, cdp.ErrBrowserGone) && !errors.Is(err, fault.EndBrowserGone) {
		return nil
	}
	return h.lease.Crash()
}
