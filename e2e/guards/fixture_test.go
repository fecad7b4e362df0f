package guards

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

type params = harness.Params

// kinds are the kinds of target session. Those from "tab" on are Chrome's target types.
var kinds = []string{"browser", "second browser", "tab", "page", "iframe", "worker", "shared_worker", "service_worker"}

func isWorker(kind string) bool  { return strings.HasSuffix(kind, "worker") }
func isBrowser(kind string) bool { return strings.HasSuffix(kind, "browser") }
func isFrame(kind string) bool   { return kind == "page" || kind == "iframe" }

// startShared starts a node whose clients all share one Chrome.
func startShared(t *testing.T, chrome string, flags ...string) *harness.Node {
	t.Helper()
	// The headless shell gives an iframe a process of its own only when told to.
	shared := []string{"--chrome=" + chrome, "--max-browsers=1", "--warm-pages=0", "--chrome-arg=--site-per-process"}
	return harness.StartNode(t, append(shared, flags...)...)
}

func startSite(t *testing.T) *harness.Site {
	site := harness.StartSite(t)
	site.HandleFunc("/guards/page", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!DOCTYPE html><title>guards</title><input type=file><p style="height:300px">text`)
	})
	site.HandleFunc("/guards/worker.js", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		fmt.Fprint(w, "self.onconnect = self.onmessage = () => {}")
	})
	site.HandleFunc("/guards/alert", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `<script>alert()</script>`) })
	site.HandleFunc("/guards/never", func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	site.HandleFunc("/guards/hop", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<script>setTimeout(() => location.hostname = location.hostname === 'localhost' ? '127.0.0.1' : 'localhost', 20)</script>`)
	})
	return site
}

// client is a raw client with one page. Its name is in the URL of all that it opens.
type client struct {
	*harness.Conn
	t          *testing.T
	name, site string
	page       *harness.Page
	sessions   map[string]string // by kind
	targets    map[string]string
	ids        params // by parameter name, once readIDs has run
	posted     int
}

type targetInfo struct{ TargetID, Type, URL, BrowserContextID string }

func newClient(t *testing.T, address string, site *harness.Site, name string, kinds ...string) *client {
	t.Helper()
	c := &client{Conn: harness.Connect(t, address), t: t, name: name, site: site.URL}
	c.page = c.NewPage(c.url())
	c.sessions = map[string]string{"browser": "", "page": c.page.SessionID}
	c.targets = map[string]string{"page": c.page.TargetID}
	for _, kind := range kinds {
		c.open(kind)
	}
	return c
}

func (c *client) url() string { return c.site + "/guards/page?" + c.name }

// everyType is a filter for all targets but the browser.
var everyType = []params{{"type": "browser", "exclude": true}, {}}

func (c *client) list(session string) []targetInfo {
	c.t.Helper()
	var result struct{ TargetInfos []targetInfo }
	c.Must(session, "Target.getTargets", params{"filter": everyType}, &result)
	return result.TargetInfos
}

// open makes a target of one kind, and attaches to it.
func (c *client) open(kind string) {
	c.t.Helper()
	var attached struct{ SessionID string }
	script := fmt.Sprintf("'worker.js?%s-%s'", c.name, kind)
	switch kind {
	case "browser", "page":
		return
	case "second browser":
		c.Must("", "Target.attachToBrowserTarget", nil, &attached)
		c.sessions[kind] = attached.SessionID
		return
	case "iframe":
		c.page.Eval(fmt.Sprintf(`new Promise(onload => document.body.append(Object.assign(document.createElement('iframe'), {src: %q, onload}))).then(() => 0)`,
			otherSite(c.url())))
	case "worker":
		c.Must(c.page.SessionID, "Target.setAutoAttach",
			params{"autoAttach": true, "waitForDebuggerOnStart": false, "flatten": true, "filter": []params{{"type": "worker"}}}, nil)
		c.page.Eval("window.worker = new Worker(" + script + "); 0")
	case "shared_worker":
		c.page.Eval("window.shared = new SharedWorker(" + script + "); 0")
	case "service_worker":
		c.page.Eval("navigator.serviceWorker.register(" + script + ").then(() => navigator.serviceWorker.ready).then(() => 0)")
	}
	harness.Eventually(c.t, func() error {
		targets := c.list("")
		for _, target := range targets {
			if target.Type == kind && strings.Contains(target.URL, c.name) {
				c.targets[kind] = target.TargetID
				return nil
			}
		}
		return fmt.Errorf("no %s among %v", kind, targets)
	})
	c.Must("", "Target.attachToTarget", params{"targetId": c.targets[kind], "flatten": true}, &attached)
	c.sessions[kind] = attached.SessionID
}

// openPopup has the page open an address, as window.popup, and returns when that has loaded.
func (c *client) openPopup(address string) *harness.Page {
	c.t.Helper()
	c.page.Eval(fmt.Sprintf("window.popup = open(%q, '', 'popup'); 0", address))
	popup := *c.page
	harness.Eventually(c.t, func() error {
		for _, target := range c.list("") {
			if target.Type == "page" && target.URL == address {
				popup.TargetID = target.TargetID
				return nil
			}
		}
		return fmt.Errorf("no popup among %v", c.list(""))
	})
	c.Must("", "Target.attachToTarget", params{"targetId": popup.TargetID, "flatten": true}, &popup)
	if err := popup.AwaitLoad(address); err != nil { // It is listed at its address before its title is parsed.
		c.t.Fatal(err)
	}
	popup.ExpectTitle("guards")
	return &popup
}

// within is Call for a command that may rightly never be answered.
func (c *client) within(wait time.Duration, session, method string, p params) (answered bool, err error) {
	select {
	case err := <-c.start(session, method, p):
		return true, err
	case <-time.After(wait):
		return false, nil
	}
}

func (c *client) start(session, method string, p params) <-chan error {
	done := make(chan error, 1)
	go func() { done <- c.Call(session, method, p, nil) }()
	return done
}

// post sends a command in its turn, and leaves the reply among Events("").
func (c *client) post(session, method string, p any) {
	c.posted++
	message, err := json.Marshal(params{"id": 1_000_000 + c.posted, "sessionId": session, "method": method, "params": p})
	if err != nil {
		c.t.Fatal(err)
	}
	_ = c.Send(message) // An earlier command may have ended the session.
}

// awaitEvent returns an event by its place among those of its method.
func (c *client) awaitEvent(method string, index int) harness.Message {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		if got := len(c.Events(method)); got <= index {
			return fmt.Errorf("%s has come only %d times", method, got)
		}
		return nil
	})
	return c.Events(method)[index]
}

func (c *client) context() string {
	c.t.Helper()
	var result struct{ TargetInfo targetInfo }
	c.Must("", "Target.getTargetInfo", params{"targetId": c.page.TargetID}, &result)
	return result.TargetInfo.BrowserContextID
}

type window struct {
	WindowID int
	Bounds   struct {
		Width, Height int
		WindowState   string
	}
}

func (c *client) window() (w window) {
	c.t.Helper()
	c.Must(c.page.SessionID, "Browser.getWindowForTarget", nil, &w)
	return w
}

// errorReply is the error reply in err, or nil.
func errorReply(err error) *harness.Error {
	reply, _ := errors.AsType[*harness.Error](err)
	return reply
}

func expectError(t *testing.T, what string, err error, words string) {
	t.Helper()
	if reply := errorReply(err); reply == nil || !strings.Contains(reply.Message, words) {
		t.Errorf("%s: got %v, want an error reply with %q", what, err, words)
	}
}

func decode[T any](t *testing.T, event harness.Message) (value T) {
	t.Helper()
	if err := json.Unmarshal(event.Params, &value); err != nil {
		t.Fatal(err)
	}
	return value
}

type download struct{ GUID, State string }

// downloadEnd waits for a download's last state.
func (c *client) downloadEnd(guid string) (state string) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		for _, event := range c.Events("Browser.downloadProgress") {
			if d := decode[download](c.t, event); d.GUID == guid && d.State != "inProgress" {
				state = d.State
				return nil
			}
		}
		return errors.New("the download has not ended")
	})
	return state
}
