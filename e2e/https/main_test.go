// Package https tests TLS and the admin address on the built binary. The ACME
// authority is Pebble, and it, its DNS and all that it calls are on loopback.
package https

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

func TestMain(m *testing.M) { harness.Main(m) }

const (
	domain = "localhost" // the one name that every client resolves
	token  = "sesame"
	expiry = "browserpool_certificate_expiry_timestamp_seconds"
)

// node has an admin address, which is the one that the harness's methods use.
type node struct {
	*harness.Node
	public string // host and port
}

func startNode(t *testing.T, flags ...string) node {
	t.Helper()
	n := harness.StartNode(t, append(flags, "--admin-listen=127.0.0.1:0", "--token="+token)...)
	public := n.Addr
	n.Addr = must(url.Parse(n.WaitLog("listening").Text("admin"))).Host
	return node{n, public}
}

// named is the node's public address as a client of the domain writes it.
func (n node) named(scheme, path string) string {
	_, port, _ := net.SplitHostPort(n.public)
	return scheme + "://" + domain + ":" + port + path + "?token=" + token
}

// served returns the certificate that the node shows, whatever it is.
func (n node) served() (*x509.Certificate, error) {
	conn, err := tls.Dial("tcp", n.public, &tls.Config{ServerName: domain, InsecureSkipVerify: true})
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.ConnectionState().PeerCertificates[0], nil
}

// awaitSerial waits until the node shows the certificate with this serial number, in hexadecimal.
func (n node) awaitSerial(t *testing.T, want string) *x509.Certificate {
	t.Helper()
	var leaf *x509.Certificate
	harness.Eventually(t, func() (err error) {
		if leaf, err = n.served(); err == nil && serial(leaf) != want {
			err = fmt.Errorf("the node shows %s (%s), want %s", serial(leaf), leaf.Subject, want)
		}
		return err
	})
	return leaf
}

func serial(leaf *x509.Certificate) string { return fmt.Sprintf("%x", leaf.SerialNumber.Bytes()) }

// visit runs a stock client that trusts the roots in a file.
func visit(t *testing.T, client harness.Client, endpoint, roots string) *harness.Process {
	t.Helper()
	cmd := client.Command(t, endpoint, harness.StartSite(t))
	cmd.Env = append(cmd.Environ(), "NODE_EXTRA_CA_CERTS="+roots)
	visitor := harness.Start(t, cmd)
	visitor.ExpectLine(harness.Greeting)
	return visitor
}

// get fetches an https URL, trusting only the roots in a file.
func get(t *testing.T, address, roots string, header http.Header) (int, string) {
	t.Helper()
	trusted := x509.NewCertPool()
	trusted.AppendCertsFromPEM(must(os.ReadFile(roots)))
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{TLSClientConfig: &tls.Config{RootCAs: trusted}, DisableKeepAlives: true}}
	request := must(http.NewRequest(http.MethodGet, address, nil))
	request.Header = header
	response, err := client.Do(request)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	return response.StatusCode, string(must(io.ReadAll(response.Body)))
}

// pair is a self-signed certificate and its key, in PEM form.
type pair struct {
	cert, key []byte
	serial    string
}

// newPair names only the domain, so nothing can check it against a node's IP address.
func newPair() pair {
	key := must(ecdsa.GenerateKey(elliptic.P256(), rand.Reader))
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: domain}, DNSNames: []string{domain},
		NotBefore: time.Now().Add(-time.Hour), NotAfter: time.Now().Add(time.Hour),
	}
	der := must(x509.CreateCertificate(rand.Reader, template, template, key.Public(), key))
	return pair{
		cert:   pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}),
		key:    pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: must(x509.MarshalPKCS8PrivateKey(key))}),
		serial: serial(must(x509.ParseCertificate(der))),
	}
}

func newFile(t *testing.T, content []byte) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "file")
	write(t, path, content)
	return path
}

func write(t *testing.T, path string, content []byte) {
	t.Helper()
	if err := os.WriteFile(path, content, 0o600); err != nil {
		t.Fatal(err)
	}
}

func listen(t *testing.T) net.Listener {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	return listener
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
