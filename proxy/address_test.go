package proxy

import (
	"net/netip"
	"testing"
)

func TestForwardedForMayCarryPorts(t *testing.T) {
	trusting := address{trusted: []netip.Prefix{netip.MustParsePrefix("192.0.2.0/24")}}
	for hops, want := range map[string]string{
		"203.0.113.9:51000, 192.0.2.2:443": "203.0.113.9",
		"[2001:db8::7]:51000":              "2001:db8::7",
		"2001:db8::7":                      "2001:db8::7",
		"unknown:1":                        "192.0.2.1",
	} {
		if got := trusting.client(request("http://node:9222/", "X-Forwarded-For: "+hops)); got != want {
			t.Errorf("%s: got %s, want %s", hops, got, want)
		}
	}
}
