package standin

import (
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestLighthousesCommandHasScoresOrNamesTheCure(t *testing.T) {
	t.Parallel()
	site, node := harness.StartSite(t), harness.StartNode(t, "--chrome="+harness.FullChrome(t))
	audit := func(address string) *harness.Process {
		cmd := exec.Command("node", harness.Path("e2e/clients/node_modules/lighthouse/cli/index.js"), site.URL,
			"--quiet", "--output=json", "--no-enable-error-reporting", "--only-audits=first-contentful-paint", "--disable-full-page-screenshot")
		cmd.Env = append(os.Environ(), "BROWSERPOOL_URL="+address, "CHROME_PATH="+standIn(t))
		return harness.Start(t, cmd)
	}
	free, shared := audit(node.URL("strictFlags=true")), audit(node.URL("mode=shared"))
	free.Finish()
	report := harness.Decode[struct {
		Audits map[string]struct{ NumericValue float64 }
	}](t, free.Stdout())
	if report.Audits["first-contentful-paint"].NumericValue == 0 {
		t.Errorf("the audits are %+v", report.Audits)
	}
	if code, said := shared.Wait(), shared.Stderr(); code == 0 || !strings.Contains(said, "mode=dedicated") {
		t.Errorf("in shared mode it exits with %d and says %q", code, said)
	}
}
