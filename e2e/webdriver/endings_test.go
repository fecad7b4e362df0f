package webdriver

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestAWaiterSharesTheQueueAndIsDroppedWhenItHangsUp(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--capacity=1")
	holder := harness.Connect(t, node.URL())
	ask := func(ctx context.Context) <-chan string {
		answered := make(chan string, 1)
		request := node.Request(http.MethodPost, "/session", strings.NewReader(alwaysMatch(`"browserpool:options": {"session": "patient"}`)))
		go func() {
			response, err := http.DefaultClient.Do(request.WithContext(ctx))
			if err != nil {
				answered <- err.Error()
				return
			}
			response.Body.Close()
			answered <- response.Status
		}()
		waitForWaiters(t, node, 1)
		return answered
	}
	ctx, hangUp := context.WithCancel(t.Context())
	ask(ctx)
	hangUp()
	waitForWaiters(t, node, 0)
	if record := node.FindRecord("name=patient"); record.State != "gave_up" {
		t.Errorf("the record is %+v", record)
	}

	answered := ask(t.Context())
	holder.Close()
	if status := <-answered; status != "200 OK" || len(node.Logs("session started")) > 2 {
		t.Errorf("the second waiter got %s, and the sessions were %v", status, node.Logs("session started"))
	}
	harness.Do(t, node.Request(http.MethodDelete, "/sessions/patient", nil))
}

func waitForWaiters(t *testing.T, node *harness.Node, want int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := node.Status().Queue.Waiting; got != want {
			return fmt.Errorf("%d wait, want %d", got, want)
		}
		return nil
	})
}

func TestAnAbandonedSessionIsIdleAndACommandInProgressIsNot(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	const brief, slow = `"selenoid:options": {"sessionTimeout": "4s"}`, "new Promise((resolve) => setTimeout(resolve, 5000, 7))"

	t.Run("classic", func(t *testing.T) {
		t.Parallel()
		v := begin(t, node, brief)
		v.expect(slow, "7")
		// The driver goes on waiting for this script's reply.
		v.must(http.MethodPost, "/timeouts", `{"script": 1}`)
		v.send(http.MethodPost, "/execute/async", `{"script": "", "args": []}`).expectFailure(t, http.StatusInternalServerError, "script timeout")
		if record := v.record(); record.Ending != "idle_timeout" {
			t.Errorf("the record is %+v", record)
		}
		v.expectEnded("idle_timeout")
	})
	t.Run("BiDi", func(t *testing.T) {
		t.Parallel()
		v := begin(t, node, brief+`, "webSocketUrl": true`)
		bidi := dialBiDi(t, v)
		window := v.must(http.MethodGet, "/window", "")
		bidi.expect(fmt.Sprintf(`{"id": 1, "method": "script.evaluate", "params": {"expression": %q, "awaitPromise": true, "target": {"context": %s}}}`, slow, window), `"value":7`)
		if _, _, err := bidi.ReadMessage(); err == nil || !strings.Contains(err.Error(), "idle_timeout") {
			t.Errorf("the socket ended with %v", err)
		}
	})
}

func TestACommandForAnEndedSessionSaysWhy(t *testing.T) {
	t.Parallel()
	node, site := harness.StartNode(t), harness.StartSite(t)
	site.HandleFunc("/endless", func(http.ResponseWriter, *http.Request) {
		harness.Do(t, node.Request(http.MethodDelete, "/sessions/busy", nil))
	})
	for _, c := range []struct {
		reason, members string
		end             func(*visit)
	}{
		{"client_left", "", func(v *visit) { v.must(http.MethodDelete, "", "") }},
		{"page_closed", "", func(v *visit) {
			if left := v.must(http.MethodDelete, "/window", ""); left != "[]" {
				t.Errorf("the windows left are %s", left)
			}
			v.must(http.MethodDelete, "", "")
		}},
		{"page_closed", `"webSocketUrl": true`, func(v *visit) {
			window := v.must(http.MethodGet, "/window", "")
			// chromedriver may close the socket before it has answered this.
			dialBiDi(t, v).send(`{"id": 1, "method": "browsingContext.close", "params": {"context": ` + window + `}}`)
		}},
		{"deleted", `"browserpool:options": {"session": "busy"}`, func(v *visit) {
			v.send(http.MethodPost, "/url", fmt.Sprintf(`{"url": "%s/endless"}`, site.URL)).expectFailure(t, http.StatusNotFound, "invalid session id", "deleted")
		}},
		{"browser_closed", "", func(v *visit) { harness.Connect(t, v.Capabilities.CDP).Must("", "Browser.close", nil, nil) }},
		{"driver_gone", "", func(*visit) {
			for pid := range driversOf(t, node) {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
		}},
		{"browser_gone", "", func(*visit) { node.SignalBrowser(node.OnlyBrowser(), syscall.SIGKILL) }},
	} {
		v := begin(t, node, c.members)
		if early := driversOf(t, node); len(early) > 0 {
			t.Fatalf("before the first command, there is %v", early)
		}
		v.expect("{error: 'invalid session id'}", `{"error":"invalid session id"}`) // which is no ending
		running := driversOf(t, node)
		c.end(v)
		if record := v.record(); record.Ending != c.reason || len(running) != 1 {
			t.Errorf("want %s and one driver, got %v and %+v", c.reason, running, record)
		}
		v.expectEnded(c.reason)
		running.WaitGone(t)
	}
	unknown := begin(t, node, `"goog:chromeOptions": {"mobileEmulation": {"deviceName": "Abacus"}}`)
	unknown.expectEnded("Abacus")
}

func TestAKeptSessionIsResumedByItsName(t *testing.T) {
	t.Parallel()
	start := startFleet(t)
	gateway, host := start("--capacity=0"), start("--capacity=2")
	const kept = `"browserpool:options": {"session": "cart", "keepAlive": "5m"}`
	first := begin(t, gateway, kept)
	first.open(harness.StartSite(t).URL + "/login")
	first.must(http.MethodDelete, "", "")
	if left := driversOf(t, host); len(left) > 0 {
		t.Errorf("a kept session has the drivers %v", left)
	}
	second := begin(t, gateway, kept)
	second.expect("document.cookie", `"user=a"`)
	begin(t, host, kept).expect("document.cookie", `"user=a"`)
	second.expectEnded("taken_over")
	harness.Do(t, host.Request(http.MethodDelete, "/sessions/cart", nil))
}
