//go:build unix

package main

import (
	"slices"
	"testing"
)

func TestDomainsAreReadAsPeopleTypeThem(t *testing.T) {
	flags := tlsFlags{Domain: []string{" Pool.Example.com. ", "pool.example.com", "bücher.example"}}
	if got, err := flags.domains(); !slices.Equal(got, []string{"pool.example.com", "xn--bcher-kva.example"}) {
		t.Errorf("got %q, %v", got, err)
	}
	for _, bad := range []string{"", "a..b", "example.com:443", "192.0.2.1"} {
		if got, err := (&tlsFlags{Domain: []string{bad}}).domains(); err == nil {
			t.Errorf("%q was read as %q", bad, got)
		}
	}
}

func TestAdminAddressBeyondLoopbackNeedsATokenOrConsent(t *testing.T) {
	for access, allowed := range map[*accessFlags]bool{{}: false, {Token: "sesame"}: true, {NoAuth: true}: true} {
		c := serveCommand{accessFlags: *access, adminFlags: adminFlags{AdminListen: ":9223"}}
		if _, _, err := c.sideAddresses(); (err == nil) != allowed {
			t.Errorf("%+v: %v", *access, err)
		}
	}
}
