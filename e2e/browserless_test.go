package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestBrowserlessURLsWorkUnchanged(t *testing.T) {
	t.Parallel()
	site, node := harness.StartSite(t), harness.StartNode(t, "--token=secret", "--allow-chrome-arg=--blink-settings")
	upstream, base := startUpstreamProxy(t, "", site.URL), "ws://"+node.Addr

	harness.Puppeteer.Visit(t, base+`/chromium?token=secret&timeout=300000&trackingId=one&launch={"headless":true,"args":["--no-sandbox"]}`, site)
	harness.Playwright.Visit(t, base+"/chrome/?token=secret&trackingId=two&--proxy-server="+upstream.address, site)
	awaitFleetSessions(t, node, fleetSession{Name: "one", State: "running", Node: nameOfNode(node)}, fleetSession{Name: "two", State: "running", Node: nameOfNode(node)})
	upstream.mu.Lock()
	if !slices.Contains(upstream.seen, "GET "+site.URL+"/") {
		t.Errorf("the upstream proxy saw %q", upstream.seen)
	}
	upstream.mu.Unlock()

	touchy := harness.Connect(t, node.URL("--blink-settings=maxTouchPoints=7")).NewPage(site.URL)
	if got := touchy.Eval("String(navigator.maxTouchPoints)"); got != "7" {
		t.Errorf("an allowed launch flag gave %s touch points, want 7", got)
	}
	for path, want := range map[string]string{"/chromium?stealth=true": "stealth", "/?--disable-web-security": "--disable-web-security"} {
		if got := harness.Do(t, node.Handshake(path)); got.Status != http.StatusBadRequest || !strings.Contains(got.Body, want) {
			t.Errorf("%s: got %d %s", path, got.Status, got.Body)
		}
	}
	for _, path := range []string{"/chromium/playwright", "/playwright/firefox", "/"} {
		script := harness.Start(t, harness.Script("playwright-protocol.mjs", base+path+"?token=secret"))
		if script.Wait(); !strings.Contains(script.Stdout(), "connectOverCDP") {
			t.Errorf("%s: Playwright said %q", path, script.Stdout())
		}
	}
	for _, login := range []string{"secret", "sec:ret"} {
		request := node.Request(http.MethodGet, "/active", nil)
		request.Header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(login)))
		if got := harness.Do(t, request); got.Status != http.StatusNoContent {
			t.Errorf("/active as %s: got %d %s", login, got.Status, got.Body)
		}
	}
}

func TestWindowSizeAndCertificateErrorsAreOneSessionsOwn(t *testing.T) {
	t.Parallel()
	site := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<title>secured</title>") }))
	t.Cleanup(site.Close)
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		node := harness.StartNode(t, "--chrome="+chrome, "--max-browsers=1")
		sized := harness.Connect(t, node.URL("windowSize=1111x777", "ignoreCertificateErrors=true"))
		for range 2 {
			page := sized.NewPage(site.URL)
			page.ExpectTitle("secured")
			var window struct{ Bounds struct{ Width, Height int } }
			sized.Must(page.SessionID, "Browser.getWindowForTarget", nil, &window)
			if width := page.Eval("String(innerWidth)"); width != "1111" || window.Bounds.Height != 777 {
				t.Errorf("the page is %s wide in a window of %+v", width, window.Bounds)
			}
		}
		var plain *harness.Page
		for range 3 { // the first two may get pages that were warm already
			plain = harness.Connect(t, node.URL()).NewPage("about:blank")
			if width := plain.Eval("String(innerWidth)"); width == "1111" {
				t.Error("a neighbour has the size too")
			}
		}
		if err := plain.Navigate(site.URL); err == nil || !strings.Contains(err.Error(), "ERR_CERT") {
			t.Errorf("a neighbour got %v", err)
		}
	})
}

func TestPressureAndKillCoverTheFleet(t *testing.T) {
	t.Parallel()
	gateway, _ := startGatewayAndHost(t, "--max-queue=0")
	get := func(path string, header ...string) harness.Response {
		request := gateway.Request(http.MethodGet, path, nil)
		if header != nil {
			request.Header.Set(header[0], header[1])
		}
		return harness.Do(t, request)
	}
	expect := func(got harness.Response, want int) {
		t.Helper()
		if got.Status != want {
			t.Fatalf("got %d %s, want %d", got.Status, got.Body, want)
		}
	}
	expect(get("/pressure", "Accept", "text/plain"), http.StatusOK)
	first, second := harness.Connect(t, gateway.URL("trackingId=first")), harness.Connect(t, gateway.URL())
	expect(harness.Do(t, gateway.Handshake("/")), http.StatusTooManyRequests)
	expect(get("/pressure", "Accept", "text/plain"), http.StatusServiceUnavailable)
	type pressure struct {
		IsAvailable                                                 bool
		Reason                                                      string
		Running, Queued, RecentlyRejected, MaxConcurrent, MaxQueued int
	}
	harness.Eventually(t, func() error {
		var got struct{ Pressure pressure }
		want := pressure{Reason: "full", Running: 2, RecentlyRejected: 1, MaxConcurrent: 2}
		if err := json.Unmarshal([]byte(get("/pressure").Body), &got); err != nil || got.Pressure != want {
			return fmt.Errorf("got %+v, want %+v: %w", got.Pressure, want, err)
		}
		return nil
	})

	expect(get("/kill/all", "Sec-Fetch-Site", "cross-site"), http.StatusForbidden)
	expect(get("/kill/nobody"), http.StatusNotFound)
	expect(get("/kill/first"), http.StatusNoContent)
	expectCloseReason(t, first, "deleted")
	second.NewPage("about:blank")
	expect(get("/kill/all"), http.StatusNoContent)
	expectCloseReason(t, second, "deleted")
}
