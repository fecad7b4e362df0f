package proxy

import (
	"context"
	"net/http"
	"time"
)

// statusTimeout bounds the questions that an operator's request puts to the limiter.
const statusTimeout = 5 * time.Second

type usage struct {
	Active int `json:"active"`
	Limit  int `json:"limit"`
}

type queueStatus struct {
	Waiting           int     `json:"waiting"`
	Limit             int     `json:"limit"`
	OldestWaitSeconds float64 `json:"oldestWaitSeconds"`
}

type browserStatus struct {
	ID       string `json:"id"`
	PID      int    `json:"pid"`
	Sessions int    `json:"sessions"`
	Pages    int    `json:"pages"`
}

type nodeStatus struct {
	Name     string `json:"name"`
	Sessions usage  `json:"sessions"`
}

type status struct {
	Node     string          `json:"node"`
	Draining bool            `json:"draining"`
	Sessions usage           `json:"sessions"`
	Pages    usage           `json:"pages"`
	Queue    queueStatus     `json:"queue"`
	Browsers []browserStatus `json:"browsers"`
	Nodes    []nodeStatus    `json:"nodes"`
}

// serveStatus gives a client the totals, which tell it how long it may wait, and an admin the nodes and browsers too.
func (s *Server) serveStatus(w http.ResponseWriter, r *http.Request, tenant string) error {
	ctx, cancel := context.WithTimeout(r.Context(), statusTimeout)
	defer cancel()
	fleet, err := s.limiter.Status(ctx)
	if err != nil {
		return codeNotReady.errorf("the fleet's counts are not available (%v); check Redis", err)
	}
	body := status{
		Node:     s.cfg.Node,
		Draining: s.sessions.closing.Err() != nil,
		Sessions: usage{fleet.Sessions, fleet.MaxSessions},
		Pages:    usage{fleet.Pages, fleet.MaxPages},
		Queue:    queueStatus{fleet.Waiting, fleet.MaxQueue, seconds(fleet.OldestWait)},
		Browsers: []browserStatus{},
		Nodes:    []nodeStatus{},
	}
	if s.isAdmin(tenant) {
		for _, node := range fleet.Nodes {
			body.Nodes = append(body.Nodes, nodeStatus{node.Name, usage{node.Sessions, node.Capacity}})
		}
		for _, browser := range s.pool.Status() {
			body.Browsers = append(body.Browsers, browserStatus{browser.ID, browser.PID, browser.Sessions, browser.Pages})
		}
	}
	writeJSON(w, http.StatusOK, body)
	return nil
}

type anomaly struct {
	Name   string `json:"name"`
	Detail string `json:"detail"`
}

func (s *Server) serveHealth(w http.ResponseWriter, r *http.Request, _ string) error {
	ctx, cancel := context.WithTimeout(r.Context(), statusTimeout)
	defer cancel()
	anomalies := []anomaly{}
	for _, found := range s.limiter.Anomalies(ctx) {
		anomalies = append(anomalies, anomaly{found.Name, found.Detail})
	}
	if err := s.pool.Ready(); err != nil {
		anomalies = append(anomalies, anomaly{"launch_failing", err.Error()})
	}
	code, verdict := http.StatusOK, "ok"
	if len(anomalies) > 0 {
		code, verdict = http.StatusServiceUnavailable, "unhealthy"
	}
	writeJSON(w, code, struct {
		Status    string    `json:"status"`
		Anomalies []anomaly `json:"anomalies"`
	}{verdict, anomalies})
	return nil
}

func (s *Server) serveLiveness(w http.ResponseWriter, _ *http.Request) error {
	writeJSON(w, http.StatusOK, struct {
		Status string `json:"status"`
	}{"ok"})
	return nil
}

// serveReadiness writes its own errors: a probe is not a refused client.
func (s *Server) serveReadiness(w http.ResponseWriter, r *http.Request) error {
	if s.sessions.closing.Err() != nil {
		errDraining.write(w, "")
		return nil
	}
	for _, err := range []error{s.limiter.Ready(), s.pool.Ready()} {
		if err != nil {
			codeNotReady.errorf("%v", err).write(w, "")
			return nil
		}
	}
	return s.serveLiveness(w, r)
}

const (
	stateWaiting = "waiting"
	stateRunning = "running"
)

type sessionStatus struct {
	Name        string    `json:"name"`
	Tenant      string    `json:"tenant"`
	State       string    `json:"state"`
	Mode        string    `json:"mode"`
	Client      string    `json:"client,omitempty"`
	Browser     string    `json:"browser,omitempty"`
	Pages       int       `json:"pages"`
	Connections int       `json:"connections"`
	ArrivedAt   time.Time `json:"arrivedAt"`
	StartedAt   time.Time `json:"startedAt,omitzero"`
	IdleSeconds float64   `json:"idleSeconds"`
}

func (s *Session) status() sessionStatus {
	s.mu.Lock()
	lease := s.lease
	status := sessionStatus{
		Name:        s.Name(),
		Tenant:      s.options.Tenant,
		State:       stateWaiting,
		Mode:        string(s.options.Mode),
		Client:      s.options.client,
		Connections: len(s.conns),
		ArrivedAt:   s.arrived.UTC(),
		StartedAt:   s.started.UTC(),
	}
	s.mu.Unlock()
	if lease != nil {
		status.State, status.Browser = stateRunning, lease.Browser()
		status.Pages, status.IdleSeconds = lease.Session().Pages(), seconds(s.idleFor())
	}
	return status
}

func (s *Server) listSessions(w http.ResponseWriter, r *http.Request, caller string) error {
	tenant, err := s.subject(r, caller)
	if err != nil {
		return err
	}
	sessions := s.sessions.of(tenant)
	if s.isAdmin(caller) && r.URL.Query().Get(tenantParameter) == "" {
		sessions = s.sessions.live()
	}
	list := []sessionStatus{}
	for _, session := range sessions {
		list = append(list, session.status())
	}
	writeJSON(w, http.StatusOK, struct {
		Sessions []sessionStatus `json:"sessions"`
	}{list})
	return nil
}

func (s *Server) deleteSession(w http.ResponseWriter, r *http.Request, caller string) error {
	tenant, err := s.subject(r, caller)
	if err != nil {
		return err
	}
	name := r.PathValue("name")
	session := s.sessions.find(sessionKey{tenant, name})
	if session == nil {
		return codeNotFound.errorf("the tenant %.64q has no session named %.128q on this node; GET /sessions lists those that there are", tenant, name)
	}
	session.closeFor(endDeleted)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
