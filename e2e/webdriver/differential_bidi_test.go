package webdriver

import (
	"fmt"
	"os"
	"regexp"
	"strings"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// A bidiScenario works in the session's first page.
type bidiScenario struct {
	*scenario
	conn *rawBiDi
	page string
}

func (s *scenario) bidirectional() {
	b := &bidiScenario{scenario: s, conn: s.dialBiDi(), page: s.must("GET /window", "").text("")}
	b.conn.must("session.subscribe", `{"events":["browsingContext","log","network","script.message"]}`)
	for _, part := range []func(){b.contexts, b.userContexts, b.realms, b.preloads, b.network, b.storage, b.input, b.prompts, b.capture} {
		b.open(b.page, b.home)
		b.conn.unread = nil
		part()
	}
	b.see("unknown command", b.conn.try("no.such", "{}"))
	b.see("no such frame", b.conn.try("browsingContext.reload", `{"context":"none"}`))
	b.note("session not created", failureOf(b.conn.try("session.new", `{"capabilities":{}}`)))
}

func (b *bidiScenario) open(context, url string) rawAnswer {
	b.t.Helper()
	return b.conn.must("browsingContext.navigate", `{"context":%q,"url":%q,"wait":"complete"}`, context, url)
}

func (b *bidiScenario) start(context, expression string) func() rawAnswer {
	b.t.Helper()
	return b.conn.send("script.evaluate", `{"expression":%q,"target":{"context":%q},"awaitPromise":true}`, expression, context)
}

func (b *bidiScenario) evaluate(context, expression string) rawAnswer {
	b.t.Helper()
	return b.start(context, expression)()
}

var windowNumber = regexp.MustCompile(`"clientWindow":"\d*"`)

// windowless is an answer without the numbers of its windows, which count the neighbours' too.
func windowless(a rawAnswer) rawAnswer {
	a.Value = windowNumber.ReplaceAll(a.Value, []byte(`"clientWindow":""`))
	return a
}

func (b *bidiScenario) contexts() {
	b.see("/popup.html", b.open(b.page, b.site+"/popup.html"))
	b.see("/popup.html", b.conn.event("browsingContext.load", "/popup.html"))
	b.conn.must("browsingContext.traverseHistory", `{"context":%q,"delta":-1}`, b.page)
	b.see("/differential/", b.conn.event("browsingContext.navigationCommitted", "/differential/"))
	b.see("/differential/", b.open(b.page, b.home))
	b.evaluate(b.page, fmt.Sprintf("addFrame(%q).then(() => {})", b.otherSite))
	tree := b.until(b.otherSite, func() rawAnswer { return windowless(b.conn.try("browsingContext.getTree", "{}")) })
	b.see(b.otherSite, b.evaluate(tree.text("contexts.0.children.0.context"), "location.origin"))
	b.see(`"localName":"a"`, b.conn.try("browsingContext.locateNodes", `{"context":%q,"locator":{"type":"css","value":"#link"}}`, b.page))

	for _, kind := range []string{"tab", "window"} {
		made := b.conn.must("browsingContext.create", `{"type":%q}`, kind).text("context")
		b.see(`"userContext":"default"`, windowless(b.conn.event("browsingContext.contextCreated", made)))
		b.see(`["*","*"]`, b.try("GET /window/handles", ""))
		b.conn.must("browsingContext.activate", `{"context":%q}`, made)
		b.conn.must("browsingContext.close", `{"context":%q}`, made)
		b.see("about:blank", windowless(b.conn.event("browsingContext.contextDestroyed", made)))
	}
	b.evaluate(b.page, "void open('/popup.html?opened')")
	popup := b.see("?opened", b.conn.event("browsingContext.load", "?opened")).text("context")
	b.note("true", b.conn.must("browsingContext.getTree", `{"root":%q}`, popup).text("contexts.0.originalOpener") == b.page)
	b.conn.must("browsingContext.close", `{"context":%q}`, popup)
	b.note("1", strings.Count(b.conn.must("browser.getClientWindows", "{}").String(), `"clientWindow"`))
}

func (b *bidiScenario) userContexts() {
	b.see(`{"userContexts":[{"userContext":"default"}]}`, b.conn.try("browser.getUserContexts", "{}"))
	user := b.conn.must("browser.createUserContext", `{"acceptInsecureCerts":true}`).text("userContext")
	b.see(`[{"userContext":"default"},{"userContext":"*"}]`, b.conn.try("browser.getUserContexts", "{}"))
	made := b.conn.must("browsingContext.create", `{"type":"tab","userContext":%q}`, user).text("context")
	b.note("true", b.conn.event("browsingContext.contextCreated", made).text("userContext") == user)
	b.open(made, b.home)
	b.see("apart=1", b.evaluate(made, "document.cookie = 'apart=1'; document.cookie"))
	b.see(`"value":""`, b.evaluate(b.page, "document.cookie"))
	b.see(`"apart"`, b.conn.try("storage.getCookies", `{"partition":{"type":"storageKey","userContext":%q}}`, user))
	b.conn.must("permissions.setPermission", `{"descriptor":{"name":"geolocation"},"state":"granted","origin":%q,"userContext":%q}`, b.site, user)
	b.conn.must("emulation.setGeolocationOverride", `{"coordinates":{"latitude":48,"longitude":11},"userContexts":[%q]}`, user)
	b.see(`"value":48`, b.evaluate(made, "new Promise(tell => navigator.geolocation.getCurrentPosition(p => tell(p.coords.latitude), e => tell(e.message)))"))
	b.note("true", b.conn.try("browsingContext.navigate", `{"context":%q,"url":%q,"wait":"complete"}`, made, b.untrusted).Status == 200)
	b.see("ERR_CERT_AUTHORITY_INVALID", b.conn.try("browsingContext.navigate", `{"context":%q,"url":%q,"wait":"complete"}`, b.page, b.untrusted))
	b.conn.must("browser.removeUserContext", `{"userContext":%q}`, user)
	b.conn.event("browsingContext.contextDestroyed", made)
	b.see("no such user context", b.conn.try("browser.removeUserContext", `{"userContext":%q}`, user))
	b.see("no such user context", b.conn.try("browsingContext.create", `{"type":"tab","userContext":%q}`, user))
}

func (b *bidiScenario) realms() {
	b.see(`"type":"map"`, b.evaluate(b.page, "new Map([[1n, new Date(0)], [NaN, /é/u]])"))
	b.see("Error: boom", b.evaluate(b.page, "throw new Error('boom')"))
	b.see(`"value":"undefined 2"`, b.conn.try("script.callFunction", `{"functionDeclaration":"n => typeof heard + ' ' + n","awaitPromise":false,
		"arguments":[{"type":"number","value":2}],"target":{"context":%q,"sandbox":"own"}}`, b.page))
	b.evaluate(b.page, "console.warn('careful', {a: 1}); setTimeout(() => { throw new Error('late') })")
	b.see(`"level":"warn"`, b.conn.event("log.entryAdded", "careful"))
	b.see(`"type":"javascript"`, b.conn.event("log.entryAdded", "late"))
	b.evaluate(b.page, "void (window.worker = new Worker('/worker.js'))")
	worker := b.until("/worker.js", func() rawAnswer { return b.conn.try("script.getRealms", `{"type":"dedicated-worker"}`) })
	b.see("DedicatedWorkerGlobalScope", b.conn.try("script.evaluate", `{"expression":"self.constructor.name","target":{"realm":%s},"awaitPromise":false}`, worker.get("realms.0.realm")))
	b.open(b.page, b.site+"/compare/")
	b.see(`"value":1`, b.evaluate(b.page, "startSharedWorker()"))
	b.see("served", b.evaluate(b.page, "startServiceWorker()"))
	for _, kind := range []string{"shared-worker", "service-worker"} {
		b.until(kind, func() rawAnswer { return b.conn.try("script.getRealms", `{"type":%q}`, kind) })
	}
}

func (b *bidiScenario) preloads() {
	script := b.conn.must("script.addPreloadScript", `{"functionDeclaration":"tell => { window.early = !document.body; tell(location.search) }",
		"arguments":[{"type":"channel","value":{"channel":"news"}}]}`).get("script")
	made := b.conn.must("browsingContext.create", `{"type":"tab"}`).text("context")
	b.open(made, b.home+"?preloaded")
	b.see(`"channel":"news"`, b.conn.event("script.message", "?preloaded"))
	b.see(`"value":true`, b.evaluate(made, "early"))
	b.conn.must("script.removePreloadScript", `{"script":%s}`, script)
	b.open(made, b.home)
	b.see(`"undefined"`, b.evaluate(made, "window.early"))
	b.conn.must("browsingContext.close", `{"context":%q}`, made)
}

func (b *bidiScenario) network() {
	fetch := func(path string) func() rawAnswer {
		return b.start(b.page, fmt.Sprintf("fetch(%q).then(r => r.text(), () => 'failed')", path))
	}
	b.conn.must("network.addDataCollector", `{"dataTypes":["response"],"maxEncodedDataSize":1000}`)
	b.conn.must("network.setCacheBehavior", `{"cacheBehavior":"bypass"}`)
	b.see("echo", fetch("/echo?plain")())
	done := b.conn.event("network.responseCompleted", "?plain")
	b.note("GET 200 text/plain", done.text("request.method"), done.get("response.status"), done.text("response.mimeType"))
	b.see("echo", b.conn.try("network.getData", `{"dataType":"response","request":%s}`, done.get("request.request")))

	intercept := b.conn.must("network.addIntercept", `{"phases":["beforeRequestSent"],"urlPatterns":[{"type":"pattern","pathname":"/echo"}]}`).get("intercept")
	for _, way := range [][3]string{
		{"continueRequest", `,"headers":[{"name":"X-Added","value":{"type":"string","value":"added"}}]`, "echo added"},
		{"provideResponse", `,"statusCode":200,"body":{"type":"string","value":"made up"}`, "made up"},
		{"failRequest", "", "failed"},
	} {
		result := fetch("/echo?" + way[0])
		b.conn.must("network."+way[0], `{"request":%s%s}`, b.conn.event("network.beforeRequestSent", way[0]).get("request.request"), way[1])
		b.see(way[2], result())
	}
	b.note("net::ERR_FAILED", b.conn.event("network.fetchError", "failRequest").text("errorText"))
	b.conn.must("network.removeIntercept", `{"intercept":%s}`, intercept)

	intercept = b.conn.must("network.addIntercept", `{"phases":["authRequired"]}`).get("intercept")
	result := fetch("/private")
	b.conn.must("network.continueWithAuth", `{"request":%s,"action":"provideCredentials","credentials":{"type":"password","username":"ann","password":"x"}}`,
		b.conn.event("network.authRequired", "/private").get("request.request"))
	b.see("hello ann", result())
	b.conn.must("network.removeIntercept", `{"intercept":%s}`, intercept)
}

func (b *bidiScenario) storage() {
	b.see(`"cookies":[]`, b.conn.try("storage.getCookies", "{}"))
	b.see("partitionKey", b.conn.try("storage.setCookie", `{"cookie":{"name":"a","value":{"type":"string","value":"1"},"domain":"127.0.0.1"}}`))
	b.see("a=1", b.evaluate(b.page, "document.cookie"))
	b.see(`"name":"a"`, b.conn.try("storage.getCookies", `{"partition":{"type":"context","context":%q}}`, b.page))
	b.conn.must("storage.deleteCookies", "{}")
	b.see(`"cookies":[]`, b.conn.try("storage.getCookies", "{}"))
}

func (b *bidiScenario) input() {
	b.conn.must("browsingContext.activate", `{"context":%q}`, b.page)
	b.conn.must("input.performActions", `{"context":%q,"actions":[%s]}`, b.page, clickOnPad)
	b.see("pointerdown 210,220,click 210,220", b.evaluate(b.page, "heard.join()"))
	b.evaluate(b.page, "document.querySelector('#name').select()")
	b.conn.must("input.performActions", `{"context":%q,"actions":[%s]}`, b.page, shiftAndA)
	b.conn.must("input.releaseActions", `{"context":%q}`, b.page)
	b.see(`"A"`, b.try("GET "+b.find("#name")+"/property/value", ""))
	chooser := b.evaluate(b.page, "window.chooser = document.body.appendChild(Object.assign(document.createElement('input'), {type: 'file'}))")
	b.conn.must("input.setFiles", `{"context":%q,"element":{"sharedId":%s},"files":[%q]}`, b.page, chooser.get("result.sharedId"), harness.Path("go.mod"))
	b.see("module", b.evaluate(b.page, "chooser.files[0].slice(0, 6).text()"))
}

func (b *bidiScenario) prompts() {
	answer := b.start(b.page, "prompt('Well?', 'no')")
	b.see(`"defaultValue":"no"`, b.conn.event("browsingContext.userPromptOpened", "Well?"))
	b.conn.must("browsingContext.handleUserPrompt", `{"context":%q,"accept":true,"userText":"yes"}`, b.page)
	b.see(`"yes"`, answer())
	b.see(`"accepted":true`, b.conn.event("browsingContext.userPromptClosed", b.page))
}

func (b *bidiScenario) capture() {
	b.conn.must("browsingContext.setViewport", `{"context":%q,"viewport":{"width":500,"height":450},"devicePixelRatio":2}`, b.page)
	b.notePicture("(1000,900) 0 128 0", b.conn.must("browsingContext.captureScreenshot", `{"context":%q}`, b.page).text("data"))
	b.notePDF("1 /MediaBox [0 0 612 792]", b.conn.must("browsingContext.print", `{"context":%q}`, b.page).text("data"))
	b.conn.must("emulation.setTimezoneOverride", `{"timezone":"Asia/Tokyo","contexts":[%q]}`, b.page)
	b.see("Asia/Tokyo", b.evaluate(b.page, "Intl.DateTimeFormat().resolvedOptions().timeZone"))
	folder := b.t.TempDir()
	b.conn.must("browser.setDownloadBehavior", `{"downloadBehavior":{"type":"allowed","destinationFolder":%q}}`, folder)
	b.evaluate(b.page, "void Object.assign(document.createElement('a'), {href: '/report.txt'}).click()")
	b.see(`"suggestedFilename":"report.txt"`, b.conn.event("browsingContext.downloadWillBegin", "report.txt"))
	ended := b.conn.event("browsingContext.downloadEnd", "report.txt")
	content, err := os.ReadFile(ended.text("filepath"))
	b.note("complete /report.txt "+harness.SiteDownload, ended.text("status"), strings.TrimPrefix(ended.text("filepath"), folder), string(content), err)
}
