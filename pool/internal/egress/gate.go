package egress

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"sync"
)

// ErrOtherUpstream is a Gate's answer to a session that would go another way than those in it.
var ErrOtherUpstream = errors.New("the sessions that are running have another upstream proxy")

// A Gate makes the connections of a browser whose sessions come and go, and whose
// traffic can't be told apart. It allows what every one of their policies does,
// and nothing while it has no session. The zero value is ready.
type Gate struct {
	mu       sync.Mutex
	upstream *url.URL
	policies map[*Policy]struct{}
	conns    map[*gatedConn]struct{}
}

type gatedConn struct {
	net.Conn
	gate     *Gate
	upstream *url.URL
	host     string
	target   netip.AddrPort // has no address if the upstream looked the host up
}

// Join adds a session's policy until leave is called. When it returns, every connection that
// the policy forbids is closed: Chrome would otherwise use one again for the newcomer's pages.
func (g *Gate) Join(policy Policy, upstream *url.URL) (leave func(), err error) {
	g.mu.Lock()
	if len(g.policies) > 0 && !sameURL(g.upstream, upstream) {
		g.mu.Unlock()
		return nil, ErrOtherUpstream
	}
	if g.policies == nil {
		g.policies, g.conns = map[*Policy]struct{}{}, map[*gatedConn]struct{}{}
	}
	g.upstream, g.policies[&policy] = upstream, struct{}{}
	var forbidden []*gatedConn
	for c := range g.conns {
		if g.checkLocked(c) != nil {
			forbidden = append(forbidden, c)
		}
	}
	g.mu.Unlock()
	for _, c := range forbidden {
		_ = c.Close()
	}
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		delete(g.policies, &policy)
	}, nil
}

func sameURL(a, b *url.URL) bool { return a == b || a != nil && b != nil && a.String() == b.String() }

func (g *Gate) checkLocked(c *gatedConn) error {
	if len(g.policies) == 0 || !sameURL(g.upstream, c.upstream) {
		return refusal(c.host, c.target.Port(), "no session that could ask for it is running")
	}
	for policy := range g.policies {
		if !c.target.Addr().IsValid() && policy.Restricts() {
			return fmt.Errorf("a session with an egress policy began while %s was being reached; try again", c.host)
		}
		if err := policy.check(c.host, c.target.Addr(), c.target.Port()); err != nil {
			return err
		}
	}
	return nil
}

// dial checks each address before it connects, and again after: a session may have joined in between.
func (g *Gate) dial(ctx context.Context, resolver Resolver, address string) (net.Conn, error) {
	host, port, err := splitHostPort(address)
	if err != nil {
		return nil, err
	}
	d := Dialer{Resolver: resolver}
	g.mu.Lock()
	d.Upstream = g.upstream
	policies := slices.Collect(maps.Keys(g.policies))
	g.mu.Unlock()
	for _, policy := range policies {
		if err := policy.check(host, netip.Addr{}, port); err != nil {
			return nil, err
		}
		if policy.Restricts() {
			d.Policy = *policy
		}
	}
	connect := dialTCP
	if d.Upstream != nil {
		connect = d.dialThroughUpstream
	}
	checked := func(ctx context.Context, address string) (net.Conn, error) {
		target, _ := netip.ParseAddrPort(address) // a name gives no address
		c := &gatedConn{gate: g, upstream: d.Upstream, host: host, target: netip.AddrPortFrom(target.Addr(), port)}
		return c.open(func() (net.Conn, error) { return connect(ctx, address) })
	}
	if len(policies) == 0 || d.Upstream != nil && !d.Policy.Restricts() {
		return checked(ctx, address) // with no look-up here
	}
	return d.dialChecked(ctx, address, checked)
}

func (c *gatedConn) open(connect func() (net.Conn, error)) (net.Conn, error) {
	g := c.gate
	g.mu.Lock()
	err := g.checkLocked(c)
	g.mu.Unlock()
	if err == nil {
		c.Conn, err = connect()
	}
	if err != nil {
		return nil, err
	}
	g.mu.Lock()
	err, g.conns[c] = g.checkLocked(c), struct{}{}
	g.mu.Unlock()
	if err != nil {
		_ = c.Close()
		return nil, err
	}
	return c, nil
}

// Close leaves the connection listed until it is closed, so that no Join can return before that.
func (c *gatedConn) Close() error {
	err := c.Conn.Close()
	c.gate.mu.Lock()
	defer c.gate.mu.Unlock()
	delete(c.gate.conns, c)
	return err
}
