package archive

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/results"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/wait"
)

const (
	// commitInterval is the least time from one commit to the next, unless a batch was full or a reader waits.
	commitInterval = 100 * time.Millisecond
	longestPause   = 2 * time.Second
)

// crowded is the failure of a commit that needs so much more room.
type crowded size

func (crowded) Error() string { return "the records need more room" }

// write commits the queue's versions. Once last is closed, it returns when they are all written or a commit has failed.
func (a *Archive) write(ctx context.Context, last <-chan struct{}) {
	for failures, stopping := 0, false; ctx.Err() == nil; {
		batch, more := a.queue.take(a.bounds().over(shareOfOne).Near)
		if len(batch) == 0 && stopping {
			return
		}
		work, hurry, pause := a.queue.work, a.queue.hurry, (<-chan time.Time)(nil)
		if len(batch) > 0 {
			work, pause = nil, time.After(commitInterval)
			err := contain.Run(a.log, func() error { return a.writeBatch(ctx, batch) })
			a.queue.finish(batch, err != nil)
			switch {
			case err == nil && (more || stopping):
				failures = 0
				continue
			case err == nil:
				failures = 0
			case stopping:
				return
			default:
				if failures == 0 {
					a.log.Warn("sessions' records cannot be written, and wait in memory", "error", err)
				}
				hurry, pause = nil, time.After(wait.Backoff(failures, commitInterval, longestPause))
				failures++
			}
		}
		select {
		case <-work:
		case <-hurry:
		case <-pause:
		case <-last:
			stopping = true
		}
	}
}

// writeBatch makes room if it must. Where none can be made, it writes only what ends the records that are stored already.
func (a *Archive) writeBatch(ctx context.Context, batch []*version) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	room, err := a.room(ctx)
	tight := !a.diskHasRoom(0)
	for err == nil {
		err = a.commit(ctx, batch, room, tight)
		need, isCrowded := errors.AsType[crowded](err)
		switch {
		case isCrowded:
			var made bool
			made, err = a.makeRoom(ctx, room, size(need))
			tight = !made
		case errors.Is(err, store.ErrFull) && !tight:
			tight, err = true, a.relieve(ctx)
		case errors.Is(err, results.ErrGone):
			err = nil // commit has taken them out
		default:
			return err
		}
	}
	return err
}

func (a *Archive) commit(ctx context.Context, batch []*version, room size, tight bool) error {
	var ids []string
	for _, v := range batch {
		if ids = append(ids, v.ID); v.packed == nil {
			v.packed = a.packVersion(v)
		}
	}
	var dropped, files int
	err := a.update(ctx, ids, func(l *ledger) error {
		before := l.head.Size
		dropped, files = 0, 0
		for _, v := range batch {
			old, pieces := l.entry(v.ID), slices.Concat(v.pieces...)
			switch {
			case old.isFinal() && !old.Deleted: // an earlier try was made after all
			case old.isFinal():
				results.Drop(l.Tx, pieces...)
			case v.packed == nil || tight && (old == nil || v.State == Running):
				if results.Drop(l.Tx, pieces...); v.State != Running {
					dropped, files = dropped+1, files+len(v.Files)
				}
			case results.Keep(l.Tx, pieces...) != nil:
				return goneFiles{v}
			default:
				l.put(old, v.packed)
			}
		}
		if tight {
			return nil
		}
		l.NeedRoom()
		if growth := l.head.Size.minus(before); growth != (size{}) && !l.head.Size.fits(room) {
			return crowded(growth)
		}
		return nil
	})
	if gone, ok := errors.AsType[goneFiles](err); ok {
		a.counts.files.Add(float64(gone.loseFiles("the store was away for too long")))
	}
	if err == nil {
		a.counts.drop(dropNoRoom, dropped)
		a.counts.files.Add(float64(files))
	}
	return err
}

// goneFiles is the failure to commit a version whose files have been given up for unclaimed.
type goneFiles struct{ *version }

func (goneFiles) Error() string { return results.ErrGone.Error() }
func (goneFiles) Unwrap() error { return results.ErrGone }

// packVersion returns nil for a record that can't be written.
func (a *Archive) packVersion(v *version) *packed {
	e := entry{Pieces: v.pieces}
	if v.State == Running {
		e.SavedAt = v.savedAt
	}
	p, err := a.pack(v.Record, e)
	if err == nil && int64(p.entryBytes+len(p.body)) > a.bounds().over(shareOfOne).Near && len(v.Timeline) > 0 {
		p, err = a.pack(bare(v.Record, "The timeline was not kept: "+tooLarge+"."), e)
	}
	if err != nil {
		a.log.Error("a session's record cannot be written", "record", v.ID, "error", err)
	}
	return p
}
