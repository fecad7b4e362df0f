// Package socket is the server's end of a websocket, shaped for CDP clients.
//
// gorilla/websocket answers the handshake and reads. Messages are written here,
// each as one frame and many to a system call, because go-rod cannot read
// fragments and gorilla makes a call for every message.
package socket

import (
	"bytes"
	"encoding/binary"
	"io"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/gorilla/websocket"
)

const (
	// A write may take stallTimeout, plus a second for each slowestRate bytes.
	stallTimeout = time.Minute
	slowestRate  = 128 << 10

	// Messages up to copyLimit bytes are gathered in a buffer of batchBytes.
	// Larger ones are written from where they lie.
	copyLimit  = 8 << 10
	batchBytes = 64 << 10

	maxHeaderBytes      = 10
	maxCloseReasonBytes = 123
	finalFrame          = 0x80
)

// pingEvent stands in for a ping. It belongs to a target session that
// does not exist, and clients drop such events in silence, as they must for a
// page that has just closed.
var pingEvent = []byte(`{"method":"Browserpool.ping","params":{},"sessionId":"00000000000000000000000000000000"}`)

// Socket is an accepted websocket. One goroutine may read it; any may write.
type Socket struct {
	ws              *websocket.Conn
	conn            net.Conn
	noControlFrames bool
	pingFailure     atomic.Pointer[error] // the kernel tells only one caller why a socket failed

	mu        sync.Mutex // held for the whole of a write
	lastWrite time.Time
	closing   bool
	pinger    *time.Timer
}

// NextMessage waits for the peer's next message and skips what is unread of the last.
func (s *Socket) NextMessage() (io.Reader, error) {
	_, r, err := s.ws.NextReader()
	if failure := s.pingFailure.Load(); err != nil && failure != nil {
		return nil, *failure
	}
	return r, err
}

type batch struct {
	gathered [batchBytes]byte
	parts    net.Buffers
}

var batches = sync.Pool{New: func() any { return new(batch) }}

// Write sends each message as one text frame. It blocks until all are written.
func (s *Socket) Write(messages ...[]byte) error {
	b := batches.Get().(*batch)
	defer batches.Put(b)
	s.mu.Lock()
	defer s.mu.Unlock()
	for len(messages) > 0 {
		messages = b.fill(messages)
		err := s.writeLocked(b.parts)
		clear(b.parts)
		if err != nil {
			return err
		}
	}
	return nil
}

// fill frames as many messages as fit into b.parts, and returns the rest.
func (b *batch) fill(messages [][]byte) [][]byte {
	b.parts = b.parts[:0]
	free := b.gathered[:0]
	for len(messages) > 0 && cap(free)-len(free) >= maxHeaderBytes+copyLimit {
		message := messages[0]
		messages = messages[1:]
		free = appendHeader(free, websocket.TextMessage, len(message))
		if len(message) <= copyLimit {
			free = append(free, message...)
			continue
		}
		b.parts = append(b.parts, free, message)
		free = free[len(free):]
	}
	if len(free) > 0 {
		b.parts = append(b.parts, free)
	}
	return messages
}

func appendHeader(b []byte, opcode byte, length int) []byte {
	b = append(b, finalFrame|opcode)
	switch {
	case length < 126:
		return append(b, byte(length))
	case length < 1<<16:
		return binary.BigEndian.AppendUint16(append(b, 126), uint16(length))
	default:
		return binary.BigEndian.AppendUint64(append(b, 127), uint64(length))
	}
}

func frame(opcode byte, payload []byte) []byte {
	return append(appendHeader(nil, opcode, len(payload)), payload...)
}

func (s *Socket) writeLocked(parts net.Buffers) error {
	if s.closing {
		return net.ErrClosed
	}
	size := 0
	for _, part := range parts {
		size += len(part)
	}
	s.lastWrite = time.Now()
	// A failure to set a deadline means a closed socket, which the write reports.
	_ = s.conn.SetWriteDeadline(s.lastWrite.Add(stallTimeout + time.Duration(size/slowestRate)*time.Second))
	_, err := parts.WriteTo(s.conn)
	// Nothing can follow half a frame.
	s.closing = err != nil
	return err
}

// writeControl sends a whole control frame to a peer that can take one.
func (s *Socket) writeControl(control []byte) error {
	if s.noControlFrames {
		return nil
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closing {
		return nil // an error for a late pong would stop the reader short of the peer's close frame
	}
	err := s.writeLocked(net.Buffers{control})
	if control[0] == finalFrame|websocket.CloseMessage {
		s.closing = true
	}
	return err
}

// StartPings writes something harmless whenever nothing has been written
// for interval, so that a load balancer does not take the socket for idle.
// That is a ping frame, or pingEvent if the peer is go-rod or asEvents is set.
func (s *Socket) StartPings(interval time.Duration, asEvents bool) {
	ping := frame(websocket.PingMessage, nil)
	if asEvents || s.noControlFrames {
		ping = frame(websocket.TextMessage, pingEvent)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.pinger = time.AfterFunc(interval, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.closing {
			return
		}
		if time.Since(s.lastWrite) >= interval {
			if err := s.writeLocked(net.Buffers{ping}); err != nil {
				s.pingFailure.Store(&err)
				s.conn.Close() // the reader reports the failure
				return
			}
		}
		s.pinger.Reset(interval - time.Since(s.lastWrite))
	})
}

// Goodbye sends a close frame, with as much of reason as fits, and ends the
// writing half. The peer's answer ends the reading.
func (s *Socket) Goodbye(code int, reason string) {
	reason = strings.ToValidUTF8(reason[:min(len(reason), maxCloseReasonBytes)], "")
	// Both fail only when the peer has gone, and then there is nobody to tell.
	_ = s.writeControl(frame(websocket.CloseMessage, websocket.FormatCloseMessage(code, reason)))
	if conn, ok := s.conn.(interface{ CloseWrite() error }); ok {
		_ = conn.CloseWrite()
	}
}

// Close closes the socket at once, which ends any read or write under way.
func (s *Socket) Close() {
	s.conn.Close()
	s.mu.Lock()
	defer s.mu.Unlock()
	s.closing = true
	if s.pinger != nil {
		s.pinger.Stop()
	}
}

// gorillaConn is the connection as gorilla sees it. Gorilla's first write is
// the 101. The later ones are control frames, which take their turn with ours.
type gorillaConn struct {
	net.Conn
	socket   *Socket
	upgraded bool
}

func (c *gorillaConn) Write(p []byte) (int, error) {
	if c.upgraded {
		return len(p), c.socket.writeControl(p)
	}
	c.upgraded = true
	response := p
	if c.socket.noControlFrames {
		response = bytes.Replace(p, acceptValue(standInKey), acceptValue(rodKey), 1)
	}
	c.socket.mu.Lock()
	defer c.socket.mu.Unlock()
	return len(p), c.socket.writeLocked(net.Buffers{response})
}

// SetWriteDeadline does nothing: the second that gorilla allows for a pong
// would cut short a large write that is under way.
func (*gorillaConn) SetWriteDeadline(time.Time) error { return nil }
