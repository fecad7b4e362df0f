package jobs

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/browserpool/browserpool/capture/internal/search"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/results"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
	"github.com/browserpool/browserpool/internal/tasks"
	"github.com/browserpool/browserpool/proxy"
)

// node is one node's jobs, whose work is a function of the page's URL.
type node struct {
	*Jobs
	t        *testing.T
	draining chan struct{}
}

func newNode(t *testing.T, common tasks.Config, ceiling int, work func(ctx context.Context, url string) error) node {
	kept := results.New(common, results.InStore(common.Store), nil)
	storetest.Go(t, kept.Run)
	return node{New(Config{
		Config: common, Results: kept, MaxQueued: 100, Attempts: 2, Timeout: time.Hour, TTL: time.Hour,
		Ceiling:  func(context.Context) (int, error) { return ceiling, nil },
		Sessions: func(context.Context, string) (int, int, error) { return 0, 0, nil },
		Work: func(ctx context.Context, input Input) (Output, error) {
			if err := work(ctx, input.URL); err != nil {
				return Output{}, err
			}
			return Output{Status: 200, Type: "text/plain", Content: []byte("page " + input.URL)}, nil
		},
	}), t, make(chan struct{})}
}

func succeed(context.Context, string) error { return nil }

func (n node) start() (stop func()) {
	return storetest.Go(n.t, func(ctx context.Context) { n.Run(ctx, n.draining) })
}

func order(tenant string, urls ...string) Order {
	return Order{Ref: Ref{Tenant: tenant, ID: store.NewID()}, URLs: urls, Request: "request"}
}

func (n node) submit(tenant string, urls ...string) Ref {
	n.t.Helper()
	job, err := n.Submit(n.t.Context(), order(tenant, urls...), "", "")
	if err != nil {
		n.t.Fatal(err)
	}
	return job.Ref
}

// expect waits for a job's state, and those of its pages, each as state/attempts and any error's code.
func (n node) expect(ref Ref, want string) (pages []Page) {
	n.t.Helper()
	storetest.Eventually(n.t, func() error {
		job, err := n.Get(n.t.Context(), ref)
		if err == nil {
			pages, err = n.Pages(n.t.Context(), job, 0, 1000)
		}
		got := job.State + ":"
		for _, page := range pages {
			if got += fmt.Sprintf(" %s/%d", page.State, page.Attempts); page.Error != nil {
				got += "/" + page.Error.Code
			}
		}
		if err != nil || got != want {
			return fmt.Errorf("the job is %q (%w), want %q", got, err, want)
		}
		return nil
	})
	return pages
}

func TestOnlyAFailureThatIsNotThePagesIsTriedAgain(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		var crashed atomic.Bool
		var refusals atomic.Int32
		n := newNode(t, fleet(), 3, func(_ context.Context, url string) error {
			switch {
			case url == "gone":
				return fault.Unreachable.Errorf("no such host")
			case url == "poison", url == "unlucky" && !crashed.Swap(true):
				return fault.Crashed.Errorf("crashed")
			case url == "patient" && refusals.Add(1) <= 2:
				return &proxy.Error{Code: "queue_full"}
			case url == "bug":
				panic("bug")
			}
			return nil
		})
		list, lone := n.submit("a", "fine", "gone", "unlucky", "poison", "bug", "patient"), n.submit("a", "gone")
		n.expect(lone, "queued: queued/0")
		n.start()
		pages := n.expect(list, "done: done/1 failed/1/site_unreachable done/2 failed/2/browser_crashed failed/2/internal done/1")
		n.expect(lone, "failed: failed/1/site_unreachable")
		other := newNode(t, fleet(), 0, succeed)
		if got, err := other.cfg.Results.Read(t.Context(), *pages[2].Result); string(got) != "page unlucky" {
			t.Errorf("another node read %q (%v)", got, err)
		}
		storetest.WaitCount(t, n.cfg.Store, "request/", 0)
	})
}

func TestAnExpiredJobLeavesNothing(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		n := newNode(t, fleet(), 2, succeed)
		n.cfg.TTL = 50 * time.Millisecond
		job, err := n.Submit(t.Context(), order("a", "1", "2", "3"), "key", "body")
		if err != nil {
			t.Fatal(err)
		}
		n.start()
		storetest.WaitCount(t, n.cfg.Store, "", 0)
		if _, err := n.Get(t.Context(), job.Ref); !fault.NotFound.Is(err) {
			t.Errorf("got %v", err)
		}
	})
}

func TestAnIdempotencyKeyMakesOneJobForEachTenant(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		var callers sync.WaitGroup
		ids := make([]string, 8)
		for i := range ids {
			n := newNode(t, fleet(), 0, succeed)
			callers.Go(func() {
				job, err := n.Submit(t.Context(), order("a", "1"), "key", "body")
				if ids[i] = job.ID; err != nil {
					t.Error(err)
				}
			})
		}
		callers.Wait()
		n := newNode(t, fleet(), 0, succeed)
		n.cfg.MaxQueued = 1
		if job, err := n.Submit(t.Context(), order("a", "1"), "key", "body"); err != nil || len(slices.Compact(append(ids, job.ID))) != 1 {
			t.Errorf("the retries got %q, and at the limit %s (%v)", ids, job.ID, err)
		}
		if _, err := n.Submit(t.Context(), order("a", "2"), "key", "other body"); !fault.KeyReused.Is(err) {
			t.Errorf("with another body: %v", err)
		}
		if _, err := n.Submit(t.Context(), order("a", "2"), "other key", "body"); !fault.TooManyJobs.Is(err) {
			t.Errorf("past the limit: %v", err)
		}
		if _, err := n.Submit(t.Context(), order("a/jobs", "1"), "key", "other body"); err != nil {
			t.Errorf("as another tenant: %v", err)
		}
		if listed, _, err := n.List(t.Context(), "a", search.Query{Limit: 10}); len(listed) != 1 {
			t.Errorf("the tenant has %d jobs (%v)", len(listed), err)
		}
	})
}

func TestTheCeilingHoldsAcrossNodesAndEachPageRunsOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		var running, runs atomic.Int32
		full := make(chan struct{})
		filled := sync.OnceFunc(func() { close(full) })
		var n node
		for range 3 {
			common := fleet()
			common.Lease = time.Hour
			n = newNode(t, common, 3, func(context.Context, string) error {
				defer running.Add(-1)
				runs.Add(1)
				if now := running.Add(1); now > 3 {
					t.Errorf("%d pages run at once", now)
				} else if now == 3 {
					filled()
				}
				<-full
				time.Sleep(40 * time.Millisecond) // long enough in all for the other nodes to join in
				return nil
			})
			n.start()
		}
		n.expect(n.submit("a", slices.Repeat([]string{"page"}, 90)...), "done:"+strings.Repeat(" done/1", 90))
		if runs.Load() != 90 {
			t.Errorf("90 pages ran %d times", runs.Load())
		}
	})
}

func TestNeitherALongListNorAnotherTenantHoldsAJobUp(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		begun := make(chan string, 100)
		n := newNode(t, fleet(), 1, func(_ context.Context, url string) error { begun <- url; return nil })
		at := time.Now()
		storetest.Write(t, n.cfg.Store, func(tx *store.Tx) {
			run := order("a", "w1", "w2")
			run.Ref.Watch = "watch"
			for i, o := range []Order{order("a", "l1", "l2", "l3", "l4"), order("a", "single"), order("b", "b1"), run} {
				o.Position = at.Add(time.Duration(i) * time.Millisecond)
				n.Add(tx, o)
			}
		})
		n.start()
		for _, want := range strings.Fields("l1 w1 b1 single w2 l2 l3 l4") {
			if got := <-begun; got != want {
				t.Fatalf("%s began, want %s", got, want)
			}
		}
	})
}

func TestPagesThatWouldWaitOnTheirQuotaLeaveTheSlotsToOthers(t *testing.T) {
	for name, c := range map[string]struct {
		ceiling, live, quota int
		want                 string
	}{
		"its jobs use it up":       {3, 0, 2, "running: running/1 running/1 queued/0"},
		"its clients use it up":    {3, 2, 2, "running: running/1 queued/0 queued/0"},
		"and there is only a slot": {1, 2, 2, "queued: queued/0 queued/0 queued/0"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			var live atomic.Int64
			live.Store(int64(c.live))
			admitted := make(chan struct{})
			n := newNode(t, storetest.Kinds["file"](t)(), c.ceiling, func(ctx context.Context, url string) error {
				if url == "held" {
					select {
					case <-admitted:
					case <-ctx.Done():
					}
				}
				return nil
			})
			n.cfg.Sessions = func(_ context.Context, tenant string) (int, int, error) {
				return int(live.Load()), map[string]int{"a": c.quota}[tenant], nil
			}
			limited := n.submit("a", "held", "held", "held")
			n.start()
			n.expect(n.submit("b", "1", "2", "3", "4"), "done: done/1 done/1 done/1 done/1")
			n.expect(limited, c.want)
			live.Store(0)
			close(admitted)
			n.expect(limited, "done: done/1 done/1 done/1")
		})
	}
}

func TestCancellingStopsTheWorkAndKeepsWhatIsDone(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		n := newNode(t, fleet(), 1, func(ctx context.Context, url string) error {
			if url == "slow" {
				<-ctx.Done()
			}
			return ctx.Err()
		})
		n.start()
		ref := n.submit("a", "fine", "slow", "fine")
		n.expect(ref, "running: done/1 running/1 queued/0")
		if _, err := newNode(t, fleet(), 0, succeed).Cancel(t.Context(), ref); err != nil {
			t.Fatal(err)
		}
		storetest.WaitCount(t, n.cfg.Store, slotPrefix, 0)
		n.expect(ref, "cancelled: done/1 cancelled/1 cancelled/0")
		storetest.WaitCount(t, n.cfg.Store, "result/", 1)

		running := n.submit("a", "fine", "slow", "fine")
		n.expect(running, "running: done/1 running/1 queued/0")
		for _, ref := range []Ref{ref, running} {
			if err := n.Delete(t.Context(), ref); err != nil {
				t.Fatal(err)
			}
		}
		storetest.WaitCount(t, n.cfg.Store, "", 0)
	})
}

func TestADeadNodesPageIsTriedAgainABoundedNumberOfTimes(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		dying := newNode(t, fleet(), 1, succeed)
		die := func() *attempt { // it takes the slot, and is never heard of again
			var begun *attempt
			storetest.Eventually(t, func() (err error) {
				if begun, _, err = dying.step(t.Context()); begun == nil {
					return fmt.Errorf("no page began: %w", err)
				}
				return nil
			})
			return begun
		}
		survivor := newNode(t, fleet(), 0, succeed)
		survivor.start()
		ref := dying.submit("a", "page")
		first := die()
		die()
		first.record(t.Context(), outcome{status: 200})
		survivor.expect(ref, "failed: failed/2/job_abandoned")

		ref = dying.submit("a", "page")
		die()
		newNode(t, fleet(), 1, succeed).start()
		survivor.expect(ref, "done: done/2")
	})
}

func TestWorkThatIsStuckIsClosedOut(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		n := newNode(t, fleet(), 1, func(context.Context, string) error { <-t.Context().Done(); return nil })
		n.cfg.Timeout, n.cfg.Attempts = 200*time.Millisecond, 1
		n.start()
		n.expect(n.submit("a", "page"), "failed: failed/1/job_abandoned")
	})
}

func TestADrainingNodeBeginsNothingAndHandsBackWhatItHas(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		common, release := fleet(), make(chan struct{})
		common.Lease = time.Hour
		n := newNode(t, common, 3, func(ctx context.Context, url string) error {
			switch url {
			case "quick":
				<-release
			case "slow":
				<-ctx.Done()
			default:
				t.Error("a draining node began a page")
			}
			return ctx.Err()
		})
		stop := n.start()
		once := order("a", "slow") // as for a script that must not be repeated
		once.Attempts = 1
		storetest.Write(t, n.cfg.Store, func(tx *store.Tx) { n.Add(tx, once) })
		ref := n.submit("a", "quick", "slow", "later")
		n.expect(ref, "running: running/1 running/1 queued/0")
		close(n.draining)
		close(release)
		n.expect(ref, "running: done/1 running/1 queued/0")
		stop()
		n.expect(ref, "running: done/1 queued/0/job_abandoned queued/0")
		n.expect(once.Ref, "failed: failed/1/job_abandoned")
		newNode(t, fleet(), 2, succeed).start()
		n.expect(ref, "done: done/1 done/1 done/1")
	})
}

func TestALapsedSlotOfAPageThatNeverBeganHoldsNothingUp(t *testing.T) {
	t.Parallel()
	n := newNode(t, storetest.Kinds["file"](t)(), 1, succeed)
	ref := n.submit("a", "page")
	storetest.Write(t, n.cfg.Store, func(tx *store.Tx) { tx.Put(slotPrefix+"000000", slot{Ref: ref}) })
	n.start()
	n.expect(n.submit("b", "page"), "done: done/1")
}

func TestAPageThatIsTurnedAwaySaysSoAndFailsAfterADay(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		n := newNode(t, fleet(), 1, func(context.Context, string) error { return &proxy.Error{Code: "queue_full"} })
		ref := n.submit("a", "page")
		n.start()
		n.expect(ref, "running: queued/0/queue_full")
		if job, err := n.Get(t.Context(), ref); err != nil || job.Setback == nil || job.Setback.Code != "queue_full" {
			t.Errorf("the job is %+v (%v)", job, err)
		}
		storetest.Write(t, n.cfg.Store, func(tx *store.Tx) {
			var page Page
			tx.Get(ref.pageKey(0), &page)
			page.TurnedAwayAt = page.TurnedAwayAt.Add(-maxTurnedAway)
			tx.Put(ref.pageKey(0), page)
		})
		n.expect(ref, "failed: failed/1/queue_full")
	})
}
