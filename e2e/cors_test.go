package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// fetchFromPage calls a route as a web application would, and gives what that can read of the answer.
const fetchFromPage = `fetch(%q, { method: %q, body: %q || undefined, credentials: %q,
  headers: { Authorization: "Bearer " + %q, "Content-Type": "application/json", Accept: "application/json, text/event-stream" } })
  .then(async (r) => [r.status, ...[...r.headers].map(([name, value]) => name + ": " + value), await r.text()].join("\n"), () => "blocked")`

func TestOnlyPagesOnAllowedOriginsCanCallTheRoutes(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		node := harness.StartNode(t, "--chrome="+chrome, "--token=secret", "--allow-origin="+site.URL)
		conn, base := harness.Connect(t, node.URL()), "http://"+node.Addr
		allowed, other := conn.NewPage(site.URL), conn.NewPage(strings.Replace(site.URL, "127.0.0.1", "localhost", 1))
		const incomplete = `{"url":"data:text/html,<p>rendered","bestAttempt":true,"waitForSelector":{"selector":"#none","timeout":1}}`
		rendered := []string{"200\n", "x-response-code: 200", "x-render-incomplete: true", "server-timing: ", "<p>rendered"}
		for _, test := range []struct {
			page                            *harness.Page
			route, body, credentials, token string
			want                            []string
		}{
			{allowed, "POST /content", incomplete, "omit", "secret", append(rendered, "x-content-type-options: nosniff")},
			{allowed, "POST /chromium/content/", incomplete, "include", "secret", rendered},
			{allowed, "POST /content", "{}", "omit", "wrong", []string{"401\n", "www-authenticate: ", "unauthorized"}},
			{allowed, "POST /pdf", `{"nope":1}`, "omit", "secret", []string{"400\n", "nope"}},
			{allowed, "PUT /pdf", "{}", "omit", "secret", []string{"405\n", "allow: POST"}},
			{allowed, "DELETE /sessions/nobody", "", "omit", "secret", []string{"404\n", "not_found"}},
			{allowed, "GET /kill/nobody", "", "omit", "secret", []string{"404\n", "not_found"}},
			{allowed, "POST /mcp", `{"jsonrpc":"2.0","id":1,"method":"tools/list"}`, "omit", "secret", []string{"200\n", "run_script"}},
			{allowed, "GET /dashboard/state", "", "omit", "secret", []string{"blocked"}},
			{other, "GET /active", "", "omit", "secret", []string{"blocked"}},
		} {
			method, path, _ := strings.Cut(test.route, " ")
			got := test.page.Eval(fmt.Sprintf(fetchFromPage, base+path, method, test.body, test.credentials, test.token))
			for _, want := range test.want {
				if !strings.Contains(got, want) {
					t.Errorf("%s: %q is missing from %s", test.route, want, got)
				}
			}
		}
		// These need no preflight, so only the answer's headers keep them from the page.
		for page, path := range map[*harness.Page]string{allowed: "/dashboard/state", other: "/active"} {
			if got := page.Eval(fmt.Sprintf(`fetch(%q).then(() => "read", () => "blocked")`, base+path+"?token=secret")); got != "blocked" {
				t.Errorf("%s was %s", path, got)
			}
		}
		for origin, want := range map[string]int{"": http.StatusNoContent, site.URL: http.StatusNoContent, "http://other.test": http.StatusForbidden} {
			request := node.Request(http.MethodGet, "/active", nil)
			request.Header.Set("Origin", origin)
			if got := harness.Do(t, request); got.Status != want || got.Header.Get("Vary") != "Origin" {
				t.Errorf("from %q: got %d with %v, want %d with Vary", origin, got.Status, got.Header, want)
			}
		}
	})
}
