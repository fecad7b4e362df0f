package session

import (
	"testing"

	"github.com/browserpool/browserpool/pool"
)

func TestSessionIsSharedOnlyIfItIsConfinedAsAsked(t *testing.T) {
	public, noLinkLocal := pool.Egress{PublicOnly: true}, pool.Egress{}.NeverLinkLocal()
	intranet := pool.Egress{PublicOnly: true, Allow: []string{"10.0.0.0/8"}}
	denying := pool.Egress{PublicOnly: true, Deny: []string{"example.test"}}
	for _, test := range []struct {
		have, want pool.Egress
		confined   bool
	}{
		{pool.Egress{}, noLinkLocal, false},
		{noLinkLocal, public, false},
		{public, noLinkLocal, true},
		{intranet, intranet, true},
		{intranet, public, false},
		{public, intranet, true},
		{public, denying, false},
		{denying, public, true},
		{public, public.NeverLinkLocal(), true},
		{intranet.NeverLinkLocal(), intranet.NeverLinkLocal(), true},
		{intranet.NeverLinkLocal(), pool.Egress{}.NeverLinkLocal(), true},
	} {
		if got := confines(test.have, test.want); got != test.confined {
			t.Errorf("confines(%+v, %+v) = %v", test.have, test.want, got)
		}
	}
}
