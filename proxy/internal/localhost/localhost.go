// Package localhost is the feature by which a session's pages reach ports and proxies on its client's machine.
package localhost

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync/atomic"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/chromeflag"
	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	carry "github.com/browserpool/browserpool/internal/localhost"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

var errNoLocalhost = errors.New(`nothing answers for the client's localhost; connect through browserpool-chrome or browserpool tunnel`)

// A route leads a hosted session's named ports to the connection that last offered to serve them.
type route struct {
	server atomic.Pointer[localhostServer]
}

type localhostServer struct {
	conn  *cdp.Conn
	guard contain.Guard
	link  *carry.Link
}

type feature struct {
	allowed bool
	routes  session.Slot[route]
}

// Add adds the feature. Unless allowed, a session that asks for it is refused.
func Add(n *node.Node, allowed bool) {
	f := &feature{allowed: allowed}
	n.Sessions.Add(session.Feature{Check: f.check, Enter: f.enter})
	session.AddCommand(n.Sessions, carry.CommandServe, f.serve)
	session.AddCommand(n.Sessions, carry.CommandData, f.deliver)
}

func (f *feature) check(t *session.Terms) error {
	switch _, err := carry.ParsePorts(t.Localhost); {
	case t.Localhost == "":
	case err != nil:
		return session.BadOption("localhost", t.Localhost, err)
	case !f.allowed:
		return fault.ForbiddenOption.Errorf(`this server does not reach its clients' machines; leave out option "localhost", or run it with --allow-client-localhost`)
	}
	return f.checkProxyServer(t)
}

var errNoClientProxy = fault.ForbiddenOption.Errorf("a proxy on loopback is the client's, and this server does not reach its clients' machines; " +
	`run it with --allow-client-localhost, even if they are one machine, or name a proxy of the node's own in the option "proxy" instead`)

func (f *feature) checkProxyServer(t *session.Terms) error {
	if t.ProxyServer == "" {
		return nil
	}
	switch proxies, err := chromeflag.ParseProxyServer(t.ProxyServer); {
	case err != nil:
		return fault.BadOption.Errorf(`option "proxyServer": %v`, err)
	case t.Proxy != nil:
		return fault.BadOption.Errorf(`options "proxy" and "proxyServer" don't go together; leave one out`)
	case t.Profile != "":
		return fault.BadOption.Errorf(`a profile cannot have a proxy on the client's machine, or one for each scheme (option "proxyServer"); use option "proxy"`)
	case len(proxies.LoopbackPorts()) > 0 && !f.allowed:
		return errNoClientProxy
	}
	return nil
}

func (f *feature) enter(_ context.Context, h *session.Hosted, request *pool.Request) (session.Part, error) {
	if request.ProxyServer = h.ProxyServer; f.allowed {
		request.Local.Dial = f.routes.Of(h).dial
	}
	if ports, _ := carry.ParsePorts(h.Localhost); len(ports) > 0 { // check has passed it
		request.Local.Has = ports.Has
	}
	return session.Part{}, nil
}

func (l *route) dial(ctx context.Context, port uint16) (conn net.Conn, err error) {
	server := l.server.Load()
	if server == nil {
		return nil, errNoLocalhost
	}
	panicked := server.guard.Do(func() { conn, err = server.link.Dial(ctx, port) })
	return conn, cmp.Or(panicked, err)
}

func (f *feature) serve(_ context.Context, h *session.Hosted, from *cdp.Conn, _ struct{}) (any, error) {
	if !f.allowed { // so the session has no option localhost, and it can only be for a context's proxy
		return nil, errors.New(errNoClientProxy.Message)
	}
	if server := f.routes.Of(h).server.Load(); server != nil && server.conn == from {
		return nil, errors.New("this connection already serves the session's localhost")
	}
	server := &localhostServer{from, h.Guard(), carry.NewDialer(func(chunk carry.Chunk) (err error) {
		panicked := h.Guard().Do(func() { err = from.Emit("Browserpool."+carry.CommandData, chunk) })
		return cmp.Or(panicked, err)
	})}
	if previous := f.routes.Of(h).server.Swap(server); previous != nil {
		previous.link.Close()
	}
	go h.Guard().Func(func() {
		<-from.Done()
		f.routes.Of(h).server.CompareAndSwap(server, nil)
		server.link.Close()
	})()
	return nil, nil
}

func (f *feature) deliver(_ context.Context, h *session.Hosted, from *cdp.Conn, chunk carry.Chunk) (any, error) {
	server := f.routes.Of(h).server.Load()
	if server == nil || server.conn != from {
		return nil, errors.New("this connection does not serve the session's localhost")
	}
	return nil, server.link.Deliver(chunk)
}
