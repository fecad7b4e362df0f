// Package store keeps the records of jobs and watches, or those of sessions: in a file on one node, or in Redis for a fleet.
//
// Both are the same small thing, keys in order with a commit that is all or nothing, and what a job or a
// watch means is written once on top of that. An index is a run of keys, so nothing ever walks the whole store.
package store

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserpool/browserpool/internal/seal"
)

var (
	// ErrUnavailable is wrapped by every failure to reach the records.
	ErrUnavailable = errors.New("jobs and watches are unavailable")
	// ErrFull is wrapped by the refusal of a transaction that called [Tx.NeedRoom], or of a result.
	ErrFull = errors.New("jobs and watches have no room")

	errConflict = errors.New("a record has changed since it was read")
)

// A backend holds values as they are stored. Each call fails with [otherFormat] unless the store is empty or has the format given.
type backend interface {
	// get returns nil for a key that is absent.
	get(ctx context.Context, format string, keys []string) ([][]byte, error)
	scan(ctx context.Context, format string, r Range) ([]Entry, error)
	count(ctx context.Context, format, prefix string) (int, error)
	commit(ctx context.Context, format string, c change) error
	// mark returns a value that differs once another process has committed.
	mark(ctx context.Context, format string) (string, error)
	// scrub erases what is left of values that have been replaced, as far as it can.
	scrub() error
	close() error
}

// A change is made only if every record that was read is still the same. A nil value is an absent key.
type change struct {
	read, written map[string][]byte
	needsRoom     bool
	format        string // that it leaves the store in
}

// Store is safe for concurrent use.
type Store struct {
	kind    Kind
	backend *sealed
	log     *slog.Logger
	calls   atomic.Int64
	records atomic.Int64
	failing atomic.Bool           // as Run last found it
	failure atomic.Pointer[error] // and why

	mu        sync.Mutex
	followers map[chan struct{}][]string // the prefixes of each
}

func (k Kind) newStore(b backend, keys seal.Keys, log *slog.Logger) *Store {
	return &Store{kind: k, backend: newSealed(b, keys), log: log, followers: map[chan struct{}][]string{}}
}

// Close is for when every user of the store has returned.
func (s *Store) Close() error { return s.backend.raw.close() }

// Cost returns the calls made so far, and the records that they read or wrote.
func (s *Store) Cost() (calls, records int64) { return s.calls.Load(), s.records.Load() }

func (s *Store) account(records int, err error) error {
	s.calls.Add(1)
	s.records.Add(int64(records))
	if err == nil || errors.Is(err, errConflict) || errors.Is(err, ErrFull) {
		return err
	}
	return fmt.Errorf("%w: %w", s.kind.Unavailable(), err)
}

// Range is the keys that begin with Prefix, in order or in Reverse, from the one that follows After.
type Range struct {
	Prefix, After string
	Before        string // if set, the first key left out of a range that is not in reverse
	Limit         int    // zero means none
	Reverse       bool
}

// Last sorts after any part of a key, since keys are ASCII.
const Last = "\x7f"

// Entry is a record as it is stored.
type Entry struct {
	Key   string
	Value []byte
}

// Decode reads the record into value.
func (e Entry) Decode(value any) error { return decode(e.Key, e.Value, value) }

// Bytes returns a record as it is stored, or nil.
func (s *Store) Bytes(ctx context.Context, key string) ([]byte, error) {
	values, err := s.backend.get(ctx, []string{key})
	if err = s.account(1, err); err != nil {
		return nil, err
	}
	return values[0], nil
}

// Get reads a record into value, and reports whether there is one.
func (s *Store) Get(ctx context.Context, key string, value any) (bool, error) {
	stored, err := s.Bytes(ctx, key)
	if stored == nil {
		return false, err
	}
	return true, decode(key, stored, value)
}

// Scan returns the records in a range.
func (s *Store) Scan(ctx context.Context, r Range) ([]Entry, error) {
	entries, err := s.backend.scan(ctx, r)
	return entries, s.account(len(entries), err)
}

// List is Scan for a caller who needs no keys.
func List[T any](ctx context.Context, s *Store, r Range) ([]T, error) {
	entries, err := s.Scan(ctx, r)
	values := make([]T, len(entries))
	for i := 0; err == nil && i < len(entries); i++ {
		err = entries[i].Decode(&values[i])
	}
	return values, err
}

// Count returns the number of keys that begin with prefix.
func (s *Store) Count(ctx context.Context, prefix string) (int, error) {
	n, err := s.backend.count(ctx, prefix)
	return n, s.account(0, err)
}

func decode(key string, stored []byte, value any) error {
	if err := json.Unmarshal(stored, value); err != nil {
		return fmt.Errorf("read the record %s: %w", key, err)
	}
	return nil
}

// Stamp spells a time for a key, so that keys sort by it.
func Stamp(t time.Time) string { return fmt.Sprintf("%017d", max(t.UnixMicro(), 0)) }

// Unstamp reads the time with which the rest of a key begins.
func Unstamp(rest string) time.Time {
	stamp, _, _ := strings.Cut(rest, "/")
	micros, _ := strconv.ParseInt(stamp, 10, 64) // Stamp wrote it
	return time.UnixMicro(micros)
}

// Part spells a name for a key, so that it cannot run into the parts around it.
func Part(name string) string { return url.QueryEscape(name) }

// NewID returns letters and digits that cannot be guessed and that sort by when they were made.
func NewID() string {
	return fmt.Sprintf("%013x", time.Now().UnixMicro()) + strings.ToLower(rand.Text()[:11])
}
