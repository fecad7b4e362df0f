package e2e

import (
	"encoding/json"
	"net/http"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestExclusiveSessionsGoOnlyToNodesThatCanHostThem(t *testing.T) {
	t.Parallel()
	site, redis := harness.StartSite(t), "--redis="+testenv.StartRedis(t).URL()
	upstream := harness.StartNode(t, redis, "--upstream="+harness.StartBareChrome(t, harness.HeadlessShell(t)), "--max-session-memory=1GiB")
	if warning := upstream.WaitLog("a memory limit is not enforced on this node"); warning.Text("setting") != "--max-session-memory" {
		t.Errorf("the warning is %s", warning)
	}
	expectAnswer(t, upstream.Handshake("/?mode=exclusive"), http.StatusBadRequest, "no node can host mode=exclusive")

	host := harness.StartNode(t, redis, "--capacity=2", "--default-mode=exclusive")
	first := harness.Connect(t, upstream.URL("mode=exclusive"))
	harness.Connect(t, host.URL()).NewPage(site.URL).ExpectTitle(harness.SiteTitle)
	third := dialInBackground(t, upstream.URL("mode=exclusive"))
	host.WaitCounts(harness.Counts{Sessions: 2, Pages: 2, Waiting: 1})
	harness.Connect(t, upstream.URL()).Close() // goes past the waiter
	first.Close()
	third().NewPage(site.URL).ExpectTitle(harness.SiteTitle)
	host.WaitCounts(harness.Counts{Sessions: 2, Pages: 2})

	var list struct {
		Sessions []struct{ Mode, Node, Browser string }
	}
	if err := json.Unmarshal([]byte(upstream.Get("/sessions")), &list); err != nil || len(list.Sessions) != 2 {
		t.Fatalf("got %+v, %v", list, err)
	}
	a, b := list.Sessions[0], list.Sessions[1]
	if a.Mode != "exclusive" || b.Mode != a.Mode || a.Node != nameOfNode(host) || b.Node != a.Node || a.Browser == b.Browser {
		t.Errorf("the sessions are %+v", list.Sessions)
	}
	if !strings.Contains(host.Get("/openapi.json"), "exclusive for") {
		t.Error("the OpenAPI document lacks the mode")
	}
}
