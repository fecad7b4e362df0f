package proxy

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
)

const (
	// A waiter that was accepted early is read, so that its leaving is seen,
	// until it has sent this much. The rest waits in its socket.
	maxHeldCommands = 256
	maxHeldBytes    = 256 << 10

	// A read buffer that has grown beyond this is not used again.
	maxPooledBytes = 1 << 20
)

var readBuffers = sync.Pool{New: func() any { return new(bytes.Buffer) }}

// relay upgrades the client and passes messages both ways until either side ends.
func (c *client) relay(conn *Conn) *Ending {
	if c.guard().Do(func() { c.pass(conn) }) == nil && c.socket == nil {
		return fault.EndClientLeft
	}
	return endingOf(context.Cause(c.ctx))
}

func (c *client) pass(conn *Conn) {
	if c.accept(); c.socket == nil {
		return
	}
	// A client that has stopped reading must not hold up an ending.
	over, cancel := context.WithCancel(c.ctx)
	defer cancel()
	defer context.AfterFunc(conn.session.ctx, cancel)()
	defer context.AfterFunc(over, func() { time.AfterFunc(closeGrace, c.socket.Close) })()

	// The writer meets every ending, after the messages that come before
	// it, unless it is stuck behind a client that does not read.
	go c.guard().Func(func() {
		if err := conn.channel.wait(over); errors.Is(err, fault.EndSlowClient) {
			c.cancel(err)
		}
	})()
	c.inbox.open(func(command []byte) { _ = conn.Send(c.ctx, command) })
	c.cancel(c.writeLoop(conn))
}

func (c *client) writeLoop(conn *Conn) error {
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
func (c *client) readLoop() *Ending {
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

func (c *client) readCommand(message io.Reader) error {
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
func endingOfRead(err error) *Ending {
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

// An inbox holds a client's commands until it is known where they go, and from then on passes them there in order.
type inbox struct {
	opened chan struct{}

	mu        sync.Mutex
	deliver   func(command []byte)
	held      [][]byte
	heldBytes int
}

func newInbox() *inbox { return &inbox{opened: make(chan struct{})} }

// room returns the size of the largest command that can be held, if commands are being held.
func (b *inbox) room() (size int, holding bool) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.held) >= maxHeldCommands {
		return -1, true
	}
	return maxHeldBytes - b.heldBytes, b.deliver == nil
}

// put does not keep command, whose buffer is used again.
func (b *inbox) put(command []byte) {
	b.mu.Lock()
	deliver := b.deliver
	if deliver == nil {
		b.held = append(b.held, bytes.Clone(command))
		b.heldBytes += len(command)
	}
	b.mu.Unlock()
	if deliver != nil {
		deliver(command)
	}
}

// open delivers the held commands. It keeps the lock, so that later ones cannot overtake them.
func (b *inbox) open(deliver func(command []byte)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	for _, command := range b.held {
		deliver(command)
	}
	b.deliver, b.held, b.heldBytes = deliver, nil, 0
	close(b.opened)
}
