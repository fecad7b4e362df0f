package dashboard

import (
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestAnOperatorActsOnlyOnWhatWasShown(t *testing.T) {
	t.Parallel()
	gateway, host, _ := startFleet(t)
	viewer := harness.StartBareChrome(t, harness.HeadlessShell(t))
	runScript(t, "dashboard-sessions.mjs", viewer, "", behindPrefix(t, gateway), adminToken, clientToken, nameOf(host))
}
