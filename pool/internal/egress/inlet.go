package egress

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"strings"
)

// An Inlet is a proxy's address for a context that is made before its session is known.
// It answers nothing until it has been led to that session's Server.
type Inlet struct {
	listener net.Listener
	address  netip.AddrPort
	cancel   context.CancelFunc
}

// OpenInlet returns an Inlet that lasts until it is closed or ctx ends.
func OpenInlet(ctx context.Context) (*Inlet, error) {
	listener, address, err := listen()
	if err != nil {
		return nil, err
	}
	listeners.Store(address, nil)
	ctx, cancel := context.WithCancel(ctx)
	context.AfterFunc(ctx, func() {
		listeners.Delete(address) // while no other can have the address
		_ = listener.Close()
	})
	return &Inlet{listener, address, cancel}, nil
}

// URL is the address as Chrome takes it. It is a secret.
func (i *Inlet) URL() string { return "http://" + i.address.String() }

// LeadTo has the Server with that URL serve the Inlet too, and reports whether there is one. It does not block.
func (i *Inlet) LeadTo(url string) bool {
	address, _ := netip.ParseAddrPort(strings.TrimPrefix(url, "http://"))
	found, _ := listeners.Load(address)
	s, ok := found.(*Server)
	return ok && s.acceptFrom(i.listener, i.cancel)
}

// Close does not block, and a second call is harmless.
func (i *Inlet) Close() { i.cancel() }

// A funnel is the one listener of a Server, so that its limit counts the connections to all its addresses.
type funnel struct {
	address  net.Addr
	arrivals chan arrival
	ctx      context.Context
	cancel   context.CancelFunc
}

type arrival struct {
	conn net.Conn
	err  error
}

func (f funnel) Addr() net.Addr { return f.address }

func (f funnel) Accept() (net.Conn, error) {
	select {
	case a := <-f.arrivals:
		return a.conn, a.err
	case <-f.ctx.Done():
		return nil, net.ErrClosed
	}
}

func (f funnel) Close() error {
	f.cancel()
	return nil
}

// acceptFrom takes connections from a listener, which it has closed when the Server is. It reports false if that is so already.
func (s *Server) acceptFrom(listener net.Listener, closeListener func()) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ctx.Err() != nil {
		return false
	}
	forget := context.AfterFunc(s.ctx, closeListener)
	s.work.Go(func() {
		defer forget() // a session may use any number of inlets in its time
		for {
			conn, err := listener.Accept()
			if errors.Is(err, net.ErrClosed) {
				return
			}
			select {
			case s.arrivals <- arrival{conn, err}:
			case <-s.ctx.Done():
				if err == nil {
					_ = conn.Close()
				}
			}
		}
	})
	return true
}
