// Package proxy is browserpool's front door. It checks a request, holds it
// until the limiter grants it a turn, takes a private browser from the pool and
// passes CDP between the two. If the grant names another node, the browser is
// that node's, and the session is relayed to it in one hop.
//
// Every session, whether its client is a socket or a caller in this process,
// and wherever its browser is, comes from [Server.Open]. Its browser and tokens
// are given back exactly once, for the first reason that it ends.
package proxy

import (
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
	"golang.org/x/sync/errgroup"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/socket"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/buffered"
)

const (
	headerTimeout   = 10 * time.Second
	maxHeaderBytes  = 64 << 10
	httpIdleTimeout = 2 * time.Minute
	shutdownTimeout = 2 * time.Second

	// Waiters keep their places for this share of a drain, and this long at most.
	handoverShare = 4
	maxHandover   = 10 * time.Second
	drainPoll     = 250 * time.Millisecond
)

// Config holds a Server's settings. A zero duration turns its feature off.
type Config struct {
	// Node is this node's name in the limiter.
	Node string
	// Lease is the limiter's. A node that is silent for that long, and 5 s at least, is taken for lost.
	Lease time.Duration

	// TLS, if set, secures the listener. The node's address in the limiter must then be https.
	TLS *tls.Config
	// Admin, if set, serves the operators' routes and pprof, and the main listener does not. [Server.Run] closes it.
	Admin net.Listener

	// Tenants may use the server. With none, no access token is asked for.
	Tenants []Tenant
	// AllowedOrigins are the web origins, besides the server's own, whose pages may call it.
	AllowedOrigins []string
	// AllowedHosts are the names, besides localhost, that a server with no tenants answers to.
	AllowedHosts []string
	// ExternalURL is the address at which clients reach the server, if that is fixed.
	ExternalURL *url.URL
	// TrustedProxies are the peers whose forwarded headers are believed.
	TrustedProxies []netip.Prefix

	QueueTimeout    time.Duration // the longest wait for a grant
	EarlyAccept     time.Duration // the longest that a handshake that may be chromedp's is held
	NewPageTimeout  time.Duration // the longest wait for a further page token
	IdleTimeout     time.Duration // the longest that a session may be idle
	SessionTimeout  time.Duration // the longest that a session may last
	PingInterval    time.Duration // the longest that a socket is left silent
	DeadPeerTimeout time.Duration // the longest that a peer may acknowledge nothing
	MaxKeepAlive    time.Duration // the longest that a session is kept for its client's return
	DrainTimeout    time.Duration // the longest that a session may go on in a drain

	// MaxSessionMemory is the most bytes that a session may take before it is ended. Zero means no limit.
	MaxSessionMemory int64

	// MaxBuffered is the most bytes that may wait for all clients and live views together. Zero means no limit.
	MaxBuffered int64

	// DefaultMode is for sessions that ask for none. Empty means shared.
	DefaultMode cdp.Mode
	// AllowedChromeArgs are the launch flags that a dedicated session may ask for:
	// "--name" allows any value, and "--name=value" that one.
	AllowedChromeArgs []string
	// Persona fills in what a session's own leaves empty.
	Persona Persona
	// Egress is where pages may connect, unless their tenant has a policy of its own.
	Egress pool.Egress

	// HostFiles lets sessions use file: URLs and the host's paths.
	HostFiles bool
	// Files limits sessions' own folders.
	Files FileConfig
	// ClientLocalhost lets sessions ask for [Options.Localhost].
	ClientLocalhost bool

	// DataDir holds what lasts on this node.
	DataDir string
	// Redis, if set, holds what the fleet shares, under keys that begin with {RedisPrefix}.
	Redis       redis.UniversalClient
	RedisPrefix string

	// TraceSession names the session whose messages are logged, at debug level.
	TraceSession string
}

// Server serves CDP clients and operators over HTTP.
type Server struct {
	cfg      Config
	limiter  *limiter.Limiter
	pool     *pool.Pool
	log      *slog.Logger
	metrics  *metrics
	access   *access
	address  address
	routes   *http.ServeMux
	sessions *registry
	pages    placeholders
	history  history
	buffered *buffered.Budget
	load     pool.Load
	profiles profiles
	jars     jars
	registry prometheus.Registerer
	drain    operatorDrain
	resident residents
	clients  sync.WaitGroup // net/http does not wait for hijacked connections

	peers        *http.Transport
	fleetVersion atomic.Pointer[cdp.Version] // the last that a gateway heard
	lastGrant    atomic.Pointer[time.Time]
	aside        atomic.Bool     // see standAside
	turnAway     context.Context // ends when a drain gives up on the waiters
	turnAwayNow  context.CancelFunc
}

// New returns a Server that admits clients by lim and hosts them in browsers,
// both of which the caller runs. The Server adds its metrics to reg, and serves
// all of reg at /metrics.
func New(cfg Config, lim *limiter.Limiter, browsers *pool.Pool, log *slog.Logger, reg *prometheus.Registry) *Server {
	s := &Server{
		cfg:      cfg,
		limiter:  lim,
		pool:     browsers,
		log:      log,
		metrics:  newMetrics(reg),
		access:   newAccess(cfg),
		address:  address{external: cfg.ExternalURL, trusted: cfg.TrustedProxies},
		routes:   http.NewServeMux(),
		sessions: newRegistry(),
		registry: reg,
		buffered: buffered.New(cfg.MaxBuffered),
	}
	s.peers = s.newPeerTransport()
	s.peers.DialTLSContext = s.dialPeerTLS
	s.turnAway, s.turnAwayNow = context.WithCancel(context.Background())
	s.metrics.addTenants(s.access.roster.Load())
	reg.MustRegister(tenantGauges{s})
	s.addContainmentMetrics(reg)
	s.addRoutes(reg)
	return s
}

// Run serves on listener until ctx ends or a listener fails. Then it ends
// every session and waits for their disposal. The limiter and the pool must
// outlive it.
func (s *Server) Run(ctx context.Context, listener net.Listener) error {
	defer s.keepHistory()()
	// There is no WriteTimeout: it would run while a handshake is held.
	server := &http.Server{
		Handler:           contain.Handler(s.log, s.route),
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       httpIdleTimeout,
		MaxHeaderBytes:    maxHeaderBytes,
		ConnState:         s.watchPeer,
		ErrorLog:          log.New(httpLog{s.log}, "", 0),
		BaseContext:       markAdmin,
	}
	listeners := []net.Listener{s.secure(listener)}
	if s.cfg.Admin != nil {
		listeners = append(listeners, s.secureAdmin(s.cfg.Admin))
	}
	group, serving := errgroup.WithContext(ctx)
	for _, listener := range listeners {
		group.Go(func() error {
			stop := context.AfterFunc(serving, func() { listener.Close() })
			defer stop()
			return fmt.Errorf("accept connections on %s: %w", listener.Addr(), server.Serve(listener))
		})
	}
	err := group.Wait()

	empty := s.sessions.close()
	s.sessions.end(fault.EndShutdown, func(terms) bool { return true })
	<-empty
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if server.Shutdown(grace) != nil {
		server.Close()
	}
	s.clients.Wait()
	s.peers.CloseIdleConnections()
	if ctx.Err() != nil {
		return nil
	}
	return err
}

func (s *Server) watchPeer(conn net.Conn, state http.ConnState) {
	if secured, ok := conn.(*tls.Conn); ok {
		conn = secured.NetConn()
	}
	tcp, ok := conn.(*net.TCPConn)
	if !ok || state != http.StateNew || s.cfg.DeadPeerTimeout == 0 {
		return
	}
	if err := socket.WatchPeer(tcp, s.cfg.DeadPeerTimeout); err != nil {
		s.log.Debug("cannot watch a peer", "error", err)
	}
}

// Drain fails readiness and turns away new clients. It blocks until the sessions
// that run on or through this node have ended or had [Config.DrainTimeout], or ctx ends.
//
// Waiters keep their places for a short while if another node could host them,
// and are then turned away. One that is served meanwhile also gets the whole
// timeout. Drain cannot be undone.
func (s *Server) Drain(ctx context.Context) {
	began, timeout := time.Now(), s.cfg.DrainTimeout
	s.limiter.Pause("it is draining")
	empty := s.sessions.close()
	handover, cancel := context.WithTimeout(ctx, min(timeout/handoverShare, maxHandover))
	defer cancel()
	for handover.Err() == nil && len(s.sessions.waiters()) > 0 && s.limiter.OthersCanHost(handover) {
		select {
		case <-handover.Done():
		case <-time.After(drainPoll):
		}
	}
	s.turnAwayNow()

	if last := s.lastGrant.Load(); last != nil && last.After(began) {
		began = *last
	}
	var timeUp <-chan time.Time
	if timeout > 0 {
		timeUp = time.After(timeout - time.Since(began))
	}
	select {
	case <-empty:
	case <-timeUp:
	case <-ctx.Done():
	}
}
