package watches

import (
	"context"
	"strings"
	"time"

	"github.com/browserpool/browserpool/capture/internal/jobs"
	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/pool"
)

const (
	// A tick is one transaction. Its caps and the pause after it leave the store free for callers most of the time.
	watchesPerTick = 50
	pagesPerTick   = 500
	tickPause      = 50 * time.Millisecond
	// unreadablePause is how long a watch that this node cannot read, as for a zone that it lacks, is put off.
	unreadablePause = time.Hour
)

// Request is what a run's job is given for each of its pages.
type Request struct {
	Definition Definition  `json:"definition"` // with nothing of its schedule, pages or notifications
	Egress     pool.Egress `json:"egress"`
}

func (w *Watches) dispatch(ctx context.Context) {
	var rest <-chan time.Time
	w.cfg.Store.Follow(ctx, []string{duePrefix}, func() (time.Time, error) {
		if rest != nil {
			<-rest
		}
		defer func() { rest = time.After(tickPause) }()
		return w.tick(ctx, time.Now())
	})
}

// tick queues the runs that have been due longest, and returns when it is next needed.
func (w *Watches) tick(ctx context.Context, now time.Time) (next time.Time, err error) {
	err = w.cfg.Store.Update(ctx, func(tx *store.Tx) error {
		var keys []string
		keys, next = due(tx, now)
		pages := 0
		for _, key := range keys {
			var r record
			if !tx.Get(key, &r) || r.Paused || r.NextRunAt.After(now) {
				continue // it changed after the index was read
			}
			if pages >= pagesPerTick {
				break
			}
			pages += len(r.URLs)
			r.Error = nil
			if err := contain.Run(w.cfg.Log, func() error { return w.takeTurn(tx, &r, now) }); err != nil {
				w.cfg.Log.Error("cannot read a watch's schedule or pages", "watch", r.ID, "error", err)
				tx.Delete(r.dueKey())
				r.NextRunAt = now.Add(unreadablePause)
				r.Error = fault.Internal.Errorf("a node cannot read its schedule or pages, so it is put off for an hour; edit it, or see that node's log")
				tx.Afterwards(w.runs.WithLabelValues(outcomeSkipped).Inc)
			}
			r.save(tx)
		}
		return nil
	})
	return next, err
}

// takeTurn queues the run of a watch that is due, or skips it, and sets the next.
func (w *Watches) takeTurn(tx *store.Tx, r *record, now time.Time) error {
	if r.Running == nil && w.cfg.HasTenant(r.Tenant) {
		w.launch(tx, r, r.NextRunAt)
		delay := now.Sub(r.NextRunAt)
		tx.Afterwards(func() { w.delay.Observe(delay.Seconds()) })
	} else {
		tx.Afterwards(w.runs.WithLabelValues(outcomeSkipped).Inc)
	}
	return r.reschedule(tx, now)
}

// due returns the keys of the first watches that are due, and now; or else when the first one will be.
func due(tx *store.Tx, now time.Time) (keys []string, next time.Time) {
	for _, place := range tx.Keys(store.Range{Prefix: duePrefix, Limit: 1}) {
		if next = store.Unstamp(strings.TrimPrefix(place, duePrefix)); next.After(now) {
			return nil, next
		}
	}
	if next.IsZero() {
		return nil, next
	}
	places := tx.Keys(store.Range{Prefix: duePrefix, Before: duePrefix + store.Stamp(now) + store.Last, Limit: watchesPerTick})
	keys = make([]string, len(places))
	for i, place := range places {
		tx.Get(place, &keys[i])
	}
	tx.Fetch(keys...)
	for i, place := range places {
		if !tx.Get(keys[i], nil) { // the store has lost the watch, whose place would hold up the others
			tx.Delete(place)
		}
	}
	return keys, now
}

// launch stores a run's job. It takes its place in the lane by when it was due.
func (w *Watches) launch(tx *store.Tx, r *record, due time.Time) {
	run := &RunSummary{ID: store.NewID(), Outcome: outcomePending, DueAt: due}
	w.cfg.Jobs.Add(tx, jobs.Order{Ref: r.jobOf(run), Format: r.Format, URLs: r.URLs, Request: Request{r.reading(), r.Egress}, Position: due})
	r.Running, r.Terms, r.Tries = run, r.terms(), 0
}

// RunNow queues a run, paused or not, and leaves the schedule alone. If a run is in flight, it returns that one.
func (w *Watches) RunNow(ctx context.Context, tenant, id string) (RunSummary, error) {
	view, err := w.change(ctx, tenant, id, func(tx *store.Tx, r *record) error {
		now := time.Now().UTC()
		if r.Running != nil {
			return nil
		}
		w.launch(tx, r, now)
		if r.NextRunAt.After(now) {
			return nil
		}
		return r.reschedule(tx, now) // this run stands for the one that is due
	})
	if err != nil {
		return RunSummary{}, err
	}
	return *view.Running, nil
}
