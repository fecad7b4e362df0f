package webdriver

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestTwoSessionsOnOneChromeCannotSeeOrTouchEachOther(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		const secret = "hunter2"
		site := startScenarioSite(t)
		node := harness.StartNode(t, "--chrome="+chrome, "--max-browsers=1")
		open := func() (*rawSession, *rawBiDi) {
			s := openRaw(t, "http://"+node.Addr, `"webSocketUrl":true,"goog:loggingPrefs":{"browser":"ALL","performance":"ALL","driver":"ALL"}`)
			s.must("POST /url", `{"url":%q}`, site.URL)
			return s, s.dialBiDi()
		}

		// One session sets up all that could reach later pages, and listens to everything.
		one, oneBiDi := open()
		cdp := func(method, params string) rawAnswer {
			return one.try("POST /goog/cdp/execute", `{"cmd":%q,"params":%s}`, method, params)
		}
		rootCDP := func(method, params string) rawAnswer {
			return oneBiDi.try("goog:cdp.sendCommand", `{"method":%q,"params":%s}`, method, params)
		}
		oneBiDi.must("session.subscribe", `{"events":["browsingContext","log","network","script","goog:cdp"]}`)
		oneBiDi.must("script.addPreloadScript", `{"functionDeclaration":"() => { window.touched = true }"}`)
		oneBiDi.must("network.addIntercept", `{"phases":["beforeRequestSent"],"urlPatterns":[{"type":"pattern","pathname":"/echo"}]}`)
		oneBiDi.must("emulation.setTimezoneOverride", `{"timezone":"Pacific/Chatham","userContexts":["default"]}`)
		one.must("POST /permissions", `{"descriptor":{"name":"geolocation"},"state":"granted"}`)
		cdp("Target.setDiscoverTargets", `{"discover":true,"filter":[{}]}`)

		other, otherBiDi := open()
		other.must("POST /url", `{"url":"%s/?%s"}`, site.URL, secret)
		other.must("POST /cookie", `{"cookie":{"name":"login","value":%q}}`, secret)
		other.run(fmt.Sprintf("console.error(document.title = localStorage.login = %q); return startWorker()", secret))
		page, element := other.must("GET /window", "").text(""), other.find("#name")
		user := otherBiDi.must("browser.createUserContext", "{}").text("userContext")
		realm := otherBiDi.must("script.getRealms", `{"context":%q}`, page).text("realms.0.realm")
		attachment := otherBiDi.must("goog:cdp.getSession", `{"context":%q}`, page).text("session")
		own := func(method string) rawAnswer {
			return other.must("POST /goog/cdp/execute", `{"cmd":%q,"params":{}}`, method)
		}
		context, window := own("Target.getTargetInfo").text("targetInfo.browserContextId"), own("Browser.getWindowForTarget").get("windowId")
		state := func() string {
			return other.run(`return Promise.all([document.title, document.cookie, localStorage.login, window.touched ?? false, outerWidth,
				Intl.DateTimeFormat().resolvedOptions().timeZone == 'Pacific/Chatham', fetch('/echo').then(r => r.status),
				navigator.permissions.query({name: 'geolocation'}).then(p => p.state == 'granted')])`).String()
		}
		before := state()
		if !strings.HasPrefix(before, `200 ["hunter2","login=hunter2","hunter2",false,`) || !strings.HasSuffix(before, ",false,200,false]") {
			t.Fatalf("the other session's page began as %s", before)
		}
		if browser := node.OnlyBrowser(); browser.Sessions != 2 {
			t.Fatalf("the Chrome has %d sessions", browser.Sessions)
		}

		// It looks, with no knowledge of the other.
		seen := []rawAnswer{
			one.must("GET /window/handles", ""), one.must("GET /cookie", ""), one.run("return [document.cookie, localStorage.login]"),
			oneBiDi.must("browsingContext.getTree", "{}"), oneBiDi.must("script.getRealms", "{}"), oneBiDi.must("storage.getCookies", "{}"),
			oneBiDi.must("browser.getUserContexts", "{}"), oneBiDi.must("browser.getClientWindows", "{}"),
		}
		for _, send := range []func(string, string) rawAnswer{cdp, rootCDP} {
			seen = append(seen, send("Target.getTargets", `{"filter":[{}]}`))
			for _, method := range []string{"Target.getBrowserContexts", "Storage.getCookies", "Network.getAllCookies", "SystemInfo.getProcessInfo", "Browser.getHistograms"} {
				seen = append(seen, send(method, "{}"))
			}
		}
		for _, log := range []string{"browser", "performance", "driver"} {
			seen = append(seen, one.must("POST /se/log", `{"type":%q}`, log))
		}
		for _, answer := range append(seen, oneBiDi.unread...) {
			for _, private := range []string{secret, page, user, realm, attachment, context} {
				if private == "" || strings.Contains(answer.String(), private) {
					t.Errorf("%q is in %.600s", private, answer)
				}
			}
		}

		// It is told the other's ids, and tries them.
		ids := strings.NewReplacer("PAGE", page, "USER", user, "REALM", realm, "ATTACHMENT", attachment, "CONTEXT", context, "WINDOW", window)
		wantRefused := func(what string, answer rawAnswer) {
			if answer.Status == http.StatusOK || strings.Contains(answer.String(), secret) {
				t.Errorf("%s: %.600s", what, answer)
			}
		}
		wantRefused("the other's window", one.try("POST /window", `{"handle":%q}`, page))
		wantRefused("the other's element", one.try("POST "+element+"/click", "{}"))
		for line := range strings.Lines(ids.Replace(foreignBiDi)) {
			method, params, _ := strings.Cut(line, " ")
			wantRefused(line, oneBiDi.try(method, "%s", params))
		}
		for line := range strings.Lines(ids.Replace(foreignCDP)) {
			method, params, _ := strings.Cut(line, " ")
			wantRefused("goog/cdp/execute "+line, cdp(method, params))
			wantRefused("goog:cdp.sendCommand "+line, rootCDP(method, params))
		}

		// It clears and closes all that it can.
		one.must("DELETE /cookie", "")
		oneBiDi.must("storage.deleteCookies", "{}")
		one.must("POST /window/rect", `{"width":555,"height":555}`)
		cdp("Network.clearBrowserCookies", "{}")
		cdp("Storage.clearDataForOrigin", fmt.Sprintf(`{"origin":%q,"storageTypes":"all"}`, site.URL))
		cdp("Browser.crash", "{}")
		cdp("Browser.close", "{}")
		one.try("DELETE", "")
		node.WaitLog("session ended")
		if after := state(); after != before {
			t.Errorf("the other session's page was %s, and is now %s", before, after)
		}
		otherBiDi.must("browser.removeUserContext", `{"userContext":%q}`, user)
	})
}

const foreignBiDi = `browsingContext.getTree {"root":"PAGE"}
browsingContext.navigate {"context":"PAGE","url":"about:blank"}
browsingContext.captureScreenshot {"context":"PAGE"}
browsingContext.close {"context":"PAGE"}
browsingContext.create {"type":"tab","referenceContext":"PAGE"}
browsingContext.create {"type":"tab","userContext":"USER"}
browsingContext.create {"type":"tab","userContext":"CONTEXT"}
browser.removeUserContext {"userContext":"USER"}
browser.removeUserContext {"userContext":"CONTEXT"}
browser.setClientWindowState {"clientWindow":"WINDOW","state":"normal","width":555}
script.evaluate {"expression":"document.title","target":{"realm":"REALM"},"awaitPromise":false}
storage.getCookies {"partition":{"type":"storageKey","userContext":"CONTEXT"}}
storage.deleteCookies {"partition":{"type":"storageKey","userContext":"CONTEXT"}}
goog:cdp.sendCommand {"method":"Runtime.evaluate","params":{"expression":"document.title"},"session":"ATTACHMENT"}`

const foreignCDP = `Target.getTargetInfo {"targetId":"PAGE"}
Target.attachToTarget {"targetId":"PAGE","flatten":true}
Target.autoAttachRelated {"targetId":"PAGE","waitForDebuggerOnStart":false}
Target.exposeDevToolsProtocol {"targetId":"PAGE"}
Target.activateTarget {"targetId":"PAGE"}
Target.closeTarget {"targetId":"PAGE"}
Target.detachFromTarget {"sessionId":"ATTACHMENT"}
Target.sendMessageToTarget {"targetId":"PAGE","message":"{}"}
Target.createTarget {"url":"about:blank","browserContextId":"CONTEXT"}
Target.disposeBrowserContext {"browserContextId":"USER"}
Storage.getCookies {"browserContextId":"CONTEXT"}
Storage.clearCookies {"browserContextId":"CONTEXT"}
Browser.grantPermissions {"permissions":["geolocation"],"browserContextId":"CONTEXT"}
Browser.getWindowForTarget {"targetId":"PAGE"}
Browser.setWindowBounds {"windowId":WINDOW,"bounds":{"width":555}}`
