package guards

import (
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/go-rod/rod"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

type pausedRequest struct {
	RequestID string
	Request   struct{ URL string }
}

// awaitPaused returns the id of the request, paused for the browser, whose URL ends in suffix.
func (c *client) awaitPaused(suffix string) (id string) {
	c.t.Helper()
	harness.Eventually(c.t, func() error {
		for _, event := range c.Events("Fetch.requestPaused") {
			if paused := decode[pausedRequest](c.t, event); strings.HasSuffix(paused.Request.URL, suffix) && event.SessionID == "" {
				id = paused.RequestID
				return nil
			}
		}
		return fmt.Errorf("no request for %s has been paused", suffix)
	})
	return id
}

// fetchOn begins a request on one kind of target, and returns a function that waits for its text.
func (c *client) fetchOn(kind, path string) func() string {
	if kind == "worker" { // It is listed before its script has loaded, and a fetch then takes its renderer down.
		harness.Eventually(c.t, func() error {
			var got struct{ Result struct{ Type string } }
			if c.Must(c.sessions[kind], "Runtime.evaluate", params{"expression": "self.onmessage"}, &got); got.Result.Type != "function" {
				return errors.New("the worker's script has not run")
			}
			return nil
		})
	}
	c.Must(c.sessions[kind], "Runtime.evaluate", params{"expression": fmt.Sprintf("self.fetched = fetch(%q).then(r => r.text()); 0", path)}, nil)
	return func() string {
		var got struct{ Result struct{ Value string } }
		c.Must(c.sessions[kind], "Runtime.evaluate", params{"expression": "fetched", "awaitPromise": true}, &got)
		return got.Result.Value
	}
}

func (c *client) fulfil(id, body string) {
	c.Must("", "Fetch.fulfillRequest", params{"requestId": id, "responseCode": 200, "body": base64.StdEncoding.EncodeToString([]byte(body))}, nil)
}

func TestFetchOnTheBrowserHasOnlyTheSessionsOwnRequests(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		node, site := startShared(t, chrome), startSite(t)
		site.HandleFunc("/held", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the site's") })
		held := params{"patterns": []params{{"urlPattern": "*/held*"}}}
		present, future := newClient(t, node.URL(), site, "present", kinds[1:]...), newClient(t, node.URL("record=logs"), site, "future")
		neighbour := newClient(t, node.URL(), site, "neighbour")
		present.Must("", "Fetch.enable", held, nil)
		future.Must("", "Fetch.enable", held, nil)
		for _, kind := range kinds[4:] {
			future.open(kind)
		}
		for c, other := range map[*client]*client{present: future, future: present} {
			for _, kind := range kinds[3:] {
				if c == present && kind == "shared_worker" {
					continue // Chrome has no way into one that is running
				}
				path := "/held?" + c.name + "-" + kind
				text := c.fetchOn(kind, path)
				id := c.awaitPaused(path)
				expectError(t, "continuing a neighbour's request", other.Call("", "Fetch.continueRequest", params{"requestId": id}, nil), "Invalid InterceptionId")
				if c.fulfil(id, kind); text() != kind {
					t.Errorf("the %s %s got %q", c.name, kind, text())
				}
			}
		}
		if got := neighbour.fetchOn("page", "/held?neighbour")(); got != "the site's" {
			t.Errorf("the neighbour got %q", got)
		}

		var other struct{ BrowserContextID string }
		future.Must("", "Target.createBrowserContext", nil, &other)
		future.Must("", "Target.createTarget", params{"url": site.URL + "/held?future-context", "browserContextId": other.BrowserContextID}, nil)
		future.page.Eval("open('/held?future-popup'); open('/held?future-noopener', '', 'noopener'); 0")
		for _, first := range []string{"context", "popup", "noopener"} {
			future.fulfil(future.awaitPaused("future-"+first), "")
		}
		for _, c := range []*client{present, future} {
			for _, event := range c.Events("Fetch.requestPaused") {
				if url := decode[pausedRequest](t, event).Request.URL; !strings.Contains(url, c.name) {
					t.Errorf("%s was shown %s", c.name, url)
				}
			}
		}

		second := present.sessions["second browser"]
		expectError(t, "a second interceptor", present.Call(second, "Fetch.enable", nil, nil), "another target session")
		text := present.fetchOn("page", "/held?disabled")
		present.awaitPaused("disabled")
		if present.Must("", "Fetch.disable", nil, nil); text() != "the site's" {
			t.Errorf("after Fetch.disable the page got %q", text())
		}
		present.Must(second, "Fetch.enable", held, nil)
		text = present.fetchOn("page", "/held?detached")
		if present.Must("", "Target.detachFromTarget", params{"sessionId": second}, nil); text() != "the site's" {
			t.Errorf("after the interceptor left the page got %q", text())
		}

		present.Must("", "Fetch.enable", params{"patterns": []params{{"urlPattern": "*/held*", "requestStage": "Response"}}}, nil)
		present.fetchOn("page", "/held?streamed")
		var body struct{ Stream, Data string }
		present.Must("", "Fetch.takeResponseBodyAsStream", params{"requestId": present.awaitPaused("streamed")}, &body)
		expectError(t, "reading a neighbour's stream", future.Call("", "IO.read", params{"handle": body.Stream}, nil), "Invalid stream handle")
		if present.Must("", "IO.read", params{"handle": body.Stream}, &body); body.Data != "the site's" {
			t.Errorf("the stream holds %q", body.Data)
		}
		present.Must("", "IO.close", params{"handle": body.Stream}, nil)
	})
}

func TestFetchOnTheBrowserOfAProfileHasOnlyTheSessionsOwnRequests(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		node, site := startShared(t, chrome), startSite(t)
		site.HandleFunc("/held", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "the site's") })
		a, b := newClient(t, node.URL("profile=both"), site, "alpha", "iframe"), newClient(t, node.URL("profile=both"), site, "bravo", "iframe")
		a.Must("", "Fetch.enable", params{"patterns": []params{{"urlPattern": "*bravo*"}, {"urlPattern": "*/held*"}}}, nil)
		b.Must("", "Fetch.enable", params{"patterns": []params{{"urlPattern": "*/never"}}}, nil)
		b.openPopup(b.url() + "-popup")
		for _, kind := range []string{"page", "iframe", "worker"} {
			if kind == "worker" {
				a.open(kind)
				b.open(kind)
			}
			text := a.fetchOn(kind, "/held?alpha-"+kind)
			id := a.awaitPaused("alpha-" + kind)
			expectError(t, "continuing a neighbour's request", b.Call("", "Fetch.continueRequest", params{"requestId": id}, nil), "Invalid InterceptionId")
			if got := b.fetchOn(kind, "/held?bravo")(); got != "the site's" {
				t.Errorf("the neighbour's %s got %q", kind, got)
			}
			if a.fulfil(id, kind); text() != kind {
				t.Errorf("the %s got %q", kind, text())
			}
		}
		if paused := a.Events("Fetch.requestPaused"); len(paused) != 3 {
			t.Errorf("%d requests were paused, want 3", len(paused))
		}
	})
}

func TestFetchOnTheBrowserInterceptsOrSaysWhyNot(t *testing.T) {
	t.Parallel()
	c := newClient(t, startShared(t, harness.HeadlessShell(t)).URL(), startSite(t), "alpha")
	for words, pattern := range map[string]params{
		"Unknown resource type": {"resourceType": "WebSocket"},
		"requestStage":          {"requestStage": "response"},
		"at most 256 KiB":       {"urlPattern": strings.Repeat("x", 256<<10)},
	} {
		expectError(t, "a bad pattern", c.Call("", "Fetch.enable", params{"patterns": []params{{}, pattern}}, nil), words)
	}

	held := params{"patterns": []params{{"urlPattern": "*/held*"}}}
	c.Must("", "Fetch.enable", held, nil)
	c.Must("", "Fetch.disable", nil, nil)
	c.open("iframe")
	c.Must("", "Fetch.enable", held, nil)
	c.fetchOn("iframe", "/held?between")
	c.awaitPaused("between")
}

func TestRodHijacksAndLogsInOnTheBrowser(t *testing.T) {
	t.Parallel()
	// It is a site and a proxy, and wants a password as either.
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		given, challenge, status := "Authorization", "WWW-Authenticate", http.StatusUnauthorized
		if r.URL.IsAbs() {
			given, challenge, status = "Proxy-Authorization", "Proxy-Authenticate", http.StatusProxyAuthRequired
		}
		if r.Header.Get(given) != "Basic "+base64.StdEncoding.EncodeToString([]byte("ada:secret")) {
			w.Header().Set(challenge, `Basic realm="test"`)
			w.WriteHeader(status)
		}
		fmt.Fprintf(w, `<!DOCTYPE html><link rel=icon href="/icon"><title>%s %s</title>`, given, r.Header.Get(given))
	}))
	t.Cleanup(server.Close)
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		node := startShared(t, chrome)
		use := func(address string, work func(*rod.Browser)) {
			if err := rod.Try(func() {
				browser := rod.New().ControlURL(address).MustConnect().Timeout(harness.Patience)
				defer browser.MustClose()
				work(browser)
			}); err != nil {
				t.Error(err)
			}
		}
		expectTitle := func(page *rod.Page, want string) {
			if got := page.MustElement("title").MustText(); got != want {
				t.Errorf("the title is %q, want %q", got, want)
			}
		}
		use(node.URL(), func(browser *rod.Browser) {
			router := browser.HijackRequests()
			defer router.MustStop()
			router.MustAdd("*", func(h *rod.Hijack) { h.Response.SetBody("<!DOCTYPE html><title>hijacked</title>") })
			go router.Run()
			page := browser.MustPage(server.URL)
			expectTitle(page, "hijacked")
			page.MustTriggerFavicon() // which asks for the command line
		})
		for header, way := range map[string]struct{ address, page string }{
			"Authorization":       {node.URL(), server.URL},
			"Proxy-Authorization": {node.URL("proxy=" + server.URL), "http://site.test/"},
		} {
			use(way.address, func(browser *rod.Browser) {
				loggedIn, logIn := make(chan error, 1), browser.HandleAuth("ada", "secret")
				go func() { loggedIn <- logIn() }()
				expectTitle(browser.MustPage(way.page), header+" Basic YWRhOnNlY3JldA==")
				if err := <-loggedIn; err != nil {
					t.Error(err)
				}
			})
		}
	})
}

func TestCommandLineTellsNothingOfTheHost(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--chrome-arg=--enable-automation")
	for _, mode := range []string{"shared", "dedicated"} {
		var line struct{ Arguments []string }
		harness.Connect(t, node.URL("mode="+mode)).Must("", "Browser.getBrowserCommandLine", nil, &line)
		if got := strings.Join(line.Arguments, " "); got != "chrome --headless" {
			t.Errorf("in %s mode the command line is %q", mode, got)
		}
	}
}
