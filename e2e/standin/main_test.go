// Package standin tests browserpool-chrome, browserpool tunnel and sessions' folders.
package standin

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestMain(m *testing.M) { harness.MainWithRaceDetector(m) }

func standIn(t *testing.T) string { return harness.Build(t, "cmd/browserpool-chrome") }

// A farm has the tenants web and api, and relays every session that comes by its gateway.
type farm struct{ gateway, host *harness.Node }

func startFarm(t *testing.T, flags ...string) farm {
	t.Helper()
	config := filepath.Join(t.TempDir(), "farm.yaml")
	write(t, config, "tenants:\n- {name: ops, token: ops-secret, role: admin}\n- {name: web, token: web-secret}\n- {name: api, token: api-secret}\n")
	common := []string{"--config=" + config, "--redis=" + testenv.StartRedis(t).URL(), "--allow-client-localhost", "--allow-chrome-arg=--disable-web-security"}
	f := farm{
		gateway: harness.StartNode(t, slices.Concat(common, []string{"--capacity=0", "--chrome=/absent"})...),
		host:    harness.StartNode(t, slices.Concat(common, []string{"--capacity=4", "--max-browsers=1"}, flags)...),
	}
	f.gateway.Token, f.host.Token = "ops-secret", "ops-secret"
	return f
}

// as returns the gateway as a tenant sees it.
func (f farm) as(tenant string) *harness.Node {
	view := *f.gateway
	view.Token = tenant + "-secret"
	return &view
}

func (f farm) awaitRunning(t *testing.T, tenants ...string) {
	t.Helper()
	type session struct{ Tenant, State string }
	harness.Eventually(t, func() error {
		var got struct{ Sessions []session }
		if err := json.Unmarshal([]byte(f.gateway.Get("/sessions")), &got); err != nil {
			return err
		}
		for _, tenant := range tenants {
			if !slices.Contains(got.Sessions, session{tenant, "running"}) {
				return fmt.Errorf("%s has no session running among %v", tenant, got.Sessions)
			}
		}
		return nil
	})
}

func write(t *testing.T, path, content string) {
	t.Helper()
	if err := os.WriteFile(path, []byte(content), 0o600); err != nil {
		t.Fatal(err)
	}
}
