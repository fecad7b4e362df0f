package proxy

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"regexp"
	"slices"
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

// codes are all that newCode has made.
var codes []code

func newCode(name string, status int) code {
	codes = append(codes, code{name, status})
	return code{name, status}
}

var (
	codeBadHandshake       = newCode("bad_handshake", http.StatusBadRequest)
	codeBadOption          = newCode("bad_option", http.StatusBadRequest)
	codeTooManyPages       = newCode("too_many_pages", http.StatusBadRequest)
	codeUnauthorized       = newCode("unauthorized", http.StatusUnauthorized)
	codeForbiddenOrigin    = newCode("forbidden_origin", http.StatusForbidden)
	codeForbiddenHost      = newCode("forbidden_host", http.StatusForbidden)
	codeForbiddenRole      = newCode("forbidden_role", http.StatusForbidden)
	codeForbiddenOption    = newCode("forbidden_option", http.StatusForbidden)
	codeNotFound           = newCode("not_found", http.StatusNotFound)
	codeMethodNotAllowed   = newCode("method_not_allowed", http.StatusMethodNotAllowed)
	codeNameInUse          = newCode("name_in_use", http.StatusConflict)
	codeSessionEnded       = newCode("session_ended", http.StatusGone)
	codeMemoryLimit        = newCode("memory_limit", http.StatusUnprocessableEntity)
	codeQueueFull          = newCode("queue_full", http.StatusTooManyRequests)
	codeInternal           = newCode("internal", http.StatusInternalServerError)
	codeBrowserUnavailable = newCode("browser_unavailable", http.StatusBadGateway)
	codeNodeUnreachable    = newCode("node_unreachable", http.StatusBadGateway)
	codeQueueTimeout       = newCode("queue_timeout", http.StatusServiceUnavailable)
	codeDraining           = newCode("draining", http.StatusServiceUnavailable)
	codeNotReady           = newCode("not_ready", http.StatusServiceUnavailable)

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

// aboutPages are the codes of renders and scripts whose sentences may quote a page, such as where it redirected to.
var aboutPages = []string{"site_unreachable", "timeout"}

// Refuse counts and logs err, and returns what the caller may be told of it. That is done for every
// error that a [HandlerFunc] returns, so call it only on a route that has its own shape for errors.
func (s *Server) Refuse(r *http.Request, err error) *Error {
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
	if refusal.Code == codeQueueFull.name || refusal.Code == codeQueueTimeout.name {
		s.history.add(tenant, sample{Rejected: 1})
	}
	attrs := []any{"reason", refusal.Code, "route", r.Pattern, "tenant", tenant, "client", s.address.client(r)}
	if level > slog.LevelInfo && !slices.Contains(aboutPages, refusal.Code) {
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
