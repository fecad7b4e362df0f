package cdpclient

import (
	"context"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/target"
)

// A Session sends commands on one target session. Its errors are a *cdproto.Error if the browser
// refused, the cause of the client's life or of ctx, or that of encoding params or decoding a result.
type Session struct {
	client *Client
	id     target.SessionID
}

// On returns the target session with an id. The empty one is the connection's root.
func (c *Client) On(id target.SessionID) Session { return Session{c, id} }

// Send is [Client.Forward] for a command of ours. params may be nil.
func (s Session) Send(ctx context.Context, method string, params any, then func(reply Message)) error {
	_, err := s.send(ctx, method, params, then)
	return err
}

func (s Session) send(ctx context.Context, method string, params any, then func(Message)) (id int64, err error) {
	command := Message{Method: method, SessionID: s.id}
	if params != nil {
		if command.Params, err = Marshal(params); err != nil {
			return 0, err
		}
	}
	return s.client.forward(ctx, command, then)
}

// Await sends a command, and waits for take to have had the reply, which it does before any later message is read.
func (s Session) Await(ctx context.Context, method string, params any, take func(reply Message) error) error {
	taken := make(chan error, 1)
	id, err := s.send(ctx, method, params, func(reply Message) { taken <- take(reply) })
	if err != nil {
		return err
	}
	select {
	case err := <-taken:
		return err
	case <-s.client.life.Done():
	case <-ctx.Done():
	}
	s.client.forget(id)
	if len(taken) > 0 { // the reply came before the end
		return <-taken
	}
	return s.client.cause(ctx)
}

// Call sends a command, waits for its reply and decodes that into result, unless result is nil.
func (s Session) Call(ctx context.Context, method string, params, result any) error {
	var reply Message
	if err := s.Await(ctx, method, params, func(m Message) error { reply = m; return nil }); err != nil {
		return err
	}
	return reply.Into(result)
}

// A Caller is a [Session], or something that stands for one.
type Caller interface {
	Call(ctx context.Context, method string, params, result any) error
}

// Call runs one of cdproto's commands. After an error the result is empty.
func Call[P, R any](ctx context.Context, on Caller, command cdp.Command[P, R], params P) (result R, err error) {
	if err = on.Call(ctx, command.Method, params, &result); err != nil {
		return *new(R), err
	}
	return result, nil
}
