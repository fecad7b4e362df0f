package capacity

import (
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestRollingRestartUnderLoadFailsNoSession(t *testing.T) {
	t.Parallel()
	restartUnderLoad(t, harness.StartNode)
}

// restartUnderLoad replaces each of the three nodes that startFirst starts with one of today's, in turn.
func restartUnderLoad(t *testing.T, startFirst harness.Starter) {
	const clients = 9 // more than the fleet holds, so that there are always waiters, and grants on other nodes
	site := harness.StartSite(t)
	f := newFleet(t, "--capacity=2", "--drain-timeout="+harness.Patience.String())
	front := startBalancer(t)
	nodes := make([]*harness.Node, 3)
	for i := range nodes {
		nodes[i] = startFirst(t, f.flagsFor(f.redis.Addr, longLease)...)
	}
	front.setNodes(nodes)
	waitUsed := func(node *harness.Node, want bool) {
		t.Helper()
		harness.Eventually(t, func() error {
			if front.uses(node) != want {
				return fmt.Errorf("the balancer's use of %s is not yet %v", node.Addr, want)
			}
			return nil
		})
	}
	for _, node := range nodes {
		waitUsed(node, true)
	}

	var begun, served, turnedAway atomic.Int32
	var stop atomic.Bool
	var load sync.WaitGroup
	defer load.Wait()
	defer stop.Store(true)
	for range clients {
		load.Go(func() {
			for !stop.Load() {
				conn, err := harness.Dial(t, front.url+"?"+noPage)
				// The one refusal allowed: a draining node tells its waiters to come again.
				if err != nil && strings.Contains(err.Error(), "503 ") && strings.Contains(err.Error(), `"draining"`) {
					turnedAway.Add(1)
					time.Sleep(50 * time.Millisecond)
					continue
				}
				if err == nil {
					err = work(conn, site, begun.Add(1)%6 == 0)
				}
				if err != nil {
					t.Errorf("a session failed: %v", err)
					return
				}
				served.Add(1)
			}
		})
	}
	waitServed := func(more int32) {
		t.Helper()
		want := served.Load() + more
		harness.Eventually(t, func() error {
			if got := served.Load(); got < want && !t.Failed() {
				return fmt.Errorf("%d sessions have been served, want %d", got, want)
			}
			return nil
		})
	}

	for i, old := range nodes {
		waitServed(clients)
		// This session is certain to span the signal, whichever node hosts it.
		spanning := harness.Connect(t, old.URL(noPage))
		old.Signal(syscall.SIGTERM)
		waitUsed(old, false)
		waitServed(3)
		if err := work(spanning, site, true); err != nil {
			t.Fatalf("a session on the draining node failed: %v", err)
		}
		if code := old.Wait(); code != 0 {
			t.Fatalf("the drained node exited with code %d", code)
		}
		nodes[i] = f.start(f.redis.Addr, longLease)
		front.setNodes(nodes)
		waitUsed(nodes[i], true)
	}
	for _, node := range nodes {
		node.WaitLog("session started")
	}
	t.Logf("%d sessions served; %d waiters told to come again", served.Load(), turnedAway.Load())
}

// work is a short session, which it closes.
func work(conn *harness.Conn, site *harness.Site, withPage bool) error {
	defer conn.Close()
	if withPage {
		if _, err := conn.TryNewPage(site.URL); err != nil {
			return err
		}
	}
	for range 4 {
		time.Sleep(75 * time.Millisecond)
		if err := ping(conn); err != nil {
			return err
		}
	}
	return nil
}
