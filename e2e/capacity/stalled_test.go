package capacity

import (
	"errors"
	"strings"
	"syscall"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestNodeThatStallsPastItsLeaseCannotFreeTheNewHoldersToken(t *testing.T) {
	t.Parallel()
	for name, clientStays := range map[string]bool{"its client stays": true, "its client has left": false} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := newFleet(t, "--max-sessions=1")
			steady, stalled := f.start(f.redis.Addr, longLease), f.start(f.redis.Addr, shortLease)
			old := harness.Connect(t, stalled.URL(noPage))
			next := enqueue(t, steady.URL(noPage))
			steady.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})

			stalled.Signal(syscall.SIGSTOP)
			holder := next.admitted()
			last := enqueue(t, steady.URL(noPage))
			steady.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})
			if !clientStays {
				old.Close()
			}
			stalled.Signal(syscall.SIGCONT)

			if clientStays {
				err := old.WaitClosed()
				if closed, ok := errors.AsType[*websocket.CloseError](err); !ok || closed.Code != websocket.CloseTryAgainLater || !strings.HasPrefix(closed.Text, "lease_lost") {
					t.Errorf("the stalled node's session ended with %v, want 1013 lease_lost", err)
				}
			}
			// A node lists a session until it has released its tokens, and its /status follows its releases.
			harness.Eventually(t, func() error {
				if sessions := stalled.Get("/sessions"); strings.Contains(sessions, stalled.WaitLog("session started").Text("session")) {
					return errors.New("the stalled node still has its session: " + sessions)
				}
				return nil
			})
			stalled.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: 1})
			f.expectTokens(1)
			expectAlive(t, holder)

			holder.Close()
			expectAlive(t, last.admitted())
		})
	}
}

func TestLostRedisReplyCountsOnce(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "--max-sessions=4", "--max-pages=8")
	wire := startWire(t, f.redis.Addr)
	node := f.start(wire.addr, longLease)
	bystander := harness.Connect(t, node.URL(noPage))

	losingTheReply := func(text string, want harness.Counts, act func()) {
		t.Helper()
		trap := wire.arm(text, loseReply)
		act()
		trap.wait()
		harness.Eventually(t, func() error {
			if trap.matches.Load() < 2 {
				return errors.New("the request has not been sent again")
			}
			return nil
		})
		node.WaitCounts(want)
		f.expectTokens(int64(want.Pages))
	}
	var conn *harness.Conn
	losingTheReply(asking, harness.Counts{Sessions: 2, Pages: 2}, func() { conn = harness.Connect(t, node.URL(noPage)) })
	conn.NewPage("about:blank")
	var further *harness.Page
	losingTheReply(asking, harness.Counts{Sessions: 2, Pages: 3}, func() { further = conn.NewPage("about:blank") })
	losingTheReply(releasing, harness.Counts{Sessions: 2, Pages: 2}, further.Close)
	losingTheReply(releasing, harness.Counts{Sessions: 1, Pages: 1}, conn.Close)
	expectAlive(t, bystander)
}
