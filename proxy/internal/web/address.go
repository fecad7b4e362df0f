package web

import (
	"cmp"
	"context"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// address sees through the reverse proxies in front of the server.
type address struct {
	external *url.URL
	trusted  []netip.Prefix
}

// public returns the server's websocket address as r's caller knows it. Its
// path has no trailing slash.
func (a address) public(r *http.Request) url.URL {
	scheme, host, prefix := "http", r.Host, ""
	if r.TLS != nil {
		scheme = "https"
	}
	switch {
	case a.external != nil && !onAdmin(r):
		scheme, host, prefix = a.external.Scheme, a.external.Host, a.external.Path
	case a.trusts(peer(r)):
		scheme = cmp.Or(forwarded(r, "proto"), outermost(r, "X-Forwarded-Proto"), scheme)
		host = cmp.Or(forwarded(r, "host"), outermost(r, "X-Forwarded-Host"), host)
		prefix = outermost(r, "X-Forwarded-Prefix")
		named := url.URL{Host: host}
		if port := outermost(r, "X-Forwarded-Port"); port != "" && named.Port() == "" {
			host = net.JoinHostPort(named.Hostname(), port)
		}
	}
	public := url.URL{Scheme: "ws", Host: host, Path: strings.TrimSuffix("/"+strings.Trim(prefix, "/"), "/")}
	if strings.EqualFold(scheme, "https") || strings.EqualFold(scheme, "wss") {
		public.Scheme = "wss"
	}
	return public
}

// Client returns the caller's IP address: the nearest that is not a trusted proxy's.
func (a address) Client(r *http.Request) string {
	client := peer(r)
	for _, hop := range slices.Backward(strings.Split(strings.Join(r.Header.Values("X-Forwarded-For"), ","), ",")) {
		hop = strings.TrimSpace(hop)
		if host, _, err := net.SplitHostPort(hop); err == nil { // some load balancers add the client's port
			hop = host
		}
		next, err := netip.ParseAddr(hop)
		if err != nil || !a.trusts(client) {
			break
		}
		client = next.Unmap().WithZone("")
	}
	return client.String()
}

func (a address) trusts(ip netip.Addr) bool {
	return slices.ContainsFunc(a.trusted, func(network netip.Prefix) bool { return network.Contains(ip) })
}

// peer is the zero address, which no network contains, on a listener that is not TCP.
func peer(r *http.Request) netip.Addr {
	remote, _ := netip.ParseAddrPort(r.RemoteAddr)
	return remote.Addr().Unmap().WithZone("")
}

// outermost returns what the first proxy on the way put in a header.
func outermost(r *http.Request, header string) string {
	first, _, _ := strings.Cut(r.Header.Get(header), ",")
	return strings.TrimSpace(first)
}

// forwarded returns a parameter of the Forwarded header (RFC 7239).
func forwarded(r *http.Request, parameter string) string {
	for pair := range strings.SplitSeq(outermost(r, "Forwarded"), ";") {
		if name, value, _ := strings.Cut(strings.TrimSpace(pair), "="); strings.EqualFold(name, parameter) {
			return strings.Trim(value, `"`)
		}
	}
	return ""
}

// SocketURL returns the address of one of the server's websockets, for r's caller.
func (a address) SocketURL(r *http.Request, path string, query url.Values) string {
	return socketURL(a.public(r), path, query)
}

// SocketAt is SocketURL for a caller who knows the server as site. If that is no http or https address, the result has no host.
func SocketAt(site, path string, query url.Values) string {
	socket, err := url.Parse("ws" + strings.TrimPrefix(site, "http"))
	if err != nil || socket.Host == "" {
		socket = &url.URL{}
	}
	return socketURL(*socket, path, query)
}

func socketURL(socket url.URL, path string, query url.Values) string {
	if socket.Scheme == "ws" && socket.Port() == "" {
		socket.Host += ":80" // go-rod cannot dial ws:// without a port
	}
	socket.Path += path
	socket.RawQuery = query.Encode()
	return socket.String()
}

// SiteOf returns the http or https address at which r's caller can send a person. It has no trailing slash.
func (a address) SiteOf(r *http.Request) string {
	if a.external != nil {
		r = r.WithContext(context.Background()) // even for a caller on the admin address
	}
	public := a.public(r)
	return "http" + strings.TrimPrefix(public.String(), "ws")
}

// requestKey is the key of the request from which a context comes.
type requestKey struct{}

// SiteFrom is SiteOf for the request that ctx comes from. With no such request, it is empty.
func (a address) SiteFrom(ctx context.Context) string {
	if r, ok := ctx.Value(requestKey{}).(*http.Request); ok {
		return a.SiteOf(r)
	}
	return ""
}

// CallerFrom returns the address and the User-Agent of the request that ctx comes from, if there is one.
func (a address) CallerFrom(ctx context.Context) (client, userAgent string) {
	if r, ok := ctx.Value(requestKey{}).(*http.Request); ok {
		return a.Client(r), r.UserAgent()
	}
	return "", ""
}

// ExternalSite is SiteOf for no request in particular. With no external URL, it is empty.
func (a address) ExternalSite() string {
	if a.external == nil {
		return ""
	}
	return a.SiteOf(&http.Request{})
}
