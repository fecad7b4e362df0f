package proxy

import (
	"crypto/sha256"
	"crypto/subtle"
	"encoding/base64"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"

	"github.com/browserpool/browserpool/internal/fault"
)

// access decides who a request is from, and keeps web pages out.
type access struct {
	roster  atomic.Pointer[roster]
	origins []string
	hosts   []string
}

func newAccess(cfg Config) *access {
	a := &access{hosts: []string{"localhost"}}
	a.roster.Store(newRoster(cfg.Tenants))
	for _, origin := range cfg.AllowedOrigins {
		a.origins = append(a.origins, canonicalOrigin(origin))
	}
	for _, host := range cfg.AllowedHosts {
		a.hosts = append(a.hosts, hostName(host))
	}
	if cfg.ExternalURL != nil {
		a.hosts = append(a.hosts, hostName(cfg.ExternalURL.Host))
	}
	return a
}

// check returns the tenant of r, whose caller knows the server as public.
func (a *access) check(r *http.Request, public url.URL) (string, error) {
	if origin := r.Header.Get("Origin"); origin != "" && !a.allowsOrigin(origin, r, public) {
		return "", fault.ForbiddenOrigin.Errorf("pages from %.100q may not use this server; send no Origin header, or list it in --allow-origin", origin)
	}
	if len(a.roster.Load().keys) == 0 {
		// A page can point its own name at this machine, and its requests are
		// then of the same origin. Only Host gives it away.
		if !a.allowsHost(r.Host) {
			return "", fault.ForbiddenHost.Errorf("a server with no access token does not answer to the Host %.100q; use its IP address, or set --token or --allow-host", hostName(r.Host))
		}
		return DefaultTenant, nil
	}
	if tenant, token := a.identify(r); token != "" {
		return tenant, nil
	}
	if len(presentedTokens(r)) == 0 {
		return "", fault.Unauthorized.Errorf("an access token is needed; add ?token=TOKEN to the URL or send Authorization: Bearer TOKEN")
	}
	return "", fault.Unauthorized.Errorf("the access token is wrong; check it, and percent-encode it in a URL")
}

// caller returns the tenant that r would be served as, or "".
func (a *access) caller(r *http.Request) string {
	if len(a.roster.Load().keys) == 0 {
		return DefaultTenant
	}
	tenant, _ := a.identify(r)
	return tenant
}

// identify returns the first valid access token in r, if any, and its tenant.
func (a *access) identify(r *http.Request) (tenant, token string) {
	for _, presented := range presentedTokens(r) {
		digest := sha256.Sum256([]byte(presented))
		for _, key := range a.roster.Load().keys {
			if subtle.ConstantTimeCompare(digest[:], key.digest[:]) == 1 {
				tenant, token = key.name, presented
			}
		}
		if token != "" {
			break
		}
	}
	return tenant, token
}

// presentedTokens lists every candidate, since a gateway in front may use the
// Authorization header for a login of its own.
func presentedTokens(r *http.Request) []string {
	// An access token has no spaces, so one in the query was a plus sign, as in base64.
	tokens := []string{strings.ReplaceAll(r.URL.Query().Get(optionToken), " ", "+")}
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

func (a *access) allowsOrigin(origin string, r *http.Request, public url.URL) bool {
	scheme, direct := "http://", "http://"
	if r.TLS != nil {
		direct = "https://"
	}
	if public.Scheme == "wss" {
		scheme = "https://"
	}
	origin = canonicalOrigin(origin)
	return origin == canonicalOrigin(scheme+public.Host) || origin == canonicalOrigin(direct+r.Host) || slices.Contains(a.origins, origin)
}

func (a *access) allowsHost(host string) bool {
	name := hostName(host)
	_, err := netip.ParseAddr(name)
	return err == nil || slices.Contains(a.hosts, name)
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

// NeedsToken reports whether callers must present an access token. [Server.SetTenants] can change that.
func (s *Server) NeedsToken() bool { return len(s.access.roster.Load().keys) > 0 }
