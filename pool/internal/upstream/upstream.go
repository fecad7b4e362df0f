// Package upstream asks a Chrome's debugging port for its websocket, its protocol and its files.
package upstream

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
)

// maxAnswerBytes is some ten times the size of the protocol's description.
const maxAnswerBytes = 16 << 20

// An Address is where one Chrome's debugging port is. Its query may hold a secret, and is never shown.
type Address struct {
	base   url.URL // http or https, with no trailing slash
	direct bool    // the path is a websocket's, and needs no discovery
}

// Parse takes host:port, or an http, https, ws or wss address. An error quotes no part of text.
func Parse(text string) (Address, error) {
	if text = strings.TrimSpace(text); !strings.Contains(text, "://") {
		text = "http://" + text
	}
	u, err := url.Parse(text)
	if err != nil || u.Hostname() == "" {
		return Address{}, errors.New("is malformed; write it as http://host:9222")
	}
	if port, err := strconv.ParseUint(u.Port(), 10, 16); u.Port() != "" && (err != nil || port == 0) {
		return Address{}, errors.New("needs a port from 1 to 65535, as in http://host:9222")
	}
	if u.User != nil {
		return Address{}, errors.New("has a user name, which Chrome's port has no use for; remove it")
	}
	scheme := map[string]string{"http": "http", "ws": "http", "https": "https", "wss": "https"}[u.Scheme]
	if scheme == "" {
		return Address{}, errors.New("must begin with http://, https://, ws:// or wss://")
	}
	// The id in Chrome's own path changes at each start, so it is always looked up.
	path, _, own := strings.Cut(u.Path, "/devtools/browser")
	path = strings.TrimSuffix(strings.TrimRight(path, "/"), "/json/version")
	return Address{
		base:   url.URL{Scheme: scheme, Host: strings.ToLower(u.Host), Path: path, RawQuery: u.RawQuery},
		direct: scheme != u.Scheme && path != "" && !own,
	}, nil
}

// String is fit for logs.
func (a Address) String() string { return a.base.Scheme + "://" + a.base.Host + a.base.Path }

// WebSocket returns the address of the browser's websocket as it is now.
func (a Address) WebSocket(ctx context.Context) (string, error) {
	u, err := a.resolve(ctx)
	if err != nil {
		return "", err
	}
	if !a.direct {
		answer, err := get(ctx, u, "/json/version")
		if err != nil {
			return "", err
		}
		var version struct {
			URL string `json:"webSocketDebuggerUrl"`
		}
		_ = json.Unmarshal(answer, &version)
		// Only the path is taken: behind a forwarded port, Chrome doesn't know its own address.
		socket, err := url.Parse(version.URL)
		if err != nil || version.URL == "" {
			return "", errors.New("its /json/version names no websocket")
		}
		u.Path += strings.TrimPrefix(socket.Path, u.Path)
	}
	u.Scheme = strings.Replace(u.Scheme, "http", "ws", 1)
	return u.String(), nil
}

// Protocol returns the browser's /json/protocol.
func (a Address) Protocol(ctx context.Context) ([]byte, error) {
	u, err := a.port(ctx)
	if err != nil {
		return nil, err
	}
	return get(ctx, u, "/json/protocol")
}

// DevToolsFile returns what the browser serves under /devtools/. If it serves no such file, the error is [fs.ErrNotExist].
func (a Address) DevToolsFile(ctx context.Context, name string) ([]byte, error) {
	u, err := a.port(ctx)
	if err != nil {
		return nil, err
	}
	content, status, err := fetch(ctx, u, "/devtools/"+name)
	if err == nil && status != http.StatusOK {
		return nil, fs.ErrNotExist
	}
	return content, err
}

// port returns the address under which the browser's HTTP routes are.
func (a Address) port(ctx context.Context) (url.URL, error) {
	u, err := a.resolve(ctx)
	if a.direct {
		u.Path = ""
	}
	return u, err
}

// resolve puts an IP address in place of a name, since Chrome refuses any other
// Host header but localhost. With TLS, what answers is a proxy that needs the name.
func (a Address) resolve(ctx context.Context) (url.URL, error) {
	u := a.base
	if u.Scheme == "https" {
		return u, nil
	}
	if u.Port() == "" {
		u.Host += ":80"
	}
	conn, err := new(net.Dialer).DialContext(ctx, "tcp", u.Host)
	if err != nil {
		return u, err
	}
	u.Host = conn.RemoteAddr().String()
	return u, conn.Close()
}

// get is fetch for a route that answers in JSON.
func get(ctx context.Context, u url.URL, route string) ([]byte, error) {
	answer, status, err := fetch(ctx, u, route)
	if err == nil && (status != http.StatusOK || !json.Valid(answer)) {
		return nil, fmt.Errorf("its answer to %s (%d %s) is not a Chrome's", route, status, http.StatusText(status))
	}
	return answer, err
}

// fetch uses no proxy from the environment, and follows no redirect.
func fetch(ctx context.Context, u url.URL, route string) (answer []byte, status int, err error) {
	u.Path += route
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return nil, 0, errors.Unwrap(err)
	}
	response, err := (&http.Transport{DisableKeepAlives: true}).RoundTrip(request)
	if err != nil {
		return nil, 0, err
	}
	defer func() { _ = response.Body.Close() }()
	answer, err = io.ReadAll(http.MaxBytesReader(nil, response.Body, maxAnswerBytes))
	return answer, response.StatusCode, err
}
