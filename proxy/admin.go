package proxy

import (
	"context"
	"net"
	"net/http"
	"net/http/pprof"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/internal/fault"
)

// The first segment of a route's path decides which address serves it when there is an admin
// address. A path in neither list is for clients, and only the public address serves it.
var (
	operatorPaths = []string{"browsers", "dashboard", "debug", "health", "metrics", "nodes", "status"}
	sharedPaths   = []string{"handoff", "healthz", "jars", "jobs", "pressure", "profiles", "readyz", "sessions", "watches"}
)

type adminKey struct{}

// onAdmin reports whether r came to the admin address.
func onAdmin(r *http.Request) bool { return r.Context().Value(adminKey{}) != nil }

// adminListener marks the listener whose requests are onAdmin.
type adminListener struct{ net.Listener }

func markAdmin(listener net.Listener) context.Context {
	if _, ok := listener.(adminListener); ok {
		return context.WithValue(context.Background(), adminKey{}, true)
	}
	return context.Background()
}

// secureAdmin keeps access tokens off the network as the public address does, and spares local tools the certificate.
func (s *Server) secureAdmin(listener net.Listener) net.Listener {
	if address, ok := listener.Addr().(*net.TCPAddr); !ok || !address.IP.IsLoopback() {
		listener = s.secure(listener)
	}
	return adminListener{listener}
}

// checkAddress refuses a request that came to the wrong one of the two addresses.
func (s *Server) checkAddress(r *http.Request) error {
	first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	forOperators := slices.Contains(operatorPaths, first)
	switch {
	case s.cfg.Admin == nil || slices.Contains(sharedPaths, first) || forOperators == onAdmin(r):
		return nil
	case forOperators:
		return fault.NotFound.Errorf("%.100q is not served here; use the address in --admin-listen", r.URL.Path)
	default:
		return fault.NotFound.Errorf("there is nothing at %.100q on the admin address; try /dashboard or /status, and connect clients to the address in --listen", r.URL.Path)
	}
}

// addPprof leaves out pprof's cmdline, since flags can hold secrets.
func (s *Server) addPprof() {
	if s.cfg.Admin == nil {
		return
	}
	serve := s.forAdmins(func(w http.ResponseWriter, r *http.Request, _ string) error {
		switch r.PathValue("name") {
		case "profile":
			pprof.Profile(w, r)
		case "trace":
			pprof.Trace(w, r)
		default:
			pprof.Index(w, r)
		}
		return nil
	})
	s.Handle("GET /debug/pprof", serve)
	s.Handle("GET /debug/pprof/{name}", serve)
}
