package records

import (
	"fmt"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func told(note harness.Note) string {
	return strings.Join(strings.Fields(fmt.Sprint(note.Kind, " ", note.Page, " ", note.Method, " ", note.Text, " ", note.URL)), " ")
}

// expectTimeline wants events that begin with these words, in this order, among any others.
func expectTimeline(t *testing.T, record harness.SessionRecord, want ...string) {
	t.Helper()
	var all []string
	for _, note := range record.Timeline {
		if all = append(all, told(note)); len(want) > 0 && strings.HasPrefix(told(note), want[0]) {
			want = want[1:]
		}
	}
	if len(want) > 0 {
		t.Errorf("the timeline lacks %q in its place:\n%s", want[0], strings.Join(all, "\n"))
	}
}

func expectOutcome(t *testing.T, record harness.SessionRecord, want string) {
	t.Helper()
	if got := fmt.Sprintf("%s %s by %s, failed %t", record.State, record.Ending, record.EndedBy, record.Failed); got != want {
		t.Errorf("the record says %q (%s), want %q", got, record.Message, want)
	}
}

func fileNames(record harness.SessionRecord) string {
	var names []string
	for _, file := range record.Files {
		names = append(names, file.Name)
	}
	slices.Sort(names)
	return strings.Join(names, " ")
}

func TestATimelineTellsWhatHappenedAndHoldsNoSecret(t *testing.T) {
	t.Parallel()
	site, node := harness.StartSite(t), harness.StartNode(t, "--max-pages=1")
	conn := harness.Connect(t, node.URL("label=build:812", "label="+url.QueryEscape("größe: 5 & mehr"), "session=checkout"))
	id := conn.RecordID()
	page := conn.NewPage(site.URL + "/?key=hush-query")
	on := page.SessionID
	conn.Must(on, "Page.enable", nil, nil)
	conn.Must(on, "Network.setCookie", harness.Params{"name": "sid", "value": "hush-cookie", "url": site.URL}, nil)
	conn.Must(on, "Network.setExtraHTTPHeaders", harness.Params{"headers": harness.Params{"X-Key": "hush-header"}}, nil)
	conn.Must(on, "Input.insertText", harness.Params{"text": "hush-typed"}, nil)
	page.Eval(`setTimeout(() => alert("hush-alert")); 0`)
	conn.WaitEvent("Page.javascriptDialogOpening")
	conn.Must(on, "Page.handleJavaScriptDialog", harness.Params{"accept": true}, nil)
	for _, bad := range []struct {
		on, method string
		params     harness.Params
	}{
		{on, "Input.dispatchKeyEvent", harness.Params{"type": "hush-key"}},
		{on, "DOM.describeNode", harness.Params{"nodeId": 999}},
		{"", "Browser.crash", nil},
		{on, "Page.navigate", harness.Params{"url": "file:///hush-file"}},
	} {
		if conn.Call(bad.on, bad.method, bad.params, nil) == nil {
			t.Fatalf("%s did not fail", bad.method)
		}
	}
	if _, err := page.TryEval(`throw new TypeError("hush-script")`); err == nil {
		t.Fatal("the script did not throw")
	}
	page.Eval(`window.popup = open("/popup.html"); 0`)
	page.Eval(`new Promise(done => setInterval(() => popup.closed && done(0), 10))`)
	conn.Must("", "Browser.setDownloadBehavior", harness.Params{"behavior": "allow", "downloadPath": ".", "eventsEnabled": true}, nil)
	page.Eval(`location = "/report.txt?sig=hush-signature"; 0`)
	conn.WaitEvent("Browser.downloadWillBegin")
	page.Eval(`history.pushState(0, "", "/cart#access_token=hush-fragment"); 0`)
	conn.Must(on, "Page.navigate", harness.Params{"url": "data:text/html,<p>hush-document"}, nil)
	conn.Must(on, "Page.navigate", harness.Params{"url": "http://ann:hush-password@127.0.0.1:1/"}, nil)

	// The record can be read while the session runs, and by then has its use of memory.
	harness.Eventually(t, func() error {
		if running := node.Get("/records/" + id); !strings.Contains(running, `"running"`) || !strings.Contains(running, "report.txt") || !strings.Contains(running, "peakMemoryBytes") {
			return fmt.Errorf("not up to date: %s", running)
		}
		return nil
	})
	if list := node.Get("/sessions"); !strings.Contains(list, id) || !strings.Contains(list, "build:812") {
		t.Errorf("the list of sessions lacks the record or its labels: %s", list)
	}
	conn.Must("", "Target.setDiscoverTargets", harness.Params{"discover": true}, nil)
	_ = conn.Call(on, "Page.crash", nil, nil)
	conn.WaitEvent("Target.targetCrashed")
	conn.Close()

	record := node.WaitRecord(id)
	expectOutcome(t, record, "ended client_left by client, failed true")
	expectTimeline(t, record,
		"navigation 1 "+site.URL+"/?key=***",
		"dialog 1 alert",
		"command_refused 1 Input.dispatchKeyEvent Invalid parameters: type must be one of keyDown, keyUp, rawKeyDown, char, not ***",
		"command_failed 1 DOM.describeNode Could not find node",
		"command_refused 0 Browser.crash 'Browser.crash' is refused",
		"command_refused 1 Page.navigate",
		"command_failed 1 Runtime.evaluate the script threw TypeError",
		"popup_closed 2",
		"download 1 report.txt "+site.URL+"/report.txt?sig=***",
		"navigation 1 "+site.URL+"/cart#access_token=***",
		"navigation 1 data:text/html,***",
		"command_failed 1 Page.navigate net::ERR_",
		"crash 1")
	if record.Name != "checkout" || !slices.Equal(record.Labels, []string{"build:812", "größe: 5 & mehr"}) || record.Client == "" || record.Node != node.WaitLog("listening").Text("node") ||
		record.Mode != "shared" || record.PeakMemoryBytes < 1<<20 || !record.EndedAt.After(record.StartedAt) || len(record.Files) > 0 {
		t.Errorf("the record is %+v", record)
	}
	if text := node.Get("/records/" + id); strings.Contains(text, "hush") {
		t.Errorf("the record has a secret: %s", text)
	}
}

func TestEveryStockClientLeavesARecordOfItsVisit(t *testing.T) {
	t.Parallel()
	site, node := harness.StartSite(t), harness.StartNode(t)
	for _, client := range []harness.Client{harness.Puppeteer, harness.Playwright, harness.Chromedp} {
		visitor := client.Visit(t, node.URL("label=by:"+client.Name), site)
		visitor.Finish()
		record := node.FindRecord("label=by:" + client.Name)
		if record.Failed || record.URL != site.URL+"/" {
			t.Errorf("%s left %+v", client.Name, record)
		}
		for _, note := range record.Timeline {
			if !slices.Contains([]string{"navigation", "page_closed", "command_failed"}, note.Kind) { // a library asks again when a document changes under it
				t.Errorf("%s did nothing wrong, and its timeline has %s", client.Name, told(note))
			}
		}
	}
}

func TestARecordSaysHowItsSessionEndedAndWhoEndedIt(t *testing.T) {
	t.Parallel()
	config := filepath.Join(t.TempDir(), "pool.yaml")
	if err := os.WriteFile(config, []byte("tenants:\n- {name: ops, token: ops-token, role: admin}\n- {name: ci, token: ci-token, max-sessions: 1, max-queue: 1, record: 'logs, on-failure'}\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	fleet := []string{"--redis=" + testenv.StartRedis(t).URL(), "--config=" + config}
	host, gateway := harness.StartNode(t, fleet...), harness.StartNode(t, append(fleet, "--capacity=0")...)
	host.Token, gateway.Token = "ops-token", "ci-token"
	admin := *gateway
	admin.Token = "ops-token"

	t.Run("the upgrade names it", func(t *testing.T) {
		socket, answer, err := websocket.DefaultDialer.Dial(gateway.URL(), http.Header{"Browserpool-Label": {"job:a%20b"}, "User-Agent": {"runner/1"}})
		if err != nil {
			t.Fatal(err)
		}
		defer answer.Body.Close()
		socket.Close()
		record := gateway.FindRecord("label=job:a%20b")
		if address := answer.Header.Get("Browserpool-Record"); address != "http://"+gateway.Addr+"/records/"+record.ID {
			t.Errorf("the header is %q, and the record %s", address, record.ID)
		}
		expectOutcome(t, record, "ended client_left by client, failed false")
		if record.Tenant != "ci" || record.UserAgent != "runner/1" || record.Via == "" || record.Via == record.Node || record.Recording != "logs,on-failure" || len(record.Files) > 0 {
			t.Errorf("the record is %+v", record)
		}
	})
	t.Run("its client marks it", func(t *testing.T) {
		conn := harness.Connect(t, gateway.URL())
		id := conn.RecordID()
		conn.Must("", "Browserpool.markFailed", harness.Params{"message": "expected 3 items"}, nil)
		_ = conn.Call("", "Browser.close", nil, nil)
		record := gateway.WaitRecord(id)
		expectOutcome(t, record, "ended browser_closed by client, failed true")
		expectTimeline(t, record, "marked_failed 0 expected 3 items")
		if got := fileNames(record); got != "console.json network.har" {
			t.Errorf("its files are %q", got)
		}
	})
	t.Run("its time is up", func(t *testing.T) {
		harness.Connect(t, gateway.URL("timeout=200ms", "label=late", "record=timeline"))
		record := gateway.FindRecord("label=late")
		if expectOutcome(t, record, "ended session_timeout by node, failed true"); len(record.Files) > 0 {
			t.Errorf("its own option did not beat its tenant's: %+v", record)
		}
	})
	t.Run("it is resumed, keeps others waiting, and is deleted", func(t *testing.T) {
		first := harness.Connect(t, gateway.URL("session=kept", "keepAlive=1m", "label=first"))
		id := first.RecordID()
		if again := harness.Connect(t, gateway.URL("session=kept", "label=second", "record=video")).RecordID(); again != id {
			t.Errorf("the record was %s, and is now %s", id, again)
		}

		waiter := harness.Start(t, harness.Puppeteer.Command(t, gateway.URL("label=waiter"), harness.StartSite(t)))
		admin.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})
		if _, err := harness.Dial(t, gateway.URL("label=one-too-many")); err == nil {
			t.Fatal("the queue took a second waiter")
		}
		expectOutcome(t, gateway.FindRecord("label=one-too-many"), "refused queue_full by node, failed true")
		waiter.Signal(syscall.SIGKILL)
		gaveUp := gateway.FindRecord("label=waiter")
		if expectOutcome(t, gaveUp, "gave_up client_left by client, failed true"); gaveUp.WaitedSeconds <= 0 || gaveUp.EndedAt.Sub(gaveUp.ArrivedAt) > time.Minute {
			t.Errorf("the waiter's record is %+v", gaveUp)
		}

		harness.Do(t, admin.Request(http.MethodDelete, "/sessions/kept?tenant=ci", nil))
		record := gateway.FindRecord("label=first&label=second")
		expectOutcome(t, record, "ended deleted by tenant:ops, failed false")
		expectTimeline(t, record, "kept 0 taken_over", "resumed 0")
		if len(record.Gaps) != 1 || !strings.Contains(record.Gaps[0], "resumed the session asked for logs or video") {
			t.Errorf("its gaps are %q", record.Gaps)
		}
	})
	t.Run("its Chrome dies", func(t *testing.T) {
		conn := harness.Connect(t, gateway.URL())
		id := conn.RecordID()
		conn.NewPage("about:blank")
		for _, browser := range host.Status().Browsers {
			host.SignalBrowser(browser, syscall.SIGKILL)
		}
		record := gateway.WaitRecord(id)
		if expectOutcome(t, record, "ended browser_gone by browser, failed true"); fileNames(record) == "" {
			t.Errorf("it failed, and has no logs: %+v", record)
		}
	})
}

func TestBadLabelsAndLevelsAreRefusedByName(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--record=off")
	var many []string
	for i := range 21 {
		many = append(many, fmt.Sprint("label=", i))
	}
	for query, want := range map[string]string{
		"label=a%0Ab":                       `option \"label\" is`,
		"label=" + strings.Repeat("x", 257): "up to 256 bytes",
		strings.Join(many, "&"):             "give 20 at most",
		"record=off":                        "some of logs, video and on-failure",
		"record=logs&record=vidoe":          `is \"logs,vidoe\"`,
		"record=video":                      "--record=off",
	} {
		if response := harness.Do(t, node.Handshake("/?"+query)); response.Status/100 != 4 || !strings.Contains(response.Body, want) {
			t.Errorf("%.40s: %d %s, want %s", query, response.Status, response.Body, want)
		}
	}
	conn := harness.Connect(t, node.URL("label=harmless"))
	conn.Must("", "Browserpool.markFailed", nil, nil)
	if err := conn.Call("", "Browserpool.getRecord", nil, nil); err == nil || !strings.Contains(err.Error(), "--record=off") {
		t.Errorf("getRecord: %v", err)
	}
}
