package cdp

import (
	"errors"
	"fmt"
)

// Why a session or a connection ended.
var (
	ErrBrowserGone     = errors.New("the browser has gone")
	ErrBrowserClosed   = errors.New("the client closed the browser")
	ErrClosed          = errors.New("closed")
	ErrInternal        = errors.New("a fault in browserpool")
	ErrPageClosed      = errors.New("the page was closed")
	ErrSlowClient      = fmt.Errorf("the client stopped reading with more than %d MiB waiting for it", maxBacklogBytes>>20)
	ErrMessageTooLarge = fmt.Errorf("the browser sent a message of more than %d MiB", maxMessageBytes>>20)
)

// The error codes of the protocol.
const (
	codeServer          = -32000
	codeSessionNotFound = -32001
	codeInvalidRequest  = -32600
	codeMethodNotFound  = -32601
	codeInvalidParams   = -32602
	codeParse           = -32700
)

// protocolError is the error member of a reply.
type protocolError struct {
	Code    int    `json:"code"`
	Message string `json:"message"`
	Data    string `json:"data,omitempty"`
}

func (e *protocolError) Error() string { return e.Message }

func errorf(code int, format string, args ...any) *protocolError {
	return &protocolError{Code: code, Message: fmt.Sprintf(format, args...)}
}

// asProtocolError gives any error the form in which a client is sent it.
func asProtocolError(err error) *protocolError {
	if e, ok := errors.AsType[*protocolError](err); ok {
		return e
	}
	return &protocolError{Code: codeServer, Message: err.Error()}
}

// These are Chrome's own words, because clients match on them. They answer an
// id that is another session's as they do one that never existed.
var (
	errNoSession      = errorf(codeSessionNotFound, "Session with given id not found.")
	errNoChildSession = errorf(codeInvalidParams, "No session with given id")
	errNoTarget       = errorf(codeInvalidParams, "No target with given id found")
	errNoWindow       = errorf(codeServer, "Browser window not found")
	errNotAllowed     = errorf(codeServer, "Not allowed")
	errInvalidURL     = errorf(codeServer, "Cannot navigate to invalid URL")
)

func errNoMethod(method string) error {
	return errorf(codeMethodNotFound, "'%.200s' wasn't found", method)
}

func errNoContext(id string) error {
	return errorf(codeInvalidParams, "Failed to find browser context for id %.200s", id)
}

// errNoContextForPage has the words of Target.createTarget, by which BiDi's mapper knows it.
func errNoContextForPage(id string) error {
	return errorf(codeServer, "Failed to find browser context with id %.200s", id)
}

func errBadParam(name string) error {
	return &protocolError{Code: codeInvalidParams, Message: "Invalid parameters", Data: "Failed to deserialize params." + name}
}
