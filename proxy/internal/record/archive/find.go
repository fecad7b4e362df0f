package archive

import (
	"context"
	"strconv"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/results"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/wait"
)

const (
	// settlePatience is how long a reader waits for the version that a node is about to write.
	settlePatience = 2 * time.Second
	// In a fleet, a record that is absent is looked for this many more times, a commit apart, if its id is younger than freshFor.
	moreLooks, freshFor = 5, 2 * time.Minute
)

// A stored record has the pieces of each of its files.
type stored struct {
	Record
	pieces [][]*results.Ref
}

// find returns the latest version of a record that it can get, or nil.
func (a *Archive) find(ctx context.Context, id string) (*stored, error) {
	a.settle(ctx, id)
	s, deleted, err := a.read(ctx, id)
	for looks := 0; s == nil && !deleted && err == nil && looks < moreLooks && a.cfg.Redis != nil && isFresh(id); looks++ {
		if err = wait.Sleep(ctx, commitInterval); err == nil {
			s, deleted, err = a.read(ctx, id)
		}
	}
	if s == nil || s.State != Running || s.Node == a.name {
		return s, err
	}
	if lost, err := a.endLost(ctx, []listing{{ID: id, Node: s.Node}}); err != nil {
		return nil, err
	} else if lost == 0 {
		asking, cancel := context.WithTimeout(ctx, settlePatience)
		defer cancel()
		a.settleAt(asking, s.Node, id)
	}
	s, _, err = a.read(ctx, id)
	return s, err
}

// isFresh goes by the time with which an id begins.
func isFresh(id string) bool {
	micros, _ := strconv.ParseInt(id[:13], 16, 64)
	return time.Since(time.UnixMicro(micros)).Abs() < freshFor
}

// settle waits until what this node has of a record is written, and its last version too if its session is ending.
func (a *Archive) settle(ctx context.Context, id string) {
	before := a.queue.pending(id)
	if before == nil {
		return
	}
	ending := before.ended || a.isEnding(before.key)
	a.queue.await(ctx, settlePatience, func() bool {
		now := a.queue.slots[id]
		return now == nil || !ending && !now.ended && now.latest == nil
	})
}

func (a *Archive) read(ctx context.Context, id string) (s *stored, deleted bool, err error) {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	err = a.store.Update(ctx, func(tx *store.Tx) error {
		tx.Fetch(entryPrefix+id, bodyPrefix+id)
		var e entry
		if !tx.Get(entryPrefix+id, &e) || e.Deleted {
			deleted = e.Deleted
			return nil
		}
		s = &stored{unpack(&e, tx.Bytes(bodyPrefix+id)), e.Pieces}
		return nil
	})
	return s, deleted, err
}

// delete refuses a record whose session is running.
func (a *Archive) delete(ctx context.Context, id string) error {
	return a.update(ctx, []string{id}, func(l *ledger) error {
		switch old := l.entry(id); {
		case old == nil || old.Deleted:
			return nil
		case old.State == Running:
			return fault.RecordRunning.Errorf("its session is still running; end that with DELETE /sessions/%s, or wait for its end", old.Name)
		default:
			l.Afterwards(a.counts.removed.WithLabelValues(removedByRequest).Inc)
			return l.amend(old, func(r *Record, e *entry) { *r, *e = Record{Summary: Summary{ID: id}}, entry{Deleted: true} })
		}
	})
}
