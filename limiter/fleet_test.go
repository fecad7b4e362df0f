package limiter

import (
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/testenv"
)

// pair starts two nodes, a and b, on one Redis.
func pair(t *testing.T, cfg Config) (server *testenv.Redis, a, b *node) {
	server = testenv.StartRedis(t)
	cfg.Node = "a"
	a = startNode(t, connect(t, server), cfg)
	cfg.Node = "b"
	return server, a, startNode(t, connect(t, server), cfg)
}

// handOver checks order and limit on two nodes of a fleet that admits one session.
func handOver(a, b *node) {
	a.t.Helper()
	g, _ := a.session(Ticket{}, 2)
	waiters := []*pending[*Grant]{b.ask(Ticket{}), a.ask(Ticket{}), b.ask(Ticket{Tenant: "other"}), b.ask(Ticket{})}
	a.expect(1, 2, 4)
	for _, w := range waiters {
		g.Release()
		g = w.granted()
	}
	g.Release()
	b.expect(0, 0, 0)
}

func TestOrderAndLimitHoldAcrossNodes(t *testing.T) {
	_, a, b := pair(t, Config{Capacity: 1, MaxSessions: 1})
	handOver(a, b)
}

func TestGrantIsPushedToTheWaitersNode(t *testing.T) {
	server, a, b := pair(t, Config{Capacity: 1, MaxSessions: 1})
	g, _ := a.session(Ticket{}, 0)
	b.ask(Ticket{})
	pushed := make(chan struct{}, 2)
	go newRedisStore(connect(t, server), "browserpool").listen(t.Context(), b.run, func() { pushed <- struct{}{} })
	eventually(t, "the subscription is made", func() bool { return len(pushed) == 1 })
	g.Release()
	eventually(t, "the push arrives", func() bool { return len(pushed) == 2 })
}

func TestGrantNamesTheAskerElseTheLeastLoadedNode(t *testing.T) {
	client := connect(t, testenv.StartRedis(t))
	gateway := startNode(t, client, Config{Node: "gateway"})
	early := gateway.ask(Ticket{Pages: 2})
	small := startNode(t, client, Config{Node: "small", Address: "small:9222", Capacity: 2})
	offer := early.granted()
	if offer.Local() || offer.Node() != "small" || offer.Address() != "small:9222" {
		t.Fatalf("the grant names %s at %s", offer.Node(), offer.Address())
	}
	large := startNode(t, client, Config{Node: "large", Capacity: 8, KindCapacity: map[string]int{"dedicated": 0}})
	large.claim(offer).refused(ErrGrantEnded)
	g := small.claim(offer).granted()
	small.claim(offer).refused(ErrGrantEnded)
	small.page(g).granted()
	small.page(g).granted()
	offer.Release()
	gateway.expect(1, 2, 0)

	for _, step := range []struct {
		asker  *node
		ticket Ticket
		want   string
	}{
		{gateway, Ticket{}, "large"},
		{small, Ticket{}, "small"},
		{large, Ticket{Kind: "dedicated"}, "small"},
		{large, Ticket{Node: "small"}, "small"},
	} {
		got := step.asker.ask(step.ticket).granted()
		if got.Node() != step.want {
			t.Fatalf("%+v asked on %s went to %s, want %s", step.ticket, step.asker.Node(), got.Node(), step.want)
		}
		got.Release()
		step.asker.expect(1, 2, 0)
	}
	small.Pause("draining")
	if got := small.ask(Ticket{}).granted(); got.Node() != "large" {
		t.Fatalf("a paused node's waiter went to %s", got.Node())
	}

	gateway.stop()
	if s := small.status(); s.Sessions != 2 || s.MaxSessions != 10 || s.MaxPages != 40 || len(s.Nodes) != 2 || !s.Nodes[1].Paused {
		t.Fatalf("after the gateway left: %+v", s)
	}
}

func TestUnclaimedGrantExpires(t *testing.T) {
	t.Parallel()
	_, a, b := pair(t, Config{Capacity: 1, Lease: shortLease})
	offer := a.ask(Ticket{Node: "b"}).granted()
	eventually(t, "the grant is lost", func() bool { return closed(offer.Lost()) })
	b.claim(offer).refused(ErrGrantEnded)
	b.expect(0, 0, 0)
}

func TestSmallestStatedLimitApplies(t *testing.T) {
	client := connect(t, testenv.StartRedis(t))
	a := startNode(t, client, Config{Capacity: 5, MaxPages: 30, MaxQueue: 7})
	b := startNode(t, client, Config{Capacity: 5, MaxSessions: 3, MaxPages: 40, MaxQueue: 9})
	if s := a.status(); s.MaxSessions != 3 || s.MaxPages != 30 || s.MaxQueue != 7 || !a.hasAnomaly("limits_disagree") {
		t.Fatalf("got %+v", s)
	}
	b.stop()
	if s := a.status(); s.MaxSessions != 5 || len(a.Anomalies(t.Context())) > 0 {
		t.Fatalf("got %+v", s)
	}
}

func TestWaiterIsRefusedIfTheFleetShrinksBelowItsNeed(t *testing.T) {
	_, a, b := pair(t, Config{Capacity: 1})
	b.session(Ticket{Pages: 4}, 0)
	large, next := a.ask(Ticket{Pages: 6}), a.ask(Ticket{})
	b.stop()
	large.refused(ErrTooManyPages)
	next.granted()
}

func TestDeadNodesTokensAndWaitersExpire(t *testing.T) {
	t.Parallel()
	_, a, b := pair(t, Config{Capacity: 1, MaxSessions: 1, Lease: shortLease})
	a.session(Ticket{}, 4)
	a.ask(Ticket{})
	first, second := b.ask(Ticket{}), b.ask(Ticket{})
	a.link.cut.Store(true)
	g := first.granted()
	b.expect(1, 1, 1)
	g.Release()
	second.granted()
}

func TestStalledNodeKeepsWhatFitsAndLosesTheRest(t *testing.T) {
	t.Parallel()
	_, a, b := pair(t, Config{Capacity: 3, MaxSessions: 3, Lease: 2 * shortLease})
	older, _ := a.session(Ticket{}, 2)
	younger, _ := a.session(Ticket{}, 2)
	released, _ := a.session(Ticket{}, 1)
	a.link.cut.Store(true)
	holder := b.ask(Ticket{}).granted()
	b.ask(Ticket{}).granted()
	released.Release()
	a.link.cut.Store(false)

	eventually(t, "the session that no longer fits is lost", func() bool { return closed(younger.Lost()) })
	younger.Release()
	a.expect(3, 4, 0)
	if closed(older.Lost()) || closed(holder.Lost()) {
		t.Fatal("a session that fits was ended")
	}
}

func TestNodesPutEverythingBackIntoAnEmptyRedis(t *testing.T) {
	t.Parallel()
	server, a, b := pair(t, Config{Capacity: 1, MaxSessions: 1, MaxQueue: 3, Lease: 2 * shortLease})
	g, _ := a.session(Ticket{}, 2)
	waiters := []*pending[*Grant]{a.ask(Ticket{}), b.ask(Ticket{})}
	a.link.cut.Store(true) // so that b, which holds nothing, is back first
	server.Stop()
	eventually(t, "both nodes notice", func() bool { return a.Ready() != nil && b.Ready() != nil })
	a.popup(g).refused(ErrNoPageToken)
	waiters = append(waiters, b.ask(Ticket{}))

	server.Restart()
	b.reach(0, 0, 2)
	if !b.hasAnomaly("recovering") || b.Ready() == nil {
		t.Fatal("no grace began")
	}
	a.link.cut.Store(false)
	a.reach(1, 2, 3)
	for _, w := range waiters {
		if closed(g.Lost()) {
			t.Fatal("a running session was ended")
		}
		g.Release()
		g = w.granted()
	}
}

func TestQueueIsBoundedWhileRedisIsAway(t *testing.T) {
	_, a, _ := pair(t, Config{Capacity: 1, MaxQueue: 1})
	a.link.cut.Store(true)
	w := a.ask(Ticket{})
	a.ask(Ticket{}).refused(ErrQueueFull)
	if !a.hasAnomaly("admission_unavailable") {
		t.Fatal("the outage is not reported")
	}
	a.link.cut.Store(false)
	w.granted()
}

func TestNoLeaseExpiresBecauseRedisWasAway(t *testing.T) {
	t.Parallel()
	server, a, b := pair(t, Config{Capacity: 1, MaxSessions: 1, Lease: 2 * shortLease})
	g, _ := a.session(Ticket{}, 1)
	b.ask(Ticket{})
	a.link.cut.Store(true)
	b.link.cut.Store(true)
	client := connect(t, server)
	eventually(t, "every lease has lapsed", func() bool {
		renewed, _ := client.HGet(t.Context(), "{browserpool}:meta", "renewed").Int64()
		return client.Time(t.Context()).Val().UnixMilli() > renewed+a.cfg.Lease.Milliseconds()
	})
	b.link.cut.Store(false)
	eventually(t, "a grace begins", func() bool { return b.hasAnomaly("recovering") })
	b.expect(1, 1, 1)
	a.link.cut.Store(false)
	eventually(t, "the grace ends", func() bool { return a.Ready() == nil })
	a.expect(1, 1, 1)
	if closed(g.Lost()) {
		t.Fatal("a running session was ended")
	}
}

// snapshot copies the fleet's state, and returns how to go back to it, as after a failover that lost writes.
func snapshot(t *testing.T, client *redis.Client) (restore func()) {
	copyKeys := func(from, to string) {
		const script = `for _, k in ipairs(KEYS) do redis.call('DEL', k .. ARGV[2]) redis.call('COPY', k .. ARGV[1], k .. ARGV[2]) end return 1`
		if err := client.Eval(t.Context(), script, newRedisStore(client, "browserpool").keys, from, to).Err(); err != nil {
			t.Fatal(err)
		}
	}
	copyKeys("", ":old")
	return func() { copyKeys(":old", "") }
}

func TestNodeNoticesThatRedisWentBackInTime(t *testing.T) {
	server, a, _ := pair(t, Config{Capacity: 2})
	client := connect(t, server)
	ended, _ := a.session(Ticket{Pages: 3}, 0)
	restore := snapshot(t, client)
	ended.Release()
	a.session(Ticket{}, 2)
	restore()
	a.expect(1, 2, 0)
	if !a.hasAnomaly("recovering") {
		t.Fatal("no grace began")
	}
}

func TestRestartedNodeFreesItsOldTokensAtOnce(t *testing.T) {
	server, old, _ := pair(t, Config{Capacity: 1, MaxSessions: 1})
	old.session(Ticket{}, 2)
	restarted := startNode(t, connect(t, server), old.cfg)
	restarted.ask(Ticket{}).granted()
	if _, err := old.Status(t.Context()); err == nil || !strings.Contains(err.Error(), "a name of its own") {
		t.Fatalf("the replaced node says %v", err)
	}
	old.stop()
	restarted.expect(1, 1, 0)
}

func TestDeletedTokensAreReported(t *testing.T) {
	server, a, _ := pair(t, Config{Capacity: 1})
	a.session(Ticket{}, 2)
	client := connect(t, server)
	if n := client.SCard(t.Context(), "{browserpool}:semaphore:inuse").Val(); n != 2 {
		t.Fatalf("the set has %d members, want 2", n)
	}
	client.Del(t.Context(), "{browserpool}:semaphore:inuse")
	if !a.hasAnomaly("tokens_missing") {
		t.Fatal("nothing is reported")
	}
}

func TestJoinExplainsWhatIsWrong(t *testing.T) {
	server := testenv.StartRedis(t)
	client := connect(t, server)
	join := func(client redis.UniversalClient, want string) {
		t.Helper()
		l, err := New(Config{Capacity: 1}, client, nil, nil)
		if err == nil {
			err = l.Join(t.Context())
		}
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Fatalf("got %v, want a mention of %q", err, want)
		}
	}
	client.HSet(t.Context(), "{browserpool}:meta", "version", "99")
	join(client, "has format 99")
	server.Stop()
	join(client, "check that it is running")
}
