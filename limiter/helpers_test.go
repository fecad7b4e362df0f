package limiter

import (
	"context"
	"errors"
	"maps"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/testenv"
)

const (
	patience = 30 * time.Second
	// shortLease is for tests that wait for a lease to run out. Others use one that cannot.
	shortLease = 1500 * time.Millisecond
)

// node is a running limiter whose link to the store can be broken.
type node struct {
	*Limiter
	t    testing.TB
	link *link
	stop func()
}

type link struct {
	store
	cut       atomic.Bool
	twice     atomic.Bool
	loseEvery atomic.Int64 // every nth reply is lost
	calls     atomic.Int64
	onRequest atomic.Pointer[func(*request)]
	onReply   atomic.Pointer[func(*reply)]
}

func (k *link) exchange(ctx context.Context, r *request) (*reply, error) {
	if k.cut.Load() {
		return nil, errors.New("the link is cut")
	}
	if f := k.onRequest.Load(); f != nil {
		(*f)(r)
	}
	rep, err := k.store.exchange(ctx, r)
	if k.twice.Load() {
		rep, err = k.store.exchange(ctx, r) // as the library does when a reply is lost
	}
	if n := k.loseEvery.Load(); n > 0 && k.calls.Add(1)%n == 0 {
		return nil, errors.New("the reply is lost")
	}
	if f := k.onReply.Load(); f != nil && err == nil {
		(*f)(rep)
	}
	return rep, err
}

func connect(t testing.TB, server *testenv.Redis) *redis.Client {
	client := redis.NewClient(&redis.Options{Addr: server.Addr, ContextTimeoutEnabled: true, MaxRetries: -1, DialerRetries: 1})
	t.Cleanup(func() { _ = client.Close() })
	return client
}

func startNode(t testing.TB, client redis.UniversalClient, cfg Config) *node {
	t.Helper()
	return newNode(t, client, cfg).start()
}

func newNode(t testing.TB, client redis.UniversalClient, cfg Config) *node {
	t.Helper()
	if cfg.Lease == 0 {
		cfg.Lease = 5 * time.Minute
	}
	if cfg.MaxQueue == 0 {
		cfg.MaxQueue = 100
	}
	l, err := New(cfg, client, nil, nil)
	if err != nil {
		t.Fatal(err)
	}
	n := &node{Limiter: l, t: t, link: &link{store: l.store}}
	l.store = n.link
	return n
}

func (n *node) start() *node {
	n.t.Helper()
	if err := n.Join(n.t.Context()); err != nil {
		n.t.Fatal(err)
	}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { _ = n.Run(ctx) })
	n.stop = func() { cancel(); running.Wait() }
	n.t.Cleanup(n.stop)
	return n
}

func eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !done(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting until %s", what)
		}
	}
}

func (n *node) status() Status {
	n.t.Helper()
	s, err := n.Status(n.t.Context())
	if err != nil {
		n.t.Fatal(err)
	}
	return s
}

// expect checks the fleet's counts now; reach waits for them.
func (n *node) expect(sessions, pages, waiting int) {
	n.t.Helper()
	if s := n.status(); s.Sessions != sessions || s.Pages != pages || s.Waiting != waiting {
		n.t.Fatalf("got %d sessions, %d pages, %d waiting; want %d, %d, %d", s.Sessions, s.Pages, s.Waiting, sessions, pages, waiting)
	}
}

func (n *node) reach(sessions, pages, waiting int) {
	n.t.Helper()
	eventually(n.t, "the counts are reached", func() bool {
		s, err := n.Status(n.t.Context())
		return err == nil && s.Sessions == sessions && s.Pages == pages && s.Waiting == waiting
	})
}

func (n *node) hasAnomaly(name string) bool {
	for _, a := range n.Anomalies(n.t.Context()) {
		if a.Name == name {
			return true
		}
	}
	return false
}

// pending is a call that may still be waiting.
type pending[T any] struct {
	t      testing.TB
	cancel func()
	done   chan struct{}
	value  T
	err    error
}

// begin starts a call, and returns once it has ended or the store has seen it.
func begin[T any](n *node, call func(context.Context) (T, error)) *pending[T] {
	n.t.Helper()
	ctx, cancel := context.WithCancel(n.t.Context())
	p := &pending[T]{t: n.t, cancel: cancel, done: make(chan struct{})}
	n.mu.Lock()
	before := maps.Clone(n.entries)
	n.mu.Unlock()
	go func() {
		defer close(p.done)
		p.value, p.err = call(ctx)
	}()
	eventually(n.t, "the call has begun", func() bool {
		n.mu.Lock()
		defer n.mu.Unlock()
		for id := range n.entries {
			if before[id] == nil {
				return true
			}
		}
		return closed(p.done)
	})
	_, _ = n.Status(ctx)
	return p
}

func (p *pending[T]) result() (T, error) {
	p.t.Helper()
	eventually(p.t, "the call returns", func() bool { return closed(p.done) })
	return p.value, p.err
}

func (p *pending[T]) granted() T {
	p.t.Helper()
	v, err := p.result()
	if err != nil {
		p.t.Fatal(err)
	}
	return v
}

func (p *pending[T]) refused(want error) {
	p.t.Helper()
	if _, err := p.result(); !errors.Is(err, want) {
		p.t.Fatalf("got error %v, want %v", err, want)
	}
}

func (n *node) ask(t Ticket) *pending[*Grant] {
	return begin(n, func(ctx context.Context) (*Grant, error) { return n.Acquire(ctx, t) })
}

func (n *node) claim(g *Grant) *pending[*Grant] {
	return begin(n, func(ctx context.Context) (*Grant, error) { return n.Claim(ctx, g.ID()) })
}

func (n *node) page(g *Grant) *pending[func()]  { return begin(n, g.AcquirePage) }
func (n *node) popup(g *Grant) *pending[func()] { return begin(n, g.TryAcquirePage) }

// session returns a grant with that many pages open, and how to close the last.
func (n *node) session(t Ticket, pages int) (g *Grant, closePage func()) {
	n.t.Helper()
	g = n.ask(t).granted()
	for range pages {
		closePage = n.page(g).granted()
	}
	return g, closePage
}

func closed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
