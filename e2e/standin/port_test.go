package standin

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/chromedp/chromedp"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// A launched is browserpool-chrome with a debugging port.
type launched struct {
	*harness.Process
	t      *testing.T
	socket *url.URL
}

func launch(t *testing.T, address string, args ...string) launched {
	t.Helper()
	cmd := exec.Command(standIn(t), append(args, "--remote-debugging-port=0")...)
	cmd.Env = []string{"BROWSERPOOL_URL=" + address, "TZ=Asia/Tokyo"}
	l := launched{Process: harness.Start(t, cmd), t: t}
	socket, err := url.Parse(l.awaitLine(`(?m)^DevTools listening on (ws://127\.0\.0\.1:\d+/devtools/browser/[-0-9a-f]{36})$`)[1])
	if err != nil {
		t.Fatal(err)
	}
	l.socket = socket
	return l
}

func (l launched) awaitLine(pattern string) (match []string) {
	l.t.Helper()
	harness.Eventually(l.t, func() error {
		if match = regexp.MustCompile(pattern).FindStringSubmatch(l.Stderr()); match == nil {
			return errors.New("it has not printed " + pattern)
		}
		return nil
	})
	return match
}

func (l launched) request(method, path string) *http.Request {
	request := httptest.NewRequest(method, "http://"+l.socket.Host+path, nil)
	request.RequestURI = ""
	return request
}

func (l launched) ask(method, path string) string {
	l.t.Helper()
	response := harness.Do(l.t, l.request(method, path))
	if response.Status != http.StatusOK {
		l.t.Fatalf("%s %s: %d %s", method, path, response.Status, response.Body)
	}
	return response.Body
}

type description struct {
	ID, Type, URL, Browser string
	Socket                 string `json:"webSocketDebuggerUrl"`
}

func evaluate(conn *harness.Conn, expression string) string {
	var got struct{ Result struct{ Value string } }
	conn.Must("", "Runtime.evaluate", harness.Params{"expression": expression}, &got)
	return got.Result.Value
}

func TestStandInListensBeforeItsTurnAndItsSessionEndsWithIt(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--max-sessions=1", "--token=secret")
	holder, dataDir := harness.Connect(t, node.URL()), filepath.Join(t.TempDir(), "new")
	first := launch(t, node.URL(), "--user-data-dir="+dataDir)
	if got, err := os.ReadFile(filepath.Join(dataDir, "DevToolsActivePort")); string(got) != first.socket.Port()+"\n"+first.socket.Path {
		t.Errorf("DevToolsActivePort holds %q (%v) for %s", got, err, first.socket)
	}
	if got := harness.Decode[description](t, first.ask("GET", "/json/version/")); got.Socket != first.socket.String() || !strings.Contains(got.Browser, "Chrome/") {
		t.Errorf("while it is queued, /json/version gives %+v", got)
	}
	conn := harness.Connect(t, first.socket.String())
	answered := make(chan error, 1)
	go func() { answered <- conn.Call("", "Browser.getVersion", nil, nil) }()
	first.awaitLine("queued at " + node.Addr)

	second := launch(t, node.URL())
	node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 2})
	second.Signal(syscall.SIGTERM)
	if code := second.Wait(); code != 0 {
		t.Errorf("asked to stop in the queue, it exits with %d", code)
	}
	node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})

	holder.Close()
	if err := <-answered; err != nil {
		t.Errorf("the command that it was sent in the queue: %v", err)
	}
	first.Signal(syscall.SIGKILL)
	node.WaitCounts(harness.Counts{})
}

func TestStandIn(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node := harness.StartNode(t, "--token=secret", "--max-browsers=1")
	run := func(name string, test func(*testing.T)) {
		t.Run(name, func(t *testing.T) { t.Parallel(); test(t) })
	}

	run("has Chrome's routes and page sockets", func(t *testing.T) {
		chrome := launch(t, node.URL(), site.URL+"/")
		var pages []description
		harness.Eventually(t, func() error {
			if pages = harness.Decode[[]description](t, chrome.ask("GET", "/json/list")); len(pages) != 1 || pages[0].URL != site.URL+"/" {
				return errors.New("the URL on the command line is not the one page")
			}
			return nil
		})
		made := harness.Decode[description](t, chrome.ask("PUT", "/json/new?about:blank%23second"))
		first, again, second := harness.Connect(t, pages[0].Socket), harness.Connect(t, pages[0].Socket), harness.Connect(t, made.Socket)
		for conn, want := range map[*harness.Conn]string{first: site.URL + "/", again: site.URL + "/", second: "about:blank#second"} {
			harness.Eventually(t, func() error {
				if got := evaluate(conn, "location.href"); got != want {
					return errors.New("a page's socket leads to " + got)
				}
				return nil
			})
		}
		first.Must("", "Runtime.enable", nil, nil)
		if event := first.WaitEvent("Runtime.executionContextCreated"); event.SessionID != "" {
			t.Errorf("a page's own event names the session %s", event.SessionID)
		}
		first.Close()
		if evaluate(again, "'here'") != "here" || len(again.Events("Runtime.executionContextCreated")) > 0 {
			t.Error("one socket on a page depends on another")
		}
		chrome.ask("GET", "/json/activate/"+made.ID)
		chrome.ask("GET", "/json/close/"+made.ID)
		_ = second.WaitClosed()
		if !strings.Contains(chrome.ask("GET", "/json/protocol"), `"domains"`) {
			t.Error("/json/protocol lists no domains")
		}
		harness.Connect(t, chrome.socket.String()).Must("", "Browser.close", nil, nil)
		if code := chrome.Wait(); code != 0 {
			t.Errorf("after Browser.close it exits with %d", code)
		}
	})

	run("serves chrome-remote-interface", func(t *testing.T) {
		harness.ChromeRemoteInterface.Visit(t, launch(t, node.URL()).socket.String(), site).Finish()
	})

	run("serves go-rod", func(t *testing.T) {
		harness.Rod.Visit(t, launch(t, node.URL(), "--no-startup-window").socket.String(), site).Finish()
	})

	run("keeps web pages out", func(t *testing.T) {
		chrome := launch(t, node.URL(), "--remote-allow-origins=http://tools.test")
		for _, test := range []struct {
			host, origin string
			want         int
		}{{"localhost", "", 200}, {"localhost", "http://tools.test", 200}, {"localhost", "http://other.test", 403}, {"other.test", "", 403}} {
			request := chrome.request("GET", "/json/version")
			request.Host, request.Header["Origin"] = test.host, []string{test.origin}
			if got := harness.Do(t, request).Status; got != test.want {
				t.Errorf("%+v gets %d", test, got)
			}
		}
	})

	run("maps flags, and names the others", func(t *testing.T) {
		secure := httptest.NewTLSServer(site)
		defer secure.Close()
		chrome := launch(t, node.URL("locale=fr"), "--window-size=801,602", `--user-agent="Agent/1 (x)"`, "--lang=de-DE,de", "--ignore-certificate-errors", "--load-extension=/secret")
		page := harness.Connect(t, chrome.socket.String()).NewPage(secure.URL)
		if got, want := page.Eval("[document.title, outerWidth, outerHeight, navigator.userAgent, navigator.language, new Date(0).getHours()].join()"), "Fixture,801,602,Agent/1 (x),de-DE,9"; got != want {
			t.Errorf("the page has %s, want %s", got, want)
		}
		chrome.awaitLine("no effect: --load-extension ")
	})

	run("uses --proxy-server", func(t *testing.T) {
		proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { _, _ = w.Write([]byte("<title>proxied</title>")) }))
		defer proxy.Close()
		node := harness.StartNode(t, "--allow-client-localhost")
		harness.Connect(t, launch(t, node.URL(), "--proxy-server="+proxy.URL).socket.String()).NewPage(site.URL).ExpectTitle("proxied")
	})

	run("gives the server's version", func(t *testing.T) {
		cmd := exec.Command(standIn(t), "--version")
		cmd.Env = []string{"BROWSERPOOL_URL=http://" + node.Addr + "/chromium", "BROWSERPOOL_TOKEN=secret"}
		_, number, _ := strings.Cut(harness.Decode[description](t, node.Get("/json/version")).Browser, "/")
		chrome := harness.Start(t, cmd)
		chrome.ExpectLine("Chromium " + number)
		chrome.Finish()
	})

	run("tells its client why it was refused", func(t *testing.T) {
		cmd := harness.Script("launch-refused.mjs", standIn(t))
		cmd.Env = append(os.Environ(), "BROWSERPOOL_URL="+node.URL("localhost=3000"))
		script := harness.Start(t, cmd)
		if said := script.ReadLine(); !strings.Contains(said, "--allow-client-localhost") {
			t.Errorf("Puppeteer says %q", said)
		}
	})

	run("exits when the server ends its session", func(t *testing.T) {
		chrome := launch(t, node.URL("session=doomed"))
		conn := harness.Connect(t, chrome.socket.String())
		conn.Must("", "Browser.getVersion", nil, nil)
		harness.Do(t, node.Request("DELETE", "/sessions/doomed", nil))
		_ = conn.WaitClosed()
		if code := chrome.Wait(); code != 1 || !strings.Contains(chrome.Stderr(), "the session ended") {
			t.Errorf("it exits with %d", code)
		}
	})

	run("serves chromedp's exec allocator", func(t *testing.T) {
		file := filepath.Join(t.TempDir(), "a.txt")
		write(t, file, "from chromedp")
		ctx, cancel := context.WithTimeout(t.Context(), harness.Patience)
		defer cancel()
		ctx, stop := chromedp.NewExecAllocator(ctx, append(chromedp.DefaultExecAllocatorOptions[:],
			chromedp.ExecPath(standIn(t)), chromedp.Env("BROWSERPOOL_URL="+node.URL("strictFlags=true")))...)
		defer stop()
		tab, closeTab := chromedp.NewContext(ctx)
		defer closeTab()
		form := "data:text/html,<input type=file onchange=\"this.files[0].text().then(t => document.body.innerHTML = '<p>' + t)\">"
		if err := chromedp.Do(tab, chromedp.Navigate(form), chromedp.SetUploadFiles("input", []string{file})); err != nil {
			t.Fatal(err)
		}
		if got, err := chromedp.Run(tab, chromedp.Text("p")); got != "from chromedp" {
			t.Errorf("the page read %q (%v)", got, err)
		}
		if err := chromedp.Cancel(tab); err != nil {
			t.Errorf("close the browser: %v", err)
		}
	})
}
