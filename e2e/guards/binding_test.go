package guards

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// bindingClient gives a page call(method, params, sessionId), which resolves to the whole reply.
const bindingClient = `{
	const waiting = new Map();
	let id = 0;
	window.order = [];
	cdp.onmessage = text => { const m = JSON.parse(text); if (m.id) { order.push(m.id); waiting.get(m.id)(m); } };
	window.call = (method, params, sessionId) => new Promise(resolve => {
		waiting.set(++id, resolve);
		cdp.send(JSON.stringify({id, method, params, sessionId}));
	});
	window.attach = async targetId => (await call('Target.attachToTarget', {targetId, flatten: true})).result.sessionId;
	'ready'
}`

// hiddenPage opens what chromedriver opens for its mapper.
func (c *client) hiddenPage() *harness.Page {
	page := *c.page
	c.Must("", "Target.createTarget", params{"url": "about:blank", "hidden": true}, &page)
	c.Must("", "Target.attachToTarget", params{"targetId": page.TargetID, "flatten": true}, &page)
	return &page
}

// expose does not wait for the reply, as chromedriver doesn't.
func (c *client) expose(page *harness.Page) *harness.Page {
	c.t.Helper()
	c.post("", "Target.exposeDevToolsProtocol", params{"targetId": page.TargetID})
	page.Eval(bindingClient)
	return page
}

// awaitAttached waits until some connection is attached to a target, or none is.
func (c *client) awaitAttached(target string, want bool) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		var got struct{ TargetInfo struct{ Attached bool } }
		if c.Must("", "Target.getTargetInfo", params{"targetId": target}, &got); got.TargetInfo.Attached != want {
			return fmt.Errorf("attached is %v", !want)
		}
		return nil
	})
}

func expectValue(t *testing.T, page *harness.Page, expression, want string) {
	t.Helper()
	if got := page.Eval(expression); !strings.Contains(got, want) {
		t.Errorf("%s gives %.300q, want %q in it", expression, got, want)
	}
}

func TestExposedProtocolIsOneMoreConnectionOfTheSession(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		node, site := startShared(t, chrome), startSite(t)
		b := newClient(t, node.URL(), site, "bravo")
		for _, option := range []string{"mode=shared", "mode=dedicated", "profile=bound"} {
			a := newClient(t, node.URL(option), site, "alpha")
			page := a.expose(a.hiddenPage())
			if got := page.Eval("call('Target.getTargets')"); !strings.Contains(got, "alpha") || strings.Contains(got, "bravo") {
				t.Errorf("with %s the page lists %s", option, got)
			}
			expectValue(t, page, fmt.Sprintf("call('Target.attachToTarget', {targetId: %q, flatten: true})", b.page.TargetID), "No target with given id")
			expectValue(t, page, "call('Target.createTarget', {url: 'file:///'})", "--allow-host-files")
			expectValue(t, page, "call('Browserpool.createJoinLink')", "wasn't found")
			expectValue(t, page, fmt.Sprintf("call('Target.exposeDevToolsProtocol', {targetId: %q})", a.page.TargetID), "cannot expose")
			expectError(t, "exposing it to a neighbour's page", a.Call("", "Target.exposeDevToolsProtocol", params{"targetId": b.page.TargetID}, nil), "No target")
			a.Close()
		}

		t.Run("text and order", func(t *testing.T) {
			a := newClient(t, node.URL(), site, "alpha")
			page := a.expose(a.hiddenPage())
			expectValue(t, page, fmt.Sprintf(`(async () => {
				const session = await attach(%q), text = 'é"\\日本🙂\u2028</script>'.repeat(100000);
				const echoed = await call('Runtime.evaluate', {expression: JSON.stringify(text)}, session);
				await Promise.all(Array.from({length: 500}, () => call('Runtime.evaluate', {expression: '0'}, session)));
				return [echoed.result.result.value === text, order.length, order.every((id, i) => id === i + 1)];
			})()`, a.page.TargetID), "[true,502,true]")
		})

		t.Run("a joiner's has a joiner's rights, and ends with it", func(t *testing.T) {
			a := newClient(t, node.URL("session=bound"), site, "alpha")
			var idle struct{ TargetID string }
			a.Must("", "Target.createTarget", params{"url": "about:blank"}, &idle)
			j := newClient(t, node.URL("session=bound", "join=true"), site, "joiner")
			page := j.expose(j.page)
			expectValue(t, page, "call('Browser.setDownloadBehavior', {behavior: 'default', eventsEnabled: true})", `"result"`)
			expectValue(t, page, "call('Security.setIgnoreCertificateErrors', {ignore: true})", "a joiner cannot")
			page.Eval(fmt.Sprintf("attach(%q)", idle.TargetID))
			a.awaitAttached(idle.TargetID, true)
			j.Close()
			a.awaitAttached(idle.TargetID, false)
		})

		t.Run("it is for one document", func(t *testing.T) {
			a := newClient(t, node.URL(), site, "alpha")
			var idle struct{ TargetID string }
			a.Must("", "Target.createTarget", params{"url": "about:blank"}, &idle)
			const found = "Object.getOwnPropertyNames(%s).filter(name => name === 'cdp' || /^_[0-9A-F]{32}$/.test(name)).length"
			frame := "new Promise(onload => document.body.append(Object.assign(document.createElement('iframe'), {src: location.href, onload}))).then(e => e.target.contentWindow.eval('0'))"
			page := a.NewPage(a.url())
			page.Eval(frame)
			a.expose(page).Eval(frame)
			expectValue(t, page, "[typeof frames[0].cdp, "+fmt.Sprintf(found, "frames[1]")+"]", `["undefined",0]`)
			// A frame that was there already has Chrome's bare function, whose calls count for nothing.
			expectValue(t, page, `frames[0][Object.getOwnPropertyNames(frames[0]).find(name => /^_[0-9A-F]{32}$/.test(name))]('{"id":77,"method":"Browser.close"}');
				call('Browser.getVersion').then(() => order)`, "[1]")

			page.Eval(fmt.Sprintf("attach(%q).then(() => call('Target.setDiscoverTargets', {discover: true}))", idle.TargetID))
			for _, next := range []string{a.url() + "-next", otherSite(a.url())} {
				if err := page.Navigate(next); err != nil {
					t.Fatal(err)
				}
				expectValue(t, page, "["+fmt.Sprintf(found, "window")+"]", "[0]")
			}
			a.awaitAttached(idle.TargetID, false)

			a.expose(page).Eval(fmt.Sprintf("attach(%q)", idle.TargetID))
			page.Close()
			a.awaitAttached(idle.TargetID, false)
		})
	})
}

func TestExposedProtocolHasLimits(t *testing.T) {
	t.Parallel()
	node, site := startShared(t, harness.HeadlessShell(t), "--max-buffered=16MiB"), startSite(t)
	a, neighbour := newClient(t, node.URL(), site, "alpha"), newClient(t, node.URL(), site, "bravo")
	expose := func(page *harness.Page, name string) error {
		return a.Call("", "Target.exposeDevToolsProtocol", params{"targetId": page.TargetID, "bindingName": name}, nil)
	}
	expectError(t, "a long name", expose(a.page, strings.Repeat("x", 201)), "at most 200")
	var page *harness.Page
	for range 4 {
		page = a.expose(a.NewPage("about:blank"))
	}
	expectError(t, "a fifth binding", expose(a.page, "cdp"), "4 pages")
	page.Close()
	page = a.NewPage("about:blank")
	harness.Eventually(t, func() error { return expose(page, "cdp") })

	// What a page has taken no longer counts against the node's bound, and what it leaves waiting does.
	page.Eval(bindingClient)
	source := a.NewPage(otherSite(a.url()))
	page.Eval(fmt.Sprintf(`attach(%q).then(session => { window.large = () => call('Runtime.evaluate', {expression: "'x'.repeat(1 << 20)"}, session); return 0 })`, source.TargetID))
	page.Eval("(async () => { for (let i = 0; i < 20; i++) await large(); return 0 })()")
	a.post(page.SessionID, "Runtime.evaluate", params{"expression": "for (let i = 0; i < 48; i++) large(); for (;;);"})
	if err := a.WaitClosed(); !strings.Contains(fmt.Sprint(err), "slow_client") {
		t.Errorf("the client of a page that does not read ends with %v", err)
	}
	neighbour.page.ExpectTitle("guards")
}

func TestHiddenPageTakesNoTokenAndIsNotShown(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		node, site := startShared(t, chrome), startSite(t)
		c := newClient(t, node.URL("session=driven", "record=logs,video"), site, "alpha")
		id := c.RecordID()
		c.expose(c.hiddenPage()).Eval("console.log('of the mapper'); document.title = 'mapper'")
		c.page.Eval("console.log('of the test')")
		node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
		c.hiddenPage()
		node.WaitCounts(harness.Counts{Sessions: 1, Pages: 2})

		view, response, err := websocket.DefaultDialer.Dial("ws://"+node.Addr+"/dashboard/sessions/driven/live", nil)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		defer view.Close()
		var update struct {
			Pages *struct{ Open []struct{ URL string } }
		}
		for err = view.SetReadDeadline(time.Now().Add(harness.Patience)); err == nil && update.Pages == nil; {
			err = view.ReadJSON(&update)
		}
		if err != nil || len(update.Pages.Open) != 1 {
			t.Errorf("a live view shows %+v (%v), want one page", update.Pages, err)
		}

		c.Close()
		record := node.WaitRecord(id)
		if slices.ContainsFunc(record.Files, func(f harness.RecordFile) bool { return f.Page > 1 }) ||
			slices.ContainsFunc(record.Timeline, func(n harness.Note) bool { return n.Page > 1 }) {
			t.Errorf("the record has a second page: %+v", record)
		}
		if console := node.Get("/records/" + id + "/files/console.json"); !strings.Contains(console, "of the test") || strings.Contains(console, "mapper") {
			t.Errorf("the record's console is %s", console)
		}
	})
}
