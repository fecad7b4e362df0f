package store

import "time"

// A Kind is what a store holds. Each has its own keys in Redis, its own metrics and its own words.
type Kind struct {
	// Key follows the fleet's prefix in each of its keys, and Metric follows browserpool_ in the names of its metrics.
	Key, Metric string
	// Name is plural.
	Name string
	// Full says why a store in Redis has no room, and Lost what to do once Redis has lost some of it.
	Full, Lost string
	// Poll is how often [Store.Run] looks for the commits of other processes.
	Poll time.Duration
}

// Jobs is the Kind of jobs and watches.
var Jobs = Kind{
	Key: "jobs", Metric: "job", Name: "jobs and watches", Poll: time.Second,
	Full: "they have used up --redis-job-memory; raise it, keep results in --results-bucket, or delete some",
	Lost: "restore a backup, or resume a watch that lost its due/ record, and delete and create again any other job or watch that stalls",
}

// A worded error is one of this package's, in the words of one Kind.
type worded struct {
	text string
	is   error
}

func (w worded) Error() string { return w.text }
func (w worded) Unwrap() error { return w.is }

// Unavailable is [ErrUnavailable] in the words of this kind.
func (k Kind) Unavailable() error { return worded{k.Name + " are unavailable", ErrUnavailable} }

func (k Kind) noRoom() error { return worded{k.Name + " have no room", ErrFull} }
