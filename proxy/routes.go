package proxy

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"strings"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/browserpool/browserpool/internal/fault"
)

// A HandlerFunc serves a request that has passed the access checks, on behalf
// of the named tenant. It either writes a response or returns an error: an
// [*Error] is shown to the caller, and any other is logged and answered with 500.
type HandlerFunc func(w http.ResponseWriter, r *http.Request, tenant string) error

// Handle adds a route behind the access checks. The pattern is an [http.ServeMux]'s.
// With [Config.Admin], the first segment of its path decides which address serves it.
func (s *Server) Handle(pattern string, handler HandlerFunc) {
	s.handleOpen(pattern, func(w http.ResponseWriter, r *http.Request) error {
		tenant, err := s.access.check(r, s.address.public(r))
		if err != nil {
			return err
		}
		return handler(w, r.WithContext(context.WithValue(r.Context(), requestKey{}, r)), tenant)
	})
}

func (s *Server) handleOpen(pattern string, handler func(http.ResponseWriter, *http.Request) error) {
	s.routes.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
		if err := handler(w, r); err != nil {
			writeError(w, s.Refuse(r, err), s.socketURLOnRefusal(r))
		}
	})
}

// socketURLOnRefusal is for chromedp v0.14, which ignores the status of /json/version and panics
// if the answer has no URL. Dialling this one is refused too, which it reports as an ordinary error.
// The request's own query stays out, since it holds secrets.
func (s *Server) socketURLOnRefusal(r *http.Request) string {
	if r.URL.Path != "/json/version" {
		return ""
	}
	return s.socketURL(r, browserPath, url.Values{"refused": {"true"}})
}

func (s *Server) addRoutes(metrics prometheus.Gatherer) {
	s.Handle("GET /{$}", s.serveClient)
	s.Handle("GET /devtools/browser", s.serveClient)
	s.Handle("GET /devtools/browser/", s.serveClient)
	s.Handle("GET /devtools/page/{page}", s.serveClient)

	s.Handle("GET /json/version", s.serveVersion)
	s.Handle("GET /json/protocol", s.serveProtocol)
	s.Handle("GET /json", s.listPages)
	s.Handle("GET /json/list", s.listPages)
	s.Handle("PUT /json/new", s.newPage)
	for _, method := range []string{http.MethodGet, http.MethodPut} {
		s.Handle(method+" /json/activate/{page}", s.activatePage)
		s.Handle(method+" /json/close/{page}", s.closePage)
	}

	s.Handle("GET /sessions", s.listSessions)
	s.handleAtSession("DELETE /sessions/{name}", s.deleteSession)
	s.Handle("DELETE /browsers/{id}", s.forAdmins(s.retireBrowser))
	s.addDashboard()
	s.addProfiles()
	s.addJars()
	s.addHandoffs()
	s.addFiles()
	s.addBrowserless()

	s.handlePeer("GET /link", s.serveLink)
	s.handlePeer("GET /connection", s.serveConnection)
	s.handlePeer("GET /sessions", s.serveLocalSessions)
	s.handlePeer("GET /version", s.serveLocalVersion)
	s.handlePeer("GET /protocol", s.serveLocalProtocol)

	exporter := promhttp.HandlerFor(metrics, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
	s.Handle("GET /metrics", s.forAdmins(func(w http.ResponseWriter, r *http.Request, _ string) error {
		exporter.ServeHTTP(w, r)
		return nil
	}))
	s.Handle("GET /status", s.serveStatus)
	s.Handle("GET /health", s.forAdmins(s.serveHealth))
	s.addPprof()
	s.handleOpen("GET /healthz", s.serveLiveness)
	s.handleOpen("GET /readyz", s.serveReadiness)

	s.handleOpen(noRoute, s.serveNoRoute)
}

const noRoute = "/"

// route serves a path with or without the public prefix and a trailing slash.
// It tidies the path itself because few CDP clients follow a redirect.
func (s *Server) route(w http.ResponseWriter, r *http.Request) {
	path := "/" + strings.Trim(strings.ReplaceAll(r.URL.Path, "//", "/"), "/")
	if prefix := s.address.public(r).Path; prefix != "" && !s.hasRoute(r.Method, path) {
		if rest, ok := strings.CutPrefix(path+"/", prefix+"/"); ok {
			path = "/" + strings.Trim(rest, "/")
		}
	}
	if path != r.URL.Path {
		r = r.Clone(r.Context())
		r.URL.Path, r.URL.RawPath = path, ""
	}
	if err := s.checkAddress(r); err != nil {
		writeError(w, s.Refuse(r, err), "")
		return
	}
	s.routes.ServeHTTP(w, r)
}

func (s *Server) hasRoute(method, path string) bool {
	_, pattern := s.routes.Handler(&http.Request{Method: method, URL: &url.URL{Path: path}})
	return pattern != noRoute
}

func (s *Server) serveNoRoute(w http.ResponseWriter, r *http.Request) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost, http.MethodPut, http.MethodPatch, http.MethodDelete} {
		if s.hasRoute(method, r.URL.Path) {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return fault.NotFound.Errorf("there is nothing at %.100q; CDP clients connect to the path /", r.URL.Path)
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return fault.MethodNotAllowed.Errorf("%.100q does not take %.20s; use %s", r.URL.Path, r.Method, strings.Join(allowed, " or "))
}

func writeJSON(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	w.Header().Set("Cache-Control", "no-store")
	w.WriteHeader(status)
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false)
	// This fails only when the caller has left.
	_ = encoder.Encode(body)
}
