package bench

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

const maxDiscoveryBytes = 1 << 20

// An Endpoint is a server that speaks CDP.
type Endpoint struct {
	Name string
	url  *url.URL
	bare bool // a Chrome that all clients share, so each makes a context of its own
}

var namedURL = regexp.MustCompile(`^([\pL\pN_.-]+)=(.*)$`)

// ParseEndpoints reads arguments of the form NAME=URL. Those named in bare are bare Chromes.
func ParseEndpoints(args, bare []string) ([]Endpoint, error) {
	var endpoints []Endpoint
	has := func(name string) bool {
		return slices.ContainsFunc(endpoints, func(e Endpoint) bool { return e.Name == name })
	}
	for i, arg := range args {
		match := namedURL.FindStringSubmatch(strings.TrimSpace(arg))
		if match == nil {
			return nil, fmt.Errorf("endpoint %d needs a one-word name before its URL, as in pool=ws://127.0.0.1:9222", i+1)
		}
		name := match[1]
		address, err := url.Parse(match[2])
		if err != nil || address.Host == "" || !slices.Contains([]string{"ws", "wss", "http", "https"}, address.Scheme) {
			return nil, fmt.Errorf("endpoint %d needs a URL with a host, beginning with ws://, wss://, http:// or https://", i+1)
		}
		if has(name) {
			return nil, fmt.Errorf("two endpoints are named %s; give each its own name", name)
		}
		endpoints = append(endpoints, Endpoint{Name: name, url: address, bare: slices.Contains(bare, name)})
	}
	for _, name := range bare {
		if !has(name) {
			return nil, errors.New("--bare names none of the endpoints; give it the NAME of a NAME=URL")
		}
	}
	return endpoints, nil
}

// discover turns an HTTP address into the websocket's, once, so that no sample pays for it.
func (e *Endpoint) discover(ctx context.Context) error {
	if strings.HasPrefix(e.url.Scheme, "ws") {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, e.url.JoinPath("json/version").String(), nil)
	if err != nil {
		return withoutURL(err)
	}
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return fmt.Errorf("get /json/version: %w", withoutURL(err))
	}
	defer response.Body.Close()
	var version struct{ WebSocketDebuggerURL string }
	err = json.NewDecoder(io.LimitReader(response.Body, maxDiscoveryBytes)).Decode(&version)
	if err != nil || response.StatusCode != http.StatusOK || version.WebSocketDebuggerURL == "" {
		return fmt.Errorf("/json/version gave no websocket address (%s); check the URL and its token, or give the ws:// URL", response.Status)
	}
	socket, err := url.Parse(version.WebSocketDebuggerURL)
	if err != nil {
		return fmt.Errorf("read the address in /json/version: %w", withoutURL(err))
	}
	if socket.RawQuery == "" {
		socket.RawQuery = e.url.RawQuery
	}
	e.url = socket
	return nil
}

func withoutURL(err error) error {
	if urlError, ok := errors.AsType[*url.Error](err); ok {
		return urlError.Err
	}
	return err
}
