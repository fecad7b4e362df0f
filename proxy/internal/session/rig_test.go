package session

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/proxy/internal/tenant"
)

const (
	longestKeep = 2 * time.Minute
	patience    = 10 * time.Minute
	maxWaiters  = 3
)

var (
	errOdd = errors.New("something odd")
	job    = Options{Name: "job"}
	kept   = Options{Name: "job", KeepAlive: time.Minute}
	inTurn = Options{Name: "job", KeepAlive: time.Minute, InTurn: true}
)

// A rig is the Core of the node "here" in a synctest bubble, with room for one session and two pages.
type rig struct {
	*Core
	t       *testing.T
	queue   *fakeQueue
	pool    *fakePool
	relay   fakeRelay
	journal journal
	events  list[Event]
	logged  list[string]
	calls   []*call
}

// bubble runs a test. Then every caller leaves, and it checks that nothing is left.
func bubble(t *testing.T, cfg Config, test func(*testing.T, *rig)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		r := &rig{t: t}
		lim, err := limiter.New(limiter.Config{Node: "here", Capacity: 1, MaxPages: 2, MaxQueue: maxWaiters}, nil, nil, nil)
		r.must(err)
		r.must(lim.Join(t.Context()))
		var running sync.WaitGroup
		t.Cleanup(running.Wait)
		running.Go(func() { _ = lim.Run(t.Context()) }) // memory does not fail

		cfg.Node, cfg.MaxKeepAlive = "here", longestKeep
		r.queue, r.pool = &fakeQueue{Queue: QueueOf(lim), journal: &r.journal}, &fakePool{journal: &r.journal}
		r.Core = New(cfg, r.queue, r.pool, tenant.NewRoster(nil), slog.New(slog.NewTextHandler(r, nil)), prometheus.NewRegistry())
		r.SetRelay(r.relay.handOver)
		r.Observe(func(e Event) { r.events.add(e) })
		defer r.Shutdown()
		test(t, r)
		r.expectNothingLeft()
	})
}

// bubbles is bubble for one of a test's cases.
func bubbles(t *testing.T, name string, cfg Config, test func(*testing.T, *rig)) {
	t.Helper()
	t.Run(name, func(t *testing.T) { bubble(t, cfg, test) })
}

func (r *rig) expectNothingLeft() {
	for _, c := range r.calls {
		c.leave()
	}
	for _, c := range r.calls {
		if <-c.done; c.session != nil {
			c.session.Close()
		}
	}
	sleep(longestKeep)
	status, err := r.queue.Status(r.t.Context())
	r.must(err)
	for what, count := range map[string]int{
		"sessions": len(r.Sessions()), "hosted sessions": len(r.Hosted()), "names": len(r.names),
		"leases": int(r.pool.leases.Load()), "buffered bytes": int(r.buffered.Bytes()),
		"slots": status.Sessions, "page tokens": status.Pages, "waiters": status.Waiting,
		"grants":         len(slices.DeleteFunc(r.queue.grants.all(), func(g *fakeGrant) bool { return g.released.Load() })),
		"links":          len(slices.DeleteFunc(r.relay.remotes.all(), func(l *fakeRemote) bool { return l.left.Load() })),
		"unused answers": len(r.queue.answers.all()) + len(r.relay.failures.all()) + len(r.pool.failures.all()),
	} {
		if count != 0 {
			r.t.Errorf("%s left: %d", what, count)
		}
	}
}

func (r *rig) Write(record []byte) (int, error) {
	r.logged.add(string(record))
	return len(record), nil
}

// expectLogged checks how many records have some text in them.
func (r *rig) expectLogged(want int, text string) {
	r.t.Helper()
	if log := strings.Join(r.logged.all(), ""); strings.Count(log, text) != want {
		r.t.Errorf("want %q logged %d times:\n%s", text, want, log)
	}
}

func (r *rig) must(err error) {
	r.t.Helper()
	if err != nil {
		r.t.Fatal(err)
	}
}

func (r *rig) eventsOf(kind EventKind) []Event {
	synctest.Wait()
	return slices.DeleteFunc(r.events.all(), func(e Event) bool { return e.Kind != kind })
}

// sleep also lets all happen that is due by then.
func sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func expect[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}

func expectAll[T comparable](t *testing.T, what string, got []T, want ...T) {
	t.Helper()
	if !slices.Equal(got, want) {
		t.Errorf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

// A call is a caller's request for a session.
type call struct {
	t     *testing.T
	leave context.CancelFunc
	done  chan struct{} // closed once the rest is set

	session *Session
	err     error
	took    time.Duration
}

// begin returns when open has returned or waits.
func (r *rig) begin(open func(context.Context) (*Session, error)) *call {
	ctx, leave := context.WithCancel(r.t.Context())
	c, began := &call{t: r.t, leave: leave, done: make(chan struct{})}, time.Now()
	r.calls = append(r.calls, c)
	go func() {
		defer close(c.done)
		c.session, c.err = open(ctx)
		c.took = time.Since(began)
	}()
	synctest.Wait()
	return c
}

func (r *rig) ask(options Options) *call { return r.askWith(Request{Options: options}, nil) }

func (r *rig) askWith(request Request, first func(*Session) error) *call {
	return r.begin(func(ctx context.Context) (*Session, error) { return r.Open(ctx, request, first) })
}

// open is what a door does.
func (r *rig) open(options Options) (*Session, *Conn) {
	r.t.Helper()
	s := r.ask(options).served()
	return s, r.connect(s)
}

func (r *rig) connect(s *Session) *Conn {
	r.t.Helper()
	conn, err := s.Connect(r.t.Context())
	r.must(err)
	return conn
}

// command returns the reply.
func (r *rig) command(conn *Conn, method, params string) string {
	r.t.Helper()
	r.must(conn.Send(r.t.Context(), []byte(`{"id":1,"method":"`+method+`","params":`+cmp.Or(params, "{}")+`}`)))
	messages, err := conn.Receive(r.t.Context())
	r.must(err)
	return string(messages[0])
}

func (c *call) waits() *call {
	c.t.Helper()
	synctest.Wait()
	select {
	case <-c.done:
		c.t.Fatalf("the call does not wait: error %v", c.err)
	default:
	}
	return c
}

func (c *call) result() (*Session, error) {
	c.t.Helper()
	select {
	case <-c.done:
	case <-time.After(patience):
		c.t.Fatal("the call still waits")
	}
	return c.session, c.err
}

func (c *call) served() *Session {
	c.t.Helper()
	s, err := c.result()
	if err != nil {
		c.t.Fatal(err)
	}
	return s
}

// refused checks the code, and that the message has some text in it.
func (c *call) refused(code fault.Code, text string) *call {
	c.t.Helper()
	if _, err := c.result(); !code.Is(err) || !strings.Contains(err.Error(), text) {
		c.t.Fatalf("got %#v, want %s with %q in it", err, code.Name, text)
	}
	return c
}

func (c *call) givesUp() {
	c.t.Helper()
	c.leave()
	if _, err := c.result(); !errors.Is(err, context.Canceled) {
		c.t.Fatalf("a caller who gave up got %v", err)
	}
}

// expectEnding checks that a session or its host ends for a reason, after exactly that long.
func expectEnding(t *testing.T, of interface{ Context() context.Context }, want *fault.Ending, after time.Duration) {
	t.Helper()
	ctx, began := of.Context(), time.Now()
	select {
	case <-ctx.Done():
	case <-time.After(patience):
	}
	if got := context.Cause(ctx); !errors.Is(got, want) || time.Since(began) != after {
		t.Fatalf("after %s the ending is %v, want %s after %s", time.Since(began), got, want.Reason, after)
	}
	synctest.Wait()
}

// A journal lists the steps of sessions' lives, and can have one fail.
type journal struct {
	list[string]
	faulty string
	fail   func() error
}

func (j *journal) step(name string) error {
	if j.add(name); name == j.faulty {
		return j.fail()
	}
	return nil
}
