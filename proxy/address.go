package proxy

import (
	"cmp"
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

// client returns the caller's IP address: the nearest that is not a trusted proxy's.
func (a address) client(r *http.Request) string {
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
