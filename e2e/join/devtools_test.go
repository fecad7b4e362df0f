package join

import (
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os/exec"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

const afterDevTools = "seen 42 200" // the title that inspect.mjs gives the page

func TestTheDashboardOpensDevToolsOnAnotherNodesPage(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	gateway, host := startFleet(t)
	front := httptest.NewServer(http.StripPrefix("/pool", httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: gateway.Addr})))
	t.Cleanup(front.Close)
	holder := harness.Connect(t, as(clientToken, host).URL("session=job"))
	page := holder.NewPage(site.URL)
	emulate(holder, page)
	holder.Must(page.SessionID, "Network.emulateNetworkConditions", harness.Params{"offline": false, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1}, nil)
	before := page.Eval(observe)
	page.Eval(`window.seen = new Set; setInterval(() => seen.add(` + observe + `), 20)`)

	viewer := harness.StartBareChrome(t, harness.HeadlessShell(t))
	script := harness.Start(t, harness.Script("inspect.mjs", viewer, site.URL, "dashboard", front.URL+"/pool/dashboard#/sessions/ci/job", adminToken))
	script.ExpectLine("inspected")
	page.ExpectTitle(afterDevTools)
	if seen := page.Eval(`[...seen].join(" then ")`); seen != before {
		t.Errorf("under DevTools, the page saw %s", seen)
	}
	script.Finish()
	waitValue(t, page, observe, before)

	opened := expectAnswer(t, gateway.Request(http.MethodPost, "/sessions/job/inspect?tenant=ci&page="+page.TargetID, nil), 201)
	folder, _, _ := strings.Cut(harness.Decode[struct{ Path string }](t, opened).Path, "/inspector.html")
	nobody := as("", gateway)
	expectAnswer(t, nobody.Request(http.MethodGet, folder+"/absent.js", nil), 404, "no file")
	expectAnswer(t, nobody.Request(http.MethodGet, folder+"/page/"+page.TargetID, nil), 404, "no file")
	expectAnswer(t, nobody.Request(http.MethodGet, folder+"X/inspector.html", nil), 410)
	for pid, line := range harness.ProcessesUnder(t, host.PID()) {
		if strings.Contains(line, "--remote-debugging-port") && !strings.Contains(line, "--renderer-cmd-prefix=false") {
			t.Errorf("process %d has a debugging port and can have pages: %s", pid, line)
		}
	}
}

func TestInspectOffersASessionOnALocalPort(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	gateway, host := startFleet(t, "--chrome="+harness.FullChrome(t))
	holder := harness.Connect(t, as(clientToken, host).URL("session=job"))
	page := holder.NewPage(site.URL)
	inspect := func(name string) *harness.Process {
		return harness.Start(t, exec.Command(harness.Binary(t), "inspect", name, "--tenant=ci", "--port=0", "--url="+gateway.URL()))
	}
	if absent := inspect("absent"); absent.Wait() != 1 || !strings.Contains(absent.Stderr(), "no session named") {
		t.Errorf("for a session that there is not, it said %q", absent.Stderr())
	}

	command := inspect("job")
	port := as("", gateway)
	port.Addr = strings.TrimPrefix(command.ReadLine(), "http://")
	list := port.Get("/json/list")
	listed := harness.Decode[[]struct{ ID, DevtoolsFrontendURL string }](t, list)
	if len(listed) != 1 || listed[0].ID != page.TargetID || strings.Contains(list, "s3cret") {
		t.Fatalf("the list is %s", list)
	}
	viewer := harness.StartBareChrome(t, harness.HeadlessShell(t))
	harness.Start(t, harness.Script("inspect.mjs", viewer, site.URL, "direct", listed[0].DevtoolsFrontendURL)).Finish()
	page.ExpectTitle(afterDevTools)
	joinWith(t, "puppeteer", "http://"+port.Addr, site)()
	page.ExpectTitle("Hello, puppeteer")

	for _, origin := range []string{site.URL, "null"} {
		fromPage := port.Handshake("/devtools/page/" + page.TargetID)
		fromPage.Header.Set("Origin", origin)
		expectAnswer(t, fromPage, 403)
	}
	rebound := port.Request(http.MethodGet, "/json/list", nil)
	rebound.Host = "site.test"
	expectAnswer(t, rebound, 403)

	holder.Close()
	if command.Wait() != 0 || !strings.Contains(command.Stderr(), "the session has gone") {
		t.Errorf("at the session's end it said %q", command.Stderr())
	}
}

func TestAnUpstreamsDevToolsIsServedIfItHasOne(t *testing.T) {
	t.Parallel()
	chrome, err := url.Parse(harness.StartBareChrome(t, harness.HeadlessShell(t)))
	if err != nil {
		t.Fatal(err)
	}
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: chrome.Host})
	routes := http.NewServeMux()
	routes.Handle("/json/", forward)
	routes.Handle("/devtools/browser/", forward)
	upstream := httptest.NewServer(routes)
	t.Cleanup(upstream.Close)
	node := harness.StartNode(t, "--upstream="+upstream.URL)
	page := harness.Connect(t, node.URL("session=job")).NewPage("about:blank")
	inspect := "/sessions/job/inspect?page=" + page.TargetID
	expectAnswer(t, node.Request(http.MethodPost, inspect, nil), 501, "no_devtools", "browserpool inspect")

	routes.Handle("/devtools/", forward)
	opened := harness.Decode[struct{ Path string }](t, expectAnswer(t, node.Request(http.MethodPost, inspect, nil), 201))
	expectAnswer(t, node.Request(http.MethodGet, opened.Path, nil), 200, "<title>DevTools</title>")
}
