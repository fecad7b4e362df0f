package render

import (
	"context"
	"slices"
	"time"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/fault"
)

// maxSettlings is how long a chain of loads is waited for, such as a script, its sheet and that sheet's font. docs/render.md states it.
const maxSettlings = 3

// awaitLoads comes before a picture or a print. What it does not wait for counts as failed.
func (t *Tab) awaitLoads(ctx context.Context) error {
	hurried := t.incomplete || slices.Equal(t.load.stages(), Stages{engine.DOMContentLoaded})
	patient, cancel := withReserve(ctx)
	defer cancel()
	for range maxSettlings {
		// Layout is what asks for fonts and backgrounds.
		if err := t.Run(ctx, `() => { document.documentElement?.getBoundingClientRect() }`, nil); err != nil {
			return err
		}
		if hope := t.resources.noteLate(time.Now()); hurried || !hope || patient.Err() != nil {
			return nil
		}
		if err := t.resources.settle(ctx); err != nil {
			return err
		}
	}
	return nil
}

func (l *loading) unfinished() FailedResource {
	return FailedResource{l.url, l.kindName(), "still loading"}
}

// noteLate takes the open loads that began before a moment for missing, in the place of those
// that it last did. It reports whether any of them is not overdue yet.
func (r *resources) noteLate(moment time.Time) (hope bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.late = nil
	for _, l := range r.open {
		if l.shapes && l.began.Before(moment) {
			r.late = append(r.late, l.unfinished())
			hope = hope || time.Since(l.began) < overdue
		}
	}
	return hope
}

// count returns how many loads of the kinds that printing can begin there have been.
func (r *resources) count() int {
	r.mu.Lock()
	defer r.mu.Unlock()
	return r.begun
}

// settle waits for each load that shapes the page, and has begun by now, to end or be overdue. It leaves ctx some time.
func (r *resources) settle(ctx context.Context) error {
	patient, cancel := withReserve(ctx)
	defer cancel()
	now := time.Now()
	err := engine.Poll(patient, func() (bool, error) { return !r.noteLate(now), nil })
	if fault.Timeout.Is(err) {
		return context.Cause(ctx)
	}
	return err
}
