package archive

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"net/url"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/browserpool/browserpool/internal/seal"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
	"github.com/browserpool/browserpool/internal/tap"
	"github.com/browserpool/browserpool/internal/testenv"
	"github.com/browserpool/browserpool/internal/testenv/s3test"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

func TestMain(m *testing.M) {
	s3test.Isolate()
	m.Run()
}

// A rig is one store, and the nodes that use it.
type rig struct {
	t      testing.TB
	cfg    Config
	keys   seal.Keys
	server *testenv.Redis // nil for a file
	nodes  sync.Map       // the names of those that live
	unsure atomic.Bool    // of which those are
}

var stores = []string{"file", "redis"}

func newRig(t testing.TB, storeName string, redisArgs ...string) *rig {
	r := &rig{t: t, cfg: Config{Dir: t.TempDir(), RedisPrefix: "test", Lease: storetest.Lease, TTL: time.Hour, Bytes: 2 << 30, RedisBytes: 256 << 20}}
	if storeName == "redis" {
		r.server = testenv.StartRedis(t, redisArgs...)
		r.cfg.Redis = storetest.Client(t, r.server.Addr)
	}
	return r
}

func eachStore(t *testing.T, test func(*testing.T, *rig)) {
	t.Parallel()
	for _, name := range stores {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newRig(t, name))
		})
	}
}

type testNode struct {
	*Archive
	t    testing.TB
	stop func()
}

// open returns a node that does nothing by itself.
func (r *rig) open(name string) *testNode {
	r.nodes.Store(name, true)
	a := newArchive(r.cfg, host{
		name: name, keys: r.keys, log: storetest.Log, metrics: prometheus.NewRegistry(),
		isEnding: func(session.Key) bool { return false }, settleAt: func(context.Context, string, string) {},
		living: func(context.Context) map[string]bool {
			if r.unsure.Load() {
				return nil
			}
			names := map[string]bool{}
			r.nodes.Range(func(name, _ any) bool { names[name.(string)] = true; return true })
			return names
		},
	})
	return &testNode{Archive: a, t: r.t, stop: func() { a.store.Close() }}
}

func (r *rig) start(name string) *testNode { return r.run(r.open(name)) }

func (r *rig) run(n *testNode) *testNode {
	stop := storetest.Go(r.t, func(ctx context.Context) { n.run(ctx.Done()) })
	n.stop = func() { stop(); r.nodes.Delete(n.name) }
	return n
}

// beside returns another node of the fleet, or the same where there can be only one.
func (r *rig) beside(n *testNode) *testNode {
	if r.server == nil {
		return n
	}
	return r.start("other")
}

func (n *testNode) begin(name string, urls ...string) Record {
	now := time.Now()
	for time.Since(now) < time.Microsecond { // so that ids are in order
	}
	r := Record{
		Summary:  Summary{ID: store.NewID(), Name: name, Tenant: "shop", Labels: []string{}, State: Running, Node: n.name, ArrivedAt: now, StartedAt: now},
		Timeline: []tap.Note{}, Files: []File{}, Gaps: []string{},
	}
	for _, address := range urls {
		r.URL, r.Timeline = address, append(r.Timeline, tap.Note{At: time.Now(), Kind: tap.Navigation, Page: 1, URL: address})
	}
	return r
}

func ended(r Record, files ...File) Record {
	r.State, r.Ending, r.EndedAt, r.Files = Ended, "client_left", time.Now(), append([]File{}, files...)
	return r
}

// noise does not compress.
func noise(name string, bytes int) File {
	content := make([]byte, bytes)
	_, _ = rand.NewChaCha8([32]byte{byte(bytes)}).Read(content)
	return File{Name: name, Type: "video/mp4", Content: content}
}

// keepAll returns when the records are in the store.
func (n *testNode) keepAll(records ...Record) {
	n.t.Helper()
	for _, r := range records {
		n.Save(r)
	}
	storetest.Eventually(n.t, func() error {
		for _, r := range records {
			if s := n.queue.pending(r.ID); s != nil && s.latest != nil {
				hint(n.queue.hurry)
				return fmt.Errorf("%s has not been written", r.Name)
			}
		}
		return nil
	})
}

func (n *testNode) get(id string) *stored {
	n.t.Helper()
	s, err := n.find(context.Background(), id)
	if err != nil {
		n.t.Fatal(err)
	}
	return s
}

func (n *testNode) page(query string) page {
	n.t.Helper()
	values, _ := url.ParseQuery(query)
	f, err := parseFilter(values)
	if err != nil {
		n.t.Fatal(err)
	}
	found, err := n.search(context.Background(), f)
	if err != nil {
		n.t.Fatal(err)
	}
	return found
}

// names follows the pages to the end.
func (n *testNode) names(query string) (names []string) {
	n.t.Helper()
	for after := ""; ; {
		p := n.page(query + "&after=" + after)
		for _, s := range p.Records {
			names = append(names, s.Name)
		}
		if after = p.Next; after == "" {
			return names
		}
	}
}

func (n *testNode) expect(query, want string) {
	n.t.Helper()
	if got := strings.Join(n.names(query), " "); got != want {
		n.t.Errorf("%s finds %q, want %q", query, got, want)
	}
}

func (n *testNode) expectFile(s *stored, i int, want []byte, offsets ...int) {
	n.t.Helper()
	content := n.open(context.Background(), s.pieces[i])
	defer content.Close()
	for _, offset := range append(offsets, 0) {
		_, _ = content.Seek(int64(offset), io.SeekStart)
		if got, err := io.ReadAll(content); err != nil || !bytes.Equal(got, want[offset:]) || s.Files[i].Bytes != len(want) {
			n.t.Errorf("from %d, %s has %d bytes that are not the %d that were saved: %v", offset, s.Files[i].Name, len(got), len(want)-offset, err)
		}
	}
}

func expectGap(t testing.TB, s *stored, words string) {
	t.Helper()
	if !slices.ContainsFunc(s.Gaps, func(gap string) bool { return strings.Contains(gap, words) }) {
		t.Errorf("no gap says %q: %q", words, s.Gaps)
	}
}

func (n *testNode) dropped(reason string) int {
	return int(testutil.ToFloat64(n.counts.dropped.WithLabelValues(reason)))
}

// checkBooks holds the head and the lists to the entries, and returns the head.
func (n *testNode) checkBooks() head {
	n.t.Helper()
	ctx := context.Background()
	entries, err := store.List[entry](ctx, n.store, store.Range{Prefix: entryPrefix})
	h, headErr := n.readHead(ctx)
	if err != nil || headErr != nil {
		n.t.Fatal(err, headErr)
	}
	var total size
	want := map[string]int{}
	for _, e := range entries {
		var listed listing
		if _, err := n.store.Get(ctx, e.listKey(), &listed); listed.ID != e.ID {
			n.t.Errorf("%s is not listed: %v", e.Name, err)
		}
		prefix, _, _ := strings.Cut(e.listKey(), "/")
		total = total.plus(e.Size)
		if want[prefix+"/"]++; !e.Deleted {
			want[bodyPrefix]++
		}
	}
	for _, prefix := range []string{runningPrefix, endedPrefix, bodyPrefix} {
		storetest.WaitCount(n.t, n.store, prefix, want[prefix])
	}
	if total != h.Size {
		n.t.Errorf("the head has %v, and the entries %v", h.Size, total)
	}
	return h
}

func (n *testNode) countRemoved() int {
	return int(testutil.ToFloat64(n.counts.removed.WithLabelValues(removedForRoom)))
}
