package extensions

import (
	"fmt"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

const makeOffscreen = `chrome.offscreen.createDocument({url: "page.html", reasons: ["BLOBS"], justification: "test"}).then(() => "made")`

// expectOwnSession has the worker dial address and open a page there, which the client must then see.
func (p *probe) expectOwnSession(address, mark string) {
	p.t.Helper()
	if got := p.eval(fmt.Sprintf("dial(%q)", address)); got != "open" {
		p.t.Fatalf("the worker's socket to %s: %s", address, got)
	}
	p.expect(fmt.Sprintf(`send("Target.createTarget", {url: "about:blank#%s"})`, mark), "targetId")
	harness.Eventually(p.t, func() error {
		if pages := p.PageURLs(); !slices.Contains(pages, "about:blank#"+mark) {
			return fmt.Errorf("the client has the pages %v", pages)
		}
		return nil
	})
}

// pageDials reports whether a web page of the session gets a socket.
func pageDials(page *harness.Page, address string) string {
	return page.Eval(fmt.Sprintf(`new Promise(done => Object.assign(new WebSocket(%q), {onopen: () => done("open"), onerror: () => done("failed")}))`, address))
}

func TestWorkersReachTheirOwnSessionsThroughAMixedFleet(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	common := []string{"--redis=" + testenv.StartRedis(t).URL(), "--token=0123456789abcdef", "--max-sessions=2", "--max-pages=8",
		"--egress=public", "--egress-allow=" + addressOf(site)}
	without := harness.StartNode(t, append(common, "--capacity=2")...)
	host := harness.StartNode(t, hostFlags(t, "testdata/probe", append(common, "--capacity=2")...)...)
	gateway := harness.StartNode(t, append(common, "--capacity=0")...)
	expectRefusal(t, gateway.URL("extension=other"), "those that nodes have (probe)")

	firstURL, secondURL := gateway.URL("extension=probe"), without.URL("extension=probe", "session=b")
	first, second := connect(t, firstURL), connect(t, secondURL)
	first.expect(makeOffscreen, "made")
	first.expectOwnSession(firstURL, "first")
	second.expectOwnSession(secondURL, "second")
	host.WaitCounts(harness.Counts{Sessions: 2, Pages: 2})

	first.expectOwnSession(gateway.URL("session=b", "join=true"), "still-first") // the address is not what chooses the session
	first.expectOwnSession("ws://browserpool.localhost", "own")
	if pages := strings.Join(second.PageURLs(), " "); strings.Contains(pages, "first") {
		t.Errorf("the second session has the pages %s", pages)
	}
	second.eval(`chrome.tabs.create({url: "about:blank"})`)
	host.WaitCounts(harness.Counts{Sessions: 2, Pages: 5})
	first.expect(`send("Browserpool.createJoinLink")`, "this connection is an extension's")
	first.expect(`send("Extensions.loadUnpacked", {path: "/"})`, "is refused")

	page := first.NewPage(site.URL)
	for _, address := range []string{firstURL, "ws://browserpool.localhost"} {
		expectText(t, pageDials(page, address), "failed")
	}
	if got := len(host.Logs("an extension connected")); got != 4 {
		t.Errorf("%d sockets were taken, want the workers' 4", got)
	}
}

func TestWorkerReachesItsSessionOverTLSAndAfterAResume(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	balancer := httptest.NewUnstartedServer(nil)
	public := balancer.Listener.Addr().String()
	node := harness.StartNode(t, hostFlags(t, "testdata/probe", "--max-sessions=1", "--max-pages=8", "--external-url=https://"+public)...)
	balancer.Config.Handler = httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: node.Addr})
	balancer.StartTLS()
	t.Cleanup(balancer.Close)

	sticky := node.URL("extension=probe", "session=a", "keepAlive=1m", "ignoreCertificateErrors=true")
	p := connect(t, sticky)
	p.expectOwnSession("wss://"+public+"/?extension=probe", "secure")
	expectText(t, pageDials(p.NewPage(site.URL), "wss://"+public), "failed")
	expectText(t, p.NewPage("https://"+public+"/json/version").Eval("document.body.innerText"), "webSocketDebuggerUrl") // the rest still gets there
	p.Close()

	p = connect(t, sticky)
	p.expect(`send("Target.getTargets")`, "about:blank#secure") // its socket has outlasted the first client
	p.expectOwnSession("wss://"+public, "again")
	expectJoinerKeptOut(p, node.URL("session=a", "join=true"), site.URL)
	p.Must("", "Browser.close", nil, nil)
	node.WaitLog("session ended")
	if got := len(node.Logs("an extension connected")); got != 2 {
		t.Errorf("%d sockets were taken, want the worker's 2", got)
	}
}

// expectJoinerKeptOut tries the ways in which a joiner could run code in the extension, whose socket has more rights.
func expectJoinerKeptOut(p *probe, join, site string) {
	t, own := p.t, "chrome-extension://"+p.id+"/page.html"
	p.expect(makeOffscreen, "made")
	joiner := harness.Connect(t, join)
	var holders, joiners struct {
		TargetInfos []struct{ TargetID, URL string }
	}
	page := joiner.NewPage(site)
	expectText(t, joiner.Call("", "Target.createTarget", harness.Params{"url": own}, nil), "a joiner cannot")
	expectText(t, joiner.Call(page.SessionID, "Page.navigate", harness.Params{"url": own}, nil), "a joiner cannot")

	p.eval(fmt.Sprintf("chrome.tabs.query({url: %q}).then(tabs => tabs.map(tab => chrome.tabs.update(tab.id, {url: %q})))", site+"/", own))
	harness.Eventually(t, func() error {
		if got := fmt.Sprint(joiner.Call(page.SessionID, "Runtime.evaluate", harness.Params{"expression": "1"}, nil)); !strings.Contains(got, "a joiner cannot") {
			return fmt.Errorf("in a page that has gone to the extension, a joiner's script gives %q", got)
		}
		return nil
	})
	joiner.Must("", "Target.getTargets", nil, &joiners)
	if strings.Contains(fmt.Sprint(joiners), own) || strings.Contains(fmt.Sprint(joiners), "worker.js") {
		t.Errorf("the joiner sees %v", joiners)
	}
	p.Must("", "Target.getTargets", nil, &holders)
	expectText(t, holders, "worker.js")
	for _, target := range holders.TargetInfos {
		if strings.Contains(target.URL, p.id) {
			expectText(t, joiner.Call("", "Target.attachToTarget", harness.Params{"targetId": target.TargetID, "flatten": true}, nil), "a joiner cannot")
		}
	}
}
