package capture

import (
	"net/http"
	"net/http/httptest"
	"slices"
	"testing"

	"github.com/browserpool/browserpool/pool"
)

func TestOnlyPlainlyLocalRequestsReachPrivateAddresses(t *testing.T) {
	for name, test := range map[string]struct {
		change func(*http.Request)
		local  bool
	}{
		"local":          {func(*http.Request) {}, true},
		"by name":        {func(r *http.Request) { r.Host = "localhost:9222" }, true},
		"a public name":  {func(r *http.Request) { r.Host = "render.example" }, false},
		"another host":   {func(r *http.Request) { r.RemoteAddr = "10.0.0.7:4000" }, false},
		"Forwarded":      {func(r *http.Request) { r.Header.Set("Forwarded", "for=127.0.0.1") }, false},
		"X-Forwarded-..": {func(r *http.Request) { r.Header.Set("x-forwarded-proto", "https") }, false},
		"X-Real-IP":      {func(r *http.Request) { r.Header.Set("X-Real-IP", "") }, false},
		"Via":            {func(r *http.Request) { r.Header.Set("Via", "1.1 edge") }, false},
	} {
		r := httptest.NewRequest(http.MethodPost, "http://127.0.0.1:9222/content", nil)
		r.RemoteAddr = "127.0.0.1:4000"
		if test.change(r); isLocal(r) != test.local {
			t.Errorf("%s: local is %v", name, !test.local)
		}
	}
}

func TestLinkLocalIsDeniedWhateverTheOperatorAllows(t *testing.T) {
	for _, allowed := range []*pool.Egress{nil, {}, {PublicOnly: true, Allow: []string{"169.254.0.0/16"}}} {
		if policy := new(Service).egressUnder(allowed, httptest.NewRequest(http.MethodPost, "/content", nil)); !slices.Contains(policy.Deny, "169.254.0.0/16") {
			t.Errorf("%v gives %v", allowed, policy)
		}
	}
}
