package seal

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"time"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/wait"
)

// A pass that leaves something is repeated, after a pause that grows from the first of these to the second.
const firstPause, longestPause = time.Second, 5 * time.Minute

// A Tally is the outcome of one pass over what is stored.
type Tally struct {
	rewritten, left int
	first, noKey    error
}

// Note counts things that were brought under the current key, and then one that was not, unless err is nil.
func (t *Tally) Note(rewritten int, err error) {
	if t.rewritten += rewritten; err == nil {
		return
	}
	t.left++
	t.first = cmp.Or(t.first, err)
	if errors.Is(err, ErrNoKey) {
		t.noKey = cmp.Or(t.noKey, err)
	}
}

// IsClean reports whether nothing has been left so far.
func (t *Tally) IsClean() bool { return t.left == 0 }

// A Resealer brings one kind of stored thing under the current key. It must not be copied.
type Resealer struct {
	Keys Keys
	What string
	Pass func(context.Context, *Tally)

	noKey atomic.Pointer[error]
}

// Run repeats the pass until it leaves nothing, or ctx ends. The operator goes by its log to know when a key may be dropped.
// With no keys, it speaks only of what needs one.
func (r *Resealer) Run(ctx context.Context, log *slog.Logger) {
	log = log.With("what", r.What, "key", r.Keys.Current())
	for tries := 0; ; tries++ {
		var t Tally
		t.Note(0, contain.Run(log, func() error { r.Pass(ctx, &t); return nil }))
		r.noKey.Store(&t.noKey)
		switch {
		case ctx.Err() != nil, len(r.Keys) == 0 && t.noKey == nil:
			return
		case t.IsClean():
			log.Info("all are under the current encryption key", "rewritten", t.rewritten)
			return
		}
		log.Error("some are not under the current encryption key", "rewritten", t.rewritten, "left", t.left, "error", cmp.Or(t.noKey, t.first))
		if wait.Sleep(ctx, wait.Backoff(tries, firstPause, longestPause)) != nil {
			return
		}
	}
}

// MissingKey is the last pass's error for something whose key was not given, or nil.
func (r *Resealer) MissingKey() error { return *cmp.Or(r.noKey.Load(), new(error)) }
