package session

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/disk"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/tenant"
)

// An endingCase brings about one ending of a session that has a connection and a keepAlive.
type endingCase struct {
	cfg   Config
	cause func(*rig, *Session, *Conn)
	after time.Duration
	kept  bool // the browser outlasts it
}

// byDoor is for an ending that only a door can notice.
func byDoor(why *fault.Ending) func(*rig, *Session, *Conn) {
	return func(_ *rig, s *Session, _ *Conn) { s.End(why) }
}

func byBrowser(err error) func(*rig, *Session, *Conn) {
	return func(_ *rig, s *Session, _ *Conn) { leaseOf(s).session.Stop(err) }
}

func byWaiting(*rig, *Session, *Conn) {}

var endingCases = map[*fault.Ending]endingCase{
	fault.EndClientLeft:      {kept: true, cause: func(_ *rig, s *Session, _ *Conn) { s.Close() }},
	fault.EndClientLost:      {kept: true, cause: byDoor(fault.EndClientLost)},
	fault.EndProtocolError:   {kept: true, cause: byDoor(fault.EndProtocolError)},
	fault.EndNodeLost:        {kept: true, cause: byDoor(fault.EndNodeLost)},
	fault.EndMessageTooLarge: {kept: true, cause: byDoor(EndingOf(cdp.ErrMessageTooLarge))},
	fault.EndTakenOver:       {kept: true, cause: func(r *rig, _ *Session, _ *Conn) { r.ask(job).served() }},
	fault.EndSlowClient: {kept: true, cfg: Config{MaxBuffered: 1}, cause: func(r *rig, _ *Session, conn *Conn) {
		r.must(conn.Send(r.t.Context(), []byte(`{"id":1,"method":"Browser.getVersion"}`)))
	}},
	fault.EndShutdown:      {cause: func(r *rig, _ *Session, _ *Conn) { r.Shutdown() }},
	fault.EndBrowserClosed: {cause: func(r *rig, _ *Session, conn *Conn) { r.command(conn, "Browser.close", "") }},
	fault.EndPageClosed:    {cause: byDoor(EndingOf(cdp.ErrPageClosed))},
	fault.EndKeepAlive:     {after: kept.KeepAlive, cause: func(_ *rig, s *Session, _ *Conn) { s.Close() }},
	fault.EndDeleted: {cause: func(r *rig, _ *Session, _ *Conn) {
		r.End(fault.EndDeleted, func(t *Terms) bool { return t.Name == "job" })
	}},
	fault.EndTenantRemoved: {cause: func(r *rig, _ *Session, _ *Conn) { r.must(r.tenants.Set([]tenant.Tenant{{Name: "other"}})) }},
	fault.EndIdle:          {cfg: Config{IdleTimeout: time.Second}, after: time.Second, cause: byWaiting, kept: true},
	fault.EndTimeout:       {cfg: Config{SessionTimeout: time.Second}, after: time.Second, cause: byWaiting},
	fault.EndMemoryLimit:   {cause: byBrowser(pool.ErrMemoryLimit)},
	fault.EndStorageFull:   {cause: byBrowser(disk.ErrFull)},
	fault.EndBrowserGone:   {cause: func(_ *rig, s *Session, _ *Conn) { leaseOf(s).chrome.die() }},
	fault.EndDriverGone:    {cause: byDoor(fault.EndDriverGone)},
	fault.EndInternal:      {cause: func(_ *rig, s *Session, _ *Conn) { _ = s.Guard().Do(func() { _ = panics() }) }},
	fault.EndLeaseLost:     {cause: func(r *rig, _ *Session, _ *Conn) { close(r.queue.grants.all()[0].lost) }},
}

func TestEachEndingReachesTheClientAndIsToldOnce(t *testing.T) {
	for _, want := range fault.Endings() {
		test, named := endingCases[want]
		if !named {
			t.Errorf("no test brings about %s; add it to endingCases", want.Reason)
			continue
		}
		bubbles(t, want.Reason, test.cfg, func(t *testing.T, r *rig) {
			s, conn := r.open(kept)
			test.cause(r, s, conn)
			if want != fault.EndKeepAlive { // whose client has left already
				expectEnding(t, s, want, test.after)
				if err := conn.Wait(t.Context()); !errors.Is(err, want) {
					t.Errorf("the connection ended with %v", err)
				}
			} else {
				expectEnding(t, s.Hosted(), want, test.after)
			}

			var told []string
			for _, e := range r.eventsOf(Ended) {
				told = append(told, e.Ending.Reason)
			}
			if test.kept {
				expectAll(t, "endings told", told)
				expect(t, "leases", r.pool.leases.Load(), 1)
			} else {
				expectAll(t, "endings told", told, want.Reason)
				r.expectSteps("browser taken, browser released, grant released")
			}
		})
	}
}

func TestEachEndingPassesBetweenASessionAndItsTwin(t *testing.T) {
	for _, why := range fault.Endings() {
		bubbles(t, why.Reason, Config{}, func(t *testing.T, r *rig) {
			r.queue.answers.add(grantOn("b"), grantOn("b"))
			fromHost, toHost := r.ask(job).served(), r.ask(Options{}).served()
			twins := r.relay.remotes.all()
			twins[0].end(why)
			expectEnding(t, fromHost, why, 0)
			if told := r.eventsOf(Ended); why == fault.EndNodeLost {
				expectAll(t, "what the lost host cannot tell", told, Event{Kind: Ended, Tenant: tenant.Default, Name: "job", Node: "b", Ending: why})
			} else {
				expectAll(t, "what the host tells itself", told)
			}
			toHost.End(why)
			expectEnding(t, twins[1], why, 0)
		})
	}
}

func TestMultiplexersErrorsHaveTheirEndings(t *testing.T) {
	for err, want := range map[error]*fault.Ending{
		cdp.ErrSlowClient: fault.EndSlowClient,
		cdp.ErrInternal:   fault.EndInternal,
		context.Canceled:  fault.EndInternal,
		fault.EndIdle:     fault.EndIdle,
	} {
		expect(t, err.Error(), EndingOf(fmt.Errorf("wrapped: %w", err)), want)
	}
}

func TestCrashIsExplainedToItsClientAndToObservers(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		s, conn := r.open(job)
		crash := new(pool.Crash)
		leaseOf(s).crash.Store(crash)
		leaseOf(s).chrome.die()
		if _, err := conn.Receive(t.Context()); !errors.Is(err, fault.EndBrowserGone) || !strings.Contains(err.Error(), "the fake died") {
			t.Errorf("the connection ended with %v", err)
		}
		expect(t, "crash", r.eventsOf(Ended)[0].Crash, crash)
	})
}

func TestFirstEndingIsKept(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		s := r.ask(job).served()
		s.End(fault.EndDeleted)
		s.Close()
		s.Close()
		expect(t, "the session's", s.Ending(), fault.EndDeleted)
		expectEnding(t, s.Hosted(), fault.EndDeleted, 0)
	})
}
