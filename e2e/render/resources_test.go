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
	f.run("as mixed content", func(f fixture) {
		page := body{"pattern": "^https:", "response": body{"contentType": "text/html", "body": "<script src=http://a.test/a.js></script>"}}
		f.failed(f.must("/content", body{"url": "https://a.test/", "requestInterceptors": []body{page}, "failedResources": "list"}), "script /a.js mixed-content")
	})
	f.run("that markup has no address for", func(f fixture) {
		f.failed(f.must("/screenshot", body{"failedResources": "list", "html": `<link rel=stylesheet href=a.css><script src=a.js></script>
			<style>@import "b.css"; @font-face{font-family:A;src:url(a.ttf)} p{font-family:A;background:url(b.png)}</style><p>a<img src=größe.png>`}),
			"stylesheet a.css absolute", "script a.js absolute", "stylesheet b.css absolute", "font a.ttf absolute", "image b.png absolute", "image größe.png absolute")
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

	call := f.request("/mcp", body{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": body{"name": "render", "arguments": body{"url": page}}})
	call.Header.Set("Content-Type", "application/json")
	call.Header.Set("Accept", "application/json, text/event-stream")
	f.contains(harness.Do(f, call).Body, "1 of the page's resources did not load: image "+f.site.URL+"/gone")
}

func testInterceptorsTakeBase64(f fixture) {
	encode := func(text string) string { return base64.StdEncoding.EncodeToString([]byte(text)) }
	got := f.must("/pdf", body{
		"url": f.page("/page", `<link rel=stylesheet href=sheet><p>text<img src=logo>`), "failedResources": "fail",
		"requestInterceptors": []body{
			{"pattern": "/sheet$", "response": body{"contentType": "text/css", "body": encode(`@font-face{font-family:F;src:url(font)} p{font-family:F}`)}},
			{"pattern": "/font$", "response": body{"body": encode(font)}},
			{"pattern": "/logo$", "response": body{"contentType": "image/png", "body": encode(picture(35))}},
		},
	})
	f.contains(got.Body, fontName, pictured(35))
}

func testURLBeatsHTML(f fixture) {
	request := body{"url": f.page("/page", "from the site"), "html": "from the body", "gotoOptions": body{"referer": "http://a.test/"}}
	f.equal(f.text(request), "from the site")
	told, path := f.job(request)
	f.contains(told, `"failedResources":0`)
	f.equal(f.node.Get(path+"/result"), "from the site")
}
