package bridge

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/chromedp/cdproto/target"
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
	routes.Handle("GET /json", answerJSON(p.list))
	routes.Handle("GET /json/list", answerJSON(p.list))
	routes.Handle("PUT /json/new", answerJSON(p.newPage))
	routes.Handle("/json/activate/{page}", p.onPage("Target.activateTarget", "Target activated"))
	routes.Handle("/json/close/{page}", p.onPage("Target.closeTarget", "Target is closing"))

	ctx, stop := context.WithCancel(context.Background())
	defer stop()
	visited := make(chan struct{})
	visit := sync.OnceFunc(func() { close(visited) })
	connect := func(w http.ResponseWriter, r *http.Request) {
		if transport := accept(w, r); transport != nil {
			visit()
			s.serveAttached(transport, target.ID(r.PathValue("page")))
		}
	}
	routes.HandleFunc("GET "+p.Path, connect)
	routes.HandleFunc("GET /devtools/page/{page}", connect)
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

type targetDescription struct {
	Description string    `json:"description"`
	FrontEnd    string    `json:"devtoolsFrontendUrl,omitempty"`
	ID          target.ID `json:"id"`
	Title       string    `json:"title"`
	Type        string    `json:"type"`
	URL         string    `json:"url"`
	Socket      string    `json:"webSocketDebuggerUrl"`
}

func describe(t *target.Info, r *http.Request) targetDescription {
	return targetDescription{ID: t.TargetID, Title: t.Title, Type: t.Type, URL: t.URL, Socket: "ws://" + r.Host + "/devtools/page/" + string(t.TargetID)}
}

// list puts the newest first, where Chrome has the one last used.
func (p *Port) list(r *http.Request) (list []targetDescription, err error) {
	var found target.GetTargetsResult
	if err = p.session.admitted(r.Context()); err == nil {
		err = p.session.call(target.CommandGetTargets, nil, &found)
	}
	for _, info := range slices.Backward(found.TargetInfos) {
		if info != nil {
			list = append(list, describe(info, r))
		}
	}
	return list, err
}

func (p *Port) newPage(r *http.Request) (targetDescription, error) {
	address, err := url.PathUnescape(r.URL.RawQuery)
	page := &target.Info{Type: "page", URL: cmp.Or(address, "about:blank")}
	if err == nil {
		err = p.session.admitted(r.Context())
	}
	if err == nil {
		page.TargetID, err = p.session.open(page.URL)
	}
	return describe(page, r), err
}

func (p *Port) onPage(method, done string) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		err := p.session.admitted(r.Context())
		if err == nil {
			err = p.session.call(method, members{"targetId": encode(r.PathValue("page"))}, nil)
		}
		if err != nil {
			http.Error(w, err.Error(), http.StatusNotFound)
			return
		}
		fmt.Fprint(w, done)
	}
}
