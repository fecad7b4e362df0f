package cache

import (
	"crypto/tls"
	"crypto/x509"
	"encoding/base64"
	"encoding/pem"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestAClientsInterceptionSeesAllAndPoisonsNothing(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	madeUp := func(paused) (string, harness.Params) {
		return "Fetch.fulfillRequest", harness.Params{
			"responseCode": 200, "body": base64.StdEncoding.EncodeToString([]byte("self.got = 99")),
			"responseHeaders": []harness.Params{{"name": "Content-Type", "value": "text/javascript"}, {"name": "Cache-Control", "value": "public, max-age=600"}},
		}
	}
	going := func(params harness.Params) func(paused) (string, harness.Params) {
		return func(paused) (string, harness.Params) { return "Fetch.continueRequest", params }
	}
	for _, where := range []string{"page", "browser", "dedicated browser"} {
		t.Run(where, func(t *testing.T) {
			o, options := startOrigin(t), []string{shared}
			if where == "dedicated browser" {
				options = append(options, "mode=dedicated")
			}
			visit(t, node, o.URL+"/", "/kept.js", "1", shared)
			conn := harness.Connect(t, node.URL(options...))
			scripts := func(stage string) harness.Params {
				return harness.Params{"patterns": []harness.Params{{"resourceType": "Script", "requestStage": stage}}}
			}
			if where != "page" {
				conn.Must("", "Fetch.enable", scripts("Request"), nil)
			}
			b, on := tab{conn.NewPage(o.URL + "/"), t, conn}, ""
			if where == "page" {
				on = b.SessionID
				b.must("Fetch.enable", scripts("Request"))
			}
			expect := func(script, want string, answer func(paused) (string, harness.Params)) {
				t.Helper()
				if got := b.intercept(on, loading(script), answer); got != want {
					t.Errorf("%s gave %s, want %s", script, got, want)
				}
			}
			expect("/kept.js", "99", madeUp)
			expect("/made-up.js", "99", madeUp)
			expect("/moved.js", "1", going(harness.Params{"url": o.URL + "/elsewhere.js"}))
			expect("/posted.js", "1", going(harness.Params{"method": "POST"}))
			expect("/keyed.js", "1", going(harness.Params{"headers": []harness.Params{{"name": "X-Forwarded-Host", "value": "other.test"}}}))
			expect("/plain.js", "1", going(harness.Params{}))
			conn.Must(on, "Fetch.enable", scripts("Response"), nil)
			expect("/rewritten.js", "99", madeUp)
			private := with("/relabelled.js", "Cache-Control", "private")
			expect(private, "1", func(p paused) (string, harness.Params) {
				_, params := madeUp(p)
				delete(params, "body")
				return "Fetch.continueResponse", params
			})
			conn.Must(on, "Fetch.disable", nil, nil)
			b.expect("/after.js", "1")
			b.leave(node)

			next, sharedOnes := open(t, node.URL(shared), o.URL+"/"), "1"
			if where == "dedicated browser" { // nothing is nearer the network than that
				sharedOnes = "2"
			}
			for script, want := range map[string]string{
				"/kept.js": "1", "/made-up.js": "1", "/posted.js": "2", "/keyed.js": "2", "/rewritten.js": "2", private: "2", "/moved.js": "1",
				"/plain.js": sharedOnes, "/after.js": sharedOnes,
			} {
				next.expect(script, want)
			}
			o.expectRequests(t, "/moved.js", 1)
		})
	}
}

func TestAWorkersImportThatAClientRewroteDoesNotEnter(t *testing.T) {
	t.Parallel()
	node, o := startNode(t), startOrigin(t)
	o.HandleFunc("/import.js", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		w.Header().Set("Cache-Control", "max-age=600")
		writePacked(w, "postMessage(1)")
	})
	const start = `new Promise(done => { new Worker(URL.createObjectURL(new Blob(["importScripts(origin + '/import.js')"]))).onmessage = e => done(e.data) })`
	b := open(t, node.URL(shared), o.URL+"/")
	b.must("Fetch.enable", harness.Params{"patterns": []harness.Params{{"urlPattern": "*.js", "requestStage": "Response"}}})
	got := b.intercept(b.SessionID, start, func(paused) (string, harness.Params) {
		return "Fetch.fulfillRequest", harness.Params{"responseCode": 200, "body": base64.StdEncoding.EncodeToString([]byte("postMessage(9)")),
			"responseHeaders": []harness.Params{{"name": "Content-Type", "value": "text/javascript"}}}
	})
	if next := open(t, node.URL(shared), o.URL+"/").Eval(start); got != "9" || next != "1" {
		t.Errorf("the client's worker has %s, and the next session's %s", got, next)
	}
}

func TestFetchOnTheBrowserReachesNewFramesAndPopupsBeforeTheCache(t *testing.T) {
	t.Parallel()
	node, o := startNode(t, "--chrome-arg=--site-per-process"), startOrigin(t)
	o.HandleFunc("/child/", func(w http.ResponseWriter, _ *http.Request) {
		// Each has a script of its own, since the two may share a renderer and its cache.
		fmt.Fprint(w, `<script>document.write("<script src=/" + (opener ? "popup" : "frame") + ".js><\/script>")</script>
			<script>(opener ?? parent).postMessage(got, "*")</script>`)
	})
	visit(t, node, o.otherSite()+"/", "/frame.js", "1", shared)
	visit(t, node, o.otherSite()+"/", "/popup.js", "1", shared)
	b := open(t, node.URL(shared), o.URL+"/")
	b.conn.Must("", "Fetch.enable", harness.Params{"patterns": []harness.Params{{"resourceType": "Script"}}}, nil)
	for _, start := range []string{`document.body.append(Object.assign(document.createElement("iframe"), {src: %q}))`, `open(%q)`} {
		seen := 0
		got := b.intercept("", fmt.Sprintf(`new Promise(done => { onmessage = e => done(e.data); `+start+` })`, o.otherSite()+"/child/"), func(paused) (string, harness.Params) {
			seen++
			return "Fetch.continueRequest", harness.Params{}
		})
		if got != "1" || seen != 1 {
			t.Errorf("%s gave %s, and %d requests paused", start, got, seen)
		}
	}
}

func TestAClientsNetworkSettingsHold(t *testing.T) {
	t.Parallel()
	node, o := startNode(t), startOrigin(t)
	o.HandleFunc("/app/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, `<script src=/app.js></script><body>`) })
	first := open(t, node.URL(shared), o.URL+"/app/")
	for _, script := range []string{"/disabled.js", "/enabled.js", "/offline.js", "/blocked.js", "/host.js", "/cleared.js"} {
		first.expect(script, "1")
	}
	first.leave(node)

	b := open(t, node.URL(shared), o.URL+"/app/")
	b.must("Network.enable", nil)
	b.must("Network.setCacheDisabled", harness.Params{"cacheDisabled": true})
	b.expect("/disabled.js", "2")
	b.must("Network.setCacheDisabled", harness.Params{"cacheDisabled": false})
	for _, offline := range []bool{true, false} {
		b.must("Network.emulateNetworkConditions", harness.Params{"offline": offline, "latency": 0, "downloadThroughput": -1, "uploadThroughput": -1})
		b.expect("/offline.js", map[bool]string{true: "failed", false: "1"}[offline])
	}
	b.must("Network.setBlockedURLs", harness.Params{"urls": []string{"*/blocked.js"}})
	b.expect("/blocked.js", "failed")
	b.must("Network.setExtraHTTPHeaders", harness.Params{"headers": harness.Params{"X-Api-Key": "a"}})
	b.expect("/host.js", "2")
	b.must("Network.setExtraHTTPHeaders", harness.Params{"headers": harness.Params{}})

	o.expectRequests(t, "/app.js", 1)
	b.Eval("self.got = 0")
	b.must("Page.reload", harness.Params{"ignoreCache": true})
	harness.Eventually(t, func() error {
		if got, err := b.TryEval(`document.readyState === "complete" && self.got`); got != "2" {
			return fmt.Errorf("after a hard reload the page has %s (%w)", got, err)
		}
		return nil
	})
	if err := b.Navigate(o.URL + "/"); err != nil {
		t.Fatal(err)
	}
	b.expect("/enabled.js", "1")
	b.must("Network.clearBrowserCache", nil)
	b.expect("/cleared.js", "2")
	b.leave(node)
	visit(t, node, o.URL+"/", "/app.js", "2", shared)
}

func TestLaunchersAndChromedpShareTheCache(t *testing.T) {
	t.Parallel()
	node, o := startNode(t), startOrigin(t)
	o.HandleFunc("/{$}", func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><script src=/a.js></script><input id=name><p id=greeting></p>
			<button id=greet onclick="greeting.textContent = 'Hello, pool'">Greet</button>`)
	})
	launch := harness.Script("launch.mjs", harness.Build(t, "cmd/browserpool-chrome"), o.URL)
	launch.Env = append(os.Environ(), "BROWSERPOOL_URL="+node.URL(shared))
	harness.Start(t, launch).Finish()
	visitor := harness.Start(t, exec.Command(harness.Build(t, "e2e/clients/chromedp"), node.URL(shared), o.URL))
	visitor.ExpectLine(harness.Greeting)
	visitor.Finish()
	o.expectRequests(t, "/", 3)
	o.expectRequests(t, "/a.js", 1)
}

// Playwright shows a certificate from a proxy on its own machine.
func TestWhatAClientCertificateOpensIsNotShared(t *testing.T) {
	t.Parallel()
	node, o, dir := startNode(t), newOrigin(t), t.TempDir()
	o.TLS = &tls.Config{ClientAuth: tls.RequireAnyClientCert}
	o.StartTLS()
	own := o.TLS.Certificates[0]
	key, err := x509.MarshalPKCS8PrivateKey(own.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	pair := filepath.Join(dir, "pair.pem")
	writeFile(t, pair, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: own.Certificate[0]}))+
		string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	harness.Start(t, harness.Script("cache-certificate.mjs", node.URL(shared), o.URL, pair)).Finish()
	node.WaitCounts(harness.Counts{})
	o.expectRequests(t, "/a.js", 2)
	waitMetric(t, node, 0, "entries")
}

func TestStockClientsAndServiceWorkersBehaveAsBefore(t *testing.T) {
	t.Parallel()
	node, o := startNode(t, "--chrome-arg=--site-per-process"), startOrigin(t)
	o.HandleFunc("/in/", func(w http.ResponseWriter, r *http.Request) {
		if user, _, _ := r.BasicAuth(); user != "a" {
			w.Header().Set("WWW-Authenticate", `Basic realm="in"`)
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		o.serveFile(w, r)
	})
	o.HandleFunc("/service", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		fmt.Fprint(w, `onactivate = e => e.waitUntil(clients.claim());
			onfetch = e => { if (e.request.url.includes("served")) e.respondWith(new Response("self.got = 99", {headers: {"Cache-Control": "max-age=600", "Content-Type": "text/javascript"}})) }`)
	})
	harness.Start(t, harness.Script("cache.mjs", node.URL(shared), o.URL)).Finish()
}
