package proxy

import (
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"testing"
	"time"

	rod "github.com/go-rod/rod/lib/cdp"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/held"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const (
	getVersion = `{"id":1,"method":"Browser.getVersion"}`
	newPage    = `{"id":1,"method":"Target.createTarget","params":{"url":"about:blank"}}`
)

func TestEachEndingIsNamedAndGivesBackTheTokens(t *testing.T) {
	n := startNode(t, Config{})
	for _, test := range []struct {
		want  *Ending
		query string
		cause func(peerSocket)
	}{
		{fault.EndTimeout, "timeout=2s", func(peerSocket) {}},
		{fault.EndDeleted, "session=job", func(peerSocket) { n.expect(204, "DELETE", "/sessions/job") }},
		{fault.EndBrowserClosed, "session=job", func(p peerSocket) {
			p.send(`{"id":1,"method":"Browser.close"}`)
			p.expectReply("result")
		}},
		{fault.EndMessageTooLarge, "", func(p peerSocket) { p.send(strings.Repeat(" ", cdp.MaxCommandBytes+1)) }},
	} {
		p := n.dial("/?" + test.query)
		test.cause(p)
		p.expectEnding(test.want)
		n.await("/metrics", fmt.Sprintf(`browserpool_session_endings_total{reason=%q,tenant="default"} 1`, test.want.Reason))
		n.await("/status", `"pages":{"active":0`)
	}
}

func TestAwaitingAReplyIsNotIdle(t *testing.T) {
	n := startNode(t, Config{IdleTimeout: 2 * time.Second})
	p := n.dial("/devtools/page/" + "B9001000" + strings.Repeat("0", 24))
	p.send(`{"id":1,"method":"Runtime.evaluate","params":{"awaitPromise":true,"expression":"new Promise(done => setTimeout(done, 3000, 'late'))"}}`)
	p.expectReply("late")
	p.expectEnding(fault.EndIdle)
}

func TestEarlyAcceptedWaitersKeepTheirCommandsAndHearOfRefusals(t *testing.T) {
	n := startNode(t, Config{EarlyAccept: 10 * time.Millisecond})
	holder, err := n.Open(t.Context(), Options{Name: "holder"})
	n.must(err)
	defer holder.Close()

	leaver := n.dial("/")
	leaver.send(getVersion)
	n.await("/status", `"waiting":1`)
	if _, err := n.Open(t.Context(), Options{}); codeOf(err) != "queue_full" {
		t.Errorf("with the queue full: %v", err)
	}
	if _, err := n.Open(t.Context(), Options{Name: "holder"}); codeOf(err) != "name_in_use" {
		t.Errorf("with a name in use: %v", err)
	}
	leaver.Close()
	n.await("/status", `"waiting":0`)
	n.await("/metrics", `browserpool_waiters_left_total{reason="other",tenant="default"} 1`)

	waiter := n.dial("/")
	const commands = held.MaxCommands + 10
	for id := 1; id <= commands; id++ {
		waiter.send(fmt.Sprintf(`{"id":%d,"method":"Browser.getVersion"}`, id))
	}
	n.await("/sessions", `"state":"waiting"`)
	holder.Close()
	for id := 1; id <= commands; id++ {
		waiter.expectReply(fmt.Sprintf(`"id":%d,"result"`, id))
	}

	late := n.dial("/")
	late.send(getVersion)
	n.await("/status", `"waiting":1`)
	drained := make(chan struct{})
	go func() { n.Drain(t.Context()); close(drained) }()
	late.expectReply("shutting down")
	n.expect(503, "GET", "/readyz")
	waiter.send(getVersion)
	waiter.expectReply("product")
	select {
	case <-drained:
		t.Fatal("the drain ended while a session ran")
	default:
	}
	n.stop()
	waiter.expectEnding(fault.EndShutdown)
	<-drained
}

func TestASessionOutlivesItsConnections(t *testing.T) {
	n := startNode(t, Config{NewPageTimeout: time.Second})
	session, err := n.Open(t.Context(), Options{Pages: 2})
	n.must(err)
	defer session.Close()
	for _, want := range []string{"targetId", "targetId", "--max-pages"} {
		conn, err := session.Connect(t.Context())
		n.must(err)
		n.must(conn.Send(t.Context(), []byte(newPage)))
		replies, err := conn.Receive(t.Context())
		n.must(err)
		if !strings.Contains(string(replies[0]), want) {
			t.Errorf("got %s, want %s in it", replies[0], want)
		}
		conn.Close()
	}
	n.await("/metrics", `browserpool_refusals_total{reason="page_limit",tenant="default"} 1`)
}

func TestRodIsSentOnlyJSON(t *testing.T) {
	n := startNode(t, Config{PingInterval: 10 * time.Millisecond})
	var ws rod.WebSocket
	n.must(ws.Connect(t.Context(), "ws://"+n.addr+"/?session=rod", nil))
	defer ws.Close()
	for read := 0; ; read++ {
		message, err := ws.Read()
		if err != nil && read >= 2 {
			return
		}
		if err != nil || !json.Valid(message) {
			t.Fatalf("read %q, %v", message, err)
		}
		if read == 1 {
			n.expect(204, "DELETE", "/sessions/rod")
		}
	}
}

func TestDiscoveryLeadsToPrivatePagesAndLogsNoSecret(t *testing.T) {
	n := startNode(t, Config{
		Tenants:      []Tenant{{Name: "a", Token: "secret-a"}, {Name: "b", Token: "secret-b"}},
		ExternalURL:  &url.URL{Scheme: "https", Host: "out.example", Path: "/chrome"},
		TraceSession: "traced",
	})
	for _, path := range []string{"/json/version", "/json/version/", "//json/version", "/chrome/json/version/"} {
		want := `"wss://out.example/chrome/devtools/browser/browserpool?pages=2&token=secret-a"`
		if body := n.expect(200, "GET", path+"?token=secret-a&pages=2"); !strings.Contains(body, want) {
			t.Errorf("%s: got %s, want %s in it", path, body, want)
		}
	}

	var page struct {
		ID     string
		Socket string `json:"webSocketDebuggerUrl"`
	}
	n.must(json.Unmarshal([]byte(n.expect(200, "PUT", "/json/new?about:blank%23secret-place&token=secret-a&session=traced")), &page))
	n.await("/json/list?token=secret-a", page.ID)
	if strings.Contains(n.expect(200, "GET", "/json/list?token=secret-b"), page.ID) {
		t.Error("another tenant lists the placeholder")
	}
	p := n.dial(strings.TrimPrefix(page.Socket, "wss://out.example"))
	if strings.Contains(n.expect(200, "GET", "/json/list?token=secret-a"), page.ID) {
		t.Error("a page that is in use is listed")
	}

	n.expect(404, "DELETE", "/sessions/traced?token=secret-b")
	n.expect(200, "GET", "/json/close/"+page.ID+"?token=secret-b")
	n.await("/sessions?token=secret-b", `"sessions":[]`)
	p.send(`{"id":1,"method":"Runtime.evaluate","params":{"expression":"'secret-value'"}}`)
	p.expectReply("secret-value")
	n.expect(200, "GET", "/json/activate/"+page.ID+"?token=secret-a")
	n.expect(200, "GET", "/json/close/"+page.ID+"?token=secret-a")
	p.expectEnding(fault.EndPageClosed)

	n.Handle("GET /broken", func(http.ResponseWriter, *http.Request, string) error { return errors.New("private detail") })
	for _, test := range []struct {
		method, path string
		want         fault.Code
	}{
		{"GET", "/status?token=secret-wrong", fault.Unauthorized},
		{"GET", "/secret-a", fault.NotFound},
		{"GET", "/?token=secret-a", fault.BadHandshake},
		{"GET", "/json/version?token=secret-a&secret-a", fault.BadOption},
		{"GET", "/json/new?token=secret-a", fault.MethodNotAllowed},
		{"PUT", "/json/new?file:///absent.html&token=secret-a", fault.BadOption},
		{"GET", "/json/close/ABC?token=secret-a", fault.NotFound},
		{"GET", "/broken?token=secret-a", fault.Internal},
	} {
		var body struct{ Error Error }
		n.must(json.Unmarshal([]byte(n.expect(test.want.Status, test.method, test.path)), &body))
		if body.Error.Code != test.want.Name || body.Error.Message == "" || strings.Contains(body.Error.Message, "private detail") {
			t.Errorf("%s: got %+v, want %s", test.path, body.Error, test.want.Name)
		}
	}
	if logs := n.logs(); !strings.Contains(logs, "method=Runtime.evaluate") || strings.Contains(logs, "secret-") {
		t.Errorf("want the traced command and no secret:\n%s", logs)
	}
}

// listenerAt claims an address, and has no socket.
type listenerAt struct {
	net.Listener
	ip string
}

func (l listenerAt) Addr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(l.ip)} }

func TestAdminAddressHasTLSUnlessOnLoopback(t *testing.T) {
	s := &Server{cfg: Config{TLS: &tls.Config{}}, node: new(node.Node)}
	for ip, plain := range map[string]bool{"127.0.0.1": true, "::1": true, "0.0.0.0": false, "192.0.2.1": false} {
		if _, got := s.secureAdmin(listenerAt{ip: ip}).(web.AdminListener).Listener.(listenerAt); got != plain {
			t.Errorf("%s: plain = %v", ip, got)
		}
	}
}
