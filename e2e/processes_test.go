package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// browserDetail is what /status says of a browser's condition.
type browserDetail struct {
	ID, State, Health, Upstream string
	MemoryBytes                 int64
}

func waitForBrowsers(t *testing.T, node *harness.Node, want string, ok func([]browserDetail) bool) {
	t.Helper()
	harness.Eventually(t, func() error {
		var status struct{ Browsers []browserDetail }
		if err := json.Unmarshal([]byte(node.Get("/status")), &status); err != nil || ok(status.Browsers) {
			return err
		}
		return fmt.Errorf("browsers are %+v, want %s", status.Browsers, want)
	})
}

func waitForReadiness(t *testing.T, node *harness.Node, status int, words string) {
	t.Helper()
	harness.Eventually(t, func() error {
		if got := harness.Do(t, node.Request(http.MethodGet, "/readyz", nil)); got.Status != status || !strings.Contains(got.Body, words) {
			return fmt.Errorf("/readyz gave %d %s, want %d and %q", got.Status, got.Body, status, words)
		}
		return nil
	})
}

// wrappedChrome is a headless shell that first runs some lines of sh.
func wrappedChrome(t *testing.T, lines string) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "chrome")
	if err := os.WriteFile(path, fmt.Appendf(nil, "#!/bin/sh\n%s\nexec %q \"$@\"\n", lines, harness.HeadlessShell(t)), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestKilledChromeDisconnectsItsClientsAndTheQueueMovesOn(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node := harness.StartNode(t, "--max-sessions=2", "--max-browsers=2", "--warm-pages=0")
	victim := harness.Connect(t, node.URL())
	victim.NewPage(site.URL)
	victim.NewPage(site.URL)
	doomed := node.OnlyBrowser()
	bystander := harness.Connect(t, node.URL()).NewPage(site.URL)
	served := make(chan error, 1)
	go func() {
		conn, err := harness.Dial(t, node.URL())
		if err == nil {
			_, err = conn.TryNewPage(site.URL)
		}
		served <- err
	}()
	node.WaitCounts(harness.Counts{Sessions: 2, Pages: 3, Waiting: 1})

	node.SignalBrowser(doomed, syscall.SIGKILL)
	t.Log(victim.WaitClosed())
	if err := <-served; err != nil {
		t.Fatal(err)
	}
	node.WaitCounts(harness.Counts{Sessions: 2, Pages: 2})
	bystander.ExpectTitle(harness.SiteTitle)
}

func TestStoppedChromeIsNeverHandedOutAndIsReplaced(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	node := harness.StartNode(t, "--warm-pages=1")
	victim := harness.Connect(t, node.URL())
	victim.NewPage(site.URL)
	stopped := node.OnlyBrowser()
	node.SignalBrowser(stopped, syscall.SIGSTOP)
	time.Sleep(200 * time.Millisecond) // Its last answer vouches for it for half as long.

	page := harness.Connect(t, node.URL()).NewPage(site.URL)
	waitForBrowsers(t, node, "the first wedged", func(list []browserDetail) bool {
		return len(list) == 2 && list[0].Health == "wedged"
	})
	t.Log(victim.WaitClosed())
	waitForBrowsers(t, node, "only the second", func(list []browserDetail) bool { return len(list) == 1 && list[0].ID != stopped.ID })
	if err := syscall.Kill(stopped.PID, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("the stopped Chrome is still there (%v)", err)
	}
	node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
	page.ExpectTitle(harness.SiteTitle)
}

func TestRestartRemovesWhatAKilledNodeLeft(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--warm-pages=0")
	harness.Connect(t, node.URL()).NewPage(harness.StartSite(t).URL)
	links, _ := filepath.Glob(filepath.Join(node.DataDir, "scratch", "*", "*", "tmp"))
	if len(links) != 1 {
		t.Fatalf("the browsers' temporary folders are %v, want one", links)
	}
	temp, err := os.Readlink(links[0])
	if err != nil {
		t.Fatal(err)
	}
	scratch, lasting := filepath.Dir(filepath.Dir(links[0])), filepath.Join(node.DataDir, "profiles", "work")
	if err := os.MkdirAll(lasting, 0o700); err != nil {
		t.Fatal(err)
	}

	// Stopped, Chrome can't notice that its pipe has closed. The harness checks that it goes all the same.
	node.SignalBrowser(node.OnlyBrowser(), syscall.SIGSTOP)
	node.Signal(syscall.SIGKILL)
	node.Wait()
	harness.StartNode(t, "--data-dir="+node.DataDir, "--warm-pages=0")
	for path, wanted := range map[string]bool{scratch: false, temp: false, lasting: true} {
		if _, err := os.Stat(path); (err == nil) != wanted {
			t.Errorf("%s: wanted there: %t; error: %v", path, wanted, err)
		}
	}
}

func TestChromeThatCannotStartIsQuotedByReadinessUntilItCan(t *testing.T) {
	t.Parallel()
	const words = "libnss3.so: cannot open shared object file"
	chrome := wrappedChrome(t, `[ -e "$0.mended" ] || { echo '`+words+`' >&2; exit 127; }`)
	node := harness.StartNode(t, "--chrome="+chrome, "--warm-pages=0")
	waitForReadiness(t, node, http.StatusServiceUnavailable, words)
	node.Get("/healthz")

	if err := os.WriteFile(chrome+".mended", nil, 0o600); err != nil {
		t.Fatal(err)
	}
	waitForReadiness(t, node, http.StatusOK, "")
	harness.Connect(t, node.URL()).NewPage(harness.StartSite(t).URL).ExpectTitle(harness.SiteTitle)
}
