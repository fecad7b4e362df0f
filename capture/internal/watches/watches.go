// Package watches loads pages on a schedule, and says when their text has changed.
//
// A run is a job. Dispatch stores that job and sets the next run in one transaction. When the job has ended, one more
// transaction moves the baselines, adds the run to the history and stores the notifications, so a crash loses none.
package watches

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/url"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/browserpool/browserpool/capture/internal/jobs"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/results"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/tasks"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy"
)

const (
	watchPrefix   = "watch/"
	duePrefix     = "due/"
	receiptPrefix = "added/"
	judgesAtOnce  = 4
)

// Config holds the settings of a node's watches.
type Config struct {
	tasks.Config
	Jobs    *jobs.Jobs
	Results *results.Results
	// Check refuses a definition whose pages could not be loaded, or whose webhook could not be called.
	Check func(tenant string, egress pool.Egress, d Definition) error
	// CheckRecipient refuses an address that this node would not send mail to.
	CheckRecipient func(address string) error
	// HasTenant reports whether a tenant still exists.
	HasTenant func(name string) bool
	// MaxWatches limits each tenant's watches.
	MaxWatches  int
	MinInterval time.Duration
	// Site is the address at which people reach the dashboard's server, or nil.
	Site *url.URL
}

// Watches is safe for concurrent use.
type Watches struct {
	cfg   Config
	runs  *prometheus.CounterVec
	delay prometheus.Histogram
}

// New registers the metrics, and touches no record.
func New(cfg Config) *Watches {
	w := &Watches{
		cfg: cfg,
		runs: cfg.Counter("browserpool_watch_runs_total", "Runs that this node judged or skipped, by outcome.",
			"outcome", outcomeBaseline, outcomeUnchanged, outcomeChanged, outcomeFailed, outcomeSkipped),
		delay: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "browserpool_watch_dispatch_delay_seconds", Help: "From when a run was due until it was queued.", Buckets: prometheus.ExponentialBuckets(0.01, 4, 11),
		}),
	}
	cfg.Metrics.MustRegister(w.delay, cfg.Store.Gauge("browserpool_watches", "The fleet's watches, paused or not.", watchPrefix))
	return w
}

// Run dispatches and judges runs until ctx ends.
func (w *Watches) Run(ctx context.Context) {
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() {
		jobs.EndedRuns.RunWith(ctx, w.cfg.Config, tasks.Worker[jobs.Ref]{AtOnce: judgesAtOnce, Handle: w.judge, Failed: w.setBack})
	})
	workers.Go(func() { erasures.Run(ctx, w.cfg.Config, 1, w.erase) })
	w.dispatch(ctx)
}

// Watch is what its owner is told of a watch.
type Watch struct {
	ID string `json:"id"`
	Definition
	CreatedAt    time.Time    `json:"createdAt"`
	NextRunAt    time.Time    `json:"nextRunAt,omitzero" doc:"Absent while it is paused."`
	Running      *RunSummary  `json:"running,omitempty" doc:"The run that is queued or under way."`
	LastRun      *RunSummary  `json:"lastRun,omitempty"`
	LastChangeAt time.Time    `json:"lastChangeAt,omitzero"`
	Error        *proxy.Error `json:"error,omitempty" doc:"Why it could not follow its schedule when it was last due."`
}

// record is a watch as it is stored. It keeps NextRunAt through a pause.
type record struct {
	Watch   `json:"watch"`
	Tenant  string      `json:"tenant"`
	Egress  pool.Egress `json:"egress"`            // that of the request which last defined it
	Terms   string      `json:"terms,omitempty"`   // those on which the run in flight reads its pages
	Tries   int         `json:"tries,omitzero"`    // at judging that run, which have failed
	Receipt string      `json:"receipt,omitempty"` // the key of that record, if it has one
}

func watchKey(tenant, id string) string { return watchPrefix + store.Part(tenant) + "/" + id }

func (r *record) key() string    { return watchKey(r.Tenant, r.ID) }
func (r *record) dueKey() string { return duePrefix + store.Stamp(r.NextRunAt) + "/" + r.ID }

func (r *record) jobOf(run *RunSummary) jobs.Ref {
	return jobs.Ref{Tenant: r.Tenant, ID: run.ID, Watch: r.ID}
}

func (r *record) view() Watch {
	view := r.Watch
	if view.Paused {
		view.NextRunAt = time.Time{}
	}
	return view
}

// save writes the record, and its place among those that come due. If NextRunAt has changed, the old place must have been deleted.
func (r *record) save(tx *store.Tx) {
	if tx.Put(r.key(), r); r.Paused {
		tx.Delete(r.dueKey())
	} else {
		tx.Put(r.dueKey(), r.key())
	}
}

// reschedule sets the next run to the schedule's first after now.
func (r *record) reschedule(tx *store.Tx, now time.Time) error {
	plan, err := r.plan(r.CreatedAt)
	if err == nil {
		tx.Delete(r.dueKey())
		r.NextRunAt = plan.Next(now).UTC()
	}
	return err
}

// begin sets the first run: at once, for a baseline, unless the start is still to come.
func (r *record) begin(tx *store.Tx, now time.Time) error {
	plan, err := r.plan(r.CreatedAt)
	if err != nil || plan.Start().After(now) {
		return r.reschedule(tx, now)
	}
	tx.Delete(r.dueKey())
	r.NextRunAt = now
	return nil
}

// define completes and checks a definition that is to take the place of old.
func (w *Watches) define(tenant string, egress pool.Egress, d, old Definition) (Definition, error) {
	d, err := w.complete(d)
	if err == nil {
		err = cmp.Or(d.checkAdded(old), w.cfg.Check(tenant, egress, d))
	}
	return d, err
}

// Draft returns the pages of a definition and the way that they are read, as Create would check and store them.
func (w *Watches) Draft(tenant string, egress pool.Egress, d Definition) (Definition, error) {
	d, err := d.completeReading()
	if err != nil {
		return d, err
	}
	draft := d.reading()
	draft.URLs = d.URLs
	return draft, cmp.Or(draft.checkAdded(Definition{}), w.cfg.Check(tenant, egress, draft))
}

// receipt is what an idempotency key stands for, while its watch is there.
type receipt struct {
	ID       string `json:"id"`
	Revision string `json:"revision"` // of the definition as it was given
	Paused   bool   `json:"paused,omitzero"`
}

// Create stores a watch, whose pages and webhook are held to egress. Given a key that the tenant has used
// before, it returns that watch instead, along with an error if the definition was another.
func (w *Watches) Create(ctx context.Context, tenant string, egress pool.Egress, given Definition, key string) (Watch, error) {
	d, err := w.define(tenant, egress, given, Definition{})
	if err != nil {
		return Watch{}, err
	}
	count, err := w.cfg.Store.Count(ctx, watchKey(tenant, ""))
	if err != nil {
		return Watch{}, err
	}
	fresh := record{Watch: Watch{ID: store.NewID(), Definition: d, CreatedAt: time.Now().UTC()}, Tenant: tenant, Egress: egress}
	if key != "" {
		fresh.Receipt = fmt.Sprintf("%s%s/%x", receiptPrefix, store.Part(tenant), sha256.Sum256([]byte(key)))
	}
	var r record
	err = w.cfg.Store.Update(ctx, func(tx *store.Tx) error {
		var earlier receipt
		if r = (record{}); key != "" && tx.Get(fresh.Receipt, &earlier) && tx.Get(watchKey(tenant, earlier.ID), &r) {
			if earlier != (receipt{r.ID, given.Revision(), given.Paused}) {
				return fault.KeyReused.Errorf("that Idempotency-Key belongs to watch %s, whose request was different; edit that, or use a new key for a new watch", r.ID)
			}
			return nil
		}
		if count >= w.cfg.MaxWatches {
			return fault.TooManyWatches.Errorf("you have %d watches; delete some, or raise --max-watches", count)
		}
		tx.NeedRoom()
		if r = fresh; key != "" {
			tx.Put(r.Receipt, receipt{r.ID, given.Revision(), given.Paused})
		}
		err := r.begin(tx, r.CreatedAt)
		r.save(tx)
		return err
	})
	return r.view(), err
}

func missing(id string) error {
	return fault.NotFound.Errorf("you have no watch %.64q; GET /watches lists those that you have", id)
}

// Get returns a watch.
func (w *Watches) Get(ctx context.Context, tenant, id string) (Watch, error) {
	var r record
	found, err := w.cfg.Store.Get(ctx, watchKey(tenant, id), &r)
	if err == nil && !found {
		err = missing(id)
	}
	if err == nil && r.Running != nil && r.Running.Error == nil {
		job, _ := w.cfg.Jobs.Get(ctx, r.jobOf(r.Running)) // it may just have been judged
		r.Running.Error = job.Setback
	}
	return r.view(), err
}

// change may call edit more than once.
func (w *Watches) change(ctx context.Context, tenant, id string, edit func(*store.Tx, *record) error) (Watch, error) {
	var r record
	err := w.cfg.Store.Update(ctx, func(tx *store.Tx) error {
		if r = (record{}); !tx.Get(watchKey(tenant, id), &r) {
			return missing(id)
		}
		err := edit(tx, &r)
		r.save(tx)
		return err
	})
	return r.view(), err
}

// Edit replaces a watch's definition with what edit makes of it, and its egress policy with that of the editor.
func (w *Watches) Edit(ctx context.Context, tenant, id string, egress pool.Egress, edit func(Definition) (Definition, error)) (Watch, error) {
	return w.change(ctx, tenant, id, func(tx *store.Tx, r *record) error {
		tx.NeedRoom()
		old := r.Definition
		d, err := edit(old)
		if err == nil {
			d, err = w.define(tenant, egress, d, old)
		}
		r.Definition, r.Egress, r.Error = d, egress, nil
		switch {
		case err != nil, d.Schedule == old.Schedule && d.Timezone == old.Timezone && d.StartAt == old.StartAt:
			return err
		case r.LastRun == nil && r.Running == nil:
			return r.begin(tx, time.Now().UTC())
		default:
			return r.reschedule(tx, time.Now())
		}
	})
}

// Pause stops or resumes a watch's schedule. A run that was missed meanwhile is made at once.
func (w *Watches) Pause(ctx context.Context, tenant, id string, paused bool) (Watch, error) {
	return w.change(ctx, tenant, id, func(_ *store.Tx, r *record) error {
		r.Paused = paused
		return nil
	})
}

// Delete removes a watch, stops its run, and has its history deleted soon.
func (w *Watches) Delete(ctx context.Context, tenant, id string) error {
	return w.cfg.Store.Update(ctx, func(tx *store.Tx) error {
		var r record
		if !tx.Get(watchKey(tenant, id), &r) {
			return missing(id)
		}
		if r.Running != nil {
			w.cfg.Jobs.Remove(tx, r.jobOf(r.Running))
		}
		if r.Receipt != "" {
			tx.Delete(r.Receipt)
		}
		tx.Delete(r.key())
		tx.Delete(r.dueKey())
		erasures.Add(tx, time.Now(), r.ID)
		return nil
	})
}
