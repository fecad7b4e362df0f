package fleet

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"fmt"
	"net"
	"net/url"
	"slices"
	"time"
)

// fleetProtocol is offered in a TLS handshake, and never chosen, to ask for the fleet's certificate.
//
// Nodes reach each other at addresses that the public certificate does not name, and perhaps
// before there is one. So a node shows its peers a key that is derived from the fleet's
// secret, which proves that it has the secret before it is sent any.
const fleetProtocol = "browserpool-fleet/1"

// Secure returns listener with TLS, unless public is nil. HTTP/2 is not offered, since a websocket takes over its connection.
func (f *Fleet) Secure(listener net.Listener, public *tls.Config) net.Listener {
	if public == nil {
		return listener
	}
	config := public.Clone()
	config.NextProtos = append([]string{"http/1.1"}, config.NextProtos...)
	config.GetConfigForClient = func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
		if !slices.Contains(hello.SupportedProtos, fleetProtocol) {
			return nil, nil
		}
		certificate, err := fleetCertificate(f.limiter.Secret())
		return &tls.Config{Certificates: []tls.Certificate{certificate}, MinVersion: tls.VersionTLS13}, err
	}
	return tls.NewListener(listener, config)
}

func fleetKey(secret string) ed25519.PrivateKey {
	seed := sha256.Sum256([]byte(fleetProtocol + " " + secret))
	return ed25519.NewKeyFromSeed(seed[:])
}

// fleetCertificate only carries the key: peers look at nothing else in it.
func fleetCertificate(secret string) (tls.Certificate, error) {
	key := fleetKey(secret)
	template := &x509.Certificate{Subject: pkix.Name{CommonName: "browserpool node"}, NotBefore: time.Now(), NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// peerTLS is for calling the node at a URL. It accepts the fleet's key, or else, for a proxy
// in front of that node, a certificate for the URL's host that the system trusts.
func peerTLS(address, secret string) *tls.Config {
	var host string
	if u, err := url.Parse(address); err == nil {
		host = u.Hostname()
	}
	return &tls.Config{
		ServerName:         host,
		NextProtos:         []string{fleetProtocol, "http/1.1"},
		InsecureSkipVerify: true, // VerifyConnection does it
		VerifyConnection: func(state tls.ConnectionState) error {
			leaf := state.PeerCertificates[0]
			if fleetKey(secret).Public().(ed25519.PublicKey).Equal(leaf.PublicKey) {
				return nil
			}
			options := x509.VerifyOptions{Intermediates: x509.NewCertPool()}
			for _, certificate := range state.PeerCertificates[1:] {
				options.Intermediates.AddCert(certificate)
			}
			err := leaf.VerifyHostname(host)
			if err == nil {
				_, err = leaf.Verify(options)
			}
			if err != nil {
				return fmt.Errorf("it is neither a node of this fleet nor a trusted proxy (%w); check its --advertise", err)
			}
			return nil
		},
	}
}

func (f *Fleet) dialTLS(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := tls.Dialer{NetDialer: &net.Dialer{Timeout: f.Silence}, Config: peerTLS("https://"+address, f.limiter.Secret())}
	return dialer.DialContext(ctx, network, address)
}
