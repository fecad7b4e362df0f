package web

import (
	"context"
	"net"
	"net/http"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/internal/fault"
)

// The first segment of a route's path decides which address serves it when there is an admin
// address. A path in neither list is for clients, and only the public address serves it.
var (
	operatorPaths = []string{"browsers", "dashboard", "debug", "health", "metrics", "nodes", "status"}
	sharedPaths   = []string{"cache", "handoff", "healthz", "inspector", "jars", "jobs", "join", "parked", "pressure", "profiles", "readyz", "records", "sessions", "watches"}
)

type adminKey struct{}

// onAdmin reports whether r came to the admin address.
func onAdmin(r *http.Request) bool { return r.Context().Value(adminKey{}) != nil }

// AdminListener marks the listener whose requests come to the admin address.
type AdminListener struct{ net.Listener }

// BaseContext is an [http.Server]'s.
func BaseContext(listener net.Listener) context.Context {
	if _, ok := listener.(AdminListener); ok {
		return context.WithValue(context.Background(), adminKey{}, true)
	}
	return context.Background()
}

// checkAddress refuses a request that came to the wrong one of the two addresses.
func (t *Router) checkAddress(r *http.Request) error {
	first := firstSegment(r)
	forOperators := slices.Contains(operatorPaths, first)
	switch {
	case !t.cfg.HasAdmin || slices.Contains(sharedPaths, first) || forOperators == onAdmin(r):
		return nil
	case forOperators:
		return fault.NotFound.Errorf("%.100q is not served here; use the address in --admin-listen", r.URL.Path)
	default:
		return fault.NotFound.Errorf("there is nothing at %.100q on the admin address; try /dashboard or /status, and connect clients to the address in --listen", r.URL.Path)
	}
}

func firstSegment(r *http.Request) string {
	first, _, _ := strings.Cut(strings.TrimPrefix(r.URL.Path, "/"), "/")
	return first
}

// ServesDashboard reports whether the address that r came to has the dashboard.
func (t *Router) ServesDashboard(r *http.Request) bool { return !t.cfg.HasAdmin || onAdmin(r) }
