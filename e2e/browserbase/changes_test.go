package browserbase

import (
	"net/http"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// startReloadable starts a node of one session, and returns a way to give it other tenants beside the admin.
func startReloadable(t *testing.T) (*harness.Node, func(others string)) {
	t.Helper()
	config := filepath.Join(t.TempDir(), "pool.yaml")
	write := func(others string) {
		if err := os.WriteFile(config, []byte("tenants: [{name: ops, role: admin, token: "+adminToken+"}, "+others+"]"), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write("{name: agents, token: " + key + "}")
	node := harness.StartNode(t, "--max-sessions=1", "--config="+config)
	node.Token = adminToken
	return node, func(others string) {
		before := len(node.Logs("tenants reloaded"))
		write(others)
		node.Signal(syscall.SIGHUP)
		harness.Eventually(t, func() error {
			if len(node.Logs("tenants reloaded")) == before {
				return os.ErrDeadlineExceeded
			}
			return nil
		})
	}
}

func TestReplacedTokenStartsNoMoreSessions(t *testing.T) {
	t.Parallel()
	node, reload := startReloadable(t)
	old, bb := api{t, node, key}, api{t, node, "new-s3cret"}
	started, unused := old.create(""), old.create("")
	conn := harness.Connect(t, started.ConnectURL)
	reload("{name: agents, token: new-s3cret}")

	conn.NewPage("about:blank")
	bb.release(started)
	expectRefusal(t, node, unused.ConnectURL, http.StatusGone, "has been replaced")
	bb.await(unused, "ERROR", "tenant_removed")
}

func TestRemovedTenantsSessionsEndInEveryState(t *testing.T) {
	t.Parallel()
	node, reload := startReloadable(t)
	bb := api{t, node, key}
	harness.Connect(t, node.URL())
	unused, queued := bb.create(""), bb.create("")
	waiter := dial(t, queued.ConnectURL)
	node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})
	reload("")
	<-waiter
	reload("{name: agents, token: " + key + "}")
	bb.await(queued, "ERROR", "tenant_removed")
	expectRefusal(t, node, unused.ConnectURL, http.StatusGone, "tenant_removed")
}

func TestDrainEndsThePendingAndServesTheRunning(t *testing.T) {
	t.Parallel()
	gateway, host := startFleet(t)
	here, there := api{t, gateway, key}, api{t, host, key}
	started, unused := here.create(""), here.create("")
	conn := harness.Connect(t, started.ConnectURL)
	gateway.Signal(syscall.SIGTERM)

	there.await(unused, "ERROR", "shutdown")
	expectRefusal(t, host, unused.ConnectURL, http.StatusGone, "create another")
	conn.NewPage("about:blank")
	there.await(started, "RUNNING", "")
	conn.Close()
	gateway.Wait()
	there.expect(http.StatusNotFound, http.MethodGet, "/sessions/"+started.ID, "")
}
