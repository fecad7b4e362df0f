// Package webdriver tests the door for W3C WebDriver and BiDi: stock clients, capabilities, access and endings.
package webdriver

import (
	"encoding/json"
	"fmt"
	"io"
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

// withTenants is the flag for a node that has the admin ops and the client ci.
func withTenants(t *testing.T) string {
	t.Helper()
	config := filepath.Join(t.TempDir(), "pool.yaml")
	tenants := fmt.Sprintf("tenants:\n- {name: ops, token: %s, role: admin}\n- {name: ci, token: %s}\n", adminToken, clientToken)
	if err := os.WriteFile(config, []byte(tenants), 0o600); err != nil {
		t.Fatal(err)
	}
	return "--config=" + config
}

// startFleet returns a function that starts a node of one fleet, which the harness calls as an admin.
func startFleet(t *testing.T) func(flags ...string) *harness.Node {
	t.Helper()
	common := []string{"--redis=" + testenv.StartRedis(t).URL(), withTenants(t), "--log-level=debug"}
	return func(flags ...string) *harness.Node {
		node := harness.StartNode(t, append(flags, common...)...)
		node.Token = adminToken
		return node
	}
}

func as(token string, node *harness.Node) *harness.Node {
	view := *node
	view.Token = token
	return &view
}

// hubURL is all that a stock client is given.
func hubURL(node *harness.Node, path string) string {
	return "http://ci:" + node.Token + "@" + node.Addr + path
}

// A reply is the answer to a WebDriver request.
type reply struct {
	harness.Response
	Value   json.RawMessage
	Failure struct {
		Error, Message string
		Stacktrace     *string
	}
}

// send makes a request of a node. An empty body is none.
func send(t *testing.T, node *harness.Node, method, path, body string) reply {
	t.Helper()
	var content io.Reader
	if body != "" {
		content = strings.NewReader(body)
	}
	return replyTo(t, node.Request(method, path, content))
}

func replyTo(t *testing.T, request *http.Request) reply {
	t.Helper()
	r := reply{Response: harness.Do(t, request)}
	if r.Value = harness.Decode[struct{ Value json.RawMessage }](t, r.Body).Value; r.Status != http.StatusOK {
		_ = json.Unmarshal(r.Value, &r.Failure) // expectFailure shows the body
	}
	return r
}

// expectFailure checks a W3C error, and that its message has the parts.
func (r reply) expectFailure(t *testing.T, status int, name string, parts ...string) {
	t.Helper()
	if r.Status != status || r.Failure.Error != name || r.Failure.Stacktrace == nil {
		t.Errorf("got %d %s, want %d and the W3C error %q", r.Status, r.Body, status, name)
	}
	for _, part := range parts {
		if !strings.Contains(r.Failure.Message, part) {
			t.Errorf("the message lacks %q: %s", part, r.Body)
		}
	}
}

// A visit is a WebDriver session, used by plain HTTP.
type visit struct {
	t            *testing.T
	node         *harness.Node
	ID           string `json:"sessionId"`
	Capabilities struct {
		BrowserName, BrowserVersion, PlatformName, WebSocketURL string
		CDP                                                     string                                 `json:"se:cdp"`
		Session                                                 struct{ Name, Record, Ignored string } `json:"browserpool:session"`
	}
}

func alwaysMatch(members string) string {
	return `{"capabilities": {"alwaysMatch": {` + members + `}}}`
}

// begin opens a session with the members of alwaysMatch, and quits it when the test ends.
func begin(t *testing.T, node *harness.Node, members string) *visit {
	t.Helper()
	r := send(t, node, http.MethodPost, "/wd/hub/session", alwaysMatch(members))
	if r.Status != http.StatusOK {
		t.Fatalf("a new session: %d %s", r.Status, r.Body)
	}
	v := harness.Decode[*visit](t, string(r.Value))
	v.t, v.node = t, node
	t.Cleanup(func() {
		if !v.node.Exited() {
			v.send(http.MethodDelete, "", "")
		}
	})
	return v
}

// through returns the same session, used through another node or with another access token.
func (v *visit) through(node *harness.Node) *visit {
	view := *v
	view.node = node
	return &view
}

func (v *visit) send(method, command, body string) reply {
	v.t.Helper()
	return send(v.t, v.node, method, "/session/"+v.ID+command, body)
}

// must returns the value, in JSON, of a command that must succeed.
func (v *visit) must(method, command, body string) string {
	v.t.Helper()
	r := v.send(method, command, body)
	if r.Status != http.StatusOK {
		v.t.Fatalf("%s %s: %d %s", method, command, r.Status, r.Body)
	}
	return string(r.Value)
}

func (v *visit) open(url string) {
	v.t.Helper()
	v.must(http.MethodPost, "/url", fmt.Sprintf(`{"url": %q}`, url))
}

// expect checks the JSON of an expression's value in the page.
func (v *visit) expect(expression, want string) {
	v.t.Helper()
	if got := v.must(http.MethodPost, "/execute/sync", fmt.Sprintf(`{"script": %q, "args": []}`, "return "+expression)); got != want {
		v.t.Errorf("%s is %s, want %s", expression, got, want)
	}
}

func (v *visit) expectEnded(reason string) {
	v.t.Helper()
	v.send(http.MethodGet, "/title", "").expectFailure(v.t, http.StatusNotFound, "invalid session id", reason)
}

// record waits for the last version of the session's record.
func (v *visit) record() harness.SessionRecord {
	v.t.Helper()
	return v.node.WaitRecord(filepath.Base(v.Capabilities.Session.Record))
}

// driversOf lists the chromedrivers that a node runs for sessions.
func driversOf(t *testing.T, node *harness.Node) harness.ProcessTree {
	t.Helper()
	tree := harness.ProcessesUnder(t, node.PID())
	for pid, command := range tree {
		if !strings.Contains(command, "chromedriver") || !strings.Contains(command, "--port") {
			delete(tree, pid)
		}
	}
	return tree
}
