package https

import (
	"net/http"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestAdminAddressTakesTheOperatorsRoutes(t *testing.T) {
	t.Parallel()
	config := newFile(t, []byte("tenants:\n  - name: ci\n    token: only-a-client\n"))
	n := startNode(t, "--config="+config, "--external-url=https://example.com/chrome")
	status := func(address, path, token, origin string) int {
		request := must(http.NewRequest(http.MethodGet, "http://"+address+path, nil))
		request.Header.Set("Authorization", "Bearer "+token)
		request.Header.Set("Origin", origin)
		return harness.Do(t, request).Status
	}
	const ok, absent = http.StatusOK, http.StatusNotFound
	for path, want := range map[string][2]int{ // on the public address and on the admin one
		"/metrics":             {absent, ok},
		"//metrics/":           {absent, ok},
		"/chrome/metrics":      {absent, absent},
		"/status":              {absent, ok},
		"/health":              {absent, ok},
		"/nodes":               {absent, ok},
		"/dashboard":           {absent, ok},
		"/dashboard/state":     {absent, ok},
		"/debug/pprof/":        {absent, ok},
		"/debug/pprof/heap":    {absent, ok},
		"/debug/pprof/cmdline": {absent, absent},
		"/sessions":            {ok, ok},
		"/healthz":             {ok, ok},
		"/json/version":        {ok, absent},
		"/fleet/v1/version":    {http.StatusUnauthorized, absent},
	} {
		if got := [2]int{status(n.public, path, token, ""), status(n.Addr, path, token, "")}; got != want {
			t.Errorf("%s answers %v, want %v", path, got, want)
		}
	}
	for _, path := range []string{"/metrics", "/debug/pprof/heap"} {
		got := [3]int{status(n.Addr, path, "", ""), status(n.Addr, path, "only-a-client", ""), status(n.Addr, path, token, "https://example.com")}
		if want := [3]int{http.StatusUnauthorized, http.StatusForbidden, http.StatusForbidden}; got != want {
			t.Errorf("%s with no token, a client's, and from the public origin answers %v, want %v", path, got, want)
		}
	}
	if profile := n.Get("/debug/pprof/goroutine?debug=1"); !strings.Contains(profile, "proxy.(*Server).Run") {
		t.Errorf("the profile is %.200q", profile)
	}
}

func TestProfilesAreNeverOnThePublicAddress(t *testing.T) {
	t.Parallel()
	n := harness.StartNode(t)
	if got := harness.Do(t, n.Request(http.MethodGet, "/debug/pprof/heap", nil)); got.Status != http.StatusNotFound {
		t.Errorf("status = %d", got.Status)
	}
}
