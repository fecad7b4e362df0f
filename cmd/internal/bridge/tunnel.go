package bridge

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"time"

	"github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/internal/querystring"
)

// commonLinger is how long a tunnel's common session waits for its next request or socket.
const commonLinger = 10 * time.Second

// The ids of the browser sockets that /json/version gives.
const usualSocket, seleniumSocket = "tunnel", "selenium"

var (
	errNoCommon = errors.New("there is no such page; take one from /json/list or /json/new, and connect to it within " + commonLinger.String())
	errWhose    = errors.New("this request of Selenium's for CDP does not say which of the tunnel's clients it belongs to; give each driver a tunnel of its own, or use the server's WebDriver address")
)

// A tunnel gives each browser socket a session of its own. Chrome's routes for pages name no session,
// so they have one in common, which begins with the first of them and lasts while it is used.
type tunnel struct {
	server  *Server
	ctx     context.Context
	port    int
	running sync.WaitGroup

	mu     sync.Mutex
	common *commonSession // nil if there is none
	listed bool           // there has been one, as there is for any chromedriver
	others int            // sockets that might be chromedriver's, and have a session of their own
}

// A commonSession's fields are under its tunnel's lock.
type commonSession struct {
	pages     heldPages // fixed
	users     int
	hadSocket bool
	driven    bool // its first socket was the browser's, and is open
	linger    *time.Timer
}

// Tunnel gives each client that connects to listener a session of its own, with
// the options in its query. It runs until ctx ends, which ends the sessions.
func (s *Server) Tunnel(ctx context.Context, listener net.Listener) error {
	ctx, stop := context.WithCancel(ctx)
	t := &tunnel{server: s, ctx: ctx, port: portOf(listener)}
	defer t.running.Wait()
	defer stop()
	routes := http.NewServeMux()
	s.addDiscovery(routes, func(r *http.Request) string {
		id := usualSocket
		if fromSelenium(r) {
			id = seleniumSocket
		}
		return (&url.URL{Path: "/devtools/browser/" + id, RawQuery: r.URL.RawQuery}).String()
	})
	for _, pattern := range []string{"GET /{$}", "GET /chromium", "GET /chrome", "GET /devtools/browser", "GET /devtools/browser/{id}"} {
		routes.HandleFunc(pattern, t.connectBrowser)
	}
	if options, _ := s.withOptions(nil); joins(options) {
		addPages(routes, joinedPages{s, options}, false)
	} else {
		addPages(routes, t, false)
	}
	return serveHTTP(ctx, listener, nil, http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		// An image's request has no Origin, and would begin a session.
		if site := r.Header.Get("Sec-Fetch-Site"); site == "cross-site" || site == "same-site" {
			http.Error(w, "a web page may not use the tunnel", http.StatusForbidden)
			return
		}
		if fromSelenium(r) && t.hasOthers() {
			s.report("%v", errWhose)
			http.Error(w, errWhose.Error(), http.StatusConflict)
			return
		}
		routes.ServeHTTP(w, r)
	}))
}

// fromSelenium knows the request by which Selenium looks for the browser that its chromedriver has attached to.
func fromSelenium(r *http.Request) bool {
	agent := r.UserAgent()
	return strings.HasPrefix(r.URL.Path, "/json") && r.URL.RawQuery == "" && (strings.HasPrefix(agent, "selenium/") || strings.HasPrefix(agent, "python-urllib3/"))
}

func (t *tunnel) connectBrowser(w http.ResponseWriter, r *http.Request) {
	options, err := querystring.Parse(r.URL.RawQuery)
	if err != nil || options.Has("token") {
		http.Error(w, "the query must be well formed and have no token; the tunnel presents its own", http.StatusBadRequest)
		return
	}
	if all, _ := t.server.withOptions(options); joins(all) {
		t.server.passSocket(w, r, all)
		return
	}
	// chromedriver lists the pages, and then connects to the address in /json/version.
	if id := r.PathValue("id"); id != "" && len(options) == 0 {
		u := firstSocket
		if id == seleniumSocket {
			u = secondSocket
		}
		if c := t.enter(u); c != nil {
			defer t.leave(c, 0)
			if u == firstSocket {
				defer t.locked(func() { c.driven = false })
			}
			c.pages.connect(w, r)
			return
		}
		if u == firstSocket {
			t.locked(func() { t.others++ })
			defer t.locked(func() { t.others-- })
		}
	}
	transport := accept(w, r)
	if transport == nil {
		return
	}
	session := t.server.NewSession()
	var serving sync.WaitGroup
	defer serving.Wait()
	serving.Go(func() { session.Serve(transport); session.Close() })
	t.run(session, options)
}

func (t *tunnel) run(session *Session, options url.Values) {
	if err := session.Run(t.ctx, Config{Options: options, Port: t.port}); err != nil {
		t.server.report("%v", err)
	}
}

func (t *tunnel) locked(f func()) {
	t.mu.Lock()
	defer t.mu.Unlock()
	f()
}

func (t *tunnel) hasOthers() (has bool) {
	t.locked(func() { has = t.listed && t.others > 0 })
	return has
}

// A use is what the common session is wanted for.
type use int

const (
	anyPages     use = iota // begins one if there is none
	knownPage               // a request about a page
	pageSocket              // a socket to a page
	firstSocket             // only if it has had no socket
	secondSocket            // only while it is driven
)

// enter returns the common session, which the caller must leave, or nil if there is none for that use.
func (t *tunnel) enter(u use) *commonSession {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.common != nil && t.common.pages.session.ctx.Err() != nil {
		t.common = nil
	}
	if t.common == nil && u == anyPages {
		session := t.server.NewSession()
		t.common, t.listed = &commonSession{pages: heldPages{session: session}}, true
		t.running.Go(func() { t.run(session, nil) })
	}
	c := t.common
	if c == nil || u == firstSocket && c.hadSocket || u == secondSocket && !c.driven {
		return nil
	}
	if c.linger != nil {
		c.linger.Stop()
	}
	c.users, c.linger, c.hadSocket = c.users+1, nil, c.hadSocket || u == pageSocket || u == firstSocket
	c.driven = c.driven || u == firstSocket
	return c
}

// leave ends the session if it has no other user, and gets none for a while.
func (t *tunnel) leave(c *commonSession, linger time.Duration) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if c.users--; c.users > 0 {
		return
	}
	var timer *time.Timer
	timer = time.AfterFunc(linger, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		if c.linger == timer {
			c.pages.session.Close()
		}
	})
	c.linger = timer
}

func (t *tunnel) list(ctx context.Context) ([]targetDescription, error) {
	c := t.enter(anyPages)
	defer t.leave(c, commonLinger)
	return c.pages.list(ctx)
}

func (t *tunnel) create(ctx context.Context, address string) (target.ID, error) {
	c := t.enter(anyPages)
	defer t.leave(c, commonLinger)
	return c.pages.create(ctx, address)
}

func (t *tunnel) command(ctx context.Context, method string, page target.ID) error {
	c := t.enter(knownPage)
	if c == nil {
		return errNoCommon
	}
	defer t.leave(c, commonLinger)
	return c.pages.command(ctx, method, page)
}

func (t *tunnel) connect(w http.ResponseWriter, r *http.Request) {
	c := t.enter(pageSocket)
	if c == nil {
		http.Error(w, errNoCommon.Error(), http.StatusNotFound)
		return
	}
	defer t.leave(c, commonLinger)
	c.pages.connect(w, r)
}
