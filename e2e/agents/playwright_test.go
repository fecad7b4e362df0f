// Package agents_test runs @playwright/mcp, connected as docs/mcp.md says.
package agents_test

import (
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/e2e/internal/mcpclient"
)

func TestMain(m *testing.M) { harness.Main(m) }

func startPlaywright(t *testing.T, node *harness.Node, pairs ...string) *mcpclient.Client {
	return mcpclient.Connect(t, mcpclient.FromManual(t, "@playwright/mcp", "e2e/clients/node_modules/@playwright/mcp/cli.js", node, pairs...))
}

func TestPlaywrightQueuesAndKeepsItsLoginOverAPause(t *testing.T) {
	t.Parallel()
	node, shop := mcpclient.StartNode(t), mcpclient.StartShop(t)
	agent := startPlaywright(t, node)
	mcpclient.Queued(t, node, func() {
		agent.Begin(mcpclient.Call{Tool: "browser_navigate", Input: `{"url":"` + shop.URL + `/login"}`})
	})
	agent.Expect("/shop/account")
	mcpclient.Pause(t, node)
	agent.Resume("browser_snapshot", `{}`, "account, signed in")
	agent.Must("browser_navigate", `{"url":"`+shop.URL+`/shop/basket"}`)
	agent.Must("browser_snapshot", `{}`, "basket, signed in")
}

func TestPlaywrightKeepsItsTabOverAPause(t *testing.T) {
	for page, lastMove := range map[string]string{
		"account": `{"action":"select","index":0}`, "basket": `{"action":"close"}`, "offers": `{"action":"select","index":2}`,
	} {
		t.Run(page, func(t *testing.T) {
			t.Parallel()
			node, shop := mcpclient.StartNode(t), mcpclient.StartShop(t)
			agent := startPlaywright(t, node)
			agent.Must("browser_navigate", `{"url":"`+shop.URL+`/login"}`)
			agent.Must("browser_tabs", `{"action":"new","url":"`+shop.URL+`/shop/basket"}`)
			agent.Must("browser_tabs", `{"action":"new","url":"`+shop.URL+`/shop/offers"}`)
			agent.Must("browser_tabs", lastMove)
			agent.Must("browser_snapshot", `{}`, page+", signed in")
			mcpclient.Pause(t, node)
			agent.Resume("browser_snapshot", `{}`, page+", signed in")
		})
	}
}

func TestPlaywrightWaitsAsLongAsItsTimeoutSays(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--token=secret", "--max-sessions=1")
	harness.Connect(t, node.URL())
	agent := startPlaywright(t, node, "300000", "1500")
	agent.Begin(mcpclient.Call{Tool: "browser_snapshot", Input: `{}`})
	agent.ExpectFailure("Timeout 1500ms exceeded")
	mcpclient.AwaitWaiters(t, node, 0)
}
