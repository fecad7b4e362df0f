package testenv

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"fmt"
	"net"
	"testing"
	"time"
)

// Passwords of the servers that an Authority starts. They have characters that a URL must escape.
const (
	RedisPassword    = "hunter2/&@data"
	SentinelPassword = "hunter2/&@watch"
)

// Authority is an operator's own certificate authority. The servers that it starts speak only TLS and want a password.
type Authority struct {
	// File is the path of its certificate, in PEM form.
	File string

	t           testing.TB
	certificate *x509.Certificate
	key         *ecdsa.PrivateKey
}

// NewAuthority makes an authority that no system trusts.
func NewAuthority(t testing.TB) *Authority {
	t.Helper()
	a := &Authority{t: t}
	a.certificate, a.key = a.sign(&x509.Certificate{
		Subject: pkix.Name{CommonName: "Test authority"}, IsCA: true, BasicConstraintsValid: true, KeyUsage: x509.KeyUsageCertSign,
	})
	a.File = a.writePEM("CERTIFICATE", a.certificate.Raw)
	return a
}

// StartRedis starts a server whose certificate is for these hosts, with any further arguments given.
func (a *Authority) StartRedis(hosts []string, args ...string) *Redis {
	a.t.Helper()
	return a.launch(hosts, append([]string{"--save", "", "--requirepass", RedisPassword, "--masterauth", RedisPassword}, args...))
}

// StartSentinel starts a Sentinel whose certificate is for these hosts. It replaces primary after two seconds of silence.
func (a *Authority) StartSentinel(hosts []string, name string, primary *Redis) *Redis {
	a.t.Helper()
	settings := fmt.Sprintf(`requirepass %q
sentinel auth-pass %[2]s %[3]q
sentinel down-after-milliseconds %[2]s 2000
sentinel failover-timeout %[2]s 10000
`, SentinelPassword, name, RedisPassword)
	return a.launch(hosts, sentinelArgs(a.t, name, primary, settings))
}

// ClientTLS is how a test's own client reaches a server that the authority started.
func (r *Redis) ClientTLS() *tls.Config { return r.tls.Clone() }

func (a *Authority) launch(hosts, args []string) *Redis {
	a.t.Helper()
	template := &x509.Certificate{Subject: pkix.Name{CommonName: hosts[0]}}
	for _, host := range hosts {
		if ip := net.ParseIP(host); ip != nil {
			template.IPAddresses = append(template.IPAddresses, ip)
		} else {
			template.DNSNames = append(template.DNSNames, host)
		}
	}
	certificate, key := a.sign(template)
	keyBytes, err := x509.MarshalPKCS8PrivateKey(key)
	if err != nil {
		a.t.Fatal(err)
	}
	roots := x509.NewCertPool()
	roots.AddCert(a.certificate)
	return launch(a.t, &tls.Config{RootCAs: roots, ServerName: hosts[0]}, append(args,
		"--tls-cert-file", a.writePEM("CERTIFICATE", certificate.Raw), "--tls-key-file", a.writePEM("PRIVATE KEY", keyBytes),
		"--tls-ca-cert-file", a.File, "--tls-auth-clients", "no", "--tls-replication", "yes", "--tls-cluster", "yes"))
}

// sign makes a key and its certificate. The first, which is the authority's own, signs itself.
func (a *Authority) sign(template *x509.Certificate) (*x509.Certificate, *ecdsa.PrivateKey) {
	a.t.Helper()
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		a.t.Fatal(err)
	}
	template.NotBefore, template.NotAfter = time.Now().Add(-time.Hour), time.Now().Add(24*time.Hour)
	parent, parentKey := a.certificate, a.key
	if parent == nil {
		parent, parentKey = template, key
	}
	der, err := x509.CreateCertificate(rand.Reader, template, parent, key.Public(), parentKey)
	if err != nil {
		a.t.Fatal(err)
	}
	certificate, err := x509.ParseCertificate(der)
	if err != nil {
		a.t.Fatal(err)
	}
	return certificate, key
}

func (a *Authority) writePEM(kind string, der []byte) string {
	a.t.Helper()
	return writeFile(a.t, "tls.pem", pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
}
