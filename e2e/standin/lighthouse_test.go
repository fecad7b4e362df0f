package standin

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestLighthousesCommandHasScoresOrNamesTheCure(t *testing.T) {
	t.Parallel()
	site, node := harness.StartSite(t), harness.StartNode(t, "--chrome="+harness.FullChrome(t))
	audit := func(address string, args ...string) *harness.Process {
		cmd := exec.Command("node", harness.Path("e2e/clients/node_modules/lighthouse/cli/index.js"), site.URL,
			"--quiet", "--output=json", "--no-enable-error-reporting", "--only-audits=first-contentful-paint", "--disable-full-page-screenshot")
		cmd.Args = append(cmd.Args, args...)
		cmd.Env = append(os.Environ(), "BROWSERPOOL_URL="+address, "CHROME_PATH="+standIn(t))
		return harness.Start(t, cmd)
	}
	free := audit(node.URL("strictFlags=true"))
	_, port, _ := strings.Cut(node.Addr, ":")
	inShared := map[string]*harness.Process{
		"the stand-in":      audit(node.URL("mode=shared")),
		"the tunnel's port": audit("", "--port="+tunnelTo(t, node.URL()).socket.Port()),
		"the server's port": audit("", "--port="+port),
	}
	free.Finish()
	report := harness.Decode[struct {
		Audits map[string]struct{ NumericValue float64 }
	}](t, free.Stdout())
	if report.Audits["first-contentful-paint"].NumericValue == 0 {
		t.Errorf("the audits are %+v", report.Audits)
	}
	for way, shared := range inShared {
		if code, said := shared.Wait(), shared.Stderr(); code == 0 || !strings.Contains(said, "mode=dedicated") {
			t.Errorf("in shared mode by %s it exits with %d and says %q", way, code, said)
		}
	}
}

func TestChromeLaunchersLaunchWorksWhereNoChromeIsDedicated(t *testing.T) {
	t.Parallel()
	config := filepath.Join(t.TempDir(), "tenants.yaml")
	write(t, config, "tenants:\n- {name: web, token: web-secret, role: admin, modes: [shared]}\n")
	restricted := harness.StartNode(t, "--config="+config)
	restricted.Token = "web-secret"
	for _, node := range []*harness.Node{restricted, harness.StartNode(t, "--upstream="+harness.StartBareChrome(t, harness.HeadlessShell(t)))} {
		chrome := launch(t, node.URL(), "--user-data-dir="+filepath.Join(t.TempDir(), "lighthouse.XXXXXXX"))
		harness.Connect(t, chrome.socket.String()).NewPage(harness.StartSite(t).URL).ExpectTitle(harness.SiteTitle)
	}
}
