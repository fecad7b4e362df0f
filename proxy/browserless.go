package proxy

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
)

// recently is how far back /pressure counts refusals.
const recently = 5 * time.Minute

var errPlaywrightProtocol = fault.BadHandshake.Errorf("this server speaks CDP, not Playwright's own protocol; " +
	"call chromium.connectOverCDP, with the path /, in place of connect")

// absentRoutes are browserless's routes that have no equal here, and what to use.
var absentRoutes = map[string]string{
	"/edge":        "only Chrome is pooled; connect to the path /",
	"/function":    "callers' code does not run on the server; use POST /script, or connect Puppeteer",
	"/download":    "callers' code does not run on the server; use POST /script, or connect Puppeteer",
	"/performance": "run Lighthouse in the client, on a session with mode=dedicated",
	"/config":      "use GET /status, or browserpool config",
	"/meta":        "use GET /json/version",
}

// addBrowserless adds the routes that browserless's users call.
func (s *Server) addBrowserless() {
	refuseWith := func(err error) HandlerFunc {
		return func(http.ResponseWriter, *http.Request, string) error { return err }
	}
	for _, browser := range []string{"/chromium", "/chrome", "/edge", "/firefox", "/webkit"} {
		s.Handle("GET "+browser+"/playwright", refuseWith(errPlaywrightProtocol))
		s.Handle("GET /playwright"+browser, refuseWith(errPlaywrightProtocol))
	}
	for _, browser := range []string{"", "/chromium", "/chrome"} {
		if browser != "" {
			s.Handle("GET "+browser, s.serveClient)
			s.Handle("GET "+browser+"/json/version", s.serveVersion) // Playwright adds this to an http URL
		}
		for path, cure := range absentRoutes {
			s.Handle(browser+path, refuseWith(fault.NotFound.Errorf("browserless's %s is not here: %s", path, cure)))
		}
	}
	s.Handle("GET /active", func(w http.ResponseWriter, _ *http.Request, _ string) error {
		w.WriteHeader(http.StatusNoContent)
		return nil
	})
	s.Handle("GET /pressure", s.servePressure)
	s.Handle("GET /kill/{name}", s.serveKill)
	s.handlePeer("DELETE /sessions", func(w http.ResponseWriter, r *http.Request) error {
		s.endSessionsOf(r.URL.Query().Get(tenantParameter))
		writeJSON(w, http.StatusOK, struct{}{})
		return nil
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
func (s *Server) servePressure(w http.ResponseWriter, r *http.Request, _ string) error {
	ctx, cancel := context.WithTimeout(r.Context(), statusTimeout)
	defer cancel()
	fleet, err := s.limiter.Status(ctx)
	if err != nil {
		return fleetUnknown(err)
	}
	now := time.Now()
	p := pressure{Date: now.UnixMilli(), Running: fleet.Sessions, Queued: fleet.Waiting, MaxConcurrent: fleet.MaxSessions, MaxQueued: fleet.MaxQueue}
	p.Reason, p.Message = s.unavailable(fleet)
	p.IsAvailable = p.Reason == ""
	for _, step := range s.history.since("", now.Add(-recently).Unix()) {
		p.RecentlyRejected += step.Rejected
	}
	if cpu, memory, err := s.load.Read(); err == nil {
		p.CPU, p.Memory = new(int(math.Round(cpu))), new(int(math.Round(memory)))
	}
	if accept := r.Header.Get("Accept"); !strings.HasPrefix(accept, "text/plain") {
		writeJSON(w, http.StatusOK, struct {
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
func (s *Server) unavailable(fleet limiter.Status) (reason, message string) {
	for _, anomaly := range s.pool.Anomalies() {
		if anomaly.Name == "memory_pressure" {
			return "memory", anomaly.Detail
		}
	}
	if err := cmp.Or(s.limiter.Ready(), s.pool.Ready()); err != nil {
		return "full", err.Error()
	}
	if fleet.Sessions >= fleet.MaxSessions && fleet.Waiting >= fleet.MaxQueue {
		return "full", "every session is taken, and the queue is full"
	}
	return "", ""
}

// serveKill is DELETE /sessions/{name} under another name. "all" is all of the tenant's.
func (s *Server) serveKill(w http.ResponseWriter, r *http.Request, caller string) error {
	// Any page can cause a GET, and such a one has no Origin.
	if site := r.Header.Get("Sec-Fetch-Site"); site == "cross-site" || site == "same-site" || site == "" && r.Referer() != "" {
		return fault.ForbiddenOrigin.Errorf("a web page may not end sessions with a GET; use DELETE /sessions/NAME")
	}
	if r.Method != http.MethodGet {
		return fault.MethodNotAllowed.Errorf("/kill does not take %s; use GET", r.Method)
	}
	if name := r.PathValue("name"); name != "all" {
		r = r.Clone(r.Context())
		r.Method, r.URL.Path, r.URL.RawPath = http.MethodDelete, "/sessions/"+name, "/sessions/"+url.PathEscape(name)
		s.routes.ServeHTTP(w, r)
		return nil
	}
	tenant, err := s.subject(r, caller)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), statusTimeout)
	defer cancel()
	fleet, err := s.limiter.Status(ctx)
	if err != nil {
		return fleetUnknown(err)
	}
	s.endSessionsOf(tenant)
	_, failures := askFleet(ctx, s, fleet.Nodes, http.MethodDelete, forTenant("/sessions", tenant), func() struct{} { return struct{}{} })
	if err := cmp.Or(failures...); err != nil {
		return asRefusal(err)
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Server) endSessionsOf(tenant string) {
	s.sessions.end(fault.EndDeleted, func(t terms) bool { return t.Tenant == tenant })
}
