package session

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/proxy/internal/tenant"
)

func TestAnEndingBeforeTheStartSaysWhetherToRetry(t *testing.T) {
	for why, want := range map[*fault.Ending]fault.Code{
		fault.EndLeaseLost:   fault.NotReady,
		fault.EndNodeLost:    fault.NotReady,
		fault.EndShutdown:    fault.Draining,
		fault.EndBrowserGone: fault.NoBrowser,
		fault.EndMemoryLimit: fault.MemoryLimit,
		fault.EndInternal:    fault.Internal,
		fault.EndDeleted:     fault.SessionEnded,
	} {
		bubbles(t, why.Reason, Config{}, func(_ *testing.T, r *rig) {
			r.askWith(Request{}, func(s *Session) error { s.Hosted().End(why); return errOdd }).refused(want, "")
			r.ask(Options{}).served()
			waiter := r.ask(job).waits()
			r.Waiters()[0].End(why)
			waiter.refused(want, "")
			r.expectLogged(0, "session failed")
		})
	}
}

func TestQueuesErrorIsWorded(t *testing.T) {
	for err, want := range map[error]fault.Code{
		limiter.ErrQueueFull:    fault.QueueFull,
		limiter.ErrTooManyPages: fault.TooManyPages,
		limiter.ErrNoHost:       fault.BadOption,
		limiter.ErrClosed:       fault.Draining,
		errOdd:                  fault.NotReady,
	} {
		bubbles(t, want.Name, Config{}, func(_ *testing.T, r *rig) {
			r.queue.answers.add(answer{err: fmt.Errorf("wrapped: %w", err)})
			r.ask(Options{Mode: cdp.Dedicated}).refused(want, "")
		})
	}
}

func TestQueueTimeoutSaysWhatToChange(t *testing.T) {
	const timeout = 250 * time.Millisecond
	for want, ask := range map[string]func(*rig) *call{
		"(--capacity, --max-sessions, --max-pages)": func(r *rig) *call { return r.ask(job) },
		"--max-dedicated":                      func(r *rig) *call { return r.ask(Options{Mode: cdp.Dedicated}) },
		`the profile "shop" did not come free`: func(r *rig) *call { return r.ask(Options{Profile: "shop"}) },
		"the tenant's max-sessions, the tenant's max-pages": func(r *rig) *call {
			r.must(r.tenants.Set([]tenant.Tenant{{Name: tenant.Default, MaxSessions: 1, MaxPages: 1}}))
			return r.ask(job)
		},
		"reserved-sessions keep 2": func(r *rig) *call {
			r.queue.owed = 2
			return r.ask(job)
		},
		"the disk is full": func(r *rig) *call {
			r.queue.Pause("the disk is full")
			return r.ask(job)
		},
		"(node b is down); retry later, or check that node's --advertise": func(r *rig) *call {
			r.queue.answers.add(slices.Repeat([]answer{nameOn("b")}, 3)...)
			r.relay.failures.add(errNodeDown, errNodeDown, errNodeDown)
			return r.ask(job)
		},
	} {
		bubbles(t, want, Config{QueueTimeout: timeout}, func(t *testing.T, r *rig) {
			r.ask(Options{}).served()
			expect(t, "wait", ask(r).refused(fault.QueueTimeout, want).took, timeout)
		})
	}
}

func TestUnknownErrorIsInternalAndLogged(t *testing.T) {
	bubbles(t, "in the first step", Config{}, func(t *testing.T, r *rig) {
		c := r.askWith(Request{}, func(*Session) error { return errOdd }).refused(fault.Internal, "")
		expect(t, "refusal", c.err, error(ErrInternal))
		r.expectLogged(1, errOdd.Error())
	})
	bubbles(t, "in a relay", Config{}, func(_ *testing.T, r *rig) {
		r.queue.answers.add(grantOn("b"))
		r.relay.failures.add(errOdd)
		r.ask(job).refused(fault.Internal, "")
		r.expectLogged(1, errOdd.Error())
	})
	bubbles(t, "in the browser", Config{}, func(t *testing.T, r *rig) {
		s := r.ask(job).served()
		leaseOf(s).session.Stop(errOdd)
		expectEnding(t, s, fault.EndInternal, 0)
		r.expectLogged(1, errOdd.Error())
	})
}
