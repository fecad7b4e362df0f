package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/pool/internal/chrome"
	"github.com/browserpool/browserpool/pool/internal/upstream"
)

// connectTimeout is short, since the first sessions wait for the first attempt.
const connectTimeout = 10 * time.Second

// ErrNeedsLocalChrome is wrapped by the error for a request that an upstream can't serve.
var ErrNeedsLocalChrome = errors.New("this node pools Chromes that run elsewhere (--upstream)")

// An upstreamChrome is a Chrome that runs elsewhere. Each connection to it is a browser.
type upstreamChrome struct {
	address upstream.Address
	backoff backoff // under the pool's mu
}

func parseUpstreams(texts []string) ([]upstream.Address, error) {
	var addresses []upstream.Address
	for i, text := range texts {
		address, err := upstream.Parse(text)
		if err != nil {
			return nil, fmt.Errorf("--upstream number %d %w", i+1, err)
		}
		if slices.Contains(addresses, address) {
			return nil, fmt.Errorf("--upstream %s is given twice; remove one", address)
		}
		addresses = append(addresses, address)
	}
	return addresses, nil
}

// tendUpstreamsLocked keeps a connection to each upstream. The shared group fails only when they all do.
func (p *Pool) tendUpstreamsLocked() {
	g := &p.shared
	var failures []error
	var retries []time.Time
	for _, u := range p.upstreams {
		i := slices.IndexFunc(g.browsers, func(b *browser) bool { return b.upstream == u })
		switch {
		case i < 0 && (u.backoff.err == nil || p.reachedLocked(u.backoff.retryAt)):
			p.addLocked(&browser{group: g, upstream: u})
		case i >= 0 && g.browsers[i].retired && len(g.browsers[i].leases) == 0:
			g.browsers[i].closeLocked(errRetired)
		}
		if u.backoff.err != nil {
			failures, retries = append(failures, u.backoff.err), append(retries, u.backoff.retryAt)
		}
	}
	g.backoff = backoff{}
	if len(failures) == len(p.upstreams) {
		g.backoff = backoff{err: errors.Join(failures...), retryAt: slices.MinFunc(retries, time.Time.Compare)}
		p.noteVersionLocked(cdp.Version{})
	}
}

// checkForUpstream refuses what needs a launch, or a forward proxy on this host's loopback.
func checkForUpstream(request Request) error {
	switch {
	case request.Mode == cdp.Dedicated, request.Mode == cdp.Exclusive:
		return fmt.Errorf("%w, so it cannot launch one for mode=%s; use mode=shared", ErrNeedsLocalChrome, request.Mode)
	case request.Mode == cdp.Profile:
		return fmt.Errorf("%w, so it cannot run a profile; use a node that launches its own", ErrNeedsLocalChrome)
	case request.Proxy != nil:
		return fmt.Errorf("%w, so it cannot give a session a proxy; leave that option out, and set proxyServer on a context", ErrNeedsLocalChrome)
	case request.Egress.PublicOnly || len(request.Egress.Deny) > 0:
		return fmt.Errorf("%w, so it cannot enforce an egress policy; use a node that launches its own", ErrNeedsLocalChrome)
	}
	return nil
}

// remote is the source of a node with upstreams. It launches nothing, and its launcher only keeps the scratch folder.
type remote struct {
	launcher  *chrome.Launcher
	addresses []upstream.Address
}

func (remote) open(ctx context.Context, b *browser) (link, error) {
	ctx, cancel := context.WithTimeout(ctx, connectTimeout)
	defer cancel()
	url, err := b.upstream.address.WebSocket(ctx)
	if err != nil {
		return nil, err
	}
	transport, err := cdp.Dial(ctx, url)
	if err != nil {
		return nil, err
	}
	return socket{transport}, nil
}

func (s remote) dir() string  { return s.launcher.Dir() }
func (s remote) close() error { return s.launcher.Close() }

func (s remote) protocol(ctx context.Context) ([]byte, error) {
	return s.askAny(ctx, upstream.Address.Protocol)
}

// askAny returns the answer of the first upstream that has one.
func (s remote) askAny(ctx context.Context, ask func(upstream.Address, context.Context) ([]byte, error)) ([]byte, error) {
	var failures []error
	for _, address := range s.addresses {
		ctx, cancel := context.WithTimeout(ctx, connectTimeout)
		answer, err := ask(address, ctx)
		cancel()
		if err == nil {
			return answer, nil
		}
		failures = append(failures, fmt.Errorf("upstream %s: %w", address, err))
	}
	return nil, errors.Join(failures...)
}

// A socket is the link to an upstream. Chrome disposes of the node's contexts when it closes.
type socket struct{ conn cdp.Transport }

func (s socket) transport() cdp.Transport { return s.conn }
func (socket) pid() int                   { return 0 }
func (socket) expectPages()               {}
func (socket) explain() error             { return nil }
func (socket) close() error               { return nil } // the multiplexer has closed the transport
