package dashboard

import (
	"flag"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

var screenshots = flag.String("screenshots", "", "a folder for pictures of History and a record, light and dark, wide and narrow")

func TestHistoryFindsAFailedSessionAndShowsItsRecord(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	gateway, _, _ := startFleet(t)
	off := harness.StartNode(t, "--record=off")
	viewer := harness.StartBareChrome(t, harness.HeadlessShell(t))
	runScript(t, "dashboard-history.mjs", viewer, site.URL, behindPrefix(t, gateway), adminToken, *screenshots, clientToken, "http://"+off.Addr)
}

func TestAClickOnAnEventMovesTheVideo(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node := harness.StartNode(t, "--token="+clientToken)
	viewer := harness.StartBareChrome(t, harness.HeadlessShell(t))
	runScript(t, "dashboard-replay.mjs", viewer, site.URL, behindPrefix(t, node), clientToken, *screenshots)
}
