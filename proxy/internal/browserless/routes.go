// Package browserless is a dialect: it takes that product's URLs and options, and turns them into ours.
package browserless

import (
	"cmp"
	"context"
	"fmt"
	"math"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/devtools"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/history"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// recently is how far back /pressure counts refusals.
const recently = 5 * time.Minute

// absentRoutes are browserless's routes that have no equal here, and what to use.
var absentRoutes = map[string]string{
	"/edge":        "only Chrome is pooled; connect to the path /",
	"/function":    "callers' code does not run on the server; use POST /script, or connect Puppeteer",
	"/download":    "callers' code does not run on the server; use POST /script, or connect Puppeteer",
	"/performance": "run Lighthouse in the client, on a session with mode=dedicated",
	"/config":      "use GET /status, or browserpool config",
	"/meta":        "use GET /json/version",
}

type dialect struct {
	*node.Node
	history *history.History
	load    pool.Load
	endAll  fleet.Question[struct{}]
}

// Add adds the routes that browserless's users call.
func Add(n *node.Node, door *devtools.Door, past *history.History) {
	d := &dialect{Node: n, history: past}
	refuseWith := func(err error) web.HandlerFunc {
		return func(http.ResponseWriter, *http.Request, string) error { return err }
	}
	for _, browser := range []string{"/chromium", "/chrome", "/edge", "/firefox", "/webkit"} {
		n.Web.Handle("GET "+browser+"/playwright", refuseWith(devtools.ErrPlaywrightProtocol))
		n.Web.Handle("GET /playwright"+browser, refuseWith(devtools.ErrPlaywrightProtocol))
	}
	for _, browser := range []string{"", "/chromium", "/chrome"} {
		if browser != "" {
			n.Web.Handle("GET "+browser, door.ServeClient)
			n.Web.Handle("GET "+browser+"/json/version", door.ServeVersion) // Playwright adds this to an http URL
		}
		for path, cure := range absentRoutes {
			n.Web.Handle(browser+path, refuseWith(fault.NotFound.Errorf("browserless's %s is not here: %s", path, cure)))
		}
	}
	n.Web.Handle("GET /active", func(w http.ResponseWriter, _ *http.Request, _ string) error {
		w.WriteHeader(http.StatusNoContent)
		return nil
	})
	n.Web.Handle("GET /pressure", d.servePressure)
	n.Web.Handle("GET /kill/{name}", d.serveKill)
	d.endAll = fleet.Offer(n.Fleet, "DELETE /sessions", func(_ context.Context, asked url.Values) (struct{}, error) {
		tenant := asked.Get(web.TenantParameter)
		n.Sessions.End(fault.ByTenant(fault.EndDeleted, tenant), func(t *session.Terms) bool { return t.Tenant == tenant })
		return struct{}{}, nil
	})
}

type pressure struct {
	Date             int64  `json:"date"` // in Unix milliseconds
	IsAvailable      bool   `json:"isAvailable"`
	Reason           string `json:"reason"`
	Message          string `json:"message"`
	Running          int    `json:"running"`
	Queued           int    `json:"queued"`
	RecentlyRejected int    `json:"recentlyRejected"`
	MaxConcurrent    int    `json:"maxConcurrent"`
	MaxQueued        int    `json:"maxQueued"`
	CPU              *int   `json:"cpu"`
	Memory           *int   `json:"memory"`
}

// servePressure has the fleet's counts, and this node's load and refusals.
func (d *dialect) servePressure(w http.ResponseWriter, r *http.Request, _ string) error {
	all, err := d.Fleet.Status(r.Context())
	if err != nil {
		return err
	}
	now := time.Now()
	p := pressure{Date: now.UnixMilli(), Running: all.Sessions, Queued: all.Waiting, MaxConcurrent: fleet.UsableSlots(all), MaxQueued: all.MaxQueue}
	p.Reason, p.Message = d.unavailable(all)
	p.IsAvailable = p.Reason == ""
	for _, step := range d.history.Since("", now.Add(-recently).Unix()) {
		p.RecentlyRejected += step.Rejected
	}
	if cpu, memory, err := d.load.Read(); err == nil {
		p.CPU, p.Memory = new(int(math.Round(cpu))), new(int(math.Round(memory)))
	}
	if accept := r.Header.Get("Accept"); !strings.HasPrefix(accept, "text/plain") {
		web.WriteJSON(w, http.StatusOK, struct {
			Pressure pressure `json:"pressure"`
		}{p})
		return nil
	}
	w.Header().Set("Content-Type", "text/plain; charset=utf-8")
	if !p.IsAvailable {
		w.WriteHeader(http.StatusServiceUnavailable)
	}
	fmt.Fprintln(w, cmp.Or(p.Message, "ok"))
	return nil
}

// unavailable gives browserless's word, and a sentence, for why a client should go elsewhere.
func (d *dialect) unavailable(all limiter.Status) (reason, message string) {
	for _, anomaly := range d.Pool.Anomalies() {
		if anomaly.Name == "memory_pressure" {
			return "memory", anomaly.Detail
		}
	}
	if err := cmp.Or(d.Limiter.Ready(), d.Pool.Ready()); err != nil {
		return "full", err.Error()
	}
	if all.Sessions >= fleet.UsableSlots(all) && all.Waiting >= all.MaxQueue {
		return "full", "every session is taken, and the queue is full"
	}
	return "", ""
}

// serveKill is DELETE /sessions/{name} under another name. "all" is all of the tenant's.
func (d *dialect) serveKill(w http.ResponseWriter, r *http.Request, caller string) error {
	// Any page can cause a GET, and such a one has no Origin for the access checks to refuse.
	site := r.Header.Get("Sec-Fetch-Site")
	if r.Header.Get("Origin") == "" && (site == "cross-site" || site == "same-site" || site == "" && r.Referer() != "") {
		return fault.ForbiddenOrigin.Errorf("a web page may not end sessions with a GET; use DELETE /sessions/NAME")
	}
	if r.Method != http.MethodGet {
		return fault.MethodNotAllowed.Errorf("/kill does not take %s; use GET", r.Method)
	}
	if name := r.PathValue("name"); name != "all" {
		d.Web.ServeAs(w, r, http.MethodDelete, "sessions", name)
		return nil
	}
	tenant, err := d.Web.Subject(r, caller)
	if err != nil {
		return err
	}
	all, err := d.Fleet.Status(r.Context())
	if err != nil {
		return err
	}
	_, failures := d.endAll.AskAll(r.Context(), d.Fleet.WithSelf(all.Nodes), fleet.ForTenant(tenant))
	if err := cmp.Or(failures...); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
