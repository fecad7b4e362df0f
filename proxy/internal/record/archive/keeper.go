package archive

import (
	"context"
	"slices"
	"time"

	"github.com/browserpool/browserpool/internal/disk"
	"github.com/browserpool/browserpool/internal/store"
)

// leastRest is the least time between two rounds.
const leastRest = time.Second

// keep makes a round at the start, when a poll finds that the store has changed, and when something may be due.
func (a *Archive) keep(ctx context.Context) {
	// No key has this prefix, so this node's own commits wait for the poll too.
	a.store.Follow(ctx, []string{"sessions/"}, func() (time.Time, error) {
		rest, err := a.round(ctx)
		if rest == unbounded {
			return time.Time{}, err
		}
		return time.Now().Add(max(rest, leastRest)), err
	})
}

// round ends the records of lost nodes, removes those that are too old or too many, and brings the index up to date.
// It returns how soon the next is due.
func (a *Archive) round(ctx context.Context) (rest time.Duration, err error) {
	rest = unbounded
	running, err := a.running(ctx)
	if err != nil {
		return rest, err
	}
	if slices.ContainsFunc(running, func(listed listing) bool { return listed.Node != a.name }) {
		rest = a.cfg.Lease
	}
	oldest, err := a.oldest(ctx)
	if err == nil && oldest != 0 && time.Since(oldest.time()) >= a.cfg.TTL {
		_, err = a.removeOldest(ctx, removedForAge, func(_ head, p place) bool { return time.Since(p.time()) >= a.cfg.TTL })
		if err == nil {
			oldest, err = a.oldest(ctx)
		}
	}
	if err == nil && oldest != 0 {
		rest = min(rest, a.cfg.TTL-time.Since(oldest.time()))
		var room size
		if room, err = a.room(ctx); err == nil {
			_, err = a.makeRoom(ctx, room, size{})
		}
	}
	if err == nil {
		err = a.catchUp(ctx)
	}
	if id, _ := a.index.oldestWithFiles(); err == nil && id != "" && a.cfg.Redis == nil {
		space := disk.Measure(a.cfg.Dir)
		rest, err = min(rest, kind.Poll), a.shedFiles(ctx, shedAt*space.Reserve-space.Free)
	}
	return rest, err
}

// oldest returns the first place in the list, or zero.
func (a *Archive) oldest(ctx context.Context) (place, error) {
	first, err := a.store.Scan(ctx, store.Range{Prefix: endedPrefix, Limit: 1})
	if err != nil || len(first) == 0 {
		return 0, err
	}
	return placeOf(first[0].Key), nil
}
