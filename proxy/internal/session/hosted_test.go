package session

import (
	"context"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/pool"
)

const wholeLife = "a enters, b enters, browser taken, a starts, b starts, b stops, a stops, browser released, b released, a released, grant released"

// addFeatures adds a and b, whose steps are in the journal, and two that do nothing.
func (r *rig) addFeatures() {
	r.Add(Feature{})
	r.Add(Feature{Enter: func(context.Context, *Hosted, *pool.Request) (Part, error) { return Part{}, nil }})
	for _, name := range []string{"a", "b"} {
		r.Add(Feature{Enter: func(context.Context, *Hosted, *pool.Request) (Part, error) {
			return Part{
				Start:   func(context.Context) error { return r.journal.step(name + " starts") },
				Stop:    func() { _ = r.journal.step(name + " stops") },
				Release: func() { _ = r.journal.step(name + " released") },
			}, r.journal.step(name + " enters")
		}})
	}
}

func (r *rig) expectSteps(want string) {
	r.t.Helper()
	expect(r.t, "steps", strings.Join(r.journal.all(), ", "), want)
}

func panics() error { panic("a mistake") }

func TestFeaturesEnterInOrderAndLeaveInReverse(t *testing.T) {
	bubble(t, Config{}, func(_ *testing.T, r *rig) {
		r.addFeatures()
		s := r.ask(job).served()
		r.expectSteps("a enters, b enters, browser taken, a starts, b starts")
		s.Close()
		r.expectSteps(wholeLife)
	})
}

func TestFailedStartUndoesExactlyWhatWasDone(t *testing.T) {
	for step, want := range map[string]string{
		"a enters":      "a enters, grant released",
		"b enters":      "a enters, b enters, a released, grant released",
		"browser taken": "a enters, b enters, browser taken, b released, a released, grant released",
		"a starts":      "a enters, b enters, browser taken, a starts, browser released, b released, a released, grant released",
		"b starts":      "a enters, b enters, browser taken, a starts, b starts, a stops, browser released, b released, a released, grant released",
	} {
		for code, fail := range map[fault.Code]func() error{fault.NoBrowser: func() error { return NoBrowser(errOdd) }, fault.Internal: panics} {
			bubbles(t, step+"/"+code.Name, Config{}, func(t *testing.T, r *rig) {
				r.addFeatures()
				r.journal.faulty, r.journal.fail = step, fail
				r.ask(kept).refused(code, "")
				r.expectSteps(want)
				expect(t, "endings", len(r.eventsOf(Ended)), 0)
			})
		}
	}
}

func TestPanicInOneUndoDoesNotStopTheRest(t *testing.T) {
	for _, step := range []string{"b stops", "a stops", "browser released", "b released", "a released"} {
		bubbles(t, step, Config{}, func(_ *testing.T, r *rig) {
			r.addFeatures()
			r.journal.faulty, r.journal.fail = step, panics
			r.ask(job).served().Close()
			r.expectSteps(wholeLife)
			r.expectLogged(1, "panic contained")
		})
	}
}

func TestPanicAfterTheBrowserIsTakenGivesAllBack(t *testing.T) {
	bubbles(t, "in the first step", Config{}, func(_ *testing.T, r *rig) {
		r.addFeatures()
		r.askWith(Request{Options: kept}, func(s *Session) error { _ = connects(s); return panics() }).refused(fault.Internal, "")
		r.expectSteps(wholeLife)
	})
}

func TestPanicInAnObserverCostsNoSession(t *testing.T) {
	bubble(t, Config{}, func(_ *testing.T, r *rig) {
		r.addFeatures()
		r.Observe(func(Event) { _ = panics() })
		r.ask(job).served().Close()
		r.expectSteps(wholeLife)
		r.expectLogged(5, "panic contained")
	})
}

func TestNothingIsLaunchedForAClientWhoLeftWhileFeaturesEntered(t *testing.T) {
	bubble(t, Config{}, func(_ *testing.T, r *rig) {
		r.addFeatures()
		r.Add(Feature{Enter: func(ctx context.Context, _ *Hosted, _ *pool.Request) (Part, error) { <-ctx.Done(); return Part{}, nil }})
		r.ask(job).waits().givesUp()
		r.expectSteps("a enters, b enters, b released, a released, grant released")
	})
}

func TestPartsStartBeforeAPageLevelClientsPageOpens(t *testing.T) {
	for name, crashes := range map[string]bool{"and it opens": false, "and Chrome dies": true} {
		bubbles(t, name, Config{}, func(t *testing.T, r *rig) {
			r.addFeatures()
			r.Add(Feature{Enter: func(_ context.Context, h *Hosted, _ *pool.Request) (Part, error) {
				return Part{Start: func(context.Context) error {
					expect(t, "pages at the start", h.Lease.Session().Pages(), 0)
					if crashes {
						h.Lease.(*fakeLease).chrome.die()
					}
					return nil
				}}, nil
			}})
			if c := r.askWith(Request{Page: "page", PageURL: "about:blank"}, nil); crashes {
				c.refused(fault.NoBrowser, "")
			} else {
				expect(t, "pages", leaseOf(c.served()).session.Pages(), 1)
				c.session.Close()
			}
			r.expectSteps(wholeLife)
		})
	}
}
