package dashboard

import (
	"context"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/history"
	"github.com/browserpool/browserpool/proxy/internal/ops"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// patience is how long the dashboard waits for Redis, and then for the other nodes.
const patience = 2 * time.Second

const sinceParameter = "since"

// overview is all that the dashboard shows. Only its own scripts read it,
// and assets/types.mjs describes it to them.
type overview struct {
	Now      time.Time        `json:"now"`
	Tenant   string           `json:"tenant"`
	Admin    bool             `json:"admin"`
	Slots    ops.Usage        `json:"slots"`
	Withheld int              `json:"withheld"` // further slots, on nodes that take no sessions
	Pages    ops.Usage        `json:"pages"`
	Waiting  ops.Usage        `json:"waiting"`
	Stale    bool             `json:"stale"` // Redis is away: the totals are the last seen, and the queue is unknown
	Problems []string         `json:"problems"`
	Nodes    []ops.NodeDetail `json:"nodes"`
	Sessions []ops.Session    `json:"sessions"`
	Queue    []queuePlace     `json:"queue"`
	Endings  []history.Past   `json:"endings"`
	Samples  []history.Sample `json:"samples"`
}

type queuePlace struct {
	Place       int       `json:"place"`
	Name        string    `json:"name"`
	Tenant      string    `json:"tenant"`
	Mode        string    `json:"mode"`
	WaitSeconds float64   `json:"waitSeconds"`
	SeenAt      time.Time `json:"seenAt"`
}

// share is one node's share of the state.
type share struct {
	Report   ops.Report       `json:"report"`
	Sessions []ops.Session    `json:"sessions"`
	Endings  []history.Past   `json:"endings"`
	Samples  []history.Sample `json:"samples"`
}

func (d *dashboard) localShare(_ context.Context, query url.Values) (share, error) {
	tenant := query.Get(web.TenantParameter)
	since, _ := strconv.ParseInt(query.Get(sinceParameter), 10, 64) // without a number, all of the history is sent
	running := slices.DeleteFunc(d.ops.Describe(tenant), func(session ops.Session) bool { return session.State == ops.StateWaiting })
	return share{d.ops.Report(), running, d.history.Endings(tenant), d.history.Since(tenant, since)}, nil
}

// serveState answers with what it can learn: the dashboard is needed most when something is down.
func (d *dashboard) serveState(w http.ResponseWriter, r *http.Request, caller string) error {
	state := overview{
		Tenant: caller, Admin: d.Tenants.IsAdmin(caller),
		Problems: []string{}, Nodes: []ops.NodeDetail{}, Sessions: []ops.Session{}, Queue: []queuePlace{},
	}
	nodes := d.readAdmission(r.Context(), &state)
	complete := !state.Stale

	query := url.Values{sinceParameter: {r.URL.Query().Get(sinceParameter)}}
	if !state.Admin {
		query.Set(web.TenantParameter, caller)
	}
	ctx, cancel := context.WithTimeout(r.Context(), patience)
	defer cancel()
	parts, failures := d.share.AskAll(ctx, nodes, query)
	var samples [][]history.Sample
	for i, part := range parts {
		if state.Admin {
			state.Nodes = append(state.Nodes, ops.DetailOf(nodes[i], part.Report, failures[i]))
		}
		complete = complete && failures[i] == nil
		state.Sessions = append(state.Sessions, part.Sessions...)
		state.Endings = history.Newest(state.Endings, part.Endings)
		samples = append(samples, part.Samples)
	}
	if !complete {
		state.Problems = append(state.Problems, "Redis or a node did not answer, so the lists and charts may lack some sessions.")
	}
	slices.SortFunc(state.Sessions, func(a, b ops.Session) int { return a.ArrivedAt.Compare(b.ArrivedAt) })
	state.Samples, state.Now = history.Sum(samples...), time.Now().UTC()
	web.WriteJSON(w, http.StatusOK, state)
	return nil
}

// readAdmission fills in what the limiter knows, and returns the nodes to ask for the rest.
func (d *dashboard) readAdmission(ctx context.Context, state *overview) []limiter.NodeStatus {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	all, err := d.Limiter.Status(ctx) // with an error, it has the state last seen
	state.Slots, state.Pages = ops.Usage{Active: all.Sessions, Limit: fleet.UsableSlots(all)}, ops.Usage{Active: all.Pages, Limit: all.MaxPages}
	state.Withheld = all.MaxSessions - state.Slots.Limit
	state.Waiting = ops.Usage{Active: all.Waiting, Limit: all.MaxQueue}
	var waiters []limiter.Waiter
	if err == nil {
		waiters, err = d.Limiter.Waiters(ctx)
	}
	for i, waiter := range waiters {
		if state.Admin || waiter.Tenant == state.Tenant {
			state.Queue = append(state.Queue, queuePlace{i + 1, waiter.Name, waiter.Tenant, waiter.Kind, web.Seconds(waiter.Wait), time.Now().UTC()})
		}
	}
	if state.Admin {
		for _, found := range d.Limiter.Anomalies(ctx) {
			state.Problems = append(state.Problems, found.Detail)
		}
	}
	state.Stale = err != nil
	return d.Fleet.WithSelf(all.Nodes)
}
