package archive

import (
	"container/heap"
	"context"
	"time"

	"github.com/browserpool/browserpool/internal/store"
)

// flushPatience is how long a search waits for this node's own versions to be written.
const flushPatience = 500 * time.Millisecond

// A page is one stretch of a list, newest first.
type page struct {
	Records []Summary `json:"records"`
	// Next is the id to go on from, if there are more.
	Next string `json:"next,omitzero"`
}

// search looks at the running records first, so that it misses none that ends meanwhile.
func (a *Archive) search(ctx context.Context, f filter) (page, error) {
	a.queue.flush(ctx, flushPatience)
	running, err := a.running(ctx)
	if err == nil {
		err = a.catchUp(ctx)
	}
	if err != nil {
		return page{}, err
	}
	found, unknown := a.index.find(&f)
	for _, listed := range running {
		if f.isOnward(listed.ID) {
			found = append(found, candidate{listed.ID, listed.Bytes})
		}
	}
	if unknown != nil {
		older, err := a.searchStore(ctx, &f, *unknown)
		if err != nil {
			return page{}, err
		}
		found = append(found, older...)
	}
	return a.confirm(ctx, &f, found)
}

func (a *Archive) searchStore(ctx context.Context, f *filter, r store.Range) (found candidates, err error) {
	err = a.walk(ctx, r, func(batch []listing) (bool, error) {
		rows, err := a.rows(ctx, batch)
		for i := range rows {
			if f.matches(&rows[i]) {
				found = append(found, candidate{batch[i].ID, batch[i].Bytes})
			}
		}
		return true, err
	})
	return found, err
}

// confirm reads the newest candidates, until it has a page of those that match as they are stored now.
func (a *Archive) confirm(ctx context.Context, f *filter, found candidates) (page, error) {
	p := page{Records: []Summary{}}
	heap.Init(&found)
	for last := ""; len(found) > 0; {
		var batch []listing
		for bytes := 0; len(found) > 0 && len(batch) < maxBatch && bytes < maxBatchBytes; {
			if c := heap.Pop(&found).(candidate); c.id != last {
				batch, bytes, last = append(batch, listing{ID: c.id}), bytes+c.bytes, c.id
			}
		}
		entries, err := a.entries(ctx, batch)
		if err != nil {
			return page{}, err
		}
		for _, e := range entries {
			switch {
			case e == nil || !f.matches(new(newRow(e, listing{}))):
			case len(p.Records) == f.limit:
				p.Next = p.Records[f.limit-1].ID
				return p, nil
			default:
				p.Records = append(p.Records, e.Summary)
			}
		}
	}
	return p, nil
}

// A candidate is a record that may match, with about the length of its entry.
type candidate struct {
	id    string
	bytes int
}

// candidates are a heap with the newest on top.
type candidates []candidate

func (c candidates) Len() int           { return len(c) }
func (c candidates) Less(i, j int) bool { return c[i].id > c[j].id }
func (c candidates) Swap(i, j int)      { c[i], c[j] = c[j], c[i] }
func (c *candidates) Push(x any)        { *c = append(*c, x.(candidate)) }

func (c *candidates) Pop() any {
	last := (*c)[len(*c)-1]
	*c = (*c)[:len(*c)-1]
	return last
}
