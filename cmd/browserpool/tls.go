//go:build unix

package main

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/mail"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"golang.org/x/net/idna"

	"github.com/browserpool/browserpool/cmd/internal/certificate"
	"github.com/browserpool/browserpool/proxy"
)

type tlsFlags struct {
	Domain         []string `placeholder:"NAME" help:"Serve TLS with a certificate for this name, ordered and renewed by ACME. This accepts the authority's terms."`
	ACMEEmail      string   `name:"acme-email" placeholder:"ADDRESS" help:"Contact address for the authority."`
	ACMEDirectory  string   `name:"acme-directory" default:"https://acme-v02.api.letsencrypt.org/directory" help:"URL of the ACME authority."`
	ACMECAFile     string   `name:"acme-ca-file" placeholder:"FILE" help:"PEM roots to trust at --acme-directory, for a private authority."`
	ACMEHTTPListen string   `name:"acme-http-listen" placeholder:"HOST:PORT" help:"Answer the HTTP challenge here, where port 80 leads. Default: the TLS-ALPN challenge on --listen, where port 443 must lead."`
	TLSCert        string   `name:"tls-cert" placeholder:"FILE" help:"Serve TLS with this PEM chain. A renewal is picked up."`
	TLSKey         string   `name:"tls-key" placeholder:"FILE" help:"PEM key of --tls-cert."`
}

// A certificateSource keeps a certificate fresh while it runs.
type certificateSource interface {
	TLSConfig() *tls.Config
	Expiry() time.Time
	Run(context.Context) error
}

func (c *tlsFlags) servesTLS() bool { return len(c.Domain) > 0 || c.TLSCert != "" }

func (c *tlsFlags) configure(cfg *proxy.Config) error {
	switch {
	case (c.TLSCert == "") != (c.TLSKey == ""):
		return errors.New("--tls-cert and --tls-key go together; give both, with the same file if it holds both")
	case c.TLSCert != "" && len(c.Domain) > 0:
		return errors.New("--domain orders a certificate and --tls-cert brings one; remove one or the other")
	case len(c.Domain) == 0 && c.ACMEEmail+c.ACMECAFile+c.ACMEHTTPListen != "":
		return errors.New("the --acme flags do nothing without --domain; add it, or remove them")
	}
	if address, err := mail.ParseAddress(c.ACMEEmail); c.ACMEEmail != "" && (err != nil || address.Address != c.ACMEEmail) {
		return fmt.Errorf("--acme-email %q is not a plain address; write it like ops@example.com", c.ACMEEmail)
	}
	domains, err := c.domains()
	cfg.AllowedHosts = slices.Concat(cfg.AllowedHosts, domains)
	return err
}

// domains returns the names as a TLS client sends them.
func (c *tlsFlags) domains() ([]string, error) {
	profile := idna.New(idna.MapForLookup(), idna.VerifyDNSLength(true))
	var domains []string
	for _, text := range c.Domain {
		name, err := profile.ToASCII(strings.TrimSuffix(strings.TrimSpace(text), "."))
		if err != nil || net.ParseIP(name) != nil {
			return nil, fmt.Errorf("--domain %q is not a host name; write it like pool.example.com, and use --tls-cert for a wildcard or an IP address", text)
		}
		if !slices.Contains(domains, name) {
			domains = append(domains, name)
		}
	}
	return domains, nil
}

// certificates returns nil if TLS is off.
func (c *serveCommand) certificates(on *listeners, store redis.UniversalClient, log *slog.Logger) (certificateSource, error) {
	if c.TLSCert != "" {
		return certificate.OpenFiles(c.TLSCert, c.TLSKey, log)
	}
	domains, err := c.domains()
	if len(domains) == 0 {
		return nil, err
	}
	cfg := certificate.ACMEConfig{
		Domains: domains, Directory: c.ACMEDirectory, RootsFile: c.ACMECAFile, Email: c.ACMEEmail,
		TLSAddress: on.public.Addr().(*net.TCPAddr), HTTPListener: on.challenges,
		Redis: store, RedisPrefix: c.RedisPrefix,
	}
	if store == nil {
		if cfg.DataDir, err = c.dataDir(); err != nil {
			return nil, err
		}
	}
	if on.challenges == nil && cfg.TLSAddress.Port != 443 {
		log.Warn("the authority will call port 443; forward that to --listen, or use --listen=:443 or --acme-http-listen=:80", "listen", cfg.TLSAddress.String())
	}
	return certificate.NewACME(cfg, log)
}

func expiryGauge(source certificateSource) prometheus.Collector {
	return prometheus.NewGaugeFunc(prometheus.GaugeOpts{
		Name: "browserpool_certificate_expiry_timestamp_seconds",
		Help: "When the first of this node's TLS certificates ends, or 0 while one is missing.",
	}, func() float64 { return float64(max(source.Expiry().Unix(), 0)) })
}

// peerAddress is the URL that this node advertises, with the scheme that it speaks.
func (c *serveCommand) peerAddress(listener net.Listener) (string, error) {
	address, err := c.advertised(listener.Addr().(*net.TCPAddr))
	if err != nil || !c.servesTLS() {
		return address, err
	}
	return strings.Replace(address, "http://", "https://", 1), c.checkAdvertisedScheme()
}

func (c *serveCommand) checkAdvertisedScheme() error {
	if scheme, _, ok := strings.Cut(word(c.Advertise), "://"); ok && c.servesTLS() && scheme != "https" && scheme != "wss" {
		return errors.New("--advertise is a plain address, but this node speaks only TLS; leave out the scheme")
	}
	return nil
}

// checkTLS reads the files that certificates would, and orders nothing.
func (c *serveCommand) checkTLS() (err error) {
	if c.TLSCert != "" {
		_, err = certificate.OpenFiles(c.TLSCert, c.TLSKey, slog.New(slog.DiscardHandler))
	} else if len(c.Domain) > 0 {
		_, err = certificate.CheckAuthority(c.ACMEDirectory, c.ACMECAFile)
	}
	return cmp.Or(err, c.checkAdvertisedScheme())
}
