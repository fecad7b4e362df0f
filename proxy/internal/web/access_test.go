package web

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/tenant"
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
	if refusal, ok := errors.AsType[*fault.Error](err); ok {
		return refusal.Code
	}
	return ""
}

func TestAccessNamesTheTenantOrRefuses(t *testing.T) {
	open := New(Config{AllowedHosts: []string{"Pool.internal"}, AllowedOrigins: []string{"https://app.example:443/"}, ExternalURL: &url.URL{Scheme: "https", Host: "public.example"}}, tenant.NewRoster(nil), nil)
	locked := New(Config{}, tenant.NewRoster([]tenant.Tenant{{Name: "a", Token: "alpha"}, {Name: "b", Token: "be+ta="}, {Name: "empty"}}), nil)
	for _, test := range []struct {
		name   string
		routes *Router
		r      *http.Request
		want   string // a tenant or a code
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
		name, err := test.routes.Check(test.r)
		if got := name + codeOf(err); got != test.want {
			t.Errorf("%s: got %q (%v), want %q", test.name, got, err, test.want)
		}
	}
}
