//go:build chaos

package chaos

import (
	"cmp"
	"fmt"
	"maps"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

// A fleet is Redis and the nodes. All but node and the incidents belong to the test's goroutine.
type fleet struct {
	t                *testing.T
	redis            *testenv.Redis
	store            *redis.Client
	dataDir, tempDir string // shared by the nodes
	lapsed           map[*harness.Node][]span
	processes        harness.ProcessTree // all that were seen under any node
	started          []*harness.Node

	mu        sync.Mutex
	inflicted []*incident
	nodes     [nodeCount]*harness.Node
}

func startFleet(t *testing.T) *fleet {
	f := &fleet{t: t, redis: testenv.StartRedis(t), dataDir: t.TempDir(), lapsed: map[*harness.Node][]span{}, processes: harness.ProcessTree{}}
	f.store = redis.NewClient(&redis.Options{Addr: f.redis.Addr, ReadTimeout: harness.Patience})
	t.Cleanup(func() { f.store.Close() })

	// Chrome is given a folder elsewhere if TMPDIR is as long as a test's.
	var err error
	if f.tempDir, err = os.MkdirTemp("/tmp", "chaos"); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(f.tempDir) })
	harness.Binary(t)
	t.Setenv("TMPDIR", f.tempDir)

	for i := range f.nodes {
		f.start(i)
	}
	return f
}

// start puts a new node at an index, and waits until the whole fleet is ready.
func (f *fleet) start(index int) {
	command := harness.ServeCommand(f.t, "--redis="+f.redis.URL(), "--data-dir="+f.dataDir, "--lease="+lease.String(),
		fmt.Sprint("--capacity=", capacity), fmt.Sprint("--max-sessions=", maxSessions), fmt.Sprint("--max-pages=", maxPages),
		"--idle-timeout="+idleTimeout.String(), "--new-page-timeout=1s", "--drain-timeout=2s",
		"--max-browsers=2", "--warm-pages=0", "--idle-browser-ttl=10s", "--idle-pool-ttl=10s",
		fmt.Sprint("--max-browser-memory=", browserMemoryMiB, "MiB"))
	command.Path = cmp.Or(*binary, command.Path)
	node := harness.StartNodeBy(f.t, command)
	f.started = append(f.started, node)
	f.mu.Lock()
	f.nodes[index] = node
	f.mu.Unlock()
	f.waitReady()
}

func (f *fleet) node(index int) *harness.Node {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.nodes[index]
}

// waitReady returns once each node has had a fresh answer from Redis, and is ready.
func (f *fleet) waitReady() {
	for _, node := range f.nodes {
		if node != nil {
			f.waitOK(node, "/status")
			f.waitOK(node, "/readyz")
		}
	}
}

func (f *fleet) waitOK(node *harness.Node, path string) {
	harness.Eventually(f.t, func() error {
		if node.Exited() {
			f.t.Fatalf("the node at %s has exited, and not for a fault of the run", node.Addr)
		}
		if response := harness.Do(f.t, node.Request(http.MethodGet, path, nil)); response.Status != http.StatusOK {
			return fmt.Errorf("%s of %s: %d %s", path, node.Addr, response.Status, response.Body)
		}
		return nil
	})
}

// watch lists a node's processes, and remembers that they must end.
func (f *fleet) watch(node *harness.Node) harness.ProcessTree {
	tree := harness.ProcessesUnder(f.t, node.PID())
	maps.Copy(f.processes, tree)
	return tree
}

// begin notes a fault that is about to be inflicted. It lasts until end is called, from any goroutine.
func (f *fleet) begin(where place, endings, refusals []string) (end func()) {
	f.mu.Lock()
	defer f.mu.Unlock()
	i := &incident{span{time.Now(), time.Now().Add(time.Hour)}, where, endings, refusals}
	f.inflicted = append(f.inflicted, i)
	return func() {
		f.mu.Lock()
		defer f.mu.Unlock()
		i.to = time.Now()
	}
}

func (f *fleet) incidents() (all []incident) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, i := range f.inflicted {
		all = append(all, *i)
	}
	return all
}

// hosts gives the place of each session, by its name.
func (f *fleet) hosts() map[string]place {
	hosts := map[string]place{}
	for _, node := range f.started {
		for _, record := range node.Logs("session started") {
			hosts[record.Text("session")] = place{node, record.Text("browser")}
		}
	}
	return hosts
}

// lapses gives, by session, the times at which its host had lost its lease and did not know.
func (f *fleet) lapses() map[string][]span {
	bySession := map[string][]span{}
	for node, spans := range f.lapsed {
		for _, record := range node.Logs("session started") {
			name := record.Text("session")
			bySession[name] = append(bySession[name], spans...)
			slices.SortFunc(bySession[name], func(a, b span) int { return a.from.Compare(b.from) })
		}
	}
	return bySession
}

// expectNoTokenLeaked reads Redis itself, then has clients take every slot and page token at once.
func (f *fleet) expectNoTokenLeaked() {
	t := f.t
	harness.Eventually(t, func() error {
		for _, pattern := range []string{"semaphore:*", "queue:*", "tickets", "usage", "offers", "sessions", "names"} {
			if keys, err := f.store.Keys(t.Context(), "{browserpool}:"+pattern).Result(); err != nil {
				return err
			} else if len(keys) > 0 {
				return fmt.Errorf("left in Redis: %q, with the tickets %v", keys, f.store.HVals(t.Context(), "{browserpool}:tickets").Val())
			}
		}
		return nil
	})
	var conns []*harness.Conn
	for i := range maxSessions {
		pages := 1
		if i == 0 {
			pages += maxPages - maxSessions
		}
		conn := harness.Connect(t, f.nodes[i%nodeCount].URL("initialPage=false", fmt.Sprint("pages=", pages)))
		defer conn.Close()
		// A command that is not answered keeps the session from being idle, and so from making room for the next.
		page := conn.NewPage("about:blank")
		go page.TryEval("new Promise(() => {})") //nolint:errcheck // It fails when the connection is closed.
		conns = append(conns, conn)
	}
	for _, conn := range conns {
		conn.Must("", "Storage.getCookies", nil, nil)
	}
}

// expectNothingLeftOnHost looks first while the nodes run, since stopping would clear up what they had lost track of.
func (f *fleet) expectNothingLeftOnHost() {
	t := f.t
	for _, node := range f.nodes {
		node.WaitCounts(harness.Counts{})
		f.watch(node)
	}
	harness.Eventually(t, func() error {
		for _, node := range f.nodes {
			if tree := f.watch(node); len(tree) > 0 {
				return fmt.Errorf("an idle node still has the processes %v", tree)
			}
		}
		if left := append(f.folders(f.dataDir, "scratch/*/*"), f.folders(f.tempDir, "*")...); len(left) > 0 {
			return fmt.Errorf("idle nodes still have the folders %q", left)
		}
		return nil
	})
	f.processes.WaitGone(t)

	for _, node := range f.nodes {
		node.Signal(syscall.SIGTERM)
		if code := node.Wait(); code != 0 {
			t.Errorf("a node exited with code %d when asked to stop", code)
		}
	}
	if left := f.folders(f.dataDir, "scratch/*"); len(left) > 0 {
		t.Fatalf("stopped nodes left the folders %q", left)
	}
}

func (f *fleet) folders(root, pattern string) []string {
	paths, err := filepath.Glob(filepath.Join(root, pattern))
	if err != nil {
		f.t.Fatal(err)
	}
	return slices.DeleteFunc(paths, func(path string) bool {
		info, err := os.Lstat(path)
		return err != nil || !info.IsDir()
	})
}
