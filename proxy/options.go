package proxy

import (
	"context"
	"net/url"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/proxy/internal/browserless"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// Options say what session to open. The zero value asks for the defaults.
type Options = session.Options

// ParseOptions reads the options of a connection's URL. An empty value counts as none. A refusal is an [*Error].
func ParseOptions(query url.Values) (Options, error) { return browserless.ParseOptions(query) }

// Check returns the refusal that [Server.Open] would give options before it queued, or nil.
func (s *Server) Check(options Options) error {
	_, err := s.node.Sessions.TermsFor(session.Request{Options: options})
	return err
}

// CheckStored is Check for work that is stored, for any node of the fleet to take up later. It asks Redis
// about exclusive work, which a node of an earlier release would fail or run shared.
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Server) CheckStored(options Options) error {
	t, err := s.node.Sessions.TermsFor(session.Request{Options: options})
	if err != nil || t.Mode != cdp.Exclusive {
		return err
	}
	if _, found, _ := s.node.Fleet.Find(context.Background(), func(n limiter.NodeStatus) bool { return n.Earlier }); found {
		return fault.BadOption.Errorf("a job or watch cannot have mode=exclusive yet, since a node of a release without that mode may take it up; use another mode, or upgrade every node")
	}
	return nil
}

func (s *Server) request(ctx context.Context, options Options) session.Request {
	return session.Request{Options: options, Site: s.node.Web.SiteFrom(ctx)}
}
