package cdp

import (
	"context"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/tap"
	"github.com/browserpool/browserpool/internal/traffic"
)

// SessionConfig is what one session may do, and what its pages are like.
type SessionConfig struct {
	// Pages hands out the tokens that open pages hold.
	Pages PageTokens
	// NoInitialPage leaves out the blank page that a fresh browser shows.
	NoInitialPage bool
	// HostFiles allows file: URLs, and any path for uploads and downloads.
	HostFiles bool
	// Dir is the session's own folder. Without HostFiles, downloads go there and
	// uploads must come from there.
	Dir string
	// Downloads, if set, bounds what is downloaded to Dir.
	Downloads DownloadQuota
	// UserAgent, Timezone and Locale, where set, apply to every page until the
	// client overrides them.
	UserAgent, Timezone, Locale string
	// Languages, a list such as "de-DE,en", takes Locale's place in Accept-Language and navigator.languages.
	//
	// Deprecated: only browserpool's own packages have a use for it.
	Languages string
	// WindowWidth and WindowHeight, if set, size each new page's window, unless the client does.
	WindowWidth, WindowHeight int
	// IgnoreCertificateErrors lets pages load from sites whose certificates are not valid.
	IgnoreCertificateErrors bool
	// Extensions are loaded into a dedicated Chrome, whose own proxy must then be the session's: Route is not asked about its default context.
	//
	// Deprecated: only browserpool's own packages have a use for it.
	Extensions []Extension
	// Route returns the proxy for a new context, given the one that the client
	// asked for, if any. It must not block. When nil, the client decides.
	Route func(proxyServer string) (string, error)
	// Unroute, unless nil, is given what Route returned once that context has gone. It must not block.
	//
	// Deprecated: only browserpool's own packages have a use for it.
	Unroute func(proxy string)
	// Own carries out the commands of the Browserpool domain, which never reach Chrome.
	// When nil, there is no such domain.
	Own OwnHandler
	// Tap, if set, is told what goes on. Only browserpool's own packages can make one.
	Tap *tap.Tap
	// Traffic, if set, answers requests in the network's place. Only browserpool's own packages can make one.
	Traffic *traffic.Hook
	// Log is told of the commands that are refused. It defaults to the Mux's.
	Log *slog.Logger
}

// Session is a private browser. It outlives its connections, and lasts until it
// is closed, its client closes it or Chrome goes.
type Session struct {
	mux      *Mux
	config   SessionConfig
	life     context.Context // its cause is why the session ended
	cancel   context.CancelCauseFunc
	swap     atomic.Pointer[phantom] // set once a real page is behind the phantom
	broken   chan struct{}           // closed after a panic in its work, whose callbacks may then never run
	breakOff func()

	// Under mux.mu.
	phantom         *phantom
	main            *browserContext // the client's default context
	contexts        []*browserContext
	newContexts     int // being created
	targets         []*target
	conns           map[*Conn]struct{}
	discoverers     map[*targetSession]struct{}
	autoAttached    map[*targetSession]struct{} // browser target sessions that auto-attach
	setup           []setupStep
	interceptor     *targetSession // the one that has Fetch enabled on the browser
	interception    jsontext.Value // its parameters, if they go to deputies
	hasHadPage      bool
	pages           int
	hasFreePage     bool // a backstage one, with no token
	windows         map[int64]struct{}
	hasQuota        bool     // it has sent downloads to its folder
	join            JoinFunc // for the contexts that its clients create
	activity        activity
	visits          visits
	recordings      newRecordings
	filming         filming
	attendance      attendance
	numbered        int // pages, for the tap
	notedDownload   string
	errands         []*command
	downloadSetting *downloadSetting // on a profile
	disposing       bool
	disposal        group
	disposed        chan struct{}
}

// NewSession opens a private browser. When it fails, nothing is left of it.
func (m *Mux) NewSession(ctx context.Context, config SessionConfig) (*Session, error) {
	if config.Log == nil {
		config.Log = m.log
	}
	s := &Session{
		mux:          m,
		config:       config,
		conns:        map[*Conn]struct{}{},
		discoverers:  map[*targetSession]struct{}{},
		autoAttached: map[*targetSession]struct{}{},
		windows:      map[int64]struct{}{},
		hasHadPage:   config.NoInitialPage,
		disposed:     make(chan struct{}),
		broken:       make(chan struct{}),
	}
	s.life, s.cancel = context.WithCancelCause(context.Background())
	s.breakOff = sync.OnceFunc(func() { close(s.broken) })

	err := m.awaitFor(ctx, s, func(finish func(error)) {
		m.sessions[s] = struct{}{}
		s.newContext(contextOptions{}, true, func(c *browserContext, err error) {
			if err != nil {
				finish(err)
				return
			}
			s.main = c
			s.offerTap()
			s.addSetup(config.setup(m.userAgent), func() { finish(nil) })
		})
	})
	if err == nil {
		err = s.loadExtensions(ctx)
	}
	if err != nil {
		m.locked(func() { s.end(ErrClosed) })
		return nil, fmt.Errorf("open a private browser: %w", err)
	}
	return s, nil
}

// Pages returns how many of the session's open pages hold a token.
func (s *Session) Pages() int {
	s.mux.mu.Lock()
	defer s.mux.mu.Unlock()
	return s.pages
}

// Done is closed when the session has ended.
func (s *Session) Done() <-chan struct{} { return s.life.Done() }

// Err returns why the session ended (ErrBrowserGone, ErrBrowserClosed,
// ErrInternal or ErrClosed), or nil while it lasts.
func (s *Session) Err() error { return context.Cause(s.life) }

// Close ends the session and waits until Chrome has disposed of its contexts. An
// error means that Chrome had not done so when ctx ended. A second call only waits.
func (s *Session) Close(ctx context.Context) error {
	s.mux.locked(func() { s.end(ErrClosed) })
	select {
	case <-s.disposed:
		return nil
	case <-s.mux.stopped:
		return nil
	case <-ctx.Done():
		return fmt.Errorf("dispose of a private browser: %w", ctx.Err())
	}
}

func (s *Session) ended() bool { return s.life.Err() != nil }

// stop ends the session for its clients, and keeps the first reason. Its contexts
// stay until end, so that its owner can still read their cookies.
func (s *Session) stop(why error) {
	s.hangUp(why)
	for c := range s.conns {
		c.end(why)
	}
}

// hangUp is the part of stop that touches no table.
func (s *Session) hangUp(why error) {
	s.cancel(why)
	for c := range s.conns {
		c.hangUp(why)
	}
}

// end stops the session and disposes of its contexts. Page tokens come back as they go.
func (s *Session) end(why error) {
	if s.disposing {
		return
	}
	s.abandonErrands()
	s.disposing = true
	delete(s.mux.sessions, s)
	s.stop(why)
	s.endFilms()
	for len(s.contexts) > 0 {
		s.mux.dispose(s.contexts[0], s.disposal.add())
	}
	s.disposal.finally(func() { close(s.disposed) })
}
