// Package cdpclient is how our own code speaks CDP: it numbers commands, matches their replies and hands on events.
//
// One goroutine reads, and passes on replies and events in the order that they came, so an event
// has been heard before any later reply is returned. Nothing is queued here: a sender waits for the
// writer, and what a slow listener leaves unread stays in the transport, under that one's bound.
package cdpclient

import (
	"cmp"
	"context"
	"errors"
	"math"
	"sync"
	"time"
)

// lastWords is how long the reader has, after a write has failed, for the last messages and a better reason.
const lastWords = 2 * time.Second

// ErrUnreadable ends a connection on which a message is not JSON, or is nested too deeply to be read.
var ErrUnreadable = errors.New("a message cannot be read")

// A Client is one connection to a browser. It is safe for concurrent use.
type Client struct {
	life      context.Context
	transport Transport
	commands  chan []byte // to the writer

	mu      sync.Mutex
	lastID  int64
	waiting map[int64]func(reply Message)
}

// New returns a client for [Client.Run] to serve. Its owner must end life once Run has
// returned: until then calls go on waiting, and then they fail with the owner's cause.
func New(life context.Context, transport Transport) *Client {
	return &Client{life: life, transport: transport, commands: make(chan []byte), waiting: map[int64]func(Message){}}
}

// Run reads and writes until the transport fails, hear does or life ends, and returns the first reason.
// Both loops run in guard, such as contain.Guard's Do, whose error for a panic ends the connection too.
//
// hear gets the events of all target sessions. Nothing is read while it runs, so it must not send a command.
func (c *Client) Run(guard func(func()) error, hear func(event Message) error) error {
	ctx, end := context.WithCancelCause(c.life)
	var writing sync.WaitGroup
	writing.Go(func() { end(guard(func() { end(c.writeLoop(ctx)) })) })
	end(guard(func() { end(c.readLoop(ctx, hear)) }))
	writing.Wait()
	return context.Cause(ctx)
}

// writeLoop sends under the connection's context, since giving up on half a message would spoil it for all callers.
func (c *Client) writeLoop(ctx context.Context) error {
	var err error
	var late <-chan time.Time
	for {
		select {
		case command := <-c.commands:
			if err != nil {
				continue
			}
			if err = c.transport.Send(ctx, command); err != nil {
				late = time.After(lastWords)
			}
		case <-late:
			return err
		case <-ctx.Done():
			return nil
		}
	}
}

func (c *Client) readLoop(ctx context.Context, hear func(Message) error) error {
	for ctx.Err() == nil {
		messages, err := c.transport.Receive(ctx)
		if err != nil {
			return err
		}
		for _, data := range messages {
			switch m, err := Parse(data); {
			case err != nil:
				return ErrUnreadable // the decoder's own words may quote a page
			case m.ID != nil:
				if then := c.forget(*m.ID); then != nil {
					then(m)
				}
			case m.Method != "":
				if err := hear(m); err != nil {
					return err
				}
			}
		}
	}
	return nil
}

// Forward sends a command under an id of the connection's own, and returns once the writer has it.
// then, unless nil, gets the reply on the reader's goroutine, or never if the connection ends first.
func (c *Client) Forward(ctx context.Context, command Message, then func(reply Message)) error {
	_, err := c.forward(ctx, command, then)
	return err
}

func (c *Client) forward(ctx context.Context, command Message, then func(Message)) (id int64, err error) {
	if err := c.cause(ctx); err != nil {
		return 0, err
	}
	c.mu.Lock()
	c.lastID = c.lastID%math.MaxInt32 + 1 // Chrome's ids have 32 bits
	id = c.lastID
	if then != nil {
		c.waiting[id] = then
	}
	c.mu.Unlock()
	command.ID = &id
	select {
	case c.commands <- command.Bytes():
		return id, nil
	case <-c.life.Done():
	case <-ctx.Done():
	}
	c.forget(id)
	return 0, c.cause(ctx)
}

// forget stops waiting for a reply, and returns what was to get it.
func (c *Client) forget(id int64) func(Message) {
	c.mu.Lock()
	defer c.mu.Unlock()
	then := c.waiting[id]
	delete(c.waiting, id)
	return then
}

func (c *Client) cause(ctx context.Context) error {
	return cmp.Or(context.Cause(c.life), context.Cause(ctx))
}
