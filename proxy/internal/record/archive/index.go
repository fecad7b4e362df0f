package archive

import (
	"cmp"
	"context"
	"math"
	"slices"
	"strings"
	"sync"
	"unique"
	"unsafe"

	"github.com/browserpool/browserpool/internal/store"
)

const (
	// maxIndexBytes bounds a node's index. A search reads the records that are too old for it from the store.
	maxIndexBytes = 128 << 20
	// separator is in no label, and in no text that a search looks for.
	separator = "\n"
	// quickText is the longest that strings.Contains finds by its fastest way on every processor.
	quickText = 31
)

// A row is what a search looks at. One with no id is that of a record which has gone.
type row struct {
	place          place
	id, name       string
	labels         string // each between separators
	urls           string // the same, in lower case
	arrived, ended int64  // in microseconds
	class          unique.Handle[class]
	entryBytes     int32
	hasFiles       bool // that are not in a bucket
}

// A class is what many records have in common.
type class struct {
	tenant, ending string
	state          State
	failed         bool
}

func newRow(e *entry, listed listing) row {
	r := row{
		place: listed.place, id: e.ID, name: e.Name, entryBytes: int32(listed.Bytes),
		labels:  separator + strings.Join(e.Labels, separator) + separator,
		urls:    strings.ToLower(e.URL + separator + strings.Join(e.URLs, separator)),
		arrived: e.ArrivedAt.UnixMicro(), ended: math.MaxInt64,
		class: unique.Make(class{e.Tenant, e.Ending, e.State, e.Failed}),
	}
	if e.State != Running {
		r.ended = e.EndedAt.UnixMicro()
	}
	for _, ref := range slices.Concat(e.Pieces...) {
		r.hasFiles = r.hasFiles || !ref.InBucket
	}
	return r
}

func (r *row) bytes() int {
	return int(unsafe.Sizeof(*r)) + len(r.id) + len(r.name) + len(r.labels) + len(r.urls)
}

func (f *filter) matches(r *row) bool {
	if r.id == "" {
		return false
	}
	is := func(wanted, value string) bool { return wanted == "" || wanted == value }
	c := r.class.Value()
	if !is(f.tenant, c.tenant) || !is(f.ending, c.ending) || !is(string(f.state), string(c.state)) || f.failed != nil && *f.failed != c.failed ||
		!f.since.IsZero() && r.ended < f.since.UnixMicro() || !f.until.IsZero() && r.arrived > f.until.UnixMicro() ||
		!is(f.name, r.name) || !f.isOnward(r.id) {
		return false
	}
	for _, label := range f.labels {
		if !contains(r.labels, label) {
			return false
		}
	}
	return contains(r.urls, f.url)
}

// isOnward reports whether a record comes after those of the pages before.
func (f *filter) isOnward(id string) bool { return f.after == "" || id < f.after }

// contains first looks for the end of a long text, which is quicker, and is where URLs differ.
func contains(s, text string) bool {
	return (len(text) <= quickText || strings.Contains(s, text[len(text)-quickText:])) && strings.Contains(s, text)
}

// An index has a row for each of the newest records that have ended. It may have rows of some that have gone.
type index struct {
	maxBytes int
	turn     chan struct{} // held by whoever brings it up to date

	mu    sync.RWMutex
	rows  []row // in the order of their places
	bytes int
	last  place // the last that it has read
	// It has given up the rows from after removed up to forgotten, which the store may still have.
	removed, forgotten place
}

func newIndex(maxBytes int) *index { return &index{maxBytes: maxBytes, turn: make(chan struct{}, 1)} }

// catchUp has the index read what has ended since it last did. After a failure, it keeps what it has read.
func (a *Archive) catchUp(ctx context.Context) error {
	x := a.index
	select {
	case x.turn <- struct{}{}:
		defer func() { <-x.turn }()
	case <-ctx.Done():
		return ctx.Err()
	}
	h, err := a.readHead(ctx)
	if err != nil {
		return err
	}
	return a.walk(ctx, store.Range{Prefix: endedPrefix, After: x.follow(h).key()}, func(batch []listing) (bool, error) {
		rows, err := a.rows(ctx, batch)
		if err == nil {
			x.add(batch, rows)
		}
		return true, err
	})
}

// rows has one with no id for a record that has gone.
func (a *Archive) rows(ctx context.Context, batch []listing) ([]row, error) {
	entries, err := a.entries(ctx, batch)
	rows := make([]row, len(batch))
	for i, e := range entries {
		if e != nil {
			rows[i] = newRow(e, batch[i])
		}
	}
	return rows, err
}

// follow drops the rows of what has been removed, or all if the store has gone back in time. It returns the last place that was read.
func (x *index) follow(h head) place {
	x.mu.Lock()
	defer x.mu.Unlock()
	if h.Last < x.last {
		x.rows, x.bytes, x.last, x.forgotten = nil, 0, 0, 0
	}
	for x.removed = h.Removed; len(x.rows) > 0 && x.rows[0].place <= h.Removed; {
		x.dropFirstLocked()
	}
	return x.last
}

func (x *index) dropFirstLocked() {
	x.bytes -= x.rows[0].bytes()
	x.rows[0], x.rows = row{}, x.rows[1:]
}

func (x *index) add(batch []listing, rows []row) {
	x.mu.Lock()
	defer x.mu.Unlock()
	for i, listed := range batch {
		if old := x.atLocked(listed.Replaces); old != nil {
			x.bytes -= old.bytes()
			*old = row{place: old.place}
			x.bytes += old.bytes()
		}
		if x.last = listed.place; rows[i].id != "" {
			x.rows, x.bytes = append(x.rows, rows[i]), x.bytes+rows[i].bytes()
		}
	}
	for x.bytes > x.maxBytes {
		x.forgotten = x.rows[0].place
		x.dropFirstLocked()
	}
}

func (x *index) atLocked(p place) *row {
	if i, found := slices.BinarySearchFunc(x.rows, p, func(r row, p place) int { return cmp.Compare(r.place, p) }); found {
		return &x.rows[i]
	}
	return nil
}

// find returns the candidates that it has, and the range of the list that it knows nothing of, or nil.
func (x *index) find(f *filter) (found candidates, unknown *store.Range) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for i := len(x.rows) - 1; i >= 0; i-- { // newest first is nearly a heap
		if r := &x.rows[i]; f.matches(r) {
			found = append(found, candidate{r.id, int(r.entryBytes)})
		}
	}
	if x.forgotten > x.removed {
		unknown = &store.Range{Prefix: endedPrefix, Before: (x.forgotten + 1).key()}
	}
	return found, unknown
}

// oldestWithFiles returns no id if there is none.
func (x *index) oldestWithFiles() (id string, at place) {
	x.mu.RLock()
	defer x.mu.RUnlock()
	for i := range x.rows {
		if r := &x.rows[i]; r.hasFiles {
			return r.id, r.place
		}
	}
	return "", 0
}

func (x *index) noteShed(at place) {
	x.mu.Lock()
	defer x.mu.Unlock()
	if r := x.atLocked(at); r != nil {
		r.hasFiles = false
	}
}
