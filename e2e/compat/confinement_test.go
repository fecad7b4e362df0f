//go:build release

package compat

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"syscall"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

// A mixedFleet has a gateway of today's, and a host of the last release that always has room.
type mixedFleet struct {
	*testing.T
	flags        []string
	gateway, old *harness.Node
}

func startMixedFleet(t *testing.T) mixedFleet {
	flags := []string{"--redis=" + testenv.StartRedis(t).URL(), "--lease=1m", "--warm-pages=0", "--capture-egress=any"}
	return mixedFleet{
		T: t, flags: flags,
		gateway: harness.StartNode(t, append([]string{"--capacity=0"}, flags...)...),
		old:     harness.StartReleasedNode(t, append([]string{"--capacity=4"}, flags...)...),
	}
}

// addHost adds a host of today's, and returns it with the client that has its one slot.
func (f mixedFleet) addHost() (*harness.Node, *harness.Conn) {
	host := harness.StartNode(f, append([]string{"--capacity=1"}, f.flags...)...)
	return host, harness.Connect(f, f.gateway.URL("mode=exclusive", "initialPage=false"))
}

// expectOnly checks the mode and the node of the fleet's one session.
func (f mixedFleet) expectOnly(mode string, node *harness.Node) {
	f.Helper()
	list := harness.Decode[struct{ Sessions []struct{ Mode, Node string } }](f.T, f.gateway.Get("/sessions")).Sessions
	if len(list) != 1 || list[0].Mode != mode || list[0].Node != nameOf(node) {
		f.Fatalf("the sessions are %+v, want one that is %s on %s", list, mode, nameOf(node))
	}
}

// keepWaiting has the old node hand out slots, by its own rules, while a session waits for the other host.
func (f mixedFleet) keepWaiting() {
	f.Helper()
	for range 3 {
		f.gateway.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})
		harness.Connect(f, f.old.URL("initialPage=false")).Close()
	}
	f.gateway.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})
}

func TestTheLastReleaseIsNeverGivenAnExclusiveSession(t *testing.T) {
	t.Parallel()
	f := startMixedFleet(t)
	for _, node := range []*harness.Node{f.gateway, f.old} {
		expect(t, node.Handshake("/?mode=exclusive"), http.StatusBadRequest, "exclusive")
		call(t, node, "POST /content?mode=exclusive", `{"html": "a"}`, http.StatusBadRequest, "exclusive")
		call(t, node, "POST /jobs?mode=exclusive", `{"html": "a"}`, http.StatusBadRequest, "exclusive")
	}

	host, holder := f.addHost()
	f.expectOnly("exclusive", host)
	call(t, f.gateway, "POST /jobs?mode=exclusive", `{"html": "a"}`, http.StatusBadRequest, "exclusive")
	var waiter sync.WaitGroup
	waiter.Go(func() {
		if conn, err := harness.Dial(t, f.gateway.URL("mode=exclusive", "session=own", "keepAlive=5m")); err != nil {
			t.Error(err)
		} else {
			conn.Close()
		}
	})
	t.Cleanup(waiter.Wait)
	f.keepWaiting()
	holder.Close()
	waiter.Wait()
	f.expectOnly("exclusive", host)

	// Resuming it by way of the old node does not change its mode.
	harness.Connect(t, f.old.URL("session=own"))
	f.expectOnly("exclusive", host)
	call(t, f.old, "DELETE /sessions/own", "", http.StatusNoContent)
}

func TestARenderWhoseChromeDiedOnTheLastReleaseWaitsToRunAlone(t *testing.T) {
	t.Parallel()
	f, site, release := startMixedFleet(t), harness.StartSite(t), make(chan struct{})
	site.HandleFunc("/slow", func(w http.ResponseWriter, r *http.Request) {
		select {
		case <-release:
			fmt.Fprint(w, "survived")
		case <-r.Context().Done():
		}
	})
	awaitLoads := func(want int) {
		t.Helper()
		harness.Eventually(t, func() error {
			if got := site.Hits("/slow"); got != want {
				return fmt.Errorf("the page has been loaded %d times, want %d", got, want)
			}
			return nil
		})
	}
	host, holder := f.addHost()
	request := f.gateway.Request(http.MethodPost, "/content", strings.NewReader(fmt.Sprintf(`{"url": "%s/slow"}`, site.URL)))
	var caller sync.WaitGroup
	caller.Go(func() {
		response, err := http.DefaultClient.Do(request.WithContext(t.Context()))
		if err != nil {
			t.Error(err)
			return
		}
		if response.Body.Close(); response.StatusCode != http.StatusOK {
			t.Errorf("the render got %s", response.Status)
		}
	})
	t.Cleanup(caller.Wait)
	awaitLoads(1)
	f.old.SignalBrowser(f.old.OnlyBrowser(), syscall.SIGKILL)
	f.keepWaiting()
	holder.Close()
	awaitLoads(2)
	f.expectOnly("exclusive", host)
	close(release)
	caller.Wait()
}
