// Package render tests /content, /screenshot, /pdf and /scrape, and the command that calls them.
package render

import (
	"bytes"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// These need no settings of their own and leave Chrome alone, so they share one.
func TestRender(t *testing.T) {
	f := start(t)
	f.run("Content", testContent)
	f.run("QuietByDefault", testQuietByDefault)
	f.run("Waits", testWaits)
	f.run("PageIsSetUp", testPageIsSetUp)
	f.run("Screenshot", testScreenshot)
	f.run("PDF", testPDF)
	f.run("ScrapeReportsWhatIsMissingBesideTheRest", testScrapeReportsWhatIsMissingBesideTheRest)
	f.run("EachFailureHasItsOwnCode", testEachFailureHasItsOwnCode)
	f.run("OpenAPIDescribesTheRoutesAndDocsNeedNoNetwork", testOpenAPIDescribesTheRoutesAndDocsNeedNoNetwork)
}

// body is a request's JSON.
type body = map[string]any

// A fixture is a node and a site, as one test sees them.
type fixture struct {
	*testing.T
	node *harness.Node
	site *harness.Site
}

func start(t *testing.T, flags ...string) fixture {
	t.Parallel()
	site := harness.StartSite(t)
	return fixture{t, harness.StartNode(t, flags...), site}
}

// run runs a case beside the others, on the same node with a site of its own.
func (f fixture) run(name string, test func(fixture)) {
	f.Run(name, func(t *testing.T) {
		t.Parallel()
		test(fixture{t, f.node, harness.StartSite(t)})
	})
}

// page serves HTML, and returns its URL.
func (f fixture) page(path, html string) string {
	f.site.HandleFunc(path, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", "text/html; charset=utf-8")
		fmt.Fprint(w, html)
	})
	return f.site.URL + path
}

// hang serves a path that never answers, and returns its URL.
func (f fixture) hang(path string) string {
	f.site.HandleFunc(path, func(_ http.ResponseWriter, r *http.Request) { <-r.Context().Done() })
	return f.site.URL + path
}

func (f fixture) request(route string, fields body) *http.Request {
	data, err := json.Marshal(fields)
	if err != nil {
		f.Fatal(err)
	}
	return f.node.Request(http.MethodPost, route, bytes.NewReader(data))
}

// must makes a request that must succeed.
func (f fixture) must(route string, fields body) harness.Response {
	f.Helper()
	response := harness.Do(f, f.request(route, fields))
	if response.Status != http.StatusOK {
		f.Fatalf("%s: %d %s", route, response.Status, response.Body)
	}
	return response
}

// text returns the visible text of a page.
func (f fixture) text(fields body) string {
	f.Helper()
	fields["format"] = "text"
	return f.must("/content", fields).Body
}

// fails makes a request that must fail with a status and a code, and a message that has all of words.
func (f fixture) fails(route string, fields body, status int, code string, words ...string) {
	f.Helper()
	f.expectFailure(harness.Do(f, f.request(route, fields)), status, code, words...)
}

func (f fixture) expectFailure(response harness.Response, status int, code string, words ...string) {
	f.Helper()
	var answer struct {
		Error struct{ Code, Message string }
	}
	if json.Unmarshal([]byte(response.Body), &answer) != nil || response.Status != status || answer.Error.Code != code {
		f.Errorf("got %d %.300s, want %d %s", response.Status, response.Body, status, code)
		return
	}
	f.contains(answer.Error.Message, words...)
}

func (f fixture) contains(text string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			f.Errorf("%q is missing from %.1000q", part, text)
		}
	}
}

func (f fixture) lacks(text string, parts ...string) {
	f.Helper()
	for _, part := range parts {
		if strings.Contains(text, part) {
			f.Errorf("%q is in %.1000q", part, text)
		}
	}
}

func (f fixture) equal(got, want any) {
	f.Helper()
	if got != want {
		f.Errorf("got %#v, want %#v", got, want)
	}
}
