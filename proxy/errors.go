package proxy

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
)

// retryAfter is the Retry-After, in seconds, of every 429 and 503.
const retryAfter = "5"

// Error is a refusal as its caller sees it.
type Error struct {
	// Status is the HTTP status.
	Status int `json:"-"`
	// Code is stable and one of a fixed set, since it labels a metric.
	Code string `json:"code"`
	// Message is a sentence that names the cause and the cure. It holds no secret.
	Message string `json:"message"`
}

// Error returns the message.
func (e *Error) Error() string { return e.Message }

type code struct {
	name   string
	status int
}

var (
	codeBadHandshake       = code{"bad_handshake", http.StatusBadRequest}
	codeBadOption          = code{"bad_option", http.StatusBadRequest}
	codeTooManyPages       = code{"too_many_pages", http.StatusBadRequest}
	codeUnauthorized       = code{"unauthorized", http.StatusUnauthorized}
	codeForbiddenOrigin    = code{"forbidden_origin", http.StatusForbidden}
	codeForbiddenHost      = code{"forbidden_host", http.StatusForbidden}
	codeForbiddenRole      = code{"forbidden_role", http.StatusForbidden}
	codeForbiddenOption    = code{"forbidden_option", http.StatusForbidden}
	codeNotFound           = code{"not_found", http.StatusNotFound}
	codeMethodNotAllowed   = code{"method_not_allowed", http.StatusMethodNotAllowed}
	codeNameInUse          = code{"name_in_use", http.StatusConflict}
	codeSessionEnded       = code{"session_ended", http.StatusGone}
	codeQueueFull          = code{"queue_full", http.StatusTooManyRequests}
	codeInternal           = code{"internal", http.StatusInternalServerError}
	codeBrowserUnavailable = code{"browser_unavailable", http.StatusBadGateway}
	codeNodeUnreachable    = code{"node_unreachable", http.StatusBadGateway}
	codeQueueTimeout       = code{"queue_timeout", http.StatusServiceUnavailable}
	codeDraining           = code{"draining", http.StatusServiceUnavailable}
	codeNotReady           = code{"not_ready", http.StatusServiceUnavailable}

	codes = []code{
		codeBadHandshake, codeBadOption, codeTooManyPages, codeUnauthorized, codeForbiddenOrigin, codeForbiddenHost,
		codeForbiddenRole, codeForbiddenOption,
		codeNotFound, codeMethodNotAllowed, codeNameInUse, codeSessionEnded, codeQueueFull, codeInternal,
		codeBrowserUnavailable, codeNodeUnreachable, codeQueueTimeout, codeDraining, codeNotReady,
	}

	errDraining = codeDraining.errorf("this node is shutting down; connect again to reach another")
)

// strayCredential matches an access token or a proxy's login that a missing & has run into other text.
var strayCredential = regexp.MustCompile(`(?i)(token=|proxy=)[^\s"]*`)

func (c code) errorf(format string, args ...any) *Error {
	for i, arg := range args {
		switch arg.(type) {
		case string, error:
			args[i] = strayCredential.ReplaceAllString(fmt.Sprint(arg), "${1}...")
		}
	}
	return &Error{Status: c.status, Code: c.name, Message: fmt.Sprintf(format, args...)}
}

// refuse counts and logs err, and returns what the caller may be told of it.
func (s *Server) refuse(r *http.Request, err error) *Error {
	level := slog.LevelInfo
	refusal, known := errors.AsType[*Error](err)
	switch {
	case !known && r.Context().Err() != nil:
		return codeSessionEnded.errorf("the caller left before the answer was ready")
	case !known:
		level = slog.LevelError
		refusal = codeInternal.errorf("the server failed; its log has the cause")
	case refusal.Code == codeNotFound.name:
		level = slog.LevelDebug
	case refusal.Status >= http.StatusTooManyRequests:
		level = slog.LevelWarn
	}
	tenant := s.access.caller(r)
	s.metrics.refusals.WithLabelValues(refusal.Code, tenant).Inc()
	attrs := []any{"reason", refusal.Code, "route", r.Pattern, "tenant", tenant, "client", s.address.client(r)}
	if level > slog.LevelInfo {
		// The other sentences may quote the request, and a misplaced access token with it.
		attrs = append(attrs, "error", err.Error())
	}
	s.log.Log(r.Context(), level, "request refused", attrs...)
	return refusal
}

func (e *Error) write(w http.ResponseWriter, socketURL string) {
	switch e.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", `Bearer realm="browserpool"`)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", retryAfter)
	}
	writeJSON(w, e.Status, struct {
		Error  *Error `json:"error"`
		Socket string `json:"webSocketDebuggerUrl,omitempty"`
	}{e, socketURL})
}
