package proxy

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/pool"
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

type nodeStatus struct {
	Name     string `json:"name"`
	Address  string `json:"address,omitempty"`
	Paused   bool   `json:"paused"`
	Sessions usage  `json:"sessions"`
}

type status struct {
	Node     string               `json:"node"`
	Draining bool                 `json:"draining"`
	Sessions usage                `json:"sessions"`
	Pages    usage                `json:"pages"`
	Queue    queueStatus          `json:"queue"`
	Browsers []pool.BrowserStatus `json:"browsers"`
	Nodes    []nodeStatus         `json:"nodes"`
}

// serveStatus gives a client the totals, which tell it how long it may wait, and an admin the nodes and browsers too.
func (s *Server) serveStatus(w http.ResponseWriter, r *http.Request, tenant string) error {
	ctx, cancel := context.WithTimeout(r.Context(), statusTimeout)
	defer cancel()
	fleet, err := s.limiter.Status(ctx)
	if err != nil {
		return fleetUnknown(err)
	}
	body := status{
		Node:     s.cfg.Node,
		Draining: s.sessions.closing.Err() != nil,
		Sessions: usage{fleet.Sessions, fleet.MaxSessions},
		Pages:    usage{fleet.Pages, fleet.MaxPages},
		Queue:    queueStatus{fleet.Waiting, fleet.MaxQueue, seconds(fleet.OldestWait)},
		Browsers: []pool.BrowserStatus{},
		Nodes:    []nodeStatus{},
	}
	if s.isAdmin(tenant) {
		for _, node := range fleet.Nodes {
			body.Nodes = append(body.Nodes, nodeStatus{node.Name, node.Address, node.Paused, usage{node.Sessions, node.Capacity}})
		}
		body.Browsers = s.pool.Status()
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
	for _, found := range s.pool.Anomalies() {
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
		writeError(w, errDraining, "")
		return nil
	}
	for _, err := range []error{s.limiter.Ready(), s.pool.Ready()} {
		if err != nil {
			writeError(w, fault.NotReady.Errorf("%v", err), "")
			return nil
		}
	}
	return s.serveLiveness(w, r)
}

func (s *Server) retireBrowser(w http.ResponseWriter, r *http.Request, _ string) error {
	err := s.pool.Retire(r.PathValue("id"))
	if errors.Is(err, pool.ErrUnknownBrowser) {
		return fault.NotFound.Errorf("node %s has no browser %.64q; its /status lists those that it has", s.cfg.Node, r.PathValue("id"))
	}
	if err == nil {
		w.WriteHeader(http.StatusAccepted)
	}
	return err
}

func seconds(d time.Duration) float64 { return float64(d.Milliseconds()) / 1000 }
