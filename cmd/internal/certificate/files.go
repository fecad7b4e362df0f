// Package certificate supplies a server's TLS certificate and keeps it fresh: from an
// operator's files, or from an ACME authority. A renewal changes only later handshakes,
// and one that fails leaves the old certificate in use.
package certificate

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/browserpool/browserpool/internal/wait"
)

const filePoll = 2 * time.Second

// Files serves a certificate that another program renews.
type Files struct {
	certFile, keyFile string
	log               *slog.Logger
	current           atomic.Pointer[tls.Certificate]
}

// OpenFiles reads a PEM chain and its key, which may be in one file.
func OpenFiles(certFile, keyFile string, log *slog.Logger) (*Files, error) {
	f := &Files{certFile: certFile, keyFile: keyFile, log: log}
	return f, f.load()
}

// TLSConfig returns a configuration that always presents the newest certificate.
func (f *Files) TLSConfig() *tls.Config {
	return &tls.Config{GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return f.current.Load(), nil }}
}

// Expiry is when the certificate in use ends.
func (f *Files) Expiry() time.Time { return f.current.Load().Leaf.NotAfter }

// Run picks up renewals until ctx ends. It compares contents, so it follows
// a swapped symbolic link as well as a rewritten file.
func (f *Files) Run(ctx context.Context) error {
	var reported string
	for wait.Sleep(ctx, filePoll) == nil {
		switch err := f.load(); {
		case err == nil:
			reported = ""
		case err.Error() != reported:
			reported = err.Error()
			f.log.Warn("certificate not reloaded; the old one stays", "error", reported)
		}
	}
	return nil
}

func (f *Files) load() error {
	chain, certErr := readPEM(f.certFile)
	key, keyErr := readPEM(f.keyFile)
	if err := errors.Join(certErr, keyErr); err != nil {
		return fmt.Errorf("%w; --tls-cert and --tls-key must be files that this user can read", err)
	}
	pair, err := tls.X509KeyPair(chain, key)
	if err != nil {
		return fmt.Errorf("%s and %s are not a certificate and its key (%w); --tls-cert takes a PEM chain, the server's own certificate first, and --tls-key a PEM key with no passphrase",
			f.certFile, f.keyFile, err)
	}
	if old := f.current.Load(); old != nil && slices.EqualFunc(old.Certificate, pair.Certificate, bytes.Equal) {
		return nil
	}
	f.current.Store(&pair)
	f.log.Info("certificate loaded", "file", f.certFile, "names", pair.Leaf.DNSNames, "expires", pair.Leaf.NotAfter)
	if time.Now().After(pair.Leaf.NotAfter) {
		f.log.Warn("the certificate has expired, and clients will refuse it; renew it", "file", f.certFile)
	}
	return nil
}

func readRoots(file string) (*x509.CertPool, error) {
	text, err := readPEM(file)
	if err != nil {
		return nil, err
	}
	roots := x509.NewCertPool()
	if !roots.AppendCertsFromPEM(text) {
		return nil, fmt.Errorf("%s holds no PEM certificate", file)
	}
	return roots, nil
}

// readPEM drops byte order marks, each of which would hide the block after it.
// A chain that was joined from several files can have several.
func readPEM(file string) ([]byte, error) {
	text, err := os.ReadFile(file)
	return bytes.ReplaceAll(text, []byte("\ufeff"), nil), err
}
