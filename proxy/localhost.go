package proxy

import (
	"cmp"
	"context"
	"errors"
	"net"
	"sync/atomic"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	carry "github.com/browserpool/browserpool/internal/localhost"
	"github.com/browserpool/browserpool/pool"
)

var errNoLocalhost = errors.New(`nothing answers for the client's localhost; use option "localhost" through browserpool-chrome or browserpool tunnel`)

// localhost leads a hosted session's named ports to the connection that last offered to serve them.
type localhost struct {
	server atomic.Pointer[localhostServer]
}

type localhostServer struct {
	conn  *cdp.Conn
	guard contain.Guard
	link  *carry.Link
}

func init() {
	addOwnCommand(carry.CommandServe, serveLocalhost)
	addOwnCommand(carry.CommandData, deliverLocalhostData)
}

func parseLocalhost(o *Options, value string) error {
	o.Localhost = value
	_, err := carry.ParsePorts(value)
	return err
}

func (s *Server) checkLocalhost(o Options) error {
	switch _, err := carry.ParsePorts(o.Localhost); {
	case o.Localhost == "":
	case err != nil:
		return fault.BadOption.Errorf(`option "localhost" is %.64q; it must be %v`, o.Localhost, err)
	case !s.cfg.ClientLocalhost:
		return fault.ForbiddenOption.Errorf(`this server does not reach its clients' machines; leave out option "localhost", or run it with --allow-client-localhost`)
	}
	return nil
}

func (l *localhost) route(h *hosted) pool.Local {
	ports, _ := carry.ParsePorts(h.options.Localhost) // checkLocalhost has passed it
	if len(ports) == 0 {
		return pool.Local{}
	}
	return pool.Local{Has: ports.Has, Dial: l.dial}
}

func (l *localhost) dial(ctx context.Context, port uint16) (conn net.Conn, err error) {
	server := l.server.Load()
	if server == nil {
		return nil, errNoLocalhost
	}
	panicked := server.guard.Do(func() { conn, err = server.link.Dial(ctx, port) })
	return conn, cmp.Or(panicked, err)
}

func serveLocalhost(_ context.Context, h *hosted, from *cdp.Conn, _ struct{}) (any, error) {
	if h.options.Localhost == "" {
		return nil, errors.New(`this session was opened without option "localhost"; open another with it`)
	}
	if server := h.localhost.server.Load(); server != nil && server.conn == from {
		return nil, errors.New("this connection already serves the session's localhost")
	}
	server := &localhostServer{from, h.guard(), carry.NewDialer(func(chunk carry.Chunk) (err error) {
		panicked := h.guard().Do(func() { err = from.Emit("Browserpool."+carry.CommandData, chunk) })
		return cmp.Or(panicked, err)
	})}
	if previous := h.localhost.server.Swap(server); previous != nil {
		previous.link.Close()
	}
	go h.guard().Func(func() {
		<-from.Done()
		h.localhost.server.CompareAndSwap(server, nil)
		server.link.Close()
	})()
	return nil, nil
}

func deliverLocalhostData(_ context.Context, h *hosted, from *cdp.Conn, chunk carry.Chunk) (any, error) {
	server := h.localhost.server.Load()
	if server == nil || server.conn != from {
		return nil, errors.New("this connection does not serve the session's localhost")
	}
	return nil, server.link.Deliver(chunk)
}
