package limiter

import (
	"errors"
	"fmt"
	"slices"
	"testing"
)

func expectNameInUse(p *pending[*Grant], host *node) {
	p.t.Helper()
	_, err := p.result()
	if inUse, ok := errors.AsType[*NameInUseError](err); !ok || *inUse != (NameInUseError{host.Node(), host.cfg.Address}) {
		p.t.Fatalf("got error %v, want the name in use on %s", err, host.Node())
	}
}

// expectHolder checks which node hosts a name; "" is none.
func (n *node) expectHolder(tenant, name, want string) {
	n.t.Helper()
	s, found, err := n.Locate(n.t.Context(), tenant, name)
	if err != nil || found != (want != "") || s.Node != want {
		n.t.Fatalf("%q of %q is on %q (error: %v), want %q", name, tenant, s.Node, err, want)
	}
}

func TestNameHasOneHolderForEachTenant(t *testing.T) {
	contract(t, Config{Capacity: 2, MaxQueue: 3, Address: "here:1"}, func(t *testing.T, n *node) {
		cart := Ticket{Tenant: "a", Name: "cart|}\"é"}
		theirs, _ := n.session(Ticket{Tenant: "b", Name: cart.Name}, 0)
		unnamed, _ := n.session(Ticket{}, 0)
		winner, rival := n.ask(cart), n.ask(cart)
		n.ask(Ticket{})
		n.expectHolder("a", cart.Name, "")
		expectNameInUse(n.ask(Ticket{Tenant: "b", Name: cart.Name}), n) // although the queue is full

		unnamed.Release()
		g := winner.granted()
		expectNameInUse(rival, n)
		n.expect(2, 2, 1)
		want := []Session{{"b", cart.Name, "", n.Node(), "here:1"}, {"a", cart.Name, "", n.Node(), "here:1"}}
		if got, err := n.Sessions(t.Context()); !slices.Equal(got, want) {
			t.Fatalf("got %v (error: %v), want %v", got, err, want)
		}
		g.Release()
		n.expectHolder("a", cart.Name, "")
		n.expectHolder("b", cart.Name, n.Node())
		theirs.Release()
		n.ask(cart).granted()
	})
}

func TestNameFollowsAClaimAndGoesWithItsNode(t *testing.T) {
	t.Parallel()
	_, a, b := pair(t, Config{Capacity: 1, Lease: 2 * shortLease})
	offer := a.ask(Ticket{Name: "cart", Node: "b"}).granted()
	first := b.claim(offer).granted()
	offer.Release()
	expectNameInUse(a.ask(Ticket{Name: "cart"}), b)

	b.link.cut.Store(true)
	a.reach(0, 0, 0)
	a.ask(Ticket{Name: "cart"}).granted()
	b.link.cut.Store(false)
	eventually(t, "the node that came back late gives way", func() bool { return closed(first.Lost()) })
	b.expectHolder("", "cart", "a")
}

func TestNamesAndTheSecretArePutBackIntoAnEmptyRedis(t *testing.T) {
	t.Parallel()
	server, a, b := pair(t, Config{Capacity: 1})
	secret := a.Secret()
	if other := startNode(t, nil, Config{Capacity: 1}).Secret(); b.Secret() != secret || other == secret {
		t.Fatalf("the fleet has the secrets %q and %q, and another has %q", secret, b.Secret(), other)
	}
	a.session(Ticket{Name: "cart"}, 0)
	a.link.cut.Store(true)
	server.Restart()
	b.reach(0, 0, 0)
	if _, _, err := b.Locate(t.Context(), "", "cart"); !errors.Is(err, errGrace) {
		t.Fatalf("before the holder is back, Locate gives %v", err)
	}
	rival := b.ask(Ticket{Name: "cart"})
	a.link.cut.Store(false)
	expectNameInUse(rival, a)
	b.expectHolder("", "cart", "a")
	if got := startNode(t, connect(t, server), Config{}).Secret(); got != secret {
		t.Fatalf("a new node has the secret %q, want %q", got, secret)
	}
}

func TestOlderDataDoesNotTakeANameFromItsNewHolder(t *testing.T) {
	server, a, b := pair(t, Config{Capacity: 1})
	client := connect(t, server)
	ended, _ := a.session(Ticket{Name: "cart"}, 0)
	restore := snapshot(t, client)
	ended.Release()
	a.expect(0, 0, 0)
	g, _ := b.session(Ticket{Name: "cart"}, 0)
	b.expect(1, 1, 0)
	a.link.cut.Store(true)
	restore()
	b.expectHolder("", "cart", "b")
	if closed(g.Lost()) {
		t.Fatal("the running session was ended")
	}
}

// requeue returns once the store has the waiter again.
func (n *node) requeue(g *Grant) *pending[*Grant] {
	p := &pending[*Grant]{t: n.t, done: make(chan struct{})}
	e, err := g.replace()
	if err != nil {
		n.t.Fatal(err)
	}
	go func() {
		defer close(p.done)
		p.value, p.err = e.await(n.t.Context())
	}()
	n.status()
	return p
}

func TestRequeuedWaiterKeepsItsPlaceInAFullQueue(t *testing.T) {
	contract(t, Config{Capacity: 2, MaxQueue: 2}, func(t *testing.T, n *node) {
		first, _ := n.session(Ticket{Name: "first"}, 2)
		second, _ := n.session(Ticket{Name: "second"}, 0)
		n.ask(Ticket{Name: "third", Tenant: "other", Kind: "dedicated", Pages: 2})
		n.ask(Ticket{Name: "fourth"})
		second, err := second.Requeue(t.Context())
		if err != nil {
			t.Fatal(err)
		}
		resume := n.Pause("draining")
		again := []*pending[*Grant]{n.requeue(first), n.requeue(second)}
		n.expect(0, 0, 4)
		waiters, err := n.Waiters(t.Context())
		var names []string
		for i, w := range waiters {
			names = append(names, w.Name)
			if w.Wait <= 0 || i > 0 && w.Wait >= waiters[i-1].Wait {
				t.Errorf("the waits are not in order: %+v", waiters)
			}
		}
		if fmt.Sprint(names) != "[first second third fourth]" || waiters[2] != (Waiter{"other", "third", "dedicated", n.Node(), 2, waiters[2].Wait}) {
			t.Fatalf("got %+v (error: %v)", waiters, err)
		}
		resume()
		again[0].granted()
		again[1].granted()
		if _, err := first.Requeue(t.Context()); !errors.Is(err, ErrGrantEnded) {
			t.Fatalf("a second Requeue gives %v", err)
		}
		first.Release()
		n.expect(2, 2, 2)
	})
}

func TestRequeuedWaiterAvoidsTheHostThatFailed(t *testing.T) {
	server, a, b := pair(t, Config{Capacity: 1, MaxSessions: 1})
	if a.Pause("draining"); !a.OthersCanHost(t.Context()) || b.OthersCanHost(t.Context()) {
		t.Fatal("only b can host, but OthersCanHost disagrees")
	}
	offer := a.ask(Ticket{Name: "cart"}).granted()
	a.ask(Ticket{})
	b.link.cut.Store(true)
	again := a.requeue(offer)
	a.expect(0, 0, 2)
	c := startNode(t, connect(t, server), Config{Node: "c", Capacity: 1})
	c.claim(again.granted()).granted()
	a.expectHolder("", "cart", "c")
}

func TestHostThatFailedOnceIsTriedAgain(t *testing.T) {
	t.Parallel()
	_, a, b := pair(t, Config{Capacity: 1, Lease: 2 * shortLease})
	if g := a.requeue(a.ask(Ticket{Node: "b"}).granted()).granted(); g.Node() != b.Node() {
		t.Fatalf("the grant names %s", g.Node())
	}
}
