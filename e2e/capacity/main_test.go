// Package capacity tests that a fleet neither loses nor oversells its capacity
// when nodes die, stall or restart, and that a node does not grow with use.
package capacity

import (
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

const (
	// shortLease is for the node that a test kills or stalls.
	shortLease = 3 * time.Second
	// longLease is for the others, so that a busy machine does not cost them theirs.
	longLease = time.Minute

	noPage = "initialPage=false"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A fleet is a Redis, and the flags that its nodes share.
type fleet struct {
	t     *testing.T
	redis *testenv.Redis
	store *redis.Client
	flags []string
}

func newFleet(t *testing.T, flags ...string) *fleet {
	server := testenv.StartRedis(t)
	store := redis.NewClient(&redis.Options{Addr: server.Addr, ReadTimeout: harness.Patience})
	t.Cleanup(func() { store.Close() })
	return &fleet{t: t, redis: server, store: store, flags: append(flags, "--warm-pages=0", "--max-browsers=1")}
}

// start adds a node that reaches Redis at address.
func (f *fleet) start(address string, lease time.Duration, flags ...string) *harness.Node {
	f.t.Helper()
	return harness.StartNode(f.t, append(flags, f.flagsFor(address, lease)...)...)
}

func (f *fleet) flagsFor(address string, lease time.Duration) []string {
	return append([]string{"--redis=redis://" + address, "--lease=" + lease.String()}, f.flags...)
}

// expectTokens checks the number of page tokens out, in Redis itself.
func (f *fleet) expectTokens(want int64) {
	f.t.Helper()
	got, err := f.store.SCard(f.t.Context(), "{browserpool}:semaphore:inuse").Result()
	if err != nil || got != want {
		f.t.Fatalf("Redis has %d page tokens out, want %d (error: %v)", got, want, err)
	}
}

// A waiter is a client whose handshake may still be held.
type waiter struct {
	t        *testing.T
	answered chan struct{}
	conn     *harness.Conn
	err      error
}

func enqueue(t *testing.T, address string) *waiter {
	w := &waiter{t: t, answered: make(chan struct{})}
	go func() {
		defer close(w.answered)
		w.conn, w.err = harness.Dial(t, address)
	}()
	t.Cleanup(func() { <-w.answered })
	return w
}

// admitted waits for the client's turn.
func (w *waiter) admitted() *harness.Conn {
	w.t.Helper()
	if <-w.answered; w.err != nil {
		w.t.Fatal(w.err)
	}
	return w.conn
}

// ping makes a round trip to the session's Chrome.
func ping(conn *harness.Conn) error { return conn.Call("", "Storage.getCookies", nil, nil) }

func expectAlive(t *testing.T, conn *harness.Conn) {
	t.Helper()
	if err := ping(conn); err != nil {
		t.Fatal(err)
	}
}

// openBlank opens a page, without attaching to it, and returns its id.
func openBlank(conn *harness.Conn) (string, error) {
	var page struct{ TargetID string }
	err := conn.Call("", "Target.createTarget", harness.Params{"url": "about:blank"}, &page)
	return page.TargetID, err
}
