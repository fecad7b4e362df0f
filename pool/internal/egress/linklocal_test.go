package egress

import (
	"errors"
	"net/netip"
	"testing"
)

func TestDeniedLinkLocalCannotBeAllowed(t *testing.T) {
	policy, err := Parse(Rules{PublicOnly: true, Allow: []string{"0.0.0.0/0", "::/0", "inside.test"}, Deny: LinkLocal()})
	if err != nil {
		t.Fatal(err)
	}
	for address, refused := range map[string]bool{
		"169.254.7.7": true, "::ffff:169.254.7.7": true, "64:ff9b::169.254.7.7": true, "fe80::7%eth0": true, "fd00:ec2::7": true, "10.0.0.7": false,
	} {
		if err := policy.check("inside.test", netip.MustParseAddr(address), 80); errors.Is(err, ErrRefused) != refused {
			t.Errorf("%s: %v", address, err)
		}
	}
}
