package chrome

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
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
	description, status, err := p.get(ctx, "/json/protocol")
	if err == nil && (status != http.StatusOK || !json.Valid(description)) {
		return nil, fmt.Errorf("the browser answered %d, without a description", status)
	}
	return description, err
}
