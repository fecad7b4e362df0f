package watches

import (
	"context"
	"slices"

	"github.com/browserpool/browserpool/capture/internal/search"
)

// What a list can be narrowed to beside an outcome.
const partial, active, paused, neverRun = "partial", "active", "paused", "new"

var (
	// RunFilters are what [Watches.Runs] takes for a state.
	RunFilters = []string{outcomeChanged, outcomeFailed, partial, outcomeBaseline, outcomeUnchanged}
	// Filters are what [Watches.List] takes for one. Those of a run are about a watch's last.
	Filters = append([]string{active, paused, outcomePending, neverRun}, RunFilters...)
)

// List returns a stretch of a tenant's watches, newest first.
func (w *Watches) List(ctx context.Context, tenant string, q search.Query) ([]Watch, search.Stretch, error) {
	return search.List[record, Watch]{Store: w.cfg.Store, Prefix: watchKey(tenant, ""), States: Filters, Describe: (*record).entry}.Find(ctx, q)
}

func (r *record) entry() search.Entry[Watch] {
	states := []string{neverRun}
	if r.LastRun != nil {
		states = r.LastRun.states()
	}
	if r.Error != nil && !slices.Contains(states, outcomeFailed) {
		states = append(states, outcomeFailed)
	}
	if r.Running != nil {
		states = append(states, outcomePending)
	}
	schedule := active
	if r.Paused {
		schedule = paused
	}
	return search.Entry[Watch]{View: r.view(), States: append(states, schedule), Texts: append([]string{r.Name, r.Connection["label"]}, r.URLs...)}
}

// Runs returns a stretch of a watch's runs that have ended, newest first.
func (w *Watches) Runs(ctx context.Context, tenant, id string, q search.Query) ([]RunSummary, search.Stretch, error) {
	if _, err := w.Get(ctx, tenant, id); err != nil {
		return nil, search.Stretch{}, err
	}
	return search.List[Run, RunSummary]{Store: w.cfg.Store, Prefix: runKey(id, ""), States: RunFilters, Describe: (*Run).entry}.Find(ctx, q)
}

func (r *Run) entry() search.Entry[RunSummary] {
	e := search.Entry[RunSummary]{View: r.RunSummary, States: r.states()}
	for _, page := range r.Pages {
		e.Texts = append(e.Texts, page.URL)
	}
	return e
}

// states are the outcome, and what that leaves unsaid.
func (r *RunSummary) states() []string {
	states := []string{r.Outcome}
	if r.Failed > 0 && r.Outcome != outcomeFailed {
		states = append(states, outcomeFailed)
	}
	if r.Partial > 0 {
		states = append(states, partial)
	}
	return states
}
