package profiles

import (
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// BenchmarkProfileRead times a read, from connecting to having a logged-in page's
// text, on a profile whose Chrome is warm and on one whose Chrome is closed, by turns.
func BenchmarkProfileRead(b *testing.B) {
	for _, chrome := range []struct{ name, path string }{{"shell", harness.HeadlessShell(b)}, {"full", harness.FullChrome(b)}} {
		b.Run(chrome.name, func(b *testing.B) {
			site := startShop(b)
			warm, cold := startNode(b, "--chrome="+chrome.path), startNode(b, "--chrome="+chrome.path, "--idle-profile-ttl=0")
			read := func(node *harness.Node) time.Duration {
				waitState(b, warm, "shop", "open", 0)
				waitState(b, cold, "shop", "closed", 0)
				time.Sleep(500 * time.Millisecond) // neither pays for the other's clearing up
				began := time.Now()
				site.expect(b, node.URL("profile=shop"), loggedIn)
				return time.Since(began)
			}
			site.visit(b, warm.URL("profile=shop"), "/in")
			site.visit(b, cold.URL("profile=shop"), "/in")
			var warmTime, coldTime time.Duration
			for b.Loop() {
				warmTime += read(warm)
				coldTime += read(cold)
			}
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(float64(warmTime.Milliseconds())/float64(b.N), "warm-ms")
			b.ReportMetric(float64(coldTime.Milliseconds())/float64(b.N), "cold-ms")
			b.ReportMetric(float64(coldTime)/float64(warmTime), "cold/warm")
		})
	}
}
