package store

import (
	"context"
	"errors"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/contain"
)

const (
	failurePause = 2 * time.Second
	// maxSleep bounds the harm of a clock that is set, or a machine that is suspended, during a sleep.
	maxSleep = time.Minute
)

// Follow calls step now, whenever a key with one of the prefixes may have changed, and at the time that
// step last returned, unless that is zero. It returns when ctx ends.
func (s *Store) Follow(ctx context.Context, prefixes []string, step func() (time.Time, error)) {
	changed := make(chan struct{}, 1)
	s.mu.Lock()
	s.followers[changed] = prefixes
	s.mu.Unlock()
	defer func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.followers, changed)
	}()

	for ctx.Err() == nil {
		var due <-chan time.Time
		wake := changed
		var next time.Time
		switch err := contain.Run(s.log, func() (err error) { next, err = step(); return err }); {
		case err != nil:
			due, wake = time.After(failurePause), nil
			if ctx.Err() == nil && !errors.Is(err, ErrUnavailable) { // Run reports that, once
				s.log.Error("background work failed", "records", prefixes[0], "error", err)
			}
		case !next.IsZero():
			due = time.After(min(time.Until(next), maxSleep))
		}
		select {
		case <-wake:
		case <-due:
		case <-ctx.Done():
		}
	}
}

// Run tells followers of other processes' commits, until ctx ends. Its one small read at each poll is all that an idle node does.
func (s *Store) Run(ctx context.Context) {
	ticker := time.NewTicker(s.kind.Poll)
	defer ticker.Stop()
	var last string
	for {
		mark, err := s.backend.mark(ctx)
		s.failure.Store(&err)
		switch failing := s.failing.Swap(err != nil); {
		case ctx.Err() != nil:
			return
		case err != nil && !failing:
			s.log.Warn(s.kind.Unavailable().Error(), "error", err)
		case err == nil && failing:
			s.log.Info(s.kind.Name + " are available again")
		}
		if err == nil && mark != last {
			last = mark
			s.wakeFollowers(nil)
		}
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// wakeFollowers wakes all of them if written is nil.
func (s *Store) wakeFollowers(written map[string][]byte) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for changed, prefixes := range s.followers {
		if written == nil || touches(written, prefixes) {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	}
}

func touches(written map[string][]byte, prefixes []string) bool {
	for key := range written {
		for _, prefix := range prefixes {
			if strings.HasPrefix(key, prefix) {
				return true
			}
		}
	}
	return false
}
