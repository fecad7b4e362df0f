package guards

import (
	"strings"
	"time"
)

// A state is something awkward for a page to be doing when a command reaches it, or when it is disposed of.
type state struct {
	name string
	// enter is given the target session of a page or an iframe, and the one that the commands will go to.
	enter func(c *client, frame, target string)
	// lasts is set where a target that has crashed or gone is still what is meant to be tried.
	lasts bool
}

var states = []state{
	{name: "running", enter: func(*client, string, string) {}},
	{name: "crashed", lasts: true, enter: func(c *client, frame, _ string) { c.crash(frame) }},
	{name: "crashing", lasts: true, enter: func(c *client, frame, _ string) { c.post(frame, "Page.crash", nil) }},
	{name: "reviving", enter: func(c *client, frame, _ string) {
		c.crash(frame)
		c.post(frame, "Page.navigate", params{"url": c.site + "/guards/never"})
	}},
	{name: "dialog", enter: func(c *client, frame, _ string) { c.openDialog(frame) }},
	{name: "dialog-navigating", enter: func(c *client, frame, _ string) {
		c.openDialog(frame)
		_, _ = c.within(2*time.Second, c.page.SessionID, "Page.navigate", params{"url": otherSite(c.url())}) // A dialog may hold it up.
	}},
	{name: "dialog-overtaken", enter: func(c *client, frame, _ string) { c.overtakeDialog(frame) }},
	{name: "dialog-orphaned", enter: func(c *client, frame, _ string) {
		c.overtakeDialog(frame)
		time.Sleep(600 * time.Millisecond) // Chrome gives the old document 500 ms to unload.
	}},
	{name: "dialog-crashed", lasts: true, enter: func(c *client, frame, _ string) {
		c.openDialog(frame)
		c.post(c.page.SessionID, "Page.crash", nil)
	}},
	{name: "beforeunload", enter: func(c *client, frame, _ string) {
		c.Must(c.page.SessionID, "Page.enable", nil, nil)
		c.Must(frame, "Runtime.evaluate", params{"expression": "onbeforeunload = e => e.preventDefault()", "userGesture": true}, nil)
		c.post(c.page.SessionID, "Page.navigate", params{"url": otherSite(c.url())})
		c.WaitEvent("Page.javascriptDialogOpening")
	}},
	{name: "navigating", enter: func(c *client, frame, _ string) {
		c.post(frame, "Page.navigate", params{"url": otherSite(c.site) + "/guards/never"})
	}},
	{name: "hopping", enter: func(c *client, frame, _ string) {
		c.post(frame, "Page.navigate", params{"url": c.site + "/guards/hop"})
	}},
	{name: "intercepted", enter: func(c *client, frame, target string) {
		if c.Call(target, "Fetch.enable", params{"patterns": []params{{"urlPattern": "*held"}}}, nil) != nil || target != frame {
			c.Must(frame, "Fetch.enable", nil, nil)
		}
		c.post(frame, "Runtime.evaluate", params{"expression": "fetch('?held')"})
		c.ids["requestId"] = decode[params](c.t, c.WaitEvent("Fetch.requestPaused"))["requestId"]
	}},
	{name: "closing", lasts: true, enter: func(c *client, _, _ string) {
		c.page.Eval("onpagehide = () => { for (const end = Date.now() + 200; Date.now() < end;); }; 0")
		c.post("", "Target.closeTarget", params{"targetId": c.page.TargetID})
	}},
	{name: "downloading", enter: func(c *client, frame, _ string) { c.download(frame, "downloads") }},
	{name: "paused", enter: func(c *client, frame, target string) {
		if c.Call(target, "Debugger.enable", nil, nil) != nil {
			target = frame
			c.Must(target, "Debugger.enable", nil, nil)
		}
		c.post(target, "Runtime.evaluate", params{"expression": "debugger"})
		c.WaitEvent("Debugger.paused")
	}},
	{name: "spinning", enter: func(c *client, frame, target string) {
		c.post(frame, "Runtime.evaluate", params{"expression": "for (;;);"})
		c.post(target, "Runtime.evaluate", params{"expression": "for (;;);"})
	}},
}

func otherSite(address string) string { return strings.Replace(address, "127.0.0.1", "localhost", 1) }

func (c *client) crash(frame string) {
	c.t.Helper()
	c.post(frame, "Page.crash", nil)
	c.WaitEvent("Inspector.targetCrashed")
}

// download has a frame begin a stream of downloads.
func (c *client) download(frame, folder string) {
	c.t.Helper()
	c.Must(c.page.SessionID, "Page.setDownloadBehavior", params{"behavior": "allow", "downloadPath": folder}, nil)
	c.Must(frame, "Runtime.evaluate", params{"userGesture": true, "expression": `for (let i = 0; i < 9; i++)
		Object.assign(document.createElement("a"), {href: URL.createObjectURL(new Blob(["text"])), download: i}).click()`}, nil)
}

func (c *client) openDialog(frame string) {
	c.t.Helper()
	c.Must(c.page.SessionID, "Page.enable", nil, nil)
	c.post(frame, "Runtime.evaluate", params{"expression": "alert()", "userGesture": true})
	c.WaitEvent("Page.javascriptDialogOpening")
}

// overtakeDialog has a dialog open after a navigation has begun, and returns when that is about to commit.
func (c *client) overtakeDialog(frame string) {
	c.t.Helper()
	c.Must(c.page.SessionID, "Page.enable", nil, nil)
	c.Must(c.page.SessionID, "Fetch.enable", params{"patterns": []params{{"urlPattern": "*overtake"}}}, nil)
	// The alert waits for a request, since a page takes no commands during a navigation.
	if frame != c.page.SessionID {
		c.Must(frame, "Fetch.enable", params{"patterns": []params{{"urlPattern": "*overtake"}}}, nil)
	}
	c.Must(frame, "Runtime.evaluate", params{"expression": "fetch('?overtake').catch(() => alert()); 0", "userGesture": true}, nil)
	paused := func(i int) any { return decode[params](c.t, c.awaitEvent("Fetch.requestPaused", i))["requestId"] }
	alert := paused(0)
	navigated := c.start(c.page.SessionID, "Page.navigate", params{"url": otherSite(c.url()) + "-overtake"})
	navigation := paused(1)
	c.Must(frame, "Fetch.failRequest", params{"requestId": alert, "errorReason": "Failed"}, nil)
	c.WaitEvent("Page.javascriptDialogOpening")
	c.Must(c.page.SessionID, "Fetch.continueRequest", params{"requestId": navigation}, nil)
	if err := <-navigated; err != nil {
		c.t.Fatal(err)
	}
}

// An exit is a way to be rid of a page. The client disconnects right after it.
type exit struct {
	name string
	take func(c *client)
}

// exitByDisposal needs a page that is not in the default context.
const exitByDisposal = "disposeBrowserContext"

var exits = []exit{
	{"disconnect", func(*client) {}},
	{"Browser.close", func(c *client) { c.ask("", "Browser.close", nil) }},
	{"closeTarget", func(c *client) { c.ask("", "Target.closeTarget", params{"targetId": c.page.TargetID}) }},
	{"Page.close", func(c *client) { c.ask(c.page.SessionID, "Page.close", nil) }},
	{"Page.disable", func(c *client) { c.ask(c.page.SessionID, "Page.disable", nil) }},
	{"detachFromTarget", func(c *client) { c.ask("", "Target.detachFromTarget", params{"sessionId": c.page.SessionID}) }},
	{exitByDisposal, func(c *client) {
		c.ask("", "Target.disposeBrowserContext", params{"browserContextId": c.ids["browserContextId"]})
	}},
}

// ask gives a command a moment to be answered, and doesn't mind how.
func (c *client) ask(session, method string, p params) {
	_, _ = c.within(100*time.Millisecond, session, method, p)
}
