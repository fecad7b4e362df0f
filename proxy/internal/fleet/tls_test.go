package fleet

import (
	"crypto/tls"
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
