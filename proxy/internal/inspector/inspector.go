// Package inspector opens Chrome DevTools on a session's page: the front end that the host's Chrome carries, and a link for it to join by.
//
// The front end shows what untrusted pages say. So it runs in a sandbox, with an origin of its own, and has no secret but that link.
package inspector

import (
	"context"
	"net/http"
	"net/url"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/join"
	"github.com/browserpool/browserpool/proxy/internal/link"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

var errDeadLink = fault.LinkEnded.Errorf("this address of DevTools is out of date; choose Inspect in the dashboard again")

type inspector struct {
	*node.Node
	links   *join.Links
	files   frontEnd
	opening node.JoinQuestion[opened]
}

// opened is all that a browser needs of a session's host.
type opened struct {
	Pass string    `json:"pass"`
	Link join.Link `json:"link"`
}

// Add adds the feature's routes.
func Add(n *node.Node, links *join.Links) {
	i := &inspector{Node: n, links: links, files: frontEnd{node: n}}
	i.opening = node.OfferToJoiners(n, "POST /inspect", i.open)
	n.Web.Handle("POST /sessions/{name}/inspect", i.serveAddress)
	link.Handle(n, "GET /inspector/{secret}/{file...}", errDeadLink, func(w http.ResponseWriter, r *http.Request, visitor link.Visitor) error {
		if pass := i.files.currentPass(); pass == "" || !visitor.Has(pass) {
			return errDeadLink
		}
		return i.files.serve(w, r)
	})
	n.AtSession("GET /sessions/{name}/devtools/{file...}", func(w http.ResponseWriter, r *http.Request, key session.Key) error {
		if n.Sessions.Running(key) == nil {
			return n.Sessions.NotRunning(key)
		}
		return i.files.serve(w, r)
	})
}

func (i *inspector) open(ctx context.Context, h *session.Hosted, _ url.Values) (o opened, err error) {
	if _, err = i.files.get(ctx, entry); err == nil {
		o.Pass = i.files.currentPass()
		o.Link, err = i.links.MakeHere(h, join.DefaultTTL)
	}
	return o, err
}

// serveAddress puts the link in a fragment, which browsers do not send. host.js takes it from there.
func (i *inspector) serveAddress(w http.ResponseWriter, r *http.Request, caller string) error {
	tenant, err := i.Web.Subject(r, caller)
	if err != nil {
		return err
	}
	page := r.URL.Query().Get("page")
	if page == "" {
		return fault.BadOption.Errorf("say which page to inspect; add page=ID, with an id from /json/list?session=NAME&join=true")
	}
	o, err := i.opening.Ask(r.Context(), session.Key{Tenant: tenant, Name: r.PathValue("name")}, nil)
	if err != nil {
		return err
	}
	path := "/inspector/" + o.Pass + "/" + entry + "?ws=session#" + url.Values{"page": {page}, "link": {o.Link.Secret}}.Encode()
	web.WriteJSON(w, http.StatusCreated, struct {
		URL       string    `json:"url"`
		Path      string    `json:"path"`
		ExpiresAt time.Time `json:"expiresAt"`
	}{i.Web.SiteOf(r) + path, path, o.Link.Expires.UTC().Truncate(time.Millisecond)})
	return nil
}
