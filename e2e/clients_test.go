package e2e

import (
	"os/exec"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// Not parallel: it compiles the visitors, which would starve tests that have timeouts of their own.
func TestEveryClientWorksAtOnceInOneChrome(t *testing.T) {
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site := harness.StartSite(t)
		node := harness.StartNode(t, "--chrome="+chrome, "--max-browsers=1")
		var visitors []*harness.Process
		for _, client := range harness.Clients {
			visitors = append(visitors, client.Visit(t, node.URL(), site))
		}
		browser := node.OnlyBrowser()
		if browser.Sessions != len(visitors) {
			t.Errorf("the browser has %d sessions, want %d", browser.Sessions, len(visitors))
		}

		// Each closes "the browser" in its own way, Puppeteer and rod with
		// Browser.close. That must end its own session and no other.
		for i, visitor := range visitors {
			for _, remaining := range visitors[i:] {
				harness.ExpectConnected(remaining)
			}
			visitor.Finish()
			left := len(visitors) - i - 1
			node.WaitCounts(harness.Counts{Sessions: left, Pages: left})
		}
		if after := node.OnlyBrowser(); after.PID != browser.PID {
			t.Errorf("Chrome was replaced: %+v, then %+v", browser, after)
		}
	})
}

func TestPopupsWorkersCookiesAndContextsWorkSideBySide(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site := harness.StartSite(t)
		node := harness.StartNode(t, "--chrome="+chrome, "--max-browsers=1")
		puppeteer := harness.Start(t, harness.Script("puppeteer-tour.mjs", node.URL(), site.URL))
		playwright := harness.Start(t, harness.Script("playwright-tour.mjs", node.URL(), site.URL))
		puppeteer.Finish()
		playwright.Finish()
	})
}

func TestEveryFormOfAddressConnects(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node := harness.StartNode(t)
	for _, test := range []struct {
		name     string
		client   harness.Client
		endpoint string
	}{
		{"browserURL", harness.Puppeteer, "http://" + node.Addr},
		{"discovery with a trailing slash", harness.Playwright, "http://" + node.Addr},
		{"discovery by chromedp", harness.Chromedp, "http://" + node.Addr},
		{"a browser id from some other Chrome", harness.ChromedpLegacy, "ws://" + node.Addr + "/devtools/browser/0f0e-any"},
	} {
		t.Run(test.name, func(t *testing.T) { test.client.Visit(t, test.endpoint, site).Finish() })
	}
}

func TestBareAddressWorksBeforeAndAfterChromeRestarts(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node := harness.StartNode(t, "--max-browsers=1")
	visit := func() {
		harness.Puppeteer.Visit(t, "ws://"+node.Addr, site).Finish()
		harness.Chromedp.Visit(t, "ws://"+node.Addr, site).Finish()
	}
	visit()
	before := node.OnlyBrowser()
	witness := harness.Connect(t, node.URL())
	node.SignalBrowser(before, syscall.SIGKILL)
	_ = witness.WaitClosed()
	visit()
	if after := node.OnlyBrowser(); after.PID == before.PID {
		t.Errorf("the browser is still %+v", after)
	}
}

func TestChromedpOutlastsItsHandshakeTimeoutInTheQueue(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node := harness.StartNode(t, "--token=secret-token", "--max-sessions=1")
	commands := []*exec.Cmd{
		harness.Chromedp.Command(t, node.URL(), site),
		harness.ChromedpLegacy.Command(t, node.URL(), site),
	}
	holder := harness.Connect(t, node.URL())
	var visitors []*harness.Process
	for _, command := range commands {
		visitors = append(visitors, harness.Start(t, command))
		node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: len(visitors)})
	}

	time.Sleep(15 * time.Second) // chromedp gives a handshake 10 s.
	if waiting := node.Status().Queue.Waiting; waiting != len(visitors) || site.Hits("/") > 0 {
		t.Fatalf("%d are waiting and the site has had %d visits, want %d and 0", waiting, site.Hits("/"), len(visitors))
	}
	holder.Close()
	for _, visitor := range visitors {
		visitor.ExpectLine(harness.Greeting)
		visitor.Finish()
	}
}

func TestClientsWithAWrongTokenAreTold401(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node := harness.StartNode(t, "--token=secret-token")
	for _, client := range []harness.Client{harness.Chromedp, harness.ChromedpLegacy, harness.Rod, harness.Puppeteer, harness.Playwright} {
		t.Run(client.Name, func(t *testing.T) {
			visitor := harness.Start(t, client.Command(t, "ws://"+node.Addr+"/?token=wrong-token", site))
			code := visitor.Wait()
			said := visitor.Stderr()
			if code == 0 || !regexp.MustCompile(`[ "]401\b`).MatchString(said) || strings.Contains(said, "panic") {
				t.Errorf("exit code %d; want a failure that names the status 401, and no panic", code)
			}
		})
	}
	if logs := node.Stderr(); strings.Contains(logs, "secret-token") || strings.Contains(logs, "wrong-token") {
		t.Error("an access token reached the log")
	}
}

// rod panics, in a goroutine of its own, on any control frame, a close frame included.
func TestRodGetsAnOrdinaryErrorWhenTheServerEndsItsSession(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		flag string
		end  func(*harness.Node)
	}{
		"idle": {"--idle-timeout=5s", func(n *harness.Node) { n.WaitCounts(harness.Counts{}) }},
		"Chrome gone": {"--max-browsers=1", func(n *harness.Node) {
			n.SignalBrowser(n.OnlyBrowser(), syscall.SIGKILL)
			n.WaitCounts(harness.Counts{})
		}},
		"shutdown": {"--drain-timeout=100ms", func(n *harness.Node) { n.Signal(syscall.SIGTERM); n.Wait() }},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			site := harness.StartSite(t)
			node := harness.StartNode(t, test.flag)
			visitor := harness.Rod.Visit(t, node.URL(), site)
			test.end(node)
			visitor.SendLine("")
			code := visitor.Wait()
			if said := visitor.Stderr(); code != 1 || !strings.Contains(said, "client error") || strings.Contains(said, "panic") {
				t.Errorf("exit code %d; want an ordinary error", code)
			}
		})
	}
}

func TestPopupStaysPausedUntilPuppeteerResumesIt(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site := harness.StartSite(t)
		node := harness.StartNode(t, "--chrome="+chrome)
		harness.Start(t, harness.Script("paused-popup.mjs", node.URL(), site.URL)).Finish()
	})
}

func TestCookiesOutliveTheLastPage(t *testing.T) {
	t.Parallel()
	harness.EachChrome(t, func(t *testing.T, chrome string) {
		site := harness.StartSite(t)
		// With one page token, the new page can open only if the closed one gave it back.
		node := harness.StartNode(t, "--chrome="+chrome, "--max-sessions=1", "--max-pages=1")
		script := harness.Start(t, harness.Script("reopen.mjs", node.URL(), site.URL))
		script.ExpectLine("user=a")
		script.Finish()
	})
}
