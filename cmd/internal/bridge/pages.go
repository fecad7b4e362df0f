package bridge

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/contain"
)

// pages are those of a session, as the routes of a debugging port reach them.
type pages interface {
	// list leaves out the addresses of sockets.
	list(context.Context) ([]targetDescription, error)
	create(ctx context.Context, address string) (target.ID, error)
	// command sends the browser a command that names a page.
	command(ctx context.Context, method string, page target.ID) error
	// connect serves the socket of the route's {page}, or without one the browser's.
	connect(http.ResponseWriter, *http.Request)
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

// at returns the description with the addresses of a port at host. frontEnd says whether that serves DevTools.
func (t targetDescription) at(host string, frontEnd bool) targetDescription {
	socket := host + "/devtools/page/" + url.PathEscape(string(t.ID))
	if t.Socket, t.FrontEnd = "ws://"+socket, ""; frontEnd {
		t.FrontEnd = "http://" + host + "/devtools/inspector.html?ws=" + socket
	}
	return t
}

// addPages adds Chrome's routes for pages.
func addPages(routes *http.ServeMux, p pages, frontEnd bool) {
	list := answerJSON(func(r *http.Request) ([]targetDescription, error) {
		targets, err := p.list(r.Context())
		for i, t := range targets {
			targets[i] = t.at(r.Host, frontEnd)
		}
		return targets, err
	})
	routes.Handle("GET /json", list)
	routes.Handle("GET /json/list", list)
	routes.Handle("PUT /json/new", answerJSON(func(r *http.Request) (targetDescription, error) {
		address, err := url.PathUnescape(r.URL.RawQuery)
		page := targetDescription{Type: "page", URL: cmp.Or(address, "about:blank")}
		if err == nil {
			page.ID, err = p.create(r.Context(), page.URL)
		}
		return page.at(r.Host, frontEnd), err
	}))
	onPage := func(method, done string) http.HandlerFunc {
		return func(w http.ResponseWriter, r *http.Request) {
			if err := p.command(r.Context(), method, target.ID(r.PathValue("page"))); err != nil {
				http.Error(w, err.Error(), http.StatusNotFound)
				return
			}
			fmt.Fprint(w, done)
		}
	}
	routes.Handle("/json/activate/{page}", onPage(target.CommandActivateTarget, "Target activated"))
	routes.Handle("/json/close/{page}", onPage(target.CommandCloseTarget, "Target is closing"))
	routes.HandleFunc("GET /devtools/page/{page}", p.connect)
}

// heldPages are those of a session that is held here.
type heldPages struct {
	session *Session
	visit   func() // unless nil, is told of each socket
}

// list puts the newest first, where Chrome has the one last used.
func (p heldPages) list(ctx context.Context) (list []targetDescription, err error) {
	var found target.GetTargetsResult
	if err = p.session.admitted(ctx); err == nil {
		err = p.session.call(target.CommandGetTargets, nil, &found)
	}
	for _, t := range slices.Backward(found.TargetInfos) {
		if t != nil {
			list = append(list, targetDescription{ID: t.TargetID, Title: t.Title, Type: t.Type, URL: t.URL})
		}
	}
	return list, err
}

func (p heldPages) create(ctx context.Context, address string) (target.ID, error) {
	if err := p.session.admitted(ctx); err != nil {
		return "", err
	}
	return p.session.open(address)
}

func (p heldPages) command(ctx context.Context, method string, page target.ID) error {
	if err := p.session.admitted(ctx); err != nil {
		return err
	}
	return p.session.call(method, members{"targetId": encode(page)}, nil)
}

func (p heldPages) connect(w http.ResponseWriter, r *http.Request) {
	if transport := accept(w, r); transport != nil {
		if p.visit != nil {
			p.visit()
		}
		p.session.serveAttached(transport, target.ID(r.PathValue("page")))
	}
}

// joinedPages are those of a session that another client holds. Each request and each socket is a joiner of its own.
type joinedPages struct {
	server  *Server
	options url.Values
}

func (p joinedPages) list(ctx context.Context) (list []targetDescription, err error) {
	err = p.server.ask(ctx, "/json/list?"+p.options.Encode(), &list)
	return list, err
}

func (p joinedPages) create(ctx context.Context, address string) (target.ID, error) {
	var opened target.CreateTargetResult
	err := p.call(ctx, target.CommandCreateTarget, members{"url": encode(address)}, &opened)
	return opened.TargetID, err
}

func (p joinedPages) command(ctx context.Context, method string, page target.ID) error {
	return p.call(ctx, method, members{"targetId": encode(page)}, nil)
}

func (p joinedPages) connect(w http.ResponseWriter, r *http.Request) {
	p.server.passSocket(w, r, p.options)
}

// call joins for as long as one command takes.
func (p joinedPages) call(ctx context.Context, method string, params, result any) error {
	ctx, cancel := context.WithTimeout(ctx, askTimeout)
	defer cancel()
	socket, _, err := p.server.open(ctx, p.server.api.Socket(p.options), nil)
	if err != nil {
		return err
	}
	defer socket.Close()
	ctx, end := context.WithCancelCause(ctx)
	conn := cdpclient.New(ctx, cdpclient.Websocket(socket))
	var running sync.WaitGroup
	defer running.Wait()
	defer end(errClosed)
	running.Go(func() { end(conn.Run(contain.Guard{Log: slog.Default()}.Do, func(message) error { return nil })) })
	return plainly(conn.On("").Call(ctx, method, params, result))
}
