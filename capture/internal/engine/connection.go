package engine

import "context"

// ConnectionFailure returns why the session's forward proxy last refused or failed to reach a URL's host, or nothing.
// Chrome knows only that its proxy let it down.
func (p *Page) ConnectionFailure(ctx context.Context, address string) (cause string, refused bool, err error) {
	if Origin(address).Host == "" {
		return "", false, nil
	}
	c, err := p.connection(ctx, address)
	return c.Message, c.Refused, err
}
