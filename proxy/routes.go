package proxy

import (
	"net/http"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// Error is a refusal as its caller sees it: an HTTP Status, a stable Code, and a Message that names the cause and the cure.
type Error = fault.Error

// A HandlerFunc serves a request that has passed the access checks, on behalf
// of the named tenant. It either writes a response or returns an error: an
// [*Error] is shown to the caller, and any other is logged and answered with 500.
type HandlerFunc func(w http.ResponseWriter, r *http.Request, tenant string) error

// Handle adds a route behind the access checks. The pattern is an [http.ServeMux]'s.
// With [Config.Admin], the first segment of its path decides which address serves it.
func (s *Server) Handle(pattern string, handler HandlerFunc) {
	s.node.Web.Handle(pattern, web.HandlerFunc(handler))
}

// AddDashboardPage serves /dashboard/NAME to anybody, as the dashboard's own files are, since a link can carry no access token.
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Server) AddDashboardPage(name string, handler HandlerFunc) {
	s.node.Web.HandleOpen("GET /dashboard/"+name, web.HandlerFunc(handler))
}

// Refuse counts and logs err, and returns what the caller may be told of it. That is done for every
// error that a [HandlerFunc] returns, so call it only on a route that has its own shape for errors.
func (s *Server) Refuse(r *http.Request, err error) *Error { return s.node.Web.Refuse(r, err) }

// AddHealthCheck has /health report an anomaly for as long as find, which must not block, returns an error. Call it before [Server.Run].
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Server) AddHealthCheck(anomaly string, find func() error) {
	s.node.Checks = append(s.node.Checks, node.Check{Name: anomaly, Find: find})
}
