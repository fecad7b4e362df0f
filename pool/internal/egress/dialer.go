package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"net/url"
	"time"
)

const (
	dialTimeout = 30 * time.Second // for the lookup, the connection and an upstream's handshake
	// attemptTimeout is how long one of a name's addresses may hold up the next.
	attemptTimeout = 5 * time.Second
)

// A Resolver looks up names, as a net.Resolver does.
type Resolver interface {
	LookupNetIP(ctx context.Context, network, host string) ([]netip.Addr, error)
}

// A Dialer makes TCP connections under a policy.
type Dialer struct {
	Policy   Policy
	Upstream *url.URL // an http, https, socks5 or socks5h proxy with a port, or nil
	// LocalUpstream, unless zero, is the port at which Local.Dial reaches the upstream, whose own address no policy then judges.
	LocalUpstream uint16
	Challenges    bool // those of an upstream with no password go on to Chrome
	Resolver      Resolver
	Local         Local      // is subject to neither the policy nor the upstream
	Gate          *Gate      // if set, it has the policies and the upstream
	Diversion     *Diversion // if set, a Server has it look at the tunnels to its addresses

	reached *reached // may be nil
}

// DialContext connects to a host and port, through the upstream proxy if there is one.
func (d Dialer) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	switch port, local := d.Local.takes(address); {
	case network != "tcp":
		return nil, net.UnknownNetworkError(network)
	case local:
		return d.Local.Dial(ctx, port)
	case d.Gate != nil:
		return d.Gate.dial(ctx, d.Resolver, address)
	case d.Upstream == nil:
		conn, err := d.dialChecked(ctx, address, dialTCP)
		if err == nil && d.reached != nil {
			d.reached.note(address, conn.RemoteAddr())
		}
		return conn, err
	case d.Policy.Restricts():
		return d.dialChecked(ctx, address, d.dialThroughUpstream)
	}
	// With nothing to check, the upstream resolves the name, and gets its own country's answer.
	return d.dialThroughUpstream(ctx, address)
}

func dialTCP(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

// dialChecked tries those of a host's addresses that the policy allows, in turn.
func (d Dialer) dialChecked(ctx context.Context, address string, dial func(context.Context, string) (net.Conn, error)) (conn net.Conn, err error) {
	allowed, err := d.resolve(ctx, address)
	for i, target := range allowed {
		timeout := attemptTimeout
		if i == len(allowed)-1 {
			timeout = dialTimeout
		}
		attempt, cancel := context.WithTimeout(ctx, timeout)
		conn, err = dial(attempt, target.String())
		cancel()
		if err == nil {
			break
		}
	}
	return conn, err
}

// resolve returns at least one address that may be dialled, or an error.
func (d Dialer) resolve(ctx context.Context, address string) (allowed []netip.AddrPort, err error) {
	host, port, err := splitHostPort(address)
	if err != nil {
		return nil, err
	}
	if err := d.Policy.check(host, netip.Addr{}, port); err != nil {
		return nil, err
	}
	addrs, err := d.lookup(ctx, host)
	if err != nil {
		return nil, err
	}
	why := fmt.Errorf("%s has no address", host)
	for _, addr := range addrs {
		target := netip.AddrPortFrom(dialled(addr), port)
		if err := d.Policy.check(host, target.Addr(), port); err != nil {
			why = err
		} else if isListener(target) {
			why = refusal(host, port, "it is a session's forward proxy")
		} else {
			allowed = append(allowed, target)
		}
	}
	if len(allowed) == 0 {
		return nil, why
	}
	return allowed, nil
}

var localhost = netip.AddrFrom4([4]byte{127, 0, 0, 1})

// dialled is where a connection to addr really goes.
func dialled(addr netip.Addr) netip.Addr {
	switch addr = plain(addr); addr {
	case netip.IPv4Unspecified():
		return localhost
	case netip.IPv6Unspecified():
		return netip.IPv6Loopback()
	}
	return addr
}

func (d Dialer) lookup(ctx context.Context, host string) ([]netip.Addr, error) {
	if addr, err := netip.ParseAddr(host); err == nil {
		return []netip.Addr{addr}, nil
	}
	// Chrome answers for these names itself, and a system's resolver may not.
	if isLocalName(host) {
		return []netip.Addr{localhost, netip.IPv6Loopback()}, nil
	}
	return d.Resolver.LookupNetIP(ctx, "ip", host)
}

// CheckUpstream reports whether the upstream proxy, if there is one, is at a
// forbidden address. It connects to nothing, and every connection checks again.
func (d Dialer) CheckUpstream(ctx context.Context) error {
	if d.Upstream == nil || d.LocalUpstream != 0 {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	if _, err := d.resolve(ctx, d.Upstream.Host); errors.Is(err, ErrRefused) {
		return upstreamError{err}
	}
	return nil
}
