package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/pool"
)

// An ownCommand is a command of the Browserpool domain. It runs on the node that has the session.
type ownCommand func(ctx context.Context, h *hosted, from *cdp.Conn, params []byte) (any, error)

// ownCommands is filled by addOwnCommand, at start-up.
var ownCommands = map[string]ownCommand{}

func addOwnCommand[P any](name string, run func(ctx context.Context, h *hosted, from *cdp.Conn, params P) (any, error)) {
	ownCommands["Browserpool."+name] = func(ctx context.Context, h *hosted, from *cdp.Conn, raw []byte) (any, error) {
		var params P
		if raw != nil {
			if err := json.Unmarshal(raw, &params); err != nil {
				return nil, fmt.Errorf("invalid parameters: %w", err)
			}
		}
		return run(ctx, h, from, params)
	}
}

func (h *hosted) ownCommand(ctx context.Context, from *cdp.Conn, method string, params []byte) (any, error) {
	run, known := ownCommands[method]
	if !known {
		return nil, cdp.ErrUnknownCommand
	}
	return run(ctx, h, from, params)
}

func init() { addOwnCommand("getConnectionError", getConnectionError) }

// getConnectionError tells why the session's forward proxy could not reach a URL's host, which Chrome does not.
func getConnectionError(_ context.Context, h *hosted, _ *cdp.Conn, params struct{ URL string }) (any, error) {
	u, err := url.Parse(params.URL)
	if err != nil {
		return nil, errors.New("url is not a URL")
	}
	var result struct {
		Message string `json:"message,omitempty"`
		Refused bool   `json:"refused"`
		Address string `json:"address,omitempty"` // that was last reached
	}
	result.Address = h.lease.EgressAddress(u)
	if err := h.lease.EgressError(u); err != nil {
		result.Message, result.Refused = err.Error(), errors.Is(err, pool.ErrEgressRefused)
	}
	return result, nil
}
