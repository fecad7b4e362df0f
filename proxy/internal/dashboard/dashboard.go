// Package dashboard is the operators' page: its files, the state that it shows, and its live views.
package dashboard

import (
	"context"
	"net/http"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/history"
	"github.com/browserpool/browserpool/proxy/internal/liveview"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/ops"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// recheckInterval is how long a live view outlasts its viewer's right to it.
const recheckInterval = 2 * time.Second

type dashboard struct {
	*node.Node
	ops     *ops.Ops
	history *history.History
	views   *liveview.Views
	share   fleet.Question[share]
}

// Add adds the dashboard's routes.
func Add(n *node.Node, operators *ops.Ops, past *history.History) {
	d := &dashboard{Node: n, ops: operators, history: past, views: liveview.NewViews(n)}
	d.share = fleet.Offer(n.Fleet, "GET /dashboard", d.localShare)
	n.Web.HandleOpen("GET /dashboard", servePage)
	n.Web.HandleOpen("GET /dashboard/assets/{file...}", func(w http.ResponseWriter, r *http.Request, _ string) error {
		if !Serve(w, r, r.PathValue("file")) {
			return fault.NotFound.Errorf("the dashboard has no file %.100q; open /dashboard", r.PathValue("file"))
		}
		return nil
	})
	n.Web.Handle("GET /dashboard/state", d.serveState)
	n.Web.HandleOpen("GET /dashboard/sessions/{name}/live", d.serveLive)
}

// servePage first drops a trailing slash, which would upset the page's
// relative addresses, and any query, which may hold an access token. The redirect
// is relative too, so that it holds behind a prefix.
func servePage(w http.ResponseWriter, r *http.Request, _ string) error {
	path, _, hasQuery := strings.Cut(r.RequestURI, "?")
	switch {
	case strings.HasSuffix(path, "/"):
		w.Header().Set("Location", "../dashboard")
	case hasQuery:
		w.Header().Set("Location", "dashboard")
	default:
		Serve(w, r, "index.html")
		return nil
	}
	w.WriteHeader(http.StatusSeeOther)
	return nil
}

func (d *dashboard) serveLive(w http.ResponseWriter, r *http.Request, _ string) error {
	r = web.WithOfferedToken(r)
	viewer, tenant, err := d.checkViewer(r)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithCancelCause(r.Context())
	defer cancel(nil)
	d.Work.Go(func() { cancel(contain.Run(d.Log, func() error { return d.awaitLostRight(ctx, r) })) })
	return d.views.Serve(ctx, w, r, liveview.Viewer{
		Session: session.Key{Tenant: tenant, Name: r.PathValue("name")},
		Log:     d.Log.With("session", r.PathValue("name"), "tenant", tenant, "viewer", viewer),
	})
}

// checkViewer returns who asks, and whose session they ask for.
func (d *dashboard) checkViewer(r *http.Request) (viewer, tenant string, err error) {
	if viewer, err = d.Web.Check(r); err == nil {
		tenant, err = d.Web.Subject(r, viewer)
	}
	return viewer, tenant, err
}

// awaitLostRight returns when ctx ends, or a reload has taken the viewer's right away.
func (d *dashboard) awaitLostRight(ctx context.Context, r *http.Request) (err error) {
	for err == nil && wait.Sleep(ctx, recheckInterval) == nil {
		_, _, err = d.checkViewer(r)
	}
	return err
}
