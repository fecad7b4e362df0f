package e2e

import (
	"net/http"
	"slices"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestAStickySessionKeepsItsPagesAcrossClientsAndNodes(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	// The fleet is full and has no queue, so only a resume can succeed.
	gateway, host := startGatewayAndHost(t, "--max-sessions=1", "--max-queue=0", "--max-keep-alive=5m")
	for _, visit := range []struct {
		node          *harness.Node
		library, want string
	}{
		{gateway, "playwright", "1 x []"},
		{host, "puppeteer", "2 xx [visit=1]"},
		{gateway, "puppeteer", "3 xxx [visit=2]"},
		{gateway, "playwright", "4 xxxx [visit=3]"},
	} {
		script := harness.Start(t, harness.Script("sticky.mjs", visit.node.URL("session=cart", "keepAlive=1h"), site.URL, visit.library))
		script.ExpectLine(visit.want)
		script.Finish()
		awaitFleetSessions(t, gateway, fleetSession{Name: "cart", State: "kept", Node: nameOfNode(host), KeepAliveSeconds: 300})
	}
	if got := harness.Do(t, gateway.Request(http.MethodDelete, "/sessions/cart", nil)); got.Status != http.StatusNoContent {
		t.Errorf("DELETE: got %d %s", got.Status, got.Body)
	}
}

func TestWhatEndsAStickySession(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	gateway, host := startGatewayAndHost(t)
	sticky := []string{"session=job", "keepAlive=5m"}
	expectPage := func(conn *harness.Conn, want bool) {
		t.Helper()
		if urls := conn.PageURLs(); slices.Contains(urls, site.URL+"/popup.html") != want {
			t.Fatalf("pages = %q; want the earlier page: %t", urls, want)
		}
	}

	if got := harness.Do(t, gateway.Handshake("/?keepAlive=5m")); got.Status != http.StatusBadRequest {
		t.Errorf("keepAlive with no name: got %d %s", got.Status, got.Body)
	}
	first := harness.Connect(t, gateway.URL(sticky...))
	first.NewPage(site.URL + "/popup.html")
	second := harness.Connect(t, host.URL("session=job"))
	expectCloseReason(t, first, "taken_over")
	third := harness.Connect(t, gateway.URL(sticky...))
	expectCloseReason(t, second, "taken_over")
	expectPage(third, true)
	third.Must("", "Browser.close", nil, nil)
	expectCloseReason(t, third, "browser_closed")

	fresh := harness.Connect(t, gateway.URL("session=job", "keepAlive=200ms"))
	expectPage(fresh, false)
	fresh.Close()
	awaitEndingCounted(t, host, "keep_alive_expired")
	host.WaitCounts(harness.Counts{})

	// It outlives the node that relayed it, and can be resumed while its own node drains.
	orphan := harness.Connect(t, gateway.URL(sticky...))
	orphan.NewPage(site.URL + "/popup.html")
	gateway.Signal(syscall.SIGKILL)
	gateway.Wait()
	awaitFleetSessions(t, host, fleetSession{Name: "job", State: "kept", Node: nameOfNode(host), KeepAliveSeconds: 300})
	host.Signal(syscall.SIGTERM)
	host.WaitLog("draining; a second signal stops at once")
	last := harness.Connect(t, host.URL(sticky...))
	expectPage(last, true)
	last.Must("", "Browser.close", nil, nil)
	if code := host.Wait(); code != 0 {
		t.Errorf("the host exited with %d", code)
	}
}

func TestAnIdleClientIsClosedAndItsStickySessionKept(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	gateway, host := startGatewayAndHost(t, "--idle-timeout=3s")
	patient := harness.Connect(t, gateway.URL("session=patient", "idleTimeout=30m"))
	idle := harness.Connect(t, gateway.URL("session=idle", "keepAlive=5m"))
	idle.NewPage(site.URL + "/popup.html")
	expectCloseReason(t, idle, "idle_timeout")
	patient.Must("", "Browser.close", nil, nil)
	awaitFleetSessions(t, host, fleetSession{Name: "idle", State: "kept", Node: nameOfNode(host), KeepAliveSeconds: 300})

	back := harness.Connect(t, host.URL("session=idle"))
	if urls := back.PageURLs(); !slices.Contains(urls, site.URL+"/popup.html") {
		t.Errorf("pages = %q; want the one from before the pause", urls)
	}
	back.Must("", "Browser.close", nil, nil)
}
