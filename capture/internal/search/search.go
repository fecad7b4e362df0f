// Package search lists, filters and counts the records under a prefix, newest first.
//
// It reads the records themselves, so it needs no index and finds what a node of any release has stored.
// Its work is bounded, and an answer that was cut short says so.
package search

import (
	"cmp"
	"context"
	"iter"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/internal/store"
)

const (
	// maxRecords and maxBytes are what a search may read, and a count as much again.
	maxRecords = 25_000
	maxBytes   = 32 << 20
	// batch is the records of one call, so that Redis is never held for long.
	batch = 100
	// callCost is the records that the further call for an entry's pages counts as.
	callCost = 10
)

// Query is what a caller asks of a list. With neither words nor a state, it gets all of it.
type Query struct {
	Words Words
	State string
	After string // the id of the record that the answer follows
	Limit int
	Count bool
}

// Filters reports whether the query leaves anything out.
func (q Query) Filters() bool { return len(q.Words) > 0 || q.State != "" }

// Stretch says how an answer stands to the rest of its list.
type Stretch struct {
	Next     string  `json:"next,omitempty" doc:"Give it as after to go on."`
	CutShort bool    `json:"cutShort,omitzero" doc:"The search stopped at its limit of work. Older ones may match: go on from next."`
	Counts   *Counts `json:"counts,omitempty" doc:"Given for count=true."`
}

// Counts are of a whole list, wherever the answer begins.
type Counts struct {
	Total    int            `json:"total" doc:"All that there are, whatever the search."`
	Searched int            `json:"searched" doc:"How many of the newest the other counts cover."`
	Read     int            `json:"read" doc:"The records that the count read, with pages. Ask less often if they are many."`
	CutShort bool           `json:"cutShort,omitzero" doc:"The count stopped at its limit of work, so matching and states are the least that there are."`
	Matching int            `json:"matching" doc:"Those that match search and state."`
	States   map[string]int `json:"states" doc:"Those that match search, for each value of state. One may have several."`
}

// List is the records of type R whose keys are Prefix and an id. Callers are shown each as a V.
type List[R, V any] struct {
	Store  *store.Store
	Prefix string
	// States are all that Describe may give.
	States   []string
	Describe func(*R) Entry[V]
}

// Entry is a record as a search sees it.
type Entry[V any] struct {
	View   V
	States []string
	Texts  []string
	// Pages, if set, is the prefix of further records, each with a url that counts among the texts.
	Pages string
}

// Find returns the stretch of the list that q asks for.
func (l List[R, V]) Find(ctx context.Context, q Query) (found []V, s Stretch, err error) {
	var last string
	stoppedAt, err := l.walk(ctx, &reader{store: l.Store}, q, func(id string, e Entry[V], hasWords bool) bool {
		switch {
		case !hasWords || !e.is(q.State):
		case len(found) == q.Limit:
			s.Next = last
		default:
			found, last = append(found, e.View), id
		}
		return s.Next == ""
	})
	if stoppedAt != "" {
		s.Next, s.CutShort = stoppedAt, true
	}
	if err == nil && q.Count {
		s.Counts, err = l.count(ctx, q)
	}
	return found, s, err
}

func (e Entry[V]) is(state string) bool { return state == "" || slices.Contains(e.States, state) }

func (l List[R, V]) count(ctx context.Context, q Query) (*Counts, error) {
	c := &Counts{States: map[string]int{}}
	for _, state := range l.States {
		c.States[state] = 0
	}
	rd := &reader{store: l.Store}
	stoppedAt, err := l.walk(ctx, rd, Query{Words: q.Words}, func(_ string, e Entry[V], hasWords bool) bool {
		if c.Searched++; !hasWords {
			return true
		}
		for _, state := range e.States {
			c.States[state]++
		}
		if e.is(q.State) {
			c.Matching++
		}
		return true
	})
	if c.Total, c.Read, c.CutShort = c.Searched, rd.records, stoppedAt != ""; c.CutShort {
		c.Total, err = l.Store.Count(ctx, l.Prefix)
	}
	return c, err
}

// walk visits the records that follow q.After, until visit returns false. If it has to leave some out, it returns the id of the last that it visited.
func (l List[R, V]) walk(ctx context.Context, rd *reader, q Query, visit func(id string, e Entry[V], hasWords bool) bool) (stoppedAt string, err error) {
	r := store.Range{Prefix: l.Prefix, Limit: batch, Reverse: true}
	if q.After != "" {
		r.After = l.Prefix + q.After
	}
	plain := q.Limit > 0 && !q.Filters() // its limit is its bound
	if plain {
		r.Limit = q.Limit + 1
	}
	var id string
	for stored, err := range rd.all(ctx, r) {
		if err != nil {
			return "", err
		}
		if !plain && (rd.records > maxRecords || rd.bytes > maxBytes) && id != "" {
			return id, nil
		}
		var record R
		if err := stored.Decode(&record); err != nil {
			return "", err
		}
		e := l.Describe(&record)
		id = strings.TrimPrefix(stored.Key, l.Prefix)
		lacking, err := rd.withoutPages(ctx, q.Words.withoutID(id).Without(e.Texts...), e.Pages)
		if err != nil || !visit(id, e, len(lacking) == 0) {
			return "", err
		}
	}
	return "", nil
}

// A reader counts what it has handed out.
type reader struct {
	store          *store.Store
	records, bytes int
}

// all reads a whole range, r.Limit records at a time.
func (rd *reader) all(ctx context.Context, r store.Range) iter.Seq2[store.Entry, error] {
	return func(yield func(store.Entry, error) bool) {
		for {
			entries, err := rd.store.Scan(ctx, r)
			if err = cmp.Or(ctx.Err(), err); err != nil {
				yield(store.Entry{}, err)
				return
			}
			for _, entry := range entries {
				rd.records, rd.bytes, r.After = rd.records+1, rd.bytes+len(entry.Value), entry.Key
				if !yield(entry, nil) {
					return
				}
			}
			if len(entries) < r.Limit {
				return
			}
		}
	}
}

// withoutPages is [Words.Without] for the addresses under a prefix.
func (rd *reader) withoutPages(ctx context.Context, words Words, prefix string) (Words, error) {
	if len(words) == 0 || prefix == "" {
		return words, nil
	}
	rd.records += callCost
	for stored, err := range rd.all(ctx, store.Range{Prefix: prefix, Limit: batch}) {
		var page struct{ URL string }
		if err == nil {
			err = stored.Decode(&page)
		}
		if words = words.Without(page.URL); err != nil || len(words) == 0 {
			return words, err
		}
	}
	return words, nil
}
