package proxy

import (
	"errors"
	"log/slog"
	"net/http"

	"github.com/browserpool/browserpool/internal/fault"
)

// retryAfter is the Retry-After, in seconds, of every 429 and 503.
const retryAfter = "5"

// Error is a refusal as its caller sees it: an HTTP status, a stable code and a sentence.
type Error = fault.Error

var errDraining = fault.Draining.Errorf("this node is shutting down; connect again to reach another")

// Refuse counts and logs err, and returns what the caller may be told of it. That is done for every
// error that a [HandlerFunc] returns, so call it only on a route that has its own shape for errors.
func (s *Server) Refuse(r *http.Request, err error) *Error {
	level := slog.LevelInfo
	refusal, known := errors.AsType[*Error](err)
	switch {
	case !known && r.Context().Err() != nil:
		return fault.SessionEnded.Errorf("the caller left before the answer was ready")
	case !known:
		level = slog.LevelError
		refusal = fault.Internal.Errorf("the server failed; its log has the cause")
	case refusal.Code == fault.NotFound.Name:
		level = slog.LevelDebug
	case refusal.Status >= http.StatusTooManyRequests:
		level = slog.LevelWarn
	}
	tenant := s.access.caller(r)
	s.metrics.refusals.WithLabelValues(refusal.Code, tenant).Inc()
	if refusal.Code == fault.QueueFull.Name || refusal.Code == fault.QueueTimeout.Name {
		s.history.add(tenant, sample{Rejected: 1})
	}
	attrs := []any{"reason", refusal.Code, "route", r.Pattern, "tenant", tenant, "client", s.address.client(r)}
	if level > slog.LevelInfo && !fault.QuotesPage(refusal) {
		// The other sentences may quote the request, and a misplaced access token with it.
		attrs = append(attrs, "error", err.Error())
	}
	s.log.Log(r.Context(), level, "request refused", attrs...)
	return refusal
}

func writeError(w http.ResponseWriter, e *Error, socketURL string) {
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
