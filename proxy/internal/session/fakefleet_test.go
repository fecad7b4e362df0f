package session

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/proxy/internal/buffered"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
)

// A fakeQueue is the real limiter in memory, after whatever its script has a fleet answer.
type fakeQueue struct {
	Queue
	journal *journal
	answers script[answer]
	tickets list[limiter.Ticket]
	places  list[*limiter.Place]
	grants  list[*fakeGrant]
	others  atomic.Bool // can host
	owed    int
}

// An answer is a grant for another node, or an error.
type answer struct {
	node string
	err  error
}

func grantOn(node string) answer { return answer{node: node} }

func nameOn(node string) answer {
	return answer{err: &limiter.NameInUseError{Node: node, Address: "http://" + node}}
}

func (q *fakeQueue) AcquireAt(ctx context.Context, place *limiter.Place, ticket limiter.Ticket) (Grant, error) {
	q.tickets.add(ticket)
	q.places.add(place)
	next, scripted := q.answers.next()
	switch {
	case !scripted:
		grant, err := q.Queue.AcquireAt(ctx, place, ticket)
		if err != nil {
			return nil, err
		}
		return q.track(grant), nil
	case next.err != nil:
		return nil, next.err
	}
	return q.track(remoteGrant{node: next.node}), nil
}

// Claim knows one grant, by the id "valid".
func (q *fakeQueue) Claim(ctx context.Context, id string) (Grant, error) {
	if id != "valid" {
		return nil, limiter.ErrGrantEnded
	}
	return q.AcquireAt(ctx, new(limiter.Place), limiter.Ticket{})
}

func (q *fakeQueue) OthersCanHost(context.Context) bool { return q.others.Load() }

func (q *fakeQueue) Status(ctx context.Context) (limiter.Status, error) {
	status, err := q.Queue.Status(ctx)
	status.Owed = q.owed
	return status, err
}

func (q *fakeQueue) track(grant Grant) Grant {
	g := &fakeGrant{Grant: grant, journal: q.journal, lost: make(chan struct{})}
	q.grants.add(g)
	return g
}

// A fakeGrant can be lost at will.
type fakeGrant struct {
	Grant
	journal  *journal
	lost     chan struct{}
	released atomic.Bool
}

func (g *fakeGrant) Lost() <-chan struct{} { return g.lost }

func (g *fakeGrant) Release() {
	if !g.released.Swap(true) {
		_ = g.journal.step("grant released")
	}
	g.Grant.Release()
}

type remoteGrant struct {
	Grant // it gives no pages here
	node  string
}

func (g remoteGrant) ID() string      { return "grant for " + g.node }
func (g remoteGrant) Node() string    { return g.node }
func (g remoteGrant) Address() string { return "http://" + g.node }
func (g remoteGrant) Local() bool     { return false }
func (g remoteGrant) Release()        {}

// A fakeRelay has other nodes take every session, after its script's failures.
type fakeRelay struct {
	failures script[error]
	calls    list[string]
	remotes  list[*fakeRemote]
}

func (y *fakeRelay) handOver(_ *Session, to fleet.Peer, grant string) (Remote, error) {
	y.calls.add(to.String() + ": " + grant)
	if err, _ := y.failures.next(); err != nil {
		return nil, err
	}
	r := new(fakeRemote)
	r.ctx, r.end = context.WithCancelCause(context.Background())
	y.remotes.add(r)
	return r, nil
}

var errAbandoned = errors.New("abandoned")

// A fakeRemote takes no connections.
type fakeRemote struct {
	ctx  context.Context
	end  context.CancelCauseFunc
	left atomic.Bool
}

func (r *fakeRemote) Context() context.Context            { return r.ctx }
func (r *fakeRemote) Leave(_ *Session, why *fault.Ending) { r.left.Store(true); r.end(why) }
func (r *fakeRemote) Abandon()                            { r.left.Store(true); r.end(errAbandoned) }

func (r *fakeRemote) Connect(context.Context, *Session, *buffered.Account) (Channel, error) {
	return nil, fleet.Unreachable("no connection")
}

// A list can be added to by several goroutines.
type list[T any] struct {
	mu    sync.Mutex
	items []T
}

func (l *list[T]) add(items ...T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, items...)
}

func (l *list[T]) all() []T {
	l.mu.Lock()
	defer l.mu.Unlock()
	return append([]T(nil), l.items...)
}

// A script is a list that is used up.
type script[T any] struct{ list[T] }

func (s *script[T]) next() (item T, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if ok = len(s.items) > 0; ok {
		item, s.items = s.items[0], s.items[1:]
	}
	return item, ok
}
