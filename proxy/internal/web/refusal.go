package web

import (
	"errors"
	"log/slog"
	"net/http"

	"github.com/browserpool/browserpool/internal/disk"
	"github.com/browserpool/browserpool/internal/fault"
)

// retryAfter is the Retry-After, in seconds, of every 429 and 503.
const retryAfter = "5"

// Refuse counts and logs err, and returns what the caller may be told of it. That is done for every
// error that a [HandlerFunc] returns, so call it only on a route that has its own shape for errors.
func (t *Router) Refuse(r *http.Request, err error) *fault.Error {
	level := slog.LevelInfo
	refusal, known := errors.AsType[*fault.Error](err)
	switch {
	case !known && r.Context().Err() != nil:
		return fault.SessionEnded.Errorf("the caller left before the answer was ready")
	case !known && disk.IsFull(err):
		level = slog.LevelWarn
		refusal = fault.StorageFull.Errorf("%v", disk.Explain(err))
	case !known:
		level = slog.LevelError
		refusal = fault.Internal.Errorf("the server failed; its log has the cause")
	case refusal.Code == fault.NotFound.Name:
		level = slog.LevelDebug
	case refusal.Status >= http.StatusTooManyRequests:
		level = slog.LevelWarn
	}
	tenant := t.Caller(r)
	t.cfg.Refused(tenant, refusal.Code)
	attrs := []any{"reason", refusal.Code, "route", r.Pattern, "tenant", tenant, "client", t.Client(r)}
	if level > slog.LevelInfo && !fault.QuotesPage(refusal) {
		// The other sentences may quote the request, and a misplaced access token with it.
		attrs = append(attrs, "error", err.Error())
	}
	t.log.Log(r.Context(), level, "request refused", attrs...)
	return refusal
}

// A Refusal is the body of an answer that refuses.
type Refusal struct {
	Error  *fault.Error `json:"error"`
	Socket string       `json:"webSocketDebuggerUrl,omitempty"` // on discovery's routes only
}

// Write answers with the refusal, and neither counts nor logs it.
func (body Refusal) Write(w http.ResponseWriter) {
	Advise(w, body.Error, "Bearer")
	WriteJSON(w, body.Error.Status, body)
}

// Advise sets the header that goes with a refusal: when to retry, or by which scheme to send an access token.
func Advise(w http.ResponseWriter, refusal *fault.Error, scheme string) {
	switch refusal.Status {
	case http.StatusUnauthorized:
		w.Header().Set("WWW-Authenticate", scheme+` realm="browserpool"`)
	case http.StatusTooManyRequests, http.StatusServiceUnavailable:
		w.Header().Set("Retry-After", retryAfter)
	}
}
