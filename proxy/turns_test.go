package proxy

import (
	"context"
	"encoding/json"
	"testing"
	"time"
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
	first.Close()

	take(2).End(t.Context())
	take(1)
}
