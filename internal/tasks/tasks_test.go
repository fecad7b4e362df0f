package tasks_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
	"github.com/browserpool/browserpool/internal/tasks"
)

const queue = tasks.Queue[int]("test")

func serve(t *testing.T, cfg tasks.Config, handle func(context.Context, int) error) (stop func()) {
	return storetest.Go(t, func(ctx context.Context) {
		queue.Run(ctx, cfg, 3, func(ctx context.Context, n int) (func(*store.Tx) error, error) {
			return func(tx *store.Tx) error { tx.Put(fmt.Sprint("done/", n, "/", store.NewID()), true); return nil }, handle(ctx, n)
		})
	})
}

func TestEachTaskTakesEffectOnceAndNotBeforeItsTime(t *testing.T) {
	storetest.Each(t, func(t *testing.T, node storetest.Fleet) {
		s, at := node().Store, time.Now().Add(200*time.Millisecond)
		storetest.Write(t, s, func(tx *store.Tx) {
			queue.Add(tx, at.Add(time.Hour), -1)
			for n := range 30 {
				queue.Add(tx, at, n)
			}
		})
		for range 3 {
			serve(t, node(), func(_ context.Context, n int) error {
				if n < 0 || time.Now().Before(at) {
					t.Errorf("task %d ran early", n)
				}
				if n == 0 {
					time.Sleep(2 * storetest.Lease)
				}
				return nil
			})
		}
		storetest.WaitCount(t, s, queue.Prefix(), 1)
		storetest.WaitCount(t, s, "done/", 30)
	})
}

func TestATaskOutlastsAFailureAndItsNode(t *testing.T) {
	storetest.Each(t, func(t *testing.T, node storetest.Fleet) {
		first, stuck := node(), make(chan struct{})
		first.Lease = time.Hour // so the task is there for the next only if it is handed back
		storetest.Write(t, first.Store, func(tx *store.Tx) { queue.Add(tx, time.Now(), 1) })
		var tries atomic.Int32
		stop := serve(t, first, func(ctx context.Context, _ int) error {
			if tries.Add(1) == 2 {
				close(stuck)
				<-ctx.Done()
			}
			return errors.New("failed")
		})
		<-stuck
		stop()
		storetest.WaitCount(t, first.Store, "done/", 0)
		serve(t, node(), func(context.Context, int) error { return nil })
		storetest.WaitCount(t, first.Store, "done/", 1)
	})
}

func TestAPanicCostsOnlyItsOwnTaskOneTry(t *testing.T) {
	storetest.Each(t, func(t *testing.T, node storetest.Fleet) {
		cfg := node()
		storetest.Write(t, cfg.Store, func(tx *store.Tx) {
			for n := range 3 {
				tx.Put(fmt.Sprint(queue.Prefix(), store.Stamp(time.Now()), "/", n), map[string]int{"tries": -1, "payload": n})
			}
		})
		var inHandler, inEffect atomic.Bool
		storetest.Go(t, func(ctx context.Context) {
			queue.Run(ctx, cfg, 1, func(_ context.Context, n int) (func(*store.Tx) error, error) {
				if n == 0 && !inHandler.Swap(true) {
					panic("in the handler")
				}
				return func(tx *store.Tx) error {
					if tx.Put("done/"+store.NewID(), n); n == 1 && !inEffect.Swap(true) {
						panic("in the effect")
					}
					return nil
				}, nil
			})
		})
		storetest.WaitCount(t, cfg.Store, queue.Prefix(), 0)
		storetest.WaitCount(t, cfg.Store, "done/", 3)
	})
}

func TestATaskThatKeepsFailingIsCountedAndGivenUp(t *testing.T) {
	storetest.Each(t, func(t *testing.T, node storetest.Fleet) {
		cfg := node()
		storetest.Write(t, cfg.Store, func(tx *store.Tx) {
			tx.Put(queue.Prefix()+store.Stamp(time.Now())+"/old", map[string]int{"tries": 999, "payload": 0})
			queue.Add(tx, time.Now(), 1)
		})
		storetest.Go(t, func(ctx context.Context) {
			queue.RunWith(ctx, cfg, tasks.Worker[int]{
				AtOnce: 1,
				Handle: func(context.Context, int) (func(*store.Tx) error, error) { return nil, errors.New("failed") },
				Failed: func(tx *store.Tx, n, try int, err error) bool {
					if tx.Put(fmt.Sprint("shown/", try), err.Error()); n == 0 {
						panic("its owner's record is damaged")
					}
					return try == 2
				},
			})
		})
		storetest.WaitCount(t, cfg.Store, queue.Prefix(), 0)
		storetest.WaitCount(t, cfg.Store, "shown/", 2)
		storetest.Eventually(t, func() error {
			return testutil.GatherAndCompare(cfg.Metrics.(prometheus.Gatherer), strings.NewReader(`
				# HELP browserpool_task_failures_total Failed tries at background work, by whether it will be tried again.
				# TYPE browserpool_task_failures_total counter
				browserpool_task_failures_total{state="abandoned",task="test"} 2
				browserpool_task_failures_total{state="retried",task="test"} 1
			`))
		})
	})
}
