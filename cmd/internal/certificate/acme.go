package certificate

import (
	"context"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/caddyserver/certmagic"
	"github.com/mholt/acmez/v3"
	"github.com/redis/go-redis/v9"
	"go.uber.org/zap"

	"github.com/browserpool/browserpool/internal/wait"
)

const (
	// formatVersion is in the name of the folder and of the Redis keys, so releases that differ never read each other's.
	formatVersion = "v1"

	storageCheck     = time.Minute
	challengeTimeout = 10 * time.Second
	maxHeaderBytes   = 16 << 10
)

// ACMEConfig says what to order, from whom, and where to keep it.
type ACMEConfig struct {
	Domains   []string // in lower-case ASCII; the first is for clients that name none of them
	Directory string   // the authority's URL
	RootsFile string   // what to trust at Directory, in place of the system's authorities
	Email     string

	// TLSAddress is where the caller listens with [ACME.TLSConfig], which answers the TLS-ALPN challenge.
	TLSAddress *net.TCPAddr
	// HTTPListener, if set, answers the HTTP challenge, which is then used instead.
	HTTPListener net.Listener

	// Certificates and keys are kept in Redis under RedisPrefix, or with no Redis in DataDir.
	Redis       redis.UniversalClient
	RedisPrefix string
	DataDir     string
}

// ACME gets and renews a certificate for each domain. Of the nodes that share
// its storage, one orders and any can answer the challenge.
type ACME struct {
	cfg     ACMEConfig
	log     *slog.Logger
	cache   *certmagic.Cache
	magic   *certmagic.Config
	issuer  *certmagic.ACMEIssuer
	standIn *tls.Certificate
}

// CheckAuthority checks an authority's URL and reads the roots to trust there, which are nil
// for the system's. It does not call the authority.
func CheckAuthority(directory, rootsFile string) (*x509.CertPool, error) {
	// certmagic would take an empty URL for Let's Encrypt's.
	if u, err := url.Parse(directory); err != nil || u.Scheme != "https" || u.Host == "" {
		return nil, fmt.Errorf("--acme-directory must be an https URL, such as %s", certmagic.LetsEncryptStagingCA)
	}
	if rootsFile == "" {
		return nil, nil
	}
	roots, err := readRoots(rootsFile)
	if err != nil {
		return nil, fmt.Errorf("%w; --acme-ca-file takes the authority's root certificate", err)
	}
	return roots, nil
}

// NewACME checks cfg and orders nothing yet. The caller must call Run.
func NewACME(cfg ACMEConfig, log *slog.Logger) (*ACME, error) {
	roots, err := CheckAuthority(cfg.Directory, cfg.RootsFile)
	if err != nil {
		return nil, err
	}
	logger := zap.New(slogCore{log.With("component", "acme").Handler()})
	issuer := certmagic.ACMEIssuer{CA: cfg.Directory, Email: cfg.Email, Agreed: true, TrustedRoots: roots, Logger: logger}
	// certmagic listens for a challenge itself, unless it finds the address taken. So it is given one of ours.
	if cfg.HTTPListener != nil {
		issuer.DisableTLSALPNChallenge = true
		issuer.ListenHost, issuer.AltHTTPPort = hostAndPort(cfg.HTTPListener.Addr().(*net.TCPAddr))
	} else {
		issuer.DisableHTTPChallenge = true
		issuer.ListenHost, issuer.AltTLSALPNPort = hostAndPort(cfg.TLSAddress)
	}
	storage, err := cfg.storage(log)
	if err != nil {
		return nil, err
	}
	a := &ACME{cfg: cfg, log: log}
	if a.standIn, err = newStandIn(); err != nil {
		return nil, fmt.Errorf("make a stand-in certificate: %w", err)
	}
	a.cache = certmagic.NewCache(certmagic.CacheOptions{
		GetConfigForCert: func(certmagic.Certificate) (*certmagic.Config, error) { return a.magic, nil },
		Logger:           logger,
	})
	a.magic = certmagic.New(a.cache, certmagic.Config{
		DefaultServerName:  cfg.Domains[0],
		FallbackServerName: cfg.Domains[0],
		OCSP:               certmagic.OCSPConfig{DisableStapling: true},
		Storage:            storage,
		Logger:             logger,
	})
	a.issuer = certmagic.NewACMEIssuer(a.magic, issuer)
	a.magic.Issuers = []certmagic.Issuer{a.issuer}
	return a, nil
}

func hostAndPort(address *net.TCPAddr) (string, int) {
	if address.IP.IsUnspecified() {
		return "", address.Port
	}
	return address.IP.String(), address.Port
}

func (c ACMEConfig) storage(log *slog.Logger) (certmagic.Storage, error) {
	if c.Redis != nil {
		return newRedisStorage(c.Redis, c.RedisPrefix, log), nil
	}
	folder := filepath.Join(c.DataDir, "certificates", formatVersion)
	if err := os.MkdirAll(folder, 0o700); err != nil {
		return nil, fmt.Errorf("cannot keep certificates in %s (%w); set --data-dir to a folder that this user can write", c.DataDir, err)
	}
	return &certmagic.FileStorage{Path: folder}, nil
}

// newStandIn makes a certificate that no client accepts. A load balancer's check does, and
// without that the balancer would never pass on the challenge for the first real one.
func newStandIn() (*tls.Certificate, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject:   pkix.Name{CommonName: "browserpool has no certificate yet"},
		NotBefore: time.Now(),
		NotAfter:  time.Now().AddDate(1, 0, 0),
	}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key}, err
}

// TLSConfig returns a configuration that presents the domains' certificates and answers the TLS-ALPN challenge.
func (a *ACME) TLSConfig() *tls.Config {
	config := a.magic.TLSConfig()
	config.GetCertificate = func(hello *tls.ClientHelloInfo) (*tls.Certificate, error) {
		certificate, err := a.magic.GetCertificate(hello)
		if err != nil && !slices.Contains(hello.SupportedProtos, acmez.ACMETLS1Protocol) {
			return a.standIn, nil
		}
		return certificate, err
	}
	return config
}

// Expiry is when the first of the domains' certificates ends. It is the zero time while one is missing.
func (a *ACME) Expiry() time.Time {
	var ends []time.Time
	for _, domain := range a.cfg.Domains {
		var last time.Time
		for _, certificate := range a.cache.AllMatchingCertificates(domain) {
			if certificate.Leaf.NotAfter.After(last) {
				last = certificate.Leaf.NotAfter
			}
		}
		ends = append(ends, last)
	}
	return slices.MinFunc(ends, time.Time.Compare)
}

// Run orders and renews until ctx ends or the HTTP listener fails. A failed order is logged and tried again.
func (a *ACME) Run(ctx context.Context) error {
	defer certmagic.CleanUpOwnLocks(context.WithoutCancel(ctx), a.magic.Logger)
	defer a.cache.Stop()
	var keepers sync.WaitGroup
	defer keepers.Wait()
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	for _, domain := range a.cfg.Domains {
		keepers.Go(func() { a.keep(ctx, domain) })
	}
	if a.cfg.HTTPListener == nil {
		<-ctx.Done()
		return nil
	}
	return a.serveChallenges(ctx)
}

// keep orders a certificate whenever storage has none. certmagic renews it, but on its own
// gives up for good if storage is away at the start, and cannot renew what storage has lost.
func (a *ACME) keep(ctx context.Context, domain string) {
	for {
		// In spite of its name this blocks, through all its retries.
		err := a.magic.ObtainCertAsync(ctx, domain)
		if err == nil {
			err = a.magic.ManageAsync(ctx, []string{domain})
		}
		if err != nil && ctx.Err() == nil {
			a.log.Error("cannot get or find a certificate; trying again in a minute", "domain", domain, "error", err.Error())
		}
		if wait.Sleep(ctx, storageCheck) != nil {
			return
		}
	}
}

// serveChallenges redirects nothing: a client that works over plain HTTP would go on sending its access token there.
func (a *ACME) serveChallenges(ctx context.Context) error {
	server := &http.Server{
		Handler: a.issuer.HTTPChallengeHandler(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			http.Error(w, "this address answers only ACME challenges; connect with wss:// or https://", http.StatusNotFound)
		})),
		ReadTimeout:    challengeTimeout,
		WriteTimeout:   challengeTimeout,
		MaxHeaderBytes: maxHeaderBytes,
		ErrorLog:       slog.NewLogLogger(a.log.Handler(), slog.LevelWarn),
	}
	stop := context.AfterFunc(ctx, func() { server.Close() })
	defer stop()
	if err := server.Serve(a.cfg.HTTPListener); !errors.Is(err, http.ErrServerClosed) {
		return fmt.Errorf("accept ACME challenges on %s: %w", a.cfg.HTTPListener.Addr(), err)
	}
	return nil
}
