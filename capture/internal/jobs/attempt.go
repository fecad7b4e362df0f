package jobs

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/results"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/proxy"
)

const (
	// checkInterval is how soon work stops after its job is cancelled.
	checkInterval = time.Second
	// stopGrace is how long work that was told to stop is waited for.
	stopGrace = 5 * time.Second
	// saveTimeout limits the storing of an outcome, through an outage too.
	saveTimeout   = 2 * time.Minute
	maxRetryPause = time.Minute
	requeuePause  = time.Second
	// maxTurnedAway is how long a page goes on asking for a browser.
	maxTurnedAway = 24 * time.Hour
)

// The failures of a page that are not the page's own.
var (
	errUnwanted = errors.New("the page is no longer wanted of this node")
)

var (
	// passing are the codes of failures that say nothing about the page, so that another attempt may succeed.
	passing = []string{
		"browser_crashed", "browser_unavailable", "internal", "jar_unavailable", "job_abandoned", "jobs_unavailable",
		"node_unreachable", "profile_busy", "profile_unavailable", "session_ended",
	}
	// turnedAway are those of a page that got no browser. It goes on waiting, up to maxTurnedAway, at no cost in attempts.
	turnedAway = []string{"draining", "not_ready", "queue_full", "queue_timeout"}
)

// Work does one page of a job, in one session. It may return an output along with an error.
// If that is a [*fault.Death], the page is tried again whatever its attempts, so it must be safe to repeat.
type Work func(context.Context, Input) (Output, error)

// Input is what a page is done by.
type Input struct {
	Ref     Ref
	Request []byte // its job's
	URL     string
	Alone   bool // it must not share a Chrome
}

// Output is what came of a page.
type Output struct {
	Status  int    // the site's
	Type    string // of Content; empty if there is none
	Content []byte
	Text    *string         // what a watch compares
	Hash    string          // what a watch compares it by; by default, its own
	Reading json.RawMessage // what else the watch has noticed
	Gaps    Gaps
}

// Hash is the form in which texts are compared.
func Hash(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) }

// An outcome is an Output that has been stored.
type outcome struct {
	status       int
	result, text *results.Ref
	hash         string
	reading      json.RawMessage
	gaps         Gaps
	err          *proxy.Error
	death        *fault.Death // set if that is what err tells of
	alone        bool         // that Chrome was the page's own
	handedBack   bool         // the node is stopping, which costs the page no attempt unless it may have only one
}

// An attempt is this node's work in one slot.
type attempt struct {
	*Jobs
	key   string
	slot  slot
	url   string
	alone bool
}

func (a *attempt) run(node context.Context) {
	defer a.held.Delete(a.slot.Token)
	work, stopWork := context.WithCancelCause(node)
	defer stopWork(nil)
	// The slot is held, and the outcome stored, for a little longer than the node runs.
	ctx, cancel := context.WithCancel(context.WithoutCancel(node))
	defer context.AfterFunc(node, func() { time.AfterFunc(stopGrace, cancel) })()
	holding := make(chan struct{})
	go func() {
		defer close(holding)
		a.hold(ctx, stopWork)
	}()
	defer func() { cancel(); <-holding }()

	output, err := a.work(work)
	var o outcome
	switch {
	case errors.Is(context.Cause(work), errUnwanted):
		o.err = fault.JobAbandoned.Errorf("%v", errUnwanted)
	case err != nil && node.Err() != nil && !fault.Draining.Is(err):
		o.err, o.handedBack = fault.JobAbandoned.Errorf("the node that was working on it was shut down"), true
	default:
		o = a.keep(ctx, output, err)
	}
	a.record(ctx, o)
}

// work returns even if the work is stuck, so that no page keeps a slot for ever.
func (a *attempt) work(ctx context.Context) (Output, error) {
	ctx, cancel := context.WithTimeoutCause(ctx, a.cfg.Timeout, fault.JobAbandoned.Errorf("it had not ended after %s; raise --job-timeout", a.cfg.Timeout))
	defer cancel()
	request, err := a.cfg.Store.Bytes(ctx, a.slot.Ref.requestKey())
	if err != nil {
		return Output{}, err
	}
	if request == nil {
		return Output{}, fault.JobAbandoned.Errorf("its job has ended")
	}
	type result struct {
		output Output
		err    error
	}
	done := make(chan result, 1)
	go func(input Input) {
		var r result
		r.err = contain.Run(a.cfg.Log, func() (err error) { r.output, err = a.cfg.Work(ctx, input); return err })
		done <- r
	}(Input{a.slot.Ref, request, a.url, a.alone})
	select {
	case r := <-done:
		if r.err == nil || ctx.Err() == nil {
			return r.output, r.err
		}
	case <-ctx.Done():
		select {
		case <-done:
		case <-time.After(stopGrace / 2):
		}
	}
	return Output{}, context.Cause(ctx)
}

// hold renews the slot until ctx ends, and stops the work if the slot is lost or the job is over.
func (a *attempt) hold(ctx context.Context, stopWork context.CancelCauseFunc) {
	for wait.Sleep(ctx, min(checkInterval, a.cfg.Lease/4)) == nil {
		var wanted bool
		err := a.cfg.Store.Update(ctx, func(tx *store.Tx) error {
			var job Job
			s, held := a.stillHeld(tx)
			wanted = held && tx.Get(s.Ref.key(), &job) && !job.ended()
			if held && time.Until(s.Until) < a.cfg.Lease*4/5 {
				s.Until = time.Now().Add(a.cfg.Lease)
				tx.Put(a.key, s)
			}
			return nil
		})
		if err == nil && !wanted {
			stopWork(errUnwanted)
		}
	}
}

func (a *attempt) stillHeld(tx *store.Tx) (s slot, held bool) {
	held = tx.Get(a.key, &s) && s.Token == a.slot.Token
	return s, held
}

func (a *attempt) keep(ctx context.Context, output Output, failure error) outcome {
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	o := outcome{status: output.Status, reading: output.Reading, gaps: output.Gaps}
	var err error
	if output.Type != "" {
		o.result, err = a.put(ctx, output.Type, output.Content)
	}
	if output.Text != nil && err == nil {
		if o.hash = output.Hash; o.hash == "" {
			o.hash = Hash(*output.Text)
		}
		o.text, err = a.put(ctx, "text/plain; charset=utf-8", []byte(*output.Text))
	}
	if failure == nil {
		failure = err
	}
	if failure == nil {
		return o
	}
	if death, died := errors.AsType[*fault.Death](failure); died {
		o.death, o.alone = death, a.alone
	}
	var known bool
	if o.err, known = errors.AsType[*proxy.Error](Explain(failure)); !known {
		a.cfg.Log.Error("a job's page failed", "job", a.slot.Ref.ID, "page", a.slot.Page, "error", failure)
		o.err = fault.Internal.Errorf("the server failed; its log has the cause")
	}
	return o
}

// put waits out an outage of the store until ctx ends, as the bucket's client does for a while with one of the bucket.
func (a *attempt) put(ctx context.Context, mediaType string, content []byte) (*results.Ref, error) {
	for {
		ref, err := a.cfg.Results.Put(ctx, mediaType, content)
		if !errors.Is(err, store.ErrUnavailable) || wait.Sleep(ctx, checkInterval) != nil {
			return ref, err
		}
	}
}

// Explain gives a failure of the store or of results its code, and returns any other error as it is.
func Explain(err error) error {
	switch {
	case errors.Is(err, store.ErrFull):
		return fault.StorageFull.Errorf("%v", err)
	case errors.Is(err, results.ErrGone):
		return fault.NotFound.Errorf("%v", err)
	case errors.Is(err, store.ErrUnavailable), errors.Is(err, results.ErrUnavailable):
		return fault.JobsUnavailable.Errorf("%v", err)
	}
	return err
}

// record waits out a short outage. If it gives up, the slot lapses.
func (a *attempt) record(ctx context.Context, o outcome) {
	ctx, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	for {
		err := a.cfg.Store.Update(ctx, func(tx *store.Tx) error {
			if s, held := a.stillHeld(tx); held {
				return a.settle(tx, a.key, s, o)
			}
			return nil // what it stored and nobody kept is deleted in time
		})
		if err == nil {
			return
		}
		if wait.Sleep(ctx, checkInterval) != nil {
			a.cfg.Log.Warn("a page's outcome could not be stored", "job", a.slot.Ref.ID, "page", a.slot.Page, "error", err)
			return
		}
	}
}

// settle frees a slot, and ends its page or has it tried again.
func (j *Jobs) settle(tx *store.Tx, slotKey string, s slot, o outcome) error {
	var job Job
	var page Page
	pageKey := s.Ref.pageKey(s.Page)
	tx.Delete(slotKey)
	if tx.Fetch(s.Ref.key(), pageKey, s.Ref.suspectsKey()); !tx.Get(s.Ref.key(), &job) || job.ended() || !tx.Get(pageKey, &page) {
		results.Drop(tx, o.result, o.text)
		return nil
	}
	earlier := page.Error
	if earlier != nil {
		job.Setback = nil
	}
	page.Status, page.Error = o.status, o.err
	waiting := o.err != nil && slices.Contains(turnedAway, o.err.Code)
	if !waiting {
		page.TurnedAwayAt = time.Time{}
	} else if page.TurnedAwayAt.IsZero() {
		page.TurnedAwayAt = time.Now().UTC()
	}
	if o.death != nil {
		suspect(tx, s.Ref, s.Page, o.alone)
	}
	switch {
	case o.err == nil:
		page.State = Done
		job.Progress.Done++
	case o.death != nil && o.alone:
		page.State, page.Error = Failed, o.death.Repeated()
		job.Progress.Failed++
	case o.death != nil, o.handedBack && job.MaxAttempts > 1, waiting && time.Since(page.TurnedAwayAt) < maxTurnedAway:
		page.State = Queued
		page.Attempts--
		retries.Add(tx, time.Now().Add(requeuePause), turn{s.Ref, true, s.Page})
	case slices.Contains(passing, o.err.Code) && page.Attempts < job.MaxAttempts:
		// The pauses differ, so that a page which brings its node down does not take the same neighbours along each time.
		pause := wait.Backoff(page.Attempts-1, time.Second, maxRetryPause)
		page.State = Queued
		retries.Add(tx, time.Now().Add(pause/2+rand.N(pause)), turn{s.Ref, true, s.Page})
	default:
		page.State = Failed
		job.Progress.Failed++
	}
	tx.Afterwards(j.attempts.WithLabelValues(page.State).Inc)
	if page.State == Queued {
		if !waiting || earlier == nil || earlier.Code != o.err.Code { // a page may be turned away every second
			tx.Afterwards(func() {
				j.cfg.Log.Info("a job's page will be tried again", "job", job.ID, "page", s.Page, "code", o.err.Code)
			})
		}
		results.Drop(tx, o.result, o.text)
		job.Setback = o.err
		tx.Put(job.Ref.key(), job)
		tx.Put(pageKey, page)
		return nil
	}
	if err := results.Keep(tx, o.result, o.text); err != nil {
		return err
	}
	page.Result, page.Text, page.Hash, page.Reading, page.Gaps = o.result, o.text, o.hash, o.reading, o.gaps
	tx.Put(pageKey, page)
	switch p := job.Progress; {
	case p.Done+p.Failed < p.Total:
		tx.Put(job.Ref.key(), job)
		return nil
	case p.Done > 0:
		return j.end(tx, &job, Done)
	default:
		job.Error = page.Error
		return j.end(tx, &job, Failed)
	}
}
