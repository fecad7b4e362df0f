package join

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func send(t *testing.T, conn *harness.Conn, sessionID, method, params string) {
	t.Helper()
	if err := conn.Send(fmt.Appendf(nil, `{"id":-1,"sessionId":%q,"method":%q,"params":%s}`, sessionID, method, params)); err != nil {
		t.Fatal(err)
	}
}

func TestWhatAJoinerSetOrPausedEndsWithIt(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node := harness.StartNode(t)
	holder := harness.Connect(t, node.URL("session=job", "userAgent=Session", "timezone=Europe/Paris"))
	page, other := holder.NewPage(site.URL), holder.NewPage(site.URL)
	emulate(holder, page)

	for way, leave := range map[string]func(*harness.Conn){
		"a dropped socket": (*harness.Conn).Close,
		"Browser.close": func(joiner *harness.Conn) {
			joiner.Must("", "Browser.close", nil, nil)
			if err := joiner.WaitClosed(); !websocket.IsCloseError(err, websocket.CloseNormalClosure) {
				t.Errorf("the joiner's socket ended with %v", err)
			}
		},
	} {
		joiner := harness.Connect(t, joinURL(node, "job"))
		on := attach(joiner, page, "Debugger")
		joiner.Must(on, "Emulation.setDeviceMetricsOverride", harness.Params{"width": 500, "height": 500, "deviceScaleFactor": 1, "mobile": false}, nil)
		joiner.Must(on, "Emulation.setEmulatedMedia", harness.Params{"features": []harness.Params{{"name": "prefers-color-scheme", "value": "light"}}}, nil)
		joiner.Must(on, "Emulation.setUserAgentOverride", harness.Params{"userAgent": "Joiner", "platform": "Atari"}, nil)
		joiner.Must(on, "Emulation.setTimezoneOverride", harness.Params{"timezoneId": "Asia/Dubai"}, nil)
		waitValue(t, page, observe, "500,1,3,false,false,false,Joiner,Atari,4")

		attach(joiner, other, "Fetch")
		other.Eval(`window.fetched = fetch("/hits").then(answer => answer.status), 0`)
		joiner.WaitEvent("Fetch.requestPaused")
		page.Eval(`window.resumed = false; setTimeout(() => { debugger; resumed = true }), 0`)
		joiner.WaitEvent("Debugger.paused")

		leave(joiner)
		t.Log("left by", way)
		waitValue(t, page, "resumed", "true")
		waitValue(t, other, "fetched", "200")
		waitValue(t, page, observe, holdersSettings)
	}
}

func TestAJoinerLeavesNoPageStopped(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	for _, mode := range []string{"shared", "dedicated"} {
		holder := harness.Connect(t, node.URL("session="+mode, "mode="+mode))
		page := holder.NewPage(harness.StartSite(t).URL)
		joiner := harness.Connect(t, joinURL(node, mode))
		on := attach(joiner, page)
		pause := harness.Params{"policy": "pause"}
		if err := joiner.Call(on, "Emulation.setVirtualTimePolicy", pause, nil); err == nil || !strings.Contains(err.Error(), "joiner") {
			t.Fatalf("virtual time on the holder's page: %v", err)
		}
		joiner.Must(joiner.NewPage("about:blank").SessionID, "Emulation.setVirtualTimePolicy", pause, nil)
		for _, release := range []func(){func() { joiner.Must(on, "Runtime.runIfWaitingForDebugger", nil, nil) }, joiner.Close} {
			send(t, joiner, on, "Page.waitForDebugger", `{}`)
			joiner.Must(on, "Runtime.evaluate", harness.Params{"expression": "0"}, nil)
			release()
			page.Eval(`new Promise(fired => setTimeout(fired, 1, 1))`)
		}
		holder.Close()
	}
}

func TestTheHoldersAcceptedSettingsOutlastAJoiner(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	holder := harness.Connect(t, node.URL("session=job"))
	page := holder.NewPage(harness.StartSite(t).URL)
	emulate(holder, page)
	if holder.Call(page.SessionID, "Emulation.setEmulatedMedia", harness.Params{"media": 5}, nil) == nil {
		t.Fatal("Chrome took a number for a media type")
	}
	holder.Must(page.SessionID, "Emulation.setDefaultBackgroundColorOverride", harness.Params{"color": harness.Params{"r": 255, "g": 0, "b": 0}}, nil)
	corner := func() string {
		var shot struct{ Data string }
		holder.Must(page.SessionID, "Page.captureScreenshot", harness.Params{"clip": harness.Params{"x": 0, "y": 0, "width": 2, "height": 2, "scale": 1}}, &shot)
		return shot.Data
	}
	holder.Must(page.SessionID, "Runtime.evaluate", harness.Params{"expression": `document.write(" "), document.close()`}, nil)
	before := corner()

	joiner := harness.Connect(t, joinURL(node, "job"))
	attach(joiner, page, "Runtime")
	joiner.Close()
	waitConnections(t, node, 1)
	waitValue(t, page, observe, holdersSettings)
	if corner() != before {
		t.Error("the page's background has changed")
	}
}

func TestADialogIsTheHoldersToAnswerFirst(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node := harness.StartNode(t)
	holder := harness.Connect(t, node.URL("session=job"))
	page := holder.NewPage(site.URL)
	holder.Must(page.SessionID, "Page.enable", nil, nil)
	confirm := func() (joiner *harness.Conn, on string) {
		joiner = harness.Connect(t, joinURL(node, "job"))
		on = attach(joiner, page, "Page")
		page.Eval(`setTimeout(() => window.answer = confirm("Sure?")), window.answer = "none"`)
		joiner.WaitEvent("Page.javascriptDialogOpening")
		return joiner, on
	}
	accept := func(joiner *harness.Conn) {
		t.Helper()
		holder.Must(page.SessionID, "Page.handleJavaScriptDialog", harness.Params{"accept": true}, nil)
		waitValue(t, page, "answer", "true")
		joiner.Close()
	}

	joiner, on := confirm() // and dismisses it at once, as Playwright does
	send(t, joiner, on, "Page.handleJavaScriptDialog", `{"accept":false}`)
	for range 31 {
		send(t, joiner, on, "Page.handleJavaScriptDialog", `{"accept":false}`)
	}
	if err := joiner.Call(on, "Page.handleJavaScriptDialog", harness.Params{"accept": false}, nil); err == nil || !strings.Contains(err.Error(), "32 commands") {
		t.Errorf("one dismissal too many: %v", err)
	}
	accept(joiner)

	joiner, on = confirm() // and detaches, as chromedp does
	send(t, joiner, "", "Target.detachFromTarget", fmt.Sprintf(`{"sessionId":%q}`, on))
	joiner.Must("", "Browser.getVersion", nil, nil)
	accept(joiner)

	joiner, _ = confirm() // and leaves
	joiner.Close()
	waitConnections(t, node, 1)
	accept(joiner)

	joiner, on = confirm() // and the holder does not answer
	joiner.Must(on, "Page.handleJavaScriptDialog", harness.Params{"accept": false}, nil)
	waitValue(t, page, "answer", "false")
}

func TestAJoinerNeitherHoldsUpNorStartsTheHoldersNewPages(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node := harness.StartNode(t)
	holder := harness.Connect(t, node.URL("session=job"))
	page := holder.NewPage(site.URL)
	waiting := harness.Params{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true}
	joiner := harness.Connect(t, joinURL(node, "job"))
	joiner.Must("", "Target.setAutoAttach", waiting, nil)
	joiner.Must(attach(joiner, page), "Target.setAutoAttach", waiting, nil)

	page.Eval(`new Promise(started => new Worker("data:,postMessage(1)").onmessage = started).then(() => 1)`)
	page.Eval(`new Promise(loaded => open("/").onload = loaded).then(() => 1)`)

	holder.Must("", "Target.setAutoAttach", waiting, nil)
	newest := func(conn *harness.Conn, before int) (sessionID string) {
		harness.Eventually(t, func() error {
			if len(conn.Events("Target.attachedToTarget")) == before {
				return fmt.Errorf("no attachment after the first %d", before)
			}
			return nil
		})
		return harness.Decode[struct{ SessionID string }](t, string(conn.Events("Target.attachedToTarget")[before].Params)).SessionID
	}
	joiner.Must("", "Browser.getVersion", nil, nil)
	holders, joiners := len(holder.Events("Target.attachedToTarget")), len(joiner.Events("Target.attachedToTarget"))
	send(t, holder, page.SessionID, "Runtime.evaluate", `{"expression":"window.popup = open('/'), 0","userGesture":true}`)
	joiner.Must(newest(joiner, joiners), "Runtime.runIfWaitingForDebugger", nil, nil)
	popup := newest(holder, holders)
	holder.Must(popup, "Runtime.evaluate", harness.Params{"expression": "0"}, nil)
	holder.Must(popup, "Fetch.enable", nil, nil)
	holder.Must(popup, "Runtime.runIfWaitingForDebugger", nil, nil)
	if paused := holder.WaitEvent("Fetch.requestPaused"); !strings.Contains(string(paused.Params), `"resourceType":"Document"`) {
		t.Errorf("the holder missed the popup's first request, and got %s", paused.Params)
	}
}

func TestAJoinerThatStopsReadingLosesOnlyItsOwnConnection(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--max-buffered=16MiB")
	page := harness.Connect(t, node.URL("session=job")).NewPage(harness.StartSite(t).URL)
	deaf, _, err := websocket.DefaultDialer.Dial("ws://"+node.Addr+"/devtools/page/"+page.TargetID+"?session=job&join=true", nil) //nolint:bodyclose // a 101 has none
	if err != nil {
		t.Fatal(err)
	}
	defer deaf.Close()
	waitConnections(t, node, 2)
	for id := range 48 {
		command := fmt.Appendf(nil, `{"id":%d,"method":"Runtime.evaluate","params":{"expression":"'x'.repeat(1 << 20)"}}`, id)
		if deaf.WriteMessage(websocket.TextMessage, command) != nil {
			break
		}
	}
	waitConnections(t, node, 1)
	page.ExpectTitle(harness.SiteTitle)
}

func TestAJoinerCannotTakeWhatOutlastsIt(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t)
	holder := harness.Connect(t, node.URL("session=job", "keepAlive=1m"))
	page := holder.NewPage(harness.StartSite(t).URL)
	holder.Close()
	waitConnections(t, node, 0)

	joiner := harness.Connect(t, joinURL(node, "job"))
	for method, params := range map[string]harness.Params{
		"Browser.setDownloadBehavior":         {"behavior": "deny"},
		"Security.setIgnoreCertificateErrors": {"ignore": true},
		"Browserpool.createJoinLink":          nil,
		"Browserpool.beginHandoff":            nil,
	} {
		if err := joiner.Call("", method, params, nil); err == nil || !strings.Contains(err.Error(), "join") {
			t.Errorf("%s from a joiner: %v", method, err)
		}
	}
	own := joiner.NewPage("about:blank")
	joiner.Must("", "Target.detachFromTarget", harness.Params{"sessionId": own.SessionID}, nil)
	own.Close()
	attach(joiner, page)
	joiner.Must("", "Target.closeTarget", harness.Params{"targetId": page.TargetID}, nil)

	expectAnswer(t, node.Request(http.MethodGet, "/sessions", nil), http.StatusOK, `"state":"kept"`)
	expectAnswer(t, node.Request(http.MethodDelete, "/sessions/job", nil), http.StatusNoContent)
	if err := joiner.WaitClosed(); !strings.Contains(err.Error(), "deleted") {
		t.Errorf("the joiner was told %v", err)
	}
}

// A busy renderer learns of an attachment, of its end and of the holder's repeated settings all at once, and takes the end last.
func TestABusyPageKeepsItsSettingsWhenAnAttachmentComesAndGoes(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site := harness.StartSite(t)
		node := harness.StartNode(t, "--chrome="+chrome, "--max-browsers=1")
		holder := harness.Connect(t, node.URL("session=job"))
		page := holder.NewPage(site.URL)
		emulate(holder, page)
		holder.Must(page.SessionID, "Runtime.enable", nil, nil)
		whileBusy := func(visit func()) {
			spins := len(holder.Events("Runtime.consoleAPICalled"))
			page.Eval(`setTimeout(() => { console.log("busy"); for (const end = Date.now() + 1500; Date.now() < end; ); })`)
			harness.Eventually(t, func() error {
				if len(holder.Events("Runtime.consoleAPICalled")) == spins {
					return errors.New("the page is not busy yet")
				}
				return nil
			})
			visit()
			page.Eval(`new Promise((resolve) => setTimeout(resolve))`)
			waitValue(t, page, observe, holdersSettings)
		}
		whileBusy(func() {
			joiner := harness.Connect(t, joinURL(node, "job"))
			joiner.Must("", "Target.attachToTarget", harness.Params{"targetId": page.TargetID, "flatten": true}, nil)
			joiner.Close()
			waitConnections(t, node, 1)
		})
		// The first client of a Chrome to ask for this has us attached to every page in it.
		whileBusy(func() {
			neighbour := harness.Connect(t, node.URL(""))
			neighbour.Must("", "Target.setAutoAttach", harness.Params{"autoAttach": true, "waitForDebuggerOnStart": true, "flatten": true}, nil)
		})
	})
}
