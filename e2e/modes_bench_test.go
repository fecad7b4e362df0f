package e2e

import (
	"fmt"
	"net/http"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// serveReport adds a page that takes Chrome about as much work as a small application, and returns its URL.
func serveReport(site *harness.Site) string {
	site.HandleFunc("/report", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<table id=t></table><script>
			for (let i = 0; i < 3000; i++) t.insertRow().innerHTML = "<td>" + i + "<td><a href=#" + i + ">" + Math.sqrt(i).toFixed(6) + "</a><td><input>";
			document.title = t.offsetHeight</script>`)
	})
	return site.URL + "/report"
}

// BenchmarkModes reports the rate of visits, four at a time, in each mode as a part of that in shared mode.
func BenchmarkModes(b *testing.B) {
	page, node := serveReport(harness.StartSite(b)), harness.StartNode(b)
	took := map[string]time.Duration{}
	round := func() {
		for _, mode := range []string{"shared", "exclusive", "dedicated"} {
			var clients sync.WaitGroup
			var visits atomic.Int32
			began := time.Now()
			for range 4 {
				clients.Go(func() {
					for visits.Add(1) <= 16 {
						conn, err := harness.Dial(b, node.URL("mode="+mode))
						if err == nil {
							_, err = conn.TryNewPage(page)
							conn.Close()
						}
						if err != nil {
							b.Error(err)
						}
					}
				})
			}
			clients.Wait()
			node.WaitCounts(harness.Counts{})
			took[mode] += time.Since(began)
		}
	}
	round()
	clear(took)
	for b.Loop() {
		round()
	}
	b.ReportMetric(float64(took["shared"])/float64(took["exclusive"]), "exclusive/shared")
	b.ReportMetric(float64(took["shared"])/float64(took["dedicated"]), "dedicated/shared")
}
