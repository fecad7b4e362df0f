//go:build release

package compat

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestTheLastReleaseHostsNoSessionThatIsParkedOrForked(t *testing.T) {
	t.Parallel()
	common := []string{"--redis=" + testenv.StartRedis(t).URL(), "--warm-pages=0"}
	old, current := harness.StartReleasedNode(t, append(common, "--capacity=10")...), harness.StartNode(t, append(common, "--capacity=2")...)
	const tab = "data:text/html,kept"
	conn := harness.Connect(t, current.URL("session=a", "park=1h"))
	conn.NewPage(tab)
	conn.Close()
	current.WaitLog("session parked")
	for _, query := range []string{"from=a", "session=a"} {
		if got := strings.Join(harness.Connect(t, current.URL(query)).PageURLs(), " "); got != tab {
			t.Errorf("%s has the tabs %q", query, got)
		}
	}
	if _, err := harness.Dial(t, old.URL("from=a")); !strings.Contains(fmt.Sprint(err), "400") {
		t.Errorf("the last release answers a fork with %v", err)
	}
	expect(t, old.Request(http.MethodDelete, "/sessions/a", nil), http.StatusNoContent, "")
	expect(t, current.Request(http.MethodDelete, "/sessions/a", nil), http.StatusNotFound, "")
}
