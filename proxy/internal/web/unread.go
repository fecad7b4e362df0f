package web

import (
	"io"
	"net/http"
	"time"
)

// hearOutTime is how long the rest of a body is read for, once its request has an answer.
const hearOutTime = 2 * time.Second

// hearOut reads what a route has left of a body. A connection that is closed with some unread is reset, and a caller
// who is still sending would see that in place of the refusal. One who waits to be told to continue is answered at once.
func hearOut(w http.ResponseWriter, r *http.Request, body io.Reader) {
	if r.ContentLength == 0 || r.ProtoMajor != 1 || r.Context().Err() != nil || r.Header.Get("Expect") != "" || r.Header.Get("Upgrade") != "" {
		return
	}
	if http.NewResponseController(w).SetReadDeadline(time.Now().Add(hearOutTime)) == nil {
		_, _ = io.Copy(io.Discard, body) // the answer is sent either way
	}
}
