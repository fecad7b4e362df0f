package pool

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/supported"
)

// protocolPause is how long a failure to fetch the protocol is remembered, so
// that requests for it can't keep the node launching browsers.
const protocolPause = 5 * time.Second

// Version is what the latest browser to start said of itself. It waits for the
// first launch, and launches nothing.
func (p *Pool) Version(ctx context.Context) (cdp.Version, error) {
	if p.cfg.Capacity == 0 {
		return cdp.Version{}, ErrNoBrowsers
	}
	select {
	case <-p.firstLaunch:
	case <-p.ctx.Done():
		return cdp.Version{}, errStopped
	case <-ctx.Done():
		return cdp.Version{}, fmt.Errorf("wait for the first browser to start: %w", ctx.Err())
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.version == (cdp.Version{}) {
		return cdp.Version{}, p.shared.backoff.err
	}
	return p.version, nil
}

// noteVersionLocked records the outcome of a launch: the zero Version for a failure.
func (p *Pool) noteVersionLocked(version cdp.Version) {
	if version != (cdp.Version{}) {
		if p.version != (cdp.Version{}) && p.version.Product != version.Product {
			p.protocol = nil // Chrome has been upgraded
		}
		if err := supported.Version(version.Product); errors.Is(err, supported.ErrTooOld) && p.version.Product != version.Product {
			p.log.Warn("this Chrome is too old", "error", err)
		}
		p.version = version
	}
	if version.NeedsDescription() {
		p.describeLocked(slices.MaxFunc(p.startedLocked(), func(a, b *browser) int { return a.startedAt.Compare(b.startedAt) }))
	}
	select {
	case <-p.firstLaunch:
	default:
		close(p.firstLaunch)
	}
}

// describeLocked has a browser's commands checked against its own protocol, as soon as that has been fetched.
func (p *Pool) describeLocked(b *browser) {
	if b.group.mode == cdp.Dedicated || p.ctx.Err() != nil {
		return
	}
	p.work.Go(func() {
		description, err := p.Protocol(b.ctx)
		if err == nil {
			err = b.mux.Describe(description)
		}
		if err != nil && b.ctx.Err() == nil {
			b.log.Warn("commands are checked against another version's protocol", "error", err)
		}
	})
}

// A protocolFetch is shared by all who ask for the protocol. Its results are set under the pool's mu.
type protocolFetch struct {
	done        chan struct{}
	description []byte
	err         error
	retryAt     time.Time
}

// Protocol is Chrome's own /json/protocol, which the caller must not change. The
// first call fetches it from a browser that is launched for nothing else.
func (p *Pool) Protocol(ctx context.Context) ([]byte, error) {
	fetch, err := p.fetchProtocol(ctx)
	if err != nil {
		return nil, err
	}
	select {
	case <-fetch.done:
		return fetch.description, fetch.err
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func (p *Pool) fetchProtocol(ctx context.Context) (*protocolFetch, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.ctx.Err() != nil {
		return nil, errStopped
	}
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	if last := p.protocol; last != nil && (last.err == nil || time.Now().Before(last.retryAt)) {
		return last, nil
	}
	fetch := &protocolFetch{done: make(chan struct{})}
	p.protocol = fetch
	p.work.Go(func() {
		ctx, cancel := context.WithTimeout(p.ctx, launchTimeout)
		defer cancel()
		description, err := p.source.protocol(ctx)
		p.mu.Lock()
		defer p.mu.Unlock()
		if err != nil {
			fetch.err, fetch.retryAt = fmt.Errorf("fetch Chrome's protocol description: %w", err), time.Now().Add(protocolPause)
		} else {
			fetch.description = description
		}
		close(fetch.done)
	})
	return fetch, nil
}
