// Package node is what doors and features are plugged into. Each has an Add function that takes a [Node].
package node

import (
	"cmp"
	"context"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/seal"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/tenant"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// A Node is the parts that every door and feature may use.
type Node struct {
	Name      string
	HostFiles bool // sessions may use file: URLs and the host's paths
	Keys      seal.Keys

	Sessions *session.Core
	Web      *web.Router
	Fleet    *fleet.Fleet
	Tenants  *tenant.Roster
	Limiter  *limiter.Limiter
	Pool     *pool.Pool
	Log      *slog.Logger
	Metrics  *prometheus.Registry

	// ParseOptions reads a connection's query, in any dialect.
	ParseOptions func(url.Values) (session.Options, error)
	// Work is what the node waits for as it stops, after its sessions. net/http does not wait for hijacked connections.
	Work sync.WaitGroup
	// Checks are what /health asks besides the limiter and the pool. They are added before the node serves.
	Checks []Check
}

// A Check names an anomaly. Find returns its detail, or nil, and never blocks.
type Check struct {
	Name string
	Find func() error
}

// Reseal brings a feature's stored things under the current key, while the node serves.
func (n *Node) Reseal(what string, pass func(context.Context, *seal.Tally)) {
	r := &seal.Resealer{Keys: n.Keys, What: what, Pass: pass}
	n.Checks = append(n.Checks, Check{seal.Anomaly, r.MissingKey})
	n.Work.Go(func() { r.Run(n.Sessions.Closing(), n.Log) })
}

// Attach returns an onlooker's hold on a running session, on whichever node it is. The caller must Close it.
func (n *Node) Attach(ctx context.Context, key session.Key) (*session.Session, error) {
	request := session.Request{Options: session.Options{Tenant: key.Tenant, Name: key.Name}, Site: n.Web.SiteFrom(ctx)}
	return n.Sessions.Attach(ctx, request, n.Locate)
}

// Site is where to send a person: the address by which the session's opener, or else the request that ctx comes
// from, knows the fleet. With neither, it is the external URL, or else the address that this node advertises.
func (n *Node) Site(ctx context.Context, openers string) string {
	if site := cmp.Or(openers, n.Web.SiteFrom(ctx), n.Web.ExternalSite()); site != "" {
		return site
	}
	self, _, _ := n.Fleet.Find(ctx, fleet.Named(n.Name)) // a link with no site is still of use to who knows it
	return self.Address
}

// AtSession adds a route whose pattern has a session's {name}. Its handler runs on the node that has the session.
func (n *Node) AtSession(pattern string, handler func(http.ResponseWriter, *http.Request, session.Key) error) {
	n.at(pattern, n.Locate, handler)
}

// AtName is AtSession for a route that serves parked sessions too. If no node has the session, its handler runs here.
func (n *Node) AtName(pattern string, handler func(http.ResponseWriter, *http.Request, session.Key) error) {
	n.at(pattern, func(ctx context.Context, key session.Key) (fleet.Peer, error) {
		owner, err := n.Locate(ctx, key)
		if fault.NotFound.Is(err) {
			return n.Fleet.Self, nil
		}
		return owner, err
	}, handler)
}

func (n *Node) at(pattern string, locate func(context.Context, session.Key) (fleet.Peer, error), handler func(http.ResponseWriter, *http.Request, session.Key) error) {
	where := func(r *http.Request, caller string) (owner fleet.Peer, tenant string, err error) {
		if tenant, err = n.Web.Subject(r, caller); err == nil {
			owner, err = locate(r.Context(), session.Key{Tenant: tenant, Name: r.PathValue("name")})
		}
		return owner, tenant, err
	}
	n.Fleet.At(n.Web.Handle, pattern, where, func(w http.ResponseWriter, r *http.Request, tenant string) error {
		return handler(w, r, session.Key{Tenant: tenant, Name: r.PathValue("name")})
	})
}

// Locate returns the node that hosts a session, or else the one on which it waits.
func (n *Node) Locate(ctx context.Context, key session.Key) (fleet.Peer, error) {
	if n.Sessions.Running(key) != nil {
		return n.Fleet.Self, nil
	}
	ctx, cancel := context.WithTimeout(ctx, fleet.StatusTimeout)
	defer cancel()
	held, found, err := n.Limiter.Locate(ctx, key.Tenant, key.Name)
	if found {
		return fleet.Peer{Name: held.Node, Address: held.Address}, nil
	}
	if slices.ContainsFunc(n.Sessions.Waiters(), func(s *session.Session) bool { return s.Key() == key }) {
		return n.Fleet.Self, nil
	}
	var waiters []limiter.Waiter
	if err == nil {
		waiters, err = n.Limiter.Waiters(ctx)
	}
	if err != nil {
		return fleet.Peer{}, fleet.Unknown(err)
	}
	for _, waiter := range waiters {
		if waiter.Tenant == key.Tenant && waiter.Name == key.Name {
			if peer, found, err := n.Fleet.Find(ctx, fleet.Named(waiter.Node)); found || err != nil {
				return peer, err
			}
		}
	}
	return fleet.Peer{}, session.NotFound(key)
}
