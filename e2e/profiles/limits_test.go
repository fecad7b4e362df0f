package profiles

import (
	"strings"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestBrowserPastALimitIsReplacedAndKeepsTheLogin(t *testing.T) {
	t.Parallel()
	site := startShop(t)
	for reason, flag := range map[string]string{"age": "--retire-age=2s", "memory": "--retire-memory=1MiB"} {
		t.Run(reason, func(t *testing.T) {
			t.Parallel()
			node := startNode(t, flag)
			conn := harness.Connect(t, node.URL("profile=shop"))
			conn.NewPage(site.URL + "/in")
			old := mustBrowserOf(t, node, "shop")
			harness.Eventually(t, func() error { return logged(node, "browser retired", "browser", old.ID) })
			site.expect(t, node.URL("profile=shop"), loggedIn)
			if mustBrowserOf(t, node, "shop").PID != old.PID {
				t.Fatal("a retired browser was replaced under its session")
			}
			conn.Close()
			waitState(t, node, "shop", "closed", 0)
			site.expect(t, node.URL("profile=shop"), loggedIn)
		})
	}
	t.Run("ceiling", func(t *testing.T) {
		t.Parallel()
		node := startNode(t, "--max-browser-memory=1MiB", "--retire-memory=0")
		conn := harness.Connect(t, node.URL("profile=shop"))
		_ = conn.WaitClosed()
		if node.Metric("browserpool_browser_memory_kills_total") == 0 {
			t.Error("the browser was not killed for its memory")
		}
		waitState(t, node, "shop", "closed", 0)
	})
}

func TestCrashOfTheNetworkProcessIsNoLogout(t *testing.T) {
	t.Parallel()
	site, node := startShop(t), startNode(t)
	site.visit(t, node.URL("profile=shop"), "/in")
	waitState(t, node, "shop", "open", 0)
	crashed := harness.ProcessTree{}
	for pid, command := range harness.ProcessesUnder(t, mustBrowserOf(t, node, "shop").PID) {
		if strings.Contains(command, "network.mojom.NetworkService") && syscall.Kill(pid, syscall.SIGKILL) == nil {
			crashed[pid] = command
		}
	}
	if len(crashed) == 0 {
		t.Fatal("Chrome has no network process")
	}
	crashed.WaitGone(t)
	site.expect(t, node.URL("profile=shop"), loggedIn)
}
