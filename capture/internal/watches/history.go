package watches

import (
	"context"
	"slices"
	"strings"
	"time"

	"github.com/browserpool/browserpool/capture/internal/jobs"
	"github.com/browserpool/browserpool/capture/internal/notify"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/results"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/tasks"
	"github.com/browserpool/browserpool/proxy"
)

// What came of a run, or of one of its pages.
const (
	outcomePending   = "pending"
	outcomeBaseline  = "baseline"
	outcomeUnchanged = "unchanged"
	outcomeChanged   = "changed"
	outcomeFailed    = "failed"
	outcomeSkipped   = "skipped" // only counted
)

// runsPerErasure bounds a transaction that deletes history.
const runsPerErasure = 20

// erasures has the id of each deleted watch whose history is still there.
var erasures = tasks.Queue[string]("erase")

// RunSummary is a run without its pages.
type RunSummary struct {
	ID      string       `json:"id"`
	Outcome string       `json:"outcome" enum:"pending,changed,failed,baseline,unchanged" doc:"The first of these that holds for any of its pages."`
	DueAt   time.Time    `json:"dueAt"`
	EndedAt time.Time    `json:"endedAt,omitzero"`
	Changed int          `json:"changed" doc:"Pages that changed."`
	Failed  int          `json:"failed" doc:"Pages that failed."`
	Partial int          `json:"partial,omitzero" doc:"Pages on which a selector matched nothing, or of which a part or the diff is missing."`
	Error   *proxy.Error `json:"error,omitempty" doc:"While it is pending, why a page or its judging is being tried again. Afterwards, why it could not be judged."`
}

// Run is a run as it is stored.
type Run struct {
	RunSummary `json:"summary"`
	Pages      []Page `json:"pages"`
}

// Page is one page of a run.
type Page struct {
	URL     string       `json:"url"`
	Outcome string       `json:"outcome"`
	Status  int          `json:"status,omitzero"`
	Error   *proxy.Error `json:"error,omitempty"`
	Added   int          `json:"added,omitzero"`
	Removed int          `json:"removed,omitzero"`
	Archive *results.Ref `json:"archive,omitempty"`
	Diff    *results.Ref `json:"diff,omitempty"`
	// Earlier is the baseline's text, if no diff came of it and it may still be there.
	Earlier *results.Ref `json:"earlier,omitempty"`
	// Wreck says that Archive is only a screenshot of the failure. It is kept there so that a node of any release deletes it.
	Wreck bool `json:"wreck,omitzero"`
	Notes
}

// Screenshot returns the picture of a page that failed, or nil.
func (p Page) Screenshot() *results.Ref {
	if p.Outcome != outcomeFailed || p.Archive == nil || !strings.HasPrefix(p.Archive.Type, "image/") {
		return nil
	}
	return p.Archive
}

// memory is what a watch carries from one run to the next.
type memory struct {
	Baselines map[string]baseline `json:"baselines"` // by URL
	Runs      []kept              `json:"runs"`      // oldest first
}

type baseline struct {
	Terms    string       `json:"terms,omitempty"`
	Hash     string       `json:"hash,omitempty"`
	Text     *results.Ref `json:"text,omitempty"`
	Failures int          `json:"failures,omitzero"` // in a row
	Reported bool         `json:"reported,omitzero"`
	fingerprint
}

type kept struct {
	ID   string `json:"id"`
	Bare bool   `json:"bare,omitzero"` // it has no archive or change
}

func memoryKey(watch string) string   { return "memory/" + watch }
func runKey(watch, run string) string { return "run/" + watch + "/" + run }

// adopt counts the last run in the history if it was abandoned, which left the memory alone.
func (m *memory) adopt(last *RunSummary) {
	if last.abandoned() {
		m.Runs = append(m.Runs, kept{ID: last.ID, Bare: true})
	}
}

// remember adds a run, and forgets others to keep within limit. Bare runs go first, so
// that a page which is checked every few minutes does not lose its changes to them.
func (m *memory) remember(tx *store.Tx, watch string, run Run, limit int) {
	for excess := min(len(m.Runs)+1-limit, runsPerErasure); excess > 0; excess-- {
		oldest := max(slices.IndexFunc(m.Runs, func(k kept) bool { return k.Bare }), 0)
		forget(tx, runKey(watch, m.Runs[oldest].ID))
		m.Runs = slices.Delete(m.Runs, oldest, oldest+1)
	}
	m.Runs = append(m.Runs, kept{run.ID, !slices.ContainsFunc(run.Pages, func(p Page) bool { return p.Archive != nil && !p.Wreck || p.Diff != nil || p.NoDiff != "" })})
	tx.Put(runKey(watch, run.ID), run)
}

func forget(tx *store.Tx, key string) {
	var run Run
	if !tx.Get(key, &run) {
		return
	}
	var refs []*results.Ref
	for _, page := range run.Pages {
		refs = append(refs, page.Archive, page.Diff, page.Earlier)
	}
	results.Drop(tx, refs...)
	notify.Forget(tx, run.ID)
	tx.Delete(key)
}

func (w *Watches) erase(_ context.Context, watch string) (func(*store.Tx) error, error) {
	return func(tx *store.Tx) error {
		keys := tx.Keys(store.Range{Prefix: runKey(watch, ""), Limit: runsPerErasure})
		for _, key := range keys {
			forget(tx, key)
		}
		if len(keys) == runsPerErasure {
			erasures.Add(tx, time.Now(), watch)
			return nil
		}
		var m memory
		tx.Get(memoryKey(watch), &m)
		tx.Delete(memoryKey(watch))
		m.dropBaselines(tx)
		return nil
	}, nil
}

func (m *memory) dropBaselines(tx *store.Tx) {
	var texts []*results.Ref
	for _, b := range m.Baselines {
		texts = append(texts, b.Text)
	}
	results.Drop(tx, texts...)
}

// GetRun returns a run. One that is pending has its progress instead of its pages.
func (w *Watches) GetRun(ctx context.Context, tenant, id, runID string) (run Run, progress jobs.Progress, err error) {
	watch, err := w.Get(ctx, tenant, id)
	if err != nil {
		return run, progress, err
	}
	if watch.Running != nil && watch.Running.ID == runID {
		job, err := w.cfg.Jobs.Get(ctx, jobs.Ref{Tenant: tenant, ID: runID, Watch: id})
		if !fault.NotFound.Is(err) { // or else it has just been judged
			return Run{RunSummary: *watch.Running}, job.Progress, err
		}
	}
	found, err := w.cfg.Store.Get(ctx, runKey(id, runID), &run)
	if err == nil && !found {
		err = fault.NotFound.Errorf(`that watch has no run %.64q; it keeps only as many as its "history"`, runID)
	}
	return run, jobs.Progress{Total: len(run.Pages), Done: len(run.Pages) - run.Failed, Failed: run.Failed}, err
}
