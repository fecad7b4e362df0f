package proxy

import (
	"context"
	"fmt"

	"github.com/browserpool/browserpool/limiter"
)

// pageTokens bounds a session's waits for further pages, and words and counts their refusals.
type pageTokens struct {
	*Session
	grant *limiter.Grant
}

func (p pageTokens) AcquirePage(ctx context.Context) (func(), error) {
	timeout := p.server.cfg.NewPageTimeout
	wait, cancel := withTimeout(ctx, timeout)
	defer cancel()
	release, err := p.grant.AcquirePage(wait)
	if err == nil || ctx.Err() != nil {
		return release, err
	}
	p.server.metrics.refusals.WithLabelValues(refusedPage, p.options.Tenant).Inc()
	if wait.Err() == nil {
		return nil, err
	}
	limit := "--max-pages"
	if p.options.maxPages > 0 {
		limit += " or the tenant's quota, max-pages"
	}
	return nil, fmt.Errorf("the page limit is reached and no page came free within %s; close a page, reserve more with ?pages=N, or raise %s", timeout, limit)
}

func (p pageTokens) TryAcquirePage(ctx context.Context) (func(), error) {
	release, err := p.grant.TryAcquirePage(ctx)
	if err != nil && ctx.Err() == nil {
		p.server.metrics.refusals.WithLabelValues(refusedPopup, p.options.Tenant).Inc()
	}
	return release, err
}
