package e2e

import (
	"fmt"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestOperatorsSeeWhatIsRunning(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node := harness.StartNode(t, "--max-sessions=2", "--max-queue=7")
	if chrome := node.WaitLog("listening").Text("chrome"); chrome != harness.HeadlessShell(t) {
		t.Errorf("the log names %q as the Chrome", chrome)
	}
	conn := harness.Connect(t, node.URL())
	conn.NewPage(site.URL)
	conn.NewPage(site.URL)

	for _, route := range []string{"/healthz", "/readyz", "/health"} {
		node.Get(route)
	}
	node.WaitCounts(harness.Counts{Sessions: 1, Pages: 2})
	if status := node.Status(); status.Sessions.Limit != 2 || status.Pages.Limit != 8 || status.Queue.Limit != 7 {
		t.Errorf("status = %+v, want limits of 2, 8 and 7", status)
	}
	if browser := node.OnlyBrowser(); browser.Sessions != 1 || browser.Pages != 2 {
		t.Errorf("browser = %+v, want 1 session and 2 pages", browser)
	}

	conn.Close()
	harness.Do(t, node.Handshake("/?pages=99"))
	node.WaitCounts(harness.Counts{})
	for _, name := range []string{"browserpool_browsers", "browserpool_session_endings_total", "browserpool_refusals_total"} {
		harness.Eventually(t, func() error {
			if got := node.Metric(name); got != 1 {
				return fmt.Errorf("%s = %v, want 1", name, got)
			}
			return nil
		})
	}
}

func TestIdlePoolClosesAndComesBackForTheNextClient(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node := harness.StartNode(t, "--idle-browser-ttl=1s", "--idle-pool-ttl=2s")
	for range 2 {
		conn := harness.Connect(t, node.URL())
		conn.NewPage(site.URL).ExpectTitle(harness.SiteTitle)
		conn.Close()
		harness.Eventually(t, func() error {
			if browsers := node.Status().Browsers; len(browsers) > 0 {
				return fmt.Errorf("still running: %+v", browsers)
			}
			return nil
		})
	}
}
