package parking

import (
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// oddItems have a lone surrogate, as compressed data does, and keys that Storage has properties for.
const oddItems = `[["length", "\ud800x\u0000"], ["__proto__", "</script>é😀"], ["", ""]]`

func TestAllThatIsPromisedComesBack(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site, left, framed := startSite(t), startSite(t), startSite(t)
		left.HandleFunc("/worker.js", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/javascript")
			fmt.Fprint(w, `onfetch = (event) => event.respondWith(fetch("/through-worker"))`)
		})
		node := harness.StartNode(t, "--chrome="+chrome, "--warm-pages=0")
		for _, mode := range []string{"shared", "dedicated"} {
			conn := harness.Connect(t, node.URL("session="+mode, "park=1h", "mode="+mode, "timezone=Asia/Tokyo"))
			first := conn.NewPage(left.URL + "/app")
			first.Eval(oddItems + `.forEach(([key, value]) => localStorage.setItem(key, value)); localStorage.user = "left"`)
			first.Eval(`navigator.serviceWorker.register("/worker.js").then(() => navigator.serviceWorker.ready).then(() => 0)`)
			if err := first.Navigate(site.URL + "/app?tab=1#here"); err != nil {
				t.Fatal(err)
			}
			conn.Must(first.SessionID, "Page.enable", nil, nil)
			first.Eval(`login("ann")`)
			first.Eval(oddItems + `.forEach(([key, value]) => sessionStorage.setItem(key, value))`)
			first.Eval(`document.cookie = "part=1; Secure; SameSite=None; Partitioned"`)
			const set, get = `localStorage.user = sessionStorage.user = %q`, "found"
			inFrame := func(page *harness.Page, origin, code string) string {
				return page.Eval(fmt.Sprintf("inFrame(%q, %q)", origin, code))
			}
			expect(t, "what a frame of the same site stored", inFrame(first, framed.URL, fmt.Sprintf(set, "gone")), "gone")
			first.Eval(`document.querySelector("iframe").remove()`)
			expect(t, "what a frame of another site stored", inFrame(first, otherSite(framed), fmt.Sprintf(set, "open")), "open")
			conn.NewPage(site.URL + "/app?tab=2").Eval(`sessionStorage.user = "second"`)
			conn.NewPage("data:text/html,<title>Inline</title>")
			hits := func() string {
				return fmt.Sprint(left.Hits("/app"), left.Hits("/through-worker"), framed.Hits("/app"),
					left.Hits("/.browserpool/http"), framed.Hits("/.browserpool/http"), site.Hits("/.browserpool/http"), site.Hits("/enter"))
			}
			loads := site.Hits("/app")

			for range 2 { // The second time, the session has been at none of the other origins itself.
				before := hits()
				conn.Close()
				waitParked(t, node, mode)
				conn = harness.Connect(t, node.URL("session="+mode))
				expect(t, "the report", fmt.Sprint(restored(conn)), fmt.Sprint(report{true, mode, nil}))
				expect(t, "the other requests", hits(), before)
				expect(t, "what the frame that was open finds", inFrame(conn.Pages()[0], otherSite(framed), get), ",open,open")
			}
			expect(t, "the loads", site.Hits("/app"), loads+4)
			expect(t, "the tabs", strings.Join(conn.PageURLs(), " "), site.URL+"/app?tab=1#here "+site.URL+"/app?tab=2 data:text/html,<title>Inline</title>")
			pages := conn.Pages()
			expect(t, "what the first tab found", found(t, pages[0]), "ann,ann,ann")
			expect(t, "what the second tab found", found(t, pages[1]), "ann,ann,second")
			pages[2].ExpectTitle("Inline")
			expect(t, "the history's length", pages[0].Eval("history.length"), "1")
			expect(t, "the time zone", pages[0].Eval("Intl.DateTimeFormat().resolvedOptions().timeZone"), "Asia/Tokyo")
			expect(t, "the partitioned cookie", pages[0].Eval(`cookieStore.get("part").then((c) => c.partitioned)`), "true")
			expect(t, "the odd session items", pages[0].Eval(oddItems+`.every(([key, value]) => sessionStorage.getItem(key) === value)`), "true")
			expect(t, "what the frame that had gone finds", inFrame(pages[0], framed.URL, get), "ann,gone,")
			back := conn.NewPage(left.URL + "/app")
			expect(t, "what the origin that was left finds", found(t, back), "ann,left,")
			expect(t, "the odd local items", back.Eval(oddItems+`.every(([key, value]) => localStorage.getItem(key) === value)`), "true")
			expectIn(t, "the listing", node.Get("/sessions"), `"`+mode+`"`, "parkSeconds")
			call(t, node, "DELETE", "/sessions/"+mode, "", http.StatusNoContent)
		}
	})
}

func TestAwkwardTabsCostOnlyThemselves(t *testing.T) {
	t.Parallel()
	site, other := startSite(t), startSite(t)
	var sick atomic.Bool
	for path, symptom := range map[string]http.HandlerFunc{
		"/slow": func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() },
		"/down": func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		"/alert": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "<script>alert(1); found = 'dismissed'</script>")
		},
		"/spin": func(w http.ResponseWriter, _ *http.Request) {
			fmt.Fprint(w, "<script>found = 'stopped'; for (;;);</script>")
		},
	} {
		other.HandleFunc(path, func(w http.ResponseWriter, r *http.Request) {
			if w.Header().Set("Cache-Control", "no-store"); sick.Load() {
				symptom(w, r)
			} else {
				serveApp(w, r)
			}
		})
	}
	node := harness.StartNode(t, "--max-pages=20")
	conn, good := login(t, node.URL("session=a", "park=1h"), site, "ann")
	for _, path := range []string{"/slow", "/down", "/alert", "/spin"} {
		conn.NewPage(other.URL + path).Eval(`sessionStorage.user = "kept"`)
	}
	conn.NewPage(good.Eval(`URL.createObjectURL(new Blob(["text"], {type: "text/html"}))`))
	stuck := startSite(t)
	for _, method := range []string{"Page.crash", "spin", "dialog"} {
		page := conn.NewPage(stuck.URL + "/app")
		page.Eval(`localStorage.user = "stuck"`)
		switch method {
		case "spin":
			page.Eval(`setTimeout(() => { for (;;); })`)
		case "dialog":
			conn.Must(page.SessionID, "Page.enable", nil, nil)
			page.Eval(`setTimeout(alert)`)
			conn.WaitEvent("Page.javascriptDialogOpening")
		default:
			conn.Must("", "Target.setDiscoverTargets", harness.Params{"discover": true}, nil)
			_ = conn.Send(fmt.Appendf(nil, `{"id":9999,"sessionId":%q,"method":%q}`, page.SessionID, method))
			conn.WaitEvent("Target.targetCrashed")
		}
	}
	sick.Store(true)
	conn.Close()
	waitParked(t, node, "a")

	conn = harness.Connect(t, node.URL("session=a"))
	expectIn(t, "the gaps", strings.Join(restored(conn).Gaps, "\n"), "a blob: URL", "sessionStorage of a tab at "+stuck.URL,
		"did not load (no answer in time)", "did not load (net::ERR_EMPTY_RESPONSE)", "its script was stopped")
	expectIn(t, "the log", string(node.WaitLog("session parked")["gaps"]), "a blob: URL")
	pages := conn.Pages()
	expect(t, "the number of tabs", len(pages), 8)
	for i, want := range map[int]string{0: "ann,ann,ann", 3: "dismissed", 4: "stopped", 5: "ann,stuck,", 6: "ann,stuck,"} {
		expect(t, fmt.Sprint("what was found by tab ", i), found(t, pages[i]), want)
	}
	sick.Store(false)
	for i, path := range []string{"/slow", "/down"} {
		page := pages[1+i]
		expectIn(t, "the tab", page.Eval("location.href + ' ' + document.body.innerText"), other.URL+path+" ", "did not load")
		conn.Must(page.SessionID, "Page.reload", nil, nil)
		expect(t, "what it finds once reloaded", found(t, page), "ann,,kept")
	}
}

func TestRestoredTabsObeyTheNewSessionsEgressPolicy(t *testing.T) {
	t.Parallel()
	site, data := startSite(t), "--data-dir="+t.TempDir()
	node := harness.StartNode(t, data, "--drain-timeout=100ms")
	login(t, node.URL("session=a", "park=1h"), site, "ann")
	node = restart(t, node, data, "--egress=public")
	conn := harness.Connect(t, node.URL("session=a"))
	expect(t, "the tabs", strings.Join(conn.PageURLs(), " "), site.URL+"/app")
	expect(t, "the loads", site.Hits("/app"), 1)
}
