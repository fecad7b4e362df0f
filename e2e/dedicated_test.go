package e2e

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// expectAnswer checks a response's status, and some text in its body, which it returns.
func expectAnswer(t *testing.T, request *http.Request, status int, text string) string {
	t.Helper()
	got := harness.Do(t, request)
	if got.Status != status || !strings.Contains(got.Body, text) {
		t.Errorf("%s %s: got %d %s, want %d with %q", request.Method, request.URL.RequestURI(), got.Status, got.Body, status, text)
	}
	return got.Body
}

func TestDedicatedBrowserTracesAndInterceptsButKeepsHostFiles(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site := harness.StartSite(t)
		node := harness.StartNode(t, "--chrome="+chrome, "--default-mode=dedicated")
		shared := harness.Connect(t, node.URL("mode=shared"))
		for _, method := range []string{"Tracing.start", "SystemInfo.getInfo"} {
			if err := shared.Call("", method, nil, nil); err == nil || !strings.Contains(err.Error(), "mode=dedicated") {
				t.Errorf("%s in a shared browser: %v", method, err)
			}
		}

		conn := harness.Connect(t, node.URL())
		page := conn.NewPage(site.URL)
		harness.Eventually(t, func() error {
			if got := node.Metric("browserpool_browsers", `mode="dedicated"`); got != 2 {
				return fmt.Errorf("%v dedicated browsers run, want the session's and a spare", got)
			}
			return nil
		})
		conn.Must("", "Tracing.start", harness.Params{"categories": "blink.user_timing"}, nil)
		page.Eval("performance.mark('mark-of-the-test').name")
		conn.Must("", "Tracing.end", nil, nil)
		conn.WaitEvent("Tracing.tracingComplete")
		traced := false
		for _, event := range conn.Events("Tracing.dataCollected") {
			traced = traced || strings.Contains(string(event.Params), "mark-of-the-test")
		}
		if !traced {
			t.Error("the trace lacks the page's mark")
		}

		conn.Must("", "Fetch.enable", harness.Params{"patterns": []harness.Params{{"urlPattern": "*/invented"}}}, nil)
		page = conn.NewPage(site.URL)
		page.Eval("window.answer = fetch('/invented').then(r => r.text()), 0")
		var paused struct{ RequestID string }
		if err := json.Unmarshal(conn.WaitEvent("Fetch.requestPaused").Params, &paused); err != nil {
			t.Fatal(err)
		}
		body := base64.StdEncoding.EncodeToString([]byte("from the client"))
		conn.Must("", "Fetch.fulfillRequest", harness.Params{"requestId": paused.RequestID, "responseCode": 200, "body": body}, nil)
		if got := page.Eval("answer"); got != "from the client" {
			t.Errorf("the intercepted request gave %q", got)
		}

		file := filepath.Join(t.TempDir(), "host.txt")
		if err := os.WriteFile(file, []byte("the host's"), 0o600); err != nil {
			t.Fatal(err)
		}
		var input struct{ Result struct{ ObjectID string } }
		conn.Must(page.SessionID, "Runtime.evaluate", harness.Params{"expression": "Object.assign(document.createElement('input'), {type: 'file'})"}, &input)
		for method, params := range map[string]harness.Params{
			"Page.navigate":         {"url": "file://" + file},
			"Target.createTarget":   {"url": "file://" + file},
			"DOM.setFileInputFiles": {"objectId": input.Result.ObjectID, "files": []string{file}},
		} {
			if err := conn.Call(page.SessionID, method, params, nil); err == nil || !strings.Contains(err.Error(), "--allow-host-files") {
				t.Errorf("%s with a host file: %v", method, err)
			}
		}
		folder := t.TempDir()
		conn.Must("", "Browser.setDownloadBehavior", harness.Params{"behavior": "allow", "downloadPath": folder, "eventsEnabled": true}, nil)
		page.Eval("Object.assign(document.createElement('a'), {href: '/report.txt', download: ''}).click(), 0")
		harness.Eventually(t, func() error {
			for _, event := range conn.Events("Browser.downloadProgress") {
				if strings.Contains(string(event.Params), `"completed"`) {
					return nil
				}
			}
			return errors.New("the download has not completed")
		})
		if written, err := os.ReadDir(folder); err != nil || len(written) > 0 {
			t.Errorf("a download reached the host's folder: %v, %v", written, err)
		}
	})
}

func TestDedicatedBrowsersAreBoundedFreshAndTakeOnlyAllowedFlags(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node := harness.StartNode(t, "--max-dedicated=1", "--allow-chrome-arg=--user-agent", "--allow-chrome-arg=--js-flags=--expose-gc")
	first := harness.Connect(t, node.URL("mode=dedicated", "chromeArg=--user-agent=Flag/1", "chromeArg=--js-flags=--expose-gc"))
	const probe = "[navigator.userAgent === 'Flag/1', typeof gc].join()"
	if got := first.NewPage(site.URL).Eval(probe); got != "true,function" {
		t.Errorf("with launch flags: %s", got)
	}
	pid := 0
	for _, browser := range node.Status().Browsers {
		if browser.Sessions == 1 {
			pid = browser.PID
		}
	}

	expectAnswer(t, node.Handshake("/?mode=dedicated&chromeArg=--lang=de"), http.StatusForbidden, "--allow-chrome-arg")
	expectAnswer(t, node.Handshake("/?mode=dedicated&chromeArg=--js-flags=--jitless"), http.StatusForbidden, "--js-flags=--expose-gc")
	expectAnswer(t, node.Handshake("/?mode=dedicated&chromeArg=--user-agent-x"), http.StatusForbidden, "forbidden_option")
	expectAnswer(t, node.Handshake("/?mode=dedicated&chromeArg=--user-agent=%00"), http.StatusBadRequest, "one flag")
	expectAnswer(t, node.Handshake("/?chromeArg=--user-agent=a"), http.StatusBadRequest, "mode=dedicated")

	next := dialInBackground(t, node.URL("mode=dedicated"))
	node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})
	harness.Connect(t, node.URL()).NewPage(site.URL).ExpectTitle(harness.SiteTitle) // the waiter holds nobody up
	first.Close()
	if got := next().NewPage(site.URL).Eval(probe); got != "false,undefined" {
		t.Errorf("the next session: %s", got)
	}
	harness.Eventually(t, func() error {
		if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
			return fmt.Errorf("the first session's Chrome, %d, is still there", pid)
		}
		return nil
	})
}

// dialInBackground queues a client, and returns a function that waits for its connection.
func dialInBackground(t *testing.T, address string) func() *harness.Conn {
	t.Helper()
	var conn *harness.Conn
	done := make(chan error, 1)
	go func() {
		var err error
		conn, err = harness.Dial(t, address)
		done <- err
	}()
	return func() *harness.Conn {
		t.Helper()
		if err := <-done; err != nil {
			t.Fatal(err)
		}
		return conn
	}
}

func TestLighthouseRunsInADedicatedBrowser(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node := harness.StartNode(t, "--chrome="+harness.FullChrome(t))
	script := harness.Start(t, harness.Script("lighthouse-audit.mjs", node.URL("mode=dedicated"), site.URL))
	var report struct {
		Error                          string
		Performance, FirstPaint, Title float64
	}
	if err := json.Unmarshal([]byte(script.ReadLine()), &report); err != nil {
		t.Fatal(err)
	}
	if report.Error != "" || report.Performance == 0 || report.FirstPaint == 0 || report.Title != 1 {
		t.Errorf("got %+v", report)
	}
	script.Finish()
}
