package limiter

import (
	"cmp"
	"container/list"
	"slices"
)

// memoryQueue is one FIFO for each class.
type memoryQueue struct {
	classes map[string]*list.List
	heads   []*memoryTicket // the first of each class, oldest first
	size    int
	sizeOf  map[string]int // by tenant
}

func (q *memoryQueue) push(t *memoryTicket) {
	if q.classes == nil {
		q.classes, q.sizeOf = map[string]*list.List{}, map[string]int{}
	}
	class := q.classes[t.Class]
	if class == nil {
		class = list.New()
		q.classes[t.Class] = class
	}
	q.size++
	add(q.sizeOf, t.Tenant, 1)
	t.place = class.PushBack(t)
	if last := t.place.Prev(); last != nil && byArrival(t, last.Value.(*memoryTicket)) < 0 {
		// It was queued before, and its old place is near the front.
		next := class.Front()
		for byArrival(next.Value.(*memoryTicket), t) < 0 {
			next = next.Next()
		}
		class.MoveBefore(t.place, next)
	}
	if class.Front() == t.place {
		if next := t.place.Next(); next != nil {
			q.heads = without(q.heads, next.Value.(*memoryTicket))
		}
		i, _ := q.find(t)
		q.heads = slices.Insert(q.heads, i, t)
	}
}

func (q *memoryQueue) remove(t *memoryTicket) {
	class := q.classes[t.Class]
	class.Remove(t.place)
	t.place = nil
	q.size--
	add(q.sizeOf, t.Tenant, -1)
	i, wasHead := q.find(t)
	if !wasHead {
		return
	}
	q.heads = slices.Delete(q.heads, i, i+1)
	if class.Len() == 0 {
		delete(q.classes, t.Class)
		return
	}
	head := class.Front().Value.(*memoryTicket)
	i, _ = q.find(head)
	q.heads = slices.Insert(q.heads, i, head)
}

func (q *memoryQueue) find(t *memoryTicket) (int, bool) {
	return slices.BinarySearchFunc(q.heads, t, byArrival)
}

func byArrival(a, b *memoryTicket) int { return cmp.Compare(a.order, b.order) }
