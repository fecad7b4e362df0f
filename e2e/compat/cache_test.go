//go:build release

package compat

import (
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestTheLastReleaseIsNeverGivenWorkThatAsksForTheSharedCache(t *testing.T) {
	t.Parallel()
	f := startMixedFleet(t)
	expect(t, f.old.Handshake("/?cache=shared"), http.StatusBadRequest, "cache")
	call(t, f.old, "DELETE /cache", "", http.StatusNotFound)
	call(t, f.gateway, "POST /content?cache=private", `{"html": "hello"}`, http.StatusOK, "hello")

	f.expectToWaitForALaterHost("cache=shared")
	for _, option := range []string{"cache=shared", "cache=private"} { // it could not read either in a stored job
		call(t, f.gateway, "POST /jobs?"+option, `{"html": "a"}`, http.StatusBadRequest, "cache")
	}
	call(t, f.gateway, "DELETE /cache", "", http.StatusOK, `"entries"`)
}

func TestTheLastReleaseHostsATenantWhoseDefaultIsTheSharedCache(t *testing.T) {
	t.Parallel()
	config := func(more string) string {
		path := filepath.Join(t.TempDir(), "pool.yaml")
		write(t, path, "tenants:\n- {name: a, token: a-secret, role: admin"+more+"}\n")
		return "--config=" + path
	}
	later, redis := config(", cache: shared"), "--redis="+testenv.StartRedis(t).URL()
	refusing := harness.Start(t, exec.Command(harness.ReleasedBinary(t), "serve", "--listen=127.0.0.1:0", later))
	if code := refusing.Wait(); code == 0 || !strings.Contains(refusing.Stderr(), "unknown key") {
		t.Errorf("given the key, the last release exits with %d: %s", code, refusing.Stderr())
	}

	old, gateway := harness.StartReleasedNode(t, redis, config(""), "--warm-pages=0"), harness.StartNode(t, redis, later, "--capacity=0")
	old.Token, gateway.Token = "a-secret", "a-secret"
	harness.Connect(t, gateway.URL()).NewPage(harness.StartSite(t).URL).ExpectTitle(harness.SiteTitle)
	await(t, gateway, create(t, gateway, "POST /jobs", "/jobs", `{"html": "a"}`, http.StatusAccepted), `"state":"done"`)
}
