package egress

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"

	"golang.org/x/net/proxy"
)

// An upstreamError is a failure of the upstream proxy, or one that it reported.
type upstreamError struct{ err error }

func (e upstreamError) Error() string { return "upstream proxy: " + e.err.Error() }
func (e upstreamError) Unwrap() error { return e.err }

var errUpstreamPassword = errors.New("it wants a user and a password, or refused those given; check the proxy option")

func (d Dialer) upstreamSpeaksHTTP() bool {
	return d.Upstream != nil && (d.Upstream.Scheme == "http" || d.Upstream.Scheme == "https")
}

func (d Dialer) dialThroughUpstream(ctx context.Context, address string) (net.Conn, error) {
	conn, err := d.dialUpstream(ctx)
	if err != nil {
		return nil, err
	}
	stop := context.AfterFunc(ctx, func() { _ = conn.Close() })
	handshake := d.connectSOCKS
	if d.upstreamSpeaksHTTP() {
		handshake = d.connectHTTP
	}
	tunnel, err := handshake(ctx, conn, address)
	if !stop() {
		err = ctx.Err()
	}
	if err != nil {
		_ = conn.Close()
		return nil, upstreamError{err}
	}
	return tunnel, nil
}

// dialUpstream connects to the upstream proxy itself, whose address obeys the policy too.
func (d Dialer) dialUpstream(ctx context.Context) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	var conn net.Conn
	var err error
	if d.LocalUpstream != 0 {
		conn, err = d.Local.Dial(ctx, d.LocalUpstream)
	} else {
		conn, err = d.dialChecked(ctx, d.Upstream.Host, dialTCP)
	}
	if err != nil {
		return nil, upstreamError{err}
	}
	if d.Upstream.Scheme != "https" {
		return conn, nil
	}
	secured := tls.Client(conn, &tls.Config{ServerName: d.Upstream.Hostname()})
	if err := secured.HandshakeContext(ctx); err != nil {
		_ = conn.Close()
		return nil, upstreamError{err}
	}
	return secured, nil
}

func (d Dialer) connectHTTP(ctx context.Context, conn net.Conn, address string) (net.Conn, error) {
	request := &http.Request{
		Method: http.MethodConnect, URL: &url.URL{Opaque: address}, Host: address,
		Header: http.Header{"User-Agent": nil},
	}
	if user := d.Upstream.User; user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	} else {
		request.Header[loginHeader] = loginIn(ctx)
	}
	if err := request.Write(conn); err != nil {
		return nil, err
	}
	reader := bufio.NewReader(io.LimitReader(conn, maxHeaderBytes))
	response, err := http.ReadResponse(reader, request) //nolint:bodyclose // the body is the tunnel
	switch {
	case err != nil: // which would quote whatever is listening there
		return nil, errors.New("it gave no HTTP answer; check its scheme and port")
	case response.StatusCode == http.StatusProxyAuthRequired:
		return nil, d.wantsLogin(response)
	case response.StatusCode/100 != 2:
		return nil, fmt.Errorf("it answered CONNECT with status %d", response.StatusCode)
	}
	return withBuffered(conn, reader), nil
}

func (d Dialer) connectSOCKS(ctx context.Context, conn net.Conn, address string) (net.Conn, error) {
	var auth *proxy.Auth
	if user := d.Upstream.User; user != nil {
		auth = &proxy.Auth{User: user.Username()}
		auth.Password, _ = user.Password()
	}
	socks, err := proxy.SOCKS5("tcp", d.Upstream.Host, auth, connected{conn})
	if err != nil {
		return nil, err
	}
	return socks.(proxy.ContextDialer).DialContext(ctx, "tcp", address)
}

// connected is a dialer that has already dialled.
type connected struct{ conn net.Conn }

func (c connected) Dial(string, string) (net.Conn, error) { return c.conn, nil }
