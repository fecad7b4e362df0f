package jobs

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/browserpool/browserpool/capture/internal/store"
)

const (
	// pageStride is how far a list moves back in its lane with each page, so that later jobs get turns too.
	pageStride = time.Second
	// ceilingAge is how long a node with waiting work goes by the same ceiling.
	ceilingAge = 5 * time.Second
)

// Run works on jobs until ctx ends, and then gives back the pages in hand. It begins none once draining is closed.
func (j *Jobs) Run(ctx context.Context, draining <-chan struct{}) {
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { expiries.Run(ctx, j.cfg.Config, 1, j.expire) })
	workers.Go(func() { retries.Run(ctx, j.cfg.Config, 1, requeue) })
	j.cfg.Store.Follow(ctx, []string{readyPrefix, slotPrefix}, func() (time.Time, error) {
		select {
		case <-draining:
			return time.Time{}, nil
		default:
		}
		begun, next, err := j.step(ctx)
		if begun != nil {
			j.held.Store(begun.slot.Token, true)
			workers.Go(func() { begun.run(ctx) })
		}
		return next, err
	})
}

func (j *Jobs) expire(_ context.Context, ref Ref) (func(*store.Tx) error, error) {
	return func(tx *store.Tx) error { j.Remove(tx, ref); return nil }, nil
}

// requeue puts a page ahead of those that came after its job.
func requeue(_ context.Context, again turn) (func(*store.Tx) error, error) {
	return func(tx *store.Tx) error {
		var job Job
		if tx.Get(again.Ref.key(), &job) && !job.ended() {
			tx.Put(readyKey(job.Ref, job.Position)+"/"+strconv.Itoa(again.Page), again)
		}
		return nil
	}, nil
}

// step begins one page if it can, and says when to look again if no record changes.
func (j *Jobs) step(ctx context.Context) (*attempt, time.Time, error) {
	taken, lapses, err := j.freeLapsedSlots(ctx)
	if err != nil {
		return nil, lapses, err
	}
	key, err := j.nextTurn(ctx)
	if key == "" {
		return nil, lapses, err
	}
	ceiling, err := j.cfg.Ceiling(ctx)
	if err != nil || len(taken) >= ceiling {
		return nil, time.Now().Add(min(ceilingAge, j.cfg.Lease)), nil // admission reports its own troubles
	}
	for n := 0; ; n++ {
		if free := fmt.Sprintf("%s%06d", slotPrefix, n); !slices.Contains(taken, free) {
			begun, err := j.begin(ctx, key, free)
			return begun, time.Now(), err
		}
	}
}

// freeLapsedSlots returns the keys of the other slots, and when the first of them would lapse.
func (j *Jobs) freeLapsedSlots(ctx context.Context) (taken []string, lapses time.Time, err error) {
	err = j.cfg.Store.Update(ctx, func(tx *store.Tx) error {
		taken, lapses = nil, time.Time{}
		for _, key := range tx.Keys(store.Range{Prefix: slotPrefix}) {
			var s slot
			tx.Get(key, &s)
			_, own := j.held.Load(s.Token)
			if !own && time.Now().After(s.Until) {
				lost := abandoned.Errorf("the node that was working on it stopped or fell silent")
				if err := j.settle(tx, key, s, outcome{err: lost}); err != nil {
					return err
				}
				continue
			}
			if own {
				s.Until = time.Now().Add(j.cfg.Lease)
			}
			if taken = append(taken, key); lapses.IsZero() || s.Until.Before(lapses) {
				lapses = s.Until
			}
		}
		return nil
	})
	return taken, lapses, err
}

// nextTurn returns the key of the head of the lane after the last one served, or "".
func (j *Jobs) nextTurn(ctx context.Context) (string, error) {
	for _, after := range []string{readyPrefix + j.lastLane + store.Last, ""} {
		head, err := j.cfg.Store.Scan(ctx, store.Range{Prefix: readyPrefix, After: after, Limit: 1})
		if err != nil {
			return "", err
		}
		if len(head) > 0 {
			return head[0].Key, nil
		}
	}
	return "", nil
}

// begin moves a page from its lane to a slot. It returns nil if another node was quicker to either.
func (j *Jobs) begin(ctx context.Context, turnKey, slotKey string) (a *attempt, err error) {
	err = j.cfg.Store.Update(ctx, func(tx *store.Tx) error {
		var next turn
		var job Job
		var page Page
		a = nil
		if tx.Fetch(turnKey, slotKey); !tx.Get(turnKey, &next) || tx.Get(slotKey, nil) {
			return nil
		}
		tx.Delete(turnKey)
		if !tx.Get(next.Ref.key(), &job) || job.ended() {
			return nil
		}
		now := time.Now().UTC()
		if job.State == Queued {
			job.State, job.StartedAt = Running, now
			tx.Afterwards(func() { j.wait.Observe(now.Sub(job.CreatedAt).Seconds()) })
		}
		if !next.Again {
			next.Page = job.Begun
			job.moveOn(tx)
		}
		tx.Get(job.Ref.pageKey(next.Page), &page)
		page.State = Running
		page.Attempts++
		a = &attempt{Jobs: j, key: slotKey, url: page.URL, slot: slot{job.Ref, next.Page, rand.Text(), now.Add(j.cfg.Lease)}}
		tx.Put(job.Ref.pageKey(next.Page), page)
		tx.Put(job.Ref.key(), job)
		tx.Put(slotKey, a.slot)
		return nil
	})
	if err != nil || a == nil {
		return nil, err
	}
	j.lastLane = a.slot.Ref.lane()
	return a, nil
}

// moveOn gives the job's next page a turn. A watch's run keeps its place, so that runs end in the order in which they came due.
func (j *Job) moveOn(tx *store.Tx) {
	if j.Begun++; j.Ref.Watch == "" {
		j.Position = j.Position.Add(pageStride)
	}
	if j.Begun < j.Progress.Total {
		tx.Put(j.readyKey(), turn{Ref: j.Ref})
	}
}
