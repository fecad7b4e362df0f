package https

import (
	"bytes"
	"crypto/tls"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestOwnCertificateIsRenewedUnderASession(t *testing.T) {
	t.Parallel()
	first, second := newPair(), newPair()
	cert, key := newFile(t, first.cert), newFile(t, first.key)
	n := startNode(t, "--tls-cert="+cert, "--tls-key="+key)
	visitor := visit(t, harness.Puppeteer, n.named("wss", "/"), newFile(t, first.cert))

	// As an editor on Windows saves it, and ahead of its key.
	write(t, cert, append([]byte("\ufeff"), bytes.ReplaceAll(second.cert, []byte("\n"), []byte("\r\n"))...))
	n.WaitLog("certificate not reloaded; the old one stays")
	if got := serial(must(n.served())); got != first.serial {
		t.Errorf("with half a renewal the node shows %s, want %s", got, first.serial)
	}
	write(t, key, second.key)
	n.awaitSerial(t, second.serial)
	harness.ExpectConnected(visitor)
	visitor.Finish()

	address, roots := n.named("https", "/json/version"), newFile(t, second.cert)
	host := strings.Split(address, "/")[2]
	for origin, want := range map[string]int{"https://" + host: http.StatusOK, "http://" + host: http.StatusForbidden} {
		if status, body := get(t, address, roots, http.Header{"Origin": {origin}}); status != want {
			t.Errorf("from %s: %d %s, want %d", origin, status, body, want)
		}
	}
}

func TestNodeSendsNothingToAStrangerAtAPeersAddress(t *testing.T) {
	t.Parallel()
	own := newPair()
	flags := []string{"--redis=" + testenv.StartRedis(t).URL(), "--tls-cert=" + newFile(t, slices.Concat(own.cert, own.key))}
	flags = append(flags, strings.Replace(flags[1], "--tls-cert", "--tls-key", 1))
	var requests atomic.Int32
	stranger := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { requests.Add(1) }))
	stranger.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(own.cert, own.key))}}
	stranger.StartTLS()
	t.Cleanup(stranger.Close)
	startNode(t, append([]string{"--capacity=1", "--advertise=" + stranger.Listener.Addr().String()}, flags...)...)
	gateway := startNode(t, append([]string{"--capacity=0", "--queue-timeout=1s"}, flags...)...)

	roots := newFile(t, own.cert)
	handshake := gateway.Handshake("/").Header
	for path, header := range map[string]http.Header{"/json/version": {}, "/": handshake} {
		if status, body := get(t, gateway.named("https", path), roots, header); status < http.StatusInternalServerError {
			t.Errorf("%s: %d %s", path, status, body)
		}
	}
	if reason := gateway.WaitLog("relay failed; the client waits again").Text("error"); !strings.Contains(reason, "neither a node of this fleet") {
		t.Errorf("the relay failed with %q", reason)
	}
	if n := requests.Load(); n != 0 {
		t.Errorf("the stranger was sent %d requests", n)
	}
}

func TestBadSettingsStopTheStart(t *testing.T) {
	t.Parallel()
	one, other := newPair(), newPair()
	cert, key := "--tls-cert="+newFile(t, one.cert), "--tls-key="+newFile(t, one.key)
	name := "--domain=" + domain
	for want, flags := range map[string][]string{
		"go together":                   {cert},
		"not a certificate and its key": {cert, "--tls-key=" + newFile(t, other.key)},
		"this user can read":            {cert, "--tls-key=" + t.TempDir() + "/absent"},
		"remove one or the other":       {cert, key, name},
		"speaks only TLS":               {cert, key, "--advertise=http://127.0.0.1"},
		"nothing without --domain":      {"--acme-http-listen=127.0.0.1:0"},
		"use --tls-cert for a wildcard": {"--domain=*.example.com"},
		"not a host name":               {"--domain=https://example.com"},
		"not a plain address":           {name, "--acme-email=ops"},
		"holds no PEM certificate":      {name, "--acme-ca-file=" + newFile(t, one.key)},
		"another with --admin-listen":   {"--admin-listen=" + listen(t).Addr().String()},
	} {
		// If a check were missing, the order would go to this silent listener.
		p := harness.Start(t, harness.ServeCommand(t, append(flags, "--acme-directory=https://"+listen(t).Addr().String())...))
		if code := p.Wait(); code == 0 || !strings.Contains(p.Stderr(), want) {
			t.Errorf("%q: exit code %d and %q, want %q", flags, code, p.Stderr(), want)
		}
	}
}
