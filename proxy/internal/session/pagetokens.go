package session

import (
	"context"
	"fmt"
)

// pageTokens bounds a session's waits for further pages, and words and counts their refusals.
type pageTokens struct{ *Hosted }

func (p pageTokens) AcquirePage(ctx context.Context) (func(), error) {
	timeout := p.core.cfg.NewPageTimeout
	waiting, cancel := withTimeout(ctx, timeout)
	defer cancel()
	release, err := p.grant.AcquirePage(waiting)
	if err == nil || ctx.Err() != nil {
		return release, err
	}
	p.core.NoteRefusal(p.Tenant, refusedPage)
	if waiting.Err() == nil {
		return nil, err
	}
	limit := "--max-pages"
	if p.maxPages > 0 {
		limit += " or the tenant's quota, max-pages"
	}
	return nil, fmt.Errorf("the page limit is reached and no page came free within %s; close a page, reserve more with ?pages=N, or raise %s", timeout, limit)
}

func (p pageTokens) TryAcquirePage(ctx context.Context) (func(), error) {
	release, err := p.grant.TryAcquirePage(ctx)
	if err != nil && ctx.Err() == nil {
		p.core.NoteRefusal(p.Tenant, refusedPopup)
	}
	return release, err
}
