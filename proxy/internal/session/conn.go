package session

import (
	"context"
	"sync"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/buffered"
)

// A Conn is one CDP connection onto a session. One goroutine may Send while another Receives.
type Conn struct {
	Channel
	session *Session
	waiting *buffered.Account // what has arrived for it, until the Receive after the one that returned it

	takenCount, takenBytes int // by the last Receive
}

// A Channel is a connection as its host provides it. Its errors are endings, or the cause of ctx.
type Channel interface {
	Send(ctx context.Context, command []byte) error
	Receive(ctx context.Context) ([][]byte, error)
	// Wait blocks until the connection has ended, even if messages are left to receive.
	Wait(ctx context.Context) error
	// Stop says that the session has ended. Its last messages may still be received. It never blocks.
	Stop(why *fault.Ending)
	// Close never blocks, and a second call is harmless.
	Close()
}

// Connect opens a connection, which the caller must Close. An error is for [Session.Refusal] to word.
func (s *Session) Connect(ctx context.Context) (*Conn, error) {
	waiting := s.core.Buffer(func() { s.End(fault.EndSlowClient) })
	channel, err := s.host.Connect(ctx, s, waiting)
	if err != nil {
		waiting.Close()
		return nil, err
	}
	c := &Conn{Channel: channel, session: s, waiting: waiting}
	s.mu.Lock()
	s.conns[c] = struct{}{}
	s.mu.Unlock()
	if why := s.Ending(); why != nil {
		s.stopConns(why)
	}
	return c, nil
}

// stopConns is needed since a caller may close only the session.
func (s *Session) stopConns(why *fault.Ending) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for c := range s.conns {
		c.waiting.Close()
		c.Stop(why)
	}
	clear(s.conns)
}

// Session is the one that the connection is onto.
func (c *Conn) Session() *Session { return c.session }

// Receive waits for messages, and returns all that are ready.
func (c *Conn) Receive(ctx context.Context) ([][]byte, error) {
	c.waiting.Release(c.takenCount, c.takenBytes)
	messages, err := c.Channel.Receive(ctx)
	c.takenCount, c.takenBytes = len(messages), 0
	for _, message := range messages {
		c.takenBytes += len(message)
	}
	return messages, err
}

// Ask has calls speak to the browser for BrowserTimeout at most, and drops the events that come meanwhile.
func (c *Conn) Ask(ctx context.Context, calls func(ctx context.Context, browser cdpclient.Caller) error) error {
	var reading sync.WaitGroup
	defer reading.Wait()
	ctx, cancel := context.WithTimeout(ctx, BrowserTimeout)
	defer cancel()
	client := cdpclient.New(ctx, c)
	reading.Go(func() {
		defer cancel()
		_ = client.Run(c.session.Guard().Do, func(cdpclient.Message) error { return nil }) // the calls fail too
	})
	return calls(ctx, client.On(""))
}

// Close ends the connection, not its session.
func (c *Conn) Close() {
	c.Channel.Close()
	c.waiting.Close()
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	delete(c.session.conns, c)
}
