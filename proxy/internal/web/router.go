// Package web is a node's HTTP routes: who may call them, by which address, and how a caller is refused.
package web

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/querystring"
	"github.com/browserpool/browserpool/proxy/internal/tenant"
)

// MaxHeaderBytes bounds a request's head, and whatever else should be as small.
const MaxHeaderBytes = 64 << 10

// Config holds a Router's settings.
type Config struct {
	AllowedOrigins, AllowedHosts []string
	ExternalURL                  *url.URL
	TrustedProxies               []netip.Prefix
	// HasAdmin says that operators' routes have a listener of their own, from [AdminListener].
	HasAdmin bool
	// Refused is told of each refusal.
	Refused func(tenant, code string)
}

// A Router is a node's routes.
type Router struct {
	address
	cfg            Config
	tenants        *tenant.Roster
	log            *slog.Logger
	origins, hosts []string
	routes         *http.ServeMux
}

// New returns a Router with no routes.
func New(cfg Config, tenants *tenant.Roster, log *slog.Logger) *Router {
	t := &Router{
		address: address{cfg.ExternalURL, cfg.TrustedProxies}, cfg: cfg, tenants: tenants, log: log,
		hosts: []string{"localhost"}, routes: http.NewServeMux(),
	}
	for _, origin := range cfg.AllowedOrigins {
		t.origins = append(t.origins, canonicalOrigin(origin))
	}
	for _, host := range cfg.AllowedHosts {
		t.hosts = append(t.hosts, hostName(host))
	}
	if cfg.ExternalURL != nil {
		t.hosts = append(t.hosts, hostName(cfg.ExternalURL.Host))
	}
	t.HandleOpen(noRoute, t.serveNoRoute)
	return t
}

// A HandlerFunc serves a request that has passed the access checks, on behalf
// of the named tenant. It either writes a response or returns an error: a
// refusal is shown to the caller, and any other is logged and answered with 500.
type HandlerFunc func(w http.ResponseWriter, r *http.Request, tenant string) error

// Handle adds a route behind the access checks. The pattern is an [http.ServeMux]'s.
func (t *Router) Handle(pattern string, handler HandlerFunc) {
	t.HandleOpen(pattern, t.Checked(handler))
}

// HandleAdmin adds a route that tells of the whole server.
func (t *Router) HandleAdmin(pattern string, handler HandlerFunc) {
	t.Handle(pattern, func(w http.ResponseWriter, r *http.Request, tenant string) error {
		if !t.tenants.IsAdmin(tenant) {
			return fault.ForbiddenRole.Errorf("%s is for admins; use the access token of a tenant with role: admin", r.URL.Path)
		}
		return handler(w, r, tenant)
	})
}

// HandleOpen adds a route that anybody may call. Its handler is given no tenant.
func (t *Router) HandleOpen(pattern string, handler HandlerFunc) {
	t.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if err := handler(w, r, ""); err != nil {
			Refusal{Error: t.Refuse(r, err)}.Write(w)
		}
	})
}

// Checked returns handler behind the access checks.
func (t *Router) Checked(handler HandlerFunc) HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, _ string) error {
		tenant, err := t.Check(r)
		if err != nil {
			return err
		}
		return handler(w, r.WithContext(context.WithValue(r.Context(), requestKey{}, r)), tenant)
	}
}

// ServeAs serves r as if it had come with another method and path, whose segments are given unescaped.
func (t *Router) ServeAs(w http.ResponseWriter, r *http.Request, method string, path ...string) {
	r = r.Clone(r.Context())
	r.Method, r.URL.Path, r.URL.RawPath = method, "", ""
	for _, segment := range path {
		r.URL.Path += "/" + segment
		r.URL.RawPath += "/" + url.PathEscape(segment)
	}
	t.routes.ServeHTTP(w, r)
}

const noRoute = "/"

// ServeHTTP answers a request, and sees to it that the answer can arrive.
func (t *Router) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	body := r.Body // a route may put a limit in its place
	t.serve(w, r)
	hearOut(w, r, body)
}

// serve serves a path with or without the public prefix and a trailing slash.
// It tidies the path itself because few CDP clients follow a redirect. It tidies the query too, so that
// [url.URL.Query] gives every handler, and every node that a request is passed to, what [querystring.Parse] would.
func (t *Router) serve(w http.ResponseWriter, r *http.Request) {
	path := "/" + strings.Trim(strings.ReplaceAll(r.URL.Path, "//", "/"), "/")
	if prefix := t.public(r).Path; prefix != "" && !t.hasRoute(r.Method, path) {
		if rest, ok := strings.CutPrefix(path+"/", prefix+"/"); ok {
			path = "/" + strings.Trim(rest, "/")
		}
	}
	if path != r.URL.Path {
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = path, ""
	}
	if query := querystring.Standard(r.URL.RawQuery); query != r.URL.RawQuery {
		r = r.Clone(r.Context())
		r.URL.RawQuery = query
	}
	if t.share(w, r) {
		return
	}
	if err := t.checkAddress(r); err != nil {
		Refusal{Error: t.Refuse(r, err)}.Write(w)
		return
	}
	t.routes.ServeHTTP(w, r)
}

func (t *Router) hasRoute(method, path string) bool {
	_, pattern := t.routes.Handler(&http.Request{Method: method, URL: &url.URL{Path: path}})
	return pattern != noRoute
}

func (t *Router) serveNoRoute(w http.ResponseWriter, r *http.Request, _ string) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if t.hasRoute(method, r.URL.Path) {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return fault.NotFound.Errorf("there is nothing at %.100q; CDP clients connect to the path /", r.URL.Path)
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return fault.MethodNotAllowed.Errorf("%.100q does not take %.20s; use %s", r.URL.Path, r.Method, strings.Join(allowed, " or "))
}

// JSON is the type of most bodies.
const JSON = "application/json"

// WriteHead begins an answer that no cache keeps.
func WriteHead(w http.ResponseWriter, status int, contentType string) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
}

// WriteJSON answers with a body that no cache keeps.
func WriteJSON(w http.ResponseWriter, status int, body any) {
	WriteHead(w, status, JSON)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	// This fails only when the caller has left.
	_ = encoder.Encode(body)
}

// Seconds is a duration as JSON has it, to the millisecond.
func Seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
