package limiter

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/browserpool/browserpool/internal/testenv"
)

// contract runs a test against each store.
func contract(t *testing.T, cfg Config, test func(*testing.T, *node)) {
	t.Run("memory", func(t *testing.T) { test(t, startNode(t, nil, cfg)) })
	t.Run("redis", func(t *testing.T) { test(t, startNode(t, connect(t, testenv.StartRedis(t)), cfg)) })
	t.Run("redis with every batch sent twice", func(t *testing.T) {
		n := startNode(t, connect(t, testenv.StartRedis(t)), cfg)
		n.link.twice.Store(true)
		test(t, n)
	})
}

func TestWaitersAreServedInArrivalOrder(t *testing.T) {
	contract(t, Config{Capacity: 1}, func(t *testing.T, n *node) {
		g, _ := n.session(Ticket{}, 0)
		var waiters []*pending[*Grant]
		for _, tenant := range []string{"a", "b", "a", "c|}\x00\xff", "b"} {
			waiters = append(waiters, n.ask(Ticket{Tenant: tenant}))
		}
		for i, w := range waiters {
			n.expect(1, 1, len(waiters)-i)
			g.Release()
			g.Release()
			g = w.granted()
		}
		g.Release()
		n.expect(0, 0, 0)
	})
}

func TestFullQueueRefusesOnlyThoseWhoWouldWait(t *testing.T) {
	contract(t, Config{Capacity: 2, MaxQueue: 1}, func(t *testing.T, n *node) {
		limited := Ticket{Tenant: "a", MaxSessions: 1}
		n.session(limited, 0)
		w := n.ask(limited)
		n.ask(limited).refused(ErrQueueFull)
		n.ask(Ticket{}).granted()
		eventually(t, "the waiter has an age", func() bool { return n.status().OldestWait > 0 })
		w.cancel()
		w.refused(context.Canceled)
		n.expect(2, 2, 0)
	})
}

func TestMorePagesThanCouldEverFitAreRefused(t *testing.T) {
	contract(t, Config{Capacity: 2}, func(t *testing.T, n *node) {
		n.ask(Ticket{Pages: 9}).refused(ErrTooManyPages)
		n.ask(Ticket{Pages: 3, MaxPages: 2}).refused(ErrTooManyPages)
		n.ask(Ticket{Pages: 8}).granted()
		n.expect(1, 8, 0)
	})
}

func TestWaiterHeldBackByItsOwnNeedBlocksNobody(t *testing.T) {
	for name, ticket := range map[string]Ticket{
		"session quota": {Tenant: "a", MaxSessions: 1},
		"page quota":    {Tenant: "a", MaxPages: 1},
		"kind":          {Kind: "dedicated"},
	} {
		t.Run(name, func(t *testing.T) {
			contract(t, Config{Capacity: 2, KindCapacity: map[string]int{"dedicated": 1}}, func(t *testing.T, n *node) {
				g, _ := n.session(ticket, 0)
				n.ask(Ticket{Node: "absent"})
				held := n.ask(ticket)
				n.ask(Ticket{Tenant: "b", Profile: "shop"}).granted()
				n.ask(Ticket{})
				n.expect(2, 2, 3)
				g.Release()
				held.granted()
				n.expect(2, 2, 2)
			})
		})
	}
}

func TestProfileThatIsHeldBackBlocksNobodyElse(t *testing.T) {
	contract(t, Config{Capacity: 4}, func(t *testing.T, n *node) {
		shop := Ticket{Tenant: "a", Profile: "shop"}
		n.ask(shop).granted()
		first, second := n.HoldBack("a", "shop"), n.HoldBack("a", "shop")
		held := n.ask(shop)
		n.ask(Ticket{Tenant: "a", Profile: "bank"}).granted()
		n.ask(Ticket{Tenant: "b", Profile: "shop"}).granted()
		first()
		first()
		n.expect(3, 3, 1)
		second()
		held.granted()
	})
}

func TestTokensAreSavedUpForALargeTicket(t *testing.T) {
	contract(t, Config{Capacity: 4, MaxPages: 4}, func(t *testing.T, n *node) {
		g, _ := n.session(Ticket{Pages: 2}, 0)
		large := n.ask(Ticket{Pages: 3})
		small := n.ask(Ticket{Tenant: "other"})
		n.expect(1, 2, 2)
		g.Release()
		large.granted()
		small.granted()
	})
}

func TestSessionHoldsAsManyTokensAsPagesOrItsReserve(t *testing.T) {
	contract(t, Config{Capacity: 1}, func(t *testing.T, n *node) {
		g, closeSecond := n.session(Ticket{Pages: 2}, 2)
		n.expect(1, 2, 0)
		closeThird := n.page(g).granted()
		n.page(g).granted()
		n.expect(1, 4, 0)
		closeSecond()
		closeSecond()
		n.expect(1, 3, 0)
		g.Release()
		closeThird()
		n.expect(0, 0, 0)
		n.page(g).refused(ErrGrantEnded)
	})
}

func TestPageWaitEndsWithAClosedPageADeadlineOrTheSession(t *testing.T) {
	contract(t, Config{Capacity: 1, MaxPages: 1}, func(t *testing.T, n *node) {
		g, closePage := n.session(Ticket{}, 1)
		first, second, third := n.page(g), n.page(g), n.page(g)
		closePage()
		first.granted()
		second.cancel()
		second.refused(ErrNoPageToken)
		second.refused(context.Canceled)
		n.expect(1, 1, 0)
		g.Release()
		third.refused(ErrGrantEnded)
		n.expect(0, 0, 0)
	})
}

func TestFurtherPageGoesAheadOnlyWithinItsShare(t *testing.T) {
	contract(t, Config{Capacity: 3, MaxPages: 6}, func(t *testing.T, n *node) {
		modest, _ := n.session(Ticket{}, 1)
		greedy, _ := n.session(Ticket{}, 2)
		closers := []func(){n.page(greedy).granted(), n.page(greedy).granted(), n.page(greedy).granted()}
		beyondShare := n.page(greedy)
		client := n.ask(Ticket{})
		withinShare := n.page(modest)

		closers[0]()
		withinShare.granted()
		n.expect(2, 6, 1)
		closers[1]()
		client.granted()
		n.ask(Ticket{}) // lacks a slot too, so it holds back no page
		closers[2]()
		beyondShare.granted()
		n.expect(3, 6, 1)
	})
}

func TestShareIsRoundedDown(t *testing.T) {
	contract(t, Config{Capacity: 3, MaxPages: 4}, func(t *testing.T, n *node) {
		_, closePage := n.session(Ticket{}, 3)
		g, _ := n.session(Ticket{}, 1)
		n.page(g)
		client := n.ask(Ticket{})
		closePage()
		client.granted()
	})
}

func TestPopupNeverWaits(t *testing.T) {
	contract(t, Config{Capacity: 2, MaxPages: 3}, func(t *testing.T, n *node) {
		limited, _ := n.session(Ticket{Tenant: "a", MaxPages: 1}, 1)
		n.popup(limited).refused(ErrNoPageToken)
		g, _ := n.session(Ticket{}, 1)
		closePopup := n.popup(g).granted()
		if _, err := n.popup(g).result(); !errors.Is(err, ErrNoPageToken) || errors.Is(err, context.DeadlineExceeded) {
			t.Fatalf("got %v, want a refusal from the store", err)
		}
		closePopup()
		n.expect(2, 2, 0)
	})
}

func TestPausedNodeGivesPagesButNoSessions(t *testing.T) {
	contract(t, Config{Capacity: 2}, func(t *testing.T, n *node) {
		g, _ := n.session(Ticket{}, 1)
		drained, relieved := n.Pause("draining"), n.Pause("memory is short")
		w := n.ask(Ticket{})
		n.page(g).granted()
		drained()
		drained()
		n.expect(1, 2, 1)
		if err := n.Ready(); err == nil || !strings.Contains(err.Error(), "memory is short") {
			t.Fatalf("Ready is %v", err)
		}
		relieved()
		w.granted()
		if err := n.Ready(); err != nil {
			t.Fatal(err)
		}
	})
}

func TestCancelledWaiterHandsBackAGrantUnderWay(t *testing.T) {
	contract(t, Config{Capacity: 1}, func(t *testing.T, n *node) {
		g, _ := n.session(Ticket{}, 0)
		leaver, next := n.ask(Ticket{}), n.ask(Ticket{})
		// The waiter leaves after the store has granted its ticket, and before the node hears of it.
		leave := func(rep *reply) {
			for _, ev := range rep.Events {
				if ev.Outcome == outcomeGranted {
					leaver.cancel()
					<-leaver.done
				}
			}
		}
		n.link.onReply.Store(&leave)
		g.Release()
		leaver.refused(context.Canceled)
		next.granted().Release()
		n.expect(0, 0, 0)
	})
}

func TestStoppingEndsGrantsAndWaiters(t *testing.T) {
	contract(t, Config{Capacity: 1}, func(t *testing.T, n *node) {
		g, _ := n.session(Ticket{}, 2)
		w := n.ask(Ticket{})
		n.stop()
		w.refused(ErrClosed)
		n.ask(Ticket{}).refused(ErrClosed)
		if !closed(g.Lost()) {
			t.Fatal("the grant outlived Run")
		}
	})
}

func TestMetricsShowTheFleet(t *testing.T) {
	contract(t, Config{Capacity: 1}, func(t *testing.T, n *node) {
		n.session(Ticket{}, 3)
		n.ask(Ticket{})
		n.ask(Ticket{})
		reg := prometheus.NewPedanticRegistry()
		reg.MustRegister(newFleetCollector(n.Limiter))
		want := `
# HELP browserpool_pages Page tokens out in the fleet.
# TYPE browserpool_pages gauge
browserpool_pages 3
# HELP browserpool_queue_depth Clients waiting in the fleet.
# TYPE browserpool_queue_depth gauge
browserpool_queue_depth 2
`
		if err := testutil.GatherAndCompare(reg, strings.NewReader(want), "browserpool_pages", "browserpool_queue_depth"); err != nil {
			t.Fatal(err)
		}
	})
}

func TestBadConfigNamesTheFlag(t *testing.T) {
	for flag, cfg := range map[string]Config{
		"--capacity":     {},
		"--max-pages":    {Capacity: 1, MaxPages: -1},
		"--lease":        {Capacity: 1, Lease: 10},
		"--redis-prefix": {Capacity: 1, Prefix: "a}b"},
	} {
		if _, err := New(cfg, nil, nil, nil); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("%s: got %v", flag, err)
		}
	}
}
