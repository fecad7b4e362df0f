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
	_, err := s.termsFor(options)
	return err
}

func (s *Server) termsFor(options Options) (session.Terms, error) {
	if options.Join {
		return session.Terms{}, session.ErrNotAConnection
	}
	return s.node.Sessions.TermsFor(session.Request{Options: options})
}

// CheckStored is Check for work that is stored, for any node of the fleet to take up later. It asks Redis
// about options that a node of an earlier release would fail on, or drop.
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Server) CheckStored(options Options) error {
	t, err := s.termsFor(options)
	var option string
	switch {
	case err != nil:
		return err
	case t.Mode == cdp.Exclusive:
		option = "mode=exclusive"
	case t.Record != "":
		option = `the option "record"`
	case len(t.Labels) > 0:
		option = `the option "label"`
	case t.Cache != "":
		option = `the option "cache"`
	case t.CookiesInAllContexts:
		option = "cookieContexts=all"
	case options.StrictFlags, t.ProxyServer != "":
		option = `the option "strictFlags" or "proxyServer"`
	case t.IdleTimeout > 0, t.Park > 0, t.From != "", len(t.Extensions) > 0:
		option = `the option "idleTimeout", "park", "from" or "extension"`
	default:
		return nil
	}
	if _, found, _ := s.node.Fleet.Find(context.Background(), func(n limiter.NodeStatus) bool { return n.Earlier }); found {
		return fault.BadOption.Errorf("a job or watch cannot have %s yet, since a node of a release without that may take it up; leave it out, or upgrade every node", option)
	}
	return nil
}

func (s *Server) request(ctx context.Context, options Options) session.Request {
	client, userAgent := s.node.Web.CallerFrom(ctx)
	return session.Request{Options: options, Client: client, UserAgent: userAgent, Site: s.node.Web.SiteFrom(ctx)}
}
