//go:build realtools

// Package tools runs real tools, connected as docs/clients.md says.
package tools

import (
	"encoding/base64"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

// A runner is a working folder, and a node for the tools that run there.
type runner struct {
	t            *testing.T
	node         *harness.Node
	dir, standIn string
	options      []string
}

func newRunner(t *testing.T, flags ...string) *runner {
	t.Parallel()
	return &runner{t: t, node: harness.StartNode(t, flags...), dir: t.TempDir(), standIn: harness.Build(t, "cmd/browserpool-chrome")}
}

// start runs a script of this folder, or else the command of an installed package.
func (r *runner) start(program string, args ...string) *harness.Process {
	if !strings.HasSuffix(program, ".mjs") {
		program = "node_modules/.bin/" + program
	}
	cmd := exec.Command("node", append([]string{harness.Path("e2e/tools/" + program)}, args...)...)
	cmd.Dir = r.dir
	cmd.Env = append(os.Environ(), "BROWSERPOOL_URL="+r.node.URL(r.options...), "PUPPETEER_EXECUTABLE_PATH="+r.standIn, "CHROME_PATH="+r.standIn,
		"BROWSERPOOL_FILE_FOLDERS="+harness.Path("e2e/tools/node_modules")) // which in a project is under the working folder
	return harness.Start(r.t, cmd)
}

// run returns the output of a program that must exit with code.
func (r *runner) run(code int, program string, args ...string) string {
	r.t.Helper()
	process := r.start(program, args...)
	if got := process.Wait(); got != code {
		r.t.Fatalf("%s exits with %d, want %d", program, got, code)
	}
	return process.Stdout() + process.Stderr()
}

// tunnel returns the host and port of one.
func (r *runner) tunnel() string {
	address := harness.Start(r.t, exec.Command(harness.Binary(r.t), "tunnel", "--port=0", "--url="+r.node.URL())).ReadLine()
	return strings.Trim(strings.TrimPrefix(address, "ws:"), "/")
}

func (r *runner) write(name, content string) {
	r.t.Helper()
	if err := os.WriteFile(filepath.Join(r.dir, name), []byte(content), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

func (r *runner) read(name string) string {
	r.t.Helper()
	content, err := os.ReadFile(filepath.Join(r.dir, name))
	if err != nil {
		r.t.Fatal(err)
	}
	return string(content)
}

func expect(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("there is no %q in %.2000s", part, text)
		}
	}
}

func TestMermaidDrawsADiagram(t *testing.T) {
	r := newRunner(t)
	r.write("in.mmd", "graph TD; Runner-->Café")
	r.run(0, "mmdc", "-i", "in.mmd", "-o", "out.svg")
	expect(t, r.read("out.svg"), "<svg", "Runner", "Café")
}

func TestPa11yChecksAFileOfTheRunner(t *testing.T) {
	r := newRunner(t)
	r.write("page.html", `<!DOCTYPE html><html lang="en"><title>Page</title><script src="add.js" defer></script><h1>Page</h1>`)
	r.write("add.js", `document.body.append(Object.assign(new Image(), {id: "added", src: "data:,"}))`)
	expect(t, r.run(2, "pa11y", "./page.html"), "missing an alt attribute", "#added")
}

func TestCrawleeUsesAProxyThatHasAPassword(t *testing.T) {
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.Header.Get("Proxy-Authorization") != "Basic "+base64.StdEncoding.EncodeToString([]byte("ada:secret")) {
			w.WriteHeader(http.StatusProxyAuthRequired)
			return
		}
		fmt.Fprintf(w, `<!DOCTYPE html><title>proxied %s</title><a href="/next">next</a>`, r.URL.Path)
	}))
	t.Cleanup(proxy.Close)
	args := []string{"http://site.test/", strings.Replace(proxy.URL, "//", "//ada:secret@", 1)}
	t.Run("where the operator allows it", func(t *testing.T) {
		expect(t, newRunner(t, "--allow-client-localhost").run(0, "crawl.mjs", args...), "proxied /\n", "proxied /next\n")
	})
	t.Run("or says why not", func(t *testing.T) {
		expect(t, newRunner(t).run(1, "crawl.mjs", args...), "--allow-client-localhost")
	})
}

func TestLighthouseScoresOrNamesTheCure(t *testing.T) {
	r := newRunner(t, "--chrome="+harness.FullChrome(t))
	args := []string{harness.StartSite(t).URL, "--quiet", "--no-enable-error-reporting", "--output=json", "--output-path=report.json"}
	r.run(0, "lighthouse", args...)
	report := harness.Decode[struct {
		Categories map[string]struct{ Score float64 }
	}](t, r.read("report.json"))
	for _, category := range []string{"performance", "accessibility", "best-practices", "seo"} {
		if report.Categories[category].Score == 0 {
			t.Errorf("%s has no score: %+v", category, report)
		}
	}
	r.options = []string{"mode=shared"}
	expect(t, r.run(1, "lighthouse", args...), "mode=dedicated")
}

func TestSingleFileSavesAPageThroughTheTunnel(t *testing.T) {
	r := newRunner(t)
	r.run(0, "single-file", "--browser-server=http://"+r.tunnel(), harness.StartSite(t).URL, "saved.html")
	expect(t, r.read("saved.html"), "<title>"+harness.SiteTitle, "Nobody yet")
}

func TestSeleniumAttachesToTheTunnel(t *testing.T) {
	r := newRunner(t)
	expect(t, r.run(0, "selenium.mjs", harness.StartSite(t).URL, harness.Chromedriver(t), "debuggerAddress", r.tunnel()), harness.SiteTitle)
}

func TestSeleniumsPreferencesAreHonoured(t *testing.T) {
	r := newRunner(t)
	expect(t, r.run(0, "selenium.mjs", harness.StartSite(t).URL, harness.Chromedriver(t), "prefs", r.standIn), "de-DE,fr\n", harness.SiteDownload)
}
