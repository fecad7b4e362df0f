package watches

import (
	"errors"

	"github.com/browserpool/browserpool/capture/internal/jobs"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/proxy"
)

// judgeTries, whose pauses come to about half an hour, is when a run that cannot be judged at all is failed.
const judgeTries = 12

// setBack shows on a pending run why it could not be judged, and in the end fails it.
func (w *Watches) setBack(tx *store.Tx, ref jobs.Ref, try int, cause error) (giveUp bool) {
	var r record
	if !tx.Get(watchKey(ref.Tenant, ref.Watch), &r) || r.Running == nil || r.Running.ID != ref.ID {
		return false
	}
	failure, known := errors.AsType[*proxy.Error](jobs.Explain(cause))
	if !known {
		failure = fault.Internal.Errorf("the server could not judge the run; its log has the cause")
	}
	r.Running.Error, r.Tries = failure, try
	if giveUp = try >= judgeTries; giveUp {
		w.abandon(tx, &r)
	}
	tx.Put(r.key(), r)
	return giveUp
}

// abandon fails the run in flight and leaves the baselines, so the next run finds any change. It reads neither the
// job nor the watch's memory, which may be what is damaged. So each such run replaces the last, until one that is judged adopts it.
func (w *Watches) abandon(tx *store.Tx, r *record) {
	again := r.LastRun.abandoned()
	if again {
		forget(tx, runKey(r.ID, r.LastRun.ID))
	}
	n := notice{record: r, run: Run{RunSummary: *r.Running}, newFailure: !again}
	for _, address := range r.URLs {
		n.run.Pages = append(n.run.Pages, Page{URL: address, Outcome: outcomeFailed, Error: n.run.Error})
	}
	n.run.summarize()
	tx.Put(runKey(r.ID, n.run.ID), n.run)
	w.cfg.Jobs.Expire(tx, r.jobOf(r.Running))
	r.Running, r.Terms, r.LastRun = nil, "", &n.run.RunSummary
	tx.Afterwards(w.runs.WithLabelValues(outcomeFailed).Inc)
	if err := n.post(tx, w.cfg.Site); err != nil {
		tx.Afterwards(func() { w.cfg.Log.Error("cannot write a run's notifications", "watch", r.ID, "error", err) })
	}
}

// abandoned is for a run that has ended, or nil.
func (r *RunSummary) abandoned() bool { return r != nil && r.Error != nil }
