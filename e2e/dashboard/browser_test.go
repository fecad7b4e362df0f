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

func TestAnOperatorWatchesTakesOverAndManagesAFleet(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	gateway, host, _ := startFleet(t)
	front := httptest.NewServer(http.StripPrefix("/pool", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: gateway.Addr})))
	t.Cleanup(front.Close)
	viewer := harness.StartBareChrome(t, harness.HeadlessShell(t))

	harness.Start(t, harness.Script("dashboard.mjs", viewer, site.URL, front.URL+"/pool", adminToken, clientToken, nameOf(host))).Finish()

	if record := gateway.WaitLog("viewer took control"); record.Text("viewer") != "ops" || record.Text("session") != "login" {
		t.Errorf("the takeover was logged as %s", record)
	}
	if strings.Contains(gateway.Stderr()+host.Stderr(), "s3cret") {
		t.Error("an access token is in the log")
	}
}
