//go:build release

package compat

import (
	"net/http"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/e2e/internal/mcpclient"
)

func TestACallWhoseBrowserIsOnTheLastReleaseIsCancelled(t *testing.T) {
	t.Parallel()
	f := startMixedFleet(t)
	agent := mcpclient.Connect(t, mcpclient.Server{URL: "http://" + f.gateway.Addr + "/mcp"})
	agent.Begin(mcpclient.Call{Tool: "run_script", Input: `{"steps":[{"action":"eval","expression":"1"},{"action":"sleep","duration":600}]}`, Progress: true})
	for event := agent.Next(); event.Message != "step 2 (sleep)"; event = agent.Next() {
		if event.Done {
			t.Fatalf("the call ended with %s", event.Text())
		}
	}
	agent.Cancel()
	f.old.WaitCounts(harness.Counts{})

	// The earlier node refuses a cancel that is passed on to it, and ignores a client's id.
	for _, node := range []*harness.Node{f.gateway, f.old} {
		request := node.Request(http.MethodPost, "/mcp", strings.NewReader(`{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":7}}`))
		request.Header.Set("Content-Type", "application/json")
		request.Header.Set("Accept", "application/json, text/event-stream")
		request.Header.Set("Mcp-Session-Id", "a")
		expect(t, request, http.StatusAccepted, "")
	}
}
