// Package join tests a second client in a running session: stock clients, links and DevTools.
package join

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestMain(m *testing.M) { harness.Main(m) }

const adminToken, clientToken = "ops-s3cret", "ci-s3cret"

// startFleet starts a gateway and a host, which the harness calls as an admin.
func startFleet(t *testing.T, hostFlags ...string) (gateway, host *harness.Node) {
	t.Helper()
	config := filepath.Join(t.TempDir(), "pool.yaml")
	tenants := fmt.Sprintf("tenants:\n- {name: ops, token: %s, role: admin}\n- {name: ci, token: %s}\n", adminToken, clientToken)
	if err := os.WriteFile(config, []byte(tenants), 0o600); err != nil {
		t.Fatal(err)
	}
	common := []string{"--redis=" + testenv.StartRedis(t).URL(), "--config=" + config, "--log-level=debug"}
	gateway = harness.StartNode(t, append(common, "--capacity=0")...)
	host = harness.StartNode(t, append(common, append([]string{"--capacity=4"}, hostFlags...)...)...)
	gateway.Token, host.Token = adminToken, adminToken
	return gateway, host
}

func as(token string, node *harness.Node) *harness.Node {
	view := *node
	view.Token = token
	return &view
}

func joinURL(node *harness.Node, name string) string { return node.URL("session="+name, "join=true") }

// attach returns a connection's own target session on another's page.
func attach(conn *harness.Conn, page *harness.Page, enable ...string) string {
	var made struct{ SessionID string }
	conn.Must("", "Target.attachToTarget", harness.Params{"targetId": page.TargetID, "flatten": true}, &made)
	for _, domain := range enable {
		conn.Must(made.SessionID, domain+".enable", nil, nil)
	}
	return made.SessionID
}

func expectAnswer(t *testing.T, request *http.Request, status int, parts ...string) string {
	t.Helper()
	response := harness.Do(t, request)
	for _, part := range parts {
		if !strings.Contains(response.Body, part) {
			t.Errorf("%s %s: the answer lacks %s: %s", request.Method, request.URL.Path, part, response.Body)
		}
	}
	if response.Status != status {
		t.Fatalf("%s %s: %d, want %d: %s", request.Method, request.URL.RequestURI(), response.Status, status, response.Body)
	}
	return response.Body
}

func waitValue(t *testing.T, page *harness.Page, expression, want string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got, err := page.TryEval(expression); got != want {
			return fmt.Errorf("the page says %q (%s), want %q", got, fmt.Sprint(err), want)
		}
		return nil
	})
}

// waitConnections waits until the node's one session has that many.
func waitConnections(t *testing.T, node *harness.Node, want int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if list := node.Get("/sessions"); !strings.Contains(list, fmt.Sprintf(`"connections":%d,`, want)) {
			return fmt.Errorf("want %d connections: %s", want, list)
		}
		return nil
	})
}
