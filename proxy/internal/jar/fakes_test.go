package jar

import (
	"context"
	"crypto/rand"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/browserpool/browserpool/cdp"
)

var (
	shop        = ID{"acme", "shop"}
	errInjected = errors.New("injected fault")
)

func cookie(name, value string) cdp.Cookie {
	return cdp.Cookie{Name: name, Value: value, Domain: "example.com", Path: "/"}
}

// A hook runs before and after each call on a fake, and fails the call by returning an error.
type hook func() error

func (h hook) around(do func()) error {
	if h == nil {
		do()
		return nil
	}
	if err := h(); err != nil {
		return err
	}
	do()
	return h()
}

// memoryStore sends no notifications, so that every test on it shows that the poll is enough.
type memoryStore struct {
	hook hook

	mu        sync.Mutex
	origin    string
	documents map[ID][]byte
	swaps     int
}

func (s *memoryStore) load(_ context.Context, id ID, _ string) (r record, err error) {
	err = s.hook.around(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		r = record{s.origin, stampOf(s.documents[id]), s.documents[id]}
	})
	return r, err
}

func (s *memoryStore) swap(_ context.Context, id ID, old string, document []byte) (r record, err error) {
	fault := s.hook.around(func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if stampOf(s.documents[id]) != old {
			err = errOutdated
			return
		}
		if s.origin == "" {
			s.origin, s.documents = rand.Text(), map[ID][]byte{}
		}
		s.documents[id] = document
		s.swaps++
		r = record{origin: s.origin, stamp: stampOf(document)}
	})
	return r, errors.Join(fault, err)
}

func (s *memoryStore) names(context.Context, string) ([]string, error) {
	return nil, errors.ErrUnsupported
}
func (s *memoryStore) listen(context.Context, func(ID)) {}
func (s *memoryStore) lose()                            { s.origin, s.documents = "", nil }

// fakeBrowser adjusts what it is given, as Chrome does, and keeps no cookie whose value is "refused".
type fakeBrowser struct {
	hook    hook
	cookies cookies
	writes  []cdp.CookieWrite
	keeper  int
	sets    int
}

func (b *fakeBrowser) Cookies(context.Context) (list []cdp.Cookie, err error) {
	err = b.hook.around(func() { list = b.cookies.sorted(time.Now()) })
	return list, err
}

func (b *fakeBrowser) SetCookies(_ context.Context, list []cdp.Cookie) error {
	b.sets++
	return b.hook.around(func() {
		for _, c := range list {
			if c.Value != "refused" && !slices.ContainsFunc(b.writes, func(w cdp.CookieWrite) bool { return w.Covers(c) }) {
				c.SourcePort = 443
				b.set(c)
			}
		}
	})
}

func (b *fakeBrowser) TakeCookieWrites() (writes []cdp.CookieWrite) {
	writes, b.writes = b.writes, nil
	return writes
}

func (b *fakeBrowser) CookieKeeper(context.Context) (keeper int, err error) {
	err = b.hook.around(func() { keeper = b.keeper })
	return keeper, err
}

// set and remove are a page's doing, and command a client's.
func (b *fakeBrowser) set(c cdp.Cookie) {
	if b.cookies[keyOf(c)] = c; expired(c, time.Now()) {
		delete(b.cookies, keyOf(c))
	}
}

func (b *fakeBrowser) remove(name string) { delete(b.cookies, keyOf(cookie(name, ""))) }

func (b *fakeBrowser) command(c cdp.Cookie) {
	b.writes = append(b.writes, cdp.CookieWrite{Name: c.Name, Value: c.Value, Host: c.Domain, Path: c.Path})
	b.set(c)
}

func (b *fakeBrowser) crashKeeper() { b.keeper++; clear(b.cookies) }

// A session is a browser and its member, on a node of its own.
type session struct {
	fakeBrowser
	member *Member
}

func newJars(store Store) *Jars { return New(store, nil, prometheus.NewRegistry()) }

func newSession(t *testing.T, js *Jars, has ...cdp.Cookie) *session {
	s := &session{fakeBrowser{cookies: index(has)}, js.Member(shop, slog.New(slog.DiscardHandler))}
	t.Cleanup(s.member.Close)
	return s
}

func join(t *testing.T, store Store, has ...cdp.Cookie) *session {
	t.Helper()
	s := newSession(t, newJars(store), has...)
	if err := s.sync(); err != nil {
		t.Fatal(err)
	}
	return s
}

func (s *session) sync() error { return s.member.Sync(context.Background(), &s.fakeBrowser) }

// settle lets sessions sync, in the order given, for as long as any change can take. It needs a synctest bubble.
func settle(t *testing.T, sessions ...*session) {
	t.Helper()
	for range 6 {
		time.Sleep(browserPoll)
		for _, s := range sessions {
			if err := s.sync(); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func values(list []cdp.Cookie) map[string]string {
	byName := map[string]string{}
	for _, c := range list {
		byName[c.Name] = c.Value
	}
	return byName
}

func stored(t *testing.T, store Store) []cdp.Cookie {
	t.Helper()
	list, err := newJars(store).Cookies(t.Context(), shop)
	if err != nil && !errors.Is(err, ErrNotFound) {
		t.Fatal(err)
	}
	return list
}

// expect checks the values in the jar and in each browser.
func expect(t *testing.T, want map[string]string, store Store, sessions ...*session) {
	t.Helper()
	if got := values(stored(t, store)); !maps.Equal(got, want) {
		t.Errorf("the jar has %v, want %v", got, want)
	}
	for i, s := range sessions {
		if got := values(s.cookies.sorted(time.Now())); !maps.Equal(got, want) {
			t.Errorf("browser %d has %v, want %v", i, got, want)
		}
	}
}
