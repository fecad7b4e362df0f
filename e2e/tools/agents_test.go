//go:build realtools

package tools

import (
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/e2e/internal/mcpclient"
)

func TestChromeDevToolsMCPQueuesAndKeepsItsLoginOverAPause(t *testing.T) {
	t.Parallel()
	node, shop := mcpclient.StartNode(t), mcpclient.StartShop(t)
	agent := mcpclient.Connect(t, mcpclient.FromManual(t, "chrome-devtools-mcp", "e2e/tools/node_modules/.bin/chrome-devtools-mcp", node))
	basket := func(pages mcpclient.Event) string {
		id := regexp.MustCompile(`(?m)^(\d+): .*/shop/basket`).FindStringSubmatch(pages.Text())
		if id == nil {
			t.Fatalf("the basket is not among %s", pages.Text())
		}
		return `{"pageId":` + id[1] + `}`
	}
	mcpclient.Queued(t, node, func() { agent.Begin(mcpclient.Call{Tool: "new_page", Input: `{"url":"` + shop.URL + `/login"}`}) })
	agent.Expect("/shop/account")
	before := basket(agent.Must("new_page", `{"url":"`+shop.URL+`/shop/basket"}`))
	agent.Must("take_snapshot", before, "basket, signed in")

	mcpclient.Pause(t, node)
	var after string
	harness.Eventually(t, func() error { // Until it has noticed the disconnection, it lists the pages from memory.
		pages := agent.Resume("list_pages", `{}`, "/shop/account")
		if after = basket(pages); !strings.Contains(pages.Text(), "Page ids have changed") {
			return fmt.Errorf("it has not connected again: %s", pages.Text())
		}
		return nil
	})
	agent.Must("take_snapshot", after, "basket, signed in")
	agent.Begin(mcpclient.Call{Tool: "take_snapshot", Input: before})
	agent.ExpectFailure("No page found")
}

func TestAgentBrowserQueuesAndKeepsItsTabOverAPause(t *testing.T) {
	t.Parallel()
	node, shop := mcpclient.StartNode(t), mcpclient.StartShop(t)
	home, err := os.MkdirTemp("", "ab") // a test's own folder is too long a path for the daemon's socket
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(home) })
	lines := mcpclient.ManualBlock(t, "agent-browser", node, "https://example.com/", shop.URL+"/login")
	settings, _, _ := strings.Cut(lines, "\nagent-browser ")
	start := func(script string) *harness.Process {
		cmd := exec.Command("sh", "-ec", script)
		cmd.Dir = home
		cmd.Env = append(os.Environ(), "HOME="+home, "AGENT_BROWSER_SOCKET_DIR="+home, "AGENT_BROWSER_NO_VERSION_CHECK=1",
			fmt.Sprintf("PATH=%s:%s", harness.Path("e2e/tools/node_modules/.bin"), os.Getenv("PATH")))
		return harness.Start(t, cmd)
	}
	run := func(command string) string {
		t.Helper()
		process := start(settings + "\nagent-browser " + command)
		process.Finish()
		return process.Stdout()
	}
	defer run("close") // which ends its daemon

	var opening *harness.Process
	mcpclient.Queued(t, node, func() { opening = start(lines) })
	opening.Finish()
	expect(t, run("snapshot"), "account, signed in")
	run("tab new " + shop.URL + "/shop/basket")
	expect(t, run("snapshot"), "basket, signed in")

	mcpclient.Pause(t, node)
	expect(t, run("snapshot"), "basket, signed in")
	expect(t, run("tab list"), "/shop/account", "/shop/basket")
}
