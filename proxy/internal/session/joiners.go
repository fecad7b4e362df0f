package session

import (
	"context"
	"reflect"
	"slices"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
)

const (
	maxJoiners = 16 // of one session at once
	// joinGrace is how long joiners put off the end of a session that is idle, or whose client has not come back.
	// Their commands don't restart the clock, since DevTools sends some by itself.
	joinGrace = 30 * time.Minute
)

// ErrNotAConnection refuses the option Join to a caller who would get a session of its own.
var ErrNotAConnection = fault.BadOption.Errorf(`option "join" is only for a CDP client's connection; leave it out`)

// NotJoinable is the refusal for a session on a node that would let a joiner end it.
func NotJoinable(host fleet.Peer) error {
	return fault.NotJoinable.Errorf("the session is on node %s, whose release cannot keep a joiner from disturbing it; upgrade that node, or watch the session at /dashboard", host.Name)
}

// NotRunning is the refusal for a name that this node does not host just now.
func (c *Core) NotRunning(key Key) error {
	if slices.ContainsFunc(c.Sessions(), func(s *Session) bool { return s.Key() == key && !s.Watching && s.ctx.Err() == nil }) && c.Find(key) == nil {
		return fault.NotStarted.Errorf("the session %q is still waiting for a browser; join it once GET /sessions shows it running", key.Name)
	}
	return NotFound(key)
}

// checkJoin is for what a dialect has made of a query. A URL's own options have been refused by name.
func (o Options) checkJoin() error {
	switch {
	case o.Name == "":
		return fault.BadOption.Errorf(`option "join" needs a session to join; add session=NAME`)
	case len(o.LaunchFlags) > 0:
		return fault.BadOption.Errorf("the launch flag %.64q cannot go with join=true, since the session has started already; leave it out", o.LaunchFlags[0])
	case !reflect.DeepEqual(o, Options{Tenant: o.Tenant, Name: o.Name, Join: true}):
		return fault.BadOption.Errorf(`option "join" goes with no option but "session"; leave out the others`)
	}
	return nil
}

// Admit is [Core.Attach] for a joiner of this very session, and of no later one that has its name.
func (h *Hosted) Admit(ctx context.Context, request Request) (*Session, error) {
	request.Options, request.Watching = Options{Tenant: h.Tenant, Name: h.Name, Join: true}, true
	return h.core.start(ctx, Terms{Request: request}, h.seat)
}

// seat makes s one of the session's joiners.
func (h *Hosted) seat(s *Session) error {
	h.mu.Lock()
	defer h.mu.Unlock()
	switch {
	case h.ctx.Err() != nil:
		return NotFound(s.Key())
	case len(h.joiners) >= maxJoiners:
		return fault.TooManyJoiners.Errorf("the session %q has %d joiners, which is the limit; disconnect one, or close a DevTools window", s.Name, maxJoiners)
	}
	h.joiners[s] = struct{}{}
	h.bind(s)
	h.Log.Info("session joined", "client", s.Client)
	h.core.tell(Event{Kind: Joined, Tenant: h.Tenant, Hosted: h, Session: s})
	return nil
}

// unseatLocked restarts a clock that ran out under the joiners: the holder may have stood at their breakpoint.
func (h *Hosted) unseatLocked(s *Session) {
	delete(h.joiners, s)
	if left, why := h.timeLeftLocked(); why != nil && left <= 0 && len(h.joiners) == 0 {
		h.restartClocksLocked()
	}
}
