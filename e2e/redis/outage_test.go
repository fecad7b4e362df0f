package redis

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestSessionAndWaitersOutlastAFailover(t *testing.T) {
	t.Parallel()
	for kind, start := range map[string]func(*testing.T) deployment{"Sentinel": startSentinel, "Cluster": startCluster} {
		for fate, fail := range map[string]func(*testenv.Redis){"killed": (*testenv.Redis).Stop, "silent": (*testenv.Redis).Freeze} {
			t.Run(kind+"/"+fate, func(t *testing.T) {
				t.Parallel()
				redis := start(t)
				f := startFullFleet(t, redis.url)
				replica := admin(t, redis.replica)
				awaitText(t, replica, "role:slave", "info", "replication")

				fail(redis.primary)
				f.expectRunning()
				awaitText(t, replica, "role:master", "info", "replication")
				// A node that still listened to the old primary would hear of each grant only when it next polled.
				harness.Eventually(t, func() error {
					if channels := replica.PubSubChannels(t.Context(), "{browserpool}:*").Val(); len(channels) != 2 {
						return fmt.Errorf("the new primary has listeners on %v, want both nodes", channels)
					}
					return nil
				})
				f.expectServedInOrder()
			})
		}
	}
}

func TestAJobInFlightOutlastsAFailover(t *testing.T) {
	t.Parallel()
	for kind, start := range map[string]func(*testing.T) deployment{"Sentinel": startSentinel, "Cluster": startCluster} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			redis, site, visited, release := start(t), harness.StartSite(t), make(chan struct{}), make(chan struct{})
			visit := sync.OnceFunc(func() { close(visited) })
			site.HandleFunc("/held", func(w http.ResponseWriter, r *http.Request) {
				visit()
				select {
				case <-release:
					fmt.Fprint(w, "At last")
				case <-r.Context().Done():
				}
			})
			node := harness.StartNode(t, "--redis="+redis.url, "--warm-pages=0", "--max-jobs=1")
			body := fmt.Sprintf(`{"urls": [%q, %q], "format": "text"}`, site.URL+"/held", site.URL+"/cacheable")
			var job struct{ ID string }
			accepted := harness.Do(t, node.Request(http.MethodPost, "/jobs", strings.NewReader(body)))
			if err := json.Unmarshal([]byte(accepted.Body), &job); err != nil || accepted.Status != http.StatusAccepted {
				t.Fatalf("the job was answered with %d %s", accepted.Status, accepted.Body)
			}
			select {
			case <-visited:
			case <-time.After(harness.Patience):
				t.Fatal("the job never began")
			}
			// Redis promises no write that the replica lacks. It takes them in order, so one of ours shows that it has the job.
			primary := admin(t, redis.primary).Conn()
			defer primary.Close()
			primary.Set(t.Context(), "{browserpool}:marker", 1, 0)
			if replicas, err := primary.Wait(t.Context(), 1, harness.Patience).Result(); replicas != 1 {
				t.Fatalf("the replica did not catch up: %v", err)
			}

			// The first page ends while there is no primary, and the second is still queued.
			redis.primary.Stop()
			close(release)
			for i, want := range []string{"At last", "cacheable"} {
				harness.Eventually(t, func() error {
					got := harness.Do(t, node.Request(http.MethodGet, fmt.Sprintf("/jobs/%s/results/%d", job.ID, i), nil))
					if got.Status != http.StatusOK || strings.TrimSpace(got.Body) != want {
						return fmt.Errorf("page %d has %d %s, want %q", i, got.Status, got.Body, want)
					}
					return nil
				})
			}
		})
	}
}

func TestNodesPutBackWhatTheyHoldBeforeAnEmptyRedisAdmitsAnyone(t *testing.T) {
	t.Parallel()
	redis := startSingle(t)
	f := startFullFleet(t, redis.url)

	redis.primary.Stop()
	awaitReadiness(t, f.host, http.StatusServiceUnavailable, "cannot use Redis")
	awaitReadiness(t, f.other, http.StatusServiceUnavailable, "cannot use Redis")
	f.expectRunning()
	f.enqueue(f.other)

	// The node with the session is the last to return. Until then, Redis knows of waiters and of no token in use.
	f.host.Signal(syscall.SIGSTOP)
	redis.primary.Restart()
	awaitReadiness(t, f.other, http.StatusServiceUnavailable, "putting back what they hold")
	f.other.WaitCounts(harness.Counts{Waiting: 3})
	f.host.Signal(syscall.SIGCONT)

	f.expectServedInOrder()
}

// A fullFleet is two nodes whose one slot is taken, with waiters on both.
type fullFleet struct {
	t           *testing.T
	host, other *harness.Node
	session     *harness.Conn
	page        *harness.Page
	waiters     int
	turns       chan turn
}

// A turn is the answer to a waiter's handshake.
type turn struct {
	place int
	conn  *harness.Conn
	err   error
}

func startFullFleet(t *testing.T, url string, flags ...string) *fullFleet {
	flags = append(flags, "--redis="+url, "--max-sessions=1", "--warm-pages=0")
	f := &fullFleet{t: t, host: harness.StartNode(t, flags...), other: harness.StartNode(t, flags...), turns: make(chan turn, 4)}
	f.session = harness.Connect(t, f.host.URL())
	f.page = f.session.NewPage(harness.StartSite(t).URL)
	for _, node := range []*harness.Node{f.other, f.host, f.other} {
		f.enqueue(node)
		node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: f.waiters})
	}
	return f
}

func (f *fullFleet) enqueue(node *harness.Node) {
	place := f.waiters
	f.waiters++
	answered := make(chan struct{})
	f.t.Cleanup(func() { <-answered })
	go func() {
		defer close(answered)
		conn, err := harness.Dial(f.t, node.URL("initialPage=false"))
		f.turns <- turn{place, conn, err}
	}()
}

func (f *fullFleet) expectRunning() {
	f.t.Helper()
	f.page.ExpectTitle(harness.SiteTitle)
	if len(f.turns) > 0 {
		f.t.Fatalf("a waiter was answered while the only slot was taken: %+v", <-f.turns)
	}
}

// expectServedInOrder waits for the fleet to recover, and then passes the slot down the queue.
func (f *fullFleet) expectServedInOrder() {
	f.t.Helper()
	for _, node := range []*harness.Node{f.host, f.other} {
		// A node is ready until its call to a silent primary times out. Only /status shows that it has reached the next.
		awaitAnswer(f.t, node, "/status", http.StatusOK, "")
		awaitReadiness(f.t, node, http.StatusOK, "")
		node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: f.waiters})
	}
	f.expectRunning()
	holder := f.session
	for place := range f.waiters {
		holder.Close()
		next := <-f.turns
		if next.err != nil || next.place != place {
			f.t.Fatalf("waiter %d was answered in turn %d (error: %v)", next.place, place, next.err)
		}
		holder = next.conn
		holder.Must("", "Storage.getCookies", nil, nil)
		f.host.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: f.waiters - place - 1})
	}
	for _, node := range []*harness.Node{f.host, f.other} {
		expectNoPassword(f.t, node.Stderr())
	}
}

func awaitReadiness(t *testing.T, node *harness.Node, status int, reason string) {
	t.Helper()
	awaitAnswer(t, node, "/readyz", status, reason)
}

func awaitAnswer(t *testing.T, node *harness.Node, path string, status int, reason string) {
	t.Helper()
	harness.Eventually(t, func() error {
		got := harness.Do(t, node.Request(http.MethodGet, path, nil))
		expectNoPassword(t, got.Body)
		if got.Status != status || !strings.Contains(got.Body, reason) {
			return fmt.Errorf("%s says %d %s, want %d and %q", path, got.Status, got.Body, status, reason)
		}
		return nil
	})
}

func expectNoPassword(t *testing.T, text string) {
	t.Helper()
	if strings.Contains(text, "hunter2") {
		t.Fatalf("a password shows in: %s", text)
	}
}
