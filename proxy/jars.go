package proxy

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/jar"
)

const (
	// jarTimeout bounds loading a jar into a browser, and a request about jars.
	jarTimeout = 20 * time.Second
	// lastSyncTimeout is how long a session's last changes may hold up its tokens.
	lastSyncTimeout = 5 * time.Second
	// flushTimeout is how long they then wait for a store that is away.
	flushTimeout = 5 * time.Minute
)

type jars struct {
	*jar.Jars

	mu       sync.Mutex
	profiles map[string]*cookieSync // by browser
}

// A cookieSync keeps one set of Chrome's cookies in step with a jar. A profile's sessions share
// one, as they do the cookies: with one each, they would take each other's writes for a page's.
type cookieSync struct {
	users int           // under jars.mu
	left  chan struct{} // closed once the last user's changes have been offered to the jar

	mu       sync.Mutex // held for each sync
	member   *jar.Member
	sessions []*cdp.Session // through any of which the cookies can be reached
	stop     func()         // waits for the loop to end
}

type sessionJar struct{ sync *cookieSync }

func parseJar(o *Options, value string) error {
	if !sessionName.MatchString(value) {
		return errors.New("a jar's name: 1 to 128 letters, digits and _.:@- that begin with a letter, a digit or _")
	}
	o.Cookies = value
	return nil
}

func (s *Server) checkJar(o Options) error {
	if err := parseJar(&o, o.Cookies); err != nil && o.Cookies != "" {
		return fault.BadOption.Errorf(`option "cookies" is %.64q; it must be %v`, o.Cookies, err)
	}
	return nil
}

func (s *Server) addJars() {
	store := jar.InFolder(filepath.Join(s.cfg.DataDir, "jars"))
	if s.cfg.Redis != nil {
		store = jar.InRedis(s.cfg.Redis, s.cfg.RedisPrefix)
	}
	s.jars.Jars, s.jars.profiles = jar.New(store, s.registry), map[string]*cookieSync{}
	s.addJarRoutes()
}

// joinJar loads the session's jar into its browser, and keeps the two in step until leaveJar.
func (h *hosted) joinJar(ctx context.Context) error {
	if h.options.Cookies == "" {
		return nil
	}
	c := h.takeSync()
	browser := h.lease.Session()
	browser.WatchCookies()
	ctx, cancel := context.WithTimeout(ctx, jarTimeout)
	defer cancel()
	c.mu.Lock()
	c.sessions = append(c.sessions, browser)
	err := contain.Run(h.log, func() error { return c.member.Sync(ctx, browser) })
	if err == nil && c.stop == nil {
		c.start(h.server)
	}
	c.mu.Unlock()
	if h.jar.sync = c; err == nil {
		return nil
	}
	h.dropSync(false)
	if errors.As(err, new(*contain.Panic)) {
		return err
	}
	if errors.Is(err, cdp.ErrBrowserGone) {
		return browserUnavailable(err)
	}
	return jarUnavailable(h.options.Cookies, err)
}

// openPageInJar opens the page that the session starts on, now that the jar is loaded. If that fails, it leaves the jar.
func (h *hosted) openPageInJar(s *Session) (*cdp.Conn, error) {
	ctx, cancel := context.WithTimeout(s.ctx, browserTimeout)
	defer cancel()
	first, err := s.dial(ctx, h.lease.Session())
	if err != nil {
		h.leaveJar()
		return nil, browserUnavailable(err)
	}
	return first, nil
}

// takeSync relies on enterProfile, which lets in only sessions that name the same jar.
func (h *hosted) takeSync() *cookieSync {
	js := &h.server.jars
	js.mu.Lock()
	defer js.mu.Unlock()
	c := js.profiles[h.lease.Browser()]
	// Loading the jar now would undo what the session that is leaving has yet to publish.
	for ; c != nil && c.users == 0; c = js.profiles[h.lease.Browser()] {
		js.mu.Unlock()
		<-c.left // within lastSyncTimeout
		js.mu.Lock()
	}
	if c == nil {
		log := h.log
		if h.options.Profile != "" {
			log = h.server.log.With("profile", h.options.Profile, "tenant", h.options.Tenant)
		}
		id := jar.ID{Tenant: h.options.Tenant, Name: h.options.Cookies}
		c = &cookieSync{left: make(chan struct{}), member: js.Member(id, log.With("jar", id.Name))}
	}
	if c.users++; h.options.Profile != "" {
		js.profiles[h.lease.Browser()] = c
	}
	return c
}

// start keeps c in step until stop. A panic in a step ends the sessions that use c.
func (c *cookieSync) start(s *Server) {
	guard := contain.Guard{Log: s.log, End: func() {
		for _, h := range s.sessions.allHosted() {
			if h.jar.sync == c {
				h.end(fault.EndInternal)
			}
		}
	}}
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() {
		c.member.Run(ctx, guard.Func(func() {
			c.mu.Lock()
			defer c.mu.Unlock()
			if len(c.sessions) > 0 {
				c.member.Step(ctx, c.sessions[0])
			}
		}))
	})
	c.stop = func() { cancel(); running.Wait() }
}

// leaveJar publishes the browser's last changes. It must come before the browser is released.
func (h *hosted) leaveJar() {
	if h.jar.sync != nil {
		h.dropSync(true)
	}
}

func (h *hosted) dropSync(publish bool) {
	c, js, browser := h.jar.sync, &h.server.jars, h.lease.Session()
	js.mu.Lock()
	c.users--
	last := c.users == 0
	js.mu.Unlock()
	if last {
		defer func() {
			js.mu.Lock()
			defer js.mu.Unlock()
			delete(js.profiles, h.lease.Browser())
			close(c.left)
		}()
		if c.stop != nil {
			c.stop()
		}
	}

	c.mu.Lock()
	defer c.mu.Unlock()
	ctx, cancel := context.WithTimeout(context.Background(), lastSyncTimeout)
	defer cancel()
	c.sessions = slices.DeleteFunc(c.sessions, func(other *cdp.Session) bool { return other == browser })
	unsaved := false
	_ = h.server.guard().Do(func() { unsaved = publish && c.member.Leave(ctx, browser) }) // the member must still be closed
	switch {
	case last && unsaved:
		h.server.clients.Go(h.server.guard().Func(func() { h.server.flush(c) }))
	case last:
		c.member.Close()
	}
}

// flush outlives the session, and a shutdown by no more than lastSyncTimeout.
func (s *Server) flush(c *cookieSync) {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	defer cancel()
	go func() {
		select {
		case <-s.sessions.empty:
			time.AfterFunc(lastSyncTimeout, cancel)
		case <-ctx.Done():
		}
	}()
	c.mu.Lock()
	defer c.mu.Unlock()
	defer c.member.Close()
	c.member.Flush(ctx)
}

func jarUnavailable(name string, err error) *Error {
	return fault.JarUnavailable.Errorf("the jar %q is not available: %v", name, err)
}
