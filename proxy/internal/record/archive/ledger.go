package archive

import (
	"context"
	"encoding/json"
	"slices"
	"time"

	"github.com/browserpool/browserpool/internal/results"
	"github.com/browserpool/browserpool/internal/store"
)

// One call to the store has at most so many records, and about so many bytes of their entries. So no script holds Redis for long.
const maxBatch, maxBatchBytes = 128, 1 << 20

// A ledger is a transaction that keeps the head and the lists in step with the entries.
type ledger struct {
	*store.Tx
	archive *Archive
	head    head
}

// update reads the head and those entries in one call. As with [store.Store.Update], change may be called again.
func (a *Archive) update(ctx context.Context, ids []string, change func(*ledger) error) error {
	ctx, cancel := context.WithTimeout(ctx, storeTimeout)
	defer cancel()
	var after head
	err := a.store.Update(ctx, func(tx *store.Tx) error {
		tx.Fetch(append(entryKeys(ids), headKey)...)
		l := &ledger{Tx: tx, archive: a}
		a.decode(headKey, tx.Bytes(headKey), &l.head)
		before := l.head
		err := change(l)
		if after = l.head; after != before {
			tx.Put(headKey, after)
		}
		return err
	})
	if err == nil {
		a.counts.bytes.Set(float64(after.Size.All))
	}
	return err
}

func (a *Archive) readHead(ctx context.Context) (h head, err error) {
	err = a.update(ctx, nil, func(l *ledger) error { h = l.head; return nil })
	return h, err
}

func entryKeys(ids []string) []string {
	keys := make([]string, len(ids))
	for i, id := range ids {
		keys[i] = entryPrefix + id
	}
	return keys
}

// decode takes a damaged value for an absent one, so that it holds up no other record.
func (a *Archive) decode(key string, stored []byte, value any) bool {
	if stored == nil {
		return false
	}
	err := json.Unmarshal(stored, value)
	if err != nil {
		a.counts.damage.Do(func() { a.log.Error("a session's record is damaged, and is left out", "key", key, "error", err) })
	}
	return err == nil
}

// entry returns nil for one that is absent.
func (l *ledger) entry(id string) *entry {
	var e entry
	if !l.archive.decode(entryPrefix+id, l.Bytes(entryPrefix+id), &e) {
		return nil
	}
	return &e
}

// put writes a record in the place of old, which may be nil. One that has ended goes to the end of the list, unless it has a place.
func (l *ledger) put(old *entry, p *packed) {
	e, listed := p.entry, listing{ID: p.ID, Bytes: p.entryBytes}
	if old != nil {
		l.Delete(old.listKey())
		l.head.Size, listed.Replaces = l.head.Size.minus(old.Size), old.Place
	}
	switch {
	case e.State == Running:
		listed.Node = e.Node
	case e.Place == 0:
		e.Place = max(l.head.Last+1, place(time.Now().UnixMicro()))
		l.head.Last = e.Place
	}
	l.head.Size = l.head.Size.plus(e.Size)
	l.Put(e.listKey(), listed)
	l.Put(entryPrefix+e.ID, e)
	if e.Deleted {
		l.Delete(bodyPrefix + e.ID)
	} else {
		l.PutBytes(bodyPrefix+e.ID, p.body)
	}
}

// amend has change make a new version of a stored record. If it takes away the pieces, they are deleted.
func (l *ledger) amend(old *entry, change func(*Record, *entry)) error {
	r, e := unpack(old, l.Bytes(bodyPrefix+old.ID)), *old
	change(&r, &e)
	p, err := l.archive.pack(r, e)
	if err != nil {
		return err
	}
	if len(e.Pieces) == 0 {
		results.Drop(l.Tx, slices.Concat(old.Pieces...)...)
	}
	l.put(old, p)
	return nil
}

// remove leaves nothing of a record.
func (l *ledger) remove(e *entry) {
	l.Delete(e.listKey())
	l.Delete(entryPrefix + e.ID)
	l.Delete(bodyPrefix + e.ID)
	results.Drop(l.Tx, slices.Concat(e.Pieces...)...)
	l.head.Size = l.head.Size.minus(e.Size)
}

// walk passes on the listings of a range in order, a batch at a time, for as long as each reports true.
func (a *Archive) walk(ctx context.Context, r store.Range, each func([]listing) (more bool, err error)) error {
	for r.Limit = 4 * maxBatch; ; {
		found, err := a.store.Scan(ctx, r)
		if err != nil {
			return err
		}
		listings := make([]listing, len(found))
		for i, stored := range found {
			a.decode(stored.Key, stored.Value, &listings[i])
			listings[i].place = placeOf(stored.Key)
		}
		for len(listings) > 0 {
			n := batchOf(listings)
			if more, err := each(listings[:n]); !more || err != nil {
				return err
			}
			listings = listings[n:]
		}
		if len(found) < r.Limit {
			return nil
		}
		r.After = found[len(found)-1].Key
	}
}

// batchOf returns how many of the first listings make a batch.
func batchOf(listings []listing) (n int) {
	for bytes := 0; n < min(len(listings), maxBatch) && bytes < maxBatchBytes; n++ {
		bytes += listings[n].Bytes
	}
	return n
}

func idsOf(listings []listing) []string {
	ids := make([]string, len(listings))
	for i, listed := range listings {
		ids[i] = listed.ID
	}
	return ids
}

// entries reads a batch. It has nil for one that is absent or deleted.
func (a *Archive) entries(ctx context.Context, batch []listing) ([]*entry, error) {
	entries := make([]*entry, len(batch))
	return entries, a.update(ctx, idsOf(batch), func(l *ledger) error {
		for i, listed := range batch {
			if e := l.entry(listed.ID); e != nil && !e.Deleted {
				entries[i] = e
			}
		}
		return nil
	})
}
