// Package fault holds the error codes of capture. They label a metric, so each is made once, at start-up.
package fault

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/browserpool/browserpool/proxy"
)

// A Code is one kind of failure, with its HTTP status.
type Code struct {
	name   string
	status int
}

// New makes a code. Call it only to set a package's variable.
func New(name string, status int) Code { return Code{name, status} }

// The codes that all of capture shares.
var (
	BadRequest   = New("bad_request", http.StatusBadRequest)
	BadOption    = New("bad_option", http.StatusBadRequest)
	Refused      = New("address_refused", http.StatusForbidden)
	SessionEnded = New("session_ended", http.StatusGone)
	BodyTooLarge = New("body_too_large", http.StatusRequestEntityTooLarge)
	PageError    = New("page_error", http.StatusUnprocessableEntity)
	NoElement    = New("element_not_found", http.StatusUnprocessableEntity)
	TooLarge     = New("page_too_large", http.StatusUnprocessableEntity)
	MemoryLimit  = New("memory_limit", http.StatusUnprocessableEntity)
	Internal     = New("internal", http.StatusInternalServerError)
	Unreachable  = New("site_unreachable", http.StatusBadGateway)
	Crashed      = New("browser_crashed", http.StatusBadGateway)
	NoBrowser    = New("browser_unavailable", http.StatusBadGateway)
	Draining     = New("draining", http.StatusServiceUnavailable)
	Timeout      = New("timeout", http.StatusGatewayTimeout)
)

// Errorf makes an error whose message is a sentence that names the cause and the cure.
func (c Code) Errorf(format string, args ...any) *proxy.Error {
	return &proxy.Error{Status: c.status, Code: c.name, Message: fmt.Sprintf(format, args...)}
}

// Is reports whether err has this code.
func (c Code) Is(err error) bool {
	failure, ok := errors.AsType[*proxy.Error](err)
	return ok && failure.Code == c.name
}
