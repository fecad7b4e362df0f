package watches

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/browserpool/browserpool/capture/internal/jobs"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
)

const runJobs = "job/" + tenant + "/runs/"

// tickUntilIdle calls after following each tick that found something due.
func (n *node) tickUntilIdle(now time.Time, after func()) {
	for {
		next, err := n.tick(n.t.Context(), now)
		if err != nil {
			n.t.Error(err)
		}
		if err != nil || !next.Equal(now) {
			return
		}
		after()
	}
}

func TestAWatchThatIsLostLeavesNothingDue(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		n := newNode(t, fleet())
		lost := n.create(Definition{URL: "page"})
		storetest.Write(t, n.cfg.Store, func(tx *store.Tx) { tx.Delete(watchKey(tenant, lost.ID)) })
		if _, err := n.tick(t.Context(), time.Now().Add(time.Hour)); err != nil {
			t.Fatal(err)
		}
		if left, err := n.cfg.Store.Count(t.Context(), duePrefix); left != 0 || err != nil {
			t.Errorf("%d are still due (%v)", left, err)
		}
	})
}

func TestAnOutageCausesOneRunAndARunInFlightIsSkipped(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		n := newNode(t, fleet())
		watch := n.create(Definition{URL: "page", Schedule: "15m"})
		for _, now := range []time.Time{time.Now().AddDate(0, 1, 0), time.Now().AddDate(0, 2, 0)} {
			n.tickUntilIdle(now, func() {})
			storetest.WaitCount(t, n.cfg.Store, runJobs, 1)
			got := n.get(watch.ID)
			if wait := got.NextRunAt.Sub(now); wait <= 0 || wait > 15*time.Minute || !got.Running.DueAt.Equal(watch.NextRunAt) {
				t.Errorf("the next run is in %s, and %+v is in flight", wait, got.Running)
			}
		}
		if run, err := n.RunNow(t.Context(), tenant, watch.ID); err != nil || run.ID != n.get(watch.ID).Running.ID {
			t.Errorf("running it now gave %+v (%v)", run, err)
		}
		n.must(n.Delete(t.Context(), tenant, watch.ID))
		storetest.WaitCount(t, n.start().cfg.Store, "", 0)
	})
}

func TestPausesEditsAndStartsMoveTheNextRun(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		n := newNode(t, fleet())
		watch := n.create(Definition{URL: "page", Schedule: "monthly", StartAt: "2150-01-31 09:00", Timezone: "Asia/Tokyo"})
		start := time.Date(2150, 1, 31, 0, 0, 0, 0, time.UTC)
		if next, err := n.tick(t.Context(), time.Now()); !next.Equal(start) {
			t.Errorf("the first run is at %s (%v)", next, err)
		}
		_, err := n.Pause(t.Context(), tenant, watch.ID, true)
		n.must(err)
		n.tickUntilIdle(start, func() { t.Error("a paused watch came due") })
		_, err = n.Pause(t.Context(), tenant, watch.ID, false)
		n.must(err)
		n.tickUntilIdle(start, func() {})
		if next := n.edit(watch.ID, func(d *Definition) { d.Name = "Renamed" }).NextRunAt; next.Format(time.DateOnly) != "2150-02-28" {
			t.Errorf("the second run is at %s", next)
		}
		if next := n.edit(watch.ID, func(d *Definition) { d.Schedule, d.StartAt = "hourly", "" }).NextRunAt; time.Until(next) > time.Hour {
			t.Errorf("on the new schedule, it is at %s", next)
		}
		storetest.WaitCount(t, n.cfg.Store, duePrefix, 1)
	})
}

func TestAStartOnTheNightOfAClockChangeKeepsItsTimeOfDay(t *testing.T) {
	for _, c := range []struct{ zone, start, want string }{
		{"America/New_York", "2027-03-14T02:30", "03-14 03:30 -04, 03-15 02:30 -04, "},
		{"America/New_York", "2027-11-07T01:30", "11-07 01:30 -04, 11-08 01:30 -05, "},
		{"Europe/Berlin", "2027-03-28T02:30", "03-28 03:30 +02, 03-29 02:30 +02, "},
		{"Europe/Berlin", "2027-10-31T02:30", "10-31 02:30 +02, 11-01 02:30 +01, "},
		{"Europe/Berlin", "2027-10-31T01:30Z", "10-31 02:30 +01, 11-01 02:30 +01, "},
	} {
		plan, err := Definition{Schedule: "daily", Timezone: c.zone, StartAt: c.start}.plan(time.Time{})
		if err != nil {
			t.Fatal(err)
		}
		var got string
		var at time.Time
		for range 2 {
			at = plan.Next(at)
			got += at.Format("01-02 15:04 -07, ")
		}
		if got != c.want {
			t.Errorf("from %s in %s, the runs are %s want %s", c.start, c.zone, got, c.want)
		}
	}
}

func TestNodesThatDispatchAtOnceQueueEachRunOnce(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		n, now := newNode(t, fleet()), time.Now()
		n.seed(400, func(int) time.Time { return now.Add(-time.Minute) })
		var nodes sync.WaitGroup
		for range 4 {
			other := newNode(t, fleet())
			nodes.Go(func() { other.tickUntilIdle(now, func() {}) })
		}
		nodes.Wait()
		storetest.WaitCount(t, n.cfg.Store, runJobs, 400)
	})
}

func TestTenThousandWatchesDrainOldestFirstAndATickCostsByWhatIsDue(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		const total = 10_000
		n, now, rank := newNode(t, fleet()), time.Now().Truncate(time.Second), rand.Perm(total)
		cost := func(n *node, work func()) string {
			calls, records := n.cfg.Store.Cost()
			work()
			callsAfter, recordsAfter := n.cfg.Store.Cost()
			return fmt.Sprintf("%d calls for %d records", callsAfter-calls, recordsAfter-records)
		}
		tick := func(n *node, at time.Time) string {
			return cost(n, func() { _, err := n.tick(t.Context(), at); n.must(err) })
		}
		submit := func(n *node) string {
			return cost(n, func() {
				_, err := n.cfg.Jobs.Submit(t.Context(), jobs.Order{Ref: jobs.Ref{Tenant: tenant, ID: store.NewID()}, URLs: []string{"page"}}, "", "")
				n.must(err)
			})
		}
		first := now.Add(-total * time.Second)
		ids := n.seed(total, func(i int) time.Time { return first.Add(time.Duration(rank[i]) * time.Second) })
		few := newNode(t, storetest.Kinds["file"](t)())
		few.seed(3, func(i int) time.Time { return first.Add(time.Duration(i) * time.Second) })
		for due, at := range map[int]time.Time{0: first.Add(-time.Second), 3: first.Add(2 * time.Second)} {
			if got, want := tick(n, at), tick(few, at); got != want {
				t.Errorf("a tick with %d due makes %s among %d watches, and %s among 3", due, got, total, want)
			}
		}

		queued := 3
		n.tickUntilIdle(now, func() {
			queued = min(queued+watchesPerTick, total)
			oldest, err := n.cfg.Store.Scan(t.Context(), store.Range{Prefix: duePrefix, Limit: 1})
			n.must(err)
			if at := store.Unstamp(oldest[0].Key[len(duePrefix):]); queued < total && !at.Equal(first.Add(time.Duration(queued)*time.Second)) {
				t.Fatalf("after %d runs, the oldest that is left is number %v", queued, at.Sub(first).Seconds())
			}
		})
		if got, want := submit(n), submit(few); got != want {
			t.Errorf("a new job makes %s behind %d runs, and %s behind 3", got, total, want)
		}
		lane, err := store.List[struct{ Ref jobs.Ref }](t.Context(), n.cfg.Store, store.Range{Prefix: "ready/" + tenant + "/runs/"})
		n.must(err)
		if len(lane) != total || slices.ContainsFunc(rand.Perm(total), func(i int) bool { return lane[rank[i]].Ref.Watch != ids[i] }) {
			t.Errorf("the %d runs do not wait in the order in which they came due", len(lane))
		}
	})
}

// BenchmarkTick times a tick with one watch due, among few and among many.
func BenchmarkTick(b *testing.B) {
	for name, open := range storetest.Kinds {
		b.Run(name, func(b *testing.B) {
			now := time.Now()
			var spent [2]time.Duration
			var nodes [2]*node
			for i, count := range []int{10, 100_000} {
				nodes[i] = newNode(b, open(b)())
				nodes[i].seed(count, func(int) time.Time { return now.Add(time.Hour) })
			}
			for b.Loop() {
				for i, n := range nodes {
					n.seed(1, func(int) time.Time { return now })
					began := time.Now()
					_, err := n.tick(b.Context(), now)
					spent[i] += time.Since(began)
					n.must(err)
				}
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(spent[1].Microseconds())/float64(b.N), "µs/tick")
			b.ReportMetric(float64(spent[1])/float64(spent[0]), "x-among-10")
		})
	}
}

func TestADamagedWatchIsPutOffAndTheOthersRun(t *testing.T) {
	storetest.Each(t, func(t *testing.T, fleet storetest.Fleet) {
		n, now := newNode(t, fleet()), time.Now()
		ids := n.seed(3, func(int) time.Time { return now })
		storetest.Write(t, n.cfg.Store, func(tx *store.Tx) {
			var r record
			tx.Get(watchKey(tenant, ids[1]), &r)
			r.URLs = nil
			r.save(tx)
		})
		n.tickUntilIdle(now, func() {})
		storetest.WaitCount(t, n.cfg.Store, runJobs, 2)
		if got := n.get(ids[1]); got.Running != nil || got.Error == nil || !got.NextRunAt.Equal(now.Add(unreadablePause)) {
			t.Errorf("the damaged watch is %+v", got)
		}
	})
}
