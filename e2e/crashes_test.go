package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

type sessionUse struct {
	Name, Mode, Browser, URL, Title string
	MemoryBytes                     int64
	CPUSeconds                      float64
}

// waitForUse waits until /sessions, by name, passes the check.
func waitForUse(t testing.TB, node *harness.Node, check func(map[string]sessionUse) bool) (byName map[string]sessionUse) {
	t.Helper()
	harness.Eventually(t, func() error {
		var list struct{ Sessions []sessionUse }
		if err := json.Unmarshal([]byte(node.Get("/sessions")), &list); err != nil {
			return err
		}
		byName = map[string]sessionUse{}
		for _, session := range list.Sessions {
			byName[session.Name] = session
		}
		if !check(byName) {
			return fmt.Errorf("sessions are %+v", byName)
		}
		return nil
	})
	return byName
}

// start runs a script that may never return.
func start(t testing.TB, conn *harness.Conn, page *harness.Page, script string) {
	t.Helper()
	command := fmt.Appendf(nil, `{"id":2000000000,"sessionId":%q,"method":"Runtime.evaluate","params":{"expression":%q}}`, page.SessionID, script)
	if err := conn.Send(command); err != nil {
		t.Fatal(err)
	}
}

// browserOf returns the browser that a session of the fleet's one node is in.
func browserOf(t *testing.T, node *harness.Node, name string) harness.BrowserStatus {
	t.Helper()
	id := waitForUse(t, node, func(use map[string]sessionUse) bool { return use[name].Browser != "" })[name].Browser
	for _, browser := range node.Status().Browsers {
		if browser.ID == id {
			return browser
		}
	}
	t.Fatalf("/status has no browser %s", id)
	return harness.BrowserStatus{}
}

func TestAnExclusiveChromeIsReusedWithNothingLeftInIt(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node := harness.StartNode(t)
	first := harness.Connect(t, node.URL("mode=exclusive", "session=first"))
	first.NewPage(site.URL + "/login").Eval(`localStorage.left = "behind"`)
	if err := first.Call("", "Browser.crash", nil, nil); err == nil || !strings.Contains(err.Error(), "refused") {
		t.Errorf("a command that shared mode refuses: %v", err)
	}
	second := harness.Connect(t, node.URL("mode=exclusive", "session=second")).NewPage(site.URL)
	harness.Connect(t, node.URL("session=shared"))
	reused := browserOf(t, node, "first")
	if a, b := browserOf(t, node, "second"), browserOf(t, node, "shared"); reused.Sessions+a.Sessions+b.Sessions != 3 {
		t.Fatalf("the sessions are in %+v, %+v and %+v", reused, a, b)
	}
	first.Close()
	node.WaitCounts(harness.Counts{Sessions: 2, Pages: 2})

	third := harness.Connect(t, node.URL("mode=exclusive", "session=third"))
	if left := third.NewPage(site.URL).Eval("document.cookie + localStorage.length"); left != "0" || browserOf(t, node, "third").PID != reused.PID {
		t.Errorf("the next session finds %q in %+v, want nothing in %+v", left, browserOf(t, node, "third"), reused)
	}
	node.SignalBrowser(reused, syscall.SIGKILL)
	_ = third.WaitClosed()
	second.ExpectTitle(harness.SiteTitle)
}

func TestACrashNamesItsCauseAndATenantThatKeepsCrashingIsIsolated(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node, _ := startWithTenants(t, "- {name: careless, token: careless-s3cret, modes: [shared]}\n", "--max-browsers=1")
	careless := asTenant(node, "careless")

	for crash := range 3 {
		var witness *harness.Conn
		if crash == 0 {
			witness = harness.Connect(t, node.URL("session=witness"))
		}
		conn := harness.Connect(t, careless.URL("session=culprit"))
		page := conn.NewPage(site.URL + "/?confidential=content")
		page.Eval(`console.error("confidential\n[1:1:FATAL:confidential.cc:1] content"); 0`)
		conn.Must(page.SessionID, "Page.enable", nil, nil)
		start(t, conn, page, "alert()") // so that the next command stays unanswered
		conn.WaitEvent("Page.javascriptDialogOpening")
		if err := conn.Send(fmt.Appendf(nil, `{"id":2000000001,"sessionId":%q,"method":"DOM.getDocument"}`, page.SessionID)); err != nil {
			t.Fatal(err)
		}
		conn.Must("", "Browser.getVersion", nil, nil)
		browser := browserOf(t, node, "culprit")
		node.SignalBrowser(browser, syscall.SIGKILL)
		if closed, want := conn.WaitClosed().Error(), "browser_gone: Chrome "+browser.ID+" died after this session's DOM.getDocument"; !strings.Contains(closed, want) {
			t.Errorf("the client was told %q, want %q", closed, want)
		}
		if witness != nil {
			if closed := witness.WaitClosed().Error(); !strings.Contains(closed, "another session's DOM.getDocument") {
				t.Errorf("the neighbour was told %q", closed)
			}
		}
		node.WaitCounts(harness.Counts{})
	}

	for _, message := range []string{"browser crashed", "session ended"} {
		line := node.WaitLog(message)
		if line.Text("browser") != "b1" || line.Text("tenants") != "careless, ops" || !strings.Contains(line.Text("sessions"), "ops/witness") ||
			!strings.HasPrefix(line.Text("lastCommands"), "DOM.getDocument by careless/culprit (unanswered)") {
			t.Errorf("the log has %v", line)
		}
	}
	if log := node.Stderr(); strings.Contains(log, "confidential") {
		t.Errorf("a page's content is in the log:\n%s", log)
	}
	if own, admins := careless.Get("/dashboard/state"), node.Get("/dashboard/state"); !strings.Contains(own, "careless/culprit") || strings.Contains(own, "witness") || !strings.Contains(admins, "ops/witness") {
		t.Errorf("the tenant's endings are %s\nand the admin's %s", own, admins)
	}

	expectAnswer(t, node.Request(http.MethodGet, "/health", nil), http.StatusServiceUnavailable, "tenant_isolated")
	for _, address := range []string{careless.URL("session=one"), careless.URL("session=two"), node.URL("session=other")} {
		harness.Connect(t, address)
	}
	waitForUse(t, node, func(use map[string]sessionUse) bool {
		return use["one"].Mode == "exclusive" && use["two"].Mode == "exclusive" && use["one"].Browser != use["two"].Browser && use["other"].Mode == "shared"
	})
}

func TestAFailedRenderLogsNothingOfItsPage(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	site.HandleFunc("/cut", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	node := harness.StartNode(t, "--log-level=debug", "--capture-egress=any")
	render := func(body string) *http.Request {
		return node.Request(http.MethodPost, "/content", strings.NewReader(body))
	}
	expectAnswer(t, render(`{"url":"`+site.URL+`/cut"}`), http.StatusBadGateway, "cannot be reached")
	expectAnswer(t, render(`{"html":"a","waitForSelector":{"selector":"#confidential","timeout":100}}`), http.StatusGatewayTimeout, "#confidential")
	harness.Eventually(t, func() error {
		if refusals := node.Logs("request refused"); len(refusals) != 2 {
			return fmt.Errorf("the log has the refusals %v", refusals)
		}
		return nil
	})
	if log := node.Stderr(); strings.Contains(log, "confidential") || strings.Contains(log, "cannot be reached") {
		t.Errorf("the log quotes a page:\n%s", log)
	}
}
