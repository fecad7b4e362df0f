// Package fleet is how nodes find and call each other. All that they say goes to routes under one prefix, which
// need the fleet's secret. A route either runs on the node that owns its subject ([Fleet.At]) or is a [Question].
package fleet

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"slices"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const (
	// StatusTimeout bounds a question to the limiter, or to every node.
	StatusTimeout = 5 * time.Second
	// MinSilence keeps a short lease from taking a busy node for a dead one.
	MinSilence = 5 * time.Second
	// AnswerTimeout bounds the wait for the head of another node's answer.
	AnswerTimeout = 30 * time.Second

	idleTimeout = time.Minute // within that of the other node's server
	// patientIdleConns are kept to each node, since many sessions at once send it one short command after another.
	patientIdleConns = 64
)

// A Peer is a node of the fleet, perhaps this one. Its address is an http or https URL.
type Peer struct{ Name, Address string }

// PeerOf returns a node that the limiter lists.
func PeerOf(node limiter.NodeStatus) Peer { return Peer{node.Name, node.Address} }

func (p Peer) String() string { return "node " + p.Name + " at " + p.Address }

// A Fleet is one node's way to the others.
type Fleet struct {
	// Self is this node. It has no address, since it is never called.
	Self Peer
	// Silence is how long another node may say nothing before it is taken for lost.
	Silence time.Duration

	limiter   *limiter.Limiter
	routes    *web.Router
	log       *slog.Logger
	transport *http.Transport
	patient   *http.Transport // the same, with no AnswerTimeout
}

// New returns the Fleet of the node with that name and lease.
func New(name string, lease time.Duration, lim *limiter.Limiter, routes *web.Router, log *slog.Logger) *Fleet {
	f := &Fleet{Self: Peer{Name: name}, Silence: max(lease, MinSilence), limiter: lim, routes: routes, log: log}
	// It ignores HTTP_PROXY, which must not see the fleet's secret.
	f.transport = &http.Transport{
		DialContext:           (&net.Dialer{Timeout: f.Silence}).DialContext,
		DialTLSContext:        f.dialTLS,
		TLSHandshakeTimeout:   f.Silence,
		ResponseHeaderTimeout: AnswerTimeout,
		IdleConnTimeout:       idleTimeout,
	}
	f.patient = f.transport.Clone()
	f.patient.ResponseHeaderTimeout, f.patient.MaxIdleConnsPerHost = 0, patientIdleConns
	return f
}

// Close lets go of idle connections.
func (f *Fleet) Close() {
	f.transport.CloseIdleConnections()
	f.patient.CloseIdleConnections()
}

// IsSelf goes by the name.
func (f *Fleet) IsSelf(p Peer) bool { return p.Name == f.Self.Name }

// Status is the limiter's, within StatusTimeout. With an error, which is a refusal, it has the state last seen.
func (f *Fleet) Status(ctx context.Context) (limiter.Status, error) {
	ctx, cancel := context.WithTimeout(ctx, StatusTimeout)
	defer cancel()
	status, err := f.limiter.Status(ctx)
	if err != nil {
		return status, Unknown(err)
	}
	return status, nil
}

// Find returns the first node that matches, even among those last seen. It has an error only if it has none, and may have missed one.
func (f *Fleet) Find(ctx context.Context, matches func(limiter.NodeStatus) bool) (p Peer, found bool, err error) {
	status, err := f.Status(ctx)
	if i := slices.IndexFunc(status.Nodes, matches); i >= 0 {
		return PeerOf(status.Nodes[i]), true, nil
	}
	return Peer{}, false, err
}

// Named matches one node.
func Named(name string) func(limiter.NodeStatus) bool {
	return func(node limiter.NodeStatus) bool { return node.Name == name }
}

// WithSelf adds this node if it is missing, as it is when its lease has lapsed.
func (f *Fleet) WithSelf(nodes []limiter.NodeStatus) []limiter.NodeStatus {
	if slices.ContainsFunc(nodes, Named(f.Self.Name)) {
		return nodes
	}
	return append(slices.Clone(nodes), limiter.NodeStatus{Name: f.Self.Name})
}

// Unknown words a failure to read what the fleet shares.
func Unknown(err error) *fault.Error {
	return fault.NotReady.Errorf("the fleet's state is not available (%v); check Redis", err)
}

// Unreachable returns the failure to have something done by another node. Its caller is told node_unreachable.
func Unreachable(format string, args ...any) error { return unreachable(fmt.Sprintf(format, args...)) }

// AsRefusal returns an Unreachable as the very refusal that its caller is told, and any other error as it is.
func AsRefusal(err error) error {
	if u, ok := errors.AsType[unreachable](err); ok {
		return u.Unwrap()
	}
	return err
}

type unreachable string

func (u unreachable) Error() string { return string(u) }

func (u unreachable) Unwrap() error {
	return fault.NodeUnreachable.Errorf("another node did not answer (%s); retry, and check its --advertise if it goes on", string(u))
}
