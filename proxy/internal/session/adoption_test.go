package session

import (
	"testing"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
)

func (r *rig) adopt(options Options, idle time.Duration) *Session {
	first := r.askWith(Request{Options: options, WebDriver: true}, nil).served()
	defer first.Close()
	adopted, err := first.Hosted().Adopt(first.Context(), idle)
	r.must(err)
	return adopted
}

func TestAnAdoptedSessionAlwaysHasAnIdleTimeout(t *testing.T) {
	for name, test := range map[string]struct{ servers, asked, want time.Duration }{
		"the server's":    {servers: 2 * abandonedAfter, want: 2 * abandonedAfter},
		"shortened":       {servers: time.Minute, asked: idleTimeout, want: idleTimeout},
		"not lengthened":  {servers: time.Minute, asked: time.Hour, want: time.Minute},
		"none":            {want: abandonedAfter},
		"only a client's": {asked: 2 * abandonedAfter, want: 2 * abandonedAfter},
	} {
		bubbles(t, name, Config{IdleTimeout: test.servers}, func(t *testing.T, r *rig) {
			s := r.adopt(job, test.asked)
			defer s.Close()
			sleep(test.want - time.Second)
			expectEnding(t, s, fault.EndIdle, time.Second)
		})
	}
}

func TestAnAdoptedHoldsIdleTimeoutIsNotTheNextHolders(t *testing.T) {
	bubble(t, idling, func(t *testing.T, r *rig) {
		r.adopt(kept, time.Second).Close()
		s, _ := r.open(kept)
		expectEnding(t, s, fault.EndIdle, idleTimeout)
	})
}

func TestAResumingClientsIdleTimeoutHoldsOnceItIsAdopted(t *testing.T) {
	bubble(t, idling, func(t *testing.T, r *rig) {
		first, _ := r.open(kept)
		first.Close()
		s := r.adopt(Options{Name: kept.Name, IdleTimeout: time.Second}, 0)
		expectEnding(t, s, fault.EndIdle, time.Second)
	})
}
