package dashboard

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// behindPrefix returns the address of a reverse proxy that has a node under a path.
func behindPrefix(t *testing.T, node *harness.Node) string {
	front := httptest.NewServer(http.StripPrefix("/pool", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: node.Addr})))
	t.Cleanup(front.Close)
	return front.URL + "/pool"
}

// runScript lets a script take longer than one wait, as long as it keeps printing.
func runScript(t *testing.T, name string, args ...string) {
	t.Helper()
	script := harness.Start(t, harness.Script(name, args...))
	for line := ""; line != "done"; {
		line = script.ReadLine()
	}
	script.Finish()
}

func TestAnOperatorWatchesTakesOverAndManagesAFleet(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	gateway, host, _ := startFleet(t)
	viewer := harness.StartBareChrome(t, harness.HeadlessShell(t))

	runScript(t, "dashboard.mjs", viewer, site.URL, behindPrefix(t, gateway), adminToken, clientToken, nameOf(host))

	if record := gateway.WaitLog("viewer took control"); record.Text("viewer") != "ops" || record.Text("session") != "login" {
		t.Errorf("the takeover was logged as %s", record)
	}
	if strings.Contains(gateway.Stderr()+host.Stderr(), "s3cret") {
		t.Error("an access token is in the log")
	}
}
