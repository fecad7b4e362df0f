package webdriver

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func waitForStatus(t *testing.T, node *harness.Node, want string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := as("", node).Get("/wd/hub/status"); !strings.Contains(got, want) {
			return fmt.Errorf("the status is %s, want %s", got, want)
		}
		return nil
	})
}

func expectNoDriver(t *testing.T, node *harness.Node) {
	t.Helper()
	waitForStatus(t, node, `{"value":{"ready":false,"message":"no node has a chromedriver`)
	send(t, node, http.MethodPost, "/session", alwaysMatch("")).expectFailure(t, http.StatusNotImplemented, "session not created", "--chromedriver")
}

func TestSessionsGoToTheNodesThatHaveADriver(t *testing.T) {
	t.Parallel()
	start := startFleet(t)
	bare := start("--capacity=4", "--chromedriver=off")
	expectNoDriver(t, bare)
	host := start("--capacity=1")
	waitForStatus(t, bare, `"ready":true`)

	v := begin(t, bare, `"platformName": "any", "browserVersion": "stable"`)
	major, _, _ := strings.Cut(v.Capabilities.BrowserVersion, ".")
	v.expect("navigator.userAgent.includes('Chrome/"+major+".')", "true")
	v.must(http.MethodDelete, "", "")
	v = begin(t, bare, fmt.Sprintf(`"platformName": %q, "browserVersion": %q`, strings.ToUpper(v.Capabilities.PlatformName), major))
	v.open(harness.StartSite(t).URL)
	local := harness.Connect(t, bare.URL())
	local.NewPage("about:blank")
	local.Close()
	if here, there := len(bare.Logs("session started")), len(host.Logs("session started")); here != 1 || there != 2 {
		t.Errorf("the node with no driver hosted %d sessions and the other %d, want 1 and 2", here, there)
	}

	// A drain waits for a socket that it passes on, and the session outlives the node that it came through.
	socket := harness.Connect(t, v.Capabilities.CDP)
	bare.Signal(syscall.SIGTERM)
	waitForStatus(t, bare, "shutting down")
	socket.PageURLs()
	socket.Close()
	bare.Wait()
	v.node = host
	v.expect("document.title", `"Fixture"`)
}

func TestADriverThatDoesNotSuitChromeIsNamed(t *testing.T) {
	t.Parallel()
	driver := filepath.Join(t.TempDir(), "chromedriver")
	if err := os.WriteFile(driver, []byte("#!/bin/sh\necho ChromeDriver 99.0.1.2\n"), 0o700); err != nil {
		t.Fatal(err)
	}
	node := harness.StartNode(t, "--chromedriver="+driver)
	if reason := node.WaitLog("this node hosts no WebDriver sessions").Text("reason"); !strings.Contains(reason, "99.0.1.2") {
		t.Errorf("the reason is %q", reason)
	}
	expectNoDriver(t, node)
}
