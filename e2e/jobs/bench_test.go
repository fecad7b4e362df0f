package jobs

import (
	"flag"
	"os"
	"slices"
	"testing"
	"time"
)

var (
	dueWatches = flag.Int("watches", 10_000, "watches that come due at once in the benchmark")
	slots      = flag.String("slots", "5", "its --max-jobs; with 0, no Chrome competes for the CPU")
)

// BenchmarkSubmitWhileWatchesComeDue times POST /jobs on an idle node, and then while it
// dispatches watches that all came due together and Chrome works through them. Use -benchtime 1x.
func BenchmarkSubmitWhileWatchesComeDue(b *testing.B) {
	for name, store := range stores {
		b.Run(name, func(b *testing.B) {
			site, flags := startSite(b), store(b)
			c := start(b, append(flags, "--max-jobs=0")...)
			var times []time.Duration
			submit := func() {
				began := time.Now()
				c.submit(object{"url": site.page(0)})
				times = append(times, time.Since(began))
				time.Sleep(10 * time.Millisecond)
			}
			quantile := func(q float64) float64 {
				slices.Sort(times)
				return times[int(q*float64(len(times)-1))].Seconds() * 1000
			}
			for range 200 {
				submit()
			}
			idle := quantile(0.5)

			// They come due while no node runs. The first few tell how long it will take to add them all.
			var due time.Time
			for i, began := 0, time.Now(); i < *dueWatches+100; i++ {
				if i == 100 {
					due = time.Now().Add(time.Since(began) * time.Duration(*dueWatches) / 50)
				}
				if i < 100 {
					c.watch(object{"url": site.page(i), "paused": true})
				} else {
					c.watch(object{"url": site.page(i), "format": "none", "startAt": due.Format(time.RFC3339)})
				}
			}
			if c.node.Metric("browserpool_watch_dispatch_delay_seconds_count") > 0 {
				b.Fatal("the watches came due before all were added; run this on a quieter machine")
			}
			c.node.Signal(os.Interrupt)
			c.node.Wait()
			time.Sleep(time.Until(due))

			c, times = start(b, append(flags, "--max-jobs="+*slots)...), nil
			began := time.Now()
			for c.node.Metric("browserpool_watch_dispatch_delay_seconds_count") < float64(*dueWatches) {
				for range 20 {
					submit()
				}
			}
			b.ReportMetric(time.Since(began).Seconds(), "s-to-dispatch")
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(idle, "idle-p50-ms")
			b.ReportMetric(quantile(0.5), "p50-ms")
			b.ReportMetric(quantile(0.99), "p99-ms")
			b.ReportMetric(quantile(0.5)/idle, "x-idle")
			c.node.Signal(os.Interrupt)
			c.node.Wait()
		})
	}
}
