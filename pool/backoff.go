package pool

import "time"

const (
	firstBackoff   = 250 * time.Millisecond
	longestBackoff = 30 * time.Second
	// backoffMemory is how long after a pause a further failure still doubles it.
	backoffMemory = time.Minute
)

// A backoff spaces out launches that fail.
type backoff struct {
	err     error // the latest failure; nil after a success
	pause   time.Duration
	retryAt time.Time
}

func (b *backoff) failed(err error) {
	b.err = err
	now := time.Now()
	switch {
	case now.Before(b.retryAt):
		return // launched together with the one that began this pause
	case now.After(b.retryAt.Add(backoffMemory)):
		b.pause = firstBackoff
	default:
		b.pause = min(2*b.pause, longestBackoff)
	}
	b.retryAt = now.Add(b.pause)
}

// succeeded keeps the length of the pause, for a Chrome that starts only to die.
func (b *backoff) succeeded() { b.err = nil }
