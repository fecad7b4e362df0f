package pool

import (
	"cmp"
	"errors"
	"sync"

	"github.com/browserpool/browserpool/pool/internal/egress"
)

// contextProxies are the forward proxies of a session's contexts whose upstream is on the client's machine.
// Each lasts as long as its context, so the limit on those bounds them.
type contextProxies struct {
	request Request // the session's
	closing sync.WaitGroup

	mu     sync.Mutex
	byURL  map[string]*egress.Server
	closed bool
}

// openContextProxy holds a context to the session's policy and localhost, with other upstreams. It does not block.
func (l *Lease) openContextProxy(proxyServer string) (string, error) {
	if l.profile != "" {
		return "", errors.New("a session on a profile cannot have a proxy on the client's machine")
	}
	c := &l.contextProxies
	request := c.request
	request.ProxyServer = cmp.Or(proxyServer, "direct://")
	plain, tunnel, err := l.pool.dialersFor(request)
	if err != nil {
		return "", err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.closed {
		return "", errors.New("the session has ended")
	}
	server, err := egress.ListenSplit(plain, tunnel, cmp.Or(request.Session.Log, l.pool.log))
	if err != nil {
		return "", err
	}
	if c.byURL == nil {
		c.byURL = map[string]*egress.Server{}
	}
	c.byURL[server.URL()] = server
	return server.URL(), nil
}

// close does not block, and does nothing for a URL that is not one of them.
func (c *contextProxies) close(url string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if server := c.byURL[url]; server != nil {
		delete(c.byURL, url)
		c.closing.Go(server.Close)
	}
}

// closeAll waits for their connections to end.
func (c *contextProxies) closeAll() {
	c.mu.Lock()
	for _, server := range c.byURL {
		c.closing.Go(server.Close)
	}
	c.byURL, c.closed = nil, true
	c.mu.Unlock()
	c.closing.Wait()
}
