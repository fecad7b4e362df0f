package proxy

import (
	"crypto/tls"
	"net"
	"net/http"
	"net/http/httptest"
	"testing"
)

func TestPeerMustShowTheKeyOfThisFleet(t *testing.T) {
	certificate, err := fleetCertificate("ours")
	if err != nil {
		t.Fatal(err)
	}
	peer := httptest.NewUnstartedServer(http.NotFoundHandler())
	peer.TLS = &tls.Config{Certificates: []tls.Certificate{certificate}}
	peer.StartTLS()
	defer peer.Close()
	for secret, accepted := range map[string]bool{"ours": true, "theirs": false} {
		conn, err := tls.Dial("tcp", peer.Listener.Addr().String(), peerTLS(peer.URL, secret))
		if (err == nil) != accepted {
			t.Errorf("with the secret %q: %v", secret, err)
		}
		if err == nil {
			conn.Close()
		}
	}
}

// listenerAt claims an address, and has no socket.
type listenerAt struct {
	net.Listener
	ip string
}

func (l listenerAt) Addr() net.Addr { return &net.TCPAddr{IP: net.ParseIP(l.ip)} }

func TestAdminAddressHasTLSUnlessOnLoopback(t *testing.T) {
	s := &Server{cfg: Config{TLS: &tls.Config{}}}
	for ip, plain := range map[string]bool{"127.0.0.1": true, "::1": true, "0.0.0.0": false, "192.0.2.1": false} {
		if _, got := s.secureAdmin(listenerAt{ip: ip}).(adminListener).Listener.(listenerAt); got != plain {
			t.Errorf("%s: plain = %v", ip, got)
		}
	}
}
