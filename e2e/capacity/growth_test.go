package capacity

import (
	"fmt"
	"net/http"
	"strconv"
	"strings"
	"testing"

	"golang.org/x/sync/errgroup"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestTwoThousandSessionsLeaveANodeAsTheyFoundIt(t *testing.T) {
	t.Parallel()
	const sessions, warmUp, pageEvery = 2000, 100, 100
	site := harness.StartSite(t)
	f := newFleet(t, "--max-sessions=4")
	// A node indexes the records that are kept. There is room for a few of them, so the rest must leave the index too.
	node := f.start(f.redis.Addr, longLease, "--retire-sessions=0", "--max-record-storage=1MiB")

	serve := func(count int) {
		t.Helper()
		clients, failed := errgroup.WithContext(t.Context())
		clients.SetLimit(8) // so that some queue
		for i := 0; i < count && failed.Err() == nil; i++ {
			clients.Go(func() error {
				conn, err := harness.Dial(t, node.URL(noPage))
				if err != nil {
					return err
				}
				defer conn.Close()
				if i%pageEvery == 0 {
					_, err = conn.TryNewPage(site.URL)
					return err
				}
				return conn.Call("", "Target.setDiscoverTargets", harness.Params{"discover": true}, nil)
			})
		}
		if err := clients.Wait(); err != nil {
			t.Fatal(err)
		}
		node.WaitCounts(harness.Counts{})
	}
	serve(warmUp)
	before := footprint(t, node)
	serve(sessions)

	// One object, or one entry in a table of ids, for each session would pass these margins.
	margins := map[string]float64{
		"go_memstats_heap_alloc_bytes": 128 * sessions,
		"go_memstats_heap_objects":     sessions / 2,
		"go_goroutines":                5,
		"process_open_fds":             5,
	}
	var after map[string]float64
	harness.Eventually(t, func() error {
		after = footprint(t, node)
		for name, margin := range margins {
			if before[name] == 0 || after[name] > before[name]+margin {
				return fmt.Errorf("%s went from %.0f to %.0f", name, before[name], after[name])
			}
		}
		return nil
	})
	for name := range margins {
		t.Logf("%s: %.0f before, %.0f after", name, before[name], after[name])
	}
	if launches := node.Metric("browserpool_browser_launches_total"); launches != 1 {
		t.Errorf("%v browsers were launched; a new one hides what was left in the last one's tables", launches)
	}
}

// footprint is the lowest value of each unlabelled metric over several garbage collections, which the scrapes themselves cause.
func footprint(t *testing.T, node *harness.Node) map[string]float64 {
	t.Helper()
	const collections = "go_gc_duration_seconds_count"
	lowest := map[string]float64{}
	for latest, scrapes := 0.0, 0; latest < lowest[collections]+10; scrapes++ {
		if scrapes == 5000 {
			t.Fatalf("%s has stopped at %v", collections, latest)
		}
		request := node.Request(http.MethodGet, "/metrics", nil)
		request.Header.Set("Accept-Encoding", "identity") // A compressor is as large as the rest of the heap.
		for line := range strings.Lines(harness.Do(t, request).Body) {
			name, text, _ := strings.Cut(strings.TrimSpace(line), " ")
			value, err := strconv.ParseFloat(text, 64)
			if err != nil {
				continue
			}
			if name == collections {
				latest = value
			}
			if low, seen := lowest[name]; seen {
				value = min(value, low)
			}
			lowest[name] = value
		}
	}
	return lowest
}
