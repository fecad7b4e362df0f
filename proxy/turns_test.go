package proxy

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/browserpool/browserpool/pool"
)

func TestTurnsWaitWithinLimits(t *testing.T) {
	n := startNode(t, Config{MaxKeepAlive: time.Hour, QueueTimeout: time.Second})
	n.SetResident(func(context.Context, *Session) Resident {
		calls := 0
		return func(context.Context, *Session, json.RawMessage) (any, error) { calls++; return calls, nil }
	})
	take := func(want int) *Turn {
		t.Helper()
		turn, err := n.TakeTurn(t.Context(), Options{Name: "shared"})
		n.must(err)
		t.Cleanup(turn.Close)
		var calls int
		if n.must(turn.Call(t.Context(), nil, &calls)); calls != want {
			t.Fatalf("the resident has had %d calls, want %d", calls, want)
		}
		return turn
	}

	first := take(1)
	if _, err := n.TakeTurn(t.Context(), Options{Name: "shared"}); codeOf(err) != "queue_timeout" {
		t.Errorf("a second turn during the first: %v", err)
	}
	waiting := &n.sessions.find(sessionKey{DefaultTenant, "shared"}).turns.waiting
	waiting.Add(maxTurnWaiters)
	if _, err := n.TakeTurn(t.Context(), Options{Name: "shared"}); codeOf(err) != "queue_full" {
		t.Errorf("one waiter too many: %v", err)
	}
	waiting.Add(-maxTurnWaiters)
	first.Close()

	take(2).End(t.Context())
	take(1)
}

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
