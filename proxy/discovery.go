package proxy

import (
	"context"
	"net/http"
	"net/url"
	"regexp"
)

// browserPath has the shape of Chrome's own, which some clients look for. Any id will do.
const browserPath = "/devtools/browser/browserpool"

var webKitVersion = regexp.MustCompile(`AppleWebKit/(\S+)`)

// serveVersion answers as Chrome does. It takes no token from the semaphore.
func (s *Server) serveVersion(w http.ResponseWriter, r *http.Request, tenant string) error {
	query, err := s.connectQuery(r, tenant, r.URL.RawQuery)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(r.Context(), browserTimeout)
	defer cancel()
	version, err := s.version(ctx)
	if err != nil {
		return browserUnavailable(err)
	}
	var webKit string
	if match := webKitVersion.FindStringSubmatch(version.UserAgent); match != nil {
		webKit = match[1] + " (" + version.Revision + ")"
	}
	writeJSON(w, http.StatusOK, struct {
		Browser   string `json:"Browser"`
		Protocol  string `json:"Protocol-Version"`
		UserAgent string `json:"User-Agent"`
		V8        string `json:"V8-Version"`
		WebKit    string `json:"WebKit-Version"`
		Socket    string `json:"webSocketDebuggerUrl"`
	}{version.Product, version.ProtocolVersion, version.UserAgent, version.JSVersion, webKit, s.socketURL(r, browserPath, query)})
	return nil
}

func (s *Server) serveProtocol(w http.ResponseWriter, r *http.Request, _ string) error {
	ctx, cancel := context.WithTimeout(r.Context(), browserTimeout)
	defer cancel()
	protocol, err := s.protocol(ctx)
	if err != nil {
		return browserUnavailable(err)
	}
	w.Header().Set("Content-Type", "application/json")
	// This fails only when the caller has left.
	_, _ = w.Write(protocol)
	return nil
}

// connectQuery checks the connection options of a discovery request, and returns
// the query of the URLs in its answer. Clients dial those as they are, so the
// access token goes in even if it came in a header.
func (s *Server) connectQuery(r *http.Request, tenant, rawQuery string) (url.Values, error) {
	query, err := parseQuery(rawQuery)
	if err != nil {
		return nil, err
	}
	options, err := ParseOptions(query)
	if err != nil {
		return nil, err
	}
	options.Tenant = tenant
	if _, err := s.termsFor(options); err != nil {
		return nil, err
	}
	if _, token := s.access.identify(r); token != "" {
		query.Set(optionToken, token)
	}
	return query, nil
}

func (s *Server) socketURL(r *http.Request, path string, query url.Values) string {
	socket := s.address.public(r)
	if socket.Scheme == "ws" && socket.Port() == "" {
		socket.Host += ":80" // go-rod cannot dial ws:// without a port
	}
	socket.Path += path
	socket.RawQuery = query.Encode()
	return socket.String()
}
