package session

import (
	"fmt"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/proxy/internal/tenant"
)

func TestWishIsGrantedOrNamedAndNeverQuoted(t *testing.T) {
	wishes := []string{"--allowed=secret", "--other=secret", "--accept-lang=de,en"}
	for name, test := range map[string]struct {
		options     Options
		terms, text string
	}{
		"allowed":        {Options{}, "dedicated [--allowed=secret] [ignored:--other]", "--allow-chrome-arg"},
		"mode of choice": {Options{Mode: cdp.Shared}, "shared [] [ignored:--allowed --other]", "mode=shared"},
		"tenant's modes": {Options{Tenant: "ci"}, "shared [] [ignored:--allowed --other]", "tenant's modes"},
	} {
		bubbles(t, name, Config{AllowedChromeArgs: []string{"--allowed"}}, func(t *testing.T, r *rig) {
			if test.options.Tenant != "" {
				r.must(r.tenants.Set([]tenant.Tenant{{Name: "ci", Modes: []cdp.Mode{cdp.Shared}}}))
			}
			request := Request{Options: test.options, Wishes: wishes}
			terms, err := r.TermsFor(request)
			r.must(err)
			expect(t, "terms", fmt.Sprint(terms.Mode, " ", terms.ChromeArgs, terms.Labels), test.terms)
			expect(t, "languages", terms.Languages, "de,en")
			expect(t, "wishes left for a host", len(terms.Wishes), 0)

			request.StrictFlags = true
			_, err = r.TermsFor(request)
			for _, said := range []string{terms.Ignored, fmt.Sprint(err)} {
				if !strings.Contains(said, "--other") || !strings.Contains(said, test.text) || strings.Contains(said, "secret") {
					t.Errorf("the user is told %q, want the flag's name and %q", said, test.text)
				}
			}
		})
	}
}
