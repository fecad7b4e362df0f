package render

import (
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"time"

	"github.com/gorilla/websocket"
)

func testContent(f fixture) {
	f.run("has what scripts made, and describes the response", func(f fixture) {
		page := f.page("/page", `<!doctype html><title>T</title><body><script>document.body.append("made " + 6 * 7 + " é😀")</script>`)
		f.site.Handle("/moved", http.RedirectHandler("/page", http.StatusFound))
		got := f.must("/chromium/content/", body{"url": " " + f.site.URL + "/moved\n", "timings": true})
		f.contains(got.Body, "<!DOCTYPE html><html><head><title>T", "made 42 é😀")
		site, _ := url.Parse(page)
		for name, want := range map[string]string{
			"Content-Type": "text/html; charset=utf-8", "Content-Security-Policy": "sandbox", "X-Response-Code": "200",
			"X-Response-Status": "OK", "X-Response-URL": page, "X-Response-IP": "127.0.0.1", "X-Response-Port": site.Port(),
		} {
			f.equal(got.Header.Get(name), want)
		}
		f.contains(got.Header.Get("Server-Timing"), "first-byte;dur=", "dom-content-loaded;dur=", " load;dur=", "first-paint;dur=", "first-contentful-paint;dur=")
	})
	f.run("a site's own error status is a result", func(f fixture) {
		f.site.HandleFunc("/forbidden", func(w http.ResponseWriter, _ *http.Request) { http.Error(w, "members only", http.StatusForbidden) })
		f.site.HandleFunc("/bare", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusInternalServerError) })
		got := f.must("/chrome/content", body{"url": f.site.URL + "/forbidden"})
		f.contains(got.Body, "members only")
		f.equal(got.Header.Get("X-Response-Code"), "403")
		f.equal(f.must("/content", body{"url": f.site.URL + "/bare"}).Header.Get("X-Response-Code"), "500")
	})
	f.run("html loads its resources and timers", func(f fixture) {
		script := f.page("/app.js", `setTimeout(() => document.body.append("late"), 900)`)
		f.equal(f.text(body{"html": `<body><script src="` + script + `"></script><script>alert(1)</script>`}), "late")
	})
	f.run("text and Markdown have only what is visible", func(f fixture) {
		prose := strings.Repeat("The river rose through the night, and by morning the town had moved uphill. ", 12)
		page := f.page("/news/flood", `<title>The flood of the year</title><nav><a href="/">Home menu</a></nav><p hidden>secret</p>
			<article><h2>Morning</h2><p>`+prose+`<a href="next">more</a></p><p>`+prose+`</p>
			<table><tr><th>Day<th>Level<tr><td>1<td>4 m</table></article><footer>All rights</footer><script>0</script>`)
		text := f.text(body{"url": page})
		f.contains(text, "Home menu", "Morning\n")
		f.lacks(text, "secret", "<")
		whole := f.must("/content", body{"url": page, "format": "markdown"})
		f.equal(whole.Header.Get("Content-Type"), "text/markdown; charset=utf-8")
		f.contains(whole.Body, "[Home menu]("+f.site.URL+"/)", "## Morning", "[more]("+f.site.URL+"/news/next)", "| Day | Level |")
		f.lacks(whole.Body, "secret")
		article := f.must("/content", body{"url": page, "format": "markdown", "article": true}).Body
		f.contains(article, "# The flood of the year", "The river rose")
		f.lacks(article, "Home menu", "All rights")
		f.equal(f.text(body{"html": "<p>", "article": true}), "")
	})
	f.run("Markdown has what shadow trees show", func(f fixture) {
		f.equal(f.must("/content", body{"format": "markdown", "html": `<x-card><b slot="name">Ali</b><i>unslotted</i></x-card><p style="visibility:hidden">ghost</p>
			<script>document.querySelector("x-card").attachShadow({mode: "open"}).innerHTML = "<h2>Card</h2><slot name=name>nobody</slot> <slot name=age>unknown</slot>"</script>`,
		}).Body, "## Card\n\n**Ali** unknown")
	})
	f.run("a page that loads too much is refused", func(f fixture) {
		f.fails("/content", body{"url": f.site.Glutton(), "waitForSelector": body{"selector": "p", "timeout": 0}}, 422, "page_too_large", "512 MiB")
	})
	f.run("a result over the limit is refused", func(f fixture) {
		f.fails("/content", body{"html": `<body hidden><script>document.body.append("x".repeat(33e6))</script>`}, 422, "page_too_large", "32000000")
	})
}

// clock is a page that says so if it is kept for some milliseconds. A request that held the wait up would
// keep it for 5 s, and a run of them for 10 s. The timer is a worker's, which is not waited for.
const clock = `<body><script>new Worker(URL.createObjectURL(new Blob(["setTimeout(postMessage, %d, 0)"]))).onmessage = () => document.body.append("held up");%s</script>`

func testQuietByDefault(f fixture) {
	f.run("data that comes late, slowly and in steps is there", func(f fixture) {
		f.site.HandleFunc("/api/", func(w http.ResponseWriter, r *http.Request) {
			time.Sleep(700 * time.Millisecond) // longer than the silence that ends the wait
			fmt.Fprint(w, r.URL.Path)
		})
		f.equal(f.text(body{"url": f.page("/app", `<body><script>
			const load = async (path) => document.body.append(await (await fetch(path)).text());
			setTimeout(async () => { await load("/api/user"); setTimeout(() => load("/api/orders"), 100) }, 1000)
		</script>`)}), "/api/user/api/orders")
	})
	f.run("redirects by script, by tag and by header are followed", func(f fixture) {
		last := f.page("/last", "arrived")
		f.serve("/third", "text/html", "moved", "Refresh", "1; url=/last")
		f.page("/second", `<meta http-equiv="Refresh" content="1; url=/third">moved`)
		got := f.must("/content", body{"url": f.page("/first", `<script>setTimeout(() => location.replace("/second"), 200)</script>`)})
		f.contains(got.Body, "arrived")
		f.equal(got.Header.Get("X-Response-URL"), last)
	})
	f.run("streams, sockets, beacons and polling don't hold it up", func(f fixture) {
		f.hang("/beacon")
		f.hang("/poll")
		f.site.HandleFunc("/events", func(w http.ResponseWriter, r *http.Request) {
			w.Header().Set("Content-Type", "text/event-stream")
			fmt.Fprint(w, "data: news\n\n")
			_ = http.NewResponseController(w).Flush()
			<-r.Context().Done()
		})
		f.site.HandleFunc("/socket", func(w http.ResponseWriter, r *http.Request) {
			if conn, err := new(websocket.Upgrader).Upgrade(w, r, nil); err == nil {
				defer conn.Close()
				_, _ = io.Copy(io.Discard, conn.NetConn())
			}
		})
		f.equal(f.text(body{"url": f.page("/live", fmt.Sprintf(clock, 4900, `
			new EventSource("/events").onmessage = (event) => document.body.append(event.data);
			fetch("/events"); fetch("/poll"); new WebSocket("/socket"); navigator.sendBeacon("/beacon");
			setInterval(() => fetch("/login?t=" + Date.now()), 100)`))}), "news")
	})
	f.run("a long poll is given up on", func(f fixture) {
		f.hang("/news")
		page := f.page("/chat", fmt.Sprintf(clock, 9900, `fetch("/news"); document.body.append("ready")`))
		f.equal(f.text(body{"url": page}), "ready")
	})
	f.run("a short timeout cuts the quiet short without failing", func(f fixture) {
		f.hang("/news")
		f.equal(f.text(body{"url": f.page("/chat", `ready<script>fetch("/news")</script>`), "gotoOptions": body{"timeout": 4000}}), "ready")
	})
}

func testWaits(f fixture) {
	const later = `<body><i id="spinner">…</i><script>setTimeout(() => {
		document.body.innerHTML = '<p title="\'); x = \` + "`" + `">done</p>'; window.ready = true; document.dispatchEvent(new Event("ready"));
	}, 300)</script>`
	for name, fields := range map[string]body{
		"a selector is a value": {"waitForSelector": body{"selector": `p[title="'); x = ` + "`" + `"]`, "visible": true}},
		"hidden":                {"waitForSelector": body{"selector": "#spinner", "hidden": true}},
		"function":              {"waitForFunction": body{"fn": "async () => window.ready; ", "polling": "raf"}},
		"expression":            {"waitForFunction": body{"fn": "window.ready // soon", "polling": 50}},
		"event":                 {"waitForEvent": body{"event": "ready"}},
		"an event that is past": {"waitForEvent": body{"event": "ready"}, "gotoOptions": body{"waitUntil": []string{"load", "networkidle0"}}},
		"timeout":               {"waitForTimeout": 600, "gotoOptions": body{"waitUntil": "domcontentloaded"}},
	} {
		f.run(name, func(f fixture) {
			fields["url"] = f.page("/later", later)
			f.equal(f.text(fields), "done")
		})
	}
	f.run("a wait that fails is named, unless bestAttempt goes on", func(f fixture) {
		fields := body{"html": "partial", "waitForSelector": body{"selector": "#never", "timeout": 100}}
		f.fails("/content", fields, 504, "timeout", "#never", "100ms")
		fields["bestAttempt"] = true
		got := f.must("/content", fields)
		f.contains(got.Body, "partial")
		f.equal(got.Header.Get("X-Render-Incomplete"), "true")
		f.fails("/content", body{"html": "x", "waitForSelector": body{"selector": "p["}}, 422, "page_error", "not a valid selector")
	})
	f.run("bestAttempt takes a page that never loads", func(f fixture) {
		page := f.page("/stuck", `partial<img src="`+f.hang("/image")+`">`)
		f.contains(f.must("/content?timeout=4s", body{"url": page, "bestAttempt": true, "gotoOptions": body{"waitUntil": "load"}}).Body, "partial")
	})
}

func testPageIsSetUp(f fixture) {
	f.run("as a person somewhere", func(f fixture) {
		page := f.page("/who", `<body><script>navigator.geolocation.getCurrentPosition(({coords}) => document.body.innerHTML = "<p>" + [
			navigator.userAgent, navigator.platform, navigator.language, Intl.DateTimeFormat().resolvedOptions().timeZone, coords.latitude, coords.longitude,
			innerWidth, devicePixelRatio, navigator.maxTouchPoints, matchMedia("print").matches].join(" "))</script>`)
		f.equal(f.text(body{
			"url": page, "waitForSelector": body{"selector": "p"}, "userAgent": body{"userAgent": "Tester", "platform": "Plan9"},
			"locale": "de-DE", "timezone": "Asia/Tokyo", "geolocation": body{"latitude": 0, "longitude": 139.5}, "emulateMediaType": "print",
			"viewport": body{"width": 500, "height": 400, "deviceScaleFactor": 2, "hasTouch": true}, "authenticate": nil,
		}), "Tester Plan9 de-DE Asia/Tokyo 0 139.5 500 2 1 true")
	})
	f.run("with headers, cookies and a login that only its site gets", func(f fixture) {
		f.site.HandleFunc("/private/", func(w http.ResponseWriter, r *http.Request) {
			user, password, ok := r.BasicAuth()
			if !ok || password != "open sesame" {
				w.Header().Set("WWW-Authenticate", `Basic realm="x"`)
				http.Error(w, "who?", http.StatusUnauthorized)
				return
			}
			fmt.Fprint(w, user, " ", r.Header.Get("X-Team"), " ", r.Header.Get("Cookie"), " ", r.Referer(), " ", r.UserAgent())
		})
		fields := body{
			"url": f.site.URL + "/private/a", "authenticate": body{"username": "ali", "password": "open sesame"}, "userAgent": "Plain",
			"setExtraHTTPHeaders": body{"X-Team": "red"}, "gotoOptions": body{"referer": "http://search.test/?q=1"},
			"cookies": []body{{"name": "a", "value": "1"}, {"name": "b", "value": "2", "domain": "127.0.0.1", "path": "/private", "expires": -1, "session": true, "size": 2}},
		}
		f.equal(f.text(fields), "ali red b=2; a=1 http://search.test/?q=1 Plain")
		f.site.Handle("/away", http.RedirectHandler(strings.Replace(f.site.URL, "127.0.0.1", "localhost", 1)+"/private/a", http.StatusFound))
		fields["url"] = f.site.URL + "/away"
		f.equal(f.must("/content", fields).Header.Get("X-Response-Code"), "401")
		f.equal(f.must("/content", body{"url": f.site.URL + "/private/a"}).Header.Get("X-Response-Code"), "401")
	})
	f.run("with requests rejected and answered", func(f fixture) {
		page := f.page("/busy", `<body><img src="/picture"><script src="/tracker.js"></script><script src="/data.js"></script><script src="/kept.js"></script>`)
		f.equal(f.text(body{
			"url": page, "rejectResourceTypes": []string{"image"}, "rejectRequestPattern": []string{`track.*\.js$`},
			"requestInterceptors": []body{{"pattern": "data", "response": body{"contentType": "text/javascript", "body": "document.body.append('canned')"}}},
		}), "canned")
		f.equal([4]int{f.site.Hits("/picture"), f.site.Hits("/tracker.js"), f.site.Hits("/data.js"), f.site.Hits("/kept.js")}, [4]int{0, 0, 0, 1})
	})
	f.run("with fetch rejected and not XHR", func(f fixture) {
		page := f.page("/both", `<script>fetch("/fetched"); const r = new XMLHttpRequest(); r.open("GET", "/asked"); r.send()</script>`)
		f.must("/content", body{"url": page, "rejectResourceTypes": []string{"fetch"}})
		f.equal([2]int{f.site.Hits("/fetched"), f.site.Hits("/asked")}, [2]int{0, 1})
	})
	f.run("with tags added, whatever its policy", func(f fixture) {
		page := f.page("/strict", `<meta http-equiv="Content-Security-Policy" content="default-src 'none'"><p>banner</p>`)
		f.equal(f.text(body{
			"url": page, "addStyleTag": []body{{"content": "p { display: none }"}},
			"addScriptTag": []body{{"url": f.page("/lib.js", "var lib = 'added'")}, {"content": "document.body.append(lib)"}},
		}), "added")
	})
	f.run("with no JavaScript", func(f fixture) {
		page := f.page("/plain", `<p>static</p><script>document.body.append("dynamic")</script>`)
		f.equal(f.text(body{"url": page, "setJavaScriptEnabled": false}), "static")
	})
	f.run("behind a proxy", func(f fixture) {
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			conn, stream, _ := http.NewResponseController(w).Hijack()
			defer conn.Close()
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\n\r\n")
			_, _ = http.ReadRequest(stream.Reader)
			fmt.Fprint(conn, "HTTP/1.1 200 OK\r\nConnection: close\r\n\r\nby way of the proxy to ", r.Host)
		}))
		defer proxy.Close()
		got := f.must("/content", body{"url": f.site.URL, "proxy": proxy.URL})
		f.contains(got.Body, "by way of the proxy to "+strings.TrimPrefix(f.site.URL, "http://"))
		f.equal(got.Header.Get("X-Response-IP"), "")
	})
}
