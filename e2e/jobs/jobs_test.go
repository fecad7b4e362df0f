package jobs

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func writeFile(t testing.TB, name, text string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), name)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestJobsOnOneNode(t *testing.T) {
	t.Parallel()
	site := startSite(t)
	tenants := writeFile(t, "pool.yaml", "tenants:\n- {name: ops, token: ops-token, role: admin}\n- {name: other, token: other-token, max-sessions: 1}\n")
	node := start(t, "--config="+tenants, "--capture-egress=any", "--max-jobs=2").node
	node.Token = "ops-token"

	t.Run("any request", func(t *testing.T) {
		c := client{t: t, node: node}
		for want, body := range map[string]object{
			"<h1>Page 1</h1>": {"url": site.page(1)},
			"# Inline":        {"html": "<h1>Inline</h1>", "format": "markdown"},
			"%PDF":            {"url": site.page(1), "format": "pdf", "options": object{"landscape": true}},
			"JFIF":            {"url": site.page(1), "format": "screenshot", "options": object{"type": "jpeg"}},
			`"text":"Page 2"`: {"url": site.page(2), "elements": []object{{"selector": "h1"}}},
			`"Page 3"`:        {"yaml": "steps:\n- {action: goto, url: '" + site.page(3) + "'}\n- {action: eval, expression: document.body.innerText}"},
		} {
			job := c.submit(body)
			c.ends(job, "done")
			result := c.file(job + "/result")
			expectIn(t, result.Body, want)
			expectIn(t, result.Header.Get("Content-Security-Policy")+result.Header.Get("Content-Disposition"), "sandbox", "attachment")
		}
		job := c.submit(object{"steps": []object{{"action": "eval", "expression": "missing()"}}})
		if failed := c.ends(job, "failed"); failed.Error.Code != "script_failed" || failed.Pages[0].Attempts != 1 {
			t.Errorf("the script is %+v", failed)
		}
		expectIn(t, c.file(job+"/result").Body, `"success":false`, "missing")
	})

	t.Run("a list, with a webhook that fails at first", func(t *testing.T) {
		c, hook := client{t: t, node: node}.with("Idempotency-Key", "order-7"), startHook(t, 1)
		body := object{"urls": []string{site.page(1), nowhere(t), site.URL + "/missing"}, "format": "text", "webhook": hook.URL + "/s3cret"}
		accepted := c.call(http.StatusAccepted, http.MethodPost, "/jobs", body)
		job := c.submit(body)
		if job != "/jobs/"+accepted.ID || accepted.State != "queued" {
			t.Errorf("%+v was sent again, and became %s", accepted, job)
		}
		c.send(http.StatusUnprocessableEntity, http.MethodPost, "/jobs", object{"url": site.page(2)})

		first, second := hook.next(t, accepted.WebhookSecret), hook.next(t, accepted.WebhookSecret)
		if first.body != second.body || first.header.Get("Webhook-Id") != second.header.Get("Webhook-Id") {
			t.Errorf("the retry differs: %v and %v", first, second)
		}
		expectIn(t, first.body, `"type":"job.done"`, accepted.ID, `"progress":{"total":3,"done":2,"failed":1}`)
		got := c.notified(job)
		if p := got.Pages; p[1].Error.Code != "site_unreachable" || p[2].Status != 404 || got.Notifications[0].State != "delivered" {
			t.Errorf("the job is %+v", got)
		}
		expectIn(t, c.file(got.Pages[0].Result).Body, "Page 1")
		c.send(http.StatusConflict, http.MethodGet, job+"/results/1", nil)
		c.send(http.StatusNotFound, http.MethodGet, job+"/results/3", nil)
		if pages := c.get(job + "?offset=2&limit=5").Pages; len(pages) != 1 || pages[0].Status != 404 {
			t.Errorf("from the third on, the pages are %+v", pages)
		}
	})

	t.Run("cancelling, and other tenants", func(t *testing.T) {
		c := client{t: t, node: node}
		job, watch := c.submit(object{"url": site.URL + "/slow"}), c.watch(site.shopWatch(object{}))
		node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
		other := c.with("Authorization", "Bearer other-token")
		for _, route := range []string{
			"GET " + job, "GET " + job + "/result", "POST " + job + "/cancel", "DELETE " + job,
			"GET " + watch, "PATCH " + watch, "POST " + watch + "/run", "POST " + watch + "/pause", "GET " + watch + "/runs", "DELETE " + watch,
		} {
			method, path, _ := strings.Cut(route, " ")
			other.send(http.StatusNotFound, method, path, "{}")
		}
		if n := len(other.get("/jobs").Jobs) + len(other.get("/watches").Watches); n > 0 {
			t.Errorf("another tenant lists %d things", n)
		}
		c.send(http.StatusOK, http.MethodPost, job+"/cancel", nil)
		node.WaitCounts(harness.Counts{})
		c.ends(job, "cancelled")
		if newest := c.get("/jobs?limit=1"); "/jobs/"+newest.Jobs[0].ID != job || c.get("/jobs?after=" + newest.Next).Jobs[0].ID >= newest.Next {
			t.Errorf("the list begins with %+v", newest)
		}
		c.send(http.StatusNoContent, http.MethodDelete, job, nil)
		c.send(http.StatusNotFound, http.MethodGet, job, nil)
	})

	t.Run("a tenant at its quota holds up no other", func(t *testing.T) {
		c := client{t: t, node: node}
		other := c.with("Authorization", "Bearer other-token")
		list := other.submit(object{"urls": slices.Repeat([]string{site.URL + "/slow"}, 50)})
		node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
		c.ends(c.submit(object{"html": "hello"}), "done")
		if pages := other.get(list).Pages; pages[0].State != "running" || pages[1].State != "queued" {
			t.Errorf("the list begins with %+v", pages[:2])
		}
		other.send(http.StatusNoContent, http.MethodDelete, list, nil)
		node.WaitCounts(harness.Counts{})
	})

	t.Run("a login that a job left is there for a watch", func(t *testing.T) {
		c := client{t: t, node: node}
		for _, kind := range []string{"profile", "cookies"} {
			c.ends("/jobs/"+c.call(http.StatusAccepted, http.MethodPost, "/jobs?"+kind+"=shop", object{"url": site.URL + "/account?by=" + kind}).ID, "done")
			watch := c.watch(object{"url": site.URL + "/account", "paused": true, "format": "html", "device": "iPhone 15", kind: "shop"})
			expectIn(t, c.file(c.get(c.run(watch, "baseline", 0)).Pages[0].Archive).Body, "by="+kind, "iPhone")
		}
	})

	t.Run("bad input", func(t *testing.T) {
		c, page := client{t: t, node: node}, `"url": "`+site.page(1)+`"`
		for request, words := range map[string]string{
			`/jobs [1]`:          "object",
			`/jobs null`:         "object",
			`/jobs {}`:           `"url"`,
			`/jobs {"urls": []}`: `"urls"`,
			`/jobs {"urls": ["` + site.page(1) + `", "nonsense"]}`:         "URL 2 of 2",
			`/jobs {` + page + `, "format": "gif"}`:                        `"format"`,
			`/jobs {` + page + `, "webhok": "x"}`:                          `"webhok"`,
			`/jobs {` + page + `, "webhook": "s3cret"}`:                    `"webhook"`,
			`/jobs?mdoe=shared {` + page + `}`:                             `"mdoe"`,
			`/jobs {"steps": [{"action": "dance"}]}`:                       "dance",
			`/watches {` + page + `, "schedule": "often"}`:                 `"schedule"`,
			`/watches {` + page + `, "device": "abacus"}`:                  `"device"`,
			`/watches {` + page + `, "email": "a@example.com"}`:            "--smtp",
			`/watches {` + page + `, "include": 7}`:                        `"include"`,
			`/watches {` + page + `, "request": {"wiat": 1}}`:              `"wiat"`,
			`/watches {` + page + `, "connection": {"session": "name"}}`:   "connection.session",
			`/watches?profile=shop {` + page + `}`:                         `"profile"`,
			`/watches {"urls": ["` + site.page(1) + `", "file:///notes"]}`: "URL 2 of 2",
		} {
			path, body, _ := strings.Cut(request, " ")
			expectIn(t, c.call(http.StatusBadRequest, http.MethodPost, path, body).Error.Message, words)
		}
		expectIn(t, c.file("/openapi.json").Body, `"/jobs/{id}/results/{index}"`, `"ignoreText"`)
	})

	if done := node.Metric("browserpool_jobs_total", `state="done"`); done != 10 || strings.Contains(node.Stderr(), "s3cret") {
		t.Errorf("%v jobs are counted as done, and the log is:\n%s", done, node.Stderr())
	}
}

func TestWorkKeepsTheEgressPolicyOfItsRequest(t *testing.T) {
	t.Parallel()
	site, forbidden, dir := startSite(t), startHook(t, 0), "--data-dir="+t.TempDir()

	// One caller is at this machine, and the other came through a proxy. Their work waits for the next node.
	local := start(t, dir, "--max-jobs=0")
	remote := local.with("X-Forwarded-For", "203.0.113.7")
	remote.send(http.StatusForbidden, http.MethodPost, "/jobs", object{"html": "hello", "webhook": forbidden.URL})
	remote.send(http.StatusForbidden, http.MethodPost, "/watches", object{"url": site.page(1), "webhook": forbidden.URL})
	allowed, refused, watch := local.submit(object{"url": site.page(1)}), remote.submit(object{"url": forbidden.URL}), remote.watch(object{"url": forbidden.URL, "paused": true})
	tightened := local.watch(object{"url": site.page(1), "paused": true, "notify": "always", "webhook": forbidden.URL})
	local.node.Signal(os.Interrupt)
	local.node.Wait()

	c := start(t, dir)
	c.ends(allowed, "done")
	if job, run := c.ends(refused, "failed"), c.get(c.run(watch, "failed", 0)); job.Error.Code != "address_refused" || run.Pages[0].Error.Code != "address_refused" {
		t.Errorf("the job is %+v, and the run %+v", job, run)
	}
	c.node.Signal(os.Interrupt)
	c.node.Wait()

	// The operator then allows three ports, one of which redirects.
	permitted := startHook(t, 0)
	relay := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		http.Redirect(w, r, r.URL.Query().Get("to"), map[string]int{"/keep": 307, "/lose": 302}[r.URL.Path])
	}))
	defer relay.Close()
	c = start(t, dir, strings.ReplaceAll("--capture-egress="+site.URL+","+relay.URL+","+permitted.URL, "http://", ""))
	expectIn(t, c.notified(c.run(tightened, "baseline", 1)).Notifications[0].Error, "--capture-egress")
	for target, want := range map[string]string{
		"/keep?to=" + forbidden.URL: "failed: refused", "/lose?to=" + permitted.URL: "failed: 302", "/keep?to=" + permitted.URL: "delivered: ",
	} {
		state, words, _ := strings.Cut(want, ": ")
		got := c.notified(c.submit(object{"html": "hello", "webhook": relay.URL + target})).Notifications[0]
		if got.State != state || !strings.Contains(got.Error, words) {
			t.Errorf("%s: %+v, want %s", target, got, want)
		}
	}
	if len(forbidden.calls) > 0 || len(permitted.calls) != 1 {
		t.Errorf("the forbidden address had %d calls, and the other %d", len(forbidden.calls), len(permitted.calls))
	}
}

func TestAScriptInAJobIsHeldToTheCaptureTimeout(t *testing.T) {
	t.Parallel()
	c := start(t, "--capture-timeout=100ms")
	expectIn(t, c.ends(c.submit(object{"steps": []object{{"action": "sleep", "duration": 20}}}), "failed").Error.Message, "timeout")
}
