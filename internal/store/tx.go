package store

import (
	"context"
	"encoding/json"
	"errors"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/wait"
)

const maxConflictPause = 20 * time.Millisecond

// Tx gathers reads and writes. After a failure its reads find nothing, and Update returns that failure.
type Tx struct {
	ctx   context.Context
	store *Store
	change
	afterwards []func()
	err        error
}

// Update commits all of fn's writes or none. If a record that fn read has changed meanwhile, it calls fn
// again, so fn must have no other effect. A key that is added to a range that fn scanned is no such change.
// After [ErrUnavailable], the writes may or may not have been made. A panic in fn, as over a damaged record, is its error.
func (s *Store) Update(ctx context.Context, fn func(*Tx) error) error {
	for conflicts := 0; ; conflicts++ {
		tx := &Tx{ctx: ctx, store: s, change: change{read: map[string][]byte{}, written: map[string][]byte{}}}
		err := contain.Run(s.log, func() error { return fn(tx) })
		if tx.err != nil {
			return tx.err
		}
		if err != nil || len(tx.written) == 0 {
			return err
		}
		err = s.account(len(tx.written), s.backend.commit(ctx, tx.change))
		if err == nil {
			for _, do := range tx.afterwards {
				do()
			}
		}
		if !errors.Is(err, errConflict) {
			s.wakeFollowers(tx.written) // after a failure too, since the writes may have been made
			return err
		}
		if wait.Sleep(ctx, rand.N(wait.Backoff(conflicts, time.Millisecond, maxConflictPause))) != nil {
			return ctx.Err()
		}
	}
}

// Fetch reads records in one call, ahead of Get.
func (tx *Tx) Fetch(keys ...string) {
	keys = slices.DeleteFunc(slices.Clone(keys), func(key string) bool { _, known := tx.read[key]; return known })
	if len(keys) == 0 || tx.err != nil {
		return
	}
	values, err := tx.store.backend.get(tx.ctx, keys)
	if tx.err = tx.store.account(len(keys), err); tx.err != nil {
		return
	}
	for i, key := range keys {
		tx.read[key] = values[i]
	}
}

// Bytes returns a record as this transaction has left it, or nil.
func (tx *Tx) Bytes(key string) []byte {
	if stored, written := tx.written[key]; written {
		return stored
	}
	tx.Fetch(key)
	return tx.read[key]
}

// Get is Bytes, read into value unless that is nil. It reports whether there is a record.
func (tx *Tx) Get(key string, value any) bool {
	stored := tx.Bytes(key)
	if tx.err == nil && stored != nil && value != nil {
		tx.err = decode(key, stored, value)
	}
	return tx.err == nil && stored != nil
}

// Keys returns the committed keys in a range, and fetches their records.
func (tx *Tx) Keys(r Range) []string {
	if tx.err != nil {
		return nil
	}
	var entries []Entry
	entries, tx.err = tx.store.Scan(tx.ctx, r)
	keys := make([]string, len(entries))
	for i, entry := range entries {
		keys[i] = entry.Key
		if _, known := tx.read[entry.Key]; !known {
			tx.read[entry.Key] = entry.Value
		}
	}
	return keys
}

// Put writes value as JSON.
func (tx *Tx) Put(key string, value any) {
	if tx.err == nil {
		tx.written[key], tx.err = json.Marshal(value)
	}
}

// PutBytes writes a record that is not JSON. It must not be empty.
func (tx *Tx) PutBytes(key string, value []byte) { tx.written[key] = value }

// Delete removes a record, if there is one.
func (tx *Tx) Delete(key string) { tx.written[key] = nil }

// NeedRoom marks a transaction that adds new things, and so may be refused with [ErrFull] if it takes more room than it frees.
// Others never are, so that work which was accepted can always be closed out.
func (tx *Tx) NeedRoom() { tx.needsRoom = true }

// Afterwards has do called once if this transaction's writes are committed. It is for metrics and logs.
func (tx *Tx) Afterwards(do func()) { tx.afterwards = append(tx.afterwards, do) }
