// Package wait has the pauses between polls and retries.
package wait

import (
	"context"
	"time"
)

// Sleep waits for d, or returns the cause of ctx's end. If ctx has ended already, that comes first however short d is.
func Sleep(ctx context.Context, d time.Duration) error {
	// Go 1.26's race detector can crash when two goroutines of a synctest bubble read timers that are due already.
	if d > 0 && ctx.Err() == nil {
		select {
		case <-time.After(d):
			return nil
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

// Backoff is the length of a pause that so many others came before. It doubles from first up to longest.
// It keeps no state, so the count may come from a stored record, and any count is safe.
func Backoff(earlier int, first, longest time.Duration) time.Duration {
	earlier = max(earlier, 0)
	if first > longest>>earlier {
		return longest
	}
	return first << earlier
}
