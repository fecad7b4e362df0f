// Package jobs keeps work until it is done, and shares it out between nodes, a page at a time.
//
// Each page is in exactly one place: waiting in a lane, in a slot, waiting to be tried again, or ended. Each
// move between them is one transaction, so an accepted job always ends. A page may be loaded more than once,
// but only the holder of its slot can record a result.
package jobs

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/browserpool/browserpool/capture/internal/notify"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/results"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/tasks"
)

var (
	// EndedRuns has a task for each job of a watch that has ended. Whoever does it calls [Jobs.Take].
	EndedRuns = tasks.Queue[Ref]("judge")

	expiries = tasks.Queue[Ref]("expire")
	retries  = tasks.Queue[turn]("retry")
)

// Config holds the settings of a node's jobs.
type Config struct {
	tasks.Config
	Results *results.Results
	// Work does one page.
	Work Work
	// Ceiling returns how many pages may run at once in the fleet. At zero, this node runs none.
	Ceiling func(context.Context) (int, error)
	// Sessions returns how many sessions a tenant has, live or for jobs, and its quota, which is zero if it has none.
	Sessions func(ctx context.Context, tenant string) (used, quota int, err error)
	// MaxQueued limits each tenant's jobs that have pages yet to begin.
	MaxQueued int
	// Attempts is how often a page is begun, unless its job says otherwise.
	Attempts int
	// Timeout limits an attempt, with its wait for a browser.
	Timeout time.Duration
	// TTL is how long a job is kept after its end.
	TTL time.Duration
}

// Jobs is safe for concurrent use.
type Jobs struct {
	cfg      Config
	jobs     *prometheus.CounterVec
	attempts *prometheus.CounterVec
	wait     prometheus.Histogram

	held     sync.Map // the tokens of this node's slots
	lastLane string   // the runner's
}

// New registers the metrics, and touches no record.
func New(cfg Config) *Jobs {
	j := &Jobs{
		cfg:  cfg,
		jobs: cfg.Counter("browserpool_jobs_total", "Jobs that this node queued or saw end, apart from watches' runs.", "state", Queued, Done, Failed, Cancelled),
		attempts: cfg.Counter("browserpool_job_attempts_total", "Attempts at a page of a job or a watch, by the state in which they left it.",
			"state", Done, Failed, Queued),
		wait: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name: "browserpool_job_wait_seconds", Help: "From a job's or a run's creation to the start of its first page.", Buckets: prometheus.ExponentialBuckets(0.01, 4, 11),
		}),
	}
	cfg.Metrics.MustRegister(j.wait,
		cfg.Store.Gauge("browserpool_jobs_queued", "The fleet's jobs and runs that have a page waiting for a slot.", readyPrefix),
		cfg.Store.Gauge("browserpool_job_pages_running", "Slots in use across the fleet.", slotPrefix))
	return j
}

// Order is a job that is yet to be stored.
type Order struct {
	Ref    Ref
	Format string
	// URLs has one entry for each page, which is empty for a page that has no address.
	URLs []string
	// Name and Address are a script's: what it calls itself, and where it first goes.
	Name, Address string
	Labels        []string
	// Request is given to [Work] as JSON, and deleted when the job ends.
	Request  any
	Attempts int
	Webhook  *notify.Webhook
	// Position is its place in its lane. Zero means now.
	Position time.Time
}

// receipt is what an idempotency key stands for.
type receipt struct {
	ID          string `json:"id"`
	Fingerprint string `json:"fingerprint"`
}

// Submit stores a job. Given a key that the tenant has used before, it returns that job instead,
// provided that the fingerprint of the request is the same.
func (j *Jobs) Submit(ctx context.Context, order Order, key, fingerprint string) (job Job, err error) {
	if key != "" {
		key = fmt.Sprintf("idempotency/%s/%x", store.Part(order.Ref.Tenant), sha256.Sum256([]byte(key)))
	}
	queued, err := j.cfg.Store.Count(ctx, readyPrefix+order.Ref.lane())
	if err != nil {
		return job, err
	}
	err = j.cfg.Store.Update(ctx, func(tx *store.Tx) error {
		var earlier receipt
		if key != "" && tx.Get(key, &earlier) && tx.Get(Ref{Tenant: order.Ref.Tenant, ID: earlier.ID}.key(), &job) {
			if earlier.Fingerprint != fingerprint {
				return fault.KeyReused.Errorf("that Idempotency-Key belongs to job %s, whose request was different; use a new key for a new job", job.ID)
			}
			return nil
		}
		if queued >= j.cfg.MaxQueued {
			return fault.TooManyJobs.Errorf("%d of your jobs are queued; retry later, or raise --max-queued-jobs", queued)
		}
		tx.NeedRoom()
		job = j.Add(tx, order)
		if key != "" {
			job.Idempotency = key
			tx.Put(key, receipt{job.ID, fingerprint})
			tx.Put(job.Ref.key(), job)
		}
		tx.Afterwards(j.jobs.WithLabelValues(Queued).Inc)
		return nil
	})
	return job, err
}

// Add stores a job as part of a larger transaction. It reads nothing.
func (j *Jobs) Add(tx *store.Tx, order Order) Job {
	now := time.Now().UTC()
	job := Job{
		Ref: order.Ref, Webhook: order.Webhook, MaxAttempts: order.Attempts, Position: order.Position,
		Summary: Summary{
			ID: order.Ref.ID, State: Queued, Format: order.Format, Name: order.Name, URL: cmp.Or(order.URLs[0], order.Address), Labels: order.Labels,
			Progress: Progress{Total: len(order.URLs)}, CreatedAt: now,
		},
	}
	if job.MaxAttempts == 0 {
		job.MaxAttempts = j.cfg.Attempts
	}
	if job.Position.IsZero() {
		job.Position = now
	}
	for i, address := range order.URLs {
		tx.Put(job.Ref.pageKey(i), Page{Index: i, URL: address, State: Queued})
	}
	tx.Put(job.Ref.requestKey(), order.Request)
	tx.Put(job.readyKey(), turn{Ref: job.Ref})
	tx.Put(job.Ref.key(), job)
	return job
}

func missing(ref Ref) error {
	return fault.NotFound.Errorf("you have no job %.64q; it may have expired, and GET /jobs lists the others", ref.ID)
}

// Get returns a job.
func (j *Jobs) Get(ctx context.Context, ref Ref) (job Job, err error) {
	found, err := j.cfg.Store.Get(ctx, ref.key(), &job)
	if err == nil && !found {
		err = missing(ref)
	}
	return job, err
}

// Pages returns some of a job's pages, in order. One whose record is lost has failed. A job that has just been deleted has none.
func (j *Jobs) Pages(ctx context.Context, job Job, offset, limit int) (pages []Page, err error) {
	if limit == 0 || offset >= job.Progress.Total {
		return nil, nil
	}
	keys := make([]string, min(limit, job.Progress.Total-offset))
	for i := range keys {
		keys[i] = job.Ref.pageKey(offset + i)
	}
	err = j.cfg.Store.Update(ctx, func(tx *store.Tx) error {
		tx.Fetch(keys...)
		pages = make([]Page, len(keys))
		for i, key := range keys {
			page := &pages[i]
			switch {
			case tx.Get(key, page):
				if job.State == Cancelled && (page.State == Queued || page.State == Running) {
					page.State = Cancelled
				}
			case tx.Get(job.Ref.key(), nil):
				page.State, page.Error = Failed, fault.Internal.Errorf("the server has lost this page's record; submit the page again")
			default:
				pages = nil
				return nil
			}
			page.Index = offset + i
		}
		return nil
	})
	return pages, err
}

// Cancel ends a job, unless it has ended. The results that it has are kept.
func (j *Jobs) Cancel(ctx context.Context, ref Ref) (job Job, err error) {
	err = j.cfg.Store.Update(ctx, func(tx *store.Tx) error {
		if job = (Job{}); !tx.Get(ref.key(), &job) {
			return missing(ref)
		}
		if job.ended() {
			return nil
		}
		return j.end(tx, &job, Cancelled)
	})
	return job, err
}

func (j *Jobs) end(tx *store.Tx, job *Job, state string) error {
	job.State, job.EndedAt = state, time.Now().UTC()
	tx.Delete(job.readyKey())
	tx.Delete(job.Ref.requestKey())
	forgetSuspects(tx, job.Ref)
	if job.Ref.Watch != "" {
		EndedRuns.Add(tx, job.EndedAt, job.Ref)
	} else {
		job.ExpiresAt = job.EndedAt.Add(j.cfg.TTL)
		job.Expiry = expiries.Add(tx, job.ExpiresAt, job.Ref)
		tx.Afterwards(j.jobs.WithLabelValues(state).Inc)
	}
	tx.Put(job.Ref.key(), job)
	if job.Webhook == nil {
		return nil
	}
	return job.Webhook.Post(tx, job.ID, "job."+state, job.Summary)
}

// Delete removes a job and its results, and stops it if it is running.
func (j *Jobs) Delete(ctx context.Context, ref Ref) error {
	return j.cfg.Store.Update(ctx, func(tx *store.Tx) error {
		if !tx.Get(ref.key(), nil) {
			return missing(ref)
		}
		j.Remove(tx, ref)
		return nil
	})
}

// Remove is Delete as part of a larger transaction. Like [Jobs.Take], it trusts ref.
func (j *Jobs) Remove(tx *store.Tx, ref Ref) {
	var refs []*results.Ref
	for _, page := range j.Take(tx, ref) {
		refs = append(refs, page.Result, page.Text)
	}
	results.Drop(tx, refs...)
	notify.Forget(tx, ref.ID)
}

// Expire has a job removed soon. It reads nothing.
func (j *Jobs) Expire(tx *store.Tx, ref Ref) { expiries.Add(tx, time.Now(), ref) }

// Take removes whatever is left of a job and returns its pages, whose results are then the caller's to drop.
// Most parts go by the id alone, so the caller must know that the job is ref's tenant's.
func (j *Jobs) Take(tx *store.Tx, ref Ref) (pages []Page) {
	job := Job{Ref: ref}
	tx.Get(ref.key(), &job)
	for _, key := range tx.Keys(store.Range{Prefix: ref.pagePrefix()}) {
		var page Page
		tx.Get(key, &page)
		tx.Delete(key)
		pages = append(pages, page)
	}
	forgetSuspects(tx, ref)
	for _, key := range []string{ref.key(), ref.requestKey(), job.readyKey(), job.Idempotency, job.Expiry} {
		if key != "" {
			tx.Delete(key)
		}
	}
	return pages
}
