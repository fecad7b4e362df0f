// Package browserbase tests the dialect of that product's API, with its SDK and by hand.
package browserbase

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

const adminToken, key = "ops-s3cret", "agents-s3cret"

// startFleet starts a gateway, and a host of one session.
func startFleet(t *testing.T, flags ...string) (gateway, host *harness.Node) {
	t.Helper()
	config := filepath.Join(t.TempDir(), "pool.yaml")
	if err := os.WriteFile(config, []byte("tenants: [{name: ops, role: admin, token: "+adminToken+"}, {name: agents, token: "+key+"}]"), 0o600); err != nil {
		t.Fatal(err)
	}
	flags = append(flags, "--redis="+testenv.StartRedis(t).URL(), "--config="+config, "--log-level=debug")
	start := func(capacity string) *harness.Node {
		node := harness.StartNode(t, append(flags, "--capacity="+capacity)...)
		node.Token = adminToken
		t.Cleanup(func() {
			for _, secret := range []string{key, "_hold_", "_join_", "_view_"} {
				if strings.Contains(node.Stderr(), secret) {
					t.Errorf("the log has %s", secret)
				}
			}
		})
		return node
	}
	return start("0"), start("1")
}

// An api is a caller of one node.
type api struct {
	t    *testing.T
	node *harness.Node
	key  string
}

type session struct{ ID, Status, ConnectURL, Ending string }

func (a api) expect(status int, method, path, body string) string {
	a.t.Helper()
	request := a.node.Request(method, "/v1"+path, strings.NewReader(body))
	request.Header = http.Header{"X-Bb-Api-Key": {a.key}}
	response := harness.Do(a.t, request)
	if response.Status != status {
		a.t.Fatalf("%s %s: %d, want %d: %s", method, path, response.Status, status, response.Body)
	}
	return response.Body
}

func (a api) create(body string) session {
	a.t.Helper()
	return harness.Decode[session](a.t, a.expect(http.StatusCreated, http.MethodPost, "/sessions", body))
}

func (a api) retrieve(s session) session {
	a.t.Helper()
	return harness.Decode[session](a.t, a.expect(http.StatusOK, http.MethodGet, "/sessions/"+s.ID, ""))
}

const releasing = `{"status": "REQUEST_RELEASE"}`

func (a api) release(s session) {
	a.t.Helper()
	if got := harness.Decode[session](a.t, a.expect(http.StatusOK, http.MethodPost, "/sessions/"+s.ID, releasing)); got.Status != "COMPLETED" {
		a.t.Fatalf("after its release, the session is %+v", got)
	}
}

func (a api) await(s session, status, ending string) {
	a.t.Helper()
	harness.Eventually(a.t, func() error {
		if got := a.retrieve(s); got.Status != status || !strings.HasPrefix(got.Ending, ending) {
			return fmt.Errorf("the session is %s (%s), want %s (%s)", got.Status, got.Ending, status, ending)
		}
		return nil
	})
}

// expectRefusal tries a socket's address.
func expectRefusal(t *testing.T, node *harness.Node, address string, status int, part string) {
	t.Helper()
	response := harness.Do(t, node.Handshake(address[strings.Index(address, "/v1/"):]))
	if response.Status != status || !strings.Contains(response.Body, part) {
		t.Errorf("the socket got %d %s, want %d with %q", response.Status, response.Body, status, part)
	}
}
