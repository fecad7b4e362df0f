package cdp

import (
	"context"
	"errors"
	"strings"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

const ownDomain = "Browserpool."

// ErrUnknownCommand is an [OwnHandler]'s answer to a method that it does not have.
var ErrUnknownCommand = errors.New("unknown command")

var errNotJSON = errors.New("the value cannot be sent as JSON: it repeats a key, is nested too deep or is malformed")

// An OwnHandler carries out a command of the Browserpool domain, and returns its
// result for encoding as JSON; nil is an empty result. The connection's later
// commands wait for it. params is a JSON object or nil, and is valid only during the call.
type OwnHandler func(ctx context.Context, from *Conn, method string, params []byte) (result any, err error)

func (s *Session) isOwn(method string) bool {
	return s.config.Own != nil && strings.HasPrefix(method, ownDomain)
}

// runOwn calls the handler without the lock, and returns a rule that gives its answer.
func (c *Conn) runOwn(ctx context.Context, r request) rule {
	result, err := c.session.config.Own(ctx, c, r.method, r.params)
	switch {
	case errors.Is(err, ErrUnknownCommand):
		err = errNoMethod(r.method)
	case result == nil:
		result = struct{}{}
	}
	var encoded jsontext.Value
	if err == nil {
		encoded, err = encodeOwn(result)
	}
	return answer(everywhere, func(cmd *command) error {
		if err == nil {
			cmd.relay(reply{Result: encoded})
		}
		return err
	})
}

// Emit sends the client an event of the Browserpool domain. It never blocks, and fails if params can't be
// encoded or the connection has ended. Only a client that has asked should get one: chromedp logs an error for each.
func (c *Conn) Emit(method string, params any) error {
	encoded, err := encodeOwn(params)
	if err != nil {
		return err
	}
	return c.ifOpen(func() { c.root.emit(method, encoded) })
}

// encodeOwn marshals a value that may hold a page's JSON, whose escapes it leaves as they are.
func encodeOwn(v any) (jsontext.Value, error) {
	encoded, err := json.Marshal(v, tolerant, jsontext.PreserveRawStrings(true))
	if err != nil {
		return nil, errNotJSON // err may quote the page
	}
	return encoded, nil
}
