package proxy

import (
	"context"
	"net/http"
	"sync"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
)

const (
	nodeServing     = "serving"
	nodeDraining    = "draining" // at an operator's request
	nodeStopping    = "stopping" // after a signal
	nodeUnreachable = "unreachable"
)

// nodeReport is what a node says of itself.
type nodeReport struct {
	State string `json:"state"`
	// Problem is why the node is not ready, or cannot be asked.
	Problem  string               `json:"problem,omitempty"`
	Relayed  int                  `json:"relayed"`
	Browsers []pool.BrowserStatus `json:"browsers"`
}

type nodeDetail struct {
	nodeStatus
	nodeReport
}

// operatorDrain keeps new sessions off a node that goes on running. Unlike
// [Server.Drain] it ends nothing and can be undone: a node that exited would
// only be started again by its supervisor.
type operatorDrain struct {
	mu     sync.Mutex
	resume func() // nil unless draining
}

func (d *operatorDrain) set(lim *limiter.Limiter, draining bool) (changed bool) {
	d.mu.Lock()
	defer d.mu.Unlock()
	switch {
	case draining == (d.resume != nil):
		return false
	case draining:
		d.resume = lim.Pause("an operator has drained it")
	default:
		d.resume()
		d.resume = nil
	}
	return true
}

func (d *operatorDrain) active() bool {
	d.mu.Lock()
	defer d.mu.Unlock()
	return d.resume != nil
}

func (s *Server) addNodeRoutes() {
	s.Handle("GET /nodes", s.forAdmins(s.listNodes))
	s.handlePeer("GET /node", func(w http.ResponseWriter, _ *http.Request) error {
		writeJSON(w, http.StatusOK, s.localReport())
		return nil
	})
	s.handleAtNode("PUT /nodes/{node}/drain", s.setDrain)
	s.handleAtNode("DELETE /nodes/{node}/drain", s.setDrain)
	s.handleAtNode("DELETE /nodes/{node}/browsers/{id}", s.retireBrowser)
}

// handleAtNode adds an admin's route whose handler runs on the {node} that it names.
func (s *Server) handleAtNode(pattern string, handler HandlerFunc) {
	s.handlePeer(pattern, func(w http.ResponseWriter, r *http.Request) error {
		return handler(w, r, r.Header.Get(tenantHeader))
	})
	s.Handle(pattern, s.forAdmins(func(w http.ResponseWriter, r *http.Request, admin string) error {
		name := r.PathValue("node")
		if name == s.cfg.Node {
			return handler(w, r, admin)
		}
		ctx, cancel := context.WithTimeout(r.Context(), statusTimeout)
		defer cancel()
		fleet, err := s.limiter.Status(ctx) // with an error, it has the nodes last seen
		for _, node := range fleet.Nodes {
			if node.Name == name {
				return s.forward(w, r, peerNode{node.Name, node.Address}, admin)
			}
		}
		if err != nil {
			return fleetUnknown(err)
		}
		return fault.NotFound.Errorf("the fleet has no node named %.128q; GET /nodes lists those that it has", name)
	}))
}

func (s *Server) setDrain(w http.ResponseWriter, r *http.Request, admin string) error {
	draining := r.Method == http.MethodPut
	if !draining && s.sessions.closing.Err() != nil {
		return fault.Draining.Errorf("node %s is stopping after a signal, which cannot be undone; start it again", s.cfg.Node)
	}
	if s.drain.set(s.limiter, draining) {
		s.log.Info("drain set by an operator", "draining", draining, "tenant", admin)
	}
	// This waits for the store to have the change. If Redis is away, the node tells it later.
	ctx, cancel := context.WithTimeout(r.Context(), statusTimeout)
	defer cancel()
	_, _ = s.limiter.Status(ctx)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Server) localReport() nodeReport {
	report := nodeReport{State: nodeServing, Browsers: s.pool.Status()}
	switch {
	case s.sessions.closing.Err() != nil:
		report.State = nodeStopping
	case s.drain.active():
		report.State = nodeDraining
	default:
		for _, err := range []error{s.pool.Ready(), s.limiter.Ready()} {
			if err != nil {
				report.Problem = err.Error()
			}
		}
	}
	for _, session := range s.sessions.all() {
		here := s.sessions.find(session.options.key()) != nil
		if !here && !session.options.watching && !session.queued.Load() && session.options.via == "" {
			report.Relayed++
		}
	}
	return report
}

func (s *Server) listNodes(w http.ResponseWriter, r *http.Request, _ string) error {
	ctx, cancel := context.WithTimeout(r.Context(), statusTimeout)
	defer cancel()
	fleet, err := s.limiter.Status(ctx)
	if err != nil {
		return fleetUnknown(err)
	}
	reports, failures := askFleet(ctx, s, fleet.Nodes, http.MethodGet, "/node", s.localReport)
	nodes := make([]nodeDetail, len(reports))
	for i, node := range fleet.Nodes {
		nodes[i] = detailOf(node, reports[i], failures[i])
	}
	writeJSON(w, http.StatusOK, struct {
		Nodes []nodeDetail `json:"nodes"`
	}{nodes})
	return nil
}

func detailOf(node limiter.NodeStatus, report nodeReport, failure error) nodeDetail {
	if failure != nil {
		report = nodeReport{State: nodeUnreachable, Problem: failure.Error(), Browsers: []pool.BrowserStatus{}}
	}
	return nodeDetail{nodeStatus{Name: node.Name, Address: node.Address, Paused: node.Paused, Sessions: usage{node.Sessions, node.Capacity}}, report}
}

// askFleet returns each node's answer to a request under fleetPath, or its failure. local gives this node's.
func askFleet[T any](ctx context.Context, s *Server, nodes []limiter.NodeStatus, method, path string, local func() T) ([]T, []error) {
	answers, failures := make([]T, len(nodes)), make([]error, len(nodes))
	var asking sync.WaitGroup
	for i, node := range nodes {
		if node.Name == s.cfg.Node {
			answers[i] = local()
			continue
		}
		asking.Go(func() {
			failures[i] = contain.Run(s.log, func() error { return s.requestPeer(ctx, peerNode{node.Name, node.Address}, method, path, &answers[i]) })
		})
	}
	asking.Wait()
	return answers, failures
}
