package limiter

import (
	"fmt"
	"strconv"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/internal/testenv"
)

var (
	ofCI    = Ticket{Tenant: "ci"}
	ofShop  = Ticket{Tenant: "shop"}
	oneShop = map[string]int{"shop": 1}
)

func (p *pending[T]) refusedFor(want error, setting string) {
	p.t.Helper()
	if p.refused(want); !strings.Contains(p.err.Error(), setting) {
		p.t.Fatalf("%q does not name %s", p.err, setting)
	}
}

func TestTenantsQueueLimitTurnsAwayOnlyItsOwnWaiters(t *testing.T) {
	contract(t, Config{Capacity: 1}, func(t *testing.T, n *node) {
		impatient := Ticket{Tenant: "impatient", MaxQueue: new(0)}
		g := n.ask(impatient).granted()
		n.ask(impatient).refusedFor(ErrQueueFull, "tenant's max-queue")

		two := Ticket{Tenant: "ci", MaxQueue: new(2)}
		first := n.ask(two)
		n.ask(Ticket{Tenant: "ci", Profile: "other class", MaxQueue: new(2)})
		n.ask(two).refusedFor(ErrQueueFull, "tenant's max-queue")
		n.ask(Ticket{Tenant: "shop", MaxQueue: new(1)})
		n.expect(1, 1, 3)

		g.Release()
		first.granted()
		n.ask(two)
		n.expect(1, 1, 3)
	})
}

func TestReservedSlotIsKeptWhileItsTenantIsAway(t *testing.T) {
	contract(t, Config{Capacity: 2, Reserved: oneShop}, func(t *testing.T, n *node) {
		burst := n.ask(ofCI).granted()
		next := n.ask(ofCI)
		if n.expect(1, 1, 1); n.status().Owed != 1 {
			t.Fatalf("got %+v", n.status())
		}
		n.ask(ofShop).granted().Release()
		n.expect(1, 1, 1)

		// Beyond its reservation a tenant takes its turn like any other.
		n.ask(ofShop).granted()
		beyond := n.ask(ofShop)
		burst.Release()
		next.granted().Release()
		beyond.granted()
	})
}

func TestReservedSlotComesWithItsPageToken(t *testing.T) {
	contract(t, Config{Capacity: 4, MaxPages: 4, Reserved: oneShop}, func(t *testing.T, n *node) {
		n.ask(Ticket{Tenant: "ci", Pages: 4}).refusedFor(ErrTooManyPages, "reserved-sessions leave 3")
		n.ask(Ticket{Tenant: "shop", Pages: 4}).granted().Release()
		g, _ := n.session(ofCI, 3)
		n.popup(g).refused(ErrNoPageToken)
		n.page(g)
		n.ask(ofCI)
		n.expect(1, 3, 1)
		n.ask(ofShop).granted()
		n.expect(2, 4, 1)
	})
}

func TestOnlyTheReservedTokenGoesPastTokensBeingSavedUp(t *testing.T) {
	contract(t, Config{Capacity: 4, MaxPages: 5, Reserved: oneShop}, func(t *testing.T, n *node) {
		g, _ := n.session(Ticket{Pages: 2}, 0)
		large := n.ask(Ticket{Tenant: "ci", Pages: 3})
		n.ask(Ticket{Tenant: "small"})
		n.ask(ofShop).granted().Release()
		twoPages := n.ask(Ticket{Tenant: "shop", Pages: 2})
		n.expect(1, 2, 3)
		g.Release()
		large.granted().Release()
		twoPages.granted()
	})
}

func TestFullQueueTakesATenantWithinItsReservation(t *testing.T) {
	contract(t, Config{Capacity: 2, MaxQueue: 1}, func(t *testing.T, n *node) {
		g := n.ask(ofCI).granted()
		n.ask(ofCI).granted()
		n.ask(ofCI)
		n.Reserve(oneShop)
		within := n.ask(ofShop)
		n.ask(ofShop).refusedFor(ErrQueueFull, "--max-queue")
		n.expect(2, 2, 2)
		g.Release()
		within.granted()
	})
}

func TestChangedReservationsApplyToThoseWhoWait(t *testing.T) {
	contract(t, Config{Capacity: 2, MaxPages: 3}, func(t *testing.T, n *node) {
		g, _ := n.session(ofCI, 0)
		large := n.ask(Ticket{Pages: 3})
		n.Reserve(oneShop)
		g.Release()
		large.refused(ErrTooManyPages)

		n.session(ofCI, 0)
		w := n.ask(ofCI)
		n.expect(1, 1, 1)
		n.Reserve(nil)
		w.granted()
	})
}

func TestReservationsBeyondTheLimitsAreReportedAndShareWhatThereIs(t *testing.T) {
	contract(t, Config{Capacity: 2, MaxPages: 2, Reserved: map[string]int{"shop": 2}}, func(t *testing.T, n *node) {
		if found := n.Anomalies(t.Context()); len(found) > 0 {
			t.Fatal(found)
		}
		n.Reserve(map[string]int{"shop": 2, "ci": 2})
		if !n.hasAnomaly("over_reserved") {
			t.Fatal("nothing is reported")
		}
		n.ask(Ticket{})
		n.ask(ofShop).granted()
		n.ask(ofCI).granted()
		n.ask(ofCI)
		n.expect(2, 2, 2)
	})
	for flag, cfg := range map[string]Config{
		"--capacity":     {Capacity: 1},
		"--max-sessions": {Capacity: 9, MaxSessions: 1},
		"--max-pages":    {Capacity: 9, MaxPages: 1},
	} {
		cfg.Reserved = map[string]int{"shop": 1, "ci": 1}
		if _, err := New(cfg, nil, nil, nil); err == nil || !strings.Contains(err.Error(), "add up to 2, and "+flag+" is 1") {
			t.Errorf("%s: got %v", flag, err)
		}
	}
}

func TestReservationIsOfTheSlotsThatNodesCanFill(t *testing.T) {
	_, a, b := pair(t, Config{Capacity: 2, MaxSessions: 100, Reserved: oneShop})
	resume := b.Pause("draining")
	b.status()
	a.session(ofCI, 0)
	w := a.ask(ofCI)
	a.expect(1, 1, 1)
	resume()
	w.granted()
}

func TestSmallestStatedReservationApplies(t *testing.T) {
	client := connect(t, testenv.StartRedis(t))
	a := startNode(t, client, Config{Capacity: 9, Reserved: map[string]int{"shop": 3, "ci": 1}})
	b := startNode(t, client, Config{Reserved: map[string]int{"shop": 2}})
	if owed := a.status().Owed; owed != 3 || !a.hasAnomaly("reservations_disagree") {
		t.Fatalf("%d slots are owed, and the anomalies are %v", owed, a.Anomalies(t.Context()))
	}
	b.stop()
	if owed := a.status().Owed; owed != 4 || a.hasAnomaly("reservations_disagree") {
		t.Fatalf("%d slots are owed, and the anomalies are %v", owed, a.Anomalies(t.Context()))
	}
}

func TestTenantsKeepToTheirPartsOfTheQueueWhileRedisIsAway(t *testing.T) {
	_, a, _ := pair(t, Config{Capacity: 2, MaxQueue: 2, Reserved: oneShop})
	a.link.cut.Store(true)
	limited := Ticket{Tenant: "ci", MaxQueue: new(1)}
	a.ask(limited)
	a.ask(limited).refusedFor(ErrQueueFull, "tenant's max-queue")
	a.ask(Ticket{})
	within := a.ask(ofShop)
	a.ask(ofShop).refusedFor(ErrQueueFull, "--max-queue")
	a.link.cut.Store(false)
	within.granted()
}

func TestWaitersBehindAReservationAddNothingToAnExchange(t *testing.T) {
	server := testenv.StartRedis(t)
	n, admin := startNode(t, connect(t, server), Config{Capacity: 1, Reserved: oneShop}), connect(t, server)
	for i := range 50 {
		n.ask(Ticket{Tenant: "ci", Profile: strconv.Itoa(i)})
	}
	if err := admin.ConfigResetStat(t.Context()).Err(); err != nil {
		t.Fatal(err)
	}
	n.expect(0, 0, 50)
	stats := admin.InfoMap(t.Context(), "commandstats")
	var exchanges, reads int
	_, _ = fmt.Sscanf(stats.Item("Commandstats", "cmdstat_evalsha"), "calls=%d", &exchanges)
	_, _ = fmt.Sscanf(stats.Item("Commandstats", "cmdstat_hget"), "calls=%d", &reads)
	if exchanges == 0 || reads == 0 || reads > 10*exchanges {
		t.Errorf("%d exchanges made %d reads", exchanges, reads)
	}
}
