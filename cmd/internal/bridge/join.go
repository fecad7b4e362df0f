package bridge

import (
	"context"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/internal/wait"
)

const (
	// sessionPoll is how often Inspect looks whether its session is still there, and maxMisses how often in a row it may not be.
	sessionPoll = time.Second
	maxMisses   = 3

	inspectPath = "/devtools/browser/inspect"
)

// Inspect offers a running session on listener as Chrome's --remote-debugging-port would, with DevTools. Each local socket
// is a joiner of its own. It calls ready once the session is found, and runs until that or ctx ends. tenant may be empty.
func (s *Server) Inspect(ctx context.Context, listener net.Listener, tenant, name string, ready func(frontEnds []string)) error {
	options := url.Values{"session": {name}, "join": {"true"}}
	subject := url.Values{}
	if tenant != "" {
		options["tenant"], subject["tenant"] = []string{tenant}, []string{tenant}
	}
	pages := joinedPages{s, options}
	targets, err := pages.list(ctx)
	if err != nil {
		return err
	}
	var frontEnds []string
	for _, t := range targets {
		if t.Type == "page" {
			frontEnds = append(frontEnds, t.at(listener.Addr().String(), true).FrontEnd)
		}
	}
	ready(frontEnds)

	routes := http.NewServeMux()
	s.addDiscovery(routes, func(*http.Request) string { return inspectPath })
	addPages(routes, pages, true)
	for _, pattern := range []string{"GET /{$}", "GET /devtools/browser", "GET /devtools/browser/{id}"} {
		routes.HandleFunc(pattern, pages.connect)
	}
	routes.HandleFunc("GET /devtools/{file...}", func(w http.ResponseWriter, r *http.Request) {
		if !fs.ValidPath(r.PathValue("file")) { // a proxy before the server would resolve the dots, and the request has our access token
			http.NotFound(w, r)
			return
		}
		s.passFrontEnd(w, r, "/sessions/"+url.PathEscape(name)+(&url.URL{Path: r.URL.Path, RawQuery: subject.Encode()}).String())
	})

	ctx, stop := context.WithCancel(ctx)
	var watching sync.WaitGroup
	defer watching.Wait()
	defer stop()
	watching.Go(func() { s.awaitEnd(ctx, pages); stop() })
	// DevTools from this port is the server's script. It gains nothing by its origin, since no route here reaches this machine.
	port := strconv.Itoa(portOf(listener))
	return serveHTTP(ctx, listener, []string{"http://127.0.0.1:" + port, "http://localhost:" + port, "devtools://devtools"}, routes)
}

// awaitEnd returns when ctx ends, or the session can no longer be found.
func (s *Server) awaitEnd(ctx context.Context, pages joinedPages) {
	for misses := 0; wait.Sleep(ctx, sessionPoll) == nil; {
		_, err := pages.list(ctx)
		if misses++; err == nil {
			misses = 0
		} else if misses == maxMisses {
			s.report("the session has gone: %v", err)
			return
		}
	}
}

// passSocket gives a local client a socket of its own on the server: the browser's, or that of the route's {page}.
// Messages pass as they are, so no file or port of this machine is carried across.
func (s *Server) passSocket(w http.ResponseWriter, r *http.Request, options url.Values) {
	address := s.api.Socket(options)
	if page := r.PathValue("page"); page != "" {
		address = strings.Replace(address, "/?", "/devtools/page/"+url.PathEscape(page)+"?", 1)
	}
	remote, _, err := s.open(r.Context(), address, nil)
	if err != nil {
		s.report("%v", err) // DevTools shows no reason
		http.Error(w, err.Error(), http.StatusBadGateway)
		return
	}
	defer remote.Close()
	local := accept(w, r)
	if local == nil {
		return
	}
	hangUp := func() { local.Close(); remote.Close() }
	var sending sync.WaitGroup
	defer sending.Wait()
	defer hangUp()
	defer context.AfterFunc(r.Context(), hangUp)()
	sending.Go(func() {
		defer hangUp()
		for {
			if command, err := local.Read(); err != nil || remote.WriteMessage(websocket.TextMessage, command) != nil {
				return
			}
		}
	})
	for {
		if _, message, err := remote.ReadMessage(); err != nil || local.Write([][]byte{message}) != nil {
			return
		}
	}
}

// passFrontEnd serves a file of DevTools without its sandbox, whose origin any web page could claim.
func (s *Server) passFrontEnd(w http.ResponseWriter, r *http.Request, route string) {
	ctx, cancel := context.WithTimeout(r.Context(), askTimeout)
	defer cancel()
	response, err := s.api.Do(ctx, http.MethodGet, route, "", nil)
	if err != nil {
		http.Error(w, err.Error(), http.StatusNotFound)
		return
	}
	defer response.Body.Close()
	for _, name := range []string{"Content-Type", "X-Content-Type-Options", "Referrer-Policy", "Content-Security-Policy"} {
		w.Header()[name] = slices.DeleteFunc(response.Header[name], func(value string) bool { return strings.HasPrefix(value, "sandbox") })
	}
	_, _ = io.Copy(w, io.LimitReader(response.Body, maxAnswerBytes)) // the browser sees a broken file
}
