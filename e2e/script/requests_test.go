package script_test

import (
	"context"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestRequestsOnANodeWithOneSession(t *testing.T) {
	t.Parallel()
	node, site := harness.StartNode(t, "--max-sessions=1", "--token=secret"), startSite(t)
	script, root := caller{t, node, site, "/script"}, caller{t, node, site, "/"}

	// All of these are answered while a client has the only session.
	client := harness.Connect(t, node.URL())
	node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
	const misspelt = `{"action":"run_script","steps":[{"action":"ping"},{"action":"click","selecter":"a"}]}`
	script.send(misspelt).expectStatus(http.StatusBadRequest).expect("error.code", "bad_script", "error.message", `~step 2 (click), line 1: there is no field "selecter"`)
	root.send(misspelt).expectStatus(http.StatusOK).expect("success", "false", "code", "bad_script", "error", "~step 2 (click)")
	root.must(`{"action":"ping"}`).expect("data.message", "pong")
	root.must(`{"action":"sleep","duration":0.01}`).expect("data.slept", "0.01")
	root.send(`{"action":"get_text"}`).expectStatus(http.StatusOK).expect("success", "false", "error", "~run_script")
	if n := node.Metric("browserpool_refusals_total", `reason="bad_script"`); n != 3 {
		t.Errorf("%v refusals were counted, want 3", n)
	}
	stranger := root.request(`{"action":"ping"}`)
	stranger.Header.Del("Authorization")
	reply{t, harness.Do(t, stranger)}.expectStatus(http.StatusUnauthorized)
	if err := client.Call("", "Browserpool.callResident", harness.Params{"request": harness.Params{"action": "ping", "params": harness.Params{}}}, nil); err == nil {
		t.Error("a CDP client ran a step")
	}

	// A script queues like any session.
	waiting := root.sendLater(`{"action":"run_script","yaml":"steps:\n- {action: eval, expression: 6*7, output_id: n}","name":"quoted"}`)
	node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})
	client.Close()
	waiting().expect("success", "true", "data.name", "quoted", "$n.result", "42")

	// A server with an access token is not in local use.
	script.send(`[{action: goto, url: SITE/private}]`).expect("data.code", "address_refused")
	script.send(`[{action: goto, url: "data:text/html,<a href=SITE/private>go</a>"}, {action: click, selector: a}]`).
		expect("data.code", "address_refused", "data.error", "~step 2 (click)")
	if site.Hits("/private") != 0 {
		t.Error("a script reached a private address")
	}

	// It stops when its caller leaves.
	ctx, leave := context.WithCancel(t.Context())
	left := doLater(t, script.request(`[{action: sleep, duration: 600}]`).WithContext(ctx))
	node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
	leave()
	left()
	node.WaitCounts(harness.Counts{})

	if document := node.Get("/openapi.json"); !strings.Contains(document, `"/script"`) || !strings.Contains(document, `"wait_for_network_idle"`) {
		t.Error("the OpenAPI document lacks scripts")
	}
}

func TestScriptSaysHowFarItGotWhenChromeDies(t *testing.T) {
	t.Parallel()
	node, site := harness.StartNode(t), startSite(t)
	running := caller{t, node, site, "/script"}.sendLater(`{on_error: continue, steps: [
		{action: goto, url: SITE/s/done.html, output_id: first},
		{action: eval, expression: "fetch('/reached'); new Promise(() => {})", timeout: 600},
		{action: ping}, {action: ping}]}`)
	awaitHit(t, site, "/reached")
	node.SignalBrowser(node.OnlyBrowser(), syscall.SIGKILL)
	running().expect("$first.title", "Done", "data.success", "false", "data.error", "~step 2 (eval)", "data.step_results.3", absent)
}
