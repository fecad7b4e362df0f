package egress

import (
	"bufio"
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/browserpool/browserpool/internal/contain"
)

const tlsHandshake = 0x16 // the first byte of one

// A Diversion takes some origins' websockets to some addresses out of the network, and serves them in this process.
// All else that goes to those addresses is carried on under the policy.
type Diversion struct {
	Has      func(address string) bool
	Origins  []string
	Serve    http.HandlerFunc
	Identity *Identity // answers for a wss: address
}

// divert is tunnel for one of a Diversion's addresses. Only what comes through the tunnel says whose it is.
func (s *Server) divert(w http.ResponseWriter, r *http.Request) {
	browser, err := openTunnel(w)
	if err != nil {
		return
	}
	defer browser.Close()
	defer context.AfterFunc(s.ctx, func() { _ = browser.Close() })()
	_ = browser.SetReadDeadline(time.Now().Add(headerTimeout))
	d := s.dialer.Diversion
	inner, secured := mayBeSecureSocket(browser)
	if secured {
		inner = tls.Server(inner, d.Identity.config)
	}
	var handshake *http.Request
	inner = peek(inner, func(from io.Reader) { handshake, _ = http.ReadRequest(bufio.NewReader(from)) })
	_ = browser.SetReadDeadline(time.Time{})
	if handshake != nil && handshake.Header.Get("Upgrade") == "websocket" && slices.Contains(d.Origins, handshake.Header.Get("Origin")) {
		s.serveOn(inner, d.Serve)
		return
	}
	site, err := s.dialer.DialContext(r.Context(), "tcp", r.URL.Host)
	if s.note(r.URL, err); err != nil {
		return
	}
	if secured { // Chrome has not seen the site's certificate, so it is checked here
		site = tls.Client(site, &tls.Config{ServerName: r.URL.Hostname()})
	}
	splice(s.ctx, s.log, inner, site)
}

// peek returns conn with all that look has read of it put back.
func peek(conn net.Conn, look func(io.Reader)) net.Conn {
	var seen bytes.Buffer
	look(io.TeeReader(io.LimitReader(conn, maxHeaderBytes), &seen))
	return bufferedConn{conn, io.MultiReader(&seen, conn)}
}

// mayBeSecureSocket tells a wss: connection from an https: one by its greeting: only for the second does Chrome offer HTTP/2.
func mayBeSecureSocket(conn net.Conn) (_ net.Conn, may bool) {
	var first [1]byte
	if conn = peek(conn, func(from io.Reader) { _, _ = from.Read(first[:]) }); first[0] != tlsHandshake {
		return conn, false
	}
	conn = peek(conn, func(from io.Reader) {
		_ = tls.Server(mute{bufferedConn{conn, from}}, &tls.Config{GetConfigForClient: func(hello *tls.ClientHelloInfo) (*tls.Config, error) {
			may = !slices.Contains(hello.SupportedProtos, "h2")
			return nil, errors.ErrUnsupported
		}}).Handshake()
	})
	return conn, may
}

// mute drops what is written to it.
type mute struct{ net.Conn }

func (mute) Write(p []byte) (int, error) { return len(p), nil }

// serveOn has handler answer the one request on conn, and waits until that is closed.
func (s *Server) serveOn(conn net.Conn, handler http.HandlerFunc) {
	done := make(chan struct{})
	server := &http.Server{
		ErrorLog: s.server.ErrorLog, BaseContext: s.server.BaseContext, ReadHeaderTimeout: headerTimeout,
		Handler: contain.Handler(s.log, handler),
	}
	server.SetKeepAlivesEnabled(false)
	_ = server.Serve(&onlyConn{Conn: closeNotifier{conn, sync.OnceFunc(func() { close(done) })}})
	<-done
}

// closeNotifier tells of the end of a connection, even if it has been hijacked.
type closeNotifier struct {
	net.Conn
	closed func()
}

func (c closeNotifier) Close() error {
	defer c.closed()
	return c.Conn.Close()
}

// onlyConn is a listener that has one connection to give.
type onlyConn struct {
	net.Conn
	given bool
}

func (l *onlyConn) Accept() (net.Conn, error) {
	if l.given {
		return nil, net.ErrClosed
	}
	l.given = true
	return l.Conn, nil
}

func (l *onlyConn) Addr() net.Addr { return l.LocalAddr() }
func (*onlyConn) Close() error     { return nil }
