package capacity

import (
	"syscall"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// A scene is a fleet of three slots and six page tokens, in which the victim has room for one session.
type scene struct {
	*fleet
	survivor, victim *harness.Node
	wire             *wire // the victim's way to Redis
}

func newScene(t *testing.T) *scene {
	s := &scene{fleet: newFleet(t, "--max-sessions=3", "--max-pages=6")}
	s.wire = startWire(t, s.redis.Addr)
	s.survivor = s.start(s.redis.Addr, longLease)
	s.victim = s.start(s.wire.addr, shortLease, "--capacity=1")
	return s
}

// killVictim returns one lease after the victim's last word to Redis.
func (s *scene) killVictim() {
	browsers := harness.ProcessesUnder(s.t, s.victim.PID())
	s.victim.Signal(syscall.SIGKILL)
	s.victim.Wait()
	s.wire.close()
	s.survivor.Status() // Redis has now run whatever the victim had sent.
	time.Sleep(shortLease)
	browsers.WaitGone(s.t)
}

func (s *scene) expectFullCapacity() {
	s.t.Helper()
	for range 3 {
		expectAlive(s.t, harness.Connect(s.t, s.survivor.URL(noPage, "pages=2")))
	}
	s.expectTokens(6)
}

func TestNodeKilledAtAnyStepOfAcquiringGivesEverythingBackWithinALease(t *testing.T) {
	t.Parallel()
	// queueBehindHolder leaves a waiter on the victim, behind a session on the survivor that has every page token.
	queueBehindHolder := func(t *testing.T, s *scene) *harness.Conn {
		holder := harness.Connect(t, s.survivor.URL(noPage, "pages=6"))
		enqueue(t, s.victim.URL(noPage, "pages=2"))
		s.survivor.WaitCounts(harness.Counts{Sessions: 1, Pages: 6, Waiting: 1})
		return holder
	}
	// Each step brings the victim to that point. It returns the survivor's own session, if that is still open.
	for name, step := range map[string]func(*testing.T, *scene) *harness.Conn{
		"asking": func(t *testing.T, s *scene) *harness.Conn {
			trap := s.wire.arm(asking, holdRequest)
			enqueue(t, s.victim.URL(noPage))
			trap.wait()
			return nil
		},
		"queued": queueBehindHolder,
		"granted from the queue and not told": func(t *testing.T, s *scene) *harness.Conn {
			holder := queueBehindHolder(t, s)
			trap := s.wire.arm(granting, holdNews)
			holder.Close()
			trap.wait()
			s.expectTokens(2)
			return nil
		},
		"granted at once and not told": func(t *testing.T, s *scene) *harness.Conn {
			trap := s.wire.arm(asking, holdReply)
			enqueue(t, s.victim.URL(noPage, "pages=2"))
			trap.wait()
			s.expectTokens(2)
			return nil
		},
		"granted on another node and not relayed": func(t *testing.T, s *scene) *harness.Conn {
			harness.Connect(t, s.victim.URL(noPage))
			trap := s.wire.arm(asking, holdReply)
			enqueue(t, s.victim.URL(noPage, "pages=2"))
			trap.wait()
			s.expectTokens(3)
			return nil
		},
		"waiting for Chrome": func(t *testing.T, s *scene) *harness.Conn {
			harness.Connect(t, s.victim.URL(noPage)).Close()
			s.victim.WaitCounts(harness.Counts{})
			s.victim.SignalBrowser(s.victim.OnlyBrowser(), syscall.SIGSTOP)
			enqueue(t, s.victim.URL(noPage, "pages=2"))
			s.survivor.WaitCounts(harness.Counts{Sessions: 1, Pages: 2})
			return nil
		},
		"granted a further page and not told": func(t *testing.T, s *scene) *harness.Conn {
			conn := harness.Connect(t, s.victim.URL(noPage))
			if _, err := openBlank(conn); err != nil {
				t.Fatal(err)
			}
			trap := s.wire.arm(asking, holdReply)
			if err := conn.Send([]byte(`{"id":1000,"method":"Target.createTarget","params":{"url":"about:blank"}}`)); err != nil {
				t.Fatal(err)
			}
			trap.wait()
			s.expectTokens(2)
			return nil
		},
		"releasing": func(t *testing.T, s *scene) *harness.Conn {
			conn := harness.Connect(t, s.victim.URL(noPage, "pages=2"))
			trap := s.wire.arm(releasing, holdRequest)
			conn.Close()
			trap.wait()
			s.expectTokens(2)
			return nil
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			holder := step(t, s)
			s.killVictim()

			var want harness.Counts
			if holder != nil {
				want = harness.Counts{Sessions: 1, Pages: 6}
			}
			// One look and no polling: the lease is over by Redis's clock, however busy the machine is.
			status := s.survivor.Status()
			if got := (harness.Counts{Sessions: status.Sessions.Active, Pages: status.Pages.Active, Waiting: status.Queue.Waiting}); got != want {
				t.Fatalf("a lease after the kill, counts = %+v, want %+v", got, want)
			}
			if holder != nil {
				expectAlive(t, holder)
				holder.Close()
			}
			s.expectFullCapacity()
		})
	}
}

func TestClientWhoseHostIsKilledWhileClaimingIsServedByAnother(t *testing.T) {
	t.Parallel()
	for name, what := range map[string]mishap{"before the claim": holdRequest, "after the claim": holdReply} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := newScene(t)
			front := s.start(s.redis.Addr, longLease, "--capacity=1")
			// With the front full and a session on the survivor, the victim is the least loaded.
			conns := []*harness.Conn{harness.Connect(t, front.URL(noPage)), harness.Connect(t, s.survivor.URL(noPage))}
			trap := s.wire.arm(claiming, what)
			client := enqueue(t, front.URL(noPage, "pages=2"))
			trap.wait()
			s.killVictim()

			for _, conn := range append(conns, client.admitted()) {
				expectAlive(t, conn)
			}
			s.survivor.WaitCounts(harness.Counts{Sessions: 3, Pages: 4})
		})
	}
}

func TestWaitersAreAdmittedInOrderWhenTheNodeWithEveryTokenIsKilled(t *testing.T) {
	t.Parallel()
	f := newFleet(t, "--max-sessions=2", "--max-pages=4")
	survivor, victim := f.start(f.redis.Addr, longLease), f.start(f.redis.Addr, shortLease)
	for range 2 {
		harness.Connect(t, victim.URL(noPage, "pages=2"))
	}
	// Each waiter wants every page token, so they go one at a time. The victim's own must not hold them up.
	var waiters []*waiter
	for i, node := range []*harness.Node{victim, survivor, survivor, victim, survivor, survivor} {
		w := enqueue(t, node.URL(noPage, "pages=4"))
		if node == survivor {
			waiters = append(waiters, w)
		}
		survivor.WaitCounts(harness.Counts{Sessions: 2, Pages: 4, Waiting: i + 1})
	}

	victim.Signal(syscall.SIGKILL)
	for i, w := range waiters {
		conn := w.admitted()
		expectAlive(t, conn)
		survivor.WaitCounts(harness.Counts{Sessions: 1, Pages: 4, Waiting: len(waiters) - 1 - i})
		conn.Close()
	}
}
