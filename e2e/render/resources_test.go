package render

import (
	"encoding/base64"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

type failedResource struct{ URL, Kind, Reason string }

// refused returns a URL of a site that the egress policy refuses.
func (f fixture) refused(path string) string {
	listener, err := net.Listen("tcp", "127.0.0.2:0")
	if err != nil {
		f.Fatal(err)
	}
	site := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(http.ResponseWriter, *http.Request) { f.Error("a refused site was reached") })}}
	site.Start()
	f.Cleanup(site.Close)
	return site.URL + path
}

// failed expects an answer to list just these resources, each given as its kind, the end of its URL and a word of its reason.
func (f fixture) failed(got harness.Response, want ...string) {
	f.Helper()
	list := harness.Decode[[]failedResource](f, got.Header.Get("X-Failed-Resources-List"))
	if count := got.Header.Get("X-Failed-Resources"); count != strconv.Itoa(len(want)) {
		f.Errorf("%s resources failed, want %d: %v", count, len(want), list)
	}
	for _, resource := range want {
		words := strings.Fields(resource)
		if !slices.ContainsFunc(list, func(r failedResource) bool {
			return r.Kind == words[0] && strings.HasSuffix(r.URL, words[1]) && strings.Contains(r.Reason, words[2])
		}) {
			f.Errorf("%q is missing from %v", resource, list)
		}
	}
}

func testFailedResources(f fixture) {
	f.run("of each kind", func(f fixture) {
		other := fixture{site: harness.StartSite(f)}
		f.site.HandleFunc("/cut", func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Length", "9000")
			fmt.Fprint(w, "p{}")
		})
		f.site.HandleFunc("/reset", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		f.site.HandleFunc("/busy", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusServiceUnavailable) })
		f.site.Handle("/moved", http.RedirectHandler("/gone", http.StatusFound))
		f.page("/app", "<!doctype html>an application's answer to any path")
		f.file("/garbled", "font/ttf", "no font")
		page := f.page("/page", `<!doctype html><meta http-equiv=Content-Security-Policy content="script-src 'unsafe-inline' 'self'; connect-src 'self'">
			<link rel=stylesheet href=cut><link rel=stylesheet href=app?css><script src=busy></script><script src=`+other.site.URL+`/forbidden></script>
			<style>@font-face{font-family:A;src:url(`+other.file("/font", "font/ttf", font)+`)} @font-face{font-family:B;src:url(garbled)}</style>
			<p style="font-family:A">a<p style="font-family:B">b<img src=moved><img src=moved><img src=reset><img src=app?img><iframe src=frame></iframe>
			<img src=`+f.refused("/logo")+`><img src=`+strings.Replace(f.refused("/secure"), "http", "https", 1)+`><img src=`+other.site.URL+`/far>
			<script>fetch("data"); fetch("`+other.site.URL+`/api")</script>`)
		f.failed(f.must("/pdf", body{"url": page, "failedResources": "list"}),
			"stylesheet /cut net::", "stylesheet /app?css page", "script /busy 503", "script /forbidden csp", "font /font CORS", "font /garbled font",
			"image /moved 404", "image /reset net::", "image /app?img image", "document /frame 404", "image /logo egress", "image /secure egress",
			"image /far 404", "fetch /data 404", "fetch /api csp")
	})
	f.run("that came and were of no use", func(f fixture) {
		const digest = `integrity="sha256-47DEQpj8HBSa+/TImW+5JCeuQeRkm5NMpJWZG3hSuFU="`
		f.page("/gate", "<!doctype html>log in")
		f.file("/garbled", "image/png", "nothing")
		f.file("/plain", "text/plain", "p{}")
		f.file("/code", "text/javascript", "1")
		f.file("/font", "font/ttf", font)
		other := fixture{site: harness.StartSite(f)}
		other.file("/garbled", "image/png", "nothing")
		far := strings.Replace(other.page("/frame", `<img src=garbled?far><style>@font-face{font-family:C;src:url(garbled?remote)}</style><p style="font-family:C">c`), "127.0.0.1", "localhost", 1)
		sheet := other.file("/sheet", "text/css", `@font-face{font-family:A;src:url(`+f.site.URL+`/garbled?font)}`)
		page := f.page("/page", `<!doctype html><link rel=stylesheet href=plain><link rel=stylesheet href=`+sheet+`>
			<style>@font-face{font-family:B;src:url(font)} @font-face{font-family:B;font-weight:bold;src:url(garbled?bold)}</style>
			<p style="font-family:A;background:url(gate?back)">a<p style="font-family:B">b<b>c</b><svg><image href=gate?svg width=9 height=9 /></svg>
			<div><template shadowrootmode=open><img src=garbled?shadow></template></div><iframe srcdoc="<img src=garbled?near>"></iframe><iframe src=`+far+`></iframe>
			<script src=gate?classic></script><script type=module src=plain?module></script><script src=code `+digest+`></script>`)
		f.failed(f.must("/content", body{"url": page, "failedResources": "list"}),
			"stylesheet /plain text/css", "font ?font font", "font ?bold font", "image ?back image", "image ?svg image", "image ?shadow image",
			"image ?near image", "image ?far image", "font ?remote font", "script ?classic page", "script ?module module", "script /code integrity")
	})
	f.run("that are still loading", func(f fixture) {
		f.site.HandleFunc("/slow", func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(time.Second)
			fmt.Fprint(w, picture(36))
		})
		late := f.page("/late", `<body onload="document.body.innerHTML = '<p><img src=slow>'">`)
		f.contains(f.must("/pdf", body{"url": late, "waitForSelector": body{"selector": "p"}, "failedResources": "fail"}).Body, pictured(36))
		hurried := body{"html": "<img src=" + f.hang("/never") + ">", "gotoOptions": body{"waitUntil": "domcontentloaded"}, "failedResources": "list"}
		f.failed(f.must("/screenshot", hurried), "image /never loading")
	})
	f.run("but not on a page that is whole", func(f fixture) {
		f.page("/font", font)
		f.page("/image", picture(37))
		f.page("/sheet", "p{font-family:A,B}")
		f.page("/code", `new Image().src = "beacon"`)
		f.page("/beacon", "ok")
		f.file("/pixel", "image/gif", "")
		f.page("/first", `<img src=gone onerror="location = 'beacon'">`)
		page := f.page("/page", `<link rel=prefetch href=next><link rel=stylesheet href=sheet><link rel=stylesheet href=off disabled integrity=sha256-x>
			<style>@font-face{font-family:A;src:url(none.woff2),url(font)}</style><script src=code></script>
			<p style="background:url(image)">a<img src=pixel width=1 height=1><iframe src=first></iframe>`)
		f.contains(f.must("/pdf", body{"url": page, "failedResources": "fail"}).Body, fontName)
		f.must("/content", body{"html": "<script src=a.js></script>", "setJavaScriptEnabled": false, "failedResources": "fail"})
		f.file("/a.xsl", "text/xsl", `<stylesheet version="1.0" xmlns="http://www.w3.org/1999/XSL/Transform"><template match="/"><html xmlns="">styled</html></template></stylesheet>`)
		feed := f.file("/feed", "application/xml", `<?xml-stylesheet type="text/xsl" href="a.xsl"?><a/>`)
		f.must("/screenshot", body{"url": feed, "gotoOptions": body{"waitUntil": "load"}, "failedResources": "fail"})
	})
	f.run("as mixed content", func(f fixture) {
		page := body{"pattern": "^https:", "response": body{"contentType": "text/html", "body": "<script src=http://a.test/a.js></script>"}}
		f.failed(f.must("/content", body{"url": "https://a.test/", "requestInterceptors": []body{page}, "failedResources": "list"}), "script /a.js mixed-content")
	})
	f.run("that markup has no address for", func(f fixture) {
		f.failed(f.must("/screenshot", body{"failedResources": "list", "html": `<link rel=stylesheet href=a.css><script src=a.js></script>
			<style>@import "b.css"; @font-face{font-family:A;src:url(a.ttf)} p{font-family:A;background:url(b.png)}</style><p>a<img src=größe.png>
			<iframe src=a.html></iframe><object data=a.svg></object><video poster=c.png></video><svg><use href=b.svg#a /></svg><img srcset="d.png 1x">
			<picture><source srcset=e.png><img></picture><style>p::before{content:url(f.png)}</style><link rel=preload as=style href=c.css>`}),
			"stylesheet a.css absolute", "script a.js absolute", "stylesheet b.css absolute", "font a.ttf absolute", "image b.png absolute", "image größe.png absolute",
			"document a.html absolute", "document a.svg absolute", "image c.png absolute", "other b.svg absolute", "image d.png absolute",
			"image e.png absolute", "image f.png absolute", "stylesheet c.css absolute")
	})
	f.run("but not what was done without on purpose", func(f fixture) {
		f.site.HandleFunc("/pixel", func(w http.ResponseWriter, _ *http.Request) { w.WriteHeader(http.StatusNoContent) })
		f.site.Handle("/tracker", http.RedirectHandler("/advert?2", http.StatusFound))
		f.hang("/slow")
		f.page("/page", `<link rel=icon href=symbol.png><link rel=stylesheet href=a.css><img src=advert><img src=tracker><img src=mock><img src=pixel><img src=""><script>
			const stop = new AbortController(); fetch("slow", stop).catch(() => {}); setTimeout(() => stop.abort(), 50); navigator.sendBeacon("beacon")</script>`)
		f.failed(f.must("/content", body{
			"url": f.page("/first", `<img src=gone onerror="location = 'page'">`), "failedResources": "fail", "rejectResourceTypes": []string{"stylesheet"},
			"rejectRequestPattern": []string{"advert"}, "requestInterceptors": []body{{"pattern": "mock", "response": body{"status": 404}}},
		}))
	})
	f.run("on every route", func(f fixture) {
		page := strings.Replace(f.page("/page", `<img src="gone?key=hunter2">`), "//", "//me:hunter2@", 1)
		for _, route := range []string{"/content", "/screenshot", "/pdf", "/scrape"} {
			request := body{"url": page}
			if route == "/scrape" {
				request["elements"] = []body{{"selector": "img"}}
			}
			got := f.must(route, request)
			f.equal(got.Header.Get("X-Failed-Resources")+got.Header.Get("X-Failed-Resources-List"), "1")
		}
		refusal := harness.Do(f, f.request("/pdf", body{"url": page, "failedResources": "fail"}))
		f.expectFailure(refusal, 502, "resource_failed", "image "+f.site.URL+"/gone (status 404")
		f.lacks(refusal.Body+f.node.Stderr(), "hunter2")
	})
	f.run("in a list of bounded size", func(f fixture) {
		var images strings.Builder
		for i := range 30 {
			fmt.Fprintf(&images, "<img src=%d%s>", i, strings.Repeat("x", 500))
		}
		got := f.must("/content", body{"html": images.String(), "failedResources": "list"})
		list := got.Header.Get("X-Failed-Resources-List")
		if f.equal(got.Header.Get("X-Failed-Resources"), "30"); len(list) > 2400 || len(harness.Decode[[]failedResource](f, list)) < 3 {
			f.Errorf("the list is %s", list)
		}
	})
}

// job returns what is told of a job once it has ended, and its path.
func (f fixture) job(fields body) (told, path string) {
	f.Helper()
	accepted := harness.Do(f, f.request("/jobs", fields))
	if accepted.Status != http.StatusAccepted {
		f.Fatal(accepted.Body)
	}
	path = "/" + accepted.Header.Get("Location")
	harness.Eventually(f, func() error {
		if told = f.node.Get(path); !strings.Contains(told, "endedAt") {
			return fmt.Errorf("the job has not ended: %s", told)
		}
		return nil
	})
	return told, path
}

func testJobsAndMCPTellOfGaps(f fixture) {
	page := f.page("/page", `<img src=gone>`)
	told, path := f.job(body{"url": page, "failedResources": "list", "bestAttempt": true, "waitForSelector": body{"selector": "p", "timeout": 1}})
	f.contains(told, `"incomplete":true,"failedResources":1,"failedResourceList":[{"url":"`+f.site.URL+`/gone","kind":"image"`)
	result := harness.Do(f, f.node.Request(http.MethodGet, path+"/result", nil))
	f.failed(result, "image /gone 404")
	f.equal(result.Header.Get("X-Render-Incomplete"), "true")
	told, _ = f.job(body{"url": page, "failedResources": "fail"})
	f.contains(told, `"code":"resource_failed"`)

	f.contains(f.mcpRender(body{"url": page}), "1 of the page's resources did not load: image "+f.site.URL+"/gone")
}

// mcpRender returns the answer to a call of the render tool.
func (f fixture) mcpRender(arguments body) string {
	call := f.request("/mcp", body{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": body{"name": "render", "arguments": arguments}})
	call.Header.Set("Content-Type", "application/json")
	call.Header.Set("Accept", "application/json, text/event-stream")
	return harness.Do(f, call).Body
}

func testInterceptorsTakeBase64(f fixture) {
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	got := f.must("/pdf", body{
		"url": f.page("/page", `<link rel=stylesheet href=sheet><p>text<img src=logo>
			<script>fetch("rows").then((r) => r.text()).then((text) => { document.title = text })</script>`), "failedResources": "fail",
		"requestInterceptors": []body{
			{"pattern": "/sheet$", "response": body{"contentType": "text/css", "body": encode(`@font-face{font-family:F;src:url(font)} p{font-family:F}`)}},
			{"pattern": "/rows$", "response": body{"contentType": "application/csv", "body": "stub"}},
			{"pattern": "/font$", "response": body{"body": encode(font)}},
			{"pattern": "/logo$", "response": body{"contentType": "image/png", "body": encode(picture(35))}},
		},
	})
	f.contains(got.Body, fontName, pictured(35), "/Title (stub)")
}

func testURLBeatsHTML(f fixture) {
	request := body{"url": f.page("/page", "from the site"), "html": "from the body", "gotoOptions": body{"referer": "http://a.test/"}}
	f.equal(f.text(request), "from the site")
	told, path := f.job(request)
	f.contains(told, `"failedResources":0`)
	f.equal(f.node.Get(path+"/result"), "from the site")
}
