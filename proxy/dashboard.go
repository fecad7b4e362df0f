package proxy

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/proxy/internal/dashboard"
	"github.com/browserpool/browserpool/proxy/internal/liveview"
)

// dashboardPatience is how long the dashboard waits for Redis, and then for the other nodes.
const dashboardPatience = 2 * time.Second

const sinceParameter = "since"

// dashboardState is all that the dashboard shows. Only its own scripts read it,
// and assets/types.mjs describes it to them.
type dashboardState struct {
	Now      time.Time       `json:"now"`
	Tenant   string          `json:"tenant"`
	Admin    bool            `json:"admin"`
	Slots    usage           `json:"slots"`
	Pages    usage           `json:"pages"`
	Waiting  usage           `json:"waiting"`
	Stale    bool            `json:"stale"` // Redis is away: the totals are the last seen, and the queue is unknown
	Problems []string        `json:"problems"`
	Nodes    []nodeDetail    `json:"nodes"`
	Sessions []sessionStatus `json:"sessions"`
	Queue    []queuePlace    `json:"queue"`
	Endings  []pastSession   `json:"endings"`
	Samples  []sample        `json:"samples"`
}

type queuePlace struct {
	Place       int     `json:"place"`
	Name        string  `json:"name"`
	Tenant      string  `json:"tenant"`
	Mode        string  `json:"mode"`
	WaitSeconds float64 `json:"waitSeconds"`
}

// dashboardPart is one node's share of the state.
type dashboardPart struct {
	Report   nodeReport      `json:"report"`
	Sessions []sessionStatus `json:"sessions"`
	Endings  []pastSession   `json:"endings"`
	Samples  []sample        `json:"samples"`
}

func (s *Server) addDashboard() {
	s.addNodeRoutes()
	s.handleOpen("GET /dashboard", serveDashboardPage)
	s.handleOpen("GET /dashboard/assets/{file...}", func(w http.ResponseWriter, r *http.Request) error {
		if !dashboard.Serve(w, r, r.PathValue("file")) {
			return fault.NotFound.Errorf("the dashboard has no file %.100q; open /dashboard", r.PathValue("file"))
		}
		return nil
	})
	s.Handle("GET /dashboard/state", s.serveDashboardState)
	views := &liveViews{server: s, idle: map[*liveview.Watcher]*Session{}}
	s.handleOpen("GET /dashboard/sessions/{name}/live", views.serve)
	s.handlePeer("GET /dashboard", func(w http.ResponseWriter, r *http.Request) error {
		writeJSON(w, http.StatusOK, s.localDashboardPart(r.URL.Query()))
		return nil
	})
}

// serveDashboardPage first drops a trailing slash, which would upset the page's
// relative addresses, and any query, which may hold an access token. The redirect
// is relative too, so that it holds behind a prefix.
func serveDashboardPage(w http.ResponseWriter, r *http.Request) error {
	path, _, hasQuery := strings.Cut(r.RequestURI, "?")
	switch {
	case strings.HasSuffix(path, "/"):
		w.Header().Set("Location", "../dashboard")
	case hasQuery:
		w.Header().Set("Location", "dashboard")
	default:
		dashboard.Serve(w, r, "index.html")
		return nil
	}
	w.WriteHeader(http.StatusSeeOther)
	return nil
}

func (s *Server) localDashboardPart(query url.Values) dashboardPart {
	tenant := query.Get(tenantParameter)
	since, _ := strconv.ParseInt(query.Get(sinceParameter), 10, 64) // without a number, all of the history is sent
	running := slices.DeleteFunc(s.describeSessions(tenant), func(session sessionStatus) bool { return session.State == stateWaiting })
	return dashboardPart{s.localReport(), running, s.history.recentEndings(tenant), s.history.since(tenant, since)}
}

// serveDashboardState answers with what it can learn: the dashboard is needed most when something is down.
func (s *Server) serveDashboardState(w http.ResponseWriter, r *http.Request, caller string) error {
	state := dashboardState{
		Tenant: caller, Admin: s.isAdmin(caller),
		Problems: []string{}, Nodes: []nodeDetail{}, Sessions: []sessionStatus{}, Queue: []queuePlace{},
	}
	nodes := s.readAdmission(r.Context(), &state)
	complete := !state.Stale

	query := url.Values{sinceParameter: {r.URL.Query().Get(sinceParameter)}}
	if !state.Admin {
		query.Set(tenantParameter, caller)
	}
	ctx, cancel := context.WithTimeout(r.Context(), dashboardPatience)
	defer cancel()
	parts, failures := askFleet(ctx, s, nodes, http.MethodGet, "/dashboard?"+query.Encode(), func() dashboardPart { return s.localDashboardPart(query) })
	var samples [][]sample
	for i, part := range parts {
		if state.Admin {
			state.Nodes = append(state.Nodes, detailOf(nodes[i], part.Report, failures[i]))
		}
		complete = complete && failures[i] == nil
		state.Sessions = append(state.Sessions, part.Sessions...)
		state.Endings = newestEndings(state.Endings, part.Endings)
		samples = append(samples, part.Samples)
	}
	if !complete {
		state.Problems = append(state.Problems, "Redis or a node did not answer, so the lists and charts may lack some sessions.")
	}
	slices.SortFunc(state.Sessions, func(a, b sessionStatus) int { return a.ArrivedAt.Compare(b.ArrivedAt) })
	state.Samples, state.Now = sumSamples(samples...), time.Now().UTC()
	writeJSON(w, http.StatusOK, state)
	return nil
}

// readAdmission fills in what the limiter knows, and returns the nodes to ask for the rest.
func (s *Server) readAdmission(ctx context.Context, state *dashboardState) []limiter.NodeStatus {
	ctx, cancel := context.WithTimeout(ctx, dashboardPatience)
	defer cancel()
	fleet, err := s.limiter.Status(ctx) // with an error, it has the state last seen
	state.Slots, state.Pages = usage{fleet.Sessions, fleet.MaxSessions}, usage{fleet.Pages, fleet.MaxPages}
	state.Waiting = usage{fleet.Waiting, fleet.MaxQueue}
	var waiters []limiter.Waiter
	if err == nil {
		waiters, err = s.limiter.Waiters(ctx)
	}
	for i, waiter := range waiters {
		if state.Admin || waiter.Tenant == state.Tenant {
			state.Queue = append(state.Queue, queuePlace{i + 1, waiter.Name, waiter.Tenant, waiter.Kind, seconds(waiter.Wait)})
		}
	}
	if state.Admin {
		for _, found := range s.limiter.Anomalies(ctx) {
			state.Problems = append(state.Problems, found.Detail)
		}
	}
	state.Stale = err != nil
	nodes := fleet.Nodes
	if !slices.ContainsFunc(nodes, func(node limiter.NodeStatus) bool { return node.Name == s.cfg.Node }) {
		nodes = append(slices.Clone(nodes), limiter.NodeStatus{Name: s.cfg.Node}) // its lease has lapsed
	}
	return nodes
}
