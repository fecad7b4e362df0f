package session

import (
	"context"
	"errors"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/tenant"
)

var errNodeDown = fleet.Unreachable("node b is down")

func connects(s *Session) error {
	_, err := s.Connect(s.Context())
	return err
}

// expectTickets checks how often one client queued, and that it was always in the same place.
func (r *rig) expectTickets(want int) {
	r.t.Helper()
	places := r.queue.places.all()
	expect(r.t, "tickets", len(places), want)
	expect(r.t, "places", len(slices.Compact(places)), 1)
}

func TestWaitersAreServedInOrderAndMayGiveUp(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		running := r.ask(Options{}).served()
		first, leaver, second := r.ask(Options{}).waits(), r.ask(Options{}).waits(), r.ask(Options{}).waits()
		r.ask(Options{}).refused(fault.QueueFull, "--max-queue")
		leaver.givesUp()
		expect(t, "waiters", len(r.Waiters()), 2)
		running.Close()
		second.waits()
		first.served().Close()
		second.served()
	})
}

func TestTicketCarriesTheSessionsTerms(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		queue := new(2)
		r.must(r.tenants.Set([]tenant.Tenant{{Name: "ci", MaxSessions: 4, MaxPages: 5, MaxQueue: queue}}))
		r.ask(Options{Tenant: "ci", Name: "job", KeepAlive: time.Second, Pages: 2, Mode: cdp.Exclusive}).served()
		expectAll(t, "tickets", r.queue.tickets.all(), limiter.Ticket{
			Tenant: "ci", Name: "job", Resumable: true, Kind: "exclusive", NewKind: true, Pages: 2, MaxSessions: 4, MaxPages: 5, MaxQueue: queue,
		})
	})
}

func TestGrantForAnotherNodeIsRelayedThere(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		r.queue.answers.add(grantOn("b"))
		s := r.ask(job).served()
		expect(t, "node", s.Node(), fleet.Peer{Name: "b", Address: "http://b"})
		expect(t, "hosted", s.Hosted(), nil)
		expect(t, "relayed", r.Relayed(), 1)
		expectAll(t, "relays", r.relay.calls.all(), "node b at http://b: grant for b")
	})
}

func TestNameOnAnotherNodeIsResumedThereWithNoGrant(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		r.queue.answers.add(nameOn("b"))
		r.ask(kept).served()
		expectAll(t, "relays", r.relay.calls.all(), "node b at http://b: ")
	})
}

func TestClientQueuesAgainInItsPlaceIfAnotherHostCouldDoBetter(t *testing.T) {
	for name, test := range map[string]struct {
		answer   answer
		failure  error
		pause    time.Duration
		failures float64
	}{
		"unreachable":        {grantOn("b"), errNodeDown, 0, 1},
		"not ready":          {grantOn("b"), fault.NotReady.Errorf("no Redis"), 0, 1},
		"draining":           {grantOn("b"), ErrDraining, 0, 0},
		"no browser":         {grantOn("b"), NoBrowser(errOdd), 0, 0},
		"not now":            {grantOn("b"), fault.NotNow.Errorf("reserved"), retryPause, 0},
		"name on dead node":  {nameOn("b"), errNodeDown, retryPause, 1},
		"name has just gone": {nameOn("b"), NotFound(Key{}), retryPause, 0},
	} {
		bubbles(t, name, Config{}, func(t *testing.T, r *rig) {
			r.queue.answers.add(test.answer)
			r.relay.failures.add(test.failure)
			c := r.ask(job)
			expect(t, "node", c.served().Node().Name, "here")
			expect(t, "wait", c.took, test.pause)
			expect(t, "relay failures", testutil.ToFloat64(r.metrics.relayFailures), test.failures)
			r.expectTickets(2)
		})
	}
}

func TestHostsRefusalIsFinalIfNoOtherCouldDoBetter(t *testing.T) {
	for name, test := range map[string]struct {
		answer answer
		code   fault.Code
	}{
		"forbidden":               {grantOn("b"), fault.ForbiddenOption},
		"name in use":             {nameOn("b"), fault.NameInUse},
		"resumed, and no browser": {nameOn("b"), fault.NoBrowser},
	} {
		bubbles(t, name, Config{}, func(_ *testing.T, r *rig) {
			r.queue.answers.add(test.answer)
			r.relay.failures.add(test.code.Errorf("the host's words"))
			r.ask(job).refused(test.code, "the host's words")
			r.expectTickets(1)
		})
	}
}

func TestSessionIsGivenUpAfterThreeChromesFail(t *testing.T) {
	bubble(t, Config{}, func(_ *testing.T, r *rig) {
		r.queue.answers.add(grantOn("a"), grantOn("b"), grantOn("c"))
		r.relay.failures.add(NoBrowser(errOdd), NoBrowser(errOdd), NoBrowser(errors.New("the third")))
		r.ask(job).refused(fault.NoBrowser, "the third")
		r.expectTickets(3)
	})
}

func TestSameRelayFailureIsLoggedOnce(t *testing.T) {
	bubble(t, Config{}, func(_ *testing.T, r *rig) {
		r.queue.answers.add(grantOn("b"), grantOn("b"), grantOn("c"))
		r.relay.failures.add(errNodeDown, errNodeDown, fleet.Unreachable("node c is down"))
		r.ask(job).served()
		r.expectLogged(2, "relay failed")
	})
}

func TestNodeThatFailsDuringTheFirstStepIsAbandoned(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		r.queue.answers.add(grantOn("b"))
		expect(t, "node", r.askWith(Request{}, connects).served().Node().Name, "here")
		expect(t, "the link's end", context.Cause(r.relay.remotes.all()[0].ctx), errAbandoned)
		r.expectTickets(2)
	})
}

func TestFirstStepThatFailsHereIsNotTriedAgain(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		r.askWith(Request{Options: kept}, func(*Session) error { return fault.NotReady.Errorf("not yet") }).refused(fault.NotReady, "not yet")
		expect(t, "sessions kept", len(r.Hosted()), 0)
		r.expectTickets(1)
	})
}

func TestPoolsFailureIsWordedAndNotTriedAgainHere(t *testing.T) {
	for failure, code := range map[error]fault.Code{
		errOdd:                   fault.NoBrowser,
		pool.ErrEgressRefused:    fault.ForbiddenOption,
		pool.ErrNeedsLocalChrome: fault.BadOption,
	} {
		bubbles(t, code.Name, Config{}, func(_ *testing.T, r *rig) {
			r.pool.failures.add(failure)
			r.ask(job).refused(code, failure.Error())
			r.expectTickets(1)
		})
	}
}

func TestFeatureCanSendASessionBackToTheQueue(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		r.Add(Feature{Enter: func(context.Context, *Hosted, *pool.Request) (Part, error) {
			return Part{Explain: func(error) error { return fault.NotNow.Errorf("reserved") }}, nil
		}})
		r.pool.failures.add(pool.ErrProfileReserved, pool.ErrProfileReserved)
		first, second := r.ask(job).waits(), r.ask(Options{})
		first.served()
		expect(t, "wait", first.took, 2*retryPause)
		second.waits()
	})
}

func TestWaitForABrowserIsBounded(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		r.pool.slow = time.Hour
		r.ask(job).waits().givesUp()
		expect(t, "wait", r.ask(job).refused(fault.NoBrowser, "deadline").took, BrowserTimeout)
	})
}

func TestExclusiveSessionNeedsAHostThatLaunches(t *testing.T) {
	for name, prepare := range map[string]func(*rig){
		"the limiter knows": func(r *rig) { r.queue.answers.add(answer{err: limiter.ErrNoHost}) },
		"the pool knows":    func(r *rig) { r.pool.upstream = true },
	} {
		bubbles(t, name, Config{}, func(t *testing.T, r *rig) {
			prepare(r)
			r.ask(Options{Mode: cdp.Exclusive}).refused(fault.BadOption, "mode=exclusive")
			prepare(r)
			expect(t, "the mode of one that would rather be alone", leaseOf(r.ask(Options{Alone: true}).served()).Mode(), cdp.Shared)
		})
	}
}

// pin has every session pinned to what the result holds: a node's name, or an error.
func (r *rig) pin(node string) *atomic.Pointer[answer] {
	var pin atomic.Pointer[answer]
	pin.Store(&answer{node: node})
	r.Add(Feature{Check: func(t *Terms) error {
		if t.Profile != "" {
			t.Pin = func(context.Context) (string, error) { now := pin.Load(); return now.node, now.err }
		}
		return nil
	}})
	return &pin
}

func TestWaiterFollowsItsPinAndKeepsItsPlace(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		pin := r.pin("")
		running := r.ask(Options{}).served()
		pinned, later := r.ask(Options{Profile: "shop"}), r.ask(Options{})
		sleep(3 * pinPoll)
		pin.Store(&answer{node: "here"})
		sleep(pinPoll)
		var pins []string
		for _, ticket := range r.queue.tickets.all() {
			if ticket.Profile == "shop" {
				pins = append(pins, ticket.Node)
			}
		}
		expectAll(t, "pins", pins, "", "here")
		running.Close()
		later.waits()
		pinned.served()
	})
}

func TestWaiterIsRefusedWhenItsPinFails(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		pin := r.pin("elsewhere")
		r.ask(Options{Profile: "shop"}).waits().givesUp()
		c := r.ask(Options{Profile: "shop"}).waits()
		pin.Store(&answer{err: fault.ProfileUnavailable.Errorf("its node is down")})
		expect(t, "wait", c.refused(fault.ProfileUnavailable, "its node is down").took, pinPoll)
	})
}

func TestPanicInAPinCostsOnlyItsWaiter(t *testing.T) {
	bubble(t, Config{}, func(_ *testing.T, r *rig) {
		pin := r.pin("elsewhere")
		c := r.ask(Options{Profile: "shop"}).waits()
		pin.Store(nil)
		c.refused(fault.Internal, "")
		r.expectLogged(1, "panic contained")
		r.ask(job).served()
	})
}
