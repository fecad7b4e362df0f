package store

import (
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/browserpool/browserpool/internal/seal"
)

// resealBatch is small because a record may be a result of many megabytes.
const resealBatch = 32

var errUnsettled = errors.New("a node with another first --encryption-key is writing them")

// sealed is a backend as its keys open it. Values pass through it in the clear.
type sealed struct {
	raw  backend
	keys seal.Keys
	last atomic.Pointer[format] // as last seen; this node has all of its keys
}

func newSealed(raw backend, keys seal.Keys) *sealed {
	s := &sealed{raw: raw, keys: keys}
	s.last.Store(new(format{keys: []string{seal.None}}.writing(keys.Current())))
	return s
}

// inFormat repeats a call until it has been given the store's own format, if this node can open that.
func inFormat[T any](s *sealed, call func(format) (T, error)) (T, error) {
	for {
		result, err := call(*s.last.Load())
		other, differs := errors.AsType[otherFormat](err)
		if !differs {
			return result, err
		}
		found, err := parseFormat(string(other))
		if err == nil && found.String() != string(other) {
			err = other
		}
		for i := 0; err == nil && i < len(found.keys); i++ {
			err = s.keys.Need(found.keys[i])
		}
		if err != nil {
			return result, err
		}
		s.last.Store(&found)
	}
}

func purposeOf(key string) string { return "record " + key }

// open looks for no seal on a node without keys, which reads only format 1.
func (s *sealed) open(key string, stored []byte) ([]byte, error) {
	if len(s.keys) == 0 {
		return stored, nil
	}
	value, err := s.keys.Open(purposeOf(key), stored)
	if err != nil {
		return nil, fmt.Errorf("read the record %s: %w", key, err)
	}
	return value, nil
}

func (s *sealed) get(ctx context.Context, keys []string) ([][]byte, error) {
	return inFormat(s, func(f format) ([][]byte, error) {
		values, err := s.raw.get(ctx, f.String(), keys)
		for i := 0; err == nil && i < len(values); i++ {
			values[i], err = s.open(keys[i], values[i])
		}
		return values, err
	})
}

func (s *sealed) scan(ctx context.Context, r Range) ([]Entry, error) {
	return inFormat(s, func(f format) ([]Entry, error) {
		entries, err := s.raw.scan(ctx, f.String(), r)
		for i := 0; err == nil && i < len(entries); i++ {
			entries[i].Value, err = s.open(entries[i].Key, entries[i].Value)
		}
		return entries, err
	})
}

func (s *sealed) count(ctx context.Context, prefix string) (int, error) {
	return inFormat(s, func(f format) (int, error) { return s.raw.count(ctx, f.String(), prefix) })
}

func (s *sealed) mark(ctx context.Context) (string, error) {
	return inFormat(s, func(f format) (string, error) { return s.raw.mark(ctx, f.String()) })
}

func (s *sealed) commit(ctx context.Context, c change) error {
	_, err := inFormat(s, func(f format) (format, error) {
		stored, err := s.asStored(ctx, f, c)
		if err != nil {
			return f, err
		}
		return f, s.write(ctx, f, f.writing(s.keys.Current()), stored)
	})
	return err
}

func (s *sealed) write(ctx context.Context, from, to format, c change) error {
	c.format = to.String()
	err := s.raw.commit(ctx, from.String(), c)
	if err == nil {
		s.last.Store(&to)
	}
	return err
}

// asStored reads again what the change has read, since one value is never sealed the same way twice.
func (s *sealed) asStored(ctx context.Context, f format, c change) (change, error) {
	stored := change{read: c.read, written: maps.Clone(c.written), needsRoom: c.needsRoom}
	for key, value := range c.written {
		if value != nil {
			stored.written[key] = s.keys.Seal(purposeOf(key), value)
		}
	}
	if len(s.keys) == 0 || len(c.read) == 0 {
		return stored, nil
	}
	keys := slices.Collect(maps.Keys(c.read))
	values, err := s.raw.get(ctx, f.String(), keys)
	if err != nil {
		return stored, err
	}
	stored.read = map[string][]byte{}
	for i, key := range keys {
		if now, err := s.open(key, values[i]); err != nil || !bytes.Equal(now, c.read[key]) {
			return stored, errConflict
		}
		stored.read[key] = values[i]
	}
	return stored, nil
}

// reseal brings every record under the current key, and then strikes the others from the format.
func (s *sealed) reseal(ctx context.Context, tally *seal.Tally) {
	current := s.keys.Current()
	began, err := inFormat(s, func(f format) (format, error) {
		next := f.writing(current)
		if next.settling == "" && !next.isUnder(current) {
			next.settling, next.pass = current, rand.Text()
		}
		// A store with nothing in it is not tied to a key before there is.
		if first, err := s.raw.scan(ctx, f.String(), Range{Limit: 1}); err != nil || len(first) == 0 && !f.needsOtherThan(current) {
			return format{keys: []string{current}}, err
		}
		return next, s.write(ctx, f, next, change{})
	})
	if err != nil || began.isUnder(current) {
		tally.Note(0, err)
		return
	}
	for after := ""; ; {
		last, err := inFormat(s, func(f format) (string, error) { return s.resealBatch(ctx, f, after, tally) })
		if errors.Is(err, errConflict) {
			continue
		}
		if err != nil {
			tally.Note(0, err)
			return
		}
		if after = last; after == "" {
			break
		}
	}
	if tally.Note(0, s.raw.scrub()); tally.IsClean() {
		_, err = inFormat(s, func(f format) (format, error) {
			if f.pass != began.pass && !f.isUnder(current) { // another node with this key may have been quicker
				return f, errUnsettled
			}
			return f, s.write(ctx, f, format{keys: []string{current}}, change{})
		})
		tally.Note(0, err)
	}
}

// resealBatch returns the last key that it has dealt with, or none at the end.
func (s *sealed) resealBatch(ctx context.Context, f format, after string, tally *seal.Tally) (last string, err error) {
	entries, err := s.raw.scan(ctx, f.String(), Range{After: after, Limit: resealBatch})
	c := change{read: map[string][]byte{}, written: map[string][]byte{}}
	for _, e := range entries {
		if last = e.Key; seal.KeyOf(e.Value) == s.keys.Current() {
			continue
		}
		if value, err := s.open(e.Key, e.Value); err != nil {
			tally.Note(0, err)
		} else {
			c.read[e.Key], c.written[e.Key] = e.Value, s.keys.Seal(purposeOf(e.Key), value)
		}
	}
	if err == nil && len(c.written) > 0 {
		if err = s.write(ctx, f, f.writing(s.keys.Current()), c); err == nil {
			tally.Note(len(c.written), nil)
		}
	}
	return last, err
}

// Reseal brings the records under the current key. It returns when they all are, or ctx ends.
func (s *Store) Reseal(ctx context.Context) {
	if keys := s.backend.keys; len(keys) > 0 {
		(&seal.Resealer{Keys: keys, What: s.kind.Name, Pass: s.backend.reseal}).Run(ctx, s.log)
	}
}

// MissingKey is why this node can't open the records, as Run last found, or nil.
func (s *Store) MissingKey() error {
	if err := s.failure.Load(); err != nil && errors.Is(*err, seal.ErrNoKey) {
		return fmt.Errorf("%w: %w", s.kind.Unavailable(), *err)
	}
	return nil
}
