package proxy

import (
	"context"
	"net/http"
	"strings"
)

// siteOf returns the http or https address at which r's caller can send a person. It has no trailing slash.
func (s *Server) siteOf(r *http.Request) string {
	if s.cfg.ExternalURL != nil {
		r = r.WithContext(context.Background()) // even for a caller on the admin address
	}
	public := s.address.public(r)
	return "http" + strings.TrimPrefix(public.String(), "ws")
}

// requestKey is the key of the request from which a context comes.
type requestKey struct{}

// site is siteOf for the request that opened a session, or that ctx comes from. With no such
// request, it is the external URL, or else the address that this node advertises.
func (s *Server) site(ctx context.Context, o Options) string {
	if o.site != "" {
		return o.site
	}
	if r, ok := ctx.Value(requestKey{}).(*http.Request); ok {
		return s.siteOf(r)
	}
	if s.cfg.ExternalURL != nil {
		return s.siteOf(&http.Request{})
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	fleet, _ := s.limiter.Status(ctx) // with an error, it has the nodes last seen
	for _, node := range fleet.Nodes {
		if node.Name == s.cfg.Node {
			return node.Address
		}
	}
	return ""
}
