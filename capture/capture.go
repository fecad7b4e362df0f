// Package capture does a browser's work for callers who don't speak CDP.
//
// It is an ordinary client of a [proxy.Server]: each piece of work opens a
// session, and so queues, is confined and is counted like any other.
package capture

import (
	"cmp"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/browserpool/browserpool/capture/internal/api"
	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/querystring"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy"
)

const defaultTimeout = 2 * time.Minute

// Config holds a Service's settings.
type Config struct {
	// Egress is where pages may connect, within their tenant's own policy. Nil means public
	// addresses, or any for a caller on this machine. Link-local ones are refused in any case.
	// A tenant's [proxy.Tenant.CaptureEgress] takes its place.
	Egress *pool.Egress
	// Loopback says that the server listens on loopback alone, and has no public address.
	Loopback bool
	// Timeout is the longest that one request may hold its session. Zero means two minutes.
	Timeout time.Duration
	// Version is the program's, for the OpenAPI document.
	Version string
}

// A Service serves capture's routes.
type Service struct {
	cfg    Config
	server *proxy.Server
	engine *engine.Engine
	routes *api.Routes
	calls  calls // of MCP
	log    *slog.Logger
}

// New adds the routes for rendering, /openapi.json and /docs to a server that is not yet running.
func New(cfg Config, server *proxy.Server, log *slog.Logger) *Service {
	s := &Service{
		cfg: cfg, server: server, log: log,
		engine: &engine.Engine{Open: server.Open, Timeout: cmp.Or(cfg.Timeout, defaultTimeout)},
		routes: api.New(server, cfg.Version),
	}
	s.addRenders()
	return s
}

// options returns the checked options of r's session: those in its query, apart from the
// parameters named in own, with its tenant and egress policy.
func (s *Service) options(r *http.Request, tenant string, own ...string) (proxy.Options, error) {
	query, err := querystring.Parse(r.URL.RawQuery)
	if err != nil {
		return proxy.Options{}, err
	}
	for _, name := range own {
		query.Del(name)
	}
	options, err := proxy.ParseOptions(query)
	if err != nil {
		return options, err
	}
	if len(options.Localhost) > 0 {
		return options, fault.BadOption.Errorf(`option "localhost" needs a client that stays connected; leave it out`)
	}
	options.Tenant, options.Egress = tenant, s.egress(r, tenant)
	return options, s.server.Check(options)
}

// egress returns what the pages of r's work are held to.
func (s *Service) egress(r *http.Request, tenant string) pool.Egress {
	return s.egressUnder(s.chosenEgress(tenant), r)
}

func (s *Service) egressUnder(chosen *pool.Egress, r *http.Request) pool.Egress {
	policy := pool.Egress{PublicOnly: !s.cfg.Loopback || s.server.NeedsToken() || !isLocal(r)}
	if chosen != nil {
		policy = *chosen
	}
	return policy.NeverLinkLocal()
}

// chosenEgress returns the policy that the operator has set for a tenant, or else for the server, or else nil.
func (s *Service) chosenEgress(tenant string) *pool.Egress {
	return cmp.Or(s.server.CaptureEgressOf(tenant), s.cfg.Egress)
}

// isLocal reports whether r is plainly from someone at this machine, and not passed on for a stranger.
func isLocal(r *http.Request) bool {
	for name := range r.Header {
		if strings.HasPrefix(name, "X-Forwarded-") || slices.Contains([]string{"Forwarded", "Via", "X-Real-Ip"}, name) {
			return false
		}
	}
	host := (&url.URL{Host: r.Host}).Hostname()
	peer, _ := netip.ParseAddrPort(r.RemoteAddr)
	return peer.Addr().IsLoopback() && (strings.EqualFold(host, "localhost") || net.ParseIP(host).IsLoopback())
}
