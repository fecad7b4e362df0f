package wait

import (
	"context"
	"errors"
	"math"
	"testing"
	"testing/synctest"
	"time"
)

func TestSleepEndsOnTimeOrWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		cause := errors.New("the client left")
		ctx, cancel := context.WithTimeoutCause(t.Context(), 3*time.Second, cause)
		defer cancel()
		began := time.Now()
		if err := Sleep(ctx, 2*time.Second); err != nil || time.Since(began) != 2*time.Second {
			t.Errorf("a whole sleep returned %v after %v", err, time.Since(began))
		}
		if err := Sleep(ctx, time.Hour); !errors.Is(err, cause) || time.Since(began) != 3*time.Second {
			t.Errorf("an interrupted sleep returned %v after %v", err, time.Since(began))
		}
		for range 100 { // a select would choose at random
			if err := Sleep(ctx, 0); !errors.Is(err, cause) {
				t.Fatalf("a sleep under an ended context returned %v", err)
			}
		}
	})
}

func TestBackoffDoublesUpToItsLongest(t *testing.T) {
	for earlier, seconds := range map[int]float64{-1: 1, 0: 1, 1: 2, 4: 16, 5: 30, 34: 30, 64: 30, math.MaxInt: 30} {
		if got := Backoff(earlier, time.Second, 30*time.Second); got.Seconds() != seconds {
			t.Errorf("after %d others the pause is %v, want %vs", earlier, got, seconds)
		}
	}
}
