//go:build realtools

package tools

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestStagehandLaunchesByBrowserbasesAPI(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	site.HandleFunc("/button", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!DOCTYPE html><button onclick="document.title = 'Clicked'">Go</button>`)
	})
	node := harness.StartNode(t, "--token=0123456789abcdef", "--chrome="+harness.FullChrome(t),
		"--egress=public", "--egress-allow="+strings.TrimPrefix(site.URL, "http://"), "--egress-deny=*.com",
		"--extension=stagehand="+harness.Path("e2e/tools/node_modules/@browserbasehq/stagehand/dist/extension"))
	cmd := exec.Command(harness.Path(".tools/nodejs/bin/node"), harness.Path("e2e/tools/stagehand-browserbase.mjs"), "http://"+node.Addr, node.Token, site.URL+"/button")
	cmd.Env = []string{"PATH=" + os.Getenv("PATH")}
	agent := harness.Start(t, cmd)
	agent.ExpectLine("Clicked")
	if code := agent.Wait(); code != 0 { // it logs to standard error
		t.Errorf("Stagehand exited with %d", code)
	}
	if list := node.Get("/v1/sessions?status=COMPLETED"); !strings.Contains(list, `"stagehand":"true"`) {
		t.Errorf("the completed sessions are %s", list)
	}

	refusal := harness.Do(t, node.Request(http.MethodPost, "/v1/sessions", strings.NewReader(`{"extensionId": "other"}`)))
	if refusal.Status != http.StatusBadRequest || !strings.Contains(refusal.Body, "extensionId") {
		t.Errorf("an extension that no node has got %d %s", refusal.Status, refusal.Body)
	}
}
