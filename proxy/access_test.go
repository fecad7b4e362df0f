package proxy

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"testing"
)

// request is from 192.0.2.1. Each header is written as "Name: value".
func request(target string, headers ...string) *http.Request {
	r := httptest.NewRequest(http.MethodGet, target, nil)
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		r.Header.Add(name, value)
	}
	return r
}

func codeOf(err error) string {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return ""
}

func TestAccessNamesTheTenantOrRefuses(t *testing.T) {
	open := Config{AllowedHosts: []string{"Pool.internal"}, AllowedOrigins: []string{"https://app.example:443/"}, ExternalURL: &url.URL{Scheme: "https", Host: "public.example"}}
	locked := Config{Tenants: []Tenant{{Name: "a", Token: "alpha"}, {Name: "b", Token: "be+ta="}, {Name: "empty"}}}
	for _, test := range []struct {
		name string
		cfg  Config
		r    *http.Request
		want string // a tenant or a code
	}{
		{"address", open, request("http://127.0.0.1:9222/"), "default"},
		{"IPv6 address", open, request("http://[::1]:9222/"), "default"},
		{"localhost", open, request("http://LOCALHOST.:9222/"), "default"},
		{"allowed host", open, request("http://pool.internal:9222/"), "default"},
		{"external host and origin", open, request("http://public.example/", "Origin: https://public.example"), "default"},
		{"rebound name", open, request("http://other.example:9222/", "Origin: http://other.example:9222"), "forbidden_host"},
		{"own origin", open, request("http://localhost:9222/", "Origin: http://localhost:9222"), "default"},
		{"allowed origin", open, request("http://localhost:9222/", "Origin: https://app.example"), "default"},
		{"another port", open, request("http://localhost:9222/", "Origin: http://localhost:3000"), "forbidden_origin"},
		{"sandboxed page", open, request("http://localhost:9222/", "Origin: null"), "forbidden_origin"},
		{"query", locked, request("http://any.example/?token=alpha"), "a"},
		{"unescaped base64", locked, request("/?token=be+ta="), "b"},
		{"bearer", locked, request("/", "Authorization: bearer be+ta="), "b"},
		{"basic", locked, request("/", "Authorization: Basic OmFscGhh"), "a"},
		{"beside a gateway's login", locked, request("/?token=alpha", "Authorization: Bearer other"), "a"},
		{"none", locked, request("/"), "unauthorized"},
		{"empty", locked, request("/?token="), "unauthorized"},
		{"a prefix", locked, request("/?token=alph"), "unauthorized"},
		{"a page with a token", locked, request("/?token=alpha", "Origin: https://other.example"), "forbidden_origin"},
	} {
		tenant, err := newAccess(test.cfg).check(test.r, address{external: test.cfg.ExternalURL}.public(test.r))
		if got := tenant + codeOf(err); got != test.want {
			t.Errorf("%s: got %q (%v), want %q", test.name, got, err, test.want)
		}
	}
}

func TestForwardedHeadersCountOnlyFromTrustedProxies(t *testing.T) {
	trusting := address{trusted: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}}
	fixed := address{external: &url.URL{Scheme: "https", Host: "fixed.example", Path: "/pool/"}, trusted: trusting.trusted}
	headers := []string{"X-Forwarded-Proto: https, http", "X-Forwarded-Host: out.example", "X-Forwarded-Prefix: /chrome/", "X-Forwarded-For: 203.0.113.9, 198.51.100.7, 192.0.2.2"}
	for _, test := range []struct {
		address        address
		headers        []string
		public, client string
	}{
		{address{}, headers, "ws://node:9222", "192.0.2.1"},
		{trusting, nil, "ws://node:9222", "192.0.2.1"},
		{trusting, headers, "wss://out.example/chrome", "198.51.100.7"},
		{trusting, append(headers, "X-Forwarded-Port: 8443"), "wss://out.example:8443/chrome", "198.51.100.7"},
		{trusting, []string{`Forwarded: for=x;Proto=https;host="out.example:444", proto=http`}, "wss://out.example:444", "192.0.2.1"},
		{fixed, headers, "wss://fixed.example/pool", "198.51.100.7"},
	} {
		r := request("http://node:9222/", test.headers...)
		if public, client := test.address.public(r), test.address.client(r); public.String() != test.public || client != test.client {
			t.Errorf("%q: got %s for %s, want %s for %s", test.headers, &public, client, test.public, test.client)
		}
	}
}
