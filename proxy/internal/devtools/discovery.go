package devtools

import (
	"context"
	"encoding/json"
	"net/http"
	"net/url"
	"regexp"

	"github.com/browserpool/browserpool/internal/querystring"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

// browserPath has the shape of Chrome's own, which some clients look for. Any id will do.
const browserPath = "/devtools/browser/browserpool"

var webKitVersion = regexp.MustCompile(`AppleWebKit/(\S+)`)

func (d *Door) addDiscovery() {
	d.Web.HandleOpen("GET /json/version", d.withURLInRefusals(d.Web.Checked(d.ServeVersion)))
	d.Web.Handle("GET /json/protocol", d.serveProtocol)
	d.Web.Handle("GET /json", d.listPages)
	d.Web.Handle("GET /json/list", d.listPages)
	d.Web.Handle("PUT /json/new", d.newPage)
	for _, method := range []string{http.MethodGet, http.MethodPut} {
		d.Web.Handle(method+" /json/activate/{page}", d.activatePage)
		d.Web.Handle(method+" /json/close/{page}", d.closePage)
	}
	d.targets = node.OfferToJoiners(d.Node, "GET /targets", d.targetsOf)
	d.version = offerFromPool(d.Node, "GET /version", d.Pool.Version)
	d.protocol = offerFromPool(d.Node, "GET /protocol", func(ctx context.Context) (json.RawMessage, error) { return d.Pool.Protocol(ctx) })
}

// withURLInRefusals is for chromedp v0.14, which ignores the status of /json/version and panics
// if the answer has no URL. Dialling this one is refused too, which it reports as an ordinary error.
// The request's own query stays out, since it holds secrets.
func (d *Door) withURLInRefusals(handler web.HandlerFunc) web.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, tenant string) error {
		if err := handler(w, r, tenant); err != nil {
			web.Refusal{Error: d.Web.Refuse(r, err), Socket: d.Web.SocketURL(r, browserPath, url.Values{"refused": {"true"}})}.Write(w)
		}
		return nil
	}
}

// ServeVersion answers as Chrome does. It takes no token from the semaphore.
func (d *Door) ServeVersion(w http.ResponseWriter, r *http.Request, tenant string) error {
	query, _, err := d.connectQuery(r, tenant, r.URL.RawQuery)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), session.BrowserTimeout)
	defer cancel()
	version, err := d.fleetVersion(ctx)
	if err != nil {
		return err
	}
	var webKit string
	if match := webKitVersion.FindStringSubmatch(version.UserAgent); match != nil {
		webKit = match[1] + " (" + version.Revision + ")"
	}
	web.WriteJSON(w, http.StatusOK, struct {
		Browser   string `json:"Browser"`
		Protocol  string `json:"Protocol-Version"`
		UserAgent string `json:"User-Agent"`
		V8        string `json:"V8-Version"`
		WebKit    string `json:"WebKit-Version"`
		Socket    string `json:"webSocketDebuggerUrl"`
	}{version.Product, version.ProtocolVersion, version.UserAgent, version.JSVersion, webKit, d.Web.SocketURL(r, browserPath, query)})
	return nil
}

func (d *Door) serveProtocol(w http.ResponseWriter, r *http.Request, _ string) error {
	ctx, cancel := context.WithTimeout(r.Context(), session.BrowserTimeout)
	defer cancel()
	protocol, err := askHosts(ctx, d.Node, d.protocol)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	// This fails only when the caller has left.
	_, _ = w.Write(protocol)
	return nil
}

// connectQuery checks the connection options of a discovery request, and returns
// the query of the URLs in its answer. Clients dial those as they are, so the
// access token goes in even if it came in a header.
func (d *Door) connectQuery(r *http.Request, tenant, rawQuery string) (given url.Values, options session.Options, err error) {
	if given, err = querystring.Parse(rawQuery); err != nil {
		return nil, options, err
	}
	if options, err = d.optionsOf(r, tenant, given); err != nil {
		return nil, options, err
	}
	if _, err := d.Sessions.TermsFor(session.Request{Options: options}); err != nil {
		return nil, options, err
	}
	if _, token := d.Web.Identify(r); token != "" {
		given.Set(web.TokenParameter, token)
	}
	return given, options, nil
}
