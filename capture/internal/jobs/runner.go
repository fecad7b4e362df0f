package jobs

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"strconv"
	"sync"
	"time"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/store"
)

const (
	// pageStride is how far a list moves back in its lane with each page, so that later jobs get turns too.
	pageStride = time.Second
	// ceilingAge is how long a node with waiting work goes by the same ceiling.
	ceilingAge = 5 * time.Second
	// quotaAge is how soon a tenant that was passed over is looked at again, since the end of a session changes no record.
	quotaAge = 250 * time.Millisecond
)

// Run works on jobs until ctx ends, and then gives back the pages in hand. It begins none once draining is closed.
func (j *Jobs) Run(ctx context.Context, draining <-chan struct{}) {
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() { expiries.Run(ctx, j.cfg.Config, 1, j.expire) })
	workers.Go(func() { retries.Run(ctx, j.cfg.Config, 1, requeue) })
	workers.Go(func() { reviews.Run(ctx, j.cfg.Config, 1, review) })
	j.cfg.Store.Follow(ctx, []string{readyPrefix, slotPrefix}, func() (time.Time, error) {
		select {
		case <-draining:
			return time.Time{}, nil
		default:
		}
		begun, next, err := j.step(ctx)
		if begun != nil {
			j.held.Store(begun.slot.Token, true)
			workers.Go(contain.Guard{Log: j.cfg.Log}.Func(func() { begun.run(ctx) })) // after a panic, the slot lapses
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
	key, next, err := j.turnAfter(ctx, j.lastLane)
	if key == "" {
		return nil, lapses, err
	}
	ceiling, err := j.cfg.Ceiling(ctx)
	if err != nil || len(taken) >= ceiling {
		return nil, time.Now().Add(min(ceilingAge, j.cfg.Lease)), nil // admission reports its own troubles
	}
	for passed := map[string]bool{}; !j.mayBegin(ctx, next.Tenant, taken, ceiling); {
		passed[next.lane()] = true
		if key, next, err = j.turnAfter(ctx, next.lane()); key == "" || passed[next.lane()] {
			return nil, time.Now().Add(quotaAge), err
		}
	}
	for n := 0; ; n++ {
		free := fmt.Sprintf("%s%06d", slotPrefix, n)
		if _, busy := taken[free]; !busy {
			begun, err := j.begin(ctx, key, free)
			return begun, time.Now(), err
		}
	}
}

// mayBegin keeps a tenant from filling the slots with pages that would only wait on its quota. If its
// live clients have used that up, one page may hold a place in their queue, but never in the last slot.
func (j *Jobs) mayBegin(ctx context.Context, tenant string, taken map[string]string, ceiling int) bool {
	used, quota, err := j.cfg.Sessions(ctx, tenant)
	if quota == 0 {
		return true
	}
	held := 0
	for _, holder := range taken {
		if holder == tenant {
			held++
		}
	}
	return err == nil && (max(used, held) < quota || held == 0 && len(taken) < ceiling-1)
}

// freeLapsedSlots returns the tenant in each of the other slots, by its key, and when the first of them would lapse.
func (j *Jobs) freeLapsedSlots(ctx context.Context) (taken map[string]string, lapses time.Time, err error) {
	err = j.cfg.Store.Update(ctx, func(tx *store.Tx) error {
		taken, lapses = map[string]string{}, time.Time{}
		for _, key := range tx.Keys(store.Range{Prefix: slotPrefix}) {
			var s slot
			tx.Get(key, &s)
			_, own := j.held.Load(s.Token)
			if !own && time.Now().After(s.Until) {
				lost := fault.JobAbandoned.Errorf("the node that was working on it stopped or fell silent")
				if err := j.settle(tx, key, s, outcome{err: lost}); err != nil {
					return err
				}
				continue
			}
			if own {
				s.Until = time.Now().Add(j.cfg.Lease)
			}
			if taken[key] = s.Ref.Tenant; lapses.IsZero() || s.Until.Before(lapses) {
				lapses = s.Until
			}
		}
		return nil
	})
	return taken, lapses, err
}

// turnAfter returns the key and the job at the head of the lane that follows this one, going round, or "".
func (j *Jobs) turnAfter(ctx context.Context, lane string) (string, Ref, error) {
	for _, after := range []string{readyPrefix + lane + store.Last, ""} {
		head, err := j.cfg.Store.Scan(ctx, store.Range{Prefix: readyPrefix, After: after, Limit: 1})
		if err != nil {
			return "", Ref{}, err
		}
		if len(head) > 0 {
			var next turn
			if err := json.Unmarshal(head[0].Value, &next); err != nil {
				return "", Ref{}, fmt.Errorf("read the record %s: %w", head[0].Key, err)
			}
			return head[0].Key, next.Ref, nil
		}
	}
	return "", Ref{}, nil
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
		tx.Fetch(job.Ref.pageKey(next.Page), job.Ref.suspectsKey())
		tx.Get(job.Ref.pageKey(next.Page), &page)
		page.State = Running
		page.Attempts++
		a = &attempt{
			Jobs: j, key: slotKey, slot: slot{job.Ref, next.Page, rand.Text(), now.Add(j.cfg.Lease)},
			url: page.URL, alone: isSuspect(tx, job.Ref, next.Page),
		}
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
