package profiles

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestProfileIsFoundFromEveryNodeAndNeverStartsEmpty(t *testing.T) {
	t.Parallel()
	site, redis := startShop(t), testenv.StartRedis(t)
	join := func(flags ...string) *harness.Node {
		return startNode(t, append(flags, "--redis="+redis.URL(), "--lease=2s")...)
	}
	home, other := join(), join()
	site.visit(t, home.URL("profile=shop"), "/in")
	site.expect(t, other.URL("profile=shop"), loggedIn)
	if status := waitState(t, other, "shop", "open", 0); status.Node != home.WaitLog("listening").Text("node") {
		t.Fatalf("the profile is on %s", status.Node)
	}
	harness.Eventually(t, func() error {
		copies, _ := filepath.Glob(filepath.Join(other.DataDir, "profiles", "v1", "fleet-*"))
		if len(copies) == 0 {
			return fmt.Errorf("the other node has not noted the profile")
		}
		return nil
	})

	// A waiter on one node is held back by a reservation made through it, and told when the profile's node dies.
	holder := reserve(t, other, "shop")
	holder.ReadLine()
	waiter := dialLater(t, other.URL("profile=shop"))
	other.WaitCounts(harness.Counts{Waiting: 1})
	home.Signal(syscall.SIGKILL)
	if _, err := waiter(); err == nil || !strings.Contains(err.Error(), "profile_unavailable") {
		t.Fatalf("the waiter got %v", err)
	}
	holder.Wait()
	waitState(t, other, "shop", "unavailable", 0)

	// Nor is it forgotten when Redis and the other node both start again.
	other.Signal(os.Interrupt)
	other.Wait()
	redis.Restart()
	other = join("--data-dir=" + other.DataDir)
	newcomer := join()
	for _, node := range []*harness.Node{newcomer, other} {
		expectRefusal(t, node.Handshake("/?profile=shop"), http.StatusServiceUnavailable, "profile_unavailable")
		expectRefusal(t, node.Request(http.MethodDelete, "/profiles/shop", nil), http.StatusServiceUnavailable, "profile_unavailable")
	}

	home = join("--data-dir=" + home.DataDir)
	waitState(t, other, "shop", "closed", 0)
	site.expect(t, other.URL("profile=shop"), loggedIn)

	home.Signal(os.Interrupt)
	home.Wait()
	command(t, other, "delete", "shop", "--force").Finish()
	site.expect(t, other.URL("profile=shop"), loggedOut)
}
