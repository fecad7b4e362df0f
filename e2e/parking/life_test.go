package parking

import (
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// restart stops a node as an operator does, and starts another. The first must not wait for its sessions.
func restart(t *testing.T, node *harness.Node, flags ...string) *harness.Node {
	t.Helper()
	node.Signal(syscall.SIGTERM)
	expect(t, "the exit code", node.Wait(), 0)
	return harness.StartNode(t, flags...)
}

func TestStockClientsComeBackThroughAnotherNode(t *testing.T) {
	t.Parallel()
	site := startSite(t)
	_, a, b := startFleet(t)
	run := func(library, address string, args ...string) string {
		client := harness.Start(t, harness.Script("parking.mjs", append([]string{library, address}, args...)...))
		defer client.Finish()
		return client.ReadLine()
	}
	want := fmt.Sprintf("%s/app#ann bob,bob,ann | %[1]s/app#bob bob,bob,bob", site.URL)
	for _, library := range []string{"puppeteer", "playwright"} {
		name := "session=" + library
		run(library, a.URL(name, "keepAlive=100ms", "park=1h"), "login", site.URL+"/app#ann", site.URL+"/app#bob")
		waitParked(t, b, library)
		b.WaitCounts(harness.Counts{})
		expect(t, "the gauge", b.Metric("browserpool_parked_sessions", `tenant="acme"`), 1)
		expect(t, "the jars", strings.TrimSpace(strings.Join(strings.Fields(b.Get("/jars")), "")), `{"jars":[]}`)
		expect(t, "what a fork's tabs found", run(library, a.URL("from="+library), "close"), want)
		expect(t, "what the tabs found", run(library, b.URL(name), "close"), want)
		if library == "playwright" { // whose close only disconnects
			waitParked(t, a, library)
			call(t, a, "DELETE", "/sessions/"+library, "", http.StatusNoContent)
		}
		a.WaitCounts(harness.Counts{})
		expect(t, "the parked sessions", parkedNames(t, a), "")
	}
}

func TestNameIsAlwaysRunningOrParked(t *testing.T) {
	t.Parallel()
	site := startSite(t)
	_, a, b := startFleet(t)
	conn, _ := login(t, a.URL("session=a", "park=1h"), site, "user0")
	for i := range 6 {
		conn.Close()
		harness.Eventually(t, func() error { // which is logged as the save begins
			if len(a.Logs("session ended"))+len(b.Logs("session ended")) <= i {
				return errors.New("the session runs")
			}
			return nil
		})
		conn = harness.Connect(t, []*harness.Node{a, b}[i%2].URL("session=a"))
		page := conn.Pages()[0]
		expect(t, "the storage", page.Eval("localStorage.user + sessionStorage.user"), fmt.Sprintf("user%d"+"user%[1]d", i))
		found(t, page)
		page.Eval(fmt.Sprintf(`login("user%d")`, i+1))
	}
	conn.Close()
	waitParked(t, b, "a")

	stranger := *b
	stranger.Token = "other-token"
	expect(t, "another tenant's list", parkedNames(t, &stranger), "")
	expectRefusal(t, stranger.URL("from=a"), "404", "no running or parked session")
	call(t, &stranger, "DELETE", "/sessions/a", "", http.StatusNotFound)
	expect(t, "that another tenant's session is restored", restored(harness.Connect(t, stranger.URL("session=a"))).Restored, false)
	expectLogin(t, harness.Connect(t, b.URL("session=a")), "user6")
}

func TestDrainParksAKeptSessionAtOnce(t *testing.T) {
	t.Parallel()
	site := startSite(t)
	_, host, other := startFleet(t, "--drain-timeout=1h")
	conn, _ := login(t, host.URL("session=a", "keepAlive=10m", "park=1h"), site, "ann")
	if len(host.Logs("session started")) == 0 {
		host, other = other, host
	}
	conn.Close()
	host.Signal(syscall.SIGTERM)
	expect(t, "the exit code", host.Wait(), 0)
	expectLogin(t, harness.Connect(t, other.URL("session=a")), "ann")
	call(t, other, "DELETE", "/sessions/a", "", http.StatusNoContent)
	expect(t, "the parked sessions", parkedNames(t, other), "")
}

func TestLoneNodeKeepsLoginsAcrossRestartsAndKills(t *testing.T) {
	t.Parallel()
	site, dir := startSite(t), t.TempDir()
	flags := []string{"--data-dir=" + dir, "--drain-timeout=100ms", "--log-level=debug", "--encryption-key=0123456789abcdef"}
	node := harness.StartNode(t, flags...)
	login(t, node.URL("session=connected", "park=1h"), site, "secret-ann")
	node = restart(t, node, flags...)
	files := 0
	_ = filepath.WalkDir(filepath.Join(dir, "parked"), func(path string, _ fs.DirEntry, _ error) error {
		if content, _ := os.ReadFile(path); strings.HasSuffix(path, ".json") {
			files++
			expect(t, "that the file is in the clear", strings.Contains(string(content), "secret-ann") || strings.Contains(string(content), site.URL), false)
		}
		return nil
	})
	expect(t, "the number of files", files, 1)

	expectLogin(t, harness.Connect(t, node.URL("session=connected")), "secret-ann")
	kept, _ := login(t, node.URL("session=kept", "keepAlive=10m", "park=1h"), site, "bob")
	kept.Close()
	login(t, node.URL("session=unsaved", "park=1h"), site, "cy")
	node.WaitLog("session saved")
	expect(t, "the parked sessions while all run", parkedNames(t, node), "")
	node.Signal(syscall.SIGKILL)
	node.Wait()

	keyless := harness.StartNode(t, flags[:2]...)
	expectRefusal(t, keyless.URL("session=connected"), "503", "parking_unavailable", "key")
	node = restart(t, keyless, flags...)
	expect(t, "the parked sessions", parkedNames(t, node), "connected kept unsaved")
	expectLogin(t, harness.Connect(t, node.URL("session=connected")), "secret-ann")
	expectLogin(t, harness.Connect(t, node.URL("session=kept", "keepAlive=1ms")), "bob")
	unsaved := harness.Connect(t, node.URL("session=unsaved"))
	unsaved.Pages()[0].ExpectTitle("Session lost")
	expectIn(t, "the report", fmt.Sprint(restored(unsaved)), "false", "before it could be saved")
}

func TestWhatParksAndWhatDiscards(t *testing.T) {
	t.Parallel()
	site := startSite(t)
	node := harness.StartNode(t)
	parkAs := func(name string, options ...string) {
		conn, _ := login(t, node.URL(append(options, "session="+name)...), site, "ann")
		conn.Close()
		node.WaitCounts(harness.Counts{})
	}

	parkAs("a", "park=1h")
	for option, reason := range map[string]string{"idleTimeout=1ms": "idle_timeout", "timeout=1ms&idleTimeout=5m": "session_timeout"} {
		if conn, err := harness.Dial(t, node.URL(strings.Split("session=a&"+option, "&")...)); err == nil { // or it has ended already
			expectIn(t, "the ending", conn.WaitClosed().Error(), reason)
		}
		node.WaitCounts(harness.Counts{})
	}
	conn := harness.Connect(t, node.URL("session=a", "idleTimeout=5m"))
	expectLogin(t, conn, "ann").Eval(`login("lost")`)
	node.SignalBrowser(node.OnlyBrowser(), syscall.SIGKILL)
	node.WaitLog("cannot park a session; what was last saved of it stays")
	waitParked(t, node, "a")

	expectRefusal(t, node.URL("session=a", "profile=p"), "409", "is parked")
	expectRefusal(t, node.URL("session=a", "cookies=j"), "409", "is parked")
	conn = harness.Connect(t, node.URL("session=a"))
	expectLogin(t, conn, "ann")
	conn.Must("", "Browser.close", nil, nil)
	node.WaitCounts(harness.Counts{})
	expect(t, "the parked sessions after a close", parkedNames(t, node), "")
	call(t, node, "DELETE", "/sessions/a", "", http.StatusNotFound)

	parkAs("brief", "park=1ms")
	waitParked(t, node, "")
	expectRefusal(t, node.URL("from=brief"), "404")

	conn, _ = login(t, node.URL("session=later", "keepAlive=10m"), site, "ann")
	conn.Close()
	harness.Connect(t, node.URL("session=later", "keepAlive=1ms", "park=1h")).Close()
	waitParked(t, node, "later")

	for query, words := range map[string]string{
		"park=1h": "session=NAME", "session=b&park=721h": "720h at most", "session=b&park=1h&profile=p": "profile",
		"from=later&profile=p": "profile", "from=later&cookies=j": "cookies", "session=b&from=b": "itself",
	} {
		expectRefusal(t, node.URL(strings.Split(query, "&")...), "400", words)
	}
}

func TestJarHasTheLastWordOnCookies(t *testing.T) {
	t.Parallel()
	site := startSite(t)
	node := harness.StartNode(t)
	for _, visit := range [][]string{{"ann", "session=a", "park=1h"}, {"bob"}} {
		conn, _ := login(t, node.URL(append(visit[1:], "cookies=shop")...), site, visit[0])
		conn.Close()
		node.WaitCounts(harness.Counts{})
	}
	expect(t, "what the tab found", found(t, harness.Connect(t, node.URL("session=a")).Pages()[0]), "bob,ann,ann")
}

func TestScriptsAndRendersGetAParkedSession(t *testing.T) {
	t.Parallel()
	site := startSite(t)
	node := harness.StartNode(t, "--capture-egress=any")
	call(t, node, "POST", "/?session=a&keepAlive=1ms&park=1h", fmt.Sprintf(`{"action": "goto", "url": "%s/enter?user=ann"}`, site.URL), http.StatusOK)
	waitParked(t, node, "a")
	call(t, node, "POST", "/?session=a", fmt.Sprintf(`{"action": "goto", "url": "%s/app"}`, site.URL), http.StatusOK)
	waitParked(t, node, "a")
	for _, query := range []string{"session=a", "from=a"} {
		expectIn(t, "a script's text", call(t, node, "POST", "/?"+query, `[{"action": "get_text"}]`, http.StatusOK), "Signed in as ann")
		waitParked(t, node, "a")
		expectIn(t, "a render", call(t, node, "POST", "/content?"+query, fmt.Sprintf(`{"url": "%s/app"}`, site.URL), http.StatusOK), "Signed in as ann")
		waitParked(t, node, "a")
	}
	expectIn(t, "a tool's answer", call(t, node, "POST", "/mcp", `{"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "run_script",
		"arguments": {"session": "a", "steps": [{"action": "get_text"}]}}}`, http.StatusOK), "Signed in as ann")
	call(t, node, "POST", "/?session=a", `{"action": "close"}`, http.StatusOK)
	node.WaitCounts(harness.Counts{})
	expect(t, "the parked sessions", parkedNames(t, node), "")
}
