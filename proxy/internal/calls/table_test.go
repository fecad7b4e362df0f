package calls

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

var errStopped = errors.New("stopped")

func beginsCancelled(calls *table, called name) bool {
	ctx, end := calls.begin(context.Background(), called, errStopped)
	defer end()
	return errors.Is(context.Cause(ctx), errStopped)
}

// cancels reports whether the call was there.
func cancels(calls *table, called name) bool {
	return calls.cancel(context.Background(), called.tenant, called.digest) == nil
}

func TestCallsThatAreSlowToEndShareOneWait(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls table
		_, endFirst := calls.begin(t.Context(), name{"a", "1"}, errStopped)
		defer endFirst()
		second, endSecond := calls.begin(t.Context(), name{"a", "2"}, errStopped)
		defer endSecond()
		began := time.Now()
		time.AfterFunc(time.Millisecond, func() {
			if second.Err() == nil {
				t.Error("the second runs on while the first ends")
			}
		})
		if missing := calls.cancel(t.Context(), "a", "1", "3", "2"); !slices.Equal(missing, []string{"3"}) || time.Since(began) != stopWait {
			t.Errorf("after %s, %q are missing", time.Since(began), missing)
		}
	})
}

func TestCancelStopsOnlyItsCallAndWaitsForIt(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls table
		mine, end := calls.begin(t.Context(), nameOf("a", "1"), errStopped)
		for _, other := range []name{nameOf("b", "1"), nameOf("a", "2")} {
			if cancels(&calls, other) || mine.Err() != nil {
				t.Fatalf("the cancel of %v stopped it", other)
			}
		}
		began := time.Now()
		time.AfterFunc(time.Second, end)
		if !cancels(&calls, nameOf("a", "1")) || !errors.Is(context.Cause(mine), errStopped) || time.Since(began) != time.Second {
			t.Errorf("after %s the call's cause is %v", time.Since(began), context.Cause(mine))
		}
		if len(calls.running) > 0 || beginsCancelled(&calls, nameOf("a", "1")) {
			t.Error("something is left of the call")
		}
	})
}

func TestEarlyCancelIsKeptWithinLimits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var calls table
		cancels(&calls, nameOf("quiet", "0"))
		for i := range maxEarly + 1 {
			cancels(&calls, nameOf("busy", strconv.Itoa(i)))
		}
		time.Sleep(earlyLife)
		expect := func(tenant, key string, want bool) {
			t.Helper()
			if got := beginsCancelled(&calls, nameOf(tenant, key)); got != want {
				t.Errorf("call %s of %s begins cancelled: %v", key, tenant, got)
			}
		}
		expect("busy", "0", false)
		expect("busy", "1", true)
		expect("busy", "1", false)
		expect("quiet", "2", false)
		expect("quiet", "0", true)
		time.Sleep(time.Second)
		expect("busy", "2", false)
		if len(calls.early) > 0 {
			t.Errorf("%d tenants still have cancels", len(calls.early))
		}
	})
}
