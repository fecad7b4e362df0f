// Package tasks runs small pieces of work at or after a time, on any node, at least once, and gives up on one that keeps failing.
//
// A task is added in the transaction that calls for it, so a crash cannot come between the two. Taking a task
// moves it to the end of a lease: if its node dies, it simply comes due again.
package tasks

import (
	"context"
	"errors"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/wait"
)

const (
	settleTimeout = 5 * time.Second
	maxPause      = 10 * time.Minute
	// maxTries of a task span about a week.
	maxTries = 1000

	stateRetried   = "retried"
	stateAbandoned = "abandoned"
)

// Queue is the name of a kind of task, whose payload is a T.
type Queue[T any] string

type task[T any] struct {
	At      time.Time `json:"at"`
	Tries   int       `json:"tries,omitzero"`
	Payload T         `json:"payload"`
}

// A Handler does a task, and returns what to commit with its removal, if anything.
// After an error or a panic from either, the task is tried again later, for about a week.
type Handler[T any] func(ctx context.Context, payload T) (func(*store.Tx) error, error)

// Prefix begins the key of each of its tasks.
func (q Queue[T]) Prefix() string { return "task/" + string(q) + "/" }

// Add returns the task's key. Until the task is due, deleting that withdraws it.
func (q Queue[T]) Add(tx *store.Tx, at time.Time, payload T) string {
	return q.put(tx, task[T]{At: at, Payload: payload})
}

// put makes a new key each time, so whoever finds its own key still there still has the task.
func (q Queue[T]) put(tx *store.Tx, t task[T]) string {
	key := q.Prefix() + store.Stamp(t.At) + "/" + store.NewID()
	tx.Put(key, t)
	return key
}

// Config is what all of a node's background work runs with.
type Config struct {
	Store *store.Store
	// Lease is how long the work of a dead node is left alone.
	Lease   time.Duration
	Log     *slog.Logger
	Metrics prometheus.Registerer
}

// A Worker is how a node does the tasks of one queue.
type Worker[T any] struct {
	AtOnce int
	Handle Handler[T]
	// Failed, if set, records a failed try, counted from 1, where the task's owner will see it. It reports whether to give up.
	Failed func(tx *store.Tx, payload T, try int, err error) (giveUp bool)
	// Late leaves each task to other nodes until it has been due for so long.
	Late time.Duration
}

// Run is [Queue.RunWith] for a worker that needs nothing more.
func (q Queue[T]) Run(ctx context.Context, cfg Config, atOnce int, handle Handler[T]) {
	q.RunWith(ctx, cfg, Worker[T]{AtOnce: atOnce, Handle: handle})
}

// RunWith does the tasks as they come due, until ctx ends. Then it gives back those in hand.
func (q Queue[T]) RunWith(ctx context.Context, cfg Config, w Worker[T]) {
	var workers sync.WaitGroup
	defer workers.Wait()
	failures := q.failures(cfg)
	busy := make(chan struct{}, w.AtOnce)
	cfg.Store.Follow(ctx, []string{q.Prefix()}, func() (time.Time, error) {
		busy <- struct{}{} // wait for one worker at least
		<-busy
		taken, next, err := q.take(ctx, cfg, w.AtOnce-len(busy), w.Late)
		if err != nil {
			return next, err
		}
		for _, h := range taken {
			busy <- struct{}{}
			workers.Go(func() {
				defer func() { <-busy }()
				if err := h.do(ctx, w.Handle); err != nil {
					h.fail(ctx, err, w.Failed, failures)
				}
			})
		}
		return next, nil
	})
}

// failures returns the queue's part, by state, of a counter that all queues share.
func (q Queue[T]) failures(cfg Config) *prometheus.CounterVec {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "browserpool_task_failures_total", Help: "Failed tries at background work, by whether it will be tried again.",
	}, []string{"task", "state"})
	if earlier, ok := errors.AsType[prometheus.AlreadyRegisteredError](cfg.Metrics.Register(counter)); ok {
		counter = earlier.ExistingCollector.(*prometheus.CounterVec)
	}
	counter = counter.MustCurryWith(prometheus.Labels{"task": string(q)})
	counter.WithLabelValues(stateRetried)
	counter.WithLabelValues(stateAbandoned)
	return counter
}

// held is a task that this node has taken.
type held[T any] struct {
	Config
	queue Queue[T]
	key   string
	task  task[T]
}

func (q Queue[T]) take(ctx context.Context, cfg Config, limit int, late time.Duration) (taken []*held[T], next time.Time, err error) {
	err = cfg.Store.Update(ctx, func(tx *store.Tx) error {
		taken, next = nil, time.Time{}
		now := time.Now()
		for _, key := range tx.Keys(store.Range{Prefix: q.Prefix(), Limit: limit}) {
			var t task[T]
			tx.Get(key, &t)
			if next = t.At.Add(late); next.After(now) {
				break
			}
			tx.Delete(key)
			t.At = now.Add(cfg.Lease)
			taken = append(taken, &held[T]{cfg, q, q.put(tx, t), t})
		}
		return nil
	})
	return taken, next, err
}

func (h *held[T]) do(ctx context.Context, handle Handler[T]) error {
	var effect func(*store.Tx) error
	var err error
	done := make(chan struct{})
	go func(payload T) {
		defer close(done)
		err = contain.Run(h.Log, func() (err error) { effect, err = handle(ctx, payload); return err })
	}(h.task.Payload)
	h.renewUntil(ctx, done)

	if err != nil {
		return err
	}
	return h.settle(ctx, effect)
}

// fail has the task tried again, or gives it up.
func (h *held[T]) fail(ctx context.Context, cause error, failed func(*store.Tx, T, int, error) bool, failures *prometheus.CounterVec) {
	if ctx.Err() != nil {
		h.move(ctx, 0)
		return
	}
	pause := wait.Backoff(h.task.Tries, time.Second, maxPause)
	h.task.Tries++
	h.task.At = time.Now().Add(pause)
	var giveUp bool
	commit := func(record bool) error {
		return h.settle(ctx, func(tx *store.Tx) error {
			if giveUp = record && failed(tx, h.task.Payload, h.task.Tries, cause) || h.task.Tries >= maxTries; !giveUp {
				h.queue.put(tx, h.task)
			}
			return nil
		})
	}
	err := commit(failed != nil)
	if err != nil && failed != nil { // the owner's record may be the very thing that is damaged
		err = commit(false)
	}
	if err == nil && giveUp {
		failures.WithLabelValues(stateAbandoned).Inc()
		h.Log.Error("a task was given up", "task", string(h.queue), "tries", h.task.Tries, "error", cause)
		return
	}
	failures.WithLabelValues(stateRetried).Inc()
	h.Log.Warn("a task failed and will be tried again", "task", string(h.queue), "pause", pause.String(), "error", cause)
}

func (h *held[T]) renewUntil(ctx context.Context, done <-chan struct{}) {
	for {
		select {
		case <-done:
			return
		case <-time.After(h.Lease / 3):
			h.move(ctx, h.Lease)
		}
	}
}

// move leaves the task where it is if the store fails, and it comes due when its lease ends.
func (h *held[T]) move(ctx context.Context, by time.Duration) {
	key := h.key
	h.task.At = time.Now().Add(by)
	if h.settle(ctx, func(tx *store.Tx) error { key = h.queue.put(tx, h.task); return nil }) == nil {
		h.key = key
	}
}

// settle removes the task and commits effect, unless another node has taken the task meanwhile.
func (h *held[T]) settle(ctx context.Context, effect func(*store.Tx) error) error {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), settleTimeout)
	defer cancel()
	return h.Store.Update(ctx, func(tx *store.Tx) error {
		if !tx.Get(h.key, nil) {
			return nil
		}
		tx.Delete(h.key)
		if effect == nil {
			return nil
		}
		return effect(tx)
	})
}

// Counter registers a counter with one label, each of whose values starts at zero.
func (c Config) Counter(name, help, label string, values ...string) *prometheus.CounterVec {
	counter := prometheus.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, []string{label})
	for _, value := range values {
		counter.WithLabelValues(value)
	}
	c.Metrics.MustRegister(counter)
	return counter
}
