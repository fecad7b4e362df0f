package harness

import (
	"os/exec"
	"strings"
	"testing"
)

// Script is a command that runs a file in e2e/clients/scripts under Node.
func Script(name string, args ...string) *exec.Cmd {
	return exec.Command("node", append([]string{Path("e2e/clients/scripts/" + name)}, args...)...)
}

// Client is a stock client library, driven by a small program in e2e/clients:
// its visitor. Every visitor connects with default options, fills in the form
// on a Site's front page, takes a screenshot and prints Greeting. Then it
// prints the page's title for each line of input. When its input ends, it
// closes the browser in its library's usual way.
type Client struct {
	Name    string
	program string // a script, or the folder of a Go program
}

// Greeting is what a visitor prints when it has done its work.
const Greeting = "Hello, pool image/png"

// The clients that must work unmodified.
var (
	Puppeteer             = Client{"puppeteer", "puppeteer-visit.mjs"}
	Playwright            = Client{"playwright", "playwright-visit.mjs"}
	ChromeRemoteInterface = Client{"chrome-remote-interface", "cri-visit.mjs"}
	Chromedp              = Client{"chromedp", "e2e/clients/chromedp"}
	ChromedpLegacy        = Client{"chromedp-legacy", "e2e/clients/chromedp-legacy"}
	Rod                   = Client{"rod", "e2e/clients/rod"}

	Clients = []Client{Puppeteer, Playwright, ChromeRemoteInterface, Chromedp, ChromedpLegacy, Rod}
)

// Command is the command that runs the client's visitor.
func (c Client) Command(t testing.TB, endpoint string, site *Site) *exec.Cmd {
	t.Helper()
	if strings.HasSuffix(c.program, ".mjs") {
		return Script(c.program, endpoint, site.URL)
	}
	return exec.Command(Build(t, c.program), endpoint, site.URL)
}

// Visit starts the client's visitor and waits until it has done its work. It stays connected.
func (c Client) Visit(t testing.TB, endpoint string, site *Site) *Process {
	t.Helper()
	visitor := Start(t, c.Command(t, endpoint, site))
	visitor.ExpectLine(Greeting)
	return visitor
}

// ExpectConnected fails the test unless a visitor can still use its page.
func ExpectConnected(visitor *Process) {
	visitor.t.Helper()
	visitor.SendLine("")
	visitor.ExpectLine(SiteTitle)
}
