package jobs

import (
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
)

func TestATenantsCaptureEgressTakesThePlaceOfTheServers(t *testing.T) {
	t.Parallel()
	site := startSite(t)
	const others = "tenants:\n- {name: ops, token: ops-token, role: admin}\n"
	config := writeFile(t, "pool.yaml", others+"- {name: wiki, token: wiki-token, capture-egress: '"+strings.TrimPrefix(site.URL, "http://")+"'}\n")
	c := start(t, "--config="+config, "--capture-egress=public")
	c.node.Token = "ops-token"
	view := *c.node
	view.Token = "wiki-token"
	wiki, page := client{t: t, node: &view}, object{"url": site.page(1)}
	visit := object{"steps": []object{{"action": "goto", "url": site.page(1)}, {"action": "eval", "expression": "document.body.innerText"}}}
	call := object{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": object{"name": "run_script", "arguments": visit}}
	mcp := func(c client) string {
		return c.with("Accept", "application/json, text/event-stream").with("Content-Type", "application/json").send(http.StatusOK, http.MethodPost, "/mcp", call).Body
	}

	expectIn(t, c.send(http.StatusForbidden, http.MethodPost, "/content", page).Body, "the tenant's capture-egress")
	expectIn(t, mcp(c), "address_refused")
	expectIn(t, wiki.send(http.StatusOK, http.MethodPost, "/content", page).Body, "Page 1")
	expectIn(t, wiki.send(http.StatusOK, http.MethodPost, "/script", visit).Body, "Page 1")
	expectIn(t, mcp(wiki), "Page 1")
	wiki.ends(wiki.submit(page), "done")
	watch := wiki.watch(object{"url": site.page(1), "paused": true})
	wiki.run(watch, "baseline", 0)

	if err := os.WriteFile(config, []byte(others+"- {name: wiki, token: wiki-token, capture-egress: wiki.test}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	c.node.Signal(syscall.SIGHUP)
	c.node.WaitLog("tenants reloaded")
	if run := wiki.get(wiki.run(watch, "failed", 0)); run.Pages[0].Error.Code != "address_refused" {
		t.Errorf("after the reload, the run is %+v", run)
	}
}
