package pool

import (
	"context"
	"net"
)

// Local makes some ports of a session's localhost lead to another machine, whatever
// its Egress and Proxy say. The zero value changes nothing.
type Local struct {
	// Has reports whether a port is one of them.
	Has func(port uint16) bool
	// Dial connects to one, or to a proxy on that machine.
	Dial func(ctx context.Context, port uint16) (net.Conn, error)
}
