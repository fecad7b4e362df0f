package session

import (
	"testing"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/pool"
)

func TestSessionIsSharedOnlyIfItIsConfinedAsAsked(t *testing.T) {
	public, noLinkLocal := pool.Egress{PublicOnly: true}, pool.Egress{}.NeverLinkLocal()
	intranet := pool.Egress{PublicOnly: true, Allow: []string{"10.0.0.0/8"}}
	denying := pool.Egress{PublicOnly: true, Deny: []string{"example.test"}}
	for _, test := range []struct {
		have, want pool.Egress
		confined   bool
	}{
		{pool.Egress{}, noLinkLocal, false},
		{noLinkLocal, public, false},
		{public, noLinkLocal, true},
		{intranet, intranet, true},
		{intranet, public, false},
		{public, intranet, true},
		{public, denying, false},
		{denying, public, true},
		{public, public.NeverLinkLocal(), true},
		{intranet.NeverLinkLocal(), intranet.NeverLinkLocal(), true},
		{intranet.NeverLinkLocal(), pool.Egress{}.NeverLinkLocal(), true},
	} {
		if got := confines(test.have, test.want); got != test.confined {
			t.Errorf("confines(%+v, %+v) = %v", test.have, test.want, got)
		}
	}
}

func TestKeptSessionIsResumedWithoutTheQueue(t *testing.T) {
	bubble(t, idling, func(t *testing.T, r *rig) {
		first, _ := r.open(kept)
		first.Close()
		sleep(kept.KeepAlive - time.Second)
		second, _ := r.open(Options{Name: "job", KeepAlive: time.Second})
		expect(t, "browser", second.Hosted(), first.Hosted())
		r.expectTickets(1)
		sleep(idleTimeout - time.Second)
		second.Close()
		expectEnding(t, first.Hosted(), fault.EndKeepAlive, time.Second)
	})
}

func TestSessionThatWasNeverUsedIsNotKept(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		s := r.ask(kept).served()
		s.Close()
		expectEnding(t, s.Hosted(), fault.EndClientLeft, 0)
	})
}

func TestNameThatCannotBeResumedIsWaitedForBriefly(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		holder, _ := r.open(job)
		expect(t, "wait", r.ask(kept).refused(fault.NameInUse, "DELETE /sessions/job").took, nameGrace)
		returning := r.ask(kept).waits()
		holder.Close()
		if returning.served().Hosted() == holder.Hosted() {
			t.Error("the newcomer has the browser that was given up")
		}
		r.askWith(Request{Options: job, Page: "page", PageURL: "about:blank"}, nil).refused(fault.NameInUse, "browser level")
	})
}

func TestTakeoverThatAsksForStricterEgressIsRefused(t *testing.T) {
	for name, options := range map[string]Options{"at once": kept, "in turn": inTurn} {
		bubbles(t, name, Config{}, func(t *testing.T, r *rig) {
			options.Egress = pool.Egress{Deny: []string{"a.test"}}
			holder, _ := r.open(options)
			for _, stricter := range []pool.Egress{{PublicOnly: true}, {Deny: []string{"a.test", "b.test"}}} {
				asked := options
				asked.Egress = stricter
				r.ask(asked).refused(fault.NameInUse, "may reach addresses")
				r.receive("", asked).refused(fault.NameInUse, "may reach addresses")
			}
			expect(t, "the holder's ending", holder.Ending(), nil)
			holder.Close()
			expect(t, "the browser of one who asks no more", r.ask(options).served().Hosted(), holder.Hosted())
		})
	}
}

func TestTurnsAreTakenInOrderByAHundredWaitersAtMost(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		holder, _ := r.open(inTurn)
		browser := holder.Hosted()
		var waiters []*call
		for range 100 {
			waiters = append(waiters, r.ask(inTurn).waits())
		}
		r.ask(inTurn).refused(fault.QueueFull, "100 requests")
		waiters[0].givesUp()
		for _, next := range append(waiters[1:], r.ask(inTurn)) {
			next.waits()
			expect(t, "the holder's ending", holder.Ending(), nil)
			holder.Close()
			holder = next.served()
			expect(t, "browser", holder.Hosted(), browser)
		}
	})
}

func TestWaitForATurnIsBounded(t *testing.T) {
	bubble(t, Config{QueueTimeout: time.Second}, func(t *testing.T, r *rig) {
		r.open(inTurn)
		for _, c := range []*call{r.ask(inTurn), r.ask(inTurn)} {
			expect(t, "wait", c.refused(fault.QueueTimeout, "was in use").took, time.Second)
		}
	})
}

func TestWaiterForATurnStartsAfreshIfTheSessionEnds(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		holder, _ := r.open(inTurn)
		next := r.ask(inTurn).waits()
		leaseOf(holder).chrome.die()
		if s := next.served(); s.Hosted() == holder.Hosted() || s.Ending() != nil {
			t.Errorf("the waiter has the dead browser (ending: %v)", s.Ending())
		}
	})
}
