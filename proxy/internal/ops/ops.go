// Package ops tells operators of sessions, nodes and health, and lets them end, drain and retire.
package ops

import (
	"net/http"
	"net/http/pprof"
	"time"

	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// Ops is a node's routes for operators.
type Ops struct {
	*node.Node
	sessions     fleet.Question[[]Session]
	report       fleet.Question[Report]
	drain        operatorDrain
	handoffUntil func(*session.Hosted) time.Time
}

// Add adds the routes, and with withPprof those of Go's profiler. handoffUntil is zero for a session that is in no handoff.
func Add(n *node.Node, withPprof bool, handoffUntil func(*session.Hosted) time.Time) *Ops {
	o := &Ops{Node: n, handoffUntil: handoffUntil}
	o.addSessions()
	o.addNodes()
	n.Web.Handle("GET /status", o.serveStatus)
	n.Web.HandleAdmin("GET /health", o.serveHealth)
	n.Web.HandleOpen("GET /healthz", serveLiveness)
	n.Web.HandleOpen("GET /readyz", o.serveReadiness)

	n.Metrics.MustRegister(tenantGauges{o})
	exporter := promhttp.HandlerFor(n.Metrics, promhttp.HandlerOpts{ErrorHandling: promhttp.ContinueOnError})
	n.Web.HandleAdmin("GET /metrics", func(w http.ResponseWriter, r *http.Request, _ string) error {
		exporter.ServeHTTP(w, r)
		return nil
	})
	if withPprof {
		n.Web.HandleAdmin("GET /debug/pprof", servePprof)
		n.Web.HandleAdmin("GET /debug/pprof/{name}", servePprof)
	}
	return o
}

// servePprof leaves out pprof's cmdline, since flags can hold secrets.
func servePprof(w http.ResponseWriter, r *http.Request, _ string) error {
	switch r.PathValue("name") {
	case "profile":
		pprof.Profile(w, r)
	case "trace":
		pprof.Trace(w, r)
	default:
		pprof.Index(w, r)
	}
	return nil
}
