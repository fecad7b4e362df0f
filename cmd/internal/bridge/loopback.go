package bridge

import (
	"errors"
	"fmt"
	"net/url"
	"slices"
	"sync"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/internal/chromeflag"
	"github.com/browserpool/browserpool/internal/localhost"
)

// loopback is the server's way to ports of this machine: those of the options localhost and proxyServer,
// and a context's proxy for as long as the context lasts.
type loopback struct {
	// Fixed before anything is read from the socket.
	link    *localhost.Link
	named   localhost.Ports
	proxies []uint16
	own     int // where local clients connect

	offer func() error // tells the server of the link, once

	mu       sync.Mutex
	contexts map[cdp.BrowserContextID][]uint16
}

// read takes the ports that a session's options name.
func (l *loopback) read(options url.Values) (err error) {
	if l.named, err = localhost.ParsePorts(options.Get("localhost")); err != nil {
		return fmt.Errorf(`option "localhost" must be %w`, err)
	}
	if value := options.Get("proxyServer"); value != "" {
		proxies, err := chromeflag.ParseProxyServer(value)
		if err != nil {
			return fmt.Errorf("the session's proxy: %w", err)
		}
		l.proxies = proxies.LoopbackPorts()
	}
	return nil
}

func (l *loopback) allows(port uint16) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	allowed := l.named.Has(port) || slices.Contains(l.proxies, port)
	for _, ports := range l.contexts {
		allowed = allowed || slices.Contains(ports, port)
	}
	return allowed && int(port) != l.own
}

// serveLoopback answers the server's connections, none of which come before the offer.
func (s *Session) serveLoopback() {
	l := &s.loopback
	l.contexts = map[cdp.BrowserContextID][]uint16{}
	l.link = localhost.NewAnswerer(func(chunk localhost.Chunk) error {
		return s.conn.On("").Send(s.ctx, ownDomain+localhost.CommandData, chunk, nil)
	})
	l.offer = sync.OnceValue(func() error { return s.call(ownDomain+localhost.CommandServe, nil, nil) })
	s.work.Go(func() { l.link.Serve(l.allows) })
}

// carryProxy makes a new context's proxy this machine's, if it is on loopback. It returns what is then to see the reply.
func (l *loopback) carryProxy(params members) (replied func(*message), err error) {
	var value, bypassList string
	if readable := decode(params["proxyServer"], &value) == nil; !readable || !chromeflag.NamesLoopback(value) {
		return nil, nil
	}
	if _ = decode(params["proxyBypassList"], &bypassList); chromeflag.BypassesSites(bypassList) {
		return nil, errors.New("a context whose proxyServer is on this machine can bypass it for no site; leave out the bypass list")
	}
	proxies, err := chromeflag.ParseProxyServer(value)
	if err != nil {
		return nil, fmt.Errorf("the context's proxyServer: %w", err)
	}
	if err := l.offer(); err != nil {
		return nil, fmt.Errorf("the context's proxyServer is on this machine, which needs a server of this release or later with --allow-client-localhost; this one says: %w", err)
	}
	params["proxyServer"] = encode(localhost.ProxyPrefix + value)
	return func(reply *message) {
		var made target.CreateBrowserContextResult
		if reply.Into(&made) == nil {
			l.mu.Lock()
			defer l.mu.Unlock()
			l.contexts[made.BrowserContextID] = proxies.LoopbackPorts()
		}
	}, nil
}

// dropProxy returns what is to see the reply to a context's disposal.
func (l *loopback) dropProxy(params members) func(*message) {
	var id cdp.BrowserContextID
	_ = decode(params["browserContextId"], &id) // or it names none
	return func(*message) {
		l.mu.Lock()
		defer l.mu.Unlock()
		delete(l.contexts, id)
	}
}
