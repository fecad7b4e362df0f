package egress

import (
	"context"
	"log/slog"
	"net"
	"strings"
	"testing"
)

func TestNamedPortsOfLocalhostGoRoundThePolicyAndTheUpstream(t *testing.T) {
	client, elsewhere := plainSite(t), plainSite(t)
	named := elsewhere.Listener.Addr().(*net.TCPAddr).AddrPort().Port()
	local := Local{
		Has: func(port uint16) bool { return port == named },
		Dial: func(ctx context.Context, _ uint16) (net.Conn, error) {
			return dialTCP(ctx, client.Listener.Addr().String())
		},
	}
	public, err := Parse(Rules{PublicOnly: true})
	must(t, err)
	// The upstream is at the very address that is named.
	for name, dialer := range map[string]Dialer{"policy": {Policy: public}, "upstream": {Upstream: parse(t, elsewhere.URL)}} {
		dialer.Local, dialer.Resolver = local, everyNameIsLocal
		s, err := Listen(dialer, slog.New(slog.DiscardHandler))
		must(t, err)
		t.Cleanup(s.Close)
		before := elsewhere.connections.Load()
		for _, host := range []string{"localhost", "LocalHost.", "app.localhost", "127.0.0.1", "[::1]", "0.0.0.0"} {
			wantServed(t, s, "http://"+host+":"+elsewhere.port+"/")
		}
		if elsewhere.connections.Load() != before {
			t.Errorf("with the %s, the node's own localhost was reached", name)
		}
		before = client.connections.Load()
		for _, address := range []string{"http://localhost:" + client.port + "/", "http://site.test:" + elsewhere.port + "/"} {
			if name == "policy" {
				wantRefused(t, s, address)
			} else if got := get(t, s, address); !strings.HasSuffix(got, address) {
				t.Errorf("the upstream is not asked for %s: %s", address, got)
			}
		}
		if client.connections.Load() != before {
			t.Errorf("with the %s, another address led to the client", name)
		}
	}
}
