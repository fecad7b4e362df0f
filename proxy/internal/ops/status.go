package ops

import (
	"context"
	"net/http"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// Usage is how much of a limit is taken.
type Usage struct {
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
	Sessions Usage  `json:"sessions"`
}

func statusOfNode(node limiter.NodeStatus) nodeStatus {
	return nodeStatus{node.Name, node.Address, node.Paused, Usage{node.Sessions, node.Capacity}}
}

type status struct {
	Node     string               `json:"node"`
	Draining bool                 `json:"draining"`
	Sessions Usage                `json:"sessions"`
	Pages    Usage                `json:"pages"`
	Queue    queueStatus          `json:"queue"`
	Browsers []pool.BrowserStatus `json:"browsers"`
	Nodes    []nodeStatus         `json:"nodes"`
}

// serveStatus gives a client the totals, which tell it how long it may wait, and an admin the nodes and browsers too.
func (o *Ops) serveStatus(w http.ResponseWriter, r *http.Request, tenant string) error {
	all, err := o.Fleet.Status(r.Context())
	if err != nil {
		return err
	}
	body := status{
		Node:     o.Name,
		Draining: o.Sessions.Closing().Err() != nil,
		Sessions: Usage{all.Sessions, all.MaxSessions},
		Pages:    Usage{all.Pages, all.MaxPages},
		Queue:    queueStatus{all.Waiting, all.MaxQueue, web.Seconds(all.OldestWait)},
		Browsers: []pool.BrowserStatus{},
		Nodes:    []nodeStatus{},
	}
	if o.Tenants.IsAdmin(tenant) {
		for _, node := range all.Nodes {
			body.Nodes = append(body.Nodes, statusOfNode(node))
		}
		body.Browsers = o.Pool.Status()
	}
	web.WriteJSON(w, http.StatusOK, body)
	return nil
}

type anomaly struct {
	Name   string `json:"name"`
	Detail string `json:"detail"`
}

func (o *Ops) serveHealth(w http.ResponseWriter, r *http.Request, _ string) error {
	ctx, cancel := context.WithTimeout(r.Context(), fleet.StatusTimeout)
	defer cancel()
	anomalies := []anomaly{}
	for _, found := range o.Limiter.Anomalies(ctx) {
		anomalies = append(anomalies, anomaly{found.Name, found.Detail})
	}
	for _, found := range o.Pool.Anomalies() {
		anomalies = append(anomalies, anomaly{found.Name, found.Detail})
	}
	for _, check := range o.Checks {
		if err := check.Find(); err != nil {
			anomalies = append(anomalies, anomaly{check.Name, err.Error()})
		}
	}
	if err := o.Pool.Ready(); err != nil {
		anomalies = append(anomalies, anomaly{"launch_failing", err.Error()})
	}
	code, verdict := http.StatusOK, "ok"
	if len(anomalies) > 0 {
		code, verdict = http.StatusServiceUnavailable, "unhealthy"
	}
	web.WriteJSON(w, code, struct {
		Status    string    `json:"status"`
		Anomalies []anomaly `json:"anomalies"`
	}{verdict, anomalies})
	return nil
}

func serveLiveness(w http.ResponseWriter, _ *http.Request, _ string) error {
	web.WriteJSON(w, http.StatusOK, struct {
		Status string `json:"status"`
	}{"ok"})
	return nil
}

// serveReadiness writes its own errors: a probe is not a refused client.
func (o *Ops) serveReadiness(w http.ResponseWriter, r *http.Request, _ string) error {
	if o.Sessions.Closing().Err() != nil {
		web.Refusal{Error: session.ErrDraining}.Write(w)
		return nil
	}
	for _, err := range []error{o.Limiter.Ready(), o.Pool.Ready()} {
		if err != nil {
			web.Refusal{Error: fault.NotReady.Errorf("%v", err)}.Write(w)
			return nil
		}
	}
	return serveLiveness(w, r, "")
}
