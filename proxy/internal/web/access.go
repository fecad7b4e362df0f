package web

import (
	"cmp"
	"encoding/base64"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/tenant"
)

const (
	// TokenParameter is the query parameter that carries an access token.
	TokenParameter = "token"
	// TenantParameter is the one by which an admin names another tenant.
	TenantParameter = "tenant"

	// A page cannot give a websocket a header, and an address is logged by proxies.
	// So it offers its access token as a subprotocol: this prefix, then base64url.
	tokenProtocol = "browserpool.token."
)

// Check returns the tenant of r, and keeps web pages out.
func (t *Router) Check(r *http.Request) (string, error) {
	if origin := r.Header.Get("Origin"); origin != "" && !t.allowsOrigin(origin, r) {
		return "", fault.ForbiddenOrigin.Errorf("pages from %.100q may not use this server; send no Origin header, or list it in --allow-origin", origin)
	}
	if !t.tenants.NeedsToken() {
		// A page can point its own name at this machine, and its requests are
		// then of the same origin. Only Host gives it away.
		if !t.allowsHost(r.Host) {
			return "", fault.ForbiddenHost.Errorf("a server with no access token does not answer to the Host %.100q; use its IP address, or set --token or --allow-host", hostName(r.Host))
		}
		return tenant.Default, nil
	}
	if tenant, token := t.Identify(r); token != "" {
		return tenant, nil
	}
	if len(presentedTokens(r)) == 0 {
		return "", fault.Unauthorized.Errorf("an access token is needed; add ?token=TOKEN to the URL or send Authorization: Bearer TOKEN")
	}
	return "", fault.Unauthorized.Errorf("the access token is wrong; check it, and percent-encode it in a URL")
}

// CheckAny is Check for a route whose path has a secret. With no access token, or one that has been
// replaced since the secret was given out, r has no tenant and passes.
func (t *Router) CheckAny(r *http.Request) (string, error) {
	tenant, err := t.Check(r)
	if fault.Unauthorized.Is(err) {
		return "", nil
	}
	return tenant, err
}

// Caller returns the tenant that r would be served as, or "".
func (t *Router) Caller(r *http.Request) string {
	if !t.tenants.NeedsToken() {
		return tenant.Default
	}
	tenant, _ := t.Identify(r)
	return tenant
}

// Identify returns the first valid access token in r, if any, and its tenant.
func (t *Router) Identify(r *http.Request) (tenant, token string) {
	for _, presented := range presentedTokens(r) {
		if name, ok := t.tenants.Identify(presented); ok {
			return name, presented
		}
	}
	return "", ""
}

// Subject returns the tenant whose sessions a request is about: the caller, or
// the one that an admin names.
func (t *Router) Subject(r *http.Request, caller string) (string, error) {
	named := cmp.Or(r.URL.Query().Get(TenantParameter), caller)
	if named != caller && !t.tenants.IsAdmin(caller) {
		return "", fault.ForbiddenRole.Errorf("only an admin may name another tenant; leave out the tenant parameter")
	}
	return named, nil
}

// WithOfferedToken returns r with the token that it offers as a subprotocol, if any, as its Authorization.
func WithOfferedToken(r *http.Request) *http.Request {
	for _, protocol := range websocket.Subprotocols(r) {
		encoded, offered := strings.CutPrefix(protocol, tokenProtocol)
		if token, err := base64.RawURLEncoding.DecodeString(encoded); offered && err == nil {
			r = r.Clone(r.Context())
			r.Header.Set("Authorization", "Bearer "+string(token))
			break
		}
	}
	return r
}

// presentedTokens lists every candidate, since a gateway in front may use the
// Authorization header for a login of its own.
func presentedTokens(r *http.Request) []string {
	// An access token has no spaces, so one in the query was a plus sign, as in base64.
	tokens := []string{strings.ReplaceAll(r.URL.Query().Get(TokenParameter), " ", "+")}
	scheme, credentials, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	switch credentials = strings.TrimSpace(credentials); strings.ToLower(scheme) {
	case "bearer":
		tokens = append(tokens, credentials)
	case "basic":
		// browserless's clients may send the token alone, or in two halves.
		login, _ := base64.StdEncoding.DecodeString(credentials)
		user, password, _ := strings.Cut(string(login), ":")
		tokens = append(tokens, password, user, user+password)
	}
	return slices.DeleteFunc(tokens, func(token string) bool { return token == "" })
}

func (t *Router) allowsOrigin(origin string, r *http.Request) bool {
	public := t.public(r)
	scheme, direct := "http://", "http://"
	if r.TLS != nil {
		direct = "https://"
	}
	if public.Scheme == "wss" {
		scheme = "https://"
	}
	origin = canonicalOrigin(origin)
	return origin == canonicalOrigin(scheme+public.Host) || origin == canonicalOrigin(direct+r.Host) || slices.Contains(t.origins, origin)
}

func (t *Router) allowsHost(host string) bool {
	name := hostName(host)
	_, err := netip.ParseAddr(name)
	return err == nil || slices.Contains(t.hosts, name)
}

func canonicalOrigin(origin string) string {
	origin = strings.ToLower(strings.TrimSuffix(origin, "/"))
	if strings.HasPrefix(origin, "https://") {
		return strings.TrimSuffix(origin, ":443")
	}
	return strings.TrimSuffix(origin, ":80")
}

func hostName(host string) string {
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: host}).Hostname(), "."))
}
