package script_test

import (
	"bytes"
	"fmt"
	"io"
	"log"
	"math"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/e2e/internal/mcpclient"
	"github.com/browserpool/browserpool/internal/testenv"
)

// A crossing is a fleet with two slots, behind a balancer that sends calls to one node and cancels to the other.
type crossing struct {
	fleet
	t        *testing.T
	site     *harness.Site
	balancer string
}

func startCrossing(t *testing.T) crossing {
	t.Parallel()
	config := filepath.Join(t.TempDir(), "config.yaml")
	if err := os.WriteFile(config, []byte("tenants:\n- {name: other, token: other-token}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	flags := []string{"--redis=" + testenv.StartRedis(t).URL(), "--config=" + config, "--token=secret", "--max-sessions=2", "--capture-egress=any"}
	c := crossing{fleet: fleet{harness.StartNode(t, flags...), harness.StartNode(t, append(flags, "--capacity=0")...)}, t: t, site: startSite(t)}
	balancer := httptest.NewServer(&httputil.ReverseProxy{ErrorLog: log.New(io.Discard, "", 0), Rewrite: func(r *httputil.ProxyRequest) {
		node := c.gateway
		if r.Out.Body != nil {
			body, _ := io.ReadAll(r.Out.Body)
			if r.Out.Body = io.NopCloser(bytes.NewReader(body)); bytes.Contains(body, []byte("notifications/cancelled")) {
				node = c.host
			}
		}
		r.SetURL(&url.URL{Scheme: "http", Host: node.Addr})
	}})
	t.Cleanup(balancer.Close)
	c.balancer = balancer.URL
	return c
}

func (c crossing) connect() *mcpclient.Client {
	return mcpclient.Connect(c.t, mcpclient.Server{URL: c.balancer + "/mcp?token=secret"})
}

// A gate is a page whose button appears once it is opened.
type gate struct {
	t    *testing.T
	site *harness.Site
	path string
	open func()
}

func newGate(t *testing.T, site *harness.Site, name string) gate {
	opened := make(chan struct{})
	g := gate{t, site, "/" + name, func() { close(opened) }}
	site.HandleFunc("GET "+g.path, func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprintf(w, `<!DOCTYPE html><body><script>
			fetch("%s/wait").then(() => document.body.innerHTML = '<button onclick="this.textContent = &quot;Paid&quot;">Pay</button>')</script>`, g.path)
	})
	site.HandleFunc("GET "+g.path+"/wait", func(_ http.ResponseWriter, r *http.Request) {
		select {
		case <-opened:
		case <-r.Context().Done():
		}
	})
	return g
}

// pay is the arguments of a script that clicks the button. An empty session is none.
func (g gate) pay(session string) string {
	return fmt.Sprintf(`{"session":%q,"on_error":"continue","steps":[{"action":"goto","url":%q},
		{"action":"wait_for_element","selector":"button","timeout":100},{"action":"click","selector":"button"},{"action":"get_text"}]}`, session, g.site.URL+g.path)
}

func (g gate) awaitVisitor() { awaitHit(g.t, g.site, g.path+"/wait") }

// expectUnpaid checks, in the session's next turn, that the page is still there and that nothing clicks its button.
func (g gate) expectUnpaid(client *mcpclient.Client, session string) {
	g.t.Helper()
	client.Must("run_script", fmt.Sprintf(`{"session":%q,"steps":[{"action":"eval","expression":"location.pathname"}]}`, session), g.path)
	g.open()
	client.Must("run_script", fmt.Sprintf(`{"session":%q,"steps":[{"action":"wait_for_element","selector":"button"},
		{"action":"sleep","duration":0.3},{"action":"get_text"},{"action":"close"}]}`, session), `"Pay"`)
}

func TestSDKCancelsThroughAnotherNode(t *testing.T) {
	c := startCrossing(t)
	first, second := c.connect(), c.connect()

	// Both calls have the same id.
	stopped, spared := newGate(t, c.site, "stopped"), newGate(t, c.site, "spared")
	first.Begin(mcpclient.Call{Tool: "run_script", Input: stopped.pay("kept")})
	second.Begin(mcpclient.Call{Tool: "run_script", Input: spared.pay("")})
	stopped.awaitVisitor()
	spared.awaitVisitor()
	first.Cancel()
	stopped.expectUnpaid(first, "kept")
	spared.open()
	second.Expect("Paid")

	holder := harness.Connect(t, c.host.URL())
	running := newGate(t, c.site, "running")
	first.Begin(mcpclient.Call{Tool: "render", Input: fmt.Sprintf(`{"url":%q,"wait_for":"button"}`, c.site.URL+running.path)})
	running.awaitVisitor()
	queued := newGate(t, c.site, "queued")
	second.Begin(mcpclient.Call{Tool: "run_script", Input: queued.pay("")})
	mcpclient.AwaitWaiters(t, c.host, 1)
	second.Cancel()
	mcpclient.AwaitWaiters(t, c.host, 0)
	first.Cancel()
	holder.Close()
	c.host.WaitCounts(harness.Counts{})

	// The SDK's own timeout passes wherever the call has got to, and its script would wait for longer than this test.
	first.Begin(mcpclient.Call{Tool: "run_script", Input: newGate(t, c.site, "late").pay(""), Timeout: 2000})
	first.ExpectFailure("Request timed out")
	c.host.WaitCounts(harness.Counts{})
	if hits := c.site.Hits(queued.path); hits > 0 {
		t.Errorf("the call that was cancelled in the queue loaded its page %d times", hits)
	}
	for _, refusal := range c.gateway.Logs("request refused") {
		if refusal.Text("route") == "POST /mcp" {
			t.Errorf("a call ran on until it failed: %v", refusal)
		}
	}
	if strays := first.Stderr() + second.Stderr(); strings.Contains(strays, "stray") {
		t.Errorf("the SDK complains: %s", strays)
	}
}

// awaitProgress reads events up to one with that message, each with a number above the last.
func awaitProgress(t *testing.T, client *mcpclient.Client, last *float64, message string) mcpclient.Event {
	t.Helper()
	for deadline := time.Now().Add(harness.Patience); ; {
		event := client.Next()
		if event.Done || event.Progress <= *last || time.Now().After(deadline) {
			t.Fatalf("after %v, and waiting for %q, came %+v", *last, message, event)
		}
		if *last = event.Progress; event.Message == message {
			return event
		}
	}
}

func TestSDKHearsOfProgress(t *testing.T) {
	c := startCrossing(t)
	client, last := c.connect(), -1.0
	holders := []*harness.Conn{harness.Connect(t, c.host.URL()), harness.Connect(t, c.host.URL())}
	ahead := c.connect()
	ahead.Begin(mcpclient.Call{Tool: "render", Input: fmt.Sprintf(`{"url":%q}`, c.site.URL), Progress: true})
	awaitProgress(t, ahead, new(-1.0), "waiting for a browser: place 1 in the queue")

	const timeout = 6 * time.Second
	g, began := newGate(t, c.site, "slow"), time.Now()
	client.Begin(mcpclient.Call{Tool: "run_script", Input: g.pay(""), Progress: true, Timeout: int(timeout.Milliseconds())})
	awaitProgress(t, client, &last, "waiting for a browser: place 2 in the queue")
	ahead.Cancel()
	awaitProgress(t, client, &last, "waiting for a browser: place 1 in the queue")
	for _, holder := range holders {
		holder.Close()
	}
	for beats := 0; beats < 2 || time.Since(began) < timeout+time.Second; beats++ {
		if event := awaitProgress(t, client, &last, "step 2 (wait_for_element)"); math.Floor(event.Progress) != 1 || event.Total != 4 {
			t.Fatalf("with one step of four done, the progress is %+v", event)
		}
	}
	g.open()
	client.Expect("Paid")

	g = newGate(t, c.site, "rendered")
	client.Begin(mcpclient.Call{Tool: "render", Input: fmt.Sprintf(`{"url":%q,"wait_for":"button"}`, c.site.URL+g.path), Progress: true})
	awaitProgress(t, client, new(-1.0), "loading the page")
	g.open()
	client.Expect("Pay")
}

func TestSDKCancelsAndHearsOverStdio(t *testing.T) {
	for name, flag := range map[string]func(*testing.T) string{
		"node": func(t *testing.T) string { return "--url=" + harness.StartNode(t).URL() },
		"own":  func(t *testing.T) string { return "--chrome=" + harness.BareChrome(t, harness.HeadlessShell(t)) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newGate(t, startSite(t), "bridged")
			client := mcpclient.Connect(t, mcpclient.Server{Command: harness.Binary(t), Args: []string{"mcp", flag(t)}})
			client.Begin(mcpclient.Call{Tool: "run_script", Input: g.pay("kept"), Progress: true})
			awaitProgress(t, client, new(-1.0), "step 2 (wait_for_element)")
			client.Cancel()
			g.expectUnpaid(client, "kept")
		})
	}
}

// post is a request to /mcp with an access token, from a client that may have no id.
func (c crossing) post(node *harness.Node, token, client, body string) *http.Request {
	request := node.Request(http.MethodPost, "/mcp", strings.NewReader(body))
	request.Header.Set("Authorization", "Bearer "+token)
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "application/json, text/event-stream")
	if client != "" {
		request.Header.Set("Mcp-Session-Id", client)
	}
	return request
}

func TestCancelFindsOnlyItsOwnCall(t *testing.T) {
	c := startCrossing(t)
	call := func(id, arguments string) string {
		return `{"jsonrpc":"2.0","id":` + id + `,"method":"tools/call","params":{"name":"run_script","arguments":` + arguments + `}}`
	}
	cancelOf := func(id string) string {
		return `{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":` + id + `}}`
	}
	cancel := func(token, client, id string) {
		t.Helper()
		reply{t, harness.Do(t, c.post(c.host, token, client, cancelOf(id)))}.expectStatus(http.StatusAccepted)
	}

	named, nameless := newGate(t, c.site, "named"), newGate(t, c.site, "nameless")
	awaitNamed := doLater(t, c.post(c.gateway, "secret", "a", call("0", named.pay(""))))
	awaitNameless := doLater(t, c.post(c.gateway, "secret", "", call("0", nameless.pay(""))))
	named.awaitVisitor()
	nameless.awaitVisitor()
	cancel("other-token", "a", "0")
	cancel("secret", "b", "0")
	cancel("secret", "", "0")
	cancel("secret", "a", `"0"`)
	cancel("secret", "a", "null")
	named.open()
	nameless.open()
	for _, got := range []reply{awaitNamed(), awaitNameless()} {
		if got.expect("result.content.0.text", "~Paid"); got.Header.Get("Content-Type") != "application/json" {
			t.Errorf("a call with no progressToken is answered with %s", got.Header.Get("Content-Type"))
		}
	}

	overtaken := newGate(t, c.site, "overtaken")
	early := "[" + cancelOf("0") + "," + cancelOf(`"zero"`) + "]"
	reply{t, harness.Do(t, c.post(c.host, "secret", "c", early))}.expectStatus(http.StatusAccepted)
	for id, meta := range map[string]string{"0": "", `"zero"`: `,"_meta":{"progressToken":1}`} {
		reply{t, harness.Do(t, c.post(c.gateway, "secret", "c", call(id, overtaken.pay("")+meta)))}.expectStatus(http.StatusAccepted)
	}
	if hits := c.site.Hits(overtaken.path); hits > 0 {
		t.Errorf("calls that their cancels overtook loaded the page %d times", hits)
	}

	one, two := newGate(t, c.site, "one"), newGate(t, c.site, "two")
	awaitBatch := doLater(t, c.post(c.gateway, "secret", "d", "["+call("1", one.pay(""))+","+call("2", two.pay(""))+"]"))
	one.awaitVisitor()
	two.awaitVisitor()
	cancel("secret", "d", "2")
	one.open()
	awaitBatch().expect("0.id", "2", "0.result.content.0.text", "the call was cancelled", "1.id", "1", "1.result.content.0.text", "~Paid")

	huge := c.post(c.gateway, "secret", "", call("1", `{"name":"`+strings.Repeat("a", 8<<20)+`"}`))
	reply{t, harness.Do(t, huge)}.expectStatus(http.StatusRequestEntityTooLarge).expect("error.message", "~8 MiB")
}
