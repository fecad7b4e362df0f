package mcpclient

import (
	"errors"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// ManualBlock returns the first code under a heading of docs/mcp.md, for a node. Further pairs of texts are replaced too.
func ManualBlock(t *testing.T, heading string, node *harness.Node, pairs ...string) string {
	t.Helper()
	page, err := os.ReadFile(harness.Path("docs/mcp.md"))
	if err != nil {
		t.Fatal(err)
	}
	block := regexp.MustCompile("(?s)\n### " + regexp.QuoteMeta(heading) + "\n.*?```\\w+\n(.*?)```").FindSubmatch(page)
	if block == nil {
		t.Fatalf("docs/mcp.md has no code under %q", heading)
	}
	return strings.NewReplacer(append(pairs, "HOST:9222", node.Addr, "TOKEN", node.Token)...).Replace(string(block[1]))
}

// FromManual returns the server that docs/mcp.md has npx start under a heading, with the installed program in npx's place.
func FromManual(t *testing.T, heading, program string, node *harness.Node, pairs ...string) Server {
	t.Helper()
	server := harness.Decode[struct{ MCPServers struct{ Browser Server } }](t, ManualBlock(t, heading, node, pairs...)).MCPServers.Browser
	if server.Command != "npx" || len(server.Args) < 2 || server.Args[0] != "-y" || server.Args[1] != heading {
		t.Fatalf("the manual starts %s %v", server.Command, server.Args)
	}
	server.Command, server.Args, server.Dir = "node", append([]string{harness.Path(program)}, server.Args[2:]...), t.TempDir()
	return server
}

// StartShop returns a site whose /login signs its visitor in, and whose pages under /shop/ say whether the visitor is.
func StartShop(t *testing.T) *harness.Site {
	site := harness.StartSite(t)
	site.HandleFunc("GET /login", func(w http.ResponseWriter, r *http.Request) {
		http.SetCookie(w, &http.Cookie{Name: "user", Value: "ada", HttpOnly: true})
		http.Redirect(w, r, "/shop/account", http.StatusFound)
	})
	site.HandleFunc("GET /shop/{page}", func(w http.ResponseWriter, r *http.Request) {
		state := "signed out"
		if _, err := r.Cookie("user"); err == nil {
			state = "signed in"
		}
		fmt.Fprintf(w, "<!DOCTYPE html><title>%s</title><h1>%[1]s, %s</h1>", r.PathValue("page"), state)
	})
	return site
}

// Queued has begin ask for a node's only browser while another client has it, and then frees it.
func Queued(t *testing.T, node *harness.Node, begin func()) {
	t.Helper()
	holder := harness.Connect(t, node.URL("idleTimeout=1h"))
	begin()
	AwaitWaiters(t, node, 1)
	holder.Close()
}

// AwaitWaiters waits until the queue has so many.
func AwaitWaiters(t *testing.T, node *harness.Node, want int) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := node.Status().Queue.Waiting; got != want {
			return fmt.Errorf("%d wait, want %d", got, want)
		}
		return nil
	})
}

// StartNode returns a node with one browser, which soon disconnects a client that is idle. It ends the manual's session with the test.
func StartNode(t *testing.T) *harness.Node {
	node := harness.StartNode(t, "--token=secret", "--max-sessions=1", "--idle-timeout=10s")
	t.Cleanup(func() { harness.Do(t, node.Request(http.MethodDelete, "/sessions/agent", nil)) })
	return node
}

// Pause waits until the node has disconnected the manual's session for being idle, and kept it.
func Pause(t *testing.T, node *harness.Node) {
	t.Helper()
	var kept []harness.Record
	harness.Eventually(t, func() error { // a slow tool may have been idle, and come back, before
		if kept = node.Logs("session kept"); len(kept) <= len(node.Logs("session resumed")) {
			return errors.New("the session has a client")
		}
		return nil
	})
	if reason := kept[len(kept)-1].Text("reason"); reason != "idle_timeout" {
		t.Fatalf("the session was kept after %s", reason)
	}
}

// Resume makes the first call after a [Pause]. The tool may not have noticed the disconnection yet, which fails one call.
func (c *Client) Resume(tool, input string, parts ...string) Event {
	c.t.Helper()
	c.Begin(Call{Tool: tool, Input: input})
	if result := c.Await(); !result.IsError || !strings.Contains(result.Text(), "closed") {
		return c.check(result, parts)
	}
	return c.Must(tool, input, parts...)
}
