// Package dashboard tests the dashboard in a real browser, and the routes under it.
package dashboard

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestMain(m *testing.M) { harness.Main(m) }

// The admin's token has characters that a subprotocol and a query cannot carry as they are.
const (
	adminToken  = "ops+s3cret/=="
	clientToken = "ci-s3cret"
	tenants     = "tenants:\n- {name: ops, token: '" + adminToken + "', role: admin}\n- {name: ci, token: " + clientToken + "}\n"
)

func writeConfig(t *testing.T, path, text string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
}

// startFleet starts a gateway and a host of two sessions, so that all that is asked of the gateway is about another node.
func startFleet(t *testing.T) (gateway, host *harness.Node, config string) {
	t.Helper()
	config = filepath.Join(t.TempDir(), "pool.yaml")
	writeConfig(t, config, tenants)
	redis := "--redis=" + testenv.StartRedis(t).URL()
	gateway = harness.StartNode(t, redis, "--config="+config, "--capacity=0")
	host = harness.StartNode(t, redis, "--config="+config, "--capacity=2")
	gateway.Token, host.Token = adminToken, adminToken
	return gateway, host, config
}

func nameOf(node *harness.Node) string { return node.WaitLog("listening").Text("node") }

func asClient(node *harness.Node) *harness.Node {
	view := *node
	view.Token = clientToken
	return &view
}
