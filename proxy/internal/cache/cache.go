// Package cache is the feature by which a tenant's private sessions share scripts, styles, fonts, images and wasm.
//
// Chrome does all the fetching, through the session's own proxy and TLS. The cache answers a paused request from its
// store, or lets it go and listens. It stores an answer only once it has heard all of: what was sent on the wire, what
// came back on it, that the page got just that, and that the body ended well. When in doubt, it stands aside.
package cache

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/internal/chromeflag"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/localhost"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

type feature struct {
	*node.Node
	store   *store
	metrics *metrics
	empty   fleet.Question[amount]
}

// Add adds the feature, with a store of that many bytes. With none, a session that asks for it is refused.
func Add(n *node.Node, bytes int64) {
	f := &feature{Node: n, store: newStore(bytes)}
	f.metrics = newMetrics(n.Metrics, f.store)
	n.Tenants.Watch(func(names []string) {
		f.store.keepOnly(names)
		for _, name := range names {
			f.metrics.of(name)
		}
	})
	n.Sessions.Add(session.Feature{Check: f.check, Enter: f.enter})
	f.empty = fleet.Offer(n.Fleet, "DELETE /cache", func(_ context.Context, asked url.Values) (amount, error) {
		return f.store.empty(asked.Get(web.TenantParameter)), nil
	})
	n.Web.Handle("DELETE /cache", f.emptyAll)
}

func (f *feature) check(t *session.Terms) error {
	if t.Cache != session.SharedCache {
		return nil
	}
	return f.obstacle(t)
}

// obstacle returns why a session cannot have the cache, or nil.
func (f *feature) obstacle(t *session.Terms) error {
	switch {
	case f.store.limit == 0:
		return fault.ForbiddenOption.Errorf(`this server has no shared cache; leave out option "cache", or raise --cache-size`)
	case t.Profile != "":
		return fault.BadOption.Errorf(`a profile has a lasting cache of its own, and cannot share another; leave out cache=shared`)
	case len(t.Extensions) > 0:
		return fault.BadOption.Errorf(`cache=shared and option "extension" don't go together, since an extension can change requests unseen; leave one out`)
	}
	return nil
}

// enter takes the tenant's default here, on the host, so that the default keeps no node from hosting.
func (f *feature) enter(_ context.Context, h *session.Hosted, request *pool.Request) (session.Part, error) {
	owner, _ := f.Tenants.Get(h.Tenant)
	if wanted := h.Cache == session.SharedCache || h.Cache == "" && owner.SharedCache; !wanted || f.obstacle(&h.Terms) != nil {
		return session.Part{}, nil
	}
	l := newListener(f.store, f.metrics.of(h.Tenant), routeOf(&h.Terms, request.Egress, f.Pool.Args()), h.Guard())
	request.Session.Traffic = l.hook()
	return session.Part{Release: l.close}, nil
}

// routeOf is for terms that have been checked.
func routeOf(t *session.Terms, egress pool.Egress, nodeArgs []string) route {
	r := route{tenant: t.Tenant, egress: egress}
	r.clientPorts, _ = localhost.ParsePorts(t.Localhost)
	upstream := t.ProxyServer
	if t.Proxy != nil {
		upstream = t.Proxy.String()
	} else if proxies, err := chromeflag.ParseProxyServer(upstream); err == nil {
		r.viaClient = len(proxies.LoopbackPorts()) > 0
	}
	hasFlag := func(about string) bool {
		return slices.ContainsFunc(slices.Concat(nodeArgs, t.ChromeArgs), func(arg string) bool { return strings.Contains(arg, about) })
	}
	r.proxied, r.ignoresCerts = upstream != "" || hasFlag("proxy"), t.IgnoreCertificateErrors || hasFlag("certificate")
	sorted := func(list []string) []string { return slices.Compact(slices.Sorted(slices.Values(list))) }
	r.id = fmt.Sprintf("%q %t %q %q %q", upstream, egress.PublicOnly, sorted(egress.Allow), sorted(egress.Deny), t.ChromeArgs)
	return r
}

// emptyAll fails unless every node that has a cache has answered. Those that have stay emptied.
func (f *feature) emptyAll(w http.ResponseWriter, r *http.Request, caller string) error {
	tenant, err := f.Web.Subject(r, caller)
	if err != nil {
		return err
	}
	if _, known := f.Tenants.Get(tenant); !known {
		return fault.NotFound.Errorf("there is no tenant named %.64q", tenant)
	}
	all, err := f.Fleet.Status(r.Context())
	nodes := slices.DeleteFunc(slices.Clone(all.Nodes), func(n limiter.NodeStatus) bool { return n.Earlier })
	amounts, failures := f.empty.AskAll(r.Context(), f.Fleet.WithSelf(nodes), fleet.ForTenant(tenant))
	if err := cmp.Or(err, errors.Join(failures...)); err != nil {
		f.Log.Warn("cannot empty a node's cache", "error", err)
		return fault.NotReady.Errorf("not every node could be told to empty its cache; try again")
	}
	var total amount
	for _, a := range amounts {
		total.Entries, total.Bytes = total.Entries+a.Entries, total.Bytes+a.Bytes
	}
	f.Log.Info("cache emptied", "tenant", tenant, "entries", total.Entries)
	web.WriteJSON(w, http.StatusOK, total)
	return nil
}
