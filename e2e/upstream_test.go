package e2e

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestUpstreamGivesPrivateContextsKeepsItsOwnPagesAndIsReconnected(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)

	// A published port, which outlasts the Chromes behind it.
	var behind atomic.Pointer[url.URL]
	startChrome := func() *harness.Conn {
		socket := harness.StartBareChrome(t, harness.HeadlessShell(t))
		address, err := url.Parse(socket)
		if err != nil {
			t.Fatal(err)
		}
		behind.Store(&url.URL{Scheme: "http", Host: address.Host})
		return harness.Connect(t, socket)
	}
	owner := startChrome()
	port := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite:      func(r *httputil.ProxyRequest) { r.SetURL(behind.Load()) },
		ErrorHandler: func(w http.ResponseWriter, _ *http.Request, _ error) { w.WriteHeader(http.StatusBadGateway) },
	})
	t.Cleanup(port.Close)
	own := owner.NewPage(site.URL + "/?own")
	own.Eval(`document.cookie = "user=owner"`)

	_, number, _ := net.SplitHostPort(port.Listener.Addr().String())
	node := harness.StartNode(t, "--upstream=http://localhost:"+number, "--chrome=no-such-chrome")
	var conn *harness.Conn
	for range 2 {
		conn = harness.Connect(t, node.URL())
		page := conn.NewPage(site.URL)
		if cookies, urls := page.Eval("document.cookie"), conn.PageURLs(); cookies != "" || len(urls) != 1 {
			t.Errorf("a new client has the cookies %q and the pages %v", cookies, urls)
		}
		page.Eval(`document.cookie = "user=client"`)
	}
	own.ExpectTitle(harness.SiteTitle)
	owner.NewPage(site.URL).ExpectTitle(harness.SiteTitle)
	if protocol := node.Get("/json/protocol"); !strings.Contains(protocol, `"domains"`) {
		t.Errorf("/json/protocol gave %.100s", protocol)
	}

	if err := owner.Send([]byte(`{"id":1000000,"method":"Browser.close"}`)); err != nil {
		t.Fatal(err)
	}
	t.Log(conn.WaitClosed())
	node.WaitCounts(harness.Counts{})
	waitForReadiness(t, node, http.StatusServiceUnavailable, "cannot reach the Chrome at")

	owner = startChrome()
	waitForReadiness(t, node, http.StatusOK, "")
	harness.Connect(t, node.URL()).NewPage(site.URL).ExpectTitle(harness.SiteTitle)

	// A node that dies leaves none of its clients' pages behind, and takes no others with it.
	node.Signal(os.Kill)
	node.Wait()
	harness.Eventually(t, func() error {
		if urls := owner.PageURLs(); !slices.Equal(urls, []string{"about:blank"}) {
			return fmt.Errorf("the upstream has the pages %v", urls)
		}
		return nil
	})
}

func TestUpstreamAndBrowserLimitsRefuseWhatCannotWork(t *testing.T) {
	t.Parallel()
	tenants := filepath.Join(t.TempDir(), "tenants.yaml")
	if err := os.WriteFile(tenants, []byte("tenants:\n- {name: a, token: token-a}\n- {name: b, token: token-b}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	upstream := "--upstream=" + harness.StartSite(t).URL
	for flag, want := range map[string]string{
		"--config=" + tenants:        "several tenants",
		"--egress=public":            "egress policy",
		"--egress-deny=a.test":       "egress policy",
		"--default-mode=dedicated":   "only shared sessions",
		"--retire-memory=2048":       "with its unit",
		"--max-browser-memory=1,5GB": "with its unit",
	} {
		process := harness.Start(t, harness.ServeCommand(t, upstream, flag))
		if code := process.Wait(); code == 0 || !strings.Contains(process.Stderr(), want) {
			t.Errorf("%s: exit code %d and %q, want a refusal with %q", flag, code, process.Stderr(), want)
		}
	}
}
