package watches

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/browserpool/browserpool/capture/internal/jobs"
	"github.com/browserpool/browserpool/internal/results"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
	"github.com/browserpool/browserpool/internal/testenv/s3test"
)

// long is text enough to go to the bucket.
var long = strings.Repeat("A line\n", 1000)

// changedInBucket returns a watch whose baseline is in a bucket, and whose page has changed since.
func changedInBucket(t *testing.T) (*node, *s3test.Server, string) {
	t.Parallel()
	s3 := s3test.Start(t)
	bucket, err := results.InBucket(s3.Address())
	if err != nil {
		t.Fatal(err)
	}
	n := newNodeWith(t, storetest.Kinds["file"](t)(), bucket).start()
	id := n.create(Definition{URL: "page", Paused: true, Webhook: hook}).ID
	n.pages.Store("page", long+"Price: 10")
	n.run(id, outcomeBaseline, 0)
	n.pages.Store("page", long+"Price: 12")
	return n, s3, id
}

// setBackRun starts a run, and waits until its watch says why it is still pending.
func (n *node) setBackRun(id, words string) {
	n.t.Helper()
	_, err := n.RunNow(n.t.Context(), tenant, id)
	n.must(err)
	storetest.Eventually(n.t, func() error {
		if run := n.get(id).Running; run == nil || run.Error == nil || !strings.Contains(run.Error.Message, words) {
			return fmt.Errorf("the run is %+v", run)
		}
		return nil
	})
}

// skipTo has the judging of the run in flight tried at once, as if it had failed so often, and returns the run when it has ended.
func (n *node) skipTo(id string, tries int) (run Run) {
	n.t.Helper()
	storetest.Write(n.t, n.cfg.Store, func(tx *store.Tx) {
		var r record
		tx.Get(watchKey(tenant, id), &r)
		for _, key := range tx.Keys(store.Range{Prefix: jobs.EndedRuns.Prefix()}) {
			tx.Delete(key)
		}
		r.Tries, run.ID = tries, r.Running.ID
		tx.Put(r.key(), r)
		tx.Put(jobs.EndedRuns.Prefix()+store.Stamp(time.Now())+"/skipped", struct {
			Tries   int      `json:"tries"`
			Payload jobs.Ref `json:"payload"`
		}{tries, r.jobOf(r.Running)})
	})
	storetest.Eventually(n.t, func() (err error) {
		if run, _, err = n.GetRun(n.t.Context(), tenant, id, run.ID); err == nil && run.Outcome == outcomePending {
			return fmt.Errorf("the run is %+v", run)
		}
		return err
	})
	return run
}

func TestALostBaselineCostsOneDiffAndSaysSo(t *testing.T) {
	for name, words := range map[string]string{"404": "no longer stored", "403": "s3:ListBucket"} {
		t.Run(name, func(t *testing.T) {
			n, s3, id := changedInBucket(t)
			if s3.Lose(); name == "403" {
				s3.Set(s3.NoListing)
			}
			run := n.run(id, outcomeChanged, 1)
			if page := run.Pages[0]; !strings.Contains(page.NoDiff, words) || page.Diff != nil || page.Added != 0 || run.Partial != 1 || run.Error != nil {
				t.Errorf("the run is %+v", run)
			}
			n.pages.Store("page", long+"Price: 14")
			if page := n.run(id, outcomeChanged, 2).Pages[0]; page.NoDiff != "" || page.Added != 1 || page.Removed != 1 {
				t.Errorf("the next change is %+v", page)
			}
		})
	}
}

func TestALossOfPermissionHidesNoChangeAndDestroysNoText(t *testing.T) {
	n, s3, id := changedInBucket(t)
	s3.Set(s3test.Refuse(http.MethodGet, http.StatusForbidden, "AccessDenied"))
	page := n.run(id, outcomeChanged, 1).Pages[0]
	s3.Set(nil)
	n.run(id, outcomeUnchanged, 1)
	storetest.WaitCount(t, n.cfg.Store, "task/discard/", 0)
	if text, err := n.cfg.Results.Read(t.Context(), *page.Earlier); !strings.Contains(string(text), "Price: 10") {
		t.Errorf("the earlier text has %d bytes (%v)", len(text), err)
	}
	n.must(n.Delete(t.Context(), tenant, id))
	storetest.WaitCount(t, n.cfg.Store, "", 1) // the webhook
	if keys := s3.Keys(); len(keys) > 0 {
		t.Errorf("the bucket still has %q", keys)
	}
}

func TestAnOutageShowsOnThePendingRunAndDelaysItOnlySoLong(t *testing.T) {
	for name, mended := range map[string]bool{"brief": true, "lasting": false} {
		t.Run(name, func(t *testing.T) {
			n, s3, id := changedInBucket(t)
			s3.Set(s3test.Refuse(http.MethodGet, http.StatusServiceUnavailable, "SlowDown"))
			if n.setBackRun(id, "throttling"); !mended {
				if run := n.skipTo(id, outageTries-1); run.Outcome != outcomeChanged || !strings.Contains(run.Pages[0].NoDiff, "throttling") {
					t.Errorf("the run is %+v", run)
				}
				return
			}
			s3.Set(nil)
			if run := n.run(id, outcomeChanged, 1); run.Pages[0].Diff == nil || run.Error != nil || run.Partial != 0 {
				t.Errorf("the run is %+v", run)
			}
		})
	}
}

func TestABucketThatNeverAnswersHoldsUpNoOtherWatch(t *testing.T) {
	n, s3, first := changedInBucket(t)
	ids := []string{first}
	for range judgesAtOnce {
		id := n.create(Definition{URL: "page", Paused: true}).ID
		n.run(id, outcomeBaseline, 0)
		ids = append(ids, id)
	}
	n.pages.Store("page", long+"Price: 14")
	var asked atomic.Int32
	s3.Set(func(w http.ResponseWriter, r *http.Request, next http.Handler) {
		if r.Method == http.MethodGet {
			asked.Add(1)
		}
		s3test.Hang(http.MethodGet)(w, r, next)
	})
	for _, id := range ids {
		_, err := n.RunNow(t.Context(), tenant, id)
		n.must(err)
	}
	storetest.Eventually(t, func() error {
		if asked.Load() < judgesAtOnce {
			return errors.New("a judge is free")
		}
		return nil
	})
	n.pages.Store("small", "Price: 10")
	n.run(n.create(Definition{URL: "small", Paused: true}).ID, outcomeBaseline, 0)
	n.setBackRun(first, "cannot reach the bucket")
}

func TestADiffThatTheBucketWillNotTakeSoonShowsWhy(t *testing.T) {
	for words, fault := range map[string]s3test.Fault{
		"throttling": s3test.Refuse(http.MethodPut, http.StatusServiceUnavailable, "SlowDown"), "cannot reach the bucket": s3test.Hang(http.MethodPut),
	} {
		t.Run(words, func(t *testing.T) {
			n, s3, id := changedInBucket(t)
			n.pages.Store("page", "Sold out") // only its diff is large enough for the bucket
			s3.Set(fault)
			n.setBackRun(id, words)
		})
	}
}

func TestARunThatCannotBeJudgedFailsAndTheNextFindsTheChange(t *testing.T) {
	n, _, id := changedInBucket(t)
	sound, err := n.cfg.Store.Bytes(t.Context(), memoryKey(id))
	n.must(err)
	storetest.Write(t, n.cfg.Store, func(tx *store.Tx) { tx.Put(memoryKey(id), "damaged") })
	for range 2 {
		n.setBackRun(id, "could not judge")
		if run := n.skipTo(id, judgeTries-1); run.Outcome != outcomeFailed || run.Pages[0].Error == nil {
			t.Errorf("the run is %+v", run)
		}
	}
	storetest.WaitCount(t, n.cfg.Store, runJobs, 0)
	storetest.WaitCount(t, n.cfg.Store, runKey(id, ""), 2) // the baseline, and the last failure
	storetest.Write(t, n.cfg.Store, func(tx *store.Tx) { tx.PutBytes(memoryKey(id), sound) })
	n.run(id, outcomeChanged, 2) // and the failures were told once

	storetest.WaitCount(t, n.cfg.Store, runKey(id, ""), 3)
	n.edit(id, func(d *Definition) { d.History = 1 })
	n.run(id, outcomeUnchanged, 2)
	storetest.WaitCount(t, n.cfg.Store, runKey(id, ""), 1) // the failure counts as history
}
