package session

import (
	"net/url"
	"strings"
	"testing"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/tenant"
)

func TestBadOptionIsRefusedBeforeTheQueue(t *testing.T) {
	for name, test := range map[string]struct {
		options Options
		text    string
	}{
		"name with a slash":   {Options{Name: "a/b"}, `"session"`},
		"long name":           {Options{Name: strings.Repeat("n", 129)}, `"session"`},
		"mode":                {Options{Mode: "private"}, `"mode"`},
		"negative window":     {Options{WindowWidth: -1, WindowHeight: 600}, "window"},
		"huge window":         {Options{WindowWidth: 800, WindowHeight: MaxWindowSide + 1}, "window"},
		"negative timeout":    {Options{Timeout: -time.Second}, "negative"},
		"negative keepAlive":  {Options{Name: "job", KeepAlive: -time.Second}, "negative"},
		"nameless keepAlive":  {Options{KeepAlive: time.Second}, "needs a name"},
		"proxy":               {Options{Proxy: &url.URL{Scheme: "ftp", Host: "proxy.test:21"}}, `"proxy"`},
		"egress allow":        {Options{Egress: pool.Egress{PublicOnly: true, Allow: []string{"10.0.0.0/99"}}}, "egress"},
		"egress deny":         {Options{Egress: pool.Egress{Deny: []string{"10.0.0.0/99"}}}, "egress"},
		"timezone":            {Options{Persona: Persona{Timezone: "Mars/Olympus"}}, "timezone"},
		"launch flag":         {Options{LaunchFlags: []string{"--mute-audio"}}, "--mute-audio"},
		"flag, but no Chrome": {Options{ChromeArgs: []string{"--mute-audio"}}, "mode=dedicated"},
	} {
		bubbles(t, name, Config{}, func(t *testing.T, r *rig) {
			r.ask(test.options).refused(fault.BadOption, test.text)
			expect(t, "tickets", len(r.queue.tickets.all()), 0)
		})
	}
}

func TestHostHoldsATransferToItsOwnRules(t *testing.T) {
	bubble(t, Config{}, func(t *testing.T, r *rig) {
		r.must(r.tenants.Set([]tenant.Tenant{{Name: "ci", Modes: []cdp.Mode{cdp.Shared}, SessionTimeout: new(time.Minute)}}))
		r.receive("valid", Options{Tenant: "other"}).refused(fault.Unauthorized, "other")
		r.receive("valid", Options{Tenant: "ci", Mode: cdp.Dedicated}).refused(fault.ForbiddenOption, "mode=dedicated")
		expectEnding(t, r.receive("valid", Options{Tenant: "ci", Timeout: time.Hour}).served(), fault.EndTimeout, time.Minute)
	})
}

func TestPoolIsAskedForBothTheServersConfinementAndTheSessions(t *testing.T) {
	bubble(t, Config{Egress: pool.Egress{PublicOnly: true}, MaxSessionMemory: 1 << 30}, func(t *testing.T, r *rig) {
		request := leaseOf(r.ask(Options{Egress: pool.Egress{Deny: []string{"example.test"}}}).served()).request
		expect(t, "public only", request.Egress.PublicOnly, true)
		expectAll(t, "denied", request.Egress.Deny, "example.test")
		expect(t, "memory", request.MaxMemory, 1<<30)
	})
}
