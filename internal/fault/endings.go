package fault

import (
	"slices"
	"strings"

	"github.com/gorilla/websocket"
)

// An Ending is why a session or a connection ended. Its text fits a close frame. It must not be changed.
type Ending struct {
	// Reason is stable and one of a fixed set, such as "idle_timeout".
	Reason string
	// Message is a sentence that names the cause and the cure.
	Message string
	// CloseCode is that of the frame with which a websocket client is told.
	CloseCode int

	author string
}

// Error returns the reason and the message.
func (e *Ending) Error() string { return e.Reason + ": " + e.Message }

// Is goes by the reason, since some endings have a message for the occasion.
func (e *Ending) Is(target error) bool {
	other, ok := target.(*Ending)
	return ok && other.Reason == e.Reason
}

// Saying returns an ending with another message.
func Saying(e *Ending, message string) *Ending {
	return &Ending{e.Reason, message, e.CloseCode, e.author}
}

// The authors of endings, besides a tenant.
const ByClient, ByBrowser, ByNode = "client", "browser", "node"

// ByTenant returns an ending that a tenant asked for. The name is empty if it is not known.
func ByTenant(e *Ending, name string) *Ending {
	return &Ending{e.Reason, e.Message, e.CloseCode, strings.TrimSuffix("tenant:"+name, ":")}
}

// Author returns who brought an ending about.
func Author(e *Ending) string {
	byClient := []*Ending{EndClientLeft, EndClientLost, EndTakenOver, EndProtocolError, EndBrowserClosed, EndPageClosed, EndDeleted}
	switch {
	case e.author != "":
		return e.author
	case slices.ContainsFunc(byClient, func(other *Ending) bool { return other.Is(e) }):
		return ByClient
	case e.Is(EndBrowserGone):
		return ByBrowser
	}
	return ByNode
}

// These end a client's hold on a session, and say nothing of the browser.
var (
	EndClientLeft      = disconnect("client_left", websocket.CloseNormalClosure, "the client disconnected")
	EndClientLost      = disconnect("client_lost", websocket.CloseGoingAway, "the client acknowledged nothing for --dead-peer-timeout; connect again")
	EndTakenOver       = disconnect("taken_over", websocket.CloseNormalClosure, "another client resumed the session by its name")
	EndIdle            = disconnect("idle_timeout", websocket.ClosePolicyViolation, "the client sent no command for too long; send one sooner, or raise option idleTimeout or --idle-timeout")
	EndSlowClient      = disconnect("slow_client", websocket.ClosePolicyViolation, "the client fell too far behind; read messages as they arrive")
	EndMessageTooLarge = disconnect("message_too_large", websocket.CloseMessageTooBig, "a message passed the limit of 96 MiB in or 256 MiB out; move the data in parts")
	EndProtocolError   = disconnect("protocol_error", websocket.CloseProtocolError, "the client sent a malformed frame; use a websocket library")
	EndNodeLost        = disconnect("node_lost", websocket.CloseTryAgainLater, "a node that the session ran on or through stopped answering; connect again")
	EndShutdown        = disconnect("shutdown", websocket.CloseGoingAway, "this node is shutting down; connect again")
)

// These end the session, even one that would be kept for its client's return.
var (
	EndBrowserClosed = ending("browser_closed", websocket.CloseNormalClosure, "the client sent Browser.close")
	EndPageClosed    = ending("page_closed", websocket.CloseNormalClosure, "the connection's page was closed")
	EndKeepAlive     = ending("keep_alive_expired", websocket.CloseNormalClosure, "no client came back in time; raise the keepAlive option")
	EndDeleted       = ending("deleted", websocket.CloseNormalClosure, "the session was ended by a DELETE request")
	EndTenantRemoved = ending("tenant_removed", websocket.ClosePolicyViolation, "the session's tenant was removed; ask the operator for an access token")
	EndTimeout       = ending("session_timeout", websocket.ClosePolicyViolation, "the session's time is up; raise the timeout option, and --session-timeout or the tenant's own")
	EndMemoryLimit   = ending("memory_limit", websocket.ClosePolicyViolation, "the session held too much memory")
	EndStorageFull   = ending("storage_full", websocket.CloseTryAgainLater, "the node's disk is full, so the profile was closed and saved; connect again once there is room")
	EndBrowserGone   = ending("browser_gone", websocket.CloseInternalServerErr, "Chrome crashed or was stopped; connect again")
	EndDriverGone    = ending("driver_gone", websocket.CloseInternalServerErr, "chromedriver crashed or was stopped; start a new session")
	EndInternal      = ending("internal_error", websocket.CloseInternalServerErr, "a fault in browserpool ended the session, and the node's log has it; connect again")
	EndLeaseLost     = ending("lease_lost", websocket.CloseTryAgainLater, "this node lost touch with Redis and the session's place was taken; connect again")
)

var endings, disconnects []*Ending

func ending(reason string, closeCode int, message string) *Ending {
	e := &Ending{Reason: reason, Message: message, CloseCode: closeCode}
	endings = append(endings, e)
	return e
}

func disconnect(reason string, closeCode int, message string) *Ending {
	e := ending(reason, closeCode, message)
	disconnects = append(disconnects, e)
	return e
}

// Endings returns all of them.
func Endings() []*Ending { return slices.Clone(endings) }

// IsDisconnect reports whether a session that is kept alive outlasts e.
func IsDisconnect(e *Ending) bool {
	return slices.ContainsFunc(disconnects, func(d *Ending) bool { return d.Is(e) })
}
