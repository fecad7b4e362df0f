package https

import (
	"crypto/tls"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strconv"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

// Only on Linux can a test tell a Go program what the system trusts. The client
// is go-rod, whose handshake the node answers in a way of its own.
func TestRelayReachesANodeBehindATrustedProxy(t *testing.T) {
	own := newPair()
	cert := newFile(t, own.cert)
	t.Setenv("SSL_CERT_FILE", cert)
	redis := "--redis=" + testenv.StartRedis(t).URL()
	front := httptest.NewUnstartedServer(nil)
	t.Cleanup(front.Close)
	host := startNode(t, redis, "--capacity=1", "--advertise=https://"+domain+":"+strconv.Itoa(port(front.Listener)))
	front.Config.Handler = httputil.NewSingleHostReverseProxy(&url.URL{Scheme: "http", Host: host.public})
	front.TLS = &tls.Config{Certificates: []tls.Certificate{must(tls.X509KeyPair(own.cert, own.key))}}
	front.StartTLS()
	gateway := startNode(t, redis, "--capacity=0", "--tls-cert="+cert, "--tls-key="+newFile(t, own.key))

	harness.Rod.Visit(t, gateway.named("wss", "/"), harness.StartSite(t)).Finish()
}
