package capacity

import (
	"errors"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestQueuedClientsGetPastASessionThatChurnsPages(t *testing.T) {
	t.Parallel()
	const limit = 4
	f := newFleet(t, "--max-sessions=3", "--max-pages=4", "--new-page-timeout=0")
	busy, other := f.start(f.redis.Addr, longLease), f.start(f.redis.Addr, longLease)
	churner := harness.Connect(t, busy.URL(noPage))

	// With twice as many loops as tokens, the churner is always waiting for any token that it frees.
	var opened atomic.Int32
	var stop atomic.Bool
	var loops sync.WaitGroup
	churning := make(chan struct{})
	start := sync.OnceFunc(func() { close(churning) })
	defer loops.Wait()
	defer start()
	defer stop.Store(true)
	for range 2 * limit {
		loops.Go(func() {
			for !stop.Load() {
				page, err := openBlank(churner)
				if err == nil {
					opened.Add(1)
					<-churning
					err = churner.Call("", "Target.closeTarget", harness.Params{"targetId": page}, nil)
				}
				if err != nil {
					t.Errorf("the churner: %v", err)
					return
				}
			}
		})
	}
	busy.WaitCounts(harness.Counts{Sessions: 1, Pages: limit})
	needsTwo := enqueue(t, other.URL(noPage, "pages=2"))
	busy.WaitCounts(harness.Counts{Sessions: 1, Pages: limit, Waiting: 1})
	needsOne := enqueue(t, busy.URL(noPage))
	busy.WaitCounts(harness.Counts{Sessions: 1, Pages: limit, Waiting: 2})

	start()
	expectAlive(t, needsTwo.admitted())
	expectAlive(t, needsOne.admitted())
	before := opened.Load()
	harness.Eventually(t, func() error {
		if opened.Load() < before+2 {
			return errors.New("the churner no longer gets pages")
		}
		return nil
	})
}
