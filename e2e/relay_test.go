package e2e

import (
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

// startGatewayAndHost starts a fleet in which every session that comes by the gateway is relayed.
func startGatewayAndHost(t *testing.T, flags ...string) (gateway, host *harness.Node) {
	t.Helper()
	flags = append(flags, "--redis="+testenv.StartRedis(t).URL())
	gateway = harness.StartNode(t, append([]string{"--capacity=0", "--chrome=/absent"}, flags...)...)
	return gateway, harness.StartNode(t, append([]string{"--capacity=2"}, flags...)...)
}

func nameOfNode(node *harness.Node) string { return node.WaitLog("listening").Text("node") }

type fleetSession struct {
	Name, State, Node, Via string
	KeepAliveSeconds       float64
}

func awaitFleetSessions(t *testing.T, node *harness.Node, want ...fleetSession) {
	t.Helper()
	harness.Eventually(t, func() error {
		var got struct{ Sessions []fleetSession }
		if err := json.Unmarshal([]byte(node.Get("/sessions")), &got); err != nil {
			return err
		}
		if fmt.Sprint(got.Sessions) != fmt.Sprint(want) {
			return fmt.Errorf("sessions = %+v, want %+v", got.Sessions, want)
		}
		return nil
	})
}

func expectCloseReason(t *testing.T, conn *harness.Conn, reason string) {
	t.Helper()
	if err := conn.WaitClosed(); err == nil || !strings.Contains(err.Error(), reason+": ") {
		t.Fatalf("the connection ended with %v, want %s", err, reason)
	}
}

func awaitEndingCounted(t *testing.T, node *harness.Node, reason string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if count := node.Metric("browserpool_session_endings_total", fmt.Sprintf("reason=%q", reason)); count != 1 {
			return fmt.Errorf("%v sessions ended with %s, want 1", count, reason)
		}
		for _, record := range node.Logs("session ended") {
			if record.Text("reason") == reason {
				return nil
			}
		}
		return fmt.Errorf("%s is not in the log", reason)
	})
}

func TestEveryClientWorksThroughAGateway(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	gateway, host := startGatewayAndHost(t, "--token=secret", "--ping-interval=50ms")
	for _, client := range []harness.Client{harness.Puppeteer, harness.Playwright, harness.Chromedp, harness.ChromedpLegacy, harness.Rod} {
		visitor := client.Visit(t, gateway.URL(), site)
		harness.ExpectConnected(visitor)
		visitor.Finish()
	}
	if browsers := gateway.Status().Browsers; len(browsers) != 0 || len(host.Logs("session started")) != 5 {
		t.Errorf("the gateway has %+v, and the host started %d sessions", browsers, len(host.Logs("session started")))
	}
}

func TestRelayedSessionsKeepTheirOptionsAndEndings(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	gateway, host := startGatewayAndHost(t, "--token=secret")
	hostName, gatewayName := nameOfNode(host), nameOfNode(gateway)
	remove := func(node *harness.Node, name string, want int) {
		t.Helper()
		if got := harness.Do(t, node.Request(http.MethodDelete, "/sessions/"+name, nil)); got.Status != want {
			t.Fatalf("DELETE %s: got %d %s, want %d", name, got.Status, got.Body, want)
		}
	}

	relayed := harness.Connect(t, gateway.URL("session=far", "timezone=Asia/Tokyo", "pages=2"))
	page := relayed.NewPage(site.URL)
	if zone := page.Eval("Intl.DateTimeFormat().resolvedOptions().timeZone"); zone != "Asia/Tokyo" {
		t.Errorf("time zone = %s", zone)
	}
	large := strings.Repeat("x", 1<<20)
	if page.Eval("'"+large+"'") != large {
		t.Error("a large message was changed")
	}
	direct := harness.Connect(t, host.URL("session=near"))
	waiter := make(chan error, 1)
	go func() { _, err := harness.Dial(t, gateway.URL("session=late")); waiter <- err }()
	gateway.WaitCounts(harness.Counts{Sessions: 2, Pages: 3, Waiting: 1})
	for _, node := range []*harness.Node{gateway, host} {
		awaitFleetSessions(t, node,
			fleetSession{Name: "far", State: "running", Node: hostName, Via: gatewayName},
			fleetSession{Name: "near", State: "running", Node: hostName},
			fleetSession{Name: "late", State: "waiting", Node: gatewayName})
	}
	if got := harness.Do(t, gateway.Handshake("/?session=near")); got.Status != http.StatusConflict {
		t.Errorf("a name in use on another node: got %d %s", got.Status, got.Body)
	}
	if got := harness.Do(t, host.Request(http.MethodGet, "/fleet/v1/sessions", nil)); got.Status != http.StatusUnauthorized {
		t.Errorf("a route for nodes, with an admin's token: got %d %s", got.Status, got.Body)
	}

	remove(host, "late", http.StatusNoContent)
	if err := <-waiter; err == nil {
		t.Error("a deleted waiter was served")
	}
	remove(gateway, "absent", http.StatusNotFound)
	remove(gateway, "far", http.StatusNoContent)
	expectCloseReason(t, relayed, "deleted")
	direct.Close()

	closer := harness.Connect(t, gateway.URL())
	closer.Must("", "Browser.close", nil, nil)
	expectCloseReason(t, closer, "browser_closed")
	expectCloseReason(t, harness.Connect(t, gateway.URL("timeout=3s")), "session_timeout")
	awaitEndingCounted(t, host, "session_timeout")

	var pages []struct{ WebSocketDebuggerURL string }
	if err := json.Unmarshal([]byte(gateway.Get("/json/list")), &pages); err != nil {
		t.Fatal(err)
	}
	harness.Connect(t, pages[0].WebSocketDebuggerURL).Must("", "Page.enable", nil, nil)
	if version := gateway.Get("/json/version"); !strings.Contains(version, "Chrome/") || !strings.Contains(version, gateway.Addr) {
		t.Errorf("the gateway's /json/version = %s", version)
	}
}

func TestAFailedRelayKeepsTheClientsPlace(t *testing.T) {
	t.Parallel()
	// The first host advertises a port that hangs up on everyone.
	deaf, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer deaf.Close()
	go func() {
		for conn, err := deaf.Accept(); err == nil; conn, err = deaf.Accept() {
			conn.Close()
		}
	}()
	redis := "--redis=" + testenv.StartRedis(t).URL()
	gateway := harness.StartNode(t, redis, "--capacity=0", "--max-sessions=1")
	harness.StartNode(t, redis, "--max-sessions=1", "--advertise="+deaf.Addr().String())
	served := make(chan *harness.Conn, 2)
	var waiters []fleetSession
	for _, name := range []string{"first", "second"} {
		go func() { conn, _ := harness.Dial(t, gateway.URL("session="+name)); served <- conn }()
		gateway.WaitLog("relay failed; the client waits again")
		waiters = append(waiters, fleetSession{Name: name, State: "waiting", Node: nameOfNode(gateway)})
		awaitFleetSessions(t, gateway, waiters...)
	}
	host := harness.StartNode(t, redis, "--max-sessions=1")
	for i, name := range []string{"first", "second"} {
		conn := <-served
		if conn == nil {
			t.Fatalf("%s was refused", name)
		}
		conn.Must("", "Browser.getVersion", nil, nil)
		harness.Eventually(t, func() error {
			if started := host.Logs("session started"); len(started) != i+1 || started[i].Text("session") != name {
				return fmt.Errorf("want %s next, got %s", name, started)
			}
			return nil
		})
		conn.Close()
	}
}

func TestADrainWaitsForRelayedSessionsAndHandsOverItsWaiters(t *testing.T) {
	t.Parallel()
	gateway, host := startGatewayAndHost(t, "--drain-timeout=5m")
	relayed, direct := harness.Connect(t, gateway.URL()), harness.Connect(t, host.URL())
	served := make(chan *harness.Conn, 1)
	go func() { conn, _ := harness.Dial(t, gateway.URL()); served <- conn }()
	gateway.WaitCounts(harness.Counts{Sessions: 2, Pages: 2, Waiting: 1})

	gateway.Signal(syscall.SIGTERM)
	harness.Eventually(t, func() error {
		if got := harness.Do(t, gateway.Request(http.MethodGet, "/readyz", nil)); got.Status != http.StatusServiceUnavailable {
			return fmt.Errorf("/readyz = %d", got.Status)
		}
		return nil
	})
	direct.Close()
	waiter := <-served
	if waiter == nil {
		t.Fatal("the waiter was refused though another node had room")
	}
	if got := harness.Do(t, gateway.Handshake("/")); got.Status != http.StatusServiceUnavailable || got.Header.Get("Retry-After") == "" {
		t.Errorf("a newcomer got %d %v", got.Status, got.Header)
	}
	for _, conn := range []*harness.Conn{waiter, relayed} {
		conn.Must("", "Browser.getVersion", nil, nil)
		conn.Close()
	}
	if code := gateway.Wait(); code != 0 {
		t.Errorf("the gateway exited with %d", code)
	}
}

func TestProbesNameDisagreeingLimitsAndAnAbsentRedis(t *testing.T) {
	t.Parallel()
	redis := testenv.StartRedis(t)
	node := harness.StartNode(t, "--redis="+redis.URL(), "--capacity=0", "--max-queue=5")
	other := harness.StartNode(t, "--redis="+redis.URL(), "--capacity=0", "--max-queue=7")
	expect := func(path, want string) {
		t.Helper()
		harness.Eventually(t, func() error {
			if got := harness.Do(t, node.Request(http.MethodGet, path, nil)); got.Status != http.StatusServiceUnavailable || !strings.Contains(got.Body, want) {
				return fmt.Errorf("%s = %d %s, want 503 with %s in it", path, got.Status, got.Body, want)
			}
			return nil
		})
	}
	expect("/health", "limits_disagree")
	redis.Stop()
	expect("/readyz", "Redis")
	for _, n := range []*harness.Node{node, other} {
		n.Signal(syscall.SIGTERM)
		n.Wait()
	}
}
