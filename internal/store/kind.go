package store

import (
	"log/slog"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/seal"
)

// A Kind is what a store holds. Each has its own keys in Redis, its own metrics and its own words.
type Kind struct {
	// Key follows the fleet's prefix in each of its keys, and Metric follows browserpool_ in the names of its metrics.
	Key, Metric string
	// Name is plural.
	Name string
	// Full says why a store in Redis has no room, and Lost what to do once Redis has lost some of it.
	Full, Lost string
}

// Jobs is the Kind of [InFile] and [InRedis].
var Jobs = Kind{
	Key: "jobs", Metric: "job", Name: "jobs and watches",
	Full: "they have used up --redis-job-memory; raise it, keep results in --results-bucket, or delete some",
	Lost: "restore a backup, or resume a watch that lost its due/ record, and delete and create again any other job or watch that stalls",
}

// InFile is [Kind.InFile] for jobs.
func InFile(path string, keys seal.Keys, log *slog.Logger) *Store {
	return Jobs.InFile(path, keys, log)
}

// InRedis is [Kind.InRedis] for jobs.
func InRedis(client redis.UniversalClient, prefix string, room int64, keys seal.Keys, log *slog.Logger) *Store {
	return Jobs.InRedis(client, prefix, room, keys, log)
}

// A worded error is one of this package's, in the words of one Kind.
type worded struct {
	text string
	is   error
}

func (w worded) Error() string { return w.text }
func (w worded) Unwrap() error { return w.is }

func (k Kind) unavailable() error { return worded{k.Name + " are unavailable", ErrUnavailable} }

// NoRoom returns [ErrFull] in the words of this kind.
func (k Kind) NoRoom() error { return worded{k.Name + " have no room", ErrFull} }
