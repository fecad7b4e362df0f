package e2e

import (
	"fmt"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestThirtyClientsOnTwoNodesAreServedInArrivalOrderThreeAtATime(t *testing.T) {
	t.Parallel()
	const clients, limit = 30, 3
	site := harness.StartSite(t)
	flags := []string{"--redis=" + testenv.StartRedis(t).URL(), fmt.Sprint("--max-sessions=", limit)}
	nodes := []*harness.Node{harness.StartNode(t, flags...), harness.StartNode(t, flags...)}

	type admission struct {
		client int
		conn   *harness.Conn
		err    error
	}
	admitted := make(chan admission, clients)
	var inside atomic.Int32
	for client := range clients {
		// Runs of two on one node and one on the other, so that alternating between nodes would be the wrong order.
		node := nodes[client%3/2]
		go func() {
			conn, err := harness.Dial(t, node.URL())
			if err == nil {
				if count := inside.Add(1); count > limit {
					err = fmt.Errorf("%d clients are connected at once", count)
				}
			}
			admitted <- admission{client, conn, err}
		}()
		running := min(client+1, limit)
		node.WaitCounts(harness.Counts{Sessions: running, Pages: running, Waiting: client + 1 - running})
		harness.Eventually(t, func() error {
			if len(admitted) < running {
				return fmt.Errorf("client %d has a slot but no connection", client)
			}
			return nil
		})
	}

	// One slot is freed at a time, so the order of admission is beyond doubt.
	var running []*harness.Conn
	for want := range clients {
		if len(running) == limit {
			inside.Add(-1)
			running[0].Close()
			running = running[1:]
		}
		next := <-admitted
		if next.err != nil || next.client != want {
			t.Fatalf("turn %d went to client %d (error: %v)", want, next.client, next.err)
		}
		next.conn.NewPage(site.URL).ExpectTitle(harness.SiteTitle)
		running = append(running, next.conn)
		for _, node := range nodes {
			node.WaitCounts(harness.Counts{Sessions: limit, Pages: limit, Waiting: clients - max(want+1, limit)})
		}
	}
	for _, node := range nodes {
		if launches := node.Metric("browserpool_browser_launches_total"); launches > limit {
			t.Errorf("a node launched %v browsers for %d sessions at a time", launches, limit)
		}
	}
}

func TestDroppedSocketsLeaveNothingBehind(t *testing.T) {
	t.Parallel()
	for name, drop := range map[string]func(net.Conn){
		"FIN": func(conn net.Conn) { conn.Close() },
		"RST": func(conn net.Conn) { _ = conn.(*net.TCPConn).SetLinger(0); conn.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := harness.StartSite(t)
			server := testenv.StartRedis(t)
			store := redis.NewClient(&redis.Options{Addr: server.Addr})
			defer store.Close()
			node := harness.StartNode(t, "--redis="+server.URL(), "--max-sessions=1", "--max-pages=2", "--pages-per-browser=1")

			admissionKeys := func() []string {
				var keys []string
				for _, pattern := range []string{"{browserpool}:semaphore:inuse", "{browserpool}:queue:waiters*"} {
					found, err := store.Keys(t.Context(), pattern).Result()
					if err != nil {
						t.Fatal(err)
					}
					keys = append(keys, found...)
				}
				return keys
			}
			expectEmpty := func() {
				t.Helper()
				node.WaitCounts(harness.Counts{})
				harness.Eventually(t, func() error {
					if keys := admissionKeys(); len(keys) > 0 {
						return fmt.Errorf("left in Redis: %q", keys)
					}
					return nil
				})
			}
			enqueue := func(path string) net.Conn {
				t.Helper()
				conn, err := net.Dial("tcp", node.Addr)
				if err == nil {
					t.Cleanup(func() { conn.Close() })
					err = node.Handshake(path).Write(conn)
				}
				if err != nil {
					t.Fatal(err)
				}
				node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})
				return conn
			}

			// While queued. The holder fills its browser, so any work begun for the waiter would show as a launch.
			holder := harness.Connect(t, node.URL())
			for _, path := range []string{"/", "/?pages=2"} {
				waiter := enqueue(path)
				if keys := admissionKeys(); len(keys) < 2 {
					t.Fatalf("Redis has %q, want the semaphore and the queue", keys)
				}
				drop(waiter)
				node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
			}
			holder.Close()
			expectEmpty()

			// At the moment of the grant: the waiter goes as the holder frees the slot.
			for range 10 {
				holder := harness.Connect(t, node.URL())
				waiter := enqueue("/")
				var both sync.WaitGroup
				both.Go(holder.Close)
				both.Go(func() { drop(waiter) })
				both.Wait()
				expectEmpty()
			}

			// Just after it: the waiter goes on the first byte of its answer.
			holder = harness.Connect(t, node.URL())
			waiter := enqueue("/")
			holder.Close()
			if _, err := waiter.Read(make([]byte, 1)); err != nil {
				t.Fatal(err)
			}
			drop(waiter)
			expectEmpty()

			// In mid-session, with two pages open and a command in flight.
			client := harness.Connect(t, node.URL())
			client.NewPage(site.URL)
			page := client.NewPage(site.URL)
			node.WaitCounts(harness.Counts{Sessions: 1, Pages: 2})
			err := client.Send(fmt.Appendf(nil, `{"id":1000000,"sessionId":%q,"method":"Runtime.evaluate",`+
				`"params":{"expression":"new Promise(() => {})","awaitPromise":true}}`, page.SessionID))
			if err != nil {
				t.Fatal(err)
			}
			page.ExpectTitle(harness.SiteTitle)
			drop(client.Socket().NetConn())
			expectEmpty()

			harness.Connect(t, node.URL()).NewPage(site.URL).ExpectTitle(harness.SiteTitle)
			if launches := node.Metric("browserpool_browser_launches_total"); launches != 1 {
				t.Errorf("%v browsers were launched, want only the first", launches)
			}
		})
	}
}
