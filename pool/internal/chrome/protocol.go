package chrome

import (
	"context"
	"errors"
)

// Protocol returns Chrome's /json/protocol. The pipe doesn't serve it, and a
// browser with clients must have no debugging port, so it comes from a
// throwaway Chrome that never has a page.
func (l *Launcher) Protocol(ctx context.Context) (description []byte, err error) {
	p, err := l.launchWithPort(ctx)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, p.Close()) }()
	return p.port.Protocol(ctx)
}
