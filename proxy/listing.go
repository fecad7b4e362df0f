package proxy

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
)

const (
	stateWaiting = "waiting"
	stateRunning = "running"
	stateKept    = "kept"

	// pageTimeout is how long a listing waits for Chrome to tell its pages' titles.
	pageTimeout = 500 * time.Millisecond
	// A listing gives this many characters of a URL, which may be a whole document, and of a title.
	maxListedURL, maxListedTitle = 2000, 300
)

type sessionStatus struct {
	Name             string    `json:"name"`
	Tenant           string    `json:"tenant"`
	State            string    `json:"state"`
	Mode             string    `json:"mode"`
	Profile          string    `json:"profile,omitempty"`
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
	KeptUntil        time.Time `json:"keptUntil,omitzero"`
	MemoryBytes      *int64    `json:"memoryBytes,omitempty"` // these two are nil unless they have been measured
	CPUSeconds       *float64  `json:"cpuSeconds,omitempty"`
	URL              string    `json:"url,omitempty"`
	Title            string    `json:"title,omitempty"`

	browser *cdp.Session // if this node hosts it
}

func (s *Server) statusOf(t terms, state string, arrived time.Time) sessionStatus {
	return sessionStatus{Name: t.Name, Tenant: t.Tenant, State: state, Mode: string(t.Mode), Profile: t.Profile, Node: s.cfg.Node, ArrivedAt: arrived.UTC()}
}

func (h *hosted) status() sessionStatus {
	status := h.server.statusOf(h.options, stateKept, h.arrived)
	status.Browser, status.StartedAt = h.lease.Browser(), h.started.UTC()
	status.Pages, status.IdleSeconds = h.lease.Session().Pages(), seconds(h.idleFor())
	status.Mode, status.browser = string(h.lease.Mode()), h.lease.Session()
	if memory, cpu, known := h.lease.Usage(); known {
		status.MemoryBytes, status.CPUSeconds = &memory, new(seconds(cpu))
	}
	h.mu.Lock()
	defer h.mu.Unlock()
	status.Connections, status.KeepAliveSeconds, status.KeptUntil = len(h.conns), seconds(h.keepAlive), h.keptUntil.UTC()
	if h.holder != nil {
		status.State, status.Client, status.Via = stateRunning, h.holder.options.client, h.holder.options.via
	}
	return status
}

// localSessions lists the sessions that this node hosts or that wait on it: a tenant's, or everyone's if that is empty.
func (s *Server) localSessions(tenant string) []sessionStatus {
	list, placed := []sessionStatus{}, map[sessionKey]bool{}
	for _, h := range s.sessions.allHosted() {
		if h.ctx.Err() == nil && (tenant == "" || h.options.Tenant == tenant) {
			list, placed[h.options.key()] = append(list, h.status()), true
		}
	}
	for _, waiter := range s.sessions.waiters() {
		if !placed[waiter.options.key()] && (tenant == "" || waiter.options.Tenant == tenant) {
			status := s.statusOf(waiter.options, stateWaiting, waiter.arrived)
			status.Client = waiter.options.client
			list = append(list, status)
		}
	}
	return list
}

// describeSessions is localSessions with each one's current page, for which it asks Chrome.
func (s *Server) describeSessions(tenant string) []sessionStatus {
	ctx, cancel := context.WithTimeout(context.Background(), pageTimeout)
	defer cancel()
	list := s.localSessions(tenant)
	var asking sync.WaitGroup
	for i := range list {
		if status := &list[i]; status.browser != nil {
			asking.Go(s.guard().Func(func() {
				url, title := status.browser.CurrentPage(ctx)
				status.URL, status.Title = fmt.Sprintf("%.*s", maxListedURL, url), fmt.Sprintf("%.*s", maxListedTitle, title)
			}))
		}
	}
	asking.Wait()
	return list
}

func (s *Server) serveLocalSessions(w http.ResponseWriter, r *http.Request) error {
	writeJSON(w, http.StatusOK, s.describeSessions(r.URL.Query().Get(tenantParameter)))
	return nil
}

// listSessions asks every node, and says so if the list may lack some.
func (s *Server) listSessions(w http.ResponseWriter, r *http.Request, caller string) error {
	tenant, err := s.subject(r, caller)
	if err != nil {
		return err
	}
	if s.isAdmin(caller) && r.URL.Query().Get(tenantParameter) == "" {
		tenant = ""
	}
	ctx, cancel := context.WithTimeout(r.Context(), statusTimeout)
	defer cancel()
	fleet, err := s.limiter.Status(ctx) // with an error, it has the nodes last seen
	// This node's own are added below, since it may be missing from the nodes last seen.
	parts, failures := askFleet(ctx, s, fleet.Nodes, http.MethodGet, forTenant("/sessions", tenant), func() []sessionStatus { return nil })
	list := append(s.describeSessions(tenant), slices.Concat(parts...)...)
	slices.SortFunc(list, func(a, b sessionStatus) int { return a.ArrivedAt.Compare(b.ArrivedAt) })
	partial := err != nil
	for _, failure := range failures {
		if failure != nil {
			partial = true
			s.log.Warn("cannot list a node's sessions", "error", failure)
		}
	}
	writeJSON(w, http.StatusOK, struct {
		Sessions []sessionStatus `json:"sessions"`
		Partial  bool            `json:"partial,omitempty"`
	}{list, partial})
	return nil
}

func (s *Server) deleteSession(w http.ResponseWriter, r *http.Request, tenant string) error {
	key := sessionKey{tenant, r.PathValue("name")}
	var disposals []chan struct{}
	if h := s.sessions.find(key); h != nil {
		disposals = append(disposals, h.disposed)
	}
	for _, session := range s.sessions.all() {
		if session.options.key() == key {
			disposals = append(disposals, session.disposed)
		}
	}
	if len(disposals) == 0 {
		return noSession(key)
	}
	s.sessions.end(fault.EndDeleted, func(t terms) bool { return t.key() == key })
	for _, disposed := range disposals {
		<-disposed
	}
	w.WriteHeader(http.StatusNoContent)
	return nil
}
