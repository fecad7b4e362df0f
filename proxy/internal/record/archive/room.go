package archive

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/disk"
	"github.com/browserpool/browserpool/internal/rediserr"
	"github.com/browserpool/browserpool/internal/store"
)

const (
	// One record's files may take one part in shareOfOne of the room, and so may the rest of it.
	shareOfOne = 8
	tooLarge   = "it would take over an eighth of the room for records, which --max-record-storage and --redis-record-memory set"
	// Room is made for one part in spare more than is needed, so that few commits have to make any.
	spare = 256

	unbounded = math.MaxInt64 / 4
	// Records give way when Redis uses more than this share of its maxmemory.
	redisShare = 0.75
	// Redis is asked for its memory this often at most, and less often if it won't tell or has no maxmemory.
	askInterval, idleAskInterval = time.Second, time.Minute

	// Nothing is added with fewer than stopAt of the disk's reserves free, and files are given up to keep shedAt of them free.
	stopAt, shedAt = 2, 3
)

// bounds is the room that the settings give.
func (a *Archive) bounds() size {
	all := cmp.Or(a.cfg.Bytes, unbounded)
	if a.cfg.Redis == nil {
		return size{all, all}
	}
	return size{all, min(all, cmp.Or(a.cfg.RedisBytes, unbounded))}
}

// A reading is the room that Redis had for records when it was last asked.
type reading struct {
	room  int64
	until time.Time
}

// room is the bounds, less what Redis can't spare.
func (a *Archive) room(ctx context.Context) (size, error) {
	room := a.bounds()
	if a.cfg.Redis == nil {
		return room, nil
	}
	last := a.reading.Load()
	if last == nil || time.Now().After(last.until) {
		h, err := a.readHead(ctx)
		if err != nil {
			return room, err
		}
		used, most, err := a.redisMemory(ctx)
		if err != nil {
			return room, fmt.Errorf("%w: %w", kind.Unavailable(), rediserr.Explain(err))
		}
		last = &reading{unbounded, time.Now().Add(idleAskInterval)}
		if most > 0 {
			last = &reading{max(h.Size.Near+int64(redisShare*float64(most))-used, 0), time.Now().Add(askInterval)}
		}
		a.reading.Store(last)
	}
	room.Near = min(room.Near, last.room)
	return room, nil
}

// redisMemory asks the server that has the records. It returns zeros if that refuses to tell.
func (a *Archive) redisMemory(ctx context.Context) (used, most int64, err error) {
	server := a.cfg.Redis
	if cluster, ok := server.(*redis.ClusterClient); ok {
		if server, err = cluster.MasterForKey(ctx, "{"+a.cfg.RedisPrefix+"}"); err != nil {
			return 0, 0, err
		}
	}
	info := server.InfoMap(ctx, "memory")
	if _, refused := errors.AsType[redis.Error](info.Err()); refused {
		return 0, 0, nil
	}
	number := func(name string) int64 {
		n, _ := strconv.ParseInt(info.Item("Memory", name), 10, 64)
		return n
	}
	return number("used_memory") - number("mem_not_counted_for_evict"), number("maxmemory"), info.Err()
}

// diskHasRoom keeps records a step short of the level at which jobs and uploads are refused.
func (a *Archive) diskHasRoom(bytes int64) bool {
	if a.cfg.Redis != nil {
		return true
	}
	space := disk.Measure(a.cfg.Dir)
	return space.Room(0) == nil && (space.Reserve == 0 || space.Free-bytes >= stopAt*space.Reserve)
}

// makeRoom removes the oldest records until need fits, and reports whether it does. It removes none in vain for a need that never could.
func (a *Archive) makeRoom(ctx context.Context, room, need size) (bool, error) {
	if !need.fits(room) {
		return false, nil
	}
	room = room.minus(need)
	h, err := a.readHead(ctx)
	if err == nil && !h.Size.fits(room) {
		goal := room.minus(room.over(spare))
		h, err = a.removeOldest(ctx, removedForRoom, func(h head, _ place) bool { return !h.Size.fits(goal) })
	}
	return h.Size.fits(room), err
}

// relieve gives up a quarter of the records to a Redis that has refused a write for want of memory.
func (a *Archive) relieve(ctx context.Context) error {
	if a.cfg.Redis == nil {
		return nil // the file would be no smaller
	}
	h, err := a.readHead(ctx)
	if goal := h.Size.Near - h.Size.Near/4; err == nil {
		_, err = a.removeOldest(ctx, removedForRoom, func(h head, _ place) bool { return h.Size.Near > goal })
	}
	return err
}

// removeOldest goes on while the next one should go, and returns the head that it leaves.
func (a *Archive) removeOldest(ctx context.Context, reason string, shouldGo func(head, place) bool) (head, error) {
	err := a.walk(ctx, store.Range{Prefix: endedPrefix}, func(batch []listing) (more bool, err error) {
		err = a.update(ctx, idsOf(batch), func(l *ledger) error {
			for _, listed := range batch {
				if more = shouldGo(l.head, listed.place); !more {
					break
				}
				if e := l.entry(listed.ID); e == nil { // another node was quicker, or it is damaged
					l.remove(&entry{Summary: Summary{ID: listed.ID}, Place: listed.place})
				} else if e.Place == listed.place {
					if l.remove(e); !e.Deleted {
						l.Afterwards(a.counts.removed.WithLabelValues(reason).Inc)
					}
				}
				l.Delete(listed.place.key())
				l.head.Removed = max(l.head.Removed, listed.place)
			}
			return nil
		})
		return more, err
	})
	if err != nil {
		return head{}, err
	}
	return a.readHead(ctx)
}

// shedFiles takes their files from the oldest records, to leave the disk to jobs and profiles. The index says which have any.
func (a *Archive) shedFiles(ctx context.Context, short int64) error {
	for short > 0 {
		id, at := a.index.oldestWithFiles()
		if id == "" {
			break
		}
		err := a.update(ctx, []string{id}, func(l *ledger) error {
			old := l.entry(id)
			if old == nil || len(old.Pieces) == 0 {
				return nil
			}
			return l.amend(old, func(r *Record, e *entry) {
				v := version{Record: *r}
				files := v.loseFiles("the node's disk was short of space")
				*r, e.Pieces = v.Record, nil
				l.Afterwards(func() { short -= old.Size.Near; a.counts.files.Add(float64(files)) })
			})
		})
		if err != nil {
			return err
		}
		a.index.noteShed(at)
	}
	return nil
}
