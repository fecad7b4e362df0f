package session

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/tenant"
)

func (r *rig) receive(grant string, options Options) *call {
	return r.begin(func(ctx context.Context) (*Session, error) {
		return r.Receive(ctx, Transfer{Request: Request{Options: options, Via: "gateway"}, Grant: grant, Patience: time.Second})
	})
}

// watch attaches to the session "job" on a node.
func (r *rig) watch(node string) *call {
	return r.begin(func(ctx context.Context) (*Session, error) {
		return r.Attach(ctx, Request{Options: job}, func(context.Context, Key) (fleet.Peer, error) { return fleet.Peer{Name: node}, nil })
	})
}

func TestTransferIsHostedOnItsGrantOrLeavesNothing(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		r.receive("expired", kept).refused(fault.NotReady, "could not claim")
		r.receive("", kept).refused(fault.NotFound, "job")
		r.pool.failures.add(errOdd)
		r.receive("valid", kept).refused(fault.NoBrowser, errOdd.Error())
		first := r.receive("valid", kept).served()
		expect(t, "the resumed session", r.receive("", kept).served().Hosted(), first.Hosted())
	})
}

func TestOnlookerNeitherQueuesNorDisturbsTheHolder(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		r.watch("here").refused(fault.NotFound, "job")
		holder, _ := r.open(job)
		r.watch("here").served().Close()
		r.watch("b").served()
		r.relay.remotes.all()[0].end(fault.EndNodeLost)
		expect(t, "endings", len(r.eventsOf(Ended)), 0)
		r.expectTickets(1)

		onlooker := r.watch("here").served()
		holder.End(fault.EndDeleted)
		expectEnding(t, onlooker, fault.EndDeleted, 0)
	})
}

func TestObserversHearOfASessionFromArrivalToEnd(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		resume := r.queue.Pause("not yet")
		c := r.ask(job)
		sleep(time.Second)
		resume()
		s := c.served()
		r.NoteRefusal("ci", "queue_full")
		sleep(time.Minute)
		s.Close()
		expectAll(t, "events", r.events.all(),
			Event{Kind: Arrived, Tenant: tenant.Default},
			Event{Kind: Started, Tenant: tenant.Default, Took: time.Second, Hosted: s.Hosted()},
			Event{Kind: Served, Tenant: tenant.Default, Took: time.Second},
			Event{Kind: Opened, Tenant: tenant.Default, Session: s},
			Event{Kind: Refused, Tenant: "ci", Reason: "queue_full"},
			Event{Kind: Ended, Tenant: tenant.Default, Took: time.Minute, Name: "job", Node: "here", Ending: fault.EndClientLeft})
	})
}

func TestRemovedTenantLosesAllItsSessionsAndNobodyElseAny(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		stays := tenant.Tenant{Name: "stays", Token: "a"}
		r.must(r.tenants.Set([]tenant.Tenant{stays, {Name: tenant.Default, Token: "b"}}))
		left, _ := r.open(kept)
		left.Close()
		r.queue.answers.add(grantOn("b"))
		relayed, waiter, other := r.ask(Options{}).served(), r.ask(Options{}).waits(), r.ask(Options{Tenant: "stays"}).waits()

		r.must(r.tenants.Set([]tenant.Tenant{stays}))
		expectEnding(t, left.Hosted(), fault.EndTenantRemoved, 0)
		expectEnding(t, relayed, fault.EndTenantRemoved, 0)
		waiter.refused(fault.SessionEnded, "tenant was removed")
		r.ask(job).refused(fault.Unauthorized, "no tenant")
		expect(t, "the other's ending", other.served().Ending(), nil)
	})
}

func TestTenantRemovedDuringTheChecksGetsNoSession(t *testing.T) {
	bubble(t, Config{}, func(_ *testing.T, r *rig) {
		r.Add(Feature{Check: func(*Terms) error { return r.tenants.Set([]tenant.Tenant{{Name: "other"}}) }})
		r.ask(job).refused(fault.SessionEnded, "tenant was removed")
	})
}

func TestFeaturesCommandKnowsItsCaller(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		var totals Slot[int]
		AddCommand(r.Core, "add", func(_ context.Context, h *Hosted, from *cdp.Conn, params struct{ N int }) (any, error) {
			*totals.Of(h) += params.N
			return map[string]int{h.SessionOf(from).Name: *totals.Of(h)}, nil
		})
		for range 2 {
			s, conn := r.open(job)
			for _, step := range [][3]string{
				{"add", `{"N":2}`, `{"job":2}`}, {"add", `{"N":3}`, `{"job":5}`}, {"add", `{"N":"x"}`, "invalid parameters"}, {"other", "", "wasn't found"},
			} {
				if reply := r.command(conn, "Browserpool."+step[0], step[1]); !strings.Contains(reply, step[2]) {
					t.Errorf("got %s, want %s in it", reply, step[2])
				}
			}
			s.Close()
		}
	})
}

func TestWaitForAFurtherPageIsBoundedAndCounted(t *testing.T) {
	bubble(t, Config{NewPageTimeout: time.Second}, func(t *testing.T, r *rig) {
		_, conn := r.open(Options{NoInitialPage: true})
		began := time.Now()
		for _, want := range []string{"targetId", "targetId", "--max-pages"} {
			if reply := r.command(conn, "Target.createTarget", `{"url":"about:blank"}`); !strings.Contains(reply, want) {
				t.Errorf("got %s, want %s in it", reply, want)
			}
		}
		expect(t, "wait", time.Since(began), time.Second)
		expectAll(t, "refusals", r.eventsOf(Refused), Event{Kind: Refused, Tenant: tenant.Default, Reason: refusedPage})
	})
}
