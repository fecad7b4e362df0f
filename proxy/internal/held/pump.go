package held

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

const (
	// MaxCommands and maxBytes: a waiter that was accepted early is read, so that its leaving is seen,
	// until it has sent this much. The rest waits in its socket.
	MaxCommands = 256
	maxBytes    = 256 << 10

	// A read buffer that has grown beyond this is not used again.
	maxPooledBytes = 1 << 20
)

var readBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// A Conn is what a client's messages go to and come from: a [session.Conn], or the like for another protocol.
type Conn interface {
	Session() *session.Session
	Send(ctx context.Context, command []byte) error
	Receive(ctx context.Context) ([][]byte, error)
	Wait(ctx context.Context) error
}

// Pump upgrades the client and passes messages both ways until either side ends.
func (c *Client) Pump(conn Conn) *fault.Ending {
	if c.guard().Do(func() { c.pass(conn) }) == nil && c.socket == nil {
		return fault.EndClientLeft
	}
	return session.EndingOf(context.Cause(c.ctx))
}

func (c *Client) pass(conn Conn) {
	if s := conn.Session(); !c.AcceptWith(session.RecordURL(s.Site, s.RecordID)) {
		return
	}
	// A client that has stopped reading must not hold up an ending.
	over, cancel := context.WithCancel(c.ctx)
	defer cancel()
	defer context.AfterFunc(conn.Session().Context(), cancel)()
	defer context.AfterFunc(over, func() { time.AfterFunc(CloseGrace, c.socket.Close) })()

	// The writer meets every ending, after the messages that come before
	// it, unless it is stuck behind a client that does not read.
	go c.guard().Func(func() {
		if err := conn.Wait(over); errors.Is(err, fault.EndSlowClient) {
			c.cancel(err)
		}
	})()
	c.inbox.open(func(command []byte) { _ = conn.Send(c.ctx, command) })
	c.cancel(c.writeLoop(conn))
}

func (c *Client) writeLoop(conn Conn) error {
	for {
		messages, err := conn.Receive(c.ctx)
		if err != nil {
			return err
		}
		if err := c.socket.Write(messages...); errors.Is(err, os.ErrDeadlineExceeded) {
			return fault.EndSlowClient
		} else if unreachable(err) {
			return fault.EndClientLost
		} else if err != nil {
			return fault.EndClientLeft
		}
	}
}

// readLoop reads until the socket ends. Once the connection has an ending, it only discards.
func (c *Client) readLoop() *fault.Ending {
	for {
		message, err := c.socket.NextMessage()
		if err == nil && c.ctx.Err() == nil {
			err = c.readCommand(message)
		}
		if err != nil {
			return endingOfRead(err)
		}
	}
}

func (c *Client) readCommand(message io.Reader) error {
	command := readBuffers.Get().(*bytes.Buffer)
	defer func() {
		if command.Reset(); command.Cap() <= maxPooledBytes {
			readBuffers.Put(command)
		}
	}()
	if room, holding := c.inbox.room(); holding {
		if _, err := command.ReadFrom(io.LimitReader(message, int64(room)+1)); err != nil {
			return err
		}
		if command.Len() > room {
			select {
			case <-c.inbox.opened:
			case <-c.ctx.Done():
				return nil
			}
		}
	}
	if _, err := command.ReadFrom(io.LimitReader(message, int64(cdp.MaxCommandBytes+1-command.Len()))); err != nil {
		return err
	}
	if command.Len() > cdp.MaxCommandBytes {
		c.cancel(fault.EndMessageTooLarge)
		return nil
	}
	c.inbox.put(command.Bytes())
	return nil
}

// endingOfRead tells a socket that ended from a bad frame, for which gorilla has no error type.
func endingOfRead(err error) *fault.Ending {
	failure, broken := errors.AsType[net.Error](err)
	// No read has a deadline, so a timeout is the kernel's, which gorilla passes on without its cause.
	if broken && failure.Timeout() || unreachable(err) {
		return fault.EndClientLost
	}
	_, closed := errors.AsType[*websocket.CloseError](err)
	if closed || broken || errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF) {
		return fault.EndClientLeft
	}
	return fault.EndProtocolError
}

// unreachable reports whether the kernel gave up on a peer. It passes on what a router last said, if one did.
func unreachable(err error) bool {
	return errors.Is(err, syscall.ETIMEDOUT) || errors.Is(err, syscall.EHOSTUNREACH) || errors.Is(err, syscall.ENETUNREACH)
}
