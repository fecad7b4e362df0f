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
	plain     Dialer // for plain HTTP
	dialer    Dialer // for tunnels
	log       *slog.Logger
	address   netip.AddrPort
	arrivals  chan arrival // at its own address, and at its inlets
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
	return ListenSplit(dialer, dialer, log)
}

// ListenSplit is Listen with another dialer for plain HTTP.
func ListenSplit(plain, dialer Dialer, log *slog.Logger) (*Server, error) {
	listener, address, err := listen()
	if err != nil {
		return nil, fmt.Errorf("start the session's forward proxy: %w", err)
	}
	dialer.reached = new(reached)
	plain.reached = dialer.reached
	s := &Server{plain: plain, dialer: dialer, log: log, address: address, transport: newTransport(plain, log), arrivals: make(chan arrival)}
	s.ctx, s.cancel = context.WithCancel(context.Background())
	errorLog := slog.NewLogLogger(log.Handler(), slog.LevelDebug)
	s.relay = &httputil.ReverseProxy{
		Rewrite: s.rewrite, Transport: roundTripper(s.roundTrip), FlushInterval: -1,
		ErrorHandler: s.fail, ErrorLog: errorLog,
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
	listeners.Store(address, s)
	s.acceptFrom(listener, func() { _ = listener.Close() })
	s.work.Go(func() {
		_ = s.server.Serve(netutil.LimitListener(funnel{listener.Addr(), s.arrivals, s.ctx, s.cancel}, maxConnections))
	})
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
	r = withLogin(r)
	switch {
	case r.Method == http.MethodConnect && s.dialer.Diversion != nil && s.dialer.Diversion.Has(r.URL.Host):
		s.divert(w, r)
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
	if browser, err := openTunnel(w); err == nil {
		splice(s.ctx, s.log, browser, site)
	}
}

// openTunnel grants a CONNECT. The caller must close the connection.
func openTunnel(w http.ResponseWriter) (net.Conn, error) {
	browser, buffered, err := http.NewResponseController(w).Hijack()
	if err != nil {
		return nil, err
	}
	if _, err := io.WriteString(browser, "HTTP/1.1 200 OK\r\n\r\n"); err != nil {
		return nil, errors.Join(err, browser.Close())
	}
	return withBuffered(browser, buffered.Reader), nil
}

// asksUpstream reports whether a plain request goes to the upstream as it is, and not through a tunnel.
func (s *Server) asksUpstream(r *http.Request) bool {
	_, local := s.plain.Local.takes(addressOf(r.URL))
	return s.transport.Proxy != nil && !local
}

// rewrite undoes what ReverseProxy does to protect a server behind it.
func (s *Server) rewrite(r *httputil.ProxyRequest) {
	if s.asksUpstream(r.In) && s.plain.Upstream.User == nil {
		r.Out.Header[loginHeader] = loginIn(r.In.Context())
	}
	r.Out.URL.RawQuery = r.In.URL.RawQuery
	for _, name := range []string{"Forwarded", "X-Forwarded-For", "X-Forwarded-Host", "X-Forwarded-Proto"} {
		if values, ok := r.In.Header[name]; ok {
			r.Out.Header[name] = values
		}
	}
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

// roundTrip sees an upstream's challenge before ReverseProxy removes it.
func (s *Server) roundTrip(r *http.Request) (*http.Response, error) {
	response, err := s.transport.RoundTrip(r)
	if err != nil {
		return nil, err
	}
	if response.StatusCode == http.StatusProxyAuthRequired && s.asksUpstream(r) {
		response.Body.Close()
		return nil, upstreamError{s.plain.wantsLogin(response)}
	}
	s.note(r.URL, nil)
	return response, nil
}

func (s *Server) fail(w http.ResponseWriter, r *http.Request, err error) {
	if r.Context().Err() == nil {
		s.note(r.URL, err)
	}
	w.Header().Set("Cache-Control", "no-store")
	switch asked, isChallenge := errors.AsType[challenge](err); {
	case isChallenge:
		w.Header()[challengeHeader] = asked.values
		http.Error(w, err.Error(), http.StatusProxyAuthRequired)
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
	s.mu.Lock() // so that no inlet adds work from now on
	s.cancel()
	s.mu.Unlock()
	_ = s.server.Close()
	s.work.Wait()
	s.transport.CloseIdleConnections()
	listeners.Delete(s.address)
}
