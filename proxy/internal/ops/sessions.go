package ops

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const (
	// StateWaiting is that of a session in the queue.
	StateWaiting = "waiting"
	stateRunning = "running"
	stateKept    = "kept"

	// pageTimeout is how long a listing waits for Chrome to tell its pages' titles.
	pageTimeout = 500 * time.Millisecond
	// A listing gives this many characters of a URL, which may be a whole document, and of a title.
	maxListedURL, maxListedTitle = 2000, 300
)

// A Session is one in a listing.
type Session struct {
	Name             string    `json:"name"`
	Tenant           string    `json:"tenant"`
	State            string    `json:"state"`
	Mode             string    `json:"mode"`
	Labels           []string  `json:"labels,omitempty"`
	Record           string    `json:"record,omitempty"` // its id
	Profile          string    `json:"profile,omitempty"`
	Cookies          string    `json:"cookies,omitempty"` // its jar
	Node             string    `json:"node"`
	Via              string    `json:"via,omitempty"`
	Client           string    `json:"client,omitempty"`
	Browser          string    `json:"browser,omitempty"`
	Pages            int       `json:"pages"`
	Connections      int       `json:"connections"`
	ArrivedAt        time.Time `json:"arrivedAt"`
	StartedAt        time.Time `json:"startedAt,omitzero"`
	IdleSeconds      float64   `json:"idleSeconds"`
	KeepAliveSeconds float64   `json:"keepAliveSeconds,omitempty"`
	ParkSeconds      float64   `json:"parkSeconds,omitempty"`
	KeptUntil        time.Time `json:"keptUntil,omitzero"`
	HandoffUntil     time.Time `json:"handoffUntil,omitzero"`
	MemoryBytes      *int64    `json:"memoryBytes,omitempty"` // these two are nil unless they have been measured
	CPUSeconds       *float64  `json:"cpuSeconds,omitempty"`
	URL              string    `json:"url,omitempty"`
	Title            string    `json:"title,omitempty"`

	browser *cdp.Session // if this node hosts it
}

func (o *Ops) addSessions() {
	o.sessions = fleet.Offer(o.Fleet, "GET /sessions", func(_ context.Context, asked url.Values) ([]Session, error) {
		return o.Describe(asked.Get(web.TenantParameter)), nil
	})
	o.Web.Handle("GET /sessions", o.listSessions)
	o.AtName("DELETE /sessions/{name}", o.deleteSession)
}

func (o *Ops) statusOf(t *session.Terms, state string, arrived time.Time) Session {
	return Session{Name: t.Name, Tenant: t.Tenant, State: state, Mode: string(t.RunsAs), Labels: t.Labels, Profile: t.Profile, Cookies: t.Cookies, Node: o.Name, ArrivedAt: arrived.UTC()}
}

func (o *Ops) statusOfHosted(h *session.Hosted) Session {
	status, state := o.statusOf(&h.Terms, stateKept, h.Arrived), h.State()
	status.Browser, status.StartedAt, status.Record = h.Lease.Browser(), h.Started.UTC(), h.RecordID
	status.Mode, status.browser = string(h.Lease.Mode()), h.Lease.Session()
	status.Pages, status.IdleSeconds = status.browser.Pages(), web.Seconds(state.Idle)
	if memory, cpu, known := h.Lease.Usage(); known {
		status.MemoryBytes, status.CPUSeconds = &memory, new(web.Seconds(cpu))
	}
	status.Connections, status.KeepAliveSeconds, status.KeptUntil = state.Connections, web.Seconds(state.KeepAlive), state.KeptUntil.UTC()
	status.ParkSeconds, status.HandoffUntil = web.Seconds(state.Park), o.handoffUntil(h).UTC()
	if state.Holder != nil {
		status.State, status.Client, status.Via = stateRunning, state.Holder.Client, state.Holder.Via
	}
	return status
}

// localSessions lists the sessions that this node hosts or that wait on it: a tenant's, or everyone's if that is empty.
func (o *Ops) localSessions(tenant string) []Session {
	list := []Session{}
	running, waiting := o.Sessions.Present()
	for _, h := range running {
		if tenant == "" || h.Tenant == tenant {
			list = append(list, o.statusOfHosted(h))
		}
	}
	for _, s := range waiting {
		if tenant == "" || s.Tenant == tenant {
			status := o.statusOf(&s.Terms, StateWaiting, s.Arrived)
			status.Client = s.Client
			list = append(list, status)
		}
	}
	return list
}

// Describe is localSessions with each one's current page, for which it asks Chrome.
func (o *Ops) Describe(tenant string) []Session {
	ctx, cancel := context.WithTimeout(context.Background(), pageTimeout)
	defer cancel()
	list := o.localSessions(tenant)
	var asking sync.WaitGroup
	for i := range list {
		if status := &list[i]; status.browser != nil {
			asking.Go(contain.Guard{Log: o.Log}.Func(func() {
				url, title := status.browser.CurrentPage(ctx)
				status.URL, status.Title = fmt.Sprintf("%.*s", maxListedURL, url), fmt.Sprintf("%.*s", maxListedTitle, title)
			}))
		}
	}
	asking.Wait()
	return list
}

// listSessions asks every node, and says so if the list may lack some.
func (o *Ops) listSessions(w http.ResponseWriter, r *http.Request, caller string) error {
	tenant, err := o.Web.Subject(r, caller)
	if err != nil {
		return err
	}
	if o.Tenants.IsAdmin(caller) && r.URL.Query().Get(web.TenantParameter) == "" {
		tenant = ""
	}
	ctx, cancel := context.WithTimeout(r.Context(), fleet.StatusTimeout)
	defer cancel()
	all, err := o.Fleet.Status(ctx)
	parts, failures := o.sessions.AskAll(ctx, o.Fleet.WithSelf(all.Nodes), fleet.ForTenant(tenant))
	list := append([]Session{}, slices.Concat(parts...)...)
	slices.SortFunc(list, func(a, b Session) int { return a.ArrivedAt.Compare(b.ArrivedAt) })
	partial := err != nil
	for _, failure := range failures {
		if failure != nil {
			partial = true
			o.Log.Warn("cannot list a node's sessions", "error", failure)
		}
	}
	web.WriteJSON(w, http.StatusOK, struct {
		Sessions []Session `json:"sessions"`
		Partial  bool      `json:"partial,omitempty"`
	}{list, partial})
	return nil
}

func (o *Ops) deleteSession(w http.ResponseWriter, r *http.Request, key session.Key) error {
	if given := r.URL.Query().Get("arrivedBy"); given != "" {
		if err := o.checkArrival(key, given); err != nil {
			return err
		}
	}
	if err := o.Sessions.Delete(r.Context(), key, fault.ByTenant(fault.EndDeleted, fleet.Caller(r))); err != nil {
		return err
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}

// checkArrival refuses unless the name is still that of a session which had arrived by a given time.
func (o *Ops) checkArrival(key session.Key, given string) error {
	by, err := time.Parse(time.RFC3339, given)
	if err != nil {
		return session.BadOption("arrivedBy", given, errors.New("a time such as a session's arrivedAt, 2027-01-31T09:00:00.123Z"))
	}
	named := slices.DeleteFunc(o.localSessions(key.Tenant), func(s Session) bool { return s.Name != key.Name })
	switch {
	case len(named) == 0:
		return session.NotFound(key)
	case slices.ContainsFunc(named, func(s Session) bool { return s.ArrivedAt.After(by) }):
		return fault.NotFound.Errorf("that session has ended; a later one is named %q, and was left alone", key.Name)
	}
	return nil
}
