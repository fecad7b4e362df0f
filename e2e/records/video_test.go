package records

import (
	"fmt"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestVideo(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		s := startStudio(t, "--chrome="+chrome)
		t.Run("lines up with the clock", func(t *testing.T) { s.on(t).testLiningUp() })
		for name, end := range endingsOfPages {
			t.Run("ends on what the page showed last when "+name, func(t *testing.T) {
				s := s.on(t)
				conn, id := s.connect()
				var context struct{ BrowserContextID string }
				conn.Must("", "Target.createBrowserContext", harness.Params{"disposeOnDetach": true}, &context)
				page := conn.NewPageIn(context.BrowserContextID, s.page("red"))
				paint(page, "lime")
				end(conn, page, context.BrowserContextID)
				conn.Close()
				s.expectEnd(s.node.WaitRecord(id), 1, "lime")
			})
		}
		t.Run("goes on after a crash", func(t *testing.T) { s.on(t).testCrash() })
		t.Run("keeps a popup that closes itself", func(t *testing.T) { s.on(t).testPopup() })
		t.Run("is made in every mode", func(t *testing.T) {
			for _, option := range []string{"mode=exclusive", "mode=dedicated", "profile=filmed"} {
				s := s.on(t)
				conn, id := s.connect(option)
				closed := conn.NewPage(s.page("red"))
				paint(closed, "lime")
				conn.Must(closed.SessionID, "Page.close", nil, nil)
				paint(conn.NewPage(s.page("red")), "blue")
				conn.Close()
				record := s.node.WaitRecord(id)
				s.expectEnd(record, 1, "lime")
				s.expectEnd(record, 2, "blue")
			}
		})
	})
}

// The client leaves after each of these.
var endingsOfPages = map[string]func(conn *harness.Conn, page *harness.Page, context string){
	"its client vanishes": func(*harness.Conn, *harness.Page, string) {},
	"it is closed":        func(_ *harness.Conn, page *harness.Page, _ string) { page.Close() },
	"its context is disposed of": func(conn *harness.Conn, _ *harness.Page, context string) {
		conn.Must("", "Target.disposeBrowserContext", harness.Params{"browserContextId": context}, nil)
	},
	"the browser is closed": func(conn *harness.Conn, _ *harness.Page, _ string) { conn.Must("", "Browser.close", nil, nil) },
	"it spins": func(_ *harness.Conn, page *harness.Page, _ string) {
		page.Eval("setTimeout(() => { for (;;); })")
	},
	"it has a dialog open": func(conn *harness.Conn, page *harness.Page, _ string) {
		conn.Must(page.SessionID, "Page.enable", nil, nil)
		page.Eval("setTimeout(alert)")
		conn.WaitEvent("Page.javascriptDialogOpening")
		page.Close()
	},
}

func (s *studio) testLiningUp() {
	unhurried(s.t, func(pause time.Duration) error {
		conn, id := s.connect()
		page := conn.NewPage("about:blank")
		resize := func(width, height int) {
			conn.Must(page.SessionID, "Emulation.setDeviceMetricsOverride", harness.Params{"width": width, "height": height, "deviceScaleFactor": 1, "mobile": false}, nil)
		}
		visit := func(url string) {
			if err := page.Navigate(url); err != nil {
				s.t.Fatal(err)
			}
		}
		var moments []time.Time
		for _, step := range []func(){
			func() { resize(600, 400); visit(s.page("red")) },
			func() { visit(strings.Replace(s.page("lime"), "127.0.0.1", "localhost", 1)) },
			func() { paint(page, "blue"); time.Sleep(2 * pause) },
			func() { resize(2048, 1024) },
			func() {
				conn.Must(page.SessionID, "Page.captureScreenshot", harness.Params{"captureBeyondViewport": true}, nil)
				paint(page, "red")
			},
		} {
			step()
			time.Sleep(pause)
			moments = append(moments, time.Now())
			time.Sleep(pause / 4)
		}
		page.Close()
		conn.Close()
		record := s.node.WaitRecord(id)
		want := []string{"red 600x400", "lime 600x400", "blue 600x400", "blue 1024x512", "red 1024x512"}
		slices.Reverse(moments)
		slices.Reverse(want)
		if seen := s.watch(record, 1, moments...); !slices.Equal(seen, want) || len(record.Gaps) > 0 {
			return fmt.Errorf("going backwards, the video shows %q, want %q; the gaps are %q", seen, want, record.Gaps)
		}
		return nil
	})
}

func (s *studio) testCrash() {
	conn, id := s.connect()
	page := conn.NewPage(s.page("red"))
	paint(page, "lime")
	crash(conn, page)
	conn.WaitEvent("Inspector.targetCrashed")
	crashed := time.Now()
	if err := page.Navigate(s.page("red")); err != nil {
		s.t.Fatal(err)
	}
	paint(page, "blue")
	conn.Close()
	record := s.node.WaitRecord(id)
	if seen := s.watch(record, 1, crashed)[0]; !strings.HasPrefix(seen, "lime") {
		s.t.Errorf("at the crash, the video shows %s", seen)
	}
	s.expectEnd(record, 1, "blue", "page 1 stands still from just before the page crashed")
}

// crash does not wait, since the command has no reply.
func crash(conn *harness.Conn, page *harness.Page) {
	_ = conn.Send(fmt.Appendf(nil, `{"id":900000,"method":"Page.crash","sessionId":%q}`, page.SessionID)) // the caller waits for its effect
}

func (s *studio) testPopup() {
	unhurried(s.t, func(pause time.Duration) error {
		conn, id := s.connect()
		conn.NewPage(s.page("red")).Eval(fmt.Sprintf(`new Promise((resolve) => {
			const popup = open("", "", "popup");
			popup.document.bgColor = "blue";
			setTimeout(() => { popup.close(); resolve() }, %d);
		})`, 2*pause.Milliseconds()))
		harness.Eventually(s.t, func() error {
			if open := conn.PageURLs(); len(open) != 1 {
				return fmt.Errorf("the pages are %q", open)
			}
			return nil
		})
		conn.Close()
		record := s.node.WaitRecord(id)
		if colour := s.lastColour(record, 2); colour != "blue" {
			return fmt.Errorf("the popup's video ends on %s", colour)
		}
		s.expectEnd(record, 1, "red", "page 2 may lack its last moments")
		return nil
	})
}

func TestVideoIsMadeForEveryKindOfCaller(t *testing.T) {
	t.Parallel()
	s := startStudio(t)
	for _, client := range []harness.Client{harness.Puppeteer, harness.Playwright, harness.Chromedp} {
		client.Visit(t, s.node.URL("record=video", "label="+client.Name), s.site).Finish()
		record := s.node.FindRecord("label=" + client.Name)
		if s.expectEnd(record, 1, "white"); len(record.Files) != 1 {
			t.Errorf("%s used one page, and left the files %+v", client.Name, record.Files)
		}
	}
	for route, body := range map[string]string{
		"/screenshot": fmt.Sprintf(`{"url":%q}`, s.page("lime")),
		"/script":     fmt.Sprintf(`{"steps":[{"action":"goto","url":%q},{"action":"eval","expression":%q}]}`, s.page("lime"), drawn),
	} {
		request := s.node.Request(http.MethodPost, route+"?record=video", strings.NewReader(body))
		request.Header.Set("Content-Type", "application/json")
		s.expectEnd(s.node.WaitRecord(path.Base(harness.Do(t, request).Header.Get("Browserpool-Record"))), 1, "lime")
	}

	placeholder := harness.Do(t, s.node.Request(http.MethodPut, "/json/new?record=video&"+url.QueryEscape(s.page("red")), nil))
	conn := harness.Connect(t, harness.Decode[struct{ WebSocketDebuggerURL string }](t, placeholder.Body).WebSocketDebuggerURL)
	id := conn.RecordID()
	harness.Eventually(t, func() error {
		var reply struct{ Result struct{ Value string } }
		err := conn.Call("", "Runtime.evaluate", harness.Params{"expression": drawn + ".then(() => document.bgColor)", "awaitPromise": true}, &reply)
		if reply.Result.Value != "red" {
			return fmt.Errorf("the page has not loaded: %w", err)
		}
		return nil
	})
	conn.Close()
	s.expectEnd(s.node.WaitRecord(id), 1, "red")

	conn, id = s.connect()
	if conn.PageURLs() == nil {
		t.Error("the session has no first page")
	}
	conn.Must("", "Target.createTarget", harness.Params{"url": "about:blank"}, nil)
	conn.Close()
	if record := s.node.WaitRecord(id); len(record.Files)+len(record.Gaps)+len(record.Timeline) > 0 {
		t.Errorf("a session that used no page left %+v", record)
	}
}

func TestVideoOutlastsABadEnding(t *testing.T) {
	t.Parallel()
	s := startStudio(t)
	film := func(options ...string) (*harness.Conn, string, error) {
		conn := harness.Connect(t, s.node.URL(append(options, "record=video,on-failure")...))
		id := conn.RecordID()
		page, err := conn.TryNewPage(s.page("lime"))
		if err == nil {
			_, err = page.TryEval(drawn)
		}
		return conn, id, err
	}
	conn, id, err := film()
	conn.Close()
	if record := s.node.WaitRecord(id); err != nil || len(record.Files)+len(record.Gaps) > 0 {
		t.Errorf("a session that ended well left %+v, %v", record, err)
	}

	unhurried(t, func(pause time.Duration) error {
		_, id, err := film("timeout=" + (3 * pause).String())
		if record := s.node.WaitRecord(id); err == nil {
			s.expectEnd(record, 1, "lime")
		}
		return err
	})

	unhurried(t, func(pause time.Duration) error {
		_, id, err := film()
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(pause)
		s.node.SignalBrowser(s.node.OnlyBrowser(), syscall.SIGKILL)
		record := s.node.WaitRecord(id)
		if colour := s.lastColour(record, 1); colour != "lime" {
			return fmt.Errorf("after Chrome's death the video ends on %s", colour)
		}
		s.expectEnd(record, 1, "lime", "page 1 may lack its last moments")
		return nil
	})
}
