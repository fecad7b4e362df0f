package cache

import (
	"crypto/sha256"
	"encoding/base64"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestEveryKindOfFileIsFetchedOnceForAllModesFramesAndWorkers(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		node, o := startNode(t, "--chrome="+chrome, "--chrome-arg=--site-per-process", "--max-browsers=2"), startOrigin(t)
		pages := map[string]string{
			"/frame/": `<script src=/frame.js></script><script>parent.postMessage(got, "*")</script>`,
			"/popup/": `<script src=/popup.js></script><script>opener.postMessage(got, "*"); close()</script>`,
			"/all/":   `<link rel=stylesheet href="/a.css?Content-Encoding=gzip"><script src="/a.js?Content-Encoding=gzip"></script><img src=/a.svg>`,
		}
		for path, page := range pages {
			o.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "<!doctype html>"+page) })
		}
		o.HandleFunc("/worker", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/javascript")
			fmt.Fprint(w, `importScripts("/imported.js"); postMessage(got)`)
		})
		o.Handle("/moved.js", http.RedirectHandler("/final.js", http.StatusFound))
		all := `(async () => {
			const message = (from, start) => new Promise(done => { from.onmessage = e => done(e.data); start?.() })
			return [got, getComputedStyle(document.body).order, document.images[0].width,
				(await new FontFace("a", "url(/a.ttf)").load()).status,
				!!await WebAssembly.instantiateStreaming(fetch("/a.wasm?Content-Encoding=gzip")),
				await message(new Worker("/worker")),
				await message(self, () => document.body.append(Object.assign(document.createElement("iframe"), {src: "` + o.otherSite() + `/frame/"}))),
				await message(self, () => open("/popup/")),
				await ` + loading("/moved.js") + `].join(" ")
		})()`
		for _, options := range [][]string{{shared}, {shared, "record=logs"}, {shared, "mode=exclusive"}, {shared, "mode=dedicated"}} {
			b := open(t, node.URL(options...), o.URL+"/all/")
			if got := b.Eval(all); got != "1 7 7 loaded true 1 1 1 1" {
				t.Errorf("with %v the page has %s", options, got)
			}
			b.leave(node)
		}
		for file := range strings.FieldsSeq("a.js a.css a.svg a.ttf a.wasm imported.js frame.js popup.js final.js") {
			o.expectRequests(t, "/"+file, 1)
		}
		o.expectRequests(t, "/all/", 4)
		o.expectRequests(t, "/moved.js", 4)
		waitMetric(t, node, 9, "entries")
		if node.Metric("browserpool_cache_requests_total", `outcome="hit"`) < 27 || node.Metric("browserpool_cache_served_bytes_total") < 100_000 {
			t.Error("the metrics lack hits")
		}
		visit(t, node, o.URL+"/", "/final.js", "2")
	})
}

func TestOnlyWhatMayBeSharedIsShared(t *testing.T) {
	t.Parallel()
	node, o := startNode(t), startOrigin(t)
	const control = "Cache-Control"
	second := map[string]string{
		with("/private.js", control, "private, max-age=600"):        "2",
		with("/no-store.js", control, "no-store"):                   "2",
		with("/old.js", "Age", "700"):                               "2",
		with("/for-others.js", control, "max-age=600, s-maxage=0"):  "2",
		with("/star.js", "Vary", "*"):                               "2",
		with("/late.js", "Vary", "Sec-Fetch-Site"):                  "2",
		with("/cookie.js", "Set-Cookie", "a=b; Path=/elsewhere"):    "2",
		with("/language.js", "Vary", "Accept-Language"):             "2",
		with("/agent.js", "Vary", "User-Agent, Accept-Encoding"):    "1",
		with("/validated.js", control, "no-cache", "Etag", `"one"`): "1",
	}
	first, next, same := open(t, node.URL(shared), o.URL+"/"), open(t, node.URL(shared, "locale=de-DE"), o.URL+"/"), open(t, node.URL(shared), o.URL+"/")
	for script := range second {
		first.expect(script, "1")
	}
	first.leave(node)
	for script, want := range second {
		next.expect(script, want)
	}
	same.expect(with("/language.js", "Vary", "Accept-Language"), "1")
	if seen := o.seen("/validated.js"); len(seen) != 2 || seen[1].Get("If-None-Match") != `"one"` || seen[1].Get("Referer") != o.URL+"/" {
		t.Errorf("the requests for a script that must be validated were %v", seen)
	}
	waitMetric(t, node, 1, "requests_total", `outcome="revalidated"`)

	next.expect("/changed.js", "1")
	waitMetric(t, node, 5, "entries")
	next.Eval(`fetch("/changed.js", {method: "PUT"}).then(r => r.text())`)
	waitMetric(t, node, 4, "entries")
	same.expect("/changed.js", "3")
}

func TestAnswersToCredentialsAreSharedOnlyIfPublic(t *testing.T) {
	t.Parallel()
	node := startNode(t)
	challenge := func(o *origin) {
		o.HandleFunc("/in/", func(w http.ResponseWriter, r *http.Request) {
			if _, _, ok := r.BasicAuth(); !ok {
				w.Header().Set("WWW-Authenticate", `Basic realm="in"`)
				w.WriteHeader(http.StatusUnauthorized)
				return
			}
			o.serveFile(w, r)
		})
	}
	for name, logIn := range map[string]func(tab, *origin){
		"cookie": func(b tab, _ *origin) { b.Eval(`document.cookie = "user=a"`) },
		"header": func(b tab, _ *origin) {
			b.must("Network.enable", nil)
			b.must("Network.setExtraHTTPHeaders", harness.Params{"headers": harness.Params{"Authorization": "Bearer a"}})
		},
		"address": func(b tab, o *origin) {
			challenge(o)
			b.Eval(`new Promise(done => { const x = new XMLHttpRequest; x.open("GET", "/in/", true, "a", "b"); x.onloadend = () => done(1); x.send() })`)
		},
	} {
		t.Run(name, func(t *testing.T) {
			o, public := startOrigin(t), with("/public.js", "Cache-Control", "public, max-age=600")
			validated := with("/validated.js", "Cache-Control", "public, max-age=0", "Etag", `"one"`)
			stranger, user := open(t, node.URL(shared), o.URL+"/"), open(t, node.URL(shared), o.URL+"/")
			stranger.expect("/strangers.js", "1")
			stranger.expect(validated, "1")
			logIn(user, o)
			user.expect("/users.js", "1")
			user.expect(public, "1")
			user.expect("/strangers.js", "2")
			user.expect(validated, "1")
			if seen := o.seen("/validated.js")[1]; name == "cookie" && seen.Get("Cookie") != "user=a" || name == "header" && seen.Get("Authorization") == "" {
				t.Errorf("a validation went without its credentials: %v", seen)
			}
			user.leave(node)
			stranger.expect("/users.js", "2")
			stranger.expect(public, "1")
		})
	}
}

func TestAHitIsHeldToThePagesOwnChecks(t *testing.T) {
	t.Parallel()
	node, o := startNode(t), startOrigin(t)
	const cors = `crossOrigin: "anonymous"`
	guarded, open2all := o.URL+with("/guarded.js", "Cross-Origin-Resource-Policy", "same-origin"), o.URL+with("/cors.js", "Access-Control-Allow-Origin", "*")
	mistyped := o.URL + with("/mistyped.js", "Content-Type", "text/plain", "X-Content-Type-Options", "nosniff")
	first := open(t, node.URL(shared), o.URL+"/")
	for _, script := range []string{guarded, "/plain.js", "/signed.js", "/forged.js"} {
		first.expect(script, "1")
	}
	first.expect(mistyped, "failed")
	first.leave(node)

	home := open(t, node.URL(shared), o.URL+"/")
	sum := sha256.Sum256([]byte("self.got = 1 // \xff"))
	home.expect(guarded, "1")
	home.expect("/signed.js", "1", fmt.Sprintf(`integrity: "sha256-%s"`, base64.StdEncoding.EncodeToString(sum[:])))
	home.expect("/forged.js", "failed", fmt.Sprintf(`integrity: "sha256-%s"`, base64.StdEncoding.EncodeToString(make([]byte, 32))))
	home.expect(mistyped, "failed")
	o.expectRequests(t, "/forged.js", 1)

	for range 2 {
		abroad := open(t, node.URL(shared), o.otherSite()+"/")
		abroad.expect(guarded, "failed")
		abroad.expect(o.URL+"/plain.js", "1")
		abroad.expect(o.URL+"/plain.js", "failed", cors)
		abroad.expect(open2all, "1", cors)
		abroad.leave(node)
	}
	open(t, node.URL(shared), o.otherSite()+with("/", "Cross-Origin-Embedder-Policy", "require-corp")).expect(o.URL+"/plain.js", "failed")
}

func TestAFileForItsOwnOriginIsServedByTheFramesOriginNotItsAddress(t *testing.T) {
	t.Parallel()
	node, o := startNode(t, "--chrome="+harness.HeadlessShell(t)), startOrigin(t)
	guarded := with("/guarded.js", "Cross-Origin-Resource-Policy", "same-origin")
	page := fmt.Sprintf(`<script src=%q></script><script>parent.postMessage(self.got ?? "failed", "*")</script>`, guarded)
	o.HandleFunc("/frame/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, page) })
	visit(t, node, o.URL+"/", guarded, "1", shared)
	for properties, want := range map[string]string{
		`src: "/frame/"`: "1", fmt.Sprintf("srcdoc: %q", page): "1", `src: "/frame/", sandbox: "allow-scripts"`: "failed",
	} {
		b := open(t, node.URL(shared), o.URL+"/")
		got := b.Eval(`new Promise(done => {
			onmessage = e => done(e.data); document.body.append(Object.assign(document.createElement("iframe"), {` + properties + `})) })`)
		if got != want {
			t.Errorf("a frame with %s got %s, want %s", properties, got, want)
		}
		b.leave(node)
	}
}

func TestAWorkersCompressedImportIsStoredIfItsBytesAreCertain(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		node, o := startNode(t, "--chrome="+chrome), startOrigin(t)
		bodies := map[string]string{"/whole.js": "got += 'é' //" + strings.Repeat("a", 1<<20), "/marked.js": "\ufeffgot += 'b'", "/broken.js": "got += 'c' // \xf0\x9f\x98 "}
		for path, body := range bodies {
			o.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", "text/javascript; charset=UTF-8")
				w.Header().Set("Cache-Control", "max-age=600")
				writePacked(w, body)
			})
		}
		const start = `new Promise(done => { new Worker(URL.createObjectURL(new Blob([
			"got = ''; importScripts(...['/broken.js', '/marked.js', '/whole.js'].map(path => origin + path)); postMessage(got)"]))).onmessage = e => done(e.data) })`
		for _, options := range [][]string{{shared, "record=logs"}, {shared}} {
			if got := open(t, node.URL(options...), o.URL+"/").Eval(start); got != "cbé" {
				t.Errorf("the worker has %s", got)
			}
			waitMetric(t, node, 1, "entries")
		}
		for path, want := range map[string]int{"/whole.js": 1, "/marked.js": 2, "/broken.js": 2} {
			o.expectRequests(t, path, want)
		}
	})
}

func TestWasmAtAnyAddressIsSharedOnceItHasBeenSeen(t *testing.T) {
	t.Parallel()
	node, o := startNode(t), startOrigin(t)
	o.HandleFunc("/module", func(w http.ResponseWriter, r *http.Request) {
		r.URL.Path += ".wasm"
		o.serveFile(w, r)
	})
	for range 4 {
		b := open(t, node.URL(shared), o.URL+"/")
		if got := b.Eval(`fetch("/data").then(() => WebAssembly.instantiateStreaming(fetch("/module?V=*"))).then(made => !!made.instance)`); got != "true" {
			t.Errorf("the module gave %s", got)
		}
		b.leave(node)
	}
	o.expectRequests(t, "/module", 2)
	waitMetric(t, node, 1, "requests_total", `outcome="miss"`) // the page's data was not held up
}

func TestABodyThatIsCutOrTooLargeIsNotKeptAndTheStoreIsBounded(t *testing.T) {
	t.Parallel()
	node, o := startNode(t, "--cache-size=1MiB"), startOrigin(t)
	o.HandleFunc("/cut.js", func(w http.ResponseWriter, r *http.Request) {
		if o.serveFile(w, r); len(o.seen(r.URL.Path)) == 1 {
			_ = http.NewResponseController(w).Flush()
			panic(http.ErrAbortHandler)
		}
	})
	o.HandleFunc("/padded/{kib}/", func(w http.ResponseWriter, r *http.Request) {
		var kib int
		_, _ = fmt.Sscan(r.PathValue("kib"), &kib)
		o.serveFile(w, r)
		fmt.Fprint(w, strings.Repeat(" ", kib<<10))
	})
	o.HandleFunc("/endless.wasm", func(w http.ResponseWriter, r *http.Request) {
		o.serveFile(w, r)
		_, _ = w.Write(make([]byte, 2<<20))
		<-r.Context().Done()
	})
	first := open(t, node.URL(shared), o.URL+"/")
	first.expect("/cut.js", "failed")
	first.expect("/padded/600/a.js", "1")
	if got := first.Eval(`fetch("/endless.wasm").then(r => r.body.getReader().read()).then(piece => piece.value[1])`); got != "97" {
		t.Errorf("an endless body began with %s", got)
	}
	for _, name := range "abc" {
		first.expect("/padded/300/"+string(name)+".js", "1")
	}
	first.leave(node)
	waitMetric(t, node, 1, "evictions_total")
	if held := node.Metric("browserpool_cache_bytes"); held < 600<<10 || held > 1<<20 {
		t.Errorf("the cache holds %v bytes", held)
	}
	next := open(t, node.URL(shared), o.URL+"/")
	next.expect("/cut.js", "2")
	next.expect("/padded/600/a.js", "2")
	next.expect("/padded/300/c.js", "1")
	next.expect("/padded/300/a.js", "2")
}
