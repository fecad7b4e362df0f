package browserbase

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

type dialed struct {
	conn *harness.Conn
	err  error
}

func dial(t *testing.T, address string) <-chan dialed {
	done := make(chan dialed, 1)
	go func() {
		conn, err := harness.Dial(t, address)
		done <- dialed{conn, err}
	}()
	return done
}

func TestCreateAnswersOnAFullFarmAndTheSocketQueues(t *testing.T) {
	t.Parallel()
	gateway, host := startFleet(t)
	here, there := api{t, gateway, key}, api{t, host, key}
	occupant := harness.Connect(t, host.URL())
	unused, dropped, deleted, served := here.create(""), here.create("{}"), here.create("{}"), here.create("{}")
	host.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
	there.release(unused)
	expectRefusal(t, host, unused.ConnectURL, http.StatusGone, "released")

	for s, end := range map[session]func(){
		dropped: func() { there.release(dropped) },
		deleted: func() { harness.Do(t, host.Request(http.MethodDelete, "/sessions/"+deleted.ID+"?tenant=agents", nil)) },
	} {
		waiter := dial(t, there.retrieve(s).ConnectURL)
		host.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})
		there.await(s, "PENDING", "")
		there.expect(http.StatusOK, http.MethodGet, "/sessions/"+s.ID+"/debug", "")
		end()
		if got := <-waiter; got.err == nil {
			t.Fatal("a session that was ended in the queue has run")
		}
		there.await(s, "COMPLETED", "deleted")
		host.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
	}

	first, second := dial(t, there.retrieve(served).ConnectURL), dial(t, served.ConnectURL)
	host.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})
	occupant.Close()
	a, b := <-first, <-second
	if a.err != nil || b.err != nil {
		t.Fatal(a.err, b.err)
	}
	site := harness.StartSite(t)
	a.conn.NewPage(site.URL)
	if urls := b.conn.PageURLs(); !strings.Contains(fmt.Sprint(urls), site.URL) {
		t.Errorf("the second socket sees %q, so it is in another browser", urls)
	}
	there.await(served, "RUNNING", "")
	there.release(served)
	if started := len(host.Logs("session started")); started != 2 {
		t.Errorf("%d sessions started, want the occupant's and one more", started)
	}
}

func TestSessionOutlastsAWaitThatTimedOut(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--max-sessions=1", "--queue-timeout=2s")
	bb := api{t, node, "any key will do on a node with no access token"}
	occupant, s := harness.Connect(t, node.URL()), bb.create("")
	expectRefusal(t, node, s.ConnectURL, http.StatusServiceUnavailable, "queue_timeout")
	occupant.Close()
	node.WaitCounts(harness.Counts{})
	harness.Connect(t, s.ConnectURL).NewPage("about:blank")
	node.SignalBrowser(node.OnlyBrowser(), syscall.SIGKILL)
	bb.await(s, "ERROR", "browser_gone")
	expectRefusal(t, node, s.ConnectURL, http.StatusGone, "browser_gone")
}

func TestKeptSessionWaitsForItsClientPastTheIdleTimeout(t *testing.T) {
	t.Parallel()
	gateway, host := startFleet(t, "--idle-timeout=3s", "--max-keep-alive=6s")
	bb, site := api{t, gateway, key}, harness.StartSite(t)
	s := bb.create(`{"keepAlive": true}`)
	conn := harness.Connect(t, s.ConnectURL)
	conn.NewPage(site.URL)
	conn.Close()

	conn = harness.Connect(t, s.ConnectURL)
	if urls := conn.PageURLs(); !strings.Contains(fmt.Sprint(urls), site.URL) {
		t.Errorf("the client came back to %q", urls)
	}
	conn.Close()
	bb.await(s, "TIMED_OUT", "keep_alive_expired")
	expectRefusal(t, host, s.ConnectURL, http.StatusGone, "keep_alive_expired")
}

// A client whose network failed comes back while the server still has its old socket.
func TestKeptSessionLastsWhileAClientThatCameBackEarlyIsThere(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--max-keep-alive=1s")
	bb := api{t, node, key}
	s := bb.create(`{"keepAlive": true}`)
	stale, back := harness.Connect(t, s.ConnectURL), harness.Connect(t, s.ConnectURL)
	page := back.NewPage("about:blank")
	stale.Close()
	bb.await(bb.create(`{"timeout": 3}`), "TIMED_OUT", "") // by when the keep-alive would have run out
	page.Eval("1")
	bb.await(s, "RUNNING", "")
	back.Close()
	bb.await(s, "TIMED_OUT", "keep_alive_expired")
}

func TestSessionsExpireAndTheirNumberIsBounded(t *testing.T) {
	t.Parallel()
	gateway, host := startFleet(t)
	bb := api{t, gateway, key}
	brief := bb.create(`{"timeout": 1}`)
	bb.await(brief, "TIMED_OUT", "session_timeout")
	expectRefusal(t, host, brief.ConnectURL, http.StatusGone, "no client connected in time")

	var last session
	for range 1000 {
		last = bb.create("")
	}
	bb.expect(http.StatusTooManyRequests, http.MethodPost, "/sessions", "")
	api{t, gateway, adminToken}.create("")
	bb.release(last)
	bb.create("")
	host.WaitCounts(harness.Counts{})
}

func TestTenantsAndAddressesReachOnlyTheirOwn(t *testing.T) {
	t.Parallel()
	gateway, host := startFleet(t)
	bb := api{t, gateway, key}
	s := bb.create("")
	context := harness.Decode[session](t, bb.expect(http.StatusCreated, http.MethodPost, "/contexts", "")).ID
	for _, node := range []*harness.Node{gateway, host} {
		stranger := api{t, node, adminToken}
		stranger.expect(http.StatusNotFound, http.MethodGet, "/sessions/"+s.ID, "")
		stranger.expect(http.StatusNotFound, http.MethodGet, "/sessions/"+s.ID+"/debug", "")
		stranger.expect(http.StatusNotFound, http.MethodPost, "/sessions/"+s.ID, releasing)
		stranger.expect(http.StatusNotFound, http.MethodGet, "/contexts/"+context, "")
		stranger.expect(http.StatusNotFound, http.MethodDelete, "/contexts/"+context, "")
		stranger.expect(http.StatusNotFound, http.MethodPost, "/sessions", `{"browserSettings": {"context": {"id": "`+context+`"}}}`)
		if list := stranger.expect(http.StatusOK, http.MethodGet, "/sessions", ""); list != "[]\n" {
			t.Errorf("another tenant lists %s", list)
		}
	}
	bb.await(s, "PENDING", "")

	debug := func(query string) (viewers, wsURL string) {
		urls := harness.Decode[struct{ DebuggerURL, WSURL string }](t, bb.expect(http.StatusOK, http.MethodGet, "/sessions/"+s.ID+"/debug"+query, ""))
		_, viewers, _ = strings.Cut(urls.DebuggerURL, "#")
		return viewers, urls.WSURL
	}
	socket, _, _ := strings.Cut(s.ConnectURL, "token=")
	viewers, _ := debug("")
	for _, secret := range []string{viewers, strings.Replace(viewers, "_view_", "_hold_", 1), strings.ReplaceAll(s.ID, "-", ""), key} {
		expectRefusal(t, host, socket+"token="+secret, http.StatusGone, "link_ended")
	}
	expectRefusal(t, host, s.ConnectURL+"&mode=dedicated", http.StatusBadRequest, "mode")

	viewers, wsURL := debug("?expiresIn=1")
	harness.Eventually(t, func() error {
		if got := harness.Do(t, host.Request(http.MethodGet, "/v1/live/state?token="+viewers, nil)); got.Status != http.StatusGone {
			return fmt.Errorf("the view has not expired: %d %s", got.Status, got.Body)
		}
		return nil
	})
	expectRefusal(t, host, wsURL, http.StatusGone, "link_ended")
}

func TestGoClientsTakeAConnectURL(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--token="+key)
	bb, site := api{t, node, key}, harness.StartSite(t)
	for _, client := range []harness.Client{harness.Chromedp, harness.Rod} {
		s := bb.create("")
		client.Visit(t, s.ConnectURL, site).Finish()
		bb.await(s, "COMPLETED", "")
	}
}

func TestExternalProxyGetsTheSessionsTrafficAndLogin(t *testing.T) {
	t.Parallel()
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "<title>%s</title>", r.Header.Get("Proxy-Authorization"))
	}))
	defer proxy.Close()
	node := harness.StartNode(t)
	s := api{t, node, key}.create(`{"proxies": [{"type": "external", "server": "` + proxy.URL + `", "username": "me", "password": "p@ss:/"}]}`)
	harness.Connect(t, s.ConnectURL).NewPage(harness.StartSite(t).URL).ExpectTitle("Basic " + base64.StdEncoding.EncodeToString([]byte("me:p@ss:/")))
}
