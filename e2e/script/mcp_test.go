package script_test

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"image/png"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/exec"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

type agent struct {
	t       *testing.T
	site    *harness.Site
	session *mcp.ClientSession
}

func connect(t *testing.T, site *harness.Site, transport mcp.Transport, protocol string) agent {
	t.Helper()
	session, err := mcp.NewClient(&mcp.Implementation{Name: "test"}, nil).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: protocol})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := session.Close(); err != nil {
			t.Errorf("close the MCP session: %v", err)
		}
	})
	return agent{t, site, session}
}

func (a agent) params(tool, arguments string) *mcp.CallToolParams {
	return &mcp.CallToolParams{Name: tool, Arguments: json.RawMessage(strings.ReplaceAll(arguments, "SITE", a.site.URL))}
}

// call returns the result, and its texts joined as a reply.
func (a agent) call(tool, arguments string, wantError bool) (*mcp.CallToolResult, reply) {
	a.t.Helper()
	result, err := a.session.CallTool(a.t.Context(), a.params(tool, arguments))
	if err != nil {
		a.t.Fatal(err)
	}
	got := reply{t: a.t}
	for _, content := range result.Content {
		if text, ok := content.(*mcp.TextContent); ok {
			got.Body += text.Text
		}
	}
	if result.IsError != wantError {
		a.t.Fatalf("%s %s: isError is %v: %.1000s", tool, arguments, result.IsError, got.Body)
	}
	return result, got
}

func (a agent) expectText(tool, arguments string, wantError bool, want string) {
	a.t.Helper()
	if _, got := a.call(tool, arguments, wantError); !strings.Contains(got.Body, want) {
		a.t.Errorf("%s %s gave %.500q, want %q in it", tool, arguments, got.Body, want)
	}
}

func (a agent) expectImage(content mcp.Content) {
	a.t.Helper()
	image, ok := content.(*mcp.ImageContent)
	if !ok {
		a.t.Fatalf("the content is %T, not an image", content)
	}
	if _, err := png.Decode(bytes.NewReader(image.Data)); err != nil || image.MIMEType != "image/png" {
		a.t.Errorf("the image is %s: %v", image.MIMEType, err)
	}
}

// expectCancelStops checks that a script ends when its call is cancelled, by using its session next.
func (a agent) expectCancelStops(session string) {
	ctx, cancel := context.WithCancel(a.t.Context())
	done := make(chan struct{})
	go func() {
		defer close(done)
		_, _ = a.session.CallTool(ctx, a.params("run_script", fmt.Sprintf(
			`{"session":%q,"steps":[{"action":"goto","url":"SITE/%[1]s"},{"action":"sleep","duration":600}]}`, session)))
	}()
	awaitHit(a.t, a.site, "/"+session)
	cancel()
	<-done
	soon, stop := context.WithTimeout(a.t.Context(), harness.Patience)
	defer stop()
	if result, err := a.session.CallTool(soon, a.params("run_script", fmt.Sprintf(`{"session":%q,"steps":[{"action":"close"}]}`, session))); err != nil || result.IsError {
		a.t.Errorf("the session is still held: %v", err)
	}
}

func testMCPOverHTTP(f fleet, c caller) {
	var turn atomic.Int32
	balancer := httptest.NewServer(&httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		r.SetURL(&url.URL{Scheme: "http", Host: f.node(int(turn.Add(1))).Addr})
	}})
	c.t.Cleanup(balancer.Close)
	a := connect(c.t, c.site, &mcp.StreamableClientTransport{Endpoint: balancer.URL + "/mcp/"}, "")

	tools, err := a.session.ListTools(c.t.Context(), nil)
	if err != nil || len(tools.Tools) != 2 || tools.Tools[1].Name != "run_script" {
		c.t.Fatalf("the tools are %v: %v", tools, err)
	}
	_, names, _ := strings.Cut(c.send(`[{action: none}]`).at("error.message"), "the actions are ")
	for name := range strings.SplitSeq(names, ", ") {
		if !strings.Contains(tools.Tools[1].Description, "| `"+name+"` |") {
			c.t.Errorf("the description lacks the action %q", name)
		}
	}

	result, got := a.call("run_script", `{"session":"agent","steps":[{"action":"goto","url":"SITE/s/done.html"},
		{"repeat":{"count":1,"steps":[{"action":"save_screenshot"}]}},{"action":"save_screenshot","output_id":"shot"}]}`, false)
	got.expect("success", "true", "data.name", "mcp_script", "$shot", "attachment:2", "data.step_results.1.data.iterations.0.step_results.0.content", "attachment:1")
	a.expectImage(result.Content[1])
	a.expectImage(result.Content[2])
	a.expectText("run_script", `{"session":"agent","steps":[{"action":"get_text"},{"action":"close"}]}`, false, "Thank you")
	a.expectText("run_script", `{"steps":[{"action":"get_element","selector":"a"}]}`, true, "step 1 (get_element)")
	a.expectText("run_script", `{"steps":[{"action":"goto","url":"file:///notes.txt"}]}`, true, "bad_script: step 1 (goto)")

	a.expectText("render", `{"url":"SITE/s/done.html"}`, false, "# Thank you")
	a.expectText("render", `{"url":"SITE/s/done.html","format":"text","offset":2,"max_characters":3}`, false, "ankThe page has 9 characters. For the next part, call again with offset 5.")
	a.expectText("render", `{"url":"SITE/s/missing"}`, false, "status 404")
	a.expectText("render", `{"url":"SITE","fromat":"text"}`, true, `"fromat"`)
	result, _ = a.call("render", `{"url":"SITE/s/done.html","format":"image"}`, false)
	a.expectImage(result.Content[0])

	a.expectCancelStops("latest")
	connect(c.t, c.site, &mcp.StreamableClientTransport{Endpoint: balancer.URL + "/mcp"}, "2025-06-18").expectCancelStops("older")
	reply{c.t, harness.Do(c.t, f.host.Request(http.MethodGet, "/mcp", nil))}.expectStatus(http.StatusMethodNotAllowed)
}

func testMCPThroughANode(f fleet, c caller) {
	cmd := exec.Command(harness.Binary(c.t), "mcp", "--url="+f.gateway.URL(), "--option=timezone=Asia/Tokyo")
	a := connect(c.t, c.site, &mcp.CommandTransport{Command: cmd}, "2025-06-18")
	a.expectText("run_script", `{"steps":[{"action":"eval","expression":"new Date(0).getHours()"}]}`, false, `"result":9`)
	a.expectCancelStops("bridged")
}

func TestMCPOnItsOwn(t *testing.T) {
	t.Parallel()
	cmd := exec.Command(harness.Binary(t), "mcp", "--chrome="+harness.BareChrome(t, harness.HeadlessShell(t)))
	var chrome harness.ProcessTree
	t.Cleanup(func() { chrome.WaitGone(t) })
	a := connect(t, startSite(t), &mcp.CommandTransport{Command: cmd, TerminateDuration: harness.Patience}, "")
	result, _ := a.call("run_script", `{"session":"left-open","steps":[{"action":"goto","url":"SITE/s/done.html"},{"action":"save_screenshot"}]}`, false)
	a.expectImage(result.Content[1])
	a.expectText("render", `{"url":"SITE/s/done.html"}`, false, "# Thank you")
	if chrome = harness.ProcessesUnder(t, cmd.Process.Pid); len(chrome) == 0 {
		t.Error("it started no Chrome")
	}
}

func TestMCPCommandNeedsTheAccessToken(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--token=right", "--warm-pages=0")
	refused := harness.Start(t, exec.Command(harness.Binary(t), "mcp", "--url="+node.Addr, "--token=mistaken"))
	if code := refused.Wait(); code != 1 || !strings.Contains(refused.Stderr(), "access token is missing or wrong") || strings.Contains(refused.Stderr(), "mistaken") {
		t.Errorf("it exited with %d: %s", code, refused.Stderr())
	}
	a := connect(t, harness.StartSite(t), &mcp.CommandTransport{Command: exec.Command(harness.Binary(t), "mcp", "--url="+node.URL())}, "")
	a.expectText("render", `{"url":"SITE"}`, true, "address_refused")
	node.Signal(os.Interrupt)
	node.Wait()
	a.expectText("render", `{"url":"SITE"}`, true, "cannot reach")
}
