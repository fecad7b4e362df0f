package records

import (
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// isolateSites makes the headless shell give a frame of another site a process of its own.
const isolateSites = "--chrome-arg=--site-per-process"

type consoleFile struct {
	Entries []consoleLine
	Dropped int
}

type consoleLine struct {
	At                              time.Time
	Page, Line, Repeats             int
	Level, Source, Text, URL, Stack string
}

// keptLogs are a record's two files.
type keptLogs struct {
	t       *testing.T
	record  harness.SessionRecord
	console consoleFile
	har     harFile
	text    string // of both
}

func readLogs(t *testing.T, node *harness.Node, record harness.SessionRecord) keptLogs {
	t.Helper()
	files := "/records/" + record.ID + "/files/"
	console, har := node.Get(files+"console.json"), node.Get(files+"network.har")
	checkHAR(t, har)
	return keptLogs{t, record, harness.Decode[consoleFile](t, console), harness.Decode[harFile](t, har), console + har}
}

// leave ends a session, and returns its logs.
func leave(t *testing.T, node *harness.Node, conn *harness.Conn) keptLogs {
	t.Helper()
	id := conn.RecordID()
	conn.Close()
	return readLogs(t, node, node.WaitRecord(id))
}

// line returns the one entry whose text begins so.
func (l keptLogs) line(source, start string) consoleLine {
	l.t.Helper()
	found := slices.DeleteFunc(slices.Clone(l.console.Entries), func(e consoleLine) bool {
		return e.Source != source || !strings.HasPrefix(e.Text, start)
	})
	if len(found) != 1 {
		l.t.Errorf("%d entries from %s begin with %q: %.200v", len(found), source, start, found)
		return consoleLine{}
	}
	return found[0]
}

func (l keptLogs) hasGap(words string) bool {
	return slices.ContainsFunc(l.record.Gaps, func(gap string) bool { return strings.Contains(gap, words) })
}

func startLoggingSite(t *testing.T) *harness.Site {
	site := harness.StartSite(t)
	site.Handle("/logs/", http.FileServerFS(os.DirFS("testdata")))
	site.HandleFunc("/cacheable/", func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "twelve bytes") })
	site.Handle("/hop", http.RedirectHandler("/cacheable/landed?state=SECRET", http.StatusFound))
	site.HandleFunc("/slow", func(w http.ResponseWriter, _ *http.Request) {
		time.Sleep(100 * time.Millisecond)
		w.Header().Set("Set-Cookie", "key=SECRET")
		w.Header().Set("X-Session", "SECRET")
		fmt.Fprint(w, "SECRET")
	})
	site.HandleFunc("/broken", func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) })
	site.HandleFunc("/endless", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		_ = http.NewResponseController(w).Flush()
		<-r.Context().Done()
	})
	site.HandleFunc("/socket", func(w http.ResponseWriter, r *http.Request) {
		if socket, err := new(websocket.Upgrader).Upgrade(w, r, nil); err == nil {
			_, _, _ = socket.ReadMessage()
			_ = socket.Close()
		}
	})
	return site
}

// expectEverywhere checks what the fixture's everywhere() leaves.
func (l keptLogs) expectEverywhere() {
	l.t.Helper()
	page := l.line("console", "first script").Page
	for _, who := range []string{"page", "same-site frame", "cross-site frame", "popup", "worker", "shared worker", "service worker"} {
		hello, thrown := l.line("console", "hello from "+who), l.line("exception", "Uncaught Error: thrown in "+who)
		rejected := l.line("exception", "Uncaught (in promise) Error: rejected in "+who)
		want := page
		if who == "popup" {
			want++
		} else if strings.HasSuffix(who, " worker") {
			want = 0
		}
		if hello.Page != want || thrown.Page != want || hello.Line != 3 || thrown.Line != 6 || !strings.Contains(thrown.URL, "/logs/talk.js") ||
			thrown.At.Before(hello.At) || rejected.At.Before(hello.At) {
			l.t.Errorf("%s, on page %d, left %+v, %+v and %+v", who, want, hello, thrown, rejected)
		}
		if got := l.request("/cacheable/" + strings.ReplaceAll(who, " ", "-")).Response; got.Status != http.StatusOK || got.Content.Size != 12 {
			l.t.Errorf("the request of %s got %+v", who, got)
		}
	}
}

// expectVariety checks what the fixture's variety() leaves, whatever the client.
func (l keptLogs) expectVariety() {
	l.t.Helper()
	if got := l.line("console", "see "); got.Level != "warning" || got.Text != "see https://***@example.com/a?token=***" {
		l.t.Errorf("a warning with a URL is %+v", got)
	}
	if got := l.line("console", "again"); got.Level != "debug" || got.Repeats != 3 {
		l.t.Errorf("four of the same are %+v", got)
	}
	if got := l.line("console", "long é\né").Text; len(got) > 9000 || !strings.HasSuffix(got, "…") {
		l.t.Errorf("a long text has %d bytes", len(got))
	}
	l.line("console", "lone \uFFFD")
	if got := l.line("browser", "Failed to load resource: the server responded with a status of 404"); !strings.HasSuffix(got.URL, "/missing") {
		l.t.Errorf("a failed load is %+v", got)
	}
	if !slices.ContainsFunc(l.console.Entries, func(e consoleLine) bool {
		return e.Source == "browser" && e.Level == "error" && strings.Contains(e.Text, "Content Security Policy")
	}) {
		l.t.Error("the console lacks what the policy refused")
	}
	if stack := l.line("exception", "Uncaught Error: thrown in page").Stack; !strings.Contains(stack, "/logs/talk.js?key=***:6:11)") {
		l.t.Errorf("an error's stack is %q", stack)
	}
	if at := strings.Index(l.text, "SECRET"); at >= 0 || strings.Contains(l.text, "user=a") {
		l.t.Errorf("the logs have a cookie or a secret: %.300s", l.text[max(at-150, 0):])
	}
	l.expectRequests()
}

func TestLogsHaveWhatEveryPageFrameAndWorkerDid(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site := startLoggingSite(t)
		node := harness.StartNode(t, "--chrome="+chrome, isolateSites)

		t.Run("a client that enables nothing", func(t *testing.T) {
			conn := harness.Connect(t, node.URL("record=logs"))
			conn.NewPage(site.URL + "/logs/").Eval("everywhere().then(variety)")
			logs := leave(t, node, conn)
			logs.expectEverywhere()
			logs.expectVariety()
			logs.line("console", "%s has %d%c items cart 3 color: red [object Object] 1,two [object Map] null undefined 2n")
			if len(logs.record.Gaps) != 1 || !logs.hasGap("pages 1, 2, and recording leaves it off") || !logs.hasGap("had gone before the session ended") {
				t.Errorf("the gaps are %q", logs.record.Gaps)
			}
		})

		t.Run("Puppeteer", func(t *testing.T) {
			harness.Start(t, harness.Script("logs.mjs", node.URL("record=logs", "label=puppeteer"), site.URL)).Finish()
			logs := readLogs(t, node, node.FindRecord("label=puppeteer"))
			logs.expectEverywhere()
			logs.expectVariety()
			logs.line("console", `cart has 3 items {id: 7, tags: Array(1), name: "b"} [1, "two"] Map(1) {"k" => 1} null undefined 2n`)
			logs.line("exception", "Uncaught Error: thrown in an earlier document")
			if timings := logs.har.Log.Pages[1].PageTimings; timings.OnContentLoad <= 0 || timings.OnLoad < timings.OnContentLoad {
				t.Errorf("the page's timings are %+v", timings)
			}
			if len(logs.record.Gaps) > 0 {
				t.Errorf("the gaps are %q", logs.record.Gaps)
			}
		})
	})
}

func TestLogsAreKeptInEveryModeAndThroughEveryDoor(t *testing.T) {
	t.Parallel()
	site := startLoggingSite(t)
	node := harness.StartNode(t)
	child := site.URL + "/logs/child.html?guest"
	const talked = "new Promise((resolve) => { onmessage = resolve; talk('caller').then(resolve) }).then(() => 0)"
	expect := func(logs keptLogs, hasErrors bool) {
		t.Helper()
		logs.line("console", "hello from guest")
		if got := logs.request("/logs/child.html?***"); got.Response.Status != http.StatusOK || got.Pageref == "" {
			t.Errorf("the document's request is %+v", got)
		}
		if hasErrors {
			logs.line("exception", "Uncaught Error: thrown in guest")
		} else if !logs.hasGap("uncaught errors may be missing") {
			t.Errorf("the gaps are %q", logs.record.Gaps)
		}
	}

	for _, option := range []string{"mode=exclusive", "mode=dedicated", "profile=logged", "timezone=Asia/Tokyo"} {
		t.Log(option)
		conn := harness.Connect(t, node.URL("record=logs", option))
		conn.OpenPage(child).Eval(talked)
		expect(leave(t, node, conn), option != "profile=logged")
	}

	t.Log("a profile's client that enables Runtime late")
	conn := harness.Connect(t, node.URL("record=logs", "profile=logged"))
	page := conn.NewPage(child)
	page.Eval(talked)
	conn.Must(page.SessionID, "Runtime.enable", nil, nil)
	conn.Must(page.SessionID, "Runtime.disable", nil, nil)
	conn.Must(page.SessionID, "Runtime.enable", nil, nil)
	expect(leave(t, node, conn), true)

	t.Log("a page-level client")
	listed := harness.Do(t, node.Request(http.MethodPut, "/json/new", nil))
	conn = harness.Connect(t, harness.Decode[struct{ WebSocketDebuggerURL string }](t, listed.Body).WebSocketDebuggerURL+"?record=logs")
	conn.Must("", "Page.navigate", harness.Params{"url": child}, nil)
	harness.Eventually(t, func() error {
		if site.Hits("/cacheable/guest") < 6 {
			return fmt.Errorf("the page has not run")
		}
		return nil
	})
	expect(leave(t, node, conn), true)

	t.Log("a render")
	request := node.Request(http.MethodPost, "/content?record=logs&label=render", strings.NewReader(fmt.Sprintf(`{"url":%q}`, child)))
	request.Header.Set("Content-Type", "application/json")
	if response := harness.Do(t, request); response.Status != http.StatusOK {
		t.Fatalf("the render: %d %s", response.Status, response.Body)
	}
	expect(readLogs(t, node, node.FindRecord("label=render")), true)
}
