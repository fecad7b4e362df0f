package profiles

import (
	"cmp"
	"net/http"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/querystring"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const loginTimeout = 15 * time.Minute

// logInToProfile lends a person a session on the profile, for as long as the request lasts.
func (p *profiles) logInToProfile(w http.ResponseWriter, r *http.Request, caller string) error {
	given, err := querystring.Parse(r.URL.RawQuery)
	if err != nil {
		return err
	}
	start := cmp.Or(given.Get("url"), "about:blank")
	if err := cdp.CheckURL(start, p.HostFiles); err != nil {
		return fault.BadOption.Errorf(`option "url": %v; write it like https://example.com/login`, err)
	}
	given.Del("url")
	given.Del(web.TenantParameter)
	given.Set("profile", r.PathValue("name"))
	options, err := p.ParseOptions(given)
	if err != nil {
		return err
	}
	if options.Tenant, err = p.Web.Subject(r, caller); err != nil {
		return err
	}
	timeout := cmp.Or(options.Timeout, loginTimeout)
	options.NoInitialPage, options.KeepAlive, options.Timeout = true, 0, 0
	s, err := p.Sessions.Open(r.Context(), session.Request{Options: options, Client: p.Web.Client(r), Site: p.Web.SiteOf(r), PageURL: start}, nil)
	if err != nil {
		return err
	}
	defer s.Close()
	loan, err := p.handoffs.Begin(r.Context(), s, timeout, "Log in, then hand back. The profile "+options.Profile+" keeps the login.")
	if err != nil {
		return err
	}
	news := startNews(w)
	news.tell(profileNews{State: "open", URL: loan.URL, ExpiresAt: loan.Expires})
	err = news.while(p.Log, func() error { return loan.Wait(r.Context()) })
	s.Close() // which saves the cookies
	news.end(p.Web, r, err)
	return nil
}
