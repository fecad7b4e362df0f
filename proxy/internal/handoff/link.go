package handoff

import (
	"crypto/subtle"
	"net/http"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/proxy/internal/dashboard"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/liveview"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// secretHeader carries a link's secret from one node to another.
const secretHeader = "Browserpool-Handoff"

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
		return f.views.Serve(o.ctx, w, r, liveview.Viewer{Session: o.hosted.Key(), Log: o.hosted.Log.With("viewer", "handoff"), Guest: true})
	})
}

// handleAtLink adds a route that runs on the node of the open handoff whose secret the caller has.
func (f *Handoffs) handleAtLink(pattern string, handler func(http.ResponseWriter, *http.Request, *loan) error) {
	f.Fleet.At(f.Web.HandleOpen, pattern, f.locateLink, func(w http.ResponseWriter, r *http.Request, _ string) error {
		secret := []byte(r.Header.Get(secretHeader))
		for _, h := range f.Sessions.Hosted() {
			if o := f.loans.Of(h).get(); o != nil && subtle.ConstantTimeCompare(secret, []byte(o.secret)) == 1 && o.ctx.Err() == nil {
				return handler(w, r, o)
			}
		}
		return errDeadLink
	})
}

// locateLink also moves the secret to its own header, since a caller's credentials are not forwarded.
func (f *Handoffs) locateLink(r *http.Request, _ string) (fleet.Peer, string, error) {
	secret := strings.TrimPrefix(web.WithOfferedToken(r).Header.Get("Authorization"), "Bearer ")
	r.Header.Set(secretHeader, secret)
	if strings.HasPrefix(secret, tagOf(f.Name)) {
		return f.Fleet.Self, "", nil
	}
	peer, found, err := f.Fleet.Find(r.Context(), func(node limiter.NodeStatus) bool { return strings.HasPrefix(secret, tagOf(node.Name)) })
	if err != nil {
		err = fault.NotReady.Errorf("the server cannot look this link up just now; try again in a moment")
	} else if !found {
		err = errDeadLink
	}
	return peer, "", err
}
