package webdriver

import (
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// tours are the stock clients. Each checks its own work, and labels its session with its name.
var tours = map[string]func(node *harness.Node, site string) *exec.Cmd{
	"selenium-webdriver": func(node *harness.Node, site string) *exec.Cmd {
		return withHub(harness.Script("selenium-tour.mjs", "", site), hubURL(node, "/wd/hub"))
	},
	"Python": func(node *harness.Node, site string) *exec.Cmd {
		return exec.Command(python(), harness.Path("e2e/clients/scripts/selenium_tour.py"), hubURL(node, ""), site)
	},
	"WebdriverIO": func(node *harness.Node, site string) *exec.Cmd {
		return harness.Script("webdriverio-tour.mjs", hubURL(node, ""), site)
	},
}

// python is the one on the PATH if that has Selenium, or else the system's, for which deploy/setup.sh installs it.
func python() string {
	if exec.Command("python3", "-c", "import selenium").Run() == nil {
		return "python3"
	}
	return "/usr/bin/python3"
}

func withHub(cmd *exec.Cmd, url string) *exec.Cmd {
	cmd.Env = append(os.Environ(), "SELENIUM_REMOTE_URL="+url)
	return cmd
}

func expectSuccess(t *testing.T, cmd *exec.Cmd, lastWords string) {
	t.Helper()
	cmd.Env = append(cmd.Environ(), "TMPDIR="+t.TempDir())
	client := harness.Start(t, cmd)
	if code := client.Wait(); code != 0 || !strings.Contains(client.Stdout(), lastWords) {
		t.Fatalf("the exit code is %d; want 0, and %q in the output", code, lastWords)
	}
}

func runTours(t *testing.T, node *harness.Node) {
	site := harness.StartSite(t)
	for name, tour := range tours {
		t.Run(name, func(t *testing.T) {
			expectSuccess(t, tour(as(clientToken, node), site.URL), "toured")
			record := node.FindRecord("label=name:" + name)
			visited := slices.ContainsFunc(record.Timeline, func(n harness.Note) bool { return strings.HasPrefix(n.URL, site.URL) })
			if record.Tenant != "ci" || record.Ending != "client_left" || record.Failed || !visited {
				t.Errorf("the record is %+v", record)
			}
		})
	}
}

func TestStockClientsNeedOnlyTheURL(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, withTenants(t), "--chrome="+harness.FullChrome(t))
	node.Token = adminToken
	runTours(t, node)
}

func TestStockClientsWorkThroughAGateway(t *testing.T) {
	t.Parallel()
	start := startFleet(t)
	gateway, _ := start("--capacity=0"), start("--capacity=2")
	runTours(t, gateway)
}

func TestPlaywrightComesInByOneVariableAndStartsNoDriver(t *testing.T) {
	t.Parallel()
	start := startFleet(t)
	gateway, host := start("--capacity=0"), start("--capacity=2")
	site := harness.StartSite(t)
	site.HandleFunc("/language", func(w http.ResponseWriter, r *http.Request) { fmt.Fprint(w, r.Header.Get("Accept-Language")) })

	expectSuccess(t, withHub(harness.Script("playwright-grid.mjs", "", site.URL), hubURL(as(clientToken, host), "")), harness.SiteTitle)

	suite := withHub(exec.Command(harness.Path("e2e/clients/node_modules/.bin/playwright"), "test"), hubURL(as(clientToken, gateway), "/wd/hub"))
	suite.Dir, suite.Env = harness.Path("e2e/clients/suites/grid"), append(suite.Env, "SITE="+site.URL)
	expectSuccess(t, suite, " 4 passed")

	host.WaitCounts(harness.Counts{})
	if sessions, drivers := len(host.Logs("session started")), len(host.Logs("driver started")); sessions != 2 || drivers != 0 {
		t.Errorf("%d sessions and %d drivers started, want 2 and none", sessions, drivers)
	}
	if record := host.FindRecord("tenant=ci"); len(record.Labels) > 0 || record.Failed || record.Mode != "shared" {
		t.Errorf("Playwright's own flags left the record %+v", record)
	}
}

func TestPlaywrightIsToldTheCureForFilesAndItsDeathEndsTheSession(t *testing.T) {
	t.Parallel()
	start := startFleet(t)
	gateway, host, site := start("--capacity=0"), start("--capacity=2"), harness.StartSite(t)
	site.HandleFunc("/endless", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "application/zip")
		fmt.Fprint(w, strings.Repeat("z", 1<<16))
		<-r.Context().Done()
	})
	short, err := os.MkdirTemp("", "") // Node quotes only the start of a path
	if err != nil {
		t.Fatal(err)
	}
	defer os.RemoveAll(short)
	script := withHub(harness.Script("playwright-grid-files.mjs", "", site.URL, harness.Path("e2e/clients/suites/grid")), hubURL(as(clientToken, gateway), ""))
	script.Env = append(script.Env, "TMPDIR="+short)
	harness.Start(t, script).ExpectLine("refused")
	host.WaitCounts(harness.Counts{})
}
