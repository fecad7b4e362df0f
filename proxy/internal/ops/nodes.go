package ops

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"sync"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const (
	nodeServing     = "serving"
	nodeDraining    = "draining" // at an operator's request
	nodeStopping    = "stopping" // after a signal
	nodeUnreachable = "unreachable"
)

// Report is what a node says of itself.
type Report struct {
	State string `json:"state"`
	// Problem is why the node is not ready, or cannot be asked.
	Problem  string               `json:"problem,omitempty"`
	Relayed  int                  `json:"relayed"`
	Browsers []pool.BrowserStatus `json:"browsers"`
}

// NodeDetail is a Report with what the limiter knows of the node.
type NodeDetail struct {
	nodeStatus
	Report
}

// operatorDrain keeps new sessions off a node that goes on running. Unlike
// a drain after a signal it ends nothing and can be undone: a node that exited would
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

func (o *Ops) addNodes() {
	o.report = fleet.Offer(o.Fleet, "GET /node", func(context.Context, url.Values) (Report, error) { return o.Report(), nil })
	o.Web.HandleAdmin("GET /nodes", o.listNodes)
	o.Web.HandleAdmin("DELETE /browsers/{id}", o.retireBrowser)
	o.Fleet.At(o.Web.HandleAdmin, "PUT /nodes/{node}/drain", o.locate, o.setDrain)
	o.Fleet.At(o.Web.HandleAdmin, "DELETE /nodes/{node}/drain", o.locate, o.setDrain)
	o.Fleet.At(o.Web.HandleAdmin, "DELETE /nodes/{node}/browsers/{id}", o.locate, o.retireBrowser)
}

// locate finds the {node} that a request names.
func (o *Ops) locate(r *http.Request, admin string) (fleet.Peer, string, error) {
	name := r.PathValue("node")
	if name == o.Name {
		return o.Fleet.Self, admin, nil
	}
	peer, found, err := o.Fleet.Find(r.Context(), fleet.Named(name))
	if !found && err == nil {
		err = fault.NotFound.Errorf("the fleet has no node named %.128q; GET /nodes lists those that it has", name)
	}
	return peer, admin, err
}

func (o *Ops) setDrain(w http.ResponseWriter, r *http.Request, admin string) error {
	draining := r.Method == http.MethodPut
	if !draining && o.Sessions.Closing().Err() != nil {
		return fault.Draining.Errorf("node %s is stopping after a signal, which cannot be undone; start it again", o.Name)
	}
	if o.drain.set(o.Limiter, draining) {
		o.Log.Info("drain set by an operator", "draining", draining, "tenant", admin)
	}
	// This waits for the store to have the change. If Redis is away, the node tells it later.
	_, _ = o.Fleet.Status(r.Context())
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (o *Ops) retireBrowser(w http.ResponseWriter, r *http.Request, _ string) error {
	err := o.Pool.Retire(r.PathValue("id"))
	if errors.Is(err, pool.ErrUnknownBrowser) {
		return fault.NotFound.Errorf("node %s has no browser %.64q; its /status lists those that it has", o.Name, r.PathValue("id"))
	}
	if err == nil {
		w.WriteHeader(http.StatusAccepted)
	}
	return err
}

// Report is this node's.
func (o *Ops) Report() Report {
	report := Report{State: nodeServing, Relayed: o.Sessions.Relayed(), Browsers: o.Pool.Status()}
	switch {
	case o.Sessions.Closing().Err() != nil:
		report.State = nodeStopping
	case o.drain.active():
		report.State = nodeDraining
	default:
		for _, err := range []error{o.Pool.Ready(), o.Limiter.Ready()} {
			if err != nil {
				report.Problem = err.Error()
			}
		}
	}
	return report
}

func (o *Ops) listNodes(w http.ResponseWriter, r *http.Request, _ string) error {
	all, err := o.Fleet.Status(r.Context())
	if err != nil {
		return err
	}
	reports, failures := o.report.AskAll(r.Context(), all.Nodes, nil)
	nodes := make([]NodeDetail, len(reports))
	for i, node := range all.Nodes {
		nodes[i] = DetailOf(node, reports[i], failures[i])
	}
	web.WriteJSON(w, http.StatusOK, struct {
		Nodes []NodeDetail `json:"nodes"`
	}{nodes})
	return nil
}

// DetailOf takes a node's report, or the failure to get one.
func DetailOf(node limiter.NodeStatus, report Report, failure error) NodeDetail {
	if failure != nil {
		report = Report{State: nodeUnreachable, Problem: failure.Error(), Browsers: []pool.BrowserStatus{}}
	}
	return NodeDetail{statusOfNode(node), report}
}
