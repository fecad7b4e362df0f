package handoff

import (
	"net/http"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/dashboard"
	"github.com/browserpool/browserpool/proxy/internal/link"
	"github.com/browserpool/browserpool/proxy/internal/liveview"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// errDeadLink is the same for a link that has ended and one that never was.
var errDeadLink = fault.HandoffEnded.Errorf("this link has expired or has been used; ask whoever sent it for a new one")

// addLinks adds the routes for the person who has a link. They take its secret, and no access token.
func (f *Handoffs) addLinks() {
	f.Web.HandleOpen("GET /handoff", func(w http.ResponseWriter, r *http.Request, _ string) error {
		if path, _, _ := strings.Cut(r.RequestURI, "?"); strings.HasSuffix(path, "/") {
			w.Header().Set("Location", "../handoff") // the page's addresses are relative
			w.WriteHeader(http.StatusSeeOther)
		} else {
			dashboard.Serve(w, r, "handoff.html")
		}
		return nil
	})
	f.Web.HandleOpen("GET /handoff/assets/{file...}", func(w http.ResponseWriter, r *http.Request, _ string) error {
		if !dashboard.Serve(w, r, r.PathValue("file")) {
			return fault.NotFound.Errorf("there is no file %.100q; open the link as it was sent", r.PathValue("file"))
		}
		return nil
	})
	f.handleAtLink("GET /handoff/state", func(w http.ResponseWriter, _ *http.Request, o *loan) error {
		web.WriteJSON(w, http.StatusOK, struct {
			Note        string  `json:"note"`
			SecondsLeft float64 `json:"secondsLeft"` // the person's clock may be wrong
		}{o.note, web.Seconds(time.Until(o.expires))})
		return nil
	})
	f.handleAtLink("POST /handoff/back", func(w http.ResponseWriter, _ *http.Request, o *loan) error {
		if o.end(handedBack); o.state() != handedBack {
			return errDeadLink
		}
		w.WriteHeader(http.StatusNoContent)
		return nil
	})
	f.handleAtLink("GET /handoff/live", func(w http.ResponseWriter, r *http.Request, o *loan) error {
		return f.views.Serve(o.ctx, w, r, liveview.Viewer{Session: o.hosted.Key(), Log: o.hosted.Log.With("viewer", "handoff"), Guest: true, Lent: true})
	})
}

// handleAtLink adds a route that runs on the node of the open handoff whose secret the caller has.
func (f *Handoffs) handleAtLink(pattern string, handler func(http.ResponseWriter, *http.Request, *loan) error) {
	link.Handle(f.Node, pattern, errDeadLink, func(w http.ResponseWriter, r *http.Request, visitor link.Visitor) error {
		for _, h := range f.Sessions.Hosted() {
			if o := f.loans.Of(h).get(); o != nil && visitor.Has(o.secret) && o.ctx.Err() == nil {
				return handler(w, r, o)
			}
		}
		return errDeadLink
	})
}
