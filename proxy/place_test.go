package proxy

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/browserpool/browserpool/limiter"
)

// A line is clients who have queued one after another.
type line struct {
	t       *testing.T
	length  int
	served  chan servedClient
	opening sync.WaitGroup
}

type servedClient struct {
	number  int
	session *Session
	err     error
}

func newLine(t *testing.T) *line {
	l := &line{t: t, served: make(chan servedClient, roomyQueue)}
	t.Cleanup(l.opening.Wait)
	return l
}

// join returns once the client waits. The first is number 1.
func (l *line) join(n *testNode, options Options) {
	l.t.Helper()
	l.length++
	number := l.length
	l.opening.Go(func() {
		session, err := n.Open(l.t.Context(), options)
		l.served <- servedClient{number, session, err}
	})
	n.await("/status", fmt.Sprintf(`"waiting":%d`, number))
}

// expect checks who is served next.
func (l *line) expect(number int) *Session {
	l.t.Helper()
	select {
	case got := <-l.served:
		if got.number != number || got.err != nil {
			l.t.Fatalf("client %d was answered (error: %v), but it is the turn of client %d", got.number, got.err, number)
		}
		return got.session
	case <-time.After(patience):
		l.t.Fatalf("client %d was never served", number)
		return nil
	}
}

func TestClientWhoseHostDiesAfterClaimingKeepsItsPlace(t *testing.T) {
	for kind, name := range map[string]string{"generated name": "", "chosen name": "cart"} {
		t.Run(kind, func(t *testing.T) {
			store := startStore(t)
			n := startNodeWithin(t, Config{}, limiter.Config{Node: "sound", Capacity: 1, MaxQueue: roomyQueue}, store)
			running, err := n.Open(t.Context(), Options{})
			n.must(err)
			dying := startMockHost(t, store)
			resume := dying.pause()
			clients := newLine(t)
			for _, name := range []string{name, "", ""} {
				clients.join(n, Options{Name: name})
			}

			resume()
			link, grant := dying.accept()
			_, err = dying.Claim(t.Context(), grant) // never released, so the fleet still lists the session there
			n.must(err)
			dying.pause()
			n.await("/status", `"waiting":2`)
			link.Close()

			n.await("/status", `"waiting":3`)
			for number := 1; number <= 3; number++ {
				running.Close()
				running = clients.expect(number)
			}
		})
	}
}

func TestWaitersForANewProfileKeepTheirOrderWhenTheFirstClaimsIt(t *testing.T) {
	store := startStore(t)
	start := func(name string) (*testNode, *Session) {
		n := startNodeWithin(t, Config{DataDir: t.TempDir(), Redis: store, RedisPrefix: "browserpool"},
			limiter.Config{Node: name, Capacity: 1, MaxQueue: roomyQueue}, store)
		holder, err := n.Open(t.Context(), Options{})
		n.must(err)
		return n, holder
	}
	a, onA := start("a")
	b, onB := start("b")
	clients := newLine(t)
	for _, n := range []*testNode{a, b, a} {
		clients.join(n, Options{Profile: "new"})
	}
	clients.join(b, Options{})
	clients.join(a, Options{})

	onA.Close()
	onA = clients.expect(1)
	onB.Close()
	clients.expect(4) // which shows that 2 and 3 have learnt where the profile is
	a.await("/status", `"waiting":3`)
	for _, number := range []int{2, 3, 5} {
		onA.Close()
		onA = clients.expect(number)
	}
}
