package browserbase

import (
	"context"
	"io"
	"net/http"
	"sync"

	"github.com/browserpool/browserpool/proxy/internal/session"
)

const keepPath = "/browserbase/keep/"

// keep stops a session's idle clock, on whichever node it is, until done is called.
func (d *dialect) keep(s *session.Session) (done func()) {
	if h := s.Hosted(); h != nil {
		return h.Keep()
	}
	ctx, cancel := context.WithCancel(s.Context())
	var calling sync.WaitGroup
	calling.Go(s.Guard().Func(func() {
		body, err := d.Fleet.Call(ctx, s.Node(), s.Tenant, http.MethodPost, keepPath+s.Name, nil)
		if err == nil {
			defer body.Close()
			_, err = io.Copy(io.Discard, body)
		}
		if err != nil && ctx.Err() == nil {
			s.Log.Warn("the session's host does not keep it, so its idle timeout applies", "error", err)
		}
	}))
	return func() { cancel(); calling.Wait() }
}

// serveKeep keeps a session for as long as the request lasts, so a node that dies lets go.
func (d *dialect) serveKeep(w http.ResponseWriter, r *http.Request, tenant string) error {
	key := session.Key{Tenant: tenant, Name: r.PathValue("name")}
	h := d.Sessions.Running(key)
	if h == nil {
		return session.NotFound(key)
	}
	defer h.Keep()()
	_ = http.NewResponseController(w).Flush() // this fails only when the caller has left
	select {
	case <-r.Context().Done():
	case <-h.Context().Done():
	}
	return nil
}
