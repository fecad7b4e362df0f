package logs

import (
	"slices"
	"time"
)

// ends keeps the first items that it is given and the latest, and counts those between.
type ends[T any] struct {
	first, last part[T]
	dropped     dropped
}

type room struct{ items, bytes int }

type part[T any] struct {
	room  room
	items []item[T]
	bytes int
}

type item[T any] struct {
	value T
	at    time.Time
	bytes int
	count int // of the things that it stands for
}

type dropped struct {
	count    int
	from, to time.Time
}

func newEnds[T any](first, last room) ends[T] {
	return ends[T]{first: part[T]{room: first}, last: part[T]{room: last}}
}

func (e *ends[T]) add(next item[T]) {
	p := &e.first
	if len(e.last.items) > 0 || !p.fits(next) {
		p = &e.last
	}
	for len(p.items) > 0 && !p.fits(next) {
		oldest := p.items[0]
		e.dropped.merge(dropped{oldest.count, oldest.at, oldest.at})
		p.items[0] = item[T]{}
		p.items, p.bytes = p.items[1:], p.bytes-oldest.bytes
	}
	p.items, p.bytes = append(p.items, next), p.bytes+next.bytes
}

func (p *part[T]) fits(next item[T]) bool {
	return len(p.items) < p.room.items && p.bytes+next.bytes <= p.room.bytes
}

func (e *ends[T]) bytes() int { return e.first.bytes + e.last.bytes }

// items returns them in the order in which they were added.
func (e *ends[T]) items() []item[T] { return slices.Concat(e.first.items, e.last.items) }

// inTime returns the values in the order of their times.
func (e *ends[T]) inTime() []T {
	items := e.items()
	slices.SortStableFunc(items, func(a, b item[T]) int { return a.at.Compare(b.at) })
	values := make([]T, len(items))
	for i, it := range items {
		values[i] = it.value
	}
	return values
}

func (d *dropped) merge(more dropped) {
	if more.count == 0 {
		return
	}
	if d.count == 0 || more.from.Before(d.from) {
		d.from = more.from
	}
	if more.to.After(d.to) {
		d.to = more.to
	}
	d.count += more.count
}
