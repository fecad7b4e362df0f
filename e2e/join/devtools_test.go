package join

import (
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

const afterDevTools = "seen 42 200" // the title that inspect.mjs gives the page

// useDevTools goes through three panels in a browser of its own, which stays open until the script's input ends.
func useDevTools(t *testing.T, site *harness.Site, args ...string) *harness.Process {
	t.Helper()
	viewer := harness.StartBareChrome(t, harness.HeadlessShell(t), "--disable-gpu", "--disable-3d-apis")
	script := harness.Start(t, harness.Script("inspect.mjs", append([]string{viewer, site.URL}, args...)...))
	for _, step := range []string{"connected", "opened", "Elements", "Console", "Network", "inspected"} {
		script.ExpectLine(step)
	}
	return script
}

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

	script := useDevTools(t, site, "dashboard", front.URL+"/pool/dashboard#/sessions/ci/job", adminToken)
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
}

func TestNoPageCanReachTheChromeThatServesDevTools(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		node := harness.StartNode(t, "--chrome="+chrome)
		page := harness.Connect(t, node.URL("session=job")).NewPage("about:blank")
		var port string
		harness.Eventually(t, func() error {
			expectAnswer(t, node.Request(http.MethodGet, "/sessions/job/devtools/absent.js", nil), 404, "no file")
			for _, line := range harness.ProcessesUnder(t, node.PID()) {
				if found := regexp.MustCompile(`--remote-debugging-port=(\d+)`).FindStringSubmatch(line); found != nil && !strings.Contains(line, "--type=") {
					if port = found[1]; port == "0" || !strings.Contains(line, "--renderer-cmd-prefix=false") {
						t.Fatalf("this Chrome takes any port, or can have pages: %s", line)
					}
					return nil
				}
			}
			return errors.New("no Chrome has a debugging port")
		})
		if err := page.Navigate("http://127.0.0.1:" + port + "/json/version"); err == nil || !strings.Contains(err.Error(), "ERR_UNSAFE_PORT") {
			t.Errorf("a page that went to port %s got %v", port, err)
		}
	})
}

func TestInspectAsksTheServerOnlyForFilesOfDevTools(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	harness.Connect(t, node.URL("session=job")).NewPage("about:blank")
	forward := httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: node.Addr})
	front := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path = path.Clean(r.URL.Path) // as nginx does
		forward.ServeHTTP(w, r)
	}))
	t.Cleanup(front.Close)
	port := as("", node)
	port.Addr = strings.TrimPrefix(harness.Start(t, exec.Command(harness.Binary(t), "inspect", "job", "--port=0", "--url="+front.URL)).ReadLine(), "http://")
	expectAnswer(t, port.Request(http.MethodGet, "/devtools/browserpool-host.js", nil), 200)
	expectAnswer(t, port.Request(http.MethodGet, "/devtools/..%2f..%2f..%2fsessions", nil), 404)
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
	useDevTools(t, site, "direct", listed[0].DevtoolsFrontendURL).Finish()
	page.ExpectTitle(afterDevTools)
	harness.Connect(t, harness.Decode[struct{ WebSocketDebuggerURL string }](t, port.Get("/json/version")).WebSocketDebuggerURL).Must("", "Browser.close", nil, nil)

	made := harness.Decode[struct{ ID string }](t, expectAnswer(t, port.Request(http.MethodPut, "/json/new", nil), 200, "inspector.html"))
	expectAnswer(t, port.Request(http.MethodGet, "/json/close/"+made.ID, nil), 200)

	openInChromeInspect(t, port.Addr, site)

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

// openInChromeInspect starts a Chrome whose chrome://inspect looks only at address, and has that open DevTools on the site.
func openInChromeInspect(t *testing.T, address string, site *harness.Site) {
	t.Helper()
	folder := t.TempDir()
	settings := fmt.Appendf(nil, `{"devtools": {"tcp_discovery_config": [%q], "discover_usb_devices": false}}`, address)
	if err := os.Mkdir(filepath.Join(folder, "Default"), 0o700); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(filepath.Join(folder, "Default", "Preferences"), settings, 0o600); err != nil {
		t.Fatal(err)
	}
	// The harness names a folder of its own, and ends with a URL. Chrome takes the last folder before that.
	chrome, script := filepath.Join(t.TempDir(), "chrome"), "#!/usr/bin/env bash\nexec %q \"${@:1:$#-1}\" --user-data-dir=%q about:blank\n"
	if err := os.WriteFile(chrome, fmt.Appendf(nil, script, harness.FullChrome(t), folder), 0o700); err != nil {
		t.Fatal(err)
	}
	viewer := harness.Connect(t, harness.StartBareChrome(t, chrome, "--disable-gpu"))
	if _, err := os.Lstat(filepath.Join(folder, "SingletonLock")); err != nil {
		t.Fatalf("Chrome is not on the folder with those settings, and would look at ports that are not the test's: %v", err)
	}
	page := viewer.NewPage("chrome://inspect/#devices")
	const link = `[...document.querySelectorAll("#devices-list .action")].find(action => action.textContent == "inspect")`
	waitValue(t, page, link+` != null`, "true")
	page.Eval(link + `.click(), 0`)
	harness.Eventually(t, func() error { // DevTools takes its title from what the page tells it
		var open struct{ TargetInfos []struct{ Title string } }
		viewer.Must("", "Target.getTargets", nil, &open)
		if titles := fmt.Sprint(open); !strings.Contains(titles, "DevTools - "+strings.TrimPrefix(site.URL, "http://")) {
			return fmt.Errorf("the windows are %s", titles)
		}
		return nil
	})
}

func TestTheTunnelPassesAJoinOn(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	page := harness.Connect(t, node.URL("session=job")).NewPage(harness.StartSite(t).URL)
	tunnel := harness.Start(t, exec.Command(harness.Binary(t), "tunnel", "--port=0", "--url="+node.URL()))
	joiner := harness.Connect(t, tunnel.ReadLine()+"?session=job&join=true")
	joiner.Must(attach(joiner, page), "Runtime.evaluate", harness.Params{"expression": `document.title = "joined"`}, nil)
	joiner.Must("", "Browser.close", nil, nil)
	page.ExpectTitle("joined")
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
