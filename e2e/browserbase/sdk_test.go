package browserbase

import (
	"slices"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

// runSDK runs a part of browserbase.mjs, with one node in the SDK's environment and another for its second client.
func runSDK(t *testing.T, node, other *harness.Node, args ...string) *harness.Process {
	t.Helper()
	cmd := harness.Script("browserbase.mjs", append([]string{"http://" + other.Addr, harness.StartSite(t).URL}, args...)...)
	cmd.Env = append(cmd.Environ(), "BROWSERBASE_BASE_URL=http://"+node.Addr, "BROWSERBASE_API_KEY="+key, "NODE_NO_WARNINGS=1")
	script := harness.Start(t, cmd)
	script.Finish()
	return script
}

func TestSDKRunsSessionsThroughAnyNode(t *testing.T) {
	t.Parallel()
	gateway, host := startFleet(t)
	id := runSDK(t, gateway, host, "sessions").ReadLine()
	record := host.FindRecord("tenant=agents&name=" + id)
	if !slices.Equal(record.Labels, []string{"projectId:shop", "stagehand:true"}) || record.Recording != "logs" {
		t.Errorf("the record has the labels %q, and holds %q", record.Labels, record.Recording)
	}
}

func TestContextCarriesALoginAndOnlyPersistWritesToIt(t *testing.T) {
	t.Parallel()
	gateway, host := startFleet(t)
	runSDK(t, gateway, host, "contexts")
}

func TestNextSessionOnAnyNodeHasTheCookiesOfOneThatJustClosed(t *testing.T) {
	t.Parallel()
	redis := "--redis=" + testenv.StartRedis(t).URL()
	runSDK(t, harness.StartNode(t, redis), harness.StartNode(t, redis), "succession")
}

func TestSDKShowsEachRefusalByNameAndDoesNotRetry(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--token="+key)
	runSDK(t, node, node, "refusals")
}

func TestLiveViewKeepsItsPlaceInTheQueueOrSaysWhyItHasNone(t *testing.T) {
	t.Parallel()
	gateway, host := startFleet(t, "--max-queue=1", "--queue-timeout=10m")
	runSDK(t, host, gateway, "crowd", harness.StartBareChrome(t, harness.HeadlessShell(t)))
}

func TestLiveViewWorksInAFrameWithNoAccessToken(t *testing.T) {
	t.Parallel()
	gateway, host := startFleet(t)
	runSDK(t, host, gateway, "view", harness.StartBareChrome(t, harness.HeadlessShell(t)))
}
