package cache

import (
	"container/list"
	"slices"
	"sync"
	"time"
)

// docs/cache.md states these.
const (
	maxBodyBytes = 32 << 20
	maxVariants  = 32 // for one key
	// maxWait is how long a request waits for others' fetches, and how long one fetch is waited for.
	maxWait = 5 * time.Second
	// hopeless is how long nobody waits for a key whose answer could not be stored.
	hopeless    = time.Minute
	maxHopeless = 10_000
)

// A store holds entries in memory, and knows which are being fetched.
type store struct {
	limit int64

	mu       sync.Mutex
	shelves  map[string]*shelf // by tenant
	held     amount
	arriving int64 // bytes of bodies that are not yet whole
	evicted  int64
	flights  map[flightKey]*flight
	unstored map[flightKey]time.Time // when
}

type amount struct {
	Entries int   `json:"entries"`
	Bytes   int64 `json:"bytes"`
}

// A shelf is a tenant's part. Emptying replaces it, so what was asked for before that has nowhere to go.
type shelf struct {
	byURL  map[string]map[digest][]*list.Element // newest first
	recent list.List                             // of *entry, most recently used first
	bytes  int64
	wasm   []string // learned addresses, most recently seen first
}

type flightKey struct {
	key
	credentials bool
}

// A flight is one request's fetch, for which others with its key wait.
type flight struct {
	key   flightKey
	until time.Time
	done  chan struct{}
	// answered is set before done is closed, if the site gave an answer. Another fetch would then do no better.
	answered bool
}

func newStore(limit int64) *store {
	return &store{limit: limit, shelves: map[string]*shelf{}, flights: map[flightKey]*flight{}, unstored: map[flightKey]time.Time{}}
}

// maxBody leaves room for others beside the largest entry, which is held in base64.
func (s *store) maxBody() int64 { return min(maxBodyBytes, s.limit/2) }

func (s *store) shelfLocked(tenant string) *shelf {
	if s.shelves[tenant] == nil {
		s.shelves[tenant] = &shelf{byURL: map[string]map[digest][]*list.Element{}}
	}
	return s.shelves[tenant]
}

// A finding is what the store has for a request.
type finding struct {
	shelf *shelf
	entry *entry // may be stale, or nil
	// Unless the entry will do, there may be a flight: the caller's own, which it must land, or one to wait for.
	own, others *flight
}

func (s *store) find(r *request, mayWait bool) (f finding) {
	s.mu.Lock()
	defer s.mu.Unlock()
	f.shelf = s.shelfLocked(r.tenant)
	for _, place := range f.shelf.byURL[r.url][r.rest] {
		if e := place.Value.(*entry); e.matches(r) {
			f.entry = e
			f.shelf.recent.MoveToFront(place)
			break
		}
	}
	now, k := time.Now(), flightKey{r.key, r.credentials}
	switch under := s.flights[k]; {
	case !mayWait, now.Sub(s.unstored[k]) < hopeless:
	case f.entry != nil && (f.entry.freshFor(r, now) || f.entry.lifetime <= 0): // each request validates the second kind for itself
	case under != nil && now.Before(under.until):
		f.others = under
	default:
		f.own = &flight{key: k, until: now.Add(maxWait), done: make(chan struct{})}
		s.flights[k] = f.own
	}
	return f
}

// A landing is how a flight ended.
type landing int

const (
	abandoned landing = iota // one of its waiters takes over
	stored
	unstorable
)

// land does nothing for nil.
func (s *store) land(f *flight, how landing) {
	if f == nil {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.flights[f.key] == f {
		delete(s.flights, f.key)
	}
	if how == unstorable {
		if len(s.unstored) >= maxHopeless {
			clear(s.unstored)
		}
		s.unstored[f.key] = time.Now()
	}
	f.answered = how != abandoned
	close(f.done)
}

// put takes the place of the entries that r would have matched. The tenant that holds most makes the room.
func (s *store) put(on *shelf, r *request, e *entry) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.shelves[r.tenant] != on {
		return
	}
	for i, place := range slices.Clone(on.byURL[r.url][r.rest]) {
		if place.Value.(*entry).matches(r) || i >= maxVariants-1 {
			s.removeLocked(on, place)
		}
	}
	if on.byURL[r.url] == nil {
		on.byURL[r.url] = map[digest][]*list.Element{}
	}
	on.byURL[r.url][r.rest] = slices.Insert(on.byURL[r.url][r.rest], 0, on.recent.PushFront(e))
	s.countLocked(on, e, 1)
	delete(s.unstored, flightKey{r.key, r.credentials})
	for s.held.Bytes > s.limit {
		fullest := on
		for _, other := range s.shelves {
			if other.bytes > fullest.bytes {
				fullest = other
			}
		}
		s.removeLocked(fullest, fullest.recent.Back())
		s.evicted++
	}
}

func (s *store) countLocked(on *shelf, e *entry, sign int) {
	size := int64(sign) * e.size()
	on.bytes, s.held.Bytes, s.held.Entries = on.bytes+size, s.held.Bytes+size, s.held.Entries+sign
}

func (s *store) removeLocked(from *shelf, place *list.Element) {
	e := from.recent.Remove(place).(*entry)
	s.countLocked(from, e, -1)
	ofURL := from.byURL[e.url]
	if ofURL[e.rest] = slices.DeleteFunc(ofURL[e.rest], func(other *list.Element) bool { return other == place }); len(ofURL[e.rest]) == 0 {
		delete(ofURL, e.rest)
	}
	if len(ofURL) == 0 {
		delete(from.byURL, e.url)
	}
}

// invalidate removes all that a tenant has of a URL.
func (s *store) invalidate(tenant, url string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if from := s.shelves[tenant]; from != nil {
		for _, variants := range from.byURL[url] {
			for _, place := range slices.Clone(variants) {
				s.removeLocked(from, place)
			}
		}
	}
}

// empty removes a tenant's part, and returns how much that was.
func (s *store) empty(tenant string) amount {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.emptyLocked(tenant)
}

func (s *store) emptyLocked(tenant string) (was amount) {
	if from := s.shelves[tenant]; from != nil {
		was = amount{from.recent.Len(), from.bytes}
		s.held.Entries, s.held.Bytes = s.held.Entries-was.Entries, s.held.Bytes-was.Bytes
		delete(s.shelves, tenant)
	}
	return was
}

// keepOnly empties the parts of tenants that have gone, whose names may be given to others.
func (s *store) keepOnly(tenants []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for tenant := range s.shelves {
		if !slices.Contains(tenants, tenant) {
			s.emptyLocked(tenant)
		}
	}
}

// reserve counts bytes that are arriving, unless they would then be more than the store may hold. A negative number gives some back.
func (s *store) reserve(bytes int64) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.arriving+bytes > s.limit {
		return false
	}
	s.arriving += bytes
	return true
}

func (s *store) totals() (held amount, evicted int64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.held, s.evicted
}
