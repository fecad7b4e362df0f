package browserbase

import (
	"net/http"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/dashboard"
	"github.com/browserpool/browserpool/proxy/internal/held"
	"github.com/browserpool/browserpool/proxy/internal/link"
	"github.com/browserpool/browserpool/proxy/internal/liveview"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// livePath is the page. Its ticket is the address's fragment, which browsers do not send and so proxies do not log.
const livePath = "/v1/live"

func (d *dialect) addLiveView() {
	d.Web.HandleOpen("GET "+livePath, func(w http.ResponseWriter, r *http.Request, _ string) error {
		dashboard.ServeEmbeddable(w, r, "embedded.html")
		return nil
	})
	link.Handle(d.Node, "GET "+livePath+"/state", errDeadLink, func(w http.ResponseWriter, _ *http.Request, visitor link.Visitor) error {
		b, _, err := d.bookings.admit(visitor, toView)
		if err == nil {
			web.WriteJSON(w, http.StatusOK, struct {
				Status string `json:"status"`
			}{b.describe().Status})
		}
		return err
	})
	link.HandlePatiently(d.Node, "GET "+livePath+"/socket", errDeadLink, d.serveViewer)
}

// serveViewer starts a session that has no client yet, since a person may have come to log in to its context.
func (d *dialect) serveViewer(w http.ResponseWriter, r *http.Request, visitor link.Visitor) error {
	b, _, err := d.bookings.admit(visitor, toView)
	if err == nil {
		err = held.Check(r)
	}
	if err != nil {
		return err
	}
	v, err := b.enter(r.Context(), b.requestOf(visitor), false)
	if err != nil {
		d.views.Refuse(w, r, err)
		return nil
	}
	defer v.leave(fault.EndClientLeft)
	return d.views.Serve(b.ctx, w, r, liveview.Viewer{Session: b.sessionKey(), Log: v.session.Log.With("viewer", "link"), Guest: true})
}
