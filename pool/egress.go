package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/url"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/internal/chromeflag"
	"github.com/browserpool/browserpool/internal/localhost"
	"github.com/browserpool/browserpool/pool/internal/egress"
)

// ErrEgressRefused is wrapped by the error for an address that an Egress forbids.
var ErrEgressRefused = egress.ErrRefused

// Egress says which addresses may be reached. The zero value allows any.
// Jobs and watches store its JSON.
type Egress struct {
	// PublicOnly refuses all but the internet's addresses.
	PublicOnly bool `json:"publicOnly"`
	// Allow lists exceptions to that, and Deny what is refused in any case. An entry
	// is a name, *.name or an address, each with an optional port, or a CIDR range.
	Allow []string `json:"allow"`
	Deny  []string `json:"deny"`
}

// Check reports an entry that can't be parsed, or an Allow with nothing to be an exception to.
func (e Egress) Check() error {
	_, err := egress.Parse(egress.Rules(e))
	return err
}

// And returns a policy that allows no more than either e or other does. Where both
// have exceptions, it keeps those that they spell alike.
func (e Egress) And(other Egress) Egress {
	both := Egress{
		PublicOnly: e.PublicOnly || other.PublicOnly,
		Deny:       slices.Concat(e.Deny, other.Deny),
	}
	allows := func(policy Egress, entry string) bool {
		return !policy.PublicOnly || slices.Contains(policy.Allow, entry)
	}
	for _, entry := range slices.Concat(e.Allow, other.Allow) {
		if allows(e, entry) && allows(other, entry) && !slices.Contains(both.Allow, entry) {
			both.Allow = append(both.Allow, entry)
		}
	}
	return both
}

// NeverLinkLocal returns e with the link-local addresses denied, and the few others on which
// clouds serve a machine's credentials. No entry of Allow can open them.
func (e Egress) NeverLinkLocal() Egress {
	e.Deny = slices.Concat(e.Deny, egress.LinkLocal())
	return e
}

// Refuses says ahead of time that DialContext would not connect to address. It looks up no name, so it may miss a refusal.
func (e Egress) Refuses(address string) error {
	dialer, err := e.dialer(nil)
	if err != nil {
		return err
	}
	return dialer.Refuses(address)
}

// Allows looks the name up, and reports whether DialContext would try to connect to address.
//
// Deprecated: only browserpool's own packages have a use for it.
func (e Egress) Allows(ctx context.Context, address string) bool {
	dialer, err := e.dialer(nil)
	return err == nil && dialer.Allows(ctx, address)
}

// DialContext makes a TCP connection to an address that e allows. It fits
// http.Transport, whose Proxy must then be nil.
func (e Egress) DialContext(ctx context.Context, network, address string) (net.Conn, error) {
	dialer, err := e.dialer(nil)
	if err != nil {
		return nil, err
	}
	return dialer.DialContext(ctx, network, address)
}

func (e Egress) dialer(upstream *url.URL) (egress.Dialer, error) {
	policy, err := egress.Parse(egress.Rules(e))
	return egress.Dialer{Policy: policy, Upstream: upstream, Resolver: net.DefaultResolver}, err
}

// ParseProxy parses the address of an upstream proxy: [scheme://][user:password@]host:port,
// where the scheme is http (the default), https, socks5 or socks5h. An error quotes no part of text.
func ParseProxy(text string) (*url.URL, error) { return chromeflag.ParseProxy(text) }

// openForwardProxy does nothing for a request that needs none.
func (l *Lease) openForwardProxy(request Request) error {
	plain, tunnel, err := l.pool.dialersFor(request)
	if err != nil {
		return err
	}
	l.confined = plain.Upstream != nil || tunnel.Upstream != nil || plain.Policy.Restricts() || request.Local.Has != nil
	needed := l.confined || l.extensions != nil
	for _, arg := range request.Args {
		if name, _, _ := strings.Cut(arg, "="); needed && reroutes(name) || egress.NamesListener(arg) {
			return fmt.Errorf("the launch flag %s is %w: it could go round the session's proxy; remove it", name, ErrEgressRefused)
		}
	}
	if !needed {
		return nil
	}
	if l.extensions != nil {
		if err := l.extensions.checkConfinable(); err != nil && l.confined {
			return err
		}
		tunnel.Diversion = l.extensions.divert(request.ExtensionSockets)
	}
	if err := plain.CheckUpstream(l.ctx); err != nil {
		return err
	}
	if tunnel.Upstream != plain.Upstream {
		if err := tunnel.CheckUpstream(l.ctx); err != nil {
			return err
		}
	}
	l.forward, err = egress.ListenSplit(plain, tunnel, cmp.Or(request.Session.Log, l.pool.log))
	if err == nil && l.extensions != nil {
		l.args = append(l.args, l.extensions.args(l.forward, slices.Concat(l.pool.cfg.Args, l.args))...)
	}
	return err
}

// dialersFor returns the dialer for plain HTTP, and the one for all else.
func (p *Pool) dialersFor(request Request) (plain, tunnel egress.Dialer, err error) {
	if (request.Local.Has != nil || request.ProxyServer != "") && len(p.upstreams) > 0 {
		return plain, tunnel, fmt.Errorf("%w, so it cannot lead localhost or a proxy to the client; use a node that launches its own", ErrNeedsLocalChrome)
	}
	if plain, err = request.Egress.dialer(request.Proxy); err != nil {
		return plain, tunnel, err
	}
	plain.Local, plain.Challenges = egress.Local(request.Local), request.ProxyLogin
	if request.ProxyServer == "" {
		return plain, plain, nil
	}
	proxies, err := chromeflag.ParseProxyServer(request.ProxyServer)
	if len(proxies.LoopbackPorts()) > 0 && request.Local.Dial == nil {
		err = errors.New("a proxy on loopback is the client's, and nothing leads there; run the server with --allow-client-localhost")
	}
	through := func(upstream *url.URL) egress.Dialer {
		dialer := plain
		dialer.Upstream, dialer.LocalUpstream = upstream, chromeflag.LoopbackPort(upstream)
		return dialer
	}
	return through(proxies.Plain), through(proxies.Tunnel), err
}

// reroutes reports whether a launch flag is one of those that say where Chrome's traffic goes.
func reroutes(flag string) bool {
	return slices.ContainsFunc([]string{"proxy", "host-resolver", "host-rules", "webrtc-ip-handling", "quic"},
		func(part string) bool { return strings.Contains(strings.ToLower(flag)+"-", "-"+part+"-") })
}

// route gives the proxy for each of the session's contexts.
func (l *Lease) route(proxyServer string) (string, error) {
	switch clients, isClients := strings.CutPrefix(proxyServer, localhost.ProxyPrefix); {
	case isClients:
		return l.openContextProxy(clients)
	case l.forward != nil && proxyServer == "":
		return l.forward.URL(), nil
	case l.forward != nil && l.confined:
		return "", errors.New("a context can't have its own proxyServer in a session with an egress policy or the option proxy or localhost; " +
			"leave it out, and name the proxy when connecting, with ?proxy=")
	case egress.NamesListener(proxyServer):
		return "", errors.New("that proxyServer belongs to another session; name your own proxy")
	}
	return proxyServer, nil
}

// EgressError tells why the session's latest connection to u's host and port
// failed. The error wraps ErrEgressRefused if the address was forbidden, as
// against unreachable. It is nil if that connection was made, if none was tried,
// and in a session with neither an Egress nor a Proxy.
func (l *Lease) EgressError(u *url.URL) error {
	if l.forward == nil {
		return nil
	}
	return l.forward.Failure(u)
}

// EgressAddress returns the IP address and port at which the session's forward proxy last reached
// u's host and port. It is empty if that has not happened, or was through an upstream proxy.
func (l *Lease) EgressAddress(u *url.URL) string {
	if l.forward == nil {
		return ""
	}
	return l.forward.Reached(u)
}
