package session

import (
	"testing"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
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
