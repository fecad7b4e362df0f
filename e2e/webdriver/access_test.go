package webdriver

import (
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestOnlyItsTenantOrItsIDReachesASessionOnAnyNode(t *testing.T) {
	t.Parallel()
	start := startFleet(t)
	gateway, host := start("--capacity=0"), start("--capacity=2")
	v := begin(t, as(clientToken, gateway), `"webSocketUrl": true, "browserpool:options": {"record": "logs"}`)
	site := harness.StartSite(t).URL + "/"
	v.open(site)

	for _, node := range []*harness.Node{gateway, host} {
		v.through(as(clientToken, node)).expect("document.title", `"Fixture"`)
		v.through(as("", node)).expect("document.title", `"Fixture"`)
		v.through(node).send(http.MethodDelete, "", "").expectFailure(t, http.StatusNotFound, "invalid session id", "no such session")
		for _, id := range []string{v.ID[:len(v.ID)-1], v.Capabilities.Session.Name, "0"} {
			send(t, as("", node), http.MethodGet, "/session/"+id+"/title", "").expectFailure(t, http.StatusNotFound, "invalid session id")
		}
		for _, socket := range []string{"/se/cdp", "/se/bidi"} {
			replyTo(t, node.Handshake("/session/"+v.ID+socket)).expectFailure(t, http.StatusNotFound, "invalid session id")
			fromPage := as("", node).Handshake("/session/" + v.ID + socket)
			fromPage.Header.Set("Origin", "http://evil.test")
			replyTo(t, fromPage).expectFailure(t, http.StatusForbidden, "unknown error", "evil.test")
		}
	}
	if urls := harness.Connect(t, v.Capabilities.CDP).PageURLs(); len(urls) == 0 || urls[0] != site {
		t.Errorf("se:cdp sees the pages %q; Selenium attaches to the first, which must be the session's", urls)
	}
	var shown string
	for _, path := range []string{"/sessions", "/status", "/metrics", "/records"} {
		shown += gateway.Get(path) + host.Get(path)
	}
	bidi := dialBiDi(t, v)
	bidi.expect(`{"id": 1, "method": "session.new", "params": {"capabilities": {}}}`, `"error":"session not created"`)
	bidi.expect(`{"id": 2, "method": "session.status", "method": "session.new", "params": {}}`, `"error":"invalid argument"`)
	bidi.expect(`{"id": 3, "method": "browsingContext.getTree", "params": {}}`, `"type":"success"`)
	bidi.expect(`{"id": 4, "method": "session.end", "params": {}}`, `"type":"success"`)
	record := v.record()
	v.expectEnded("quit")
	v.through(host).send(http.MethodGet, "/title", "").expectFailure(t, http.StatusNotFound, "invalid session id", "no such session")

	written := shown + gateway.Stderr() + host.Stderr() + host.Get("/records/"+record.ID)
	if strings.Contains(written, v.ID) || strings.Contains(written, clientToken) {
		t.Error("the session's id or its access token is in an operator's list, a log or the record")
	}
}

func TestASessionOutlivesItsTokenButNotItsTenant(t *testing.T) {
	t.Parallel()
	flag := withTenants(t)
	node := harness.StartNode(t, flag)
	node.Token = adminToken
	reload := func(others string) {
		if err := os.WriteFile(strings.TrimPrefix(flag, "--config="), []byte("tenants:\n- {name: ops, role: admin, token: "+adminToken+"}\n"+others), 0o600); err != nil {
			t.Fatal(err)
		}
		node.Signal(syscall.SIGHUP)
	}
	v := begin(t, as(clientToken, node), "")

	reload("- {name: ci, token: new-s3cret}\n")
	node.WaitLog("tenants reloaded")
	v.expect("1", "1")
	send(t, v.node, http.MethodPost, "/session", alwaysMatch("")).expectFailure(t, http.StatusUnauthorized, "session not created", "access token is wrong")

	running := driversOf(t, node)
	reload("")
	running.WaitGone(t)
	v.through(node).record()
	v.expectEnded("tenant_removed")
}

type bidiSocket struct {
	t *testing.T
	*websocket.Conn
}

func dialBiDi(t *testing.T, v *visit) bidiSocket {
	t.Helper()
	conn, response, err := websocket.DefaultDialer.Dial(v.Capabilities.WebSocketURL, nil)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	t.Cleanup(func() { conn.Close() })
	_ = conn.SetReadDeadline(time.Now().Add(harness.Patience))
	return bidiSocket{t, conn}
}

func (b bidiSocket) send(command string) {
	b.t.Helper()
	if err := b.WriteMessage(websocket.TextMessage, []byte(command)); err != nil {
		b.t.Fatal(err)
	}
}

// expect sends a command, and checks that the next message has that part.
func (b bidiSocket) expect(command, part string) {
	b.t.Helper()
	b.send(command)
	_, message, err := b.ReadMessage()
	if err != nil || !strings.Contains(string(message), part) {
		b.t.Fatalf("%s: got %s, %v; want %s", command, message, err, part)
	}
}

func TestEveryRefusalHasW3CsShape(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--token="+clientToken, "--capacity=1", "--max-queue=0")
	open := func(node *harness.Node, members string) reply {
		return send(t, node, http.MethodPost, "/session", alwaysMatch(members))
	}
	anonymous := open(as("", node), "")
	anonymous.expectFailure(t, http.StatusUnauthorized, "session not created", "access token is needed")
	if challenge := anonymous.Header.Get("WWW-Authenticate"); !strings.HasPrefix(challenge, "Basic ") {
		t.Errorf("the challenge is %q", challenge)
	}
	fromPage := node.Request(http.MethodPost, "/wd/hub/session", strings.NewReader(alwaysMatch("")))
	fromPage.Header.Set("Origin", "http://evil.test")
	replyTo(t, fromPage).expectFailure(t, http.StatusForbidden, "session not created", "--allow-origin")

	open(node, `"browserName": "firefox"`).expectFailure(t, http.StatusInternalServerError, "session not created", `"firefox"`, "only chrome")
	open(node, `"browserVersion": "99"`).expectFailure(t, http.StatusInternalServerError, "session not created", `browserVersion is "99"`)
	open(node, `"goog:chromeOptions": {"binary": "/bin/true"}`).expectFailure(t, http.StatusBadRequest, "invalid argument", "goog:chromeOptions.binary")
	open(node, `"browserpool:options": {"colour": "red"}`).expectFailure(t, http.StatusBadRequest, "invalid argument", `unknown option "colour"`)
	open(node, `"browserpool:options": {"session": "a", "join": true}`).expectFailure(t, http.StatusBadRequest, "invalid argument", "join")
	open(node, `"goog:chromeOptions": {"extensions": ["`+strings.Repeat("A", 2<<20)+`"]}`).expectFailure(t, http.StatusBadRequest, "invalid argument", "extensions")

	// The token may be the user of a login.
	byUser := as("", node).Request(http.MethodPost, "/session", strings.NewReader(alwaysMatch("")))
	byUser.SetBasicAuth(clientToken, "")
	v := harness.Decode[*visit](t, string(replyTo(t, byUser).Value))
	v.t, v.node = t, node
	full := open(node, "")
	if full.expectFailure(t, http.StatusTooManyRequests, "session not created", "--max-queue"); full.Header.Get("Retry-After") == "" {
		t.Error("a full queue has no Retry-After")
	}
	for _, command := range []string{"/shutdown", "/%2e%2e/%2e%2e/shutdown", "/chromium/launch_app", "/session"} {
		v.send(http.MethodPost, command, "{}").expectFailure(t, http.StatusNotFound, "unknown command")
	}
	send(t, node, http.MethodGet, "/wd/hub/sessions", "").expectFailure(t, http.StatusNotFound, "unknown command")
	send(t, node, http.MethodGet, "/wd/hub/session", "").expectFailure(t, http.StatusMethodNotAllowed, "unknown method")
	v.send(http.MethodPut, "/url", "{}").expectFailure(t, http.StatusMethodNotAllowed, "unknown method")
	v.send(http.MethodPost, "/url", `{"url": "file:///etc/hostname"}`).expectFailure(t, http.StatusInternalServerError, "unknown error", "file:")
	v.send(http.MethodGet, "/se/files", "").expectFailure(t, http.StatusBadRequest, "invalid argument", "se:downloadsEnabled")
	replyTo(t, node.Handshake("/session/"+v.ID+"/se/bidi")).expectFailure(t, http.StatusBadRequest, "invalid argument", "webSocketUrl")
	if log := v.must(http.MethodPost, "/se/log", `{"type": "driver"}`); log != "[]" {
		t.Errorf("the driver's log is %s", log)
	}
	v.must(http.MethodDelete, "", "")
}
