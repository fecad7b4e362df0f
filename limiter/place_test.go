package limiter

import (
	"context"
	"testing"
)

func (n *node) askAt(p *Place, t Ticket) *pending[*Grant] {
	return begin(n, func(ctx context.Context) (*Grant, error) { return n.AcquireAt(ctx, p, t) })
}

func TestWaitersKeepTheirPlacesWhenTheirTicketsChange(t *testing.T) {
	contract(t, Config{Capacity: 1, MaxQueue: 3}, func(t *testing.T, n *node) {
		running, _ := n.session(Ticket{}, 0)
		var places [2]Place
		for i := range places {
			waiter := n.askAt(&places[i], Ticket{Profile: "new"})
			waiter.cancel()
			waiter.refused(context.Canceled)
		}
		pinned := Ticket{Profile: "new", Node: n.Node()}
		later := []*pending[*Grant]{n.ask(Ticket{}), n.ask(Ticket{}), n.ask(Ticket{})}
		second := n.askAt(&places[1], pinned)
		first := n.askAt(&places[0], pinned)
		n.expect(1, 1, 5)
		for _, next := range append([]*pending[*Grant]{first, second}, later...) {
			running.Release()
			running = next.granted()
		}
	})
}

func TestWaiterWhoseHostDiesAfterClaimingIsStillNext(t *testing.T) {
	for _, resumable := range []bool{false, true} {
		_, a, b := pair(t, Config{Capacity: 1})
		running, _ := a.session(Ticket{}, 0)
		var place Place
		ticket := Ticket{Name: "cart", Resumable: resumable}
		b.claim(a.askAt(&place, ticket).granted()).granted()
		later := []*pending[*Grant]{a.ask(Ticket{}), a.ask(Ticket{})}
		b.link.cut.Store(true)

		again := a.askAt(&place, ticket)
		if resumable {
			expectNameInUse(again, b)
			b.link.cut.Store(false)
			b.stop()
			again = a.askAt(&place, ticket)
		}
		for _, next := range append([]*pending[*Grant]{again}, later...) {
			running.Release()
			running = next.granted()
		}
	}
}
