//go:build release

package webdriver

import (
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestANodeOfTheLastReleaseIsGivenNoWebDriverSession(t *testing.T) {
	t.Parallel()
	redis := "--redis=" + testenv.StartRedis(t).URL()
	earlier := harness.StartReleasedNode(t, redis, "--capacity=8")
	gateway := harness.StartNode(t, redis, "--capacity=0")
	expectNoDriver(t, gateway)
	harness.StartNode(t, redis, "--capacity=2")
	for range 2 {
		begin(t, gateway, "").expect("1 + 1", "2")
	}
	harness.Connect(t, gateway.URL()).NewPage("about:blank")
	if hosted := len(earlier.Logs("session started")); hosted != 1 {
		t.Errorf("the earlier node hosted %d sessions, want only that of CDP", hosted)
	}
}
