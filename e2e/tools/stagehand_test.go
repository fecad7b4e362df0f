//go:build realtools

package tools

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestTwoStagehandsClickThroughAGateway(t *testing.T) {
	t.Parallel()
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!DOCTYPE html><script>const seen = window.early</script><input>
			<button onclick="document.title = [document.querySelector('input').value, event.isTrusted, seen]">Go</button>`)
	}))
	t.Cleanup(site.Close)
	common := []string{"--redis=" + testenv.StartRedis(t).URL(), "--token=0123456789abcdef", "--max-sessions=2",
		"--egress=public", "--egress-allow=" + site.Listener.Addr().String(), "--egress-deny=*.com"}
	host := harness.StartNode(t, append(common, "--capacity=2", "--chrome="+harness.FullChrome(t),
		"--extension=stagehand="+harness.Path("e2e/tools/node_modules/@browserbasehq/stagehand/dist/extension"))...)
	gateway := harness.StartNode(t, append(common, "--capacity=0")...)

	agents := map[string]*harness.Process{}
	for name, url := range map[string]string{"one": gateway.URL("extension=stagehand"), "two": gateway.URL("extension=stagehand", "session=two", "locale=de", "record=logs")} {
		cmd := exec.Command(harness.Path(".tools/nodejs/bin/node"), harness.Path("e2e/tools/stagehand.mjs"), site.URL, name)
		cmd.Env = []string{"BROWSERPOOL_URL=" + url, "PATH=" + os.Getenv("PATH")} // and no model's or service's key
		agents[name] = harness.Start(t, cmd)
	}
	for name, agent := range agents {
		agent.ExpectLine(strings.Join([]string{name, "true", "set"}, ","))
	}
	host.WaitCounts(harness.Counts{Sessions: 2, Pages: 4}) // each has its new page, and the hidden one by which its worker watches it
	for _, agent := range agents {
		agent.SendLine("")
		agent.ExpectLine("2 pages")
		agent.Finish()
	}
}
