package egress

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"net/http"
	"net/http/httputil"
	"net/netip"
	"net/url"
	"slices"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/browserpool/browserpool/internal/contain"
)

// docs/egress.md states these.
const (
	maxConnections = 512
	maxHeaderBytes = 1 << 20
	headerTimeout  = 30 * time.Second
	maxIdle        = 64
	idleTimeout    = 90 * time.Second
	maxFailures    = 256
)

// A Server is one session's forward proxy.
type Server struct {
	dialer    Dialer
	log       *slog.Logger
	address   netip.AddrPort
	server    *http.Server
	transport *http.Transport
	relay     *httputil.ReverseProxy
	ctx       context.Context // ends with Close
	cancel    context.CancelFunc
	work      sync.WaitGroup // Serve, and each connection until it is closed or its tunnel ends

	mu       sync.Mutex
	failures []failure // oldest first, one for each address
	logged   int
}

type failure struct {
	address string
	err     error
}

// Listen starts a forward proxy on loopback. The caller must Close it.
func Listen(dialer Dialer, log *slog.Logger) (*Server, error) {
	listener, address, err := listen()
	if err != nil {
		return nil, fmt.Errorf("start the session's forward proxy: %w", err)
	}
	listeners.Store(address, nil)
	dialer.reached = new(reached)
	s := &Server{dialer: dialer, log: log, address: address, transport: newTransport(dialer, log)}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	errorLog := slog.NewLogLogger(log.Handler(), slog.LevelDebug)
	s.relay = &httputil.ReverseProxy{
		Rewrite: keepRequest, Transport: s.transport, FlushInterval: -1,
		ModifyResponse: s.checkResponse, ErrorHandler: s.fail, ErrorLog: errorLog,
	}
	s.server = &http.Server{
		Handler: contain.Handler(log, s.handle), ErrorLog: errorLog,
		MaxHeaderBytes: maxHeaderBytes, ReadHeaderTimeout: headerTimeout, IdleTimeout: idleTimeout,
		BaseContext: func(net.Listener) context.Context { return s.ctx },
		ConnState: func(_ net.Conn, state http.ConnState) {
			switch state {
			case http.StateNew:
				s.work.Add(1)
			case http.StateClosed, http.StateHijacked:
				s.work.Done()
			}
		},
	}
	s.work.Go(func() { _ = s.server.Serve(netutil.LimitListener(listener, maxConnections)) })
	return s, nil
}

// newTransport carries plain HTTP.
func newTransport(d Dialer, log *slog.Logger) *http.Transport {
	transport := &http.Transport{
		DialContext: d.DialContext, DisableCompression: true, MaxResponseHeaderBytes: maxHeaderBytes,
		MaxIdleConns: maxIdle, MaxIdleConnsPerHost: maxIdle, IdleConnTimeout: idleTimeout,
	}
	// Many proxies tunnel only to port 443, so they get plain HTTP as requests. But
	// a request has the upstream resolve the name, which a policy can't allow.
	if d.upstreamSpeaksHTTP() && !d.Policy.Restricts() {
		// The upstream goes by a name that no site has, since its address may be one that Local takes.
		upstream := &url.URL{Scheme: "http", User: d.Upstream.User, Host: "upstream.invalid:80"}
		transport.Proxy = func(r *http.Request) (*url.URL, error) {
			if _, local := d.Local.takes(addressOf(r.URL)); local {
				return nil, nil
			}
			return upstream, nil
		}
		transport.DialContext = func(ctx context.Context, network, address string) (net.Conn, error) {
			if address == upstream.Host {
				return d.dialUpstream(ctx)
			}
			return d.DialContext(ctx, network, address)
		}
	}
	// The transport dials on a goroutine of its own.
	dial := transport.DialContext
	transport.DialContext = func(ctx context.Context, network, address string) (conn net.Conn, err error) {
		err = contain.Run(log, func() (err error) {
			conn, err = dial(ctx, network, address)
			return err
		})
		return conn, err
	}
	return transport
}

// URL is the proxy's address, as Chrome takes it. It is a secret.
func (s *Server) URL() string { return "http://" + s.address.String() }

func (s *Server) handle(w http.ResponseWriter, r *http.Request) {
	s.work.Add(1)
	defer s.work.Done()
	switch {
	case r.Method == http.MethodConnect: // HTTPS, ws and wss
		s.tunnel(w, r)
	case r.URL.Scheme == "http" && r.URL.Host != "":
		// Otherwise net/http would invent these where the site sent none.
		w.Header()["Content-Type"], w.Header()["Date"] = nil, nil
		s.relay.ServeHTTP(w, r)
	default:
		http.Error(w, "this is a forward proxy: send CONNECT, or a request for an absolute http URL", http.StatusBadRequest)
	}
}

func (s *Server) tunnel(w http.ResponseWriter, r *http.Request) {
	site, err := s.dialer.DialContext(r.Context(), "tcp", r.URL.Host)
	if err != nil {
		s.fail(w, r, err)
		return
	}
	defer site.Close()
	s.note(r.URL, nil)
	browser, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return
	}
	defer browser.Close()
	if _, err := io.WriteString(browser, "HTTP/1.1 200 OK\r\n\r\n"); err == nil {
		splice(s.ctx, s.log, withBuffered(browser, buffered.Reader), site)
	}
}

// keepRequest undoes what ReverseProxy does to protect a server behind it.
func keepRequest(r *httputil.ProxyRequest) {
	r.Out.URL.RawQuery = r.In.URL.RawQuery
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := r.In.Header[name]; ok {
			r.Out.Header[name] = values
		}
	}
}

func (s *Server) checkResponse(response *http.Response) error {
	if response.StatusCode == http.StatusProxyAuthRequired && s.transport.Proxy != nil {
		return upstreamError{errUpstreamPassword}
	}
	s.note(response.Request.URL, nil)
	return nil
}

func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() == nil {
		s.note(r.URL, err)
	}
	w.Header().Set("Cache-Control", "no-store")
	switch {
	case errors.Is(err, ErrRefused):
		http.Error(w, err.Error(), http.StatusForbidden)
	case errors.As(err, new(upstreamError)):
		http.Error(w, err.Error(), http.StatusBadGateway)
	case r.Method == http.MethodConnect:
		w.WriteHeader(http.StatusBadGateway)
	default: // Without a proxy the navigation would fail, so it mustn't get a page.
		panic(http.ErrAbortHandler)
	}
}

// note remembers how the latest connection for u went.
func (s *Server) note(u *url.URL, err error) {
	address := addressOf(u)
	s.mu.Lock()
	before := len(s.failures)
	s.failures = slices.DeleteFunc(s.failures, func(f failure) bool { return f.address == address })
	news := err != nil && len(s.failures) == before && s.logged < maxFailures
	if err != nil {
		s.failures = append(s.failures[max(0, len(s.failures)+1-maxFailures):], failure{address, err})
	}
	if news {
		s.logged++
	}
	s.mu.Unlock()
	switch {
	case !news:
	case errors.Is(err, ErrRefused):
		s.log.Info("egress refused", "address", address, "error", err)
	default:
		s.log.Info("egress failed", "address", address, "error", err)
	}
}

// Failure returns why the latest connection to u's host and port failed, or nil.
func (s *Server) Failure(u *url.URL) error {
	address := addressOf(u)
	s.mu.Lock()
	defer s.mu.Unlock()
	if i := slices.IndexFunc(s.failures, func(f failure) bool { return f.address == address }); i >= 0 {
		return s.failures[i].err
	}
	return nil
}

func addressOf(u *url.URL) string {
	port := "80"
	if u.Scheme == "https" || u.Scheme == "wss" {
		port = "443"
	}
	return net.JoinHostPort(canonical(u.Hostname()), cmp.Or(u.Port(), port))
}

// Close ends every connection, and waits for that.
func (s *Server) Close() {
	s.cancel()
	_ = s.server.Close()
	s.work.Wait()
	s.transport.CloseIdleConnections()
	listeners.Delete(s.address)
}
