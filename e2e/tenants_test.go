package e2e

import (
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

// Every token here has tokenMark in it.
const (
	tokenMark   = "s3cret"
	adminTenant = "tenants:\n- {name: ops, token: ops-s3cret, role: admin}\n"
)

// startWithTenants returns a node, seen as its admin, and a function that rewrites its config file.
func startWithTenants(t *testing.T, clients string, flags ...string) (*harness.Node, func(string)) {
	t.Helper()
	path := filepath.Join(t.TempDir(), "pool.yaml")
	write := func(text string) {
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
	}
	write(adminTenant + clients)
	node := harness.StartNode(t, append(flags, "--config="+path, "--log-level=debug")...)
	node.Token = "ops-s3cret"
	t.Cleanup(func() {
		if shown := node.Get("/status") + node.Get("/sessions") + node.Get("/metrics") + node.Stderr(); strings.Contains(shown, tokenMark) {
			t.Error("an access token is in the log, the status or the metrics")
		}
	})
	return node, write
}

func asTenant(node *harness.Node, name string) *harness.Node {
	view := *node
	view.Token = name + "-" + tokenMark
	return &view
}

func TestATenantSeesOnlyItsOwnAndKeepsToItsTerms(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node, _ := startWithTenants(t, `
- {name: a, token: a-s3cret, max-sessions: 1, max-pages: 1, modes: [shared]}
- {name: b, token: b-s3cret, default-mode: dedicated}
`, "--new-page-timeout=200ms")
	a, b := asTenant(node, "a"), asTenant(node, "b")

	first := harness.Connect(t, a.URL("session=of-a"))
	page := first.NewPage(site.URL)
	if _, err := first.TryNewPage(site.URL); err == nil || !strings.Contains(err.Error(), "quota") {
		t.Errorf("a page beyond the quota: %v", err)
	}
	expectAnswer(t, a.Handshake("/?pages=2"), http.StatusBadRequest, "quota")
	expectAnswer(t, a.Handshake("/?mode=dedicated"), http.StatusForbidden, "mode=shared")
	second := dialInBackground(t, a.URL())
	node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})
	harness.Connect(t, b.URL("session=of-b")) // goes past a's waiter

	if list := b.Get("/sessions"); strings.Contains(list, `"tenant":"a"`) || !strings.Contains(list, `"mode":"dedicated"`) {
		t.Errorf("b sees %s", list)
	}
	if list := node.Get("/sessions"); !strings.Contains(list, "of-a") || !strings.Contains(list, "of-b") {
		t.Errorf("the admin sees %s", list)
	}
	if status := b.Status(); status.Sessions.Active != 2 || len(status.Browsers) > 0 {
		t.Errorf("b's status is %+v", status)
	}
	for _, route := range []string{"/metrics", "/health", "/sessions?tenant=a"} {
		expectAnswer(t, b.Request(http.MethodGet, route, nil), http.StatusForbidden, "forbidden_role")
	}
	expectAnswer(t, b.Request(http.MethodDelete, "/sessions/of-a", nil), http.StatusNotFound, "not_found")
	expectAnswer(t, b.Request(http.MethodDelete, "/sessions/of-a?tenant=a", nil), http.StatusForbidden, "forbidden_role")
	page.ExpectTitle(harness.SiteTitle)
	for _, path := range []string{"/?pages=2?token=b-s3cret", "/&token=b-s3cret", "/?token=b-s3cret&token=a-s3cret"} {
		if got := harness.Do(t, b.Handshake(path)); got.Status < 400 || strings.Contains(got.Body, tokenMark) {
			t.Errorf("%s: got %d %s", path, got.Status, got.Body)
		}
	}

	expectOne := func(name string, labels ...string) {
		t.Helper()
		if got := node.Metric("browserpool_"+name, append(labels, `tenant="a"`)...); got != 1 {
			t.Errorf("%s%v = %v, want 1", name, labels, got)
		}
	}
	expectOne("tenant_sessions", `state="running"`)
	expectOne("tenant_sessions", `state="waiting"`)
	expectOne("tenant_pages")
	expectOne("queue_wait_seconds_count")
	expectOne("refusals_total", `reason="forbidden_option"`)
	expectAnswer(t, node.Request(http.MethodDelete, "/sessions/of-a?tenant=a", nil), http.StatusNoContent, "")
	expectOne("session_endings_total", `reason="deleted"`)
	second().NewPage(site.URL).ExpectTitle(harness.SiteTitle)
}

func TestTenantsReloadAndABadFileChangesNothing(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node, write := startWithTenants(t, "- {name: a, token: a-s3cret}\n- {name: b, token: b-s3cret}\n")
	kept := harness.Connect(t, asTenant(node, "a").URL()).NewPage(site.URL)
	removed := harness.Connect(t, asTenant(node, "b").URL())
	expectTokens := func(want map[string]int) {
		t.Helper()
		for name, status := range want {
			expectAnswer(t, asTenant(node, name).Request(http.MethodGet, "/sessions", nil), status, "")
		}
	}

	for i, bad := range []struct{ file, why string }{
		{adminTenant + "- {name: c, token: c-s3cret, role: boss}", "line 3: role must be client or admin"},
		{adminTenant + "- {name: c, token: 'c-s3cret", "not valid YAML"},
		{"", "no tenant would be left"},
	} {
		write(bad.file)
		node.Signal(syscall.SIGHUP)
		harness.Eventually(t, func() error {
			if logs := node.Logs("tenants not reloaded; the old ones stay"); len(logs) <= i || !strings.Contains(logs[i].Text("error"), bad.why) {
				return fmt.Errorf("the log does not say %q", bad.why)
			}
			return nil
		})
		expectTokens(map[string]int{"a": 200, "b": 200, "c": 401})
	}

	const needRestart = "settings other than token and tenants have changed; they need a restart"
	const tenants = adminTenant + "- {name: a, token: new-s3cret}\n- {name: c, token: c-s3cret}\n"
	write(tenants)
	node.Signal(syscall.SIGHUP)
	if node.WaitLog("tenants reloaded"); len(node.Logs(needRestart)) > 0 {
		t.Error("a change to tenants alone asked for a restart")
	}
	write(tenants + "max-queue: 5\n")
	node.Signal(syscall.SIGHUP)
	node.WaitLog(needRestart)
	expectTokens(map[string]int{"a": 401, "new": 200, "b": 401, "c": 200})
	kept.ExpectTitle(harness.SiteTitle)
	if err := removed.WaitClosed(); !strings.Contains(err.Error(), "tenant_removed") {
		t.Errorf("the removed tenant's session ended with %v", err)
	}
	harness.Connect(t, asTenant(node, "c").URL()).NewPage(site.URL).ExpectTitle(harness.SiteTitle)
}

func TestOneTenantsBurstTakesNeitherTheQueueNorEverySlot(t *testing.T) {
	t.Parallel()
	const ci = "- {name: ci, token: ci-s3cret, max-queue: 1}\n"
	shopWith := func(reserved int) string {
		return fmt.Sprintf("- {name: shop, token: shop-s3cret, reserved-sessions: %d}\n", reserved)
	}
	site, redis := harness.StartSite(t), "--redis="+testenv.StartRedis(t).URL()
	gateway, writeGateway := startWithTenants(t, ci+shopWith(1), redis, "--max-queue=2", "--max-pages=4", "--capacity=0")
	host, writeHost := startWithTenants(t, ci+shopWith(1), redis, "--max-queue=2", "--max-pages=4", "--capacity=2", "--queue-timeout=300ms")

	harness.Connect(t, asTenant(host, "ci").URL())
	expectAnswer(t, asTenant(host, "ci").Handshake("/"), http.StatusServiceUnavailable, "reserved-sessions keep 1 of the slots")
	waiter := dialInBackground(t, asTenant(gateway, "ci").URL())
	host.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})
	expectAnswer(t, asTenant(host, "ci").Handshake("/"), http.StatusTooManyRequests, "the tenant's max-queue")
	shop := harness.Connect(t, asTenant(gateway, "shop").URL())
	shop.NewPage(site.URL).ExpectTitle(harness.SiteTitle)
	shop.Close()
	host.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})

	writeHost(adminTenant + ci + shopWith(5))
	host.Signal(syscall.SIGHUP)
	if why := host.WaitLog("tenants not reloaded; the old ones stay").Text("error"); !strings.Contains(why, "add up to 5, and --max-pages is 4") {
		t.Errorf("the reload failed with %q", why)
	}
	writeGateway(adminTenant + ci + shopWith(0))
	gateway.Signal(syscall.SIGHUP)
	gateway.WaitLog("tenants reloaded")
	expectAnswer(t, gateway.Request(http.MethodGet, "/health", nil), http.StatusServiceUnavailable, "reservations_disagree")
	host.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})

	writeHost(adminTenant + ci + shopWith(0))
	host.Signal(syscall.SIGHUP)
	waiter().NewPage(site.URL).ExpectTitle(harness.SiteTitle)
	expectAnswer(t, gateway.Request(http.MethodGet, "/health", nil), http.StatusOK, "")
}

func TestATenantHasItsOwnTimeoutsAndLaunchFlags(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node, _ := startWithTenants(t, `
- {name: brief, token: brief-s3cret, session-timeout: 2s}
- {name: idle, token: idle-s3cret, idle-timeout: 2s}
- {name: lab, token: lab-s3cret, allow-chrome-arg: [--js-flags=--expose-gc]}
`, "--allow-chrome-arg=--user-agent")

	lab := harness.Connect(t, asTenant(node, "lab").URL("mode=dedicated", "chromeArg=--js-flags=--expose-gc", "chromeArg=--user-agent=Flag/1"))
	idle := harness.Connect(t, asTenant(node, "idle").URL())
	expectCloseReason(t, harness.Connect(t, asTenant(node, "brief").URL("timeout=1h")), "session_timeout")
	expectCloseReason(t, idle, "idle_timeout")
	if got := lab.NewPage(site.URL).Eval("navigator.userAgent + ' ' + typeof gc"); got != "Flag/1 function" {
		t.Errorf("with launch flags: %s", got)
	}
	expectAnswer(t, asTenant(node, "brief").Handshake("/?mode=dedicated&chromeArg=--js-flags=--expose-gc"), http.StatusForbidden, "the tenant's allow-chrome-arg")
}
