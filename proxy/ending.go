package proxy

import (
	"errors"
	"slices"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/pool"
)

// An ending is why a session or a connection ended. Its text fits a close frame.
type ending struct {
	reason    string
	closeCode int
	sentence  string
}

func (e *ending) Error() string { return e.reason + ": " + e.sentence }

// Is goes by the reason, since some endings have a sentence for the occasion.
func (e *ending) Is(target error) bool {
	other, ok := target.(*ending)
	return ok && other.reason == e.reason
}

// saying returns the ending with another sentence.
func (e *ending) saying(sentence string) *ending { return &ending{e.reason, e.closeCode, sentence} }

var (
	endClientLeft      = &ending{"client_left", websocket.CloseNormalClosure, "the client disconnected"}
	endClientLost      = &ending{"client_lost", websocket.CloseGoingAway, "the client acknowledged nothing for --dead-peer-timeout; connect again"}
	endTakenOver       = &ending{"taken_over", websocket.CloseNormalClosure, "another client resumed the session by its name"}
	endKeepAlive       = &ending{"keep_alive_expired", websocket.CloseNormalClosure, "no client came back in time; raise the keepAlive option"}
	endNodeLost        = &ending{"node_lost", websocket.CloseTryAgainLater, "a node that the session ran on or through stopped answering; connect again"}
	endBrowserClosed   = &ending{"browser_closed", websocket.CloseNormalClosure, "the client sent Browser.close"}
	endPageClosed      = &ending{"page_closed", websocket.CloseNormalClosure, "the connection's page was closed"}
	endDeleted         = &ending{"deleted", websocket.CloseNormalClosure, "the session was ended by a DELETE request"}
	endTenantRemoved   = &ending{"tenant_removed", websocket.ClosePolicyViolation, "the session's tenant was removed; ask the operator for an access token"}
	endIdle            = &ending{"idle_timeout", websocket.ClosePolicyViolation, "the client sent no command for too long; send one sooner, or raise --idle-timeout or the tenant's own"}
	endTimeout         = &ending{"session_timeout", websocket.ClosePolicyViolation, "the session's time is up; raise the timeout option, and --session-timeout or the tenant's own"}
	endSlowClient      = &ending{"slow_client", websocket.ClosePolicyViolation, "the client fell too far behind; read messages as they arrive"}
	endMessageTooLarge = &ending{"message_too_large", websocket.CloseMessageTooBig, "a message passed the limit of 96 MiB in or 256 MiB out; move the data in parts"}
	endProtocolError   = &ending{"protocol_error", websocket.CloseProtocolError, "the client sent a malformed frame; use a websocket library"}
	endBrowserGone     = &ending{"browser_gone", websocket.CloseInternalServerErr, "Chrome crashed or was stopped; connect again"}
	endMemoryLimit     = &ending{"memory_limit", websocket.ClosePolicyViolation, pool.ErrMemoryLimit.Error()}
	endInternal        = &ending{"internal_error", websocket.CloseInternalServerErr, "a fault in browserpool ended the session, and the node's log has it; connect again"}
	endLeaseLost       = &ending{"lease_lost", websocket.CloseTryAgainLater, "this node lost touch with Redis and the session's place was taken; connect again"}
	endShutdown        = &ending{"shutdown", websocket.CloseGoingAway, "this node is shutting down; connect again"}

	endings = []*ending{
		endClientLeft, endBrowserClosed, endPageClosed, endDeleted, endTenantRemoved, endIdle, endTimeout, endSlowClient,
		endMessageTooLarge, endProtocolError, endBrowserGone, endLeaseLost, endShutdown,
		endClientLost, endTakenOver, endKeepAlive, endNodeLost, endMemoryLimit, endInternal,
	}

	// disconnects end a client's hold on a session, and say nothing of the browser.
	disconnects = []*ending{endClientLeft, endClientLost, endTakenOver, endSlowClient, endMessageTooLarge, endProtocolError, endNodeLost, endShutdown}
)

func (e *ending) isDisconnect() bool { return slices.Contains(disconnects, e) }

// endingOf names an error that ended a session or a connection.
func endingOf(err error) *ending {
	if e, ok := errors.AsType[*ending](err); ok {
		return e
	}
	switch {
	case errors.Is(err, cdp.ErrBrowserClosed):
		return endBrowserClosed
	case errors.Is(err, cdp.ErrPageClosed):
		return endPageClosed
	case errors.Is(err, cdp.ErrSlowClient):
		return endSlowClient
	case errors.Is(err, cdp.ErrMessageTooLarge):
		return endMessageTooLarge
	case errors.Is(err, pool.ErrMemoryLimit):
		return endMemoryLimit.saying(err.Error())
	case errors.Is(err, cdp.ErrInternal), errors.As(err, new(*contain.Panic)):
		return endInternal
	default:
		return endBrowserGone
	}
}

// endingOf names an error of the session's browser, and tells of a crash what its client may know.
func (h *hosted) endingOf(err error) *ending {
	if crash := h.crash(err); crash != nil {
		return endBrowserGone.saying(crash.Brief(h.lease) + "; connect again")
	}
	return endingOf(err)
}

// crash returns nil unless err is the death of the session's browser.
func (h *hosted) crash(err error) *pool.Crash {
	if !errors.Is(err, cdp.ErrBrowserGone) && !errors.Is(err, endBrowserGone) {
		return nil
	}
	return h.lease.Crash()
}
