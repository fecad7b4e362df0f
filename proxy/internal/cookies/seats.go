package cookies

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"sync"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/proxy/internal/jar"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// maxContexts is how many contexts that a session's client has created may be in the jar at once. Each is read twice a second.
const maxContexts = 32

// seats are a session's places in its jar: one for each context that has joined.
type seats struct {
	*feature
	hosted *session.Hosted
	joins  sync.WaitGroup // of created contexts; added to under mu

	mu      sync.Mutex
	taken   map[*jar.Seat]func() // with what leaves it, which returns once it has been left, whoever else calls it
	created int                  // contexts that are joining or have joined
	stopped bool
}

func (s *seats) start(ctx context.Context) error {
	h := s.hosted
	log, set, browser := h.Log, "", h.Lease.Session()
	if h.Profile != "" {
		log, set = s.Log.With("profile", h.Profile, "tenant", h.Tenant), h.Lease.Browser()
	}
	browser.WatchCookies()
	if h.CookiesInAllContexts {
		browser.JoinContexts(s.joinCreated)
	} else {
		browser.JoinContexts(s.warnOnce())
	}
	ctx, cancel := context.WithTimeout(ctx, jarTimeout)
	defer cancel()
	_, err := s.take(ctx, browser, set, log)
	return err
}

// warnOnce is for a session whose created contexts stay outside the jar, which its client may not have meant.
func (s *seats) warnOnce() cdp.JoinFunc {
	warn := sync.OnceFunc(func() {
		s.hosted.Log.Warn("a context that the client created is outside the jar; add cookieContexts=all to have it join", "jar", s.hosted.Cookies)
	})
	return func(context.Context, cdp.ContextCookies) (func(), error) {
		warn()
		return nil, nil
	}
}

func (s *seats) joinCreated(ctx context.Context, cookies cdp.ContextCookies) (func(), error) {
	others, err := s.admit()
	if err != nil {
		return nil, err
	}
	defer s.joins.Done()
	ctx, cancel := context.WithTimeout(ctx, jarTimeout)
	defer cancel()
	defer context.AfterFunc(s.hosted.Context(), cancel)()

	// A script that logs in and opens another page at once expects to be logged in there.
	var syncs sync.WaitGroup
	for seat := range others {
		syncs.Go(s.hosted.Guard().Func(func() { seat.Sync(ctx) }))
	}
	syncs.Wait()

	leave, err := s.take(ctx, cookies, "", s.hosted.Log)
	if err != nil {
		s.uncount()
		return nil, err
	}
	return func() { leave(); s.uncount() }, nil
}

// admit counts a created context, and returns the seats so far.
func (s *seats) admit() (map[*jar.Seat]func(), error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case s.stopped:
		return nil, cdp.ErrClosed
	case s.created >= maxContexts:
		return nil, fmt.Errorf("this session already has %d browser contexts in its jar, which is the limit; close some, or open more pages in each", maxContexts)
	}
	s.created++
	s.joins.Add(1)
	return maps.Clone(s.taken), nil
}

func (s *seats) uncount() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.created--
}

// take loads the jar into a context, and keeps the two in step until leave or stop.
func (s *seats) take(ctx context.Context, browser jar.Browser, set string, log *slog.Logger) (leave func(), err error) {
	h := s.hosted
	seat := &jar.Seat{Browser: browser, Set: set, End: h.Guard().End, Flush: s.flush}
	switch err := s.jars.Join(ctx, jar.ID{Tenant: h.Tenant, Name: h.Cookies}, seat, log.With("jar", h.Cookies)); {
	case errors.As(err, new(*contain.Panic)):
		return nil, err
	case errors.Is(err, cdp.ErrBrowserGone):
		return nil, session.NoBrowser(err)
	case err != nil:
		return nil, jarUnavailable(h.Cookies, err)
	}
	leave = sync.OnceFunc(func() {
		seat.Leave()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.taken, seat)
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.taken[seat] = leave
	return leave, nil
}

// stop returns when every context has published its last changes. They do so side by side, since the store may be away.
func (s *seats) stop() {
	s.mu.Lock()
	s.stopped = true
	s.mu.Unlock()
	s.joins.Wait()

	var leaving sync.WaitGroup
	defer leaving.Wait()
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, leave := range s.taken {
		leaving.Go(s.hosted.Guard().Func(leave))
	}
}
