package parking

import (
	"testing"

	"github.com/browserpool/browserpool/proxy/internal/session"
)

// Restored tabs load before the client can do anything, and must not show a site the node's own address.
func TestProxyServerIsCarriedOverUnlessAnotherIsGiven(t *testing.T) {
	var h session.Hosted
	h.ProxyServer = "https=proxy.example:3128"
	var r session.Request
	if got := optionsOf(&h).forFork(r, 1).ProxyServer; got != h.ProxyServer {
		t.Errorf("the proxy is %q, want %q", got, h.ProxyServer)
	}
	r.ProxyServer = "other.example:3128"
	if got := optionsOf(&h).forReturn(r, 1).ProxyServer; got != r.ProxyServer {
		t.Errorf("the proxy is %q, want %q", got, r.ProxyServer)
	}
}
