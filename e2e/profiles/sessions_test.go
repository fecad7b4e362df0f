package profiles

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func targetTypes(conn *harness.Conn) (types []string) {
	var result struct{ TargetInfos []struct{ Type string } }
	conn.Must("", "Target.getTargets", nil, &result)
	for _, target := range result.TargetInfos {
		types = append(types, target.Type)
	}
	return types
}

func waitPages(t *testing.T, conn *harness.Conn, want ...string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := conn.PageURLs(); !slices.Equal(got, want) {
			return fmt.Errorf("pages = %q, want %q", got, want)
		}
		return nil
	})
}

func TestSessionsShareTheLoginAndKeepTheirPages(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site, node := startShop(t), startNode(t, "--chrome="+chrome)
		address := node.URL("profile=shop")
		later := dialLater(t, node.URL("profile=SHOP")) // arrives during the launch
		a := harness.Connect(t, address)
		b, err := later()
		if err != nil {
			t.Fatal(err)
		}
		browser := mustBrowserOf(t, node, "shop")
		if browser.Sessions != 2 {
			t.Fatalf("the profile's browser has %d sessions, want both", browser.Sessions)
		}

		pageA := a.NewPage(site.URL + "/in")
		pageB := b.NewPage(site.URL + "/who")
		if got := pageB.Eval("document.body.innerText"); got != loggedIn {
			t.Errorf("the second session knows %q", got)
		}
		if got := pageA.Eval("document.visibilityState"); got != "visible" {
			t.Errorf("beside its neighbour's, a page is %s", got)
		}
		pageA.Eval(`open("/popup.html", "_blank", "noopener"); 0`)
		waitPages(t, a, site.URL+"/in", site.URL+"/popup.html")
		waitPages(t, b, site.URL+"/who")
		if b.Call("", "Target.attachToTarget", harness.Params{"targetId": pageA.TargetID, "flatten": true}, nil) == nil {
			t.Error("a session attached to its neighbour's page")
		}
		node.WaitCounts(harness.Counts{Sessions: 2, Pages: 3})

		pageA.Eval(`navigator.serviceWorker.register("/worker.js").then(() => navigator.serviceWorker.ready).then(() => 0)`)
		for _, conn := range []*harness.Conn{a, b} {
			if types := targetTypes(conn); !slices.Contains(types, "service_worker") {
				t.Errorf("a session sees %q, and no service worker", types)
			}
		}

		// A page that holds a lock shows, to the others, that it is still open.
		pageA.Eval(`new Promise(held => navigator.locks.request("page", () => { held(0); return new Promise(() => {}) }))`)
		a.Must("", "Browser.close", nil, nil)
		pageB.Eval(`navigator.locks.request("page", () => 0)`)
		b.Close()
		waitState(t, node, "shop", "open", 0)

		site.expect(t, address, loggedIn)
		if again := mustBrowserOf(t, node, "shop"); again.PID != browser.PID {
			t.Error("a second use launched another browser")
		}
		site.expect(t, node.URL("profile=other"), loggedOut)
		site.expect(t, node.URL(), loggedOut)
	})
}

func TestFramesWorkersAndNewTabsBelongToTheirPagesSession(t *testing.T) {
	t.Parallel()
	site, node := harness.StartSite(t), startNode(t, "--chrome="+harness.FullChrome(t))
	owner, neighbour := harness.Connect(t, node.URL("profile=shop")), harness.Connect(t, node.URL("profile=shop", "initialPage=false"))
	page := owner.NewPage(site.URL + "/")
	owner.Must(page.SessionID, "Target.setAutoAttach", harness.Params{"autoAttach": true, "waitForDebuggerOnStart": false, "flatten": true}, nil)
	page.Eval(`startWorker()`)
	page.Eval(fmt.Sprintf(`document.body.innerHTML = '<a href="/popup.html" style="display: block; height: 99px"></a><iframe src=%q></iframe>';
		new Promise(loaded => document.querySelector("iframe").onload = () => requestAnimationFrame(() => loaded(0)))`, strings.Replace(site.URL, "127.0.0.1", "localhost", 1)))
	for _, kind := range []string{"mousePressed", "mouseReleased"} {
		owner.Must(page.SessionID, "Input.dispatchMouseEvent", harness.Params{"type": kind, "x": 50, "y": 50, "button": "middle", "clickCount": 1}, nil)
	}
	waitPages(t, owner, site.URL+"/", site.URL+"/popup.html")
	var attached string
	for _, event := range owner.Events("Target.attachedToTarget") {
		attached += string(event.Params)
	}
	for _, kind := range []string{"worker", "iframe"} {
		if !slices.Contains(targetTypes(owner), kind) || !strings.Contains(attached, `"type":"`+kind+`"`) {
			t.Errorf("the session lacks its %s: it sees %q", kind, targetTypes(owner))
		}
	}
	if types := targetTypes(neighbour); len(types) > 0 {
		t.Errorf("its neighbour sees %q", types)
	}
}

func TestJarOverridesTheProfileAndTheProfileFillsItsGaps(t *testing.T) {
	t.Parallel()
	site, node := startShop(t), startNode(t)
	site.visit(t, node.URL("profile=shop"), "/in")
	conn := harness.Connect(t, node.URL("cookies=team"))
	conn.NewPage(site.URL).Eval(`document.cookie = "kept=2"`)
	conn.Close()
	node.WaitCounts(harness.Counts{})
	site.expect(t, node.URL("profile=shop", "cookies=team"), "kept=2; visit=1|cart")

	// A session that follows at once must not load the jar over the last one's change.
	for i := range 10 {
		conn = harness.Connect(t, node.URL("profile=shop", "cookies=team", "initialPage=false"))
		var got struct {
			Cookies []struct{ Name, Value string }
		}
		conn.Must("", "Storage.getCookies", nil, &got)
		if !slices.Contains(got.Cookies, struct{ Name, Value string }{"kept", fmt.Sprint(2 + i)}) {
			t.Fatalf("session %d has %v", i, got.Cookies)
		}
		conn.Must("", "Storage.setCookies", harness.Params{"cookies": []harness.Params{{"name": "kept", "value": fmt.Sprint(3 + i), "url": site.URL}}}, nil)
		conn.Close()
	}
}

func TestStockClientsWorkSideBySideOnAProfile(t *testing.T) {
	t.Parallel()
	site, node := harness.StartSite(t), startNode(t)
	var visitors []*harness.Process
	for _, client := range []harness.Client{harness.Puppeteer, harness.Playwright, harness.Chromedp} {
		visitors = append(visitors, client.Visit(t, node.URL("profile=shop"), site))
	}
	for _, visitor := range visitors {
		harness.ExpectConnected(visitor)
		visitor.Finish()
	}
}

func TestLoginSurvivesIdleCloseAndRestart(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site, node := startShop(t), startNode(t, "--chrome="+chrome, "--idle-profile-ttl=0")
		restart := func() { node = startNode(t, "--chrome="+chrome, "--data-dir="+node.DataDir) }
		site.visit(t, node.URL("profile=shop"), "/in")
		waitState(t, node, "shop", "closed", 0)
		site.expect(t, node.URL("profile=shop"), loggedIn)

		// Chrome has yet to write this logout down when the node is killed.
		conn := harness.Connect(t, node.URL("profile=shop"))
		conn.NewPage(site.URL + "/who")
		site.visit(t, node.URL("profile=shop"), "/out")
		waitState(t, node, "shop", "open", 1)
		processes := harness.ProcessesUnder(t, node.PID())
		node.Signal(syscall.SIGKILL)
		node.Wait()
		processes.WaitGone(t)
		folders, _ := filepath.Glob(filepath.Join(node.DataDir, "profiles", "v1", "*", "shop"))
		if len(folders) != 1 {
			t.Fatalf("the profile's folders are %q", folders)
		}
		lock := filepath.Join(folders[0], "SingletonLock")
		_ = os.Remove(lock) // the headless shell makes none
		if err := os.Symlink("another-host-12345", lock); err != nil {
			t.Fatal(err)
		}
		restart()
		node.WaitLog("removed what a dead node left")
		if got := site.visit(t, node.URL("profile=shop"), "/who"); !strings.HasPrefix(got, "|") {
			t.Fatalf("after a logout and a crash, the shop knows %q", got)
		}

		// This time the profile's Chrome is still warm when the node stops.
		site.visit(t, node.URL("profile=shop"), "/in")
		node.Signal(os.Interrupt)
		node.Wait()
		restart()
		site.expect(t, node.URL("profile=shop"), loggedIn)
	})
}

func TestDeadWedgedOrRetiredBrowserIsReplaced(t *testing.T) {
	t.Parallel()
	site, node := startShop(t), startNode(t)
	address := node.URL("profile=shop")
	site.visit(t, address, "/in")
	for _, spoil := range []func(harness.BrowserStatus){
		func(b harness.BrowserStatus) { harness.Do(t, node.Request(http.MethodDelete, "/browsers/"+b.ID, nil)) },
		func(b harness.BrowserStatus) { node.SignalBrowser(b, syscall.SIGKILL) },
		func(b harness.BrowserStatus) { node.SignalBrowser(b, syscall.SIGSTOP) },
	} {
		waitState(t, node, "shop", "open", 0)
		old := mustBrowserOf(t, node, "shop")
		spoil(old)
		site.expect(t, address, loggedIn)
		if mustBrowserOf(t, node, "shop").PID == old.PID {
			t.Fatal("the browser was not replaced")
		}
	}
}

func TestIdleProfileMakesRoomForAnother(t *testing.T) {
	t.Parallel()
	site, node := startShop(t), startNode(t, "--capacity=1")
	site.visit(t, node.URL("profile=shop"), "/in")
	site.expect(t, node.URL("profile=other"), loggedOut)
	waitState(t, node, "shop", "closed", 0)
	site.expect(t, node.URL("profile=shop"), loggedIn)
}

func TestCaptureBesideASessionKeepsItsOwnPolicy(t *testing.T) {
	t.Parallel()
	site, private := startShop(t), startShop(t)
	node := startNode(t, "--capture-egress="+strings.TrimPrefix(site.URL, "http://"))
	capture := func(url string) harness.Response {
		body, _ := json.Marshal(map[string]string{"url": url})
		request := node.Request(http.MethodPost, "/content?profile=shop", strings.NewReader(string(body)))
		request.Header.Set("Content-Type", "application/json")
		return harness.Do(t, request)
	}
	person := harness.Connect(t, node.URL("profile=shop"))
	person.NewPage(site.URL + "/in")
	page := person.NewPage(private.URL + "/who") // which leaves a connection open

	if got := capture(site.URL + "/who"); got.Status != http.StatusOK || !strings.Contains(got.Body, ">"+loggedIn) {
		t.Errorf("a capture on the profile got %d %s", got.Status, got.Body)
	}
	if got := capture(private.URL + "/in"); got.Status != http.StatusForbidden || private.Hits("/in") > 0 {
		t.Errorf("a capture of a private site got %d %s", got.Status, got.Body)
	}
	waitState(t, node, "shop", "open", 1)
	if got := page.Eval(`fetch("/cacheable").then(r => r.text())`); got != "cacheable" {
		t.Errorf("after the captures, the session got %q", got)
	}
}

func TestOnlyTrueConflictsAreRefused(t *testing.T) {
	t.Parallel()
	site, node := startShop(t), startNode(t)
	upstream := "proxy=" + strings.TrimPrefix(site.URL, "http://")
	first := harness.Connect(t, node.URL("profile=shop", "cookies=one"))
	other := harness.Connect(t, node.URL("profile=shop", "userAgent=Other"))
	if got := other.NewPage(site.URL).Eval("navigator.userAgent"); got != "Other" {
		t.Errorf("the session's user agent is %q", got)
	}
	if got := first.NewPage(site.URL).Eval("navigator.userAgent"); got == "Other" {
		t.Error("a session has its neighbour's user agent")
	}
	expectRefusal(t, node.Handshake("/?profile=shop&"+upstream), http.StatusConflict, "profile_conflict")
	expectRefusal(t, node.Handshake("/?profile=shop&cookies=two"), http.StatusConflict, "profile_conflict")
	first.Close()
	other.Close()
	node.WaitCounts(harness.Counts{})
	harness.Connect(t, node.URL("profile=shop", "cookies=two", upstream))
	harness.Connect(t, node.URL("profile=shop", upstream))
	expectRefusal(t, node.Handshake("/?profile=shop"), http.StatusConflict, "profile_conflict")

	for _, query := range []string{"profile=..", "profile=..%2Fup", "profile=a%2Fb", "profile=.hidden", "profile=a%00", "profile=" + strings.Repeat("a", 65), "profile=shop&mode=dedicated"} {
		expectRefusal(t, node.Handshake("/?"+query), http.StatusBadRequest, "bad_option")
	}
	expectRefusal(t, node.Request(http.MethodDelete, "/profiles/..%2F..%2Fscratch", nil), http.StatusBadRequest, "bad_option")
}
