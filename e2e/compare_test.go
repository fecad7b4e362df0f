package e2e

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"os"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// With these options the comparisons show that a record changes nothing, and nor does the shared cache.
const recording, caching = "record=logs,video", "cache=shared"

// Each script checks its observations against the right ones, so two runs cannot agree on a wrong one.
// Not parallel: it runs three Chromes at a time.
func TestScriptsObserveWhatTheyWouldOnABareChrome(t *testing.T) {
	// The headless shell keeps all of a page's frames in one process unless it is told otherwise.
	const isolateSites = "--site-per-process"
	for name, chrome := range map[string]string{"shell": harness.HeadlessShell(t), "full": harness.FullChrome(t)} {
		t.Run(name, func(t *testing.T) {
			site := harness.StartSite(t)
			site.Handle("/compare/", http.FileServerFS(os.DirFS("testdata")))
			untrusted := startUntrustedSite(t)
			start := func(script, endpoint string) *harness.Process {
				return harness.Start(t, harness.Script("compare-"+script+".mjs", endpoint, site.URL, untrusted, t.TempDir()))
			}
			startBoth := func(endpoint func() string) []*harness.Process {
				return []*harness.Process{start("puppeteer", endpoint()), start("playwright", endpoint())}
			}
			observed := func(scripts []*harness.Process) (observations string) {
				for _, script := range scripts {
					for line := script.ReadLine(); line != "end"; line = script.ReadLine() {
						observations += line + "\n"
					}
					if script.Wait() != 0 || script.Stderr() != "" {
						t.Errorf("a script failed:\n%s", script.Stderr())
					}
				}
				return observations
			}

			bare := observed(startBoth(func() string { return harness.StartBareChrome(t, chrome, isolateSites) }))

			node := harness.StartNode(t, "--chrome="+chrome, "--chrome-arg="+isolateSites,
				"--allow-host-files", "--max-browsers=1", "--max-sessions=8", "--max-pages=40")
			neighbours := start("neighbours", node.URL())
			neighbours.ExpectLine("busy")
			proxied, recorded := startBoth(func() string { return node.URL() }), startBoth(func() string { return node.URL(recording) })
			compare := func(side string, scripts []*harness.Process) {
				if difference := cmp.Diff(bare, observed(scripts)); difference != "" {
					t.Errorf("observations differ (-bare +%s):\n%s", side, difference)
				}
			}
			compare("proxied", proxied)
			compare("recorded", recorded)
			compare("cached", startBoth(func() string { return node.URL(caching) }))
			neighbours.Finish()
		})
	}
}

// startUntrustedSite returns the address of a site with a self-signed certificate.
func startUntrustedSite(t *testing.T) string {
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, "untrusted")
	}))
	server.Config.ErrorLog = log.New(io.Discard, "", 0) // Refused handshakes are expected.
	server.StartTLS()
	t.Cleanup(server.Close)
	return server.URL
}
