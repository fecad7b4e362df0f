// Package localhost carries a session's connections to its client's localhost
// inside the client's CDP connection. The node dials, and the client answers.
//
// The messages hold a yamux session, whose windows keep what is in flight below a
// connection's backlog. A stream begins with a port in two bytes, and its answer with one byte.
package localhost

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"net"
	"strconv"
	"sync"
	"time"

	"github.com/hashicorp/yamux"
)

// The two commands, within the Browserpool domain. The second is also an event. Its parameters are a [Chunk].
const (
	CommandServe = "serveLocalhost"
	CommandData  = "localhostData"
)

// ProxyPrefix begins a context's proxyServer whose loopback proxies are at the answering end.
const ProxyPrefix = "browserpool-client:"

const (
	dialTimeout  = 10 * time.Second
	writeTimeout = 5 * time.Minute // the CDP connection notices a dead peer sooner
	maxStreams   = 1024            // more than a session's forward proxy opens

	answerConnected, answerFailed = 0, 1
)

// A Chunk is the next part of what one end has to say.
type Chunk struct {
	Data []byte `json:"data"`
}

// A Link is one end.
type Link struct {
	streams *yamux.Session
	arrived *io.PipeWriter
}

type carrier struct {
	*io.PipeReader
	send func(Chunk) error
}

func (c carrier) Write(p []byte) (int, error) { return len(p), c.send(Chunk{p}) }

// NewDialer returns the node's end. send must not keep its chunk. The caller must Close the link.
func NewDialer(send func(Chunk) error) *Link {
	link := newLink(yamux.Client, send)
	go func() {
		// Only this end opens streams. Those that a client opened would each be buffered, and never read.
		_, _ = link.streams.AcceptStream()
		link.Close()
	}()
	return link
}

// NewAnswerer returns the client's end, as NewDialer does the node's.
func NewAnswerer(send func(Chunk) error) *Link { return newLink(yamux.Server, send) }

func newLink(start func(io.ReadWriteCloser, *yamux.Config) (*yamux.Session, error), send func(Chunk) error) *Link {
	config := yamux.DefaultConfig()
	// Keep-alives would stop the session from ever being idle.
	config.EnableKeepAlive, config.StreamOpenTimeout, config.ConnectionWriteTimeout = false, 0, writeTimeout
	config.LogOutput = io.Discard
	reader, writer := io.Pipe()
	streams, err := start(carrier{reader, send}, config)
	if err != nil {
		panic("localhost: " + err.Error())
	}
	return &Link{streams, writer}
}

// Deliver takes what the other end sent. It does not wait for any stream's reader.
func (l *Link) Deliver(chunk Chunk) error {
	if _, err := l.arrived.Write(chunk.Data); err != nil {
		return errors.New("the link to the client's localhost has ended")
	}
	return nil
}

// Close ends the link and its connections.
func (l *Link) Close() { _ = l.streams.Close() }

// Dial connects to a port of the other end's localhost.
func (l *Link) Dial(ctx context.Context, port uint16) (net.Conn, error) {
	opened, err := l.streams.OpenStream()
	if err != nil {
		return nil, fmt.Errorf("reach the client's localhost: %w", err)
	}
	conn := stream{opened}
	stop := context.AfterFunc(ctx, func() { conn.Close() })
	var answer [1]byte
	if err = binary.Write(conn, binary.BigEndian, port); err == nil {
		_, err = io.ReadFull(conn, answer[:])
	}
	switch {
	case !stop():
		err = ctx.Err()
	case err == nil && answer[0] == answerConnected:
		return conn, nil
	case err == nil:
		err = errors.New("nothing accepts connections there")
	}
	conn.Close()
	return nil, fmt.Errorf("reach port %d of the client's localhost: %w", port, err)
}

// A stream's Close interrupts its reader, as a socket's does and yamux's does not.
type stream struct{ *yamux.Stream }

func (s stream) Close() error { return errors.Join(s.SetDeadline(time.Now()), s.Stream.Close()) }

// Serve connects the other end to those ports of this machine that allowed accepts, until the link is closed.
func (l *Link) Serve(allowed func(port uint16) bool) {
	var serving sync.WaitGroup
	defer serving.Wait()
	for {
		accepted, err := l.streams.AcceptStream()
		if err != nil {
			return
		}
		if l.streams.NumStreams() > maxStreams {
			accepted.Close()
			continue
		}
		serving.Go(func() { answer(stream{accepted}, allowed) })
	}
}

func answer(remote net.Conn, allowed func(port uint16) bool) {
	defer remote.Close()
	var port uint16
	if binary.Read(remote, binary.BigEndian, &port) != nil {
		return
	}
	var local net.Conn
	if allowed(port) {
		local = dialLoopback(port)
	}
	if local == nil {
		_, _ = remote.Write([]byte{answerFailed})
		return
	}
	var requests sync.WaitGroup
	requests.Go(func() {
		_, _ = io.Copy(local, remote)
		_, _ = io.Copy(io.Discard, remote) // a server that stops reading may still be answering
		local.Close()
	})
	if _, err := remote.Write([]byte{answerConnected}); err == nil {
		_, _ = io.Copy(remote, local)
	}
	_, _ = remote.Close(), local.Close()
	requests.Wait()
}

// dialLoopback tries both addresses, since a server told to listen on localhost takes either. It returns nil if both fail.
func dialLoopback(port uint16) net.Conn {
	for _, host := range []string{"127.0.0.1", "::1"} {
		if conn, err := net.DialTimeout("tcp", net.JoinHostPort(host, strconv.Itoa(int(port))), dialTimeout); err == nil {
			return conn
		}
	}
	return nil
}
