package web

import (
	"net/netip"
	"net/url"
	"testing"
)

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
		if public, client := test.address.public(r), test.address.Client(r); public.String() != test.public || client != test.client {
			t.Errorf("%q: got %s for %s, want %s for %s", test.headers, &public, client, test.public, test.client)
		}
	}
}

func TestForwardedForMayCarryPorts(t *testing.T) {
	trusting := address{trusted: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}}
	for hops, want := range map[string]string{
		"203.0.113.9:51000, 192.0.2.2:443": "203.0.113.9",
		"[2001:db8::7]:51000":              "2001:db8::7",
		"2001:db8::7":                      "2001:db8::7",
		"unknown:1":                        "192.0.2.1",
	} {
		if got := trusting.Client(request("http://node:9222/", "X-Forwarded-For: "+hops)); got != want {
			t.Errorf("%s: got %s, want %s", hops, got, want)
		}
	}
}
