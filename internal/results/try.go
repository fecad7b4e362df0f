package results

import (
	"context"
	"errors"
	"time"
)

const (
	tryPatience       = 5 * time.Second
	tryPatiencePerMiB = 2 * time.Second
)

// A Try is one try of a task that will be tried again anyway, and so should not hold its worker while the bucket is away.
// Each call to the bucket has a short deadline, by its size. Once failures have taken tryPatience in all, the bucket is not
// asked again. A Try is for one goroutine.
type Try struct {
	results *Results
	lost    time.Duration
	failure error
}

// Try begins one.
func (r *Results) Try() *Try { return &Try{results: r} }

// Read is [Results.Read].
func (t *Try) Read(ctx context.Context, ref Ref) (content []byte, err error) {
	err = t.call(ctx, ref.InBucket, ref.Bytes, func(ctx context.Context) error {
		content, err = t.results.Read(ctx, ref)
		return err
	})
	return content, err
}

// Put is [Results.Put].
func (t *Try) Put(ctx context.Context, mediaType string, content []byte) (ref *Ref, err error) {
	err = t.call(ctx, t.results.ForBucket(content), len(content), func(ctx context.Context) error {
		ref, err = t.results.Put(ctx, mediaType, content)
		return err
	})
	return ref, err
}

func (t *Try) call(ctx context.Context, inBucket bool, bytes int, do func(context.Context) error) error {
	if !inBucket {
		return do(ctx)
	}
	if t.lost >= tryPatience {
		return t.failure
	}
	began := time.Now()
	ctx, cancel := context.WithTimeout(ctx, tryPatience+tryPatiencePerMiB*time.Duration(bytes)>>20)
	defer cancel()
	err := do(ctx)
	// A result that is missing or forbidden says nothing of the next.
	if errors.Is(err, ErrUnavailable) && !Refused(err) {
		t.lost, t.failure = t.lost+time.Since(began), err
	}
	return err
}
