//go:build unix

package main

import (
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/cmd/internal/settings"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy"
)

func TestTenantsAreReadOverTheServersSettings(t *testing.T) {
	const clean = `token: root
egress: public
egress-allow: a.test, b.test
egress-deny: [c.test]
tenants:
  - name: ci
    token: 0123
    max-sessions: 010
    max-pages: 40
    modes: shared, Dedicated
    default-mode: dedicated
    max-queue: 0
    reserved-sessions: 2
    idle-timeout: 0
    session-timeout: 1h
    max-session-memory: 1.5Gi
    allow-chrome-arg: [--lang, "--window-size=1,2"]
    egress: any
    egress-deny: d.test
  -
  - {name: ops, token: x+y=, role: Admin, egress-allow: [e.test], capture-egress: f.test}
`
	want := []proxy.Tenant{
		{Name: "default", Token: "root", Admin: true},
		{
			Name: "ci", Token: "0123", MaxSessions: 10, MaxPages: 40, Modes: []cdp.Mode{cdp.Shared, cdp.Dedicated}, DefaultMode: cdp.Dedicated,
			MaxQueue: new(0), IdleTimeout: new(time.Duration(0)), SessionTimeout: new(time.Hour), MaxSessionMemory: new(int64(3 << 29)),
			AllowedChromeArgs: []string{"--lang", "--window-size=1,2"},
			Egress:            &pool.Egress{Deny: []string{"c.test", "d.test"}},
		},
		{
			Name: "ops", Token: "x+y=", Admin: true, Egress: &pool.Egress{PublicOnly: true, Allow: []string{"a.test", "b.test", "e.test"}, Deny: []string{"c.test"}},
			CaptureEgress: &pool.Egress{PublicOnly: true, Allow: []string{"f.test"}},
		},
	}
	for _, file := range []string{clean, "\uFEFF" + strings.ReplaceAll(clean, "\n", " \r\n")} {
		command, err := read(t, file, nil)
		if err != nil {
			t.Fatal(err)
		}
		if cfg, err := command.proxyConfig("node"); err != nil || !reflect.DeepEqual(cfg.Tenants, want) {
			t.Errorf("got %+v, %v\nwant %+v", cfg.Tenants, err, want)
		}
		if reserved := command.limiterConfig("", "").Reserved; reserved["ci"] != 2 || reserved["ops"] != 0 {
			t.Errorf("the reservations are %v", reserved)
		}
	}
}

func TestABadTenantIsPlacedAndNeverQuoted(t *testing.T) {
	const first = "tenants:\n- name: a\n  token: hunter2\n"
	for file, want := range map[string]string{
		"tenant: []":                                         `write it as "tenants"`,
		"tenants:\n  a: hunter2":                             "must be a list",
		"tenants: [hunter2]":                                 "key: value",
		"tenants:\n- name: a\ntoken: hunter2":                "line 2: it has no token",
		"tenants:\n- name: a\n    token:hunter2":             "needs a name",
		"tenants:\n- {name: a, token:hunter2}":               "a space after the colon",
		"tenants:\n- name: a\n  token: #hunter2":             "in quotes",
		"tenants:\n- {name: hunter2, token: hunter2}":        "its token is its name",
		"token: hunter2\n" + first:                           "same token as the tenant of --token",
		"no-auth: true\n" + first:                            "--no-auth contradicts",
		first + "- {name: a, token: b}":                      "line 4: it has the same name as the tenant on line 2",
		first + "- {name: b, token: hunter2}":                "same token",
		first + "  name: b":                                  "line 4: name is already set on line 2",
		first + "  hunter2: b":                               "line 4: unknown key; the keys here are name, token",
		first + "  maxPages: 1":                              `write it as "max-pages"`,
		first + "  max-pages: hunter2":                       "line 4: max-pages must be a whole number",
		first + "  max-sessions: 0":                          "line 4: max-sessions is 0",
		first + "  max-queue: -1":                            "line 4: max-queue is negative",
		first + "  idle-timeout: 30":                         "line 4: idle-timeout must be a duration with a unit",
		first + "  session-timeout: -1s":                     "line 4: session-timeout is negative",
		first + "  max-session-memory: 512":                  "max-session-memory must be a size with its unit",
		first + "  allow-chrome-arg: [--lang, hunter2]":      "entry 2 of its allow-chrome-arg is not a Chrome flag",
		first + "  allow-chrome-arg: --js-flags":             "a program or a file",
		first + "  max-sessions: 1\n  reserved-sessions: 2":  "more than its max-sessions",
		first + "  max-pages: 1\n  reserved-sessions: 2":     "more than its max-pages",
		first + "  capture-egress: [any, a.test]":            "capture-egress: any allows every host",
		first + "  role: hunter2":                            "client or admin",
		first + "  modes: [hunter2]":                         "shared, exclusive, dedicated and profile",
		first + "  modes: shared\n  default-mode: dedicated": "not among its modes",
	} {
		if _, err := read(t, file, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", file, err, want)
		}
	}
}

func TestOnlyAMisspeltVariableIsUnknown(t *testing.T) {
	command, err := newParser(new(commands)).Parse([]string{"serve"})
	if err != nil {
		t.Fatal(err)
	}
	got := settings.UnknownVariables(command, []string{
		"HOME=/", "BROWSERPOOL_TOKEN=a", "BROWSERPOOL_TOKN=a", "BROWSERPOOL_URL=a", "BROWSERPOOL_PORT_9222_TCP=a", "BROWSERPOOL_REDIS_SERVICE_HOST=a",
	})
	if !slices.Equal(got, []string{"BROWSERPOOL_TOKN"}) {
		t.Errorf("got %q", got)
	}
}
