package e2e

import (
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"strings"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func awaitPaused(t *testing.T, node *harness.Node, want bool) {
	t.Helper()
	name := nameOfNode(node)
	harness.Eventually(t, func() error {
		var status struct {
			Nodes []struct {
				Name   string
				Paused bool
			}
		}
		if err := json.Unmarshal([]byte(node.Get("/status")), &status); err != nil {
			return err
		}
		for _, listed := range status.Nodes {
			if listed.Name == name && listed.Paused == want {
				return nil
			}
		}
		return fmt.Errorf("nodes are %+v, want %s with paused %t", status.Nodes, name, want)
	})
}

func TestANodeWhoseChromeCannotStartDoesNotFailTheFleetsQueue(t *testing.T) {
	t.Parallel()
	const words = "libnss3.so: cannot open shared object file"
	for _, entry := range []string{"another node", "that node"} {
		t.Run("through "+entry, func(t *testing.T) {
			t.Parallel()
			redis := "--redis=" + testenv.StartRedis(t).URL()
			chrome := wrappedChrome(t, `[ -e "$0.mended" ] || { echo '`+words+`' >&2; exit 127; }`)
			broken := harness.StartNode(t, redis, "--chrome="+chrome, "--capacity=5", "--warm-pages=0")
			front := broken
			if entry == "another node" {
				front = harness.StartNode(t, redis, "--capacity=0")
			}
			if got := harness.Do(t, front.Handshake("/")); got.Status != http.StatusBadGateway || !strings.Contains(got.Body, words) {
				t.Errorf("with no other host: got %d %s", got.Status, got.Body)
			}

			sound := harness.StartNode(t, redis, "--capacity=1", "--warm-pages=0")
			holder := harness.Connect(t, sound.URL())
			served := make(chan error, 1)
			go func() { _, err := harness.Dial(t, front.URL()); served <- err }()
			awaitPaused(t, broken, true)
			front.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})
			holder.Close()
			if err := <-served; err != nil {
				t.Fatal(err)
			}

			if err := os.WriteFile(chrome+".mended", nil, 0o600); err != nil {
				t.Fatal(err)
			}
			awaitPaused(t, broken, false)
			harness.Connect(t, front.URL()).Must("", "Browser.getVersion", nil, nil)
		})
	}
}

func TestAChromeThatFreezesJustAfterItsProbeLosesTheNextClient(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--warm-pages=1", "--max-browsers=2")
	harness.Connect(t, node.URL())
	frozen := node.OnlyBrowser()
	harness.Connect(t, node.URL()) // The answer to its probe vouches for the browser for a moment.
	if err := syscall.Kill(frozen.PID, syscall.SIGSTOP); err != nil {
		t.Fatal(err)
	}
	harness.Connect(t, node.URL()).Must("", "Browser.getVersion", nil, nil)
	waitForBrowsers(t, node, "the client served before the first was killed", func(list []browserDetail) bool {
		return len(list) == 2 && list[0].ID == frozen.ID
	})
	node.SignalBrowser(frozen, syscall.SIGCONT)
}

func TestAnAdminReplacesABrowserAndCutsNobodyOff(t *testing.T) {
	t.Parallel()
	node := harness.StartNode(t, "--warm-pages=0")
	conn := harness.Connect(t, node.URL())
	old := node.OnlyBrowser().ID
	remove := func(want int) {
		t.Helper()
		if got := harness.Do(t, node.Request(http.MethodDelete, "/browsers/"+old, nil)); got.Status != want {
			t.Fatalf("got %d %s, want %d", got.Status, got.Body, want)
		}
	}
	remove(http.StatusAccepted)
	waitForBrowsers(t, node, "one retiring and one serving", func(list []browserDetail) bool {
		return len(list) == 2 && list[0].State == "retiring" && list[1].State == "serving"
	})
	conn.NewPage(harness.StartSite(t).URL).ExpectTitle(harness.SiteTitle)
	conn.Close()
	waitForBrowsers(t, node, "only the new one", func(list []browserDetail) bool { return len(list) == 1 && list[0].ID != old })
	remove(http.StatusNotFound)
}

func TestAGatewayServesItsHostsProtocolAndPages(t *testing.T) {
	t.Parallel()
	site := harness.StartSite(t)
	gateway, host := startGatewayAndHost(t, "--warm-pages=0")
	var relayed, own struct{ Domains []struct{ Domain string } }
	for node, into := range map[*harness.Node]any{gateway: &relayed, host: &own} {
		if err := json.Unmarshal([]byte(node.Get("/json/protocol")), into); err != nil {
			t.Fatal(err)
		}
	}
	if len(own.Domains) == 0 || !reflect.DeepEqual(relayed, own) {
		t.Errorf("the gateway has %v, and the host %v", relayed, own)
	}

	var page struct{ WebSocketDebuggerURL string }
	if err := json.Unmarshal([]byte(harness.Do(t, gateway.Request(http.MethodPut, "/json/new?"+site.URL+"/popup.html", nil)).Body), &page); err != nil {
		t.Fatal(err)
	}
	harness.Connect(t, page.WebSocketDebuggerURL)
	harness.Eventually(t, func() error {
		if site.Hits("/popup.html") != 1 {
			return fmt.Errorf("the relayed page's URL was asked for %d times", site.Hits("/popup.html"))
		}
		return nil
	})
}
