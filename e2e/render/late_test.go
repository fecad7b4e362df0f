package render

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/gorilla/websocket"
)

// silence is what the default wait asks of an application that is not shown to be idle.
const silence = 500 * time.Millisecond

// lateTools lets a page say that it is complete, and go on with something for 200 ms.
const lateTools = `const done = () => document.body.append("late"), end = performance.now() + 200, more = () => performance.now() < end;
	const again = (start) => start(() => more() ? again(start) : done());
	const add = (tag, css) => { const e = document.createElement(tag); e.style = css ?? ""; return document.body.appendChild(e) };`

// latePages are scripts that call done some time after the network has fallen silent.
var latePages = map[string]string{
	"timer":                `setTimeout(done, 250)`,
	"long timer":           `setTimeout(done, 1200)`,
	"chained timers":       `again((next) => setTimeout(next, 70))`,
	"interval's later run": `let runs = 0; const id = setInterval(() => { if (++runs == 2) clearInterval(id), done() }, 130)`,
	"too many timers":      `for (let i = 0; i < 1100; i++) setTimeout(Object, 1e6); setTimeout(done, 200)`,
	"animation frames":     `again(requestAnimationFrame)`,
	"idle callbacks":       `again((next) => requestIdleCallback(next, {timeout: 100}))`,
	"message channel":      `again((next) => { const c = new MessageChannel(); c.port1.onmessage = next; c.port2.postMessage(0) })`,
	"window messages":      `again((next) => { onmessage = next; postMessage(0) })`,
	"yields":               `again((next) => scheduler.yield().then(next))`,
	"posted task":          `scheduler.postTask(done, {delay: 200})`,
	"abort signal":         `(window.kept = AbortSignal.timeout(200)).onabort = done`,
	"long task":            `setTimeout(() => { while (more()); done() })`,
	"intersections":        `again((next) => new IntersectionObserver((_, o) => { o.disconnect(); next() }).observe(document.body))`,
	"resizes":              `const e = add("div"); let n = 0; new ResizeObserver(() => more() ? requestAnimationFrame(() => e.style.height = ++n + "px") : done()).observe(e)`,
	"slow intersection": `const e = add("p", "margin-top: 9000px"); let n = 0;
		new IntersectionObserver(() => more() ? e.style.marginTop = ++n % 2 ? 0 : "9000px" : done()).observe(e)`,
	"timer's frames":  `setTimeout(() => requestAnimationFrame(() => setTimeout(() => requestIdleCallback(done), 90)), 90)`,
	"smooth scroll":   `add("div", "height: 900px"); onscrollend = done; scrollTo({top: 60, behavior: "smooth"})`,
	"smooth by style": `add("div", "height: 900px"); document.documentElement.style.scrollBehavior = "smooth"; onscrollend = done; scrollTo(0, 60)`,
	"transition":      `const e = add("p", "transition: opacity 50ms 150ms"); e.offsetTop; e.style.opacity = 0; e.ontransitionend = done`,
	"CSS animation": `const s = new CSSStyleSheet(); s.replaceSync("@keyframes a { to { opacity: 0 } }"); document.adoptedStyleSheets = [s];
		add("p", "animation: a 200ms").onanimationend = done`,
	"detached animation": `document.createElement("p").animate([], 200).onfinish = done`,
	"closed shadow tree": `const e = add("p", "transition: opacity 50ms 150ms"); add("div").attachShadow({mode: "closed"}).append(e);
		e.offsetTop; e.style.opacity = 0; e.ontransitionend = done`,
	"SVG animation":  `const e = add("p"); e.innerHTML = '<svg><set attributeName="x" to="1" dur="0.2s"/></svg>'; e.querySelector("set").onend = done`,
	"worker":         `new Worker("/worker.js").onmessage = done`,
	"dynamic import": `import("/module.js").then(done)`,
	"websocket":      `new WebSocket("/socket").onmessage = done`,
	"event source":   `new EventSource("/events").onmessage = done`,
	"event stream":   `fetch("/events").then((answer) => answer.body.getReader().read()).then(done)`,
	"third repeat":   `fetch("/again").then(() => fetch("/again")).then(() => fetch("/again")).then(done)`,
	"frame":          `onmessage = done; add("iframe").src = "/frame"`,
	"foreign frame":  `onmessage = done; add("iframe").src = "//localhost:" + location.port + "/frame"`,
	"frame's timer":  `add("iframe").contentWindow.setTimeout(done, 200)`,
	"popup":          `onmessage = done; open("/frame")`,
	"refresh tag":    `Object.assign(add("meta"), {content: "1; url=/last", httpEquiv: "refresh"})`,
	"redirect":       `setTimeout(() => location.replace("/last"), 200)`,
	"debugger":       `again((next) => { debugger; setTimeout(next, 20) })`,
}

// unseenWork is what ends in another thread or process, at a time that only the machine decides.
var unseenWork = map[string]string{
	"WebAssembly":       `WebAssembly.compile(new Uint8Array([0, 97, 115, 109, 1, 0, 0, 0]))`,
	"IndexedDB":         `indexedDB.open("a")`,
	"cache storage":     `caches.open("a")`,
	"cookie store":      `cookieStore.getAll()`,
	"digest":            `crypto.subtle.digest("SHA-256", new Uint8Array(9))`,
	"file reader":       `new FileReader()`,
	"blob":              `new Response(new Blob(["a"])).json()`,
	"fetched blob":      `fetch("/last").then((answer) => answer.blob())`,
	"image decoding":    `Object.assign(new Image(), {src: "data:image/svg+xml,<svg xmlns='http://www.w3.org/2000/svg'/>"}).decode()`,
	"bitmap":            `createImageBitmap(new ImageData(9, 9))`,
	"canvas":            `document.createElement("canvas").toBlob(Object)`,
	"font":              `new FontFace("a", "local(a)").load()`,
	"lock":              `navigator.locks.request("a", Object)`,
	"storage":           `navigator.storage.estimate()`,
	"position":          `navigator.geolocation.getCurrentPosition(Object)`,
	"broadcast":         `new BroadcastChannel("a")`,
	"audio":             `new OfflineAudioContext(1, 9, 8000).startRendering()`,
	"atomics":           `Atomics.waitAsync(new Int32Array(new WebAssembly.Memory({initial: 1, maximum: 1, shared: true}).buffer), 0, 0, 9)`,
	"history":           `history.forward()`,
	"paint timing":      `new PerformanceObserver(Object).observe({type: "paint"})`,
	"view transition":   `document.startViewTransition()`,
	"sound":             `new Audio("data:audio/wav,")`,
	"detached video":    `document.createElement("video").src = "data:video/webm,"`,
	"media source":      `new MediaSource()`,
	"parsed shadow":     `add("p").setHTMLUnsafe('<p><template shadow' + 'rootmode="closed">')`,
	"script that waits": `Object.assign(add("link"), {rel: "preload", as: "script", href: "/worker.js"})`,
}

// hiddenWork is unseen work that an inline script starts without spelling its name.
var hiddenWork = map[string]string{
	"computed name":     `scheduler["post" + "Task"](Object, {delay: 200})`,
	"destructured name": `const {["indexed" + "DB"]: store} = window; store.open("a")`,
	"escaped name":      `scheduler.post\u0054ask(Object, {delay: 200})`,
	"reflected name":    `Reflect.get(window, "indexed" + "DB").open("a")`,
	"evaluated name":    `window.kept = eval("index" + "edDB.open('a'), () => {}")`,
}

func TestDefaultWaitMissesNoLateData(t *testing.T) {
	f, turns := start(t), make(chan struct{}, 4) // a crowd would slow every wait, and hide one that is too short
	run := func(name string, test func(fixture)) {
		f.run(name, func(f fixture) {
			turns <- struct{}{}
			defer func() { <-turns }()
			test(f)
		})
	}
	for _, inline := range []bool{false, true} {
		for name, script := range latePages {
			run(fmt.Sprintf("%s inline=%t", name, inline), func(f fixture) {
				page, served := f.application(script, inline)
				if strings.Contains(f.text(body{"url": page}), "late") {
					return
				}
				// On a busy machine the data can be later than the whole silence. It must still come.
				f.expectSilenceSince(served)
				f.must("/content", body{"url": page, "waitForFunction": body{"fn": `() => document.body?.innerText.includes("late")`}})
			})
		}
	}
	for name, script := range unseenWork {
		run(name, func(f fixture) {
			page, served := f.application(script, len(name)%3 == 0)
			f.equal(f.text(body{"url": page}), "started")
			f.expectSilenceSince(served)
		})
	}
	for name, script := range hiddenWork {
		run(name, func(f fixture) {
			page, served := f.application(script, true)
			f.equal(f.text(body{"url": page}), "started")
			f.expectSilenceSince(served)
		})
	}
	for _, field := range []string{"url", "html"} {
		run("declared shadow tree in "+field, func(f fixture) {
			_, served := f.application("", false)
			html := `<body><p><template shadowRootMode="closed"></template></p><script src="` + f.site.URL + `/app.js"></script>`
			f.must("/content", body{field: map[string]string{"url": f.page("/shadow", html), "html": html}[field]})
			f.expectSilenceSince(served)
		})
	}
}

// expectSilenceSince sets only a lower bound, which a slow machine cannot break.
func (f fixture) expectSilenceSince(served *atomic.Pointer[time.Time]) {
	f.Helper()
	if waited := time.Since(*served.Load()); waited < silence {
		f.Errorf("the page was read after %s", waited)
	}
}

// application serves a page that loads a script, and tells when it last sent that.
// The code is in the page, where it runs before anything is known, or in that script, under a strict policy.
func (f fixture) application(code string, inline bool) (address string, served *atomic.Pointer[time.Time]) {
	code = lateTools + code + `; document.body.append("started")`
	served = new(atomic.Pointer[time.Time])
	f.site.HandleFunc("/app.js", func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/javascript")
		if !inline {
			time.Sleep(100 * time.Millisecond) // as a network does
			fmt.Fprint(w, code)
		}
		served.Store(new(time.Now()))
	})
	f.serveLateParts()
	if inline {
		return f.page("/app", `<body><script>`+code+`</script><script src="/app.js"></script>`), served
	}
	return f.page("/app", `<meta http-equiv="Content-Security-Policy" content="script-src 'self' 'wasm-unsafe-eval'"><body><script src="/app.js"></script>`), served
}

func (f fixture) serveLateParts() {
	const delay = 150 * time.Millisecond
	f.page("/last", "late")
	f.page("/frame", `<script>setTimeout(() => (opener ?? parent).postMessage(0, "*"), 100)</script>`)
	f.serve("/worker.js", "text/javascript", `setTimeout(postMessage, 100, 0)`)
	f.serve("/module.js", "text/javascript", strings.Repeat("{ let a = [1, 2, 3] }\n", 20_000))
	f.site.HandleFunc("/again", func(http.ResponseWriter, *http.Request) { time.Sleep(delay) })
	f.site.HandleFunc("/events", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_ = http.NewResponseController(w).Flush()
		time.Sleep(delay)
		fmt.Fprint(w, "data: news\n\n")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	f.site.HandleFunc("/socket", func(w http.ResponseWriter, r *http.Request) {
		if conn, err := new(websocket.Upgrader).Upgrade(w, r, nil); err == nil {
			defer conn.Close()
			time.Sleep(delay)
			_ = conn.WriteMessage(websocket.TextMessage, []byte("news"))
			_, _, _ = conn.ReadMessage()
		}
	})
}
