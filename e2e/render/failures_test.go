package render

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func testEachFailureHasItsOwnCode(f fixture) {
	f.run("unreachable", func(f fixture) {
		f.site.HandleFunc("/cut", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
		f.fails("/content", body{"url": f.site.URL + "/cut", "bestAttempt": true}, 502, "site_unreachable", "127.0.0.1")
		untrusted := httptest.NewTLSServer(http.NotFoundHandler())
		defer untrusted.Close()
		f.fails("/screenshot", body{"url": untrusted.URL}, 502, "site_unreachable", "ERR_CERT_AUTHORITY_INVALID")
	})
	f.run("timeout", func(f fixture) {
		f.fails("/content", body{"url": f.hang("/slow"), "gotoOptions": body{"timeout": 300}}, 504, "timeout", "gotoOptions.timeout")
		f.fails("/pdf?timeout=1000", body{"html": "<script>for (;;);</script>"}, 504, "timeout", "1s")
	})
	f.run("not a page", func(f fixture) {
		f.fails("/content", body{"url": f.site.URL + "/report.txt"}, 422, "page_error", "download")
		f.fails("/content", body{"html": "<script>window.close()</script>", "waitForSelector": body{"selector": "p"}}, 422, "page_error", "closed")
	})
}

func (f fixture) waitForHits(path string, want int) {
	harness.Eventually(f, func() error {
		if got := f.site.Hits(path); got < want {
			return fmt.Errorf("%s has had %d requests, want %d", path, got, want)
		}
		return nil
	})
}

// later makes a request in the background. Its answer is the status and the start of the body, or the error.
func (f fixture) later(ctx context.Context, route string, fields body) <-chan string {
	request, answer := f.request(route, fields).WithContext(ctx), make(chan string, 1)
	go func() {
		response, err := http.DefaultClient.Do(request)
		if err != nil {
			answer <- err.Error()
			return
		}
		defer response.Body.Close()
		text, _ := io.ReadAll(response.Body)
		answer <- response.Status + " " + string(text)
	}()
	return answer
}

func TestRenderQueuesAndStopsWhenItsCallerLeaves(t *testing.T) {
	f := start(t, "--max-sessions=1")
	ctx, leave := context.WithCancel(t.Context())
	first := f.later(ctx, "/content", body{"url": f.hang("/slow"), "gotoOptions": body{"timeout": 0}})
	f.waitForHits("/slow", 1)
	second := f.later(t.Context(), "/content", body{"html": "my turn"})
	f.node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})

	// What is wrong is refused without a wait.
	f.fails("/content?tmeout=5", body{"html": "x"}, 400, "bad_option", "tmeout")
	f.fails("/screenshot", body{"html": "x", "options": body{"path": "a.png"}}, 400, "bad_request", `"options.path" is not supported`)
	f.expectFailure(harness.Do(t, f.node.Request(http.MethodPost, "/pdf", strings.NewReader(strings.Repeat(" ", 32<<20+1)))), 413, "body_too_large", "32 MiB")
	f.equal(f.node.Metric("browserpool_refusals_total", `reason="body_too_large"`), 1.0)

	leave()
	f.contains(<-first, "canceled")
	f.contains(<-second, "200 OK", "my turn")
}

func TestPrivateAddressesAreOnlyForLocalUse(t *testing.T) {
	f := start(t)
	request := f.request("/content", body{"url": f.site.URL})
	request.Header.Set("X-Forwarded-For", "127.0.0.1")
	f.expectFailure(harness.Do(t, request), 403, "address_refused", "--capture-egress")

	f.node = harness.StartNode(t, "--token=secret", "--warm-pages=0")
	f.fails("/content", body{"url": f.site.URL, "bestAttempt": true}, 403, "address_refused", "not public")
	f.fails("/pdf", body{"url": strings.Replace(f.site.URL, "http", "https", 1)}, 403, "address_refused")
	f.fails("/content", body{"html": "x", "proxy": f.site.URL}, 403, "forbidden_option")
	f.must("/screenshot", body{"html": `<img src="` + f.site.URL + `"><iframe src="` + f.site.URL + `"></iframe>`})
	f.equal(f.site.Hits("/"), 0)
}

func TestOperatorCanAllowAHost(t *testing.T) {
	allowed := harness.StartSite(t)
	f := start(t, "--token=secret", "--capture-egress="+strings.TrimPrefix(allowed.URL, "http://"))
	f.contains(f.must("/content", body{"url": allowed.URL}).Body, harness.SiteTitle)
	allowed.Handle("/away", http.RedirectHandler(f.site.URL, http.StatusFound))
	f.fails("/content", body{"url": allowed.URL + "/away"}, 403, "address_refused")
	f.fails("/content", body{"html": `<script>setTimeout(() => location = "` + f.site.URL + `")</script>`}, 403, "address_refused")
	f.equal(f.site.Hits("/"), 0)
}

func TestNodeOnAnUpstreamSaysWhyItCannotRender(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--upstream="+harness.StartBareChrome(t, harness.HeadlessShell(t)))
	fixture{T: t, node: node}.fails("/content", body{"html": "x"}, 400, "bad_option", "egress policy", "launches its own")
}
