package e2e

import (
	"encoding/json"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func expectMentions(t *testing.T, text string, words ...string) {
	t.Helper()
	for _, word := range words {
		if !strings.Contains(text, word) {
			t.Errorf("%q does not mention %q", text, word)
		}
	}
}

func TestBadSettingsStopTheStartWithOneSentence(t *testing.T) {
	t.Parallel()
	folder := t.TempDir()
	config := func(name, content string) string {
		path := filepath.Join(folder, name)
		if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
			t.Fatal(err)
		}
		return "--config=" + path
	}
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	stopped := testenv.StartRedis(t)
	stopped.Stop()

	serve := func(flags ...string) *exec.Cmd { return harness.ServeCommand(t, flags...) }
	withEnv := func(cmd *exec.Cmd, variable string) *exec.Cmd {
		cmd.Env = append(os.Environ(), variable)
		return cmd
	}
	for _, test := range []struct {
		name     string
		cmd      *exec.Cmd
		mentions []string
	}{
		{"misspelt flag", serve("--max-session=3"), []string{"--max-session", "--max-sessions"}},
		{"not a number", serve("--max-sessions=many"), []string{"--max-sessions", "many"}},
		{"negative number", serve("--max-pages=-1"), []string{"--max-pages"}},
		{"duration with no unit", serve("--queue-timeout=30"), []string{"--queue-timeout", "30"}},
		{"bad variable", withEnv(serve(), "BROWSERPOOL_MAX_QUEUE=lots"), []string{"BROWSERPOOL_MAX_QUEUE", "lots"}},
		{"misspelt config key", serve(config("key.yaml", "max-sesions: 3\n")), []string{"key.yaml", "max-sesions"}},
		{"config that is not YAML", serve(config("broken.yaml", "max-sessions: [3\n")), []string{"broken.yaml", "line"}},
		{"missing config", serve("--config=" + filepath.Join(folder, "absent.yaml")), []string{"absent.yaml"}},
		{"no Chrome", serve("--chrome=" + filepath.Join(folder, "no-chrome")), []string{"no-chrome", "--chrome"}},
		{"port in use", serve("--listen=" + taken.Addr().String()), []string{taken.Addr().String(), "--listen"}},
		{"Redis unreachable", serve("--redis=redis://:hunter2@" + stopped.Addr), []string{stopped.Addr, "--redis"}},
		{"not a Redis URL", serve("--redis=redis://:hunter2@127.0.0.1:port"), []string{"--redis"}},
	} {
		t.Run(test.name, func(t *testing.T) {
			process := harness.Start(t, test.cmd)
			if process.Wait() == 0 {
				t.Error("the exit code is 0")
			}
			said := strings.TrimSpace(process.Stdout() + process.Stderr())
			expectMentions(t, said, test.mentions...)
			if strings.Contains(said, "\n") || strings.Contains(said, "hunter2") {
				t.Errorf("want one line, with no password in it; got:\n%s", said)
			}
		})
	}
}

// expectRefusal checks a response's status, and that its JSON body mentions some words.
func expectRefusal(t *testing.T, response harness.Response, status int, mentions ...string) {
	t.Helper()
	if response.Status != status || !json.Valid([]byte(response.Body)) {
		t.Errorf("got %d %s, want %d with a JSON body", response.Status, response.Body, status)
	}
	expectMentions(t, response.Body, mentions...)
}

func TestBadHandshakesAreRefusedBeforeTheyQueue(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	// The bystander fills the node, so a request that queued would get no answer.
	node := harness.StartNode(t, "--max-sessions=1", "--max-pages=4")
	bystander := harness.Connect(t, node.URL()).NewPage(site.URL)

	for _, test := range []struct {
		name, path    string
		header, value string
		status        int
		mentions      string
	}{
		{name: "misspelt option", path: "/?pgaes=2", status: 400, mentions: "pgaes"},
		{name: "not a number", path: "/?pages=two", status: 400, mentions: "pages"},
		{name: "more pages than could fit", path: "/?pages=5", status: 400, mentions: "--max-pages"},
		{name: "neither true nor false", path: "/?initialPage=maybe", status: 400, mentions: "initialPage"},
		{name: "no websocket key", path: "/", header: "Sec-WebSocket-Key", status: 400, mentions: "Sec-WebSocket-Key"},
		{name: "from a web page", path: "/", header: "Origin", value: site.URL, status: 403, mentions: "Origin"},
		{name: "under another site's name", path: "/", header: "Host", value: "rebound.example", status: 403, mentions: "--allow-host"},
	} {
		t.Run(test.name, func(t *testing.T) {
			request := node.Handshake(test.path)
			if test.header == "Host" {
				request.Host = test.value
			} else if test.header != "" {
				request.Header.Set(test.header, test.value)
			}
			expectRefusal(t, harness.Do(t, request), test.status, test.mentions)
		})
	}
	bystander.ExpectTitle(harness.SiteTitle)
	node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
}

func TestAccessTokenIsNeededAndWorksByQueryOrHeader(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--token=secret-token")
	for _, request := range []*http.Request{
		node.Handshake("/"),
		node.Handshake("/?token=wrong"),
		node.Request(http.MethodGet, "/json/version", nil),
		node.Request(http.MethodGet, "/status", nil),
	} {
		request.Header.Del("Authorization")
		expectRefusal(t, harness.Do(t, request), http.StatusUnauthorized, "token")
	}
	if response := harness.Do(t, node.Handshake("/")); response.Status != http.StatusSwitchingProtocols {
		t.Errorf("with the Authorization header: %d %s", response.Status, response.Body)
	}
	harness.Connect(t, node.URL()).Must("", "Browser.getVersion", nil, nil)
}

func TestFullQueueAndLongWaitSayWhatToChange(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--max-sessions=1", "--max-queue=1")
	holder := harness.Connect(t, node.URL())

	waiter, err := net.Dial("tcp", node.Addr)
	if err != nil {
		t.Fatal(err)
	}
	defer waiter.Close()
	if err := node.Handshake("/").Write(waiter); err != nil {
		t.Fatal(err)
	}
	node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})
	full := harness.Do(t, node.Handshake("/"))
	expectRefusal(t, full, http.StatusTooManyRequests, "--max-queue")
	holder.Must("", "Browser.getVersion", nil, nil)

	impatient := harness.StartNode(t, "--max-sessions=1", "--queue-timeout=3s")
	harness.Connect(t, impatient.URL())
	late := harness.Do(t, impatient.Handshake("/"))
	expectRefusal(t, late, http.StatusServiceUnavailable, "--queue-timeout")

	for _, response := range []harness.Response{full, late} {
		if response.Header.Get("Retry-After") == "" {
			t.Errorf("the %d has no Retry-After", response.Status)
		}
	}
}

func TestBadCommandsGetAnErrorAndDisturbNobody(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node := harness.StartNode(t, "--max-browsers=1")
	bystander := harness.Connect(t, node.URL()).NewPage(site.URL)

	for name, test := range map[string]struct{ message, mentions string }{
		"not JSON":          {`hello`, "JSON"},
		"cut short":         {`{"id":900,"method":"Browser.getVer`, "JSON"},
		"no id":             {`{"method":"Browser.getVersion"}`, "id"},
		"no method":         {`{"id":900}`, "method"},
		"two methods":       {`{"id":900,"method":"Browser.getVersion","method":"Target.getTargets"}`, "method"},
		"unknown method":    {`{"id":900,"method":"Brewery.order"}`, "Brewery.order"},
		"needs dedicated":   {`{"id":900,"method":"Tracing.start"}`, "mode=dedicated"},
		"a file URL":        {`{"id":900,"method":"Target.createTarget","params":{"url":"file:///absent.html"}}`, "--allow-host-files"},
		"another's session": {`{"id":900,"method":"Page.close","sessionId":"` + bystander.SessionID + `"}`, "ession"},
		"another's page":    {`{"id":900,"method":"Target.closeTarget","params":{"targetId":"` + bystander.TargetID + `"}}`, "target"},
	} {
		t.Run(name, func(t *testing.T) {
			conn := harness.Connect(t, node.URL())
			if err := conn.Send([]byte(test.message)); err != nil {
				t.Fatal(err)
			}
			reply := conn.WaitEvent("")
			if reply.Error == nil {
				t.Fatalf("got the result %s, want an error", reply.Result)
			}
			expectMentions(t, reply.Error.Message, test.mentions)
			conn.Must("", "Browser.getVersion", nil, nil)
		})
	}
	bystander.ExpectTitle(harness.SiteTitle)
}
