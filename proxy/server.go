// Package proxy is browserpool's front door. It checks a request, holds it
// until the limiter grants it a turn, takes a private browser from the pool and
// passes CDP between the two. If the grant names another node, the browser is
// that node's, and the session is relayed to it in one hop.
//
// A caller in this process gets a session from [Server.Open], by the same way
// as a socket's client. Its browser and tokens are given back exactly once, for
// the first reason that it ends.
//
// This package is the face of the parts under internal, which [New] wires together.
package proxy

import (
	"context"
	"crypto/tls"
	"fmt"
	"log"
	"log/slog"
	"net"
	"net/http"
	"path/filepath"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"golang.org/x/sync/errgroup"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/seal"
	"github.com/browserpool/browserpool/internal/socket"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/browserbase"
	"github.com/browserpool/browserpool/proxy/internal/browserless"
	"github.com/browserpool/browserpool/proxy/internal/cache"
	"github.com/browserpool/browserpool/proxy/internal/cookies"
	"github.com/browserpool/browserpool/proxy/internal/dashboard"
	"github.com/browserpool/browserpool/proxy/internal/devtools"
	"github.com/browserpool/browserpool/proxy/internal/extensions"
	"github.com/browserpool/browserpool/proxy/internal/files"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/handoff"
	"github.com/browserpool/browserpool/proxy/internal/history"
	"github.com/browserpool/browserpool/proxy/internal/inspector"
	"github.com/browserpool/browserpool/proxy/internal/join"
	"github.com/browserpool/browserpool/proxy/internal/localhost"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/ops"
	"github.com/browserpool/browserpool/proxy/internal/parking"
	"github.com/browserpool/browserpool/proxy/internal/profiles"
	"github.com/browserpool/browserpool/proxy/internal/record"
	"github.com/browserpool/browserpool/proxy/internal/record/archive"
	"github.com/browserpool/browserpool/proxy/internal/relay"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/space"
	"github.com/browserpool/browserpool/proxy/internal/tenant"
	"github.com/browserpool/browserpool/proxy/internal/turns"
	"github.com/browserpool/browserpool/proxy/internal/web"
	"github.com/browserpool/browserpool/proxy/internal/webdriver"
)

const (
	headerTimeout   = 10 * time.Second
	httpIdleTimeout = 2 * time.Minute
	shutdownTimeout = 2 * time.Second
)

// Server serves CDP clients and operators over HTTP.
type Server struct {
	cfg      Config
	node     *node.Node
	history  *history.History
	handoffs *handoff.Handoffs
	files    *files.Files
	turns    *turns.Turns
}

// New returns a Server that admits clients by lim and hosts them in browsers,
// both of which the caller runs. The Server adds its metrics to reg, and serves
// all of reg at /metrics.
func New(cfg Config, lim *limiter.Limiter, browsers *pool.Pool, log *slog.Logger, reg *prometheus.Registry) *Server {
	n := &node.Node{
		Name: cfg.Node, HostFiles: cfg.HostFiles, Keys: seal.New(cfg.EncryptionKeys), Tenants: tenant.NewRoster(cfg.Tenants),
		Limiter: lim, Pool: browsers, Log: log, Metrics: reg, ParseOptions: ParseOptions,
	}
	n.Sessions = session.New(session.Config{
		Node: cfg.Node, QueueTimeout: cfg.QueueTimeout, NewPageTimeout: cfg.NewPageTimeout, IdleTimeout: cfg.IdleTimeout, MaxIdleTimeout: cfg.MaxIdleTimeout,
		SessionTimeout: cfg.SessionTimeout, MaxKeepAlive: cfg.MaxKeepAlive, DrainTimeout: cfg.DrainTimeout,
		MaxSessionMemory: cfg.MaxSessionMemory, MaxBuffered: cfg.MaxBuffered, DefaultMode: cfg.DefaultMode,
		AllowedChromeArgs: cfg.AllowedChromeArgs, Persona: cfg.Persona, Egress: cfg.Egress, HostFiles: cfg.HostFiles, TraceSession: cfg.TraceSession,
	}, session.QueueOf(lim), session.BrowsersOf(browsers), n.Tenants, log, reg)
	n.Web = web.New(web.Config{
		AllowedOrigins: cfg.AllowedOrigins, AllowedHosts: cfg.AllowedHosts, ExternalURL: cfg.ExternalURL,
		TrustedProxies: cfg.TrustedProxies, HasAdmin: cfg.Admin != nil, Refused: n.Sessions.NoteRefusal,
	}, n.Tenants, log)
	n.Fleet = fleet.New(cfg.Node, cfg.Lease, lim, n.Web, log)
	relay.Add(n, cfg.PingInterval)
	s := &Server{cfg: cfg, node: n, history: history.Add(n.Sessions)}

	// Features enter a session in this order.
	record.Add(n, record.Config{Default: cfg.Records.Default, Config: archive.Config{
		Dir: filepath.Join(cfg.DataDir, "records"), Redis: cfg.Redis, RedisPrefix: cfg.RedisPrefix, Lease: cfg.Lease,
		Bucket: cfg.Records.Bucket, TTL: cfg.Records.TTL, Bytes: cfg.Records.Bytes, RedisBytes: cfg.Records.RedisBytes,
	}})
	s.handoffs = handoff.Add(n)
	s.turns = turns.Add(n, cfg.MaxKeepAlive > 0)
	space.Add(n, cfg.Redis == nil)
	profiles.Add(n, s.handoffs, cfg.DataDir, cfg.Redis, cfg.RedisPrefix)
	extensions.Add(n, cfg.PingInterval)
	localhost.Add(n, cfg.ClientLocalhost)
	cache.Add(n, cfg.CacheBytes)
	s.files = files.Add(n, cfg.Files.Quota)
	jars := cookies.Add(n, cfg.DataDir, cfg.Redis, cfg.RedisPrefix)
	parking.Add(n, cfg.DataDir, cfg.Redis, cfg.RedisPrefix)

	door := devtools.Add(n, cfg.EarlyAccept, cfg.PingInterval)
	inspector.Add(n, join.Add(n, door))
	browserless.Add(n, door, s.history)
	browserbase.Add(n, door, jars)
	webdriver.Add(n, door, s.files, cfg.Chromedriver, cfg.PingInterval)
	operators := ops.Add(n, cfg.Admin != nil, s.handoffs.Until)
	dashboard.Add(n, operators, s.history)
	return s
}

// Run serves on listener until ctx ends or a listener fails. Then it ends
// every session and waits for their disposal. The limiter and the pool must
// outlive it.
func (s *Server) Run(ctx context.Context, listener net.Listener) error {
	n := s.node
	// There is no WriteTimeout: it would run while a handshake is held.
	server := &http.Server{
		Handler:           contain.Handler(n.Log, n.Web.ServeHTTP),
		ReadHeaderTimeout: headerTimeout,
		IdleTimeout:       httpIdleTimeout,
		MaxHeaderBytes:    web.MaxHeaderBytes,
		ConnState:         s.watchPeer,
		ErrorLog:          log.New(httpLog{n.Log}, "", 0),
		BaseContext:       web.BaseContext,
	}
	listeners := []net.Listener{n.Fleet.Secure(listener, s.cfg.TLS)}
	if s.cfg.Admin != nil {
		listeners = append(listeners, s.secureAdmin(s.cfg.Admin))
	}
	group, serving := errgroup.WithContext(ctx)
	n.Work.Go(func() { s.history.Run(serving) })
	for _, listener := range listeners {
		group.Go(func() error {
			stop := context.AfterFunc(serving, func() { listener.Close() })
			defer stop()
			return fmt.Errorf("accept connections on %s: %w", listener.Addr(), server.Serve(listener))
		})
	}
	err := group.Wait()

	n.Sessions.Shutdown()
	grace, cancel := context.WithTimeout(context.WithoutCancel(ctx), shutdownTimeout)
	defer cancel()
	if server.Shutdown(grace) != nil {
		server.Close()
	}
	n.Work.Wait()
	n.Fleet.Close()
	if ctx.Err() != nil {
		return nil
	}
	return err
}

// secureAdmin keeps access tokens off the network as the public address does, and spares local tools the certificate.
func (s *Server) secureAdmin(listener net.Listener) net.Listener {
	if address, ok := listener.Addr().(*net.TCPAddr); !ok || !address.IP.IsLoopback() {
		listener = s.node.Fleet.Secure(listener, s.cfg.TLS)
	}
	return web.AdminListener{Listener: listener}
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
		s.node.Log.Debug("cannot watch a peer", "error", err)
	}
}

// httpLog takes net/http's remarks. A failed handshake is only a debug record,
// because every port scan and TCP health check causes one.
type httpLog struct{ log *slog.Logger }

func (l httpLog) Write(line []byte) (int, error) {
	text := strings.TrimSpace(string(line))
	if detail, ok := strings.CutPrefix(text, "http: TLS handshake error "); ok {
		l.log.Debug("TLS handshake failed", "detail", detail)
	} else {
		l.log.Warn(text)
	}
	return len(line), nil
}

// Drain fails readiness and turns away new clients. It blocks until the sessions
// that run on or through this node have ended or had [Config.DrainTimeout], or ctx ends.
//
// Waiters keep their places for a short while if another node could host them,
// and are then turned away. One that is served meanwhile also gets the whole
// timeout. Drain cannot be undone.
func (s *Server) Drain(ctx context.Context) { s.node.Sessions.Drain(ctx) }
