package watches

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/aymanbagabas/go-udiff"

	"github.com/browserpool/browserpool/capture/internal/jobs"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/results"
	"github.com/browserpool/browserpool/internal/store"
)

const (
	contextLines = 2
	// diffTimeout limits one try at all of a run's diffs, for a storage that is slow but answers. [results.Try] sees to one that does not.
	diffTimeout = 10 * time.Minute
	// A run goes without a diff after so many tries, whose pauses come to 3 seconds and to 2 minutes.
	refusedTries = 3
	outageTries  = 8
)

// A difference is between a page's baseline and its text in one run.
type difference struct {
	stored         *results.Ref // nil after a failure
	excerpt        excerpt
	added, removed int
	failure        string
	keepEarlier    bool // the baseline's text may be readable once the storage is mended
}

// judge works out the differences, which needs the results, and leaves the rest to the transaction.
// Only a run moves the baselines, and a watch has one at a time, so they are still the same by then.
func (w *Watches) judge(ctx context.Context, ref jobs.Ref) (func(*store.Tx) error, error) {
	var r record
	var m memory
	job, err := w.cfg.Jobs.Get(ctx, ref)
	if fault.NotFound.Is(err) {
		return nil, nil // the watch was deleted
	}
	if err != nil {
		return nil, err
	}
	pages, err := w.cfg.Jobs.Pages(ctx, job, 0, job.Progress.Total)
	if err == nil {
		_, err = w.cfg.Store.Get(ctx, watchKey(ref.Tenant, ref.Watch), &r)
	}
	if err == nil {
		_, err = w.cfg.Store.Get(ctx, memoryKey(ref.Watch), &m)
	}
	if err != nil {
		return nil, err
	}
	diffing, cancel := context.WithTimeout(ctx, diffTimeout)
	defer cancel()
	try := w.cfg.Results.Try()
	differences, room := map[int]difference{}, maxExcerptBytes
	for _, page := range pages {
		b := m.Baselines[page.URL]
		if outcome, _ := b.compare(page, r.Terms); outcome != outcomeChanged {
			continue
		}
		d, err := differ(diffing, try, b.Text, page.Text, room)
		if err != nil && (ctx.Err() != nil || r.Tries+1 < triesFor(err)) {
			return nil, err
		}
		// The hashes show that the page changed, so that is told even without a diff.
		if err != nil {
			d.failure, d.keepEarlier = err.Error(), errors.Is(err, results.ErrUnavailable)
		}
		differences[page.Index], room = d, room-len(d.excerpt.Text)
	}
	return func(tx *store.Tx) error { return w.conclude(tx, ref, differences) }, nil
}

// triesFor returns how often a diff that fails in this way is tried.
func triesFor(err error) int {
	switch {
	case errors.Is(err, results.ErrGone), errors.Is(err, store.ErrFull):
		return 1
	case results.Refused(err):
		return refusedTries
	default:
		return outageTries
	}
}

// differ returns the excerpt even if the diff could not be stored.
func differ(ctx context.Context, try *results.Try, before, after *results.Ref, room int) (d difference, err error) {
	var texts [2]string
	for i, ref := range []*results.Ref{before, after} {
		if ref == nil {
			continue
		}
		text, err := try.Read(ctx, *ref)
		if err != nil {
			return d, fmt.Errorf("cannot read the %s text: %w", [...]string{"earlier", "new"}[i], err)
		}
		texts[i] = string(text)
	}
	diff, err := udiff.ToUnified("before", "after", texts[0], udiff.Lines(texts[0], texts[1]), contextLines)
	if err != nil {
		return d, err
	}
	hunks := strings.TrimPrefix(diff, "--- before\n+++ after\n")
	d = difference{excerpt: excerptOf(hunks, room), added: strings.Count(hunks, "\n+"), removed: strings.Count(hunks, "\n-")}
	if d.stored, err = try.Put(ctx, "text/plain; charset=utf-8", []byte(diff)); err != nil {
		return d, fmt.Errorf("cannot store it: %w", err)
	}
	return d, nil
}

func (w *Watches) conclude(tx *store.Tx, ref jobs.Ref, differences map[int]difference) error {
	var r record
	var m memory
	if !tx.Get(watchKey(ref.Tenant, ref.Watch), &r) || r.Running == nil || r.Running.ID != ref.ID {
		return nil
	}
	tx.Get(memoryKey(r.ID), &m)
	n := notice{record: &r, differences: differences, run: Run{RunSummary: *r.Running}}
	n.run.Error = nil
	baselines := map[string]baseline{}
	var unwanted []*results.Ref
	for _, loaded := range w.cfg.Jobs.Take(tx, ref) {
		b, d := m.Baselines[loaded.URL], differences[loaded.Index]
		read := readingOf(loaded)
		page := Page{URL: loaded.URL, Status: loaded.Status, Added: d.added, Removed: d.removed, Archive: loaded.Result, Diff: d.stored, Notes: read.Notes}
		page.Outcome, page.Error = b.compare(loaded, r.Terms)
		if page.Archive != nil && (loaded.State != jobs.Done || read.Unarchived) {
			if page.Wreck = page.Outcome == outcomeFailed; !page.Wreck {
				unwanted, page.Archive = append(unwanted, page.Archive), nil
			}
		}
		if page.NoDiff = d.failure; d.keepEarlier {
			page.Earlier, b.Text = b.Text, nil
		}
		if err := results.Keep(tx, page.Diff); err != nil {
			return err
		}
		switch page.Outcome {
		case outcomeFailed:
			b.Failures++
			if !b.Reported && b.Failures >= r.FailureThreshold {
				b.Reported, n.newFailure = true, true
			}
			unwanted = append(unwanted, loaded.Text)
		case outcomeUnchanged:
			if r.Notify == notifyChange {
				unwanted, page.Archive = append(unwanted, page.Archive), nil
			}
			if read.ReadHash == "" && b.ReadHash != "" { // a node that reads less must not take the baseline back
				unwanted, b.Failures, b.Reported = append(unwanted, loaded.Text), 0, false
				break
			}
			fallthrough
		default:
			unwanted, b = append(unwanted, b.Text), baseline{Terms: r.Terms, Hash: loaded.Hash, Text: loaded.Text, fingerprint: read.fingerprint}
		}
		delete(m.Baselines, page.URL)
		baselines[page.URL], n.run.Pages = b, append(n.run.Pages, page)
	}
	results.Drop(tx, unwanted...)
	m.dropBaselines(tx) // those of pages that are no longer watched
	n.run.summarize()

	m.Baselines = baselines
	m.adopt(r.LastRun)
	m.remember(tx, r.ID, n.run, r.History)
	tx.Put(memoryKey(r.ID), m)
	if r.Running, r.Terms, r.LastRun = nil, "", &n.run.RunSummary; n.run.Changed > 0 {
		r.LastChangeAt = n.run.EndedAt
	}
	tx.Put(r.key(), r)
	tx.Afterwards(w.runs.WithLabelValues(n.run.Outcome).Inc)
	return n.post(tx, w.cfg.Site)
}

func (r *Run) summarize() {
	ranks := []string{outcomeUnchanged, outcomeBaseline, outcomeFailed, outcomeChanged}
	r.EndedAt = time.Now().UTC()
	for _, page := range r.Pages {
		if slices.Index(ranks, page.Outcome) > slices.Index(ranks, r.Outcome) {
			r.Outcome = page.Outcome
		}
		if page.any() {
			r.Partial++
		}
		switch page.Outcome {
		case outcomeChanged:
			r.Changed++
		case outcomeFailed:
			r.Failed++
		}
	}
}
