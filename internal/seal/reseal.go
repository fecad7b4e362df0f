package seal

import (
	"context"
	"log/slog"
	"time"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/wait"
)

// A pass that leaves something is repeated, after a pause that grows from the first of these to the second.
const firstPause, longestPause = time.Second, 10 * time.Minute

// A Tally is the outcome of one pass over what is stored.
type Tally struct {
	rewritten, left int
	first           error
}

// Note counts things that were brought under the current key, and then one that was not, unless err is nil.
func (t *Tally) Note(rewritten int, err error) {
	if t.rewritten += rewritten; err != nil {
		if t.left++; t.first == nil {
			t.first = err
		}
	}
}

// IsClean reports whether nothing has been left so far.
func (t *Tally) IsClean() bool { return t.left == 0 }

// Reseal runs pass until it leaves nothing under another key than the current one, or ctx ends. With no keys it does nothing.
// The operator goes by its log to know when a key may be dropped.
func (keys Keys) Reseal(ctx context.Context, log *slog.Logger, what string, pass func(context.Context, *Tally)) {
	log = log.With("what", what, "key", keys.Current())
	for tries := 0; len(keys) > 0; tries++ {
		var t Tally
		t.Note(0, contain.Run(log, func() error { pass(ctx, &t); return nil }))
		switch {
		case ctx.Err() != nil:
			return
		case t.IsClean():
			log.Info("all are under the current encryption key", "rewritten", t.rewritten)
			return
		}
		log.Error("some are not under the current encryption key", "rewritten", t.rewritten, "left", t.left, "error", t.first)
		if wait.Sleep(ctx, wait.Backoff(tries, firstPause, longestPause)) != nil {
			return
		}
	}
}
