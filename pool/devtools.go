package pool

import (
	"context"
	"fmt"
	"io/fs"

	"github.com/browserpool/browserpool/pool/internal/upstream"
)

// A carrier is a source whose Chrome may carry the front end of DevTools.
type carrier interface {
	devToolsFile(ctx context.Context, name string) ([]byte, error)
}

// DevToolsFile returns what Chrome serves under /devtools/, for a name that the caller has checked. If there is
// no such file, the error is [fs.ErrNotExist]. No browser that has sessions is asked, unless it is an upstream.
//
// Deprecated: only browserpool's own packages have a use for it.
func (p *Pool) DevToolsFile(ctx context.Context, name string) ([]byte, error) {
	from, ok := p.source.(carrier)
	if !ok {
		return nil, ErrNoBrowsers
	}
	ctx, cancel := context.WithTimeout(ctx, launchTimeout)
	defer cancel()
	content, err := from.devToolsFile(ctx, name)
	if err == nil && len(content) == 0 { // Chrome (156) answers 200 for any name
		err = fs.ErrNotExist
	}
	if err != nil {
		return nil, fmt.Errorf("fetch a file of DevTools: %w", err)
	}
	return content, nil
}

func (s local) devToolsFile(ctx context.Context, name string) ([]byte, error) {
	return s.launcher.DevToolsFile(ctx, name)
}

func (s remote) devToolsFile(ctx context.Context, name string) ([]byte, error) {
	return s.askAny(ctx, func(address upstream.Address, ctx context.Context) ([]byte, error) {
		return address.DevToolsFile(ctx, name)
	})
}
