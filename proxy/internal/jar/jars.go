// Package jar keeps named sets of cookies in a store, and browsers in step with them.
//
// A jar is one document, changed by compare-and-swap. Each [Member] merges three ways: what its
// browser has changed, against what the jar held when the member last looked and what it holds now.
// Once changes stop, all members' browsers hold what the jar does. No error or log record quotes a cookie's value.
package jar

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/seal"
)

// storePoll is how long a node trusts its copy of a jar without word from the store.
const storePoll = 400 * time.Millisecond

var (
	// ErrNotFound means that there is no such jar.
	ErrNotFound = errors.New("no such jar")
	// ErrFull means that a limit on a jar or on their number has been reached.
	ErrFull = errors.New("no room")

	errTooManyCookies = fmt.Errorf("%w: a jar holds up to %d cookies and %d MiB; use several jars", ErrFull, maxCookies, maxCookieBytes>>20)
)

// An ID names a jar. Its Name has no spaces.
type ID struct{ Tenant, Name string }

// Jars is a node's way to the jars in a store.
type Jars struct {
	store                         Store
	keys                          seal.Keys
	published, received, failures prometheus.Counter

	mu            sync.Mutex
	open          map[ID]*jar
	stopListening context.CancelFunc // set while any is open

	groupsMu sync.Mutex
	groups   map[string]*group // by Seat.Set
}

// A jar is a node's copy of one, which all its users there share.
type jar struct {
	jars  *Jars
	id    ID
	users map[chan struct{}]struct{} // each is signalled after a change; under jars.mu
	fresh time.Time                  // when latest was known to be so; under jars.mu

	turn   chan struct{} // a lock that a context can give up on
	latest *contents
}

// New adds its metrics to reg. It needs no closing: it listens to the store only while a jar is in use.
func New(store Store, keys seal.Keys, reg prometheus.Registerer) *Jars {
	changes := promauto.With(reg).NewCounterVec(prometheus.CounterOpts{
		Name: "browserpool_jar_changes_total", Help: "Cookies set or deleted in a jar by a session, or in a session by a jar.",
	}, []string{"direction"})
	failures := promauto.With(reg).NewCounter(prometheus.CounterOpts{
		Name: "browserpool_jar_sync_failures_total", Help: "Attempts to bring a session and its jar into step that failed.",
	})
	return &Jars{
		groups: map[string]*group{},
		store:  store, keys: keys, open: map[ID]*jar{},
		published: changes.WithLabelValues("published"), received: changes.WithLabelValues("received"), failures: failures,
	}
}

func (js *Jars) use(id ID) (j *jar, changed chan struct{}, release func()) {
	js.mu.Lock()
	defer js.mu.Unlock()
	if j = js.open[id]; j == nil {
		j = &jar{jars: js, id: id, users: map[chan struct{}]struct{}{}, turn: make(chan struct{}, 1), latest: &contents{}}
		js.open[id] = j
	}
	changed = make(chan struct{}, 1)
	j.users[changed] = struct{}{}
	return j, changed, sync.OnceFunc(func() {
		js.mu.Lock()
		defer js.mu.Unlock()
		if delete(j.users, changed); len(j.users) == 0 {
			delete(js.open, id)
		}
		if len(js.open) == 0 && js.stopListening != nil {
			js.stopListening()
			js.stopListening = nil
		}
	})
}

// listen is called with a jar in use.
func (js *Jars) listen() {
	js.mu.Lock()
	defer js.mu.Unlock()
	if js.stopListening == nil {
		var ctx context.Context
		ctx, js.stopListening = context.WithCancel(context.Background())
		go js.store.listen(ctx, js.announce)
	}
}

func (js *Jars) announce(id ID) {
	js.mu.Lock()
	defer js.mu.Unlock()
	if j := js.open[id]; j != nil {
		j.fresh = time.Time{}
		for changed := range j.users {
			select {
			case changed <- struct{}{}:
			default:
			}
		}
	}
}

// due reports whether the store should be asked, and if so takes it that it will be.
func (j *jar) due() bool {
	j.jars.mu.Lock()
	defer j.jars.mu.Unlock()
	if time.Since(j.fresh) < storePoll {
		return false
	}
	j.fresh = time.Now()
	return true
}

// update returns the jar's contents after edit, which may run several times, and may return nil for no change.
// With no edit, it returns contents that may be storePoll old.
func (j *jar) update(ctx context.Context, edit func(*contents) (*draft, error)) (*contents, error) {
	select {
	case j.turn <- struct{}{}:
		defer func() { <-j.turn }()
	case <-ctx.Done():
		return nil, fmt.Errorf("the store is slow to answer: %w", ctx.Err())
	}
	if edit == nil && !j.due() {
		return j.latest, nil
	}
	for {
		if err := j.reload(ctx); err != nil {
			j.jars.mu.Lock()
			defer j.jars.mu.Unlock()
			j.fresh = time.Time{}
			return nil, err
		}
		if edit == nil {
			return j.latest, nil
		}
		next, err := edit(j.latest)
		if err == nil && next != nil {
			err = j.save(ctx, &next.contents)
		}
		if !errors.Is(err, errOutdated) {
			return j.latest, err
		}
	}
}

func (j *jar) reload(ctx context.Context) error {
	r, err := j.jars.store.load(ctx, j.id, j.latest.stamp)
	if err != nil {
		return err
	}
	if r.stamp == j.latest.stamp {
		if r.origin != j.latest.origin {
			same := *j.latest
			same.origin, j.latest = r.origin, &same
		}
		return nil
	}
	loaded, err := j.jars.unseal(j.id, r)
	if err == nil {
		j.latest = loaded
	}
	return err
}

func (j *jar) save(ctx context.Context, next *contents) error {
	document, err := next.encode()
	if err != nil {
		return err
	}
	r, err := j.jars.store.swap(ctx, j.id, j.latest.stamp, j.jars.keys.SealDocument(j.id.purpose(), document))
	if err != nil {
		return err
	}
	next.origin, next.stamp, j.latest = r.origin, r.stamp, next
	j.jars.announce(j.id)
	return nil
}

// A Summary describes a jar without its cookies.
type Summary struct {
	Name      string    `json:"name"`
	Cookies   int       `json:"cookies"`
	UpdatedAt time.Time `json:"updatedAt,omitzero"`
	Problem   string    `json:"problem,omitempty"` // why it cannot be read
}

func (c *contents) summary(name string) Summary {
	return Summary{Name: name, Cookies: len(c.cookies.sorted(time.Now())), UpdatedAt: c.updated.Truncate(time.Millisecond)}
}

// List returns a tenant's jars by name.
func (js *Jars) List(ctx context.Context, tenant string) ([]Summary, error) {
	names, err := js.store.names(ctx, tenant)
	if err != nil {
		return nil, err
	}
	slices.Sort(names)
	list := []Summary{}
	for _, name := range names {
		r, err := js.store.load(ctx, ID{tenant, name}, "")
		if err != nil {
			return nil, err
		}
		if c, err := js.unseal(ID{tenant, name}, r); err != nil {
			list = append(list, Summary{Name: name, Problem: err.Error()})
		} else if c.stamp != "" {
			list = append(list, c.summary(name))
		}
	}
	return list, nil
}

// Cookies returns those of a jar that have not expired.
func (js *Jars) Cookies(ctx context.Context, id ID) ([]cdp.Cookie, error) {
	r, err := js.store.load(ctx, id, "")
	if err != nil {
		return nil, err
	}
	if r.stamp == "" {
		return nil, ErrNotFound
	}
	c, err := js.unseal(id, r)
	if err != nil {
		return nil, err
	}
	return c.cookies.sorted(time.Now()), nil
}

// Put adds all the cookies to a jar or none, and makes the jar if need be. With replace, its other cookies go.
func (js *Jars) Put(ctx context.Context, id ID, list []cdp.Cookie, replace bool) (Summary, error) {
	j, _, release := js.use(id)
	defer release()
	given := index(list)
	c, err := j.update(ctx, func(c *contents) (*draft, error) {
		next := c.draft(time.Now())
		for k := range c.cookies {
			if replace && !present(given[k]) {
				next.put(k, cdp.Cookie{})
			}
		}
		for k, cookie := range given {
			if !next.put(k, cookie) {
				return nil, errTooManyCookies
			}
		}
		return next, nil
	})
	if err != nil {
		return Summary{}, err
	}
	return c.summary(id.Name), nil
}

// Delete removes a jar, even one that cannot be read. Its members' browsers lose its cookies.
func (js *Jars) Delete(ctx context.Context, id ID) error {
	defer js.announce(id)
	return replace(ctx, js.store, id, func(old record) ([]byte, error) {
		if old.stamp == "" {
			return nil, ErrNotFound
		}
		return nil, nil
	})
}
