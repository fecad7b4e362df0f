package pool

import (
	"time"

	"github.com/browserpool/browserpool/internal/wait"
)

const (
	firstBackoff   = 250 * time.Millisecond
	longestBackoff = 30 * time.Second
	// backoffMemory is how long after a pause a further failure still doubles it.
	backoffMemory = time.Minute
)

// A backoff spaces out launches that fail.
type backoff struct {
	err     error // the latest failure; nil after a success
	earlier int   // pauses before this one
	retryAt time.Time
}

func (b *backoff) failed(err error) {
	b.err = err
	now := time.Now()
	switch {
	case now.Before(b.retryAt):
		return // launched together with the one that began this pause
	case now.After(b.retryAt.Add(backoffMemory)):
		b.earlier = 0
	default:
		b.earlier++
	}
	b.retryAt = now.Add(wait.Backoff(b.earlier, firstBackoff, longestBackoff))
}

// succeeded keeps the length of the pause, for a Chrome that starts only to die.
func (b *backoff) succeeded() { b.err = nil }
