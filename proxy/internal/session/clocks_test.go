package session

import (
	"testing"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/tenant"
)

const idleTimeout = 10 * time.Second

var idling = Config{IdleTimeout: idleTimeout}

func TestIdleClockRunsFromTheLastReply(t *testing.T) {
	for name, lag := range map[string]time.Duration{"prompt": 0, "late": 3 * idleTimeout} {
		bubbles(t, name, idling, func(t *testing.T, r *rig) {
			s, conn := r.open(job)
			sleep(idleTimeout - time.Second)
			leaseOf(s).chrome.lag.Store(int64(lag))
			r.command(conn, "Browser.getVersion", "")
			expectEnding(t, s, fault.EndIdle, idleTimeout)
		})
	}
}

func TestIdleStickySessionIsKeptForItsClientsReturn(t *testing.T) {
	bubble(t, idling, func(t *testing.T, r *rig) {
		first, _ := r.open(kept)
		expectEnding(t, first, fault.EndIdle, idleTimeout)
		sleep(kept.KeepAlive - time.Second)

		second, _ := r.open(Options{Name: kept.Name, IdleTimeout: time.Second})
		expect(t, "the resumed session", second.Hosted(), first.Hosted())
		expectEnding(t, second, fault.EndIdle, time.Second)
		expectEnding(t, first.Hosted(), fault.EndKeepAlive, kept.KeepAlive)
	})
}

func TestIdleTimeoutOfASessionsOwnIsWithinItsTenantsCeiling(t *testing.T) {
	const minute = time.Minute
	server := Config{IdleTimeout: 5 * minute, MaxIdleTimeout: 60 * minute}
	for name, test := range map[string]struct {
		cfg         Config
		owner       tenant.Tenant
		asked, want time.Duration
	}{
		"none asked for":            {cfg: server, want: 5 * minute},
		"lower":                     {cfg: server, asked: minute, want: minute},
		"higher":                    {cfg: server, asked: 30 * minute, want: 30 * minute},
		"past the server's ceiling": {cfg: server, asked: 90 * minute, want: 60 * minute},
		"with no ceiling set":       {cfg: Config{IdleTimeout: 5 * minute}, asked: 30 * minute, want: 5 * minute},
		"where nobody is idle":      {asked: 90 * minute, want: 90 * minute},
		"past the tenant's timeout": {cfg: server, owner: tenant.Tenant{IdleTimeout: new(minute)}, asked: 30 * minute, want: minute},
		"past the tenant's ceiling": {cfg: server, owner: tenant.Tenant{IdleTimeout: new(minute), MaxIdleTimeout: new(90 * minute)}, asked: 120 * minute, want: 90 * minute},
	} {
		expect(t, name, (&Core{cfg: test.cfg}).idleTimeoutFor(test.owner, test.asked), test.want)
	}
}

func TestOnlookerDoesNotKeepASessionFromIdling(t *testing.T) {
	bubble(t, idling, func(t *testing.T, r *rig) {
		s, _ := r.open(job)
		sleep(idleTimeout - time.Second)
		r.command(r.connect(r.watch("here").served()), "Browser.getVersion", "")
		expectEnding(t, s, fault.EndIdle, time.Second)
	})
}

func TestBusyAndKeepStopTheIdleClockUntilTheLastIsDone(t *testing.T) {
	for name, hold := range map[string]func(*Hosted) func(){"Busy": (*Hosted).Busy, "Keep": (*Hosted).Keep} {
		bubbles(t, name, idling, func(t *testing.T, r *rig) {
			s, _ := r.open(job)
			for _, done := range []func(){hold(s.Hosted()), hold(s.Hosted())} {
				sleep(3*idleTimeout + time.Second)
				done()
			}
			expectEnding(t, s, fault.EndIdle, idleTimeout)
		})
	}
}

func TestOnlyKeepStopsTheWaitForAClientsReturn(t *testing.T) {
	bubble(t, idling, func(t *testing.T, r *rig) {
		s, _ := r.open(kept)
		defer s.Hosted().Busy()()
		done := s.Hosted().Keep()
		s.Close()
		sleep(2 * kept.KeepAlive)
		done()
		expectEnding(t, s.Hosted(), fault.EndKeepAlive, kept.KeepAlive)
	})
}

func TestNothingStopsTheSessionsTimeout(t *testing.T) {
	bubble(t, Config{SessionTimeout: time.Hour}, func(t *testing.T, r *rig) {
		s, _ := r.open(Options{Name: "job", KeepAlive: time.Minute, Timeout: time.Minute})
		defer s.Hosted().Keep()()
		sleep(time.Second)
		expectEnding(t, r.ask(job).served(), fault.EndTimeout, time.Minute-time.Second)
	})
}

func TestKeepAliveIsWithinTheServersLimitAndIsNotIdleness(t *testing.T) {
	for name, test := range map[string]struct{ asked, given, want time.Duration }{
		"asked for":        {asked: time.Hour, want: longestKeep},
		"from a feature":   {given: time.Hour, want: longestKeep},
		"the client's own": {asked: time.Minute, given: time.Second, want: time.Minute},
	} {
		bubbles(t, name, idling, func(t *testing.T, r *rig) {
			s, _ := r.open(Options{Name: "job", KeepAlive: test.asked})
			s.Hosted().KeepAliveFor(test.given)
			s.Close()
			expect(t, "kept for", time.Until(s.Hosted().State().KeptUntil), test.want)
			expectEnding(t, s.Hosted(), fault.EndKeepAlive, test.want)
		})
	}
}
