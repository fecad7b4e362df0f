package limiter

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/browserpool/browserpool/internal/rediserr"
)

// Status is the fleet's state, with the limits in force.
type Status struct {
	Sessions, MaxSessions int
	Pages, MaxPages       int // page tokens, whether in use or reserved
	Waiting, MaxQueue     int
	Owed                  int // slots that are reserved for tenants and not in use
	OldestWait            time.Duration
	Recovering            bool         // Redis was away, and Nodes may still lack some
	Nodes                 []NodeStatus // by name
}

// NodeStatus is one live node.
type NodeStatus struct {
	Name, Address      string
	Sessions, Capacity int
	Paused             bool
	Home               string // see [Limiter.SetHome]
	Earlier            bool   // it is of a release that knows no [Ticket.NewKind]
	Driverless         bool   // it can host no [Ticket.NeedsDriver]
	Extensions         string // [Config.Extensions], with spaces between
}

// Anomaly is something that an operator should look into. Name is stable; Detail is a sentence.
type Anomaly struct{ Name, Detail string }

// view is the last look at the fleet.
type view struct {
	status    Status
	anomalies []Anomaly
}

// Status returns the fleet's state, including the effect of every call on this node that has returned.
// With an error, it returns the last state that it saw.
func (l *Limiter) Status(ctx context.Context) (Status, error) {
	v, err := l.look(ctx)
	v.status.Nodes = slices.Clone(v.status.Nodes)
	return v.status, err
}

// Anomalies returns what is wrong with admission now.
func (l *Limiter) Anomalies(ctx context.Context) []Anomaly {
	v, err := l.look(ctx)
	if err != nil {
		return []Anomaly{{"admission_unavailable", err.Error()}}
	}
	return slices.Clone(v.anomalies)
}

// OthersCanHost reports whether another live node hosts sessions and is not paused, so that this node's
// waiters can be served while it drains. It reports false if the fleet's state cannot be read.
func (l *Limiter) OthersCanHost(ctx context.Context) bool {
	s, err := l.Status(ctx)
	return err == nil && slices.ContainsFunc(s.Nodes, func(n NodeStatus) bool {
		return n.Name != l.cfg.Node && n.Capacity > 0 && !n.Paused
	})
}

func (l *Limiter) look(ctx context.Context) (view, error) {
	_, err := l.read(ctx, query{})
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.view, err
}

// reader is a call that awaits the store's answer to a query.
type reader struct {
	query
	answered chan struct{} // closed once the rest is set
	totals   *totals       // shared with other readers, whose queries it also answers
	grace    bool
	err      error
}

func (l *Limiter) read(ctx context.Context, q query) (*reader, error) {
	r := &reader{query: q, answered: make(chan struct{})}
	l.mu.Lock()
	if r.err = l.trouble; r.err != nil {
		close(r.answered)
	} else {
		l.readers = append(l.readers, r)
		l.nudge()
	}
	l.mu.Unlock()

	select {
	case <-r.answered:
		return r, r.err
	case <-ctx.Done():
		return nil, fmt.Errorf("read the fleet's state: %w", ctx.Err())
	}
}

// combine returns one query that covers all the readers', or nil if there are none.
func combine(readers []*reader) *query {
	if len(readers) == 0 {
		return nil
	}
	all := &query{}
	for _, r := range readers {
		all.Sessions = all.Sessions || r.Sessions
		all.Waiters = max(all.Waiters, r.Waiters)
		all.Names = append(all.Names, r.Names...)
	}
	return all
}

// answerLocked wakes the n readers that asked first.
func (l *Limiter) answerLocked(n int, t *totals) {
	for _, r := range l.readers[:n] {
		r.totals, r.grace, r.err = t, l.grace, l.trouble
		close(r.answered)
	}
	l.readers = slices.Delete(l.readers, 0, n)
}

func (l *Limiter) observeLocked(t *totals) {
	v := view{status: Status{
		Sessions: t.Sessions, MaxSessions: t.MaxSessions, Pages: t.Pages, MaxPages: t.MaxPages,
		Waiting: t.Waiting, MaxQueue: t.MaxQueue, OldestWait: time.Duration(t.OldestMillis) * time.Millisecond,
		Owed: t.Owed, Recovering: l.grace,
	}}
	report := func(name, format string, args ...any) {
		v.anomalies = append(v.anomalies, Anomaly{name, fmt.Sprintf(format, args...)})
	}
	var other *nodeRecord
	for _, name := range slices.Sorted(maps.Keys(t.Nodes)) {
		n := t.Nodes[name]
		v.status.Nodes = append(v.status.Nodes, NodeStatus{n.Name, n.Address, n.Sessions, n.Capacity, n.Paused, n.Home, n.Revision == 0, n.Revision == 0 || n.Driverless, n.Extensions})
		if n.MaxSessions != l.cfg.MaxSessions || n.MaxPages != l.cfg.MaxPages || n.MaxQueue != l.cfg.MaxQueue {
			other = &n
		}
	}
	if other != nil {
		report("limits_disagree", "--max-sessions, --max-pages and --max-queue are %d, %d and %d here but %d, %d and %d on node %s; the smallest stated applies until all agree",
			l.cfg.MaxSessions, l.cfg.MaxPages, l.cfg.MaxQueue, other.MaxSessions, other.MaxPages, other.MaxQueue, other.Name)
	}
	v.anomalies = append(v.anomalies, t.Nodes[l.cfg.Node].Reserved.anomalies(t)...)
	if l.grace {
		report("recovering", "%v", errGrace)
	}
	if t.Sessions > t.MaxSessions {
		report("over_session_limit", "%d sessions run and the limit is %d; none is admitted until enough have ended", t.Sessions, t.MaxSessions)
	}
	if t.Pages > t.MaxPages {
		report("over_page_limit", "%d page tokens are out and the limit is %d; none is granted until enough are back", t.Pages, t.MaxPages)
	}
	if l.damage != "" {
		report("tokens_missing", "Redis lost part of the fleet's state (%s), which nodes are putting back; %s", l.damage, damageCure)
	}
	if l.full {
		report("redis_full", "%s", rediserr.Full)
	}
	l.view = v
}
