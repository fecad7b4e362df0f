package bridge

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"sync"
	"time"
)

// A Port offers one session as Chrome's --remote-debugging-port does, to any number of clients.
type Port struct {
	// Path is where the browser's own socket is.
	Path string

	session        *Session
	listener       net.Listener
	allowedOrigins []string
}

// NewPort returns the session's port on listener. Web pages of allowedOrigins may use it; "*" allows all.
func (s *Session) NewPort(listener net.Listener, allowedOrigins []string) *Port {
	var id [16]byte
	rand.Read(id[:])
	path := fmt.Sprintf("/devtools/browser/%x-%x-%x-%x-%x", id[:4], id[4:6], id[6:8], id[8:10], id[10:])
	return &Port{path, s, listener, allowedOrigins}
}

// Serve runs until the session has ended and its clients have been told.
func (p *Port) Serve() error {
	s, routes := p.session, http.NewServeMux()
	s.server.addDiscovery(routes, func(*http.Request) string { return p.Path })

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	visited := make(chan struct{})
	pages := heldPages{s, sync.OnceFunc(func() { close(visited) })}
	addPages(routes, pages, false)
	routes.HandleFunc("GET "+p.Path, pages.connect)
	context.AfterFunc(s.ctx, func() {
		defer stop()
		if errors.Is(context.Cause(s.ctx), errClosed) {
			return
		}
		select { // a launcher that is about to connect should hear why there is no browser
		case <-visited:
		case <-s.ready:
		case <-time.After(closeTimeout):
		}
	})
	return serveHTTP(ctx, p.listener, p.allowedOrigins, routes)
}
