// Package results keeps what jobs and watches produce, and the files of sessions' records: in the data folder, in Redis, or in an S3 bucket.
//
// A result is put on the list for deletion before it is written, and taken off it by the transaction that
// records it. So no crash leaves one behind that nothing points to.
package results

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/tasks"
)

const (
	// unclaimedFor is how long a result may take from Put to Keep.
	unclaimedFor = time.Hour
	// maxSmall is the largest result that is not worth a call to the bucket.
	maxSmall     = 4 << 10
	deleteAtOnce = 4
	deleteBatch  = 100

	operationWrite  = "write"
	operationRead   = "read"
	operationDelete = "delete"
)

var (
	// ErrUnavailable is wrapped by a failure of the place where results are kept.
	ErrUnavailable = errors.New("results are unavailable")
	// ErrGone is for a result that is no longer there.
	ErrGone = errors.New("the result is no longer stored")

	errNoBucket = errors.New("this one is in a bucket; give every node the same --results-bucket")

	discards = tasks.Queue[[]Ref]("discard")
)

// A Place holds bytes by name. Its open reports a missing name with [fs.ErrNotExist], and its remove does not.
type Place interface {
	put(ctx context.Context, name string, content []byte) error
	open(ctx context.Context, name string, offset int64) (io.ReadCloser, error)
	remove(ctx context.Context, name string) error
}

// Ref finds a result again.
type Ref struct {
	Name     string `json:"name"`
	Type     string `json:"type"` // the media type
	Bytes    int    `json:"bytes"`
	InBucket bool   `json:"inBucket,omitzero"`

	discard string // the key of the task that deletes it unless it is kept
}

// Results is safe for concurrent use.
type Results struct {
	cfg          tasks.Config
	near, bucket Place
	failures     *prometheus.CounterVec
}

// New keeps results in near, or the large ones in bucket unless that is nil.
func New(cfg tasks.Config, near, bucket Place) *Results {
	return CountedAs("browserpool_result_failures_total", "Results", cfg, near, bucket)
}

// CountedAs is [New] with another metric for the failures, and another plural for its help.
func CountedAs(metric, what string, cfg tasks.Config, near, bucket Place) *Results {
	return &Results{cfg, near, bucket, cfg.Counter(metric,
		what+" that this node could not write, read or delete.", "operation", operationWrite, operationRead, operationDelete)}
}

// Run deletes what has been dropped or never kept, until ctx ends.
func (r *Results) Run(ctx context.Context) {
	discards.Run(ctx, r.cfg, deleteAtOnce, func(ctx context.Context, refs []Ref) (func(*store.Tx) error, error) {
		if len(refs) == 1 {
			return nil, r.remove(ctx, refs[0])
		}
		for i, ref := range refs {
			if r.remove(ctx, ref) != nil {
				// The rest go on singly, so that one which cannot be deleted keeps no other.
				return func(tx *store.Tx) error {
					for _, ref := range refs[i:] {
						discards.Add(tx, time.Now(), []Ref{ref})
					}
					return nil
				}, nil
			}
		}
		return nil, nil
	})
}

func (r *Results) remove(ctx context.Context, ref Ref) error {
	return r.failed(ctx, operationDelete, ref, r.place(ref).remove(ctx, ref.Name))
}

func (r *Results) place(ref Ref) Place {
	switch {
	case !ref.InBucket:
		return r.near
	case r.bucket == nil:
		return noBucket{}
	default:
		return r.bucket
	}
}

// ForBucket reports whether Put would keep content in the bucket.
func (r *Results) ForBucket(content []byte) bool { return r.bucket != nil && len(content) > maxSmall }

// Put stores content, which is deleted after a while unless [Keep] is committed.
func (r *Results) Put(ctx context.Context, mediaType string, content []byte) (*Ref, error) {
	ref := Ref{Name: store.NewID(), Type: mediaType, Bytes: len(content), InBucket: r.ForBucket(content)}
	err := r.cfg.Store.Update(ctx, func(tx *store.Tx) error {
		ref.discard = discards.Add(tx, time.Now().Add(unclaimedFor), []Ref{ref})
		return nil
	})
	if err == nil && ref.Bytes > 0 {
		err = r.failed(ctx, operationWrite, ref, r.place(ref).put(ctx, ref.Name, content))
	}
	if err != nil {
		return nil, err
	}
	return &ref, nil
}

// Keep makes results from Put last until they are dropped. It skips any that is nil.
func Keep(tx *store.Tx, refs ...*Ref) error {
	var keys []string
	for _, ref := range refs {
		if ref != nil {
			keys = append(keys, ref.discard)
		}
	}
	tx.Fetch(keys...)
	for _, key := range keys {
		if !tx.Get(key, nil) {
			return ErrGone
		}
		tx.Delete(key)
	}
	return nil
}

// Drop has results deleted soon. It skips any that is nil.
func Drop(tx *store.Tx, refs ...*Ref) {
	var batch []Ref
	for i, ref := range refs {
		if ref != nil {
			batch = append(batch, *ref)
			if ref.discard != "" {
				tx.Delete(ref.discard)
			}
		}
		if len(batch) == deleteBatch || len(batch) > 0 && i == len(refs)-1 {
			discards.Add(tx, time.Now(), batch)
			batch = nil
		}
	}
}

// Open returns a result's content, which the caller must close.
func (r *Results) Open(ctx context.Context, ref Ref) (io.ReadCloser, error) {
	return r.OpenAt(ctx, ref, 0)
}

// OpenAt is Open for the content from an offset on.
func (r *Results) OpenAt(ctx context.Context, ref Ref, offset int) (io.ReadCloser, error) {
	if offset >= ref.Bytes {
		return io.NopCloser(strings.NewReader("")), nil
	}
	content, err := r.place(ref).open(ctx, ref.Name, int64(offset))
	if err != nil {
		return nil, r.failed(ctx, operationRead, ref, err)
	}
	return &reading{ReadCloser: content, left: ref.Bytes - offset, failed: func(err error) error { return r.failed(ctx, operationRead, ref, err) }}, nil
}

// A reading fails if it ends before the result does.
type reading struct {
	io.ReadCloser
	left   int
	failed func(error) error
}

func (r *reading) Read(into []byte) (int, error) {
	n, err := r.ReadCloser.Read(into)
	switch r.left -= n; {
	case !errors.Is(err, io.EOF):
		return n, r.failed(err)
	case r.left > 0:
		return n, r.failed(fmt.Errorf("the last %d bytes of the stored result are missing", r.left))
	default:
		return n, io.EOF
	}
}

// Read is Open for a result that is needed whole.
func (r *Results) Read(ctx context.Context, ref Ref) ([]byte, error) {
	content, err := r.Open(ctx, ref)
	if err != nil {
		return nil, err
	}
	defer content.Close()
	return io.ReadAll(content)
}

// failed logs and counts a place's error, if there is one, and returns it as one of this package's.
func (r *Results) failed(ctx context.Context, operation string, ref Ref, err error) error {
	if err == nil {
		return nil
	}
	if !errors.Is(ctx.Err(), context.Canceled) {
		r.failures.WithLabelValues(operation).Inc()
		r.cfg.Log.Warn("the storage of results failed", "operation", operation, "result", ref.Name, "error", err)
	}
	switch {
	case errors.Is(err, store.ErrFull):
		return err
	case operation == operationRead && errors.Is(err, fs.ErrNotExist):
		return ErrGone
	default:
		return fmt.Errorf("%w: %w", ErrUnavailable, err)
	}
}
