// Package browserbase is a dialect: the routes of that product's API by which its SDK makes a session before it connects.
//
// Such a session is a [booking]: checked options, in the memory of the node that took them. Its id and its addresses lead
// any node there. The first socket has it admitted like any other session, and it never has a second browser.
// A context is a cookie jar, or a profile. Nothing else is stored.
package browserbase

import (
	"net/http"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/devtools"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/jar"
	"github.com/browserpool/browserpool/proxy/internal/liveview"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const keyHeader = "X-BB-API-Key"

type dialect struct {
	*devtools.Door
	jars     *jar.Jars
	views    *liveview.Views
	bookings bookings
	calls    fleet.Question[answer]
	lists    fleet.Question[[]description]
	writers  fleet.Question[struct{}]
	copies   fleet.Question[fleet.Receipt]
}

// Add adds the routes under /v1.
func Add(n *node.Node, door *devtools.Door, jars *jar.Jars) {
	d := &dialect{Door: door, jars: jars, views: liveview.NewViews(n)}
	n.Tenants.Watch(func([]string) { d.bookings.endOrphans() })
	d.addSessions()
	d.addContexts()
	d.addExtensions()
	d.addSockets()
	d.addLiveView()
	n.Fleet.Handle("POST "+keepPath+"{name}", d.serveKeep)
	d.handle("/v1/", func(_ http.ResponseWriter, r *http.Request, _ string) error {
		return fault.NotFound.Errorf("%.10s %.100s is not served: of Browserbase's API, browserpool has sessions (create, retrieve, list, update, debug) "+
			"and contexts (create, retrieve, delete). Logs and videos are under /records, and files under /sessions/ID/files", r.Method, r.URL.Path)
	})
	d.handle("/v1", func(http.ResponseWriter, *http.Request, string) error { // or the router would redirect it for ever
		return fault.NotFound.Errorf("/v1 is not served; the SDK's base URL is this server's address, with no path")
	})
}

// handle adds a route that takes the access token as the SDK sends it, and refuses in a shape that the SDK shows.
func (d *dialect) handle(pattern string, handler web.HandlerFunc) {
	checked := d.Web.Checked(handler)
	d.Web.HandleOpen(pattern, func(w http.ResponseWriter, r *http.Request, _ string) error {
		if key := r.Header.Get(keyHeader); key != "" {
			r = r.Clone(r.Context())
			r.Header.Set("Authorization", "Bearer "+key)
		}
		err := checked(w, r, "")
		if err == nil {
			return nil
		}
		if fault.Unauthorized.Is(err) {
			err = fault.Unauthorized.Errorf("the header %s has no access token of this server; set BROWSERBASE_API_KEY to one", keyHeader)
		}
		refusal := d.Web.Refuse(r, err)
		if refusal.Status == http.StatusConflict || refusal.Status == http.StatusInsufficientStorage {
			w.Header().Set("X-Should-Retry", "false") // the SDK takes these for passing troubles
		}
		web.Advise(w, refusal, "Bearer")
		web.WriteJSON(w, refusal.Status, struct {
			StatusCode int    `json:"statusCode"`
			Error      string `json:"error"`
			Code       string `json:"code"`
			Message    string `json:"message"`
		}{refusal.Status, http.StatusText(refusal.Status), refusal.Code, refusal.Message})
		return nil
	})
}
