package egress

import (
	"context"
	"net"
	"net/netip"
	"strings"
)

// Local leads some ports of localhost to another machine. The zero value leads none.
type Local struct {
	Has  func(port uint16) bool
	Dial func(ctx context.Context, port uint16) (net.Conn, error)
}

// takes reports whether address is one of those ports, under any spelling of localhost that needs no look-up.
func (l Local) takes(address string) (port uint16, ok bool) {
	if l.Has == nil {
		return 0, false
	}
	host, port, err := splitHostPort(address)
	if err != nil || !l.Has(port) {
		return 0, false
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		addr = dialled(addr)
		return port, addr == localhost || addr == netip.IPv6Loopback()
	}
	return port, isLocalName(host)
}

func isLocalName(host string) bool { return strings.HasSuffix("."+host, ".localhost") }
