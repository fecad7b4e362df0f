package session

import (
	"context"
	"testing"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
)

var draining = Config{DrainTimeout: 20 * time.Second}

// drain returns a call that is served, with no session, when Drain returns.
func (r *rig) drain() *call {
	return r.begin(func(ctx context.Context) (*Session, error) { r.Drain(ctx); return nil, nil })
}

func TestDrainTurnsAwayAllButThoseWhoseSessionIsHere(t *testing.T) {
	bubble(t, draining, func(t *testing.T, r *rig) {
		r.open(kept)
		waiter := r.ask(Options{}).waits()
		drain := r.drain().waits()
		expect(t, "wait, with no other host", waiter.refused(fault.Draining, "").took, 0)
		r.ask(Options{}).refused(fault.Draining, "")
		r.receive("valid", Options{}).refused(fault.Draining, "")
		expect(t, "the node is ready", r.queue.Ready() == nil, false)

		resumed := r.ask(kept).served()
		sleep(time.Second)
		resumed.End(fault.EndDeleted)
		drain.served()
		expect(t, "drain", drain.took, time.Second)
	})
}

func TestDrainIsBoundedAndEndsNoSession(t *testing.T) {
	bubble(t, draining, func(t *testing.T, r *rig) {
		s, _ := r.open(job)
		hurried, patient := r.drain().waits(), r.drain()
		hurried.leave()
		hurried.served()
		patient.served()
		expect(t, "a drain that is cut short", hurried.took, 0)
		expect(t, "a whole drain", patient.took, draining.DrainTimeout)
		expect(t, "ending", s.Ending(), nil)
	})
}

func TestWaitersKeepTheirPlacesForPartOfADrainIfOthersCanHost(t *testing.T) {
	for timeout, want := range map[time.Duration]time.Duration{20 * time.Second: 5 * time.Second, time.Hour: maxHandover} {
		bubbles(t, timeout.String(), Config{DrainTimeout: timeout}, func(t *testing.T, r *rig) {
			r.queue.others.Store(true)
			r.open(job)
			waiter := r.ask(Options{})
			r.drain()
			expect(t, "wait", waiter.refused(fault.Draining, "").took, want)
		})
	}
}

func TestWaiterServedDuringADrainGetsTheWholeTimeout(t *testing.T) {
	bubble(t, draining, func(t *testing.T, r *rig) {
		r.queue.others.Store(true)
		r.queue.answers.add(nameOn("b"), grantOn("b"))
		r.relay.failures.add(NotFound(Key{}))
		waiter, drain := r.ask(job).waits(), r.drain()
		waiter.served()
		drain.served()
		expect(t, "drain", drain.took, retryPause+draining.DrainTimeout)
	})
}

func TestShutdownEndsEveryKindOfSession(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		left, _ := r.open(kept)
		left.Close()
		r.queue.answers.add(grantOn("b"))
		relayed, waiter := r.ask(Options{}).served(), r.ask(Options{}).waits()
		r.Shutdown()
		expect(t, "leases", r.pool.leases.Load(), 0)
		expectEnding(t, left.Hosted(), fault.EndShutdown, 0)
		expectEnding(t, relayed, fault.EndShutdown, 0)
		waiter.refused(fault.Draining, "")
	})
}

func TestNodeWhoseChromeWillNotStartStandsAsideWhileOthersCanHost(t *testing.T) {
	for name, change := range map[string]func(*rig){
		"until it starts":     func(r *rig) { r.pool.broken.Store(nil) },
		"until the others go": func(r *rig) { r.queue.others.Store(false) },
	} {
		bubbles(t, name, Config{}, func(t *testing.T, r *rig) {
			r.pool.broken.Store(&errOdd)
			r.pool.failures.add(errOdd, errOdd)
			r.ask(job).refused(fault.NoBrowser, "")
			r.must(r.queue.Ready())

			r.queue.others.Store(true)
			c := r.ask(job)
			sleep(5 * asidePoll)
			c.waits()
			r.expectLogged(1, "this node cannot start sessions")
			change(r)
			c.served()
			expect(t, "wait", c.took, 6*asidePoll)
		})
	}
}
