package dashboard

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func expectStatus(t *testing.T, node *harness.Node, method, path string, want int) {
	t.Helper()
	if got := harness.Do(t, node.Request(method, path, nil)); got.Status != want {
		t.Fatalf("%s %s = %d %s, want %d", method, path, got.Status, got.Body, want)
	}
}

func TestADrainedNodeKeepsItsSessionsAndTakesNoMoreUntilResumed(t *testing.T) {
	t.Parallel()
	gateway, host, _ := startFleet(t)
	page := harness.Connect(t, asClient(gateway).URL()).NewPage(harness.StartSite(t).URL + "/")
	drain := "/nodes/" + nameOf(host) + "/drain"

	expectStatus(t, asClient(gateway), http.MethodPut, drain, http.StatusForbidden)
	expectStatus(t, asClient(gateway), http.MethodGet, "/nodes", http.StatusForbidden)
	expectStatus(t, gateway, http.MethodPut, "/nodes/nobody/drain", http.StatusNotFound)
	expectStatus(t, gateway, http.MethodPut, drain, http.StatusNoContent)
	expectStatus(t, host, http.MethodPut, drain, http.StatusNoContent) // one DELETE undoes both
	expectStatus(t, host, http.MethodGet, "/readyz", http.StatusServiceUnavailable)
	var list struct {
		Nodes []struct {
			Name, State string
			Relayed     int
			Browsers    []harness.BrowserStatus
		}
	}
	if err := json.Unmarshal([]byte(gateway.Get("/nodes")), &list); err != nil {
		t.Fatal(err)
	}
	got := map[string]string{}
	for _, node := range list.Nodes {
		got[node.Name] = fmt.Sprint(node.State, " ", node.Relayed, len(node.Browsers) > 0)
	}
	if got[nameOf(host)] != "draining 0 true" || got[nameOf(gateway)] != "serving 1 false" {
		t.Errorf("the nodes' states, relayed sessions and browsers are %v", got)
	}

	served := make(chan error, 1)
	go func() {
		_, err := harness.Dial(t, asClient(host).URL())
		served <- err
	}()
	gateway.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})
	page.ExpectTitle(harness.SiteTitle)

	expectStatus(t, gateway, http.MethodDelete, drain, http.StatusNoContent)
	if err := <-served; err != nil {
		t.Fatal(err)
	}
	expectStatus(t, host, http.MethodGet, "/readyz", http.StatusOK)
}

type liveUpdate struct {
	Pages *struct{ Open []struct{ URL string } }
	Frame *struct{ Width float64 }
	Ended *struct{ Reason string }
}

func dialLive(t *testing.T, node *harness.Node, session string, header http.Header) (*websocket.Conn, int) {
	t.Helper()
	if node.Token != "" {
		header.Set("Authorization", "Bearer "+node.Token)
	}
	ws, response, err := websocket.DefaultDialer.Dial("ws://"+node.Addr+"/dashboard/sessions/"+session, header)
	if response == nil {
		t.Fatal(err)
	}
	response.Body.Close()
	if err == nil {
		t.Cleanup(func() { ws.Close() })
	}
	return ws, response.StatusCode
}

func awaitUpdate(t *testing.T, ws *websocket.Conn, wanted func(liveUpdate) bool) liveUpdate {
	t.Helper()
	if err := ws.SetReadDeadline(time.Now().Add(harness.Patience)); err != nil {
		t.Fatal(err)
	}
	for {
		var update liveUpdate
		if err := ws.ReadJSON(&update); err != nil {
			t.Fatal(err)
		}
		if wanted(update) {
			return update
		}
	}
}

func hasEnded(update liveUpdate) bool { return update.Ended != nil }

func TestAClientSeesOnlyItsOwnAndAViewEndsWithItsToken(t *testing.T) {
	t.Parallel()
	gateway, _, config := startFleet(t)
	client, stranger := asClient(gateway), asClient(gateway)
	stranger.Token = ""
	harness.Connect(t, gateway.URL("session=private-ended"))
	harness.Connect(t, gateway.URL("session=private-running"))
	expectStatus(t, gateway, http.MethodDelete, "/sessions/private-ended", http.StatusNoContent)
	harness.Connect(t, client.URL("session=mine"))

	expectStatus(t, stranger, http.MethodGet, "/dashboard/state", http.StatusUnauthorized)
	harness.Eventually(t, func() error {
		all, own := gateway.Get("/dashboard/state"), client.Get("/dashboard/state?tenant=ops")
		if strings.Contains(own, "private") || strings.Contains(own, `"sessions":2`) || !strings.Contains(own, `"nodes":[]`) {
			t.Fatalf("a client is shown %s", own)
		}
		if strings.Count(all, "private") != 2 || !strings.Contains(all, `"sessions":2`) || !strings.Contains(own, `"sessions":1`) {
			return fmt.Errorf("an admin is shown %s and a client %s", all, own)
		}
		return nil
	})

	if _, got := dialLive(t, stranger, "mine/live?tenant=ci", http.Header{}); got != http.StatusUnauthorized {
		t.Errorf("a viewer with no token was answered with %d, want 401", got)
	}
	if _, got := dialLive(t, client, "private-running/live?tenant=ops", http.Header{}); got != http.StatusForbidden {
		t.Errorf("a client that named another tenant was answered with %d, want 403", got)
	}
	if _, got := dialLive(t, client, "mine/live", http.Header{"Origin": {"http://elsewhere.test"}}); got != http.StatusForbidden {
		t.Errorf("a page of another origin was answered with %d, want 403", got)
	}
	anothers, _ := dialLive(t, client, "private-running/live", http.Header{})
	if reason := awaitUpdate(t, anothers, hasEnded).Ended.Reason; reason != "not_found" {
		t.Errorf("the view of another's name ended with %s, want not_found", reason)
	}

	live, _ := dialLive(t, client, "mine/live", http.Header{})
	awaitUpdate(t, live, func(u liveUpdate) bool { return u.Pages != nil })
	writeConfig(t, config, strings.Replace(tenants, clientToken, "another", 1))
	gateway.Signal(syscall.SIGHUP)
	if reason := awaitUpdate(t, live, hasEnded).Ended.Reason; reason != "unauthorized" {
		t.Errorf("after its token was replaced the view ended with %s, want unauthorized", reason)
	}
}
