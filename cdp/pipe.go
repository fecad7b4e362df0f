package cdp

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"slices"
	"syscall"
)

// Transport carries whole messages to and from one Chrome. One goroutine reads
// and one writes; Close may come from any, and interrupts both.
type Transport interface {
	// Read blocks for the next message, which the caller then owns.
	Read() ([]byte, error)
	// Write sends the messages in order.
	Write(messages [][]byte) error
	Close() error
}

// oversizeError is a transport's report of a message that it read and threw
// away. The transport is still usable.
type oversizeError struct {
	ends []byte // its first and last bytes, which hold the envelope
}

func (*oversizeError) Error() string { return ErrMessageTooLarge.Error() }

// oversizeEnd is how much of each end of an oversize message is kept.
const oversizeEnd = 256

// pipe is the transport of --remote-debugging-pipe: each message ends in a NUL.
type pipe struct {
	from, to io.Closer
	limit    int
	reader   *bufio.Reader
	writer   *bufio.Writer
	raw      syscall.RawConn // nil unless writes never block
}

// NewPipe returns the transport over the two ends of a Chrome's debugging pipe.
// Closing it closes both.
func NewPipe(fromChrome io.ReadCloser, toChrome io.WriteCloser) Transport {
	return &pipe{
		raw:    nonblockingPipe(toChrome),
		from:   fromChrome,
		to:     toChrome,
		limit:  maxMessageBytes,
		reader: bufio.NewReaderSize(fromChrome, 256<<10),
		writer: bufio.NewWriterSize(toChrome, 64<<10),
	}
}

func (p *pipe) Read() ([]byte, error) {
	var chunks [][]byte
	size := 0
	for {
		chunk, err := p.reader.ReadSlice(0)
		more := errors.Is(err, bufio.ErrBufferFull)
		if err != nil && !more {
			return nil, err
		}
		if !more {
			chunk = chunk[:len(chunk)-1]
		}
		size += len(chunk)
		switch {
		case !more && chunks == nil:
			return bytes.Clone(chunk), nil
		case !more && size <= p.limit:
			return bytes.Join(append(chunks, chunk), nil), nil
		case !more:
			tail := slices.Concat(chunks[len(chunks)-1], chunk)
			return nil, &oversizeError{slices.Concat(chunks[0][:oversizeEnd], tail[len(tail)-oversizeEnd:])}
		case size > p.limit && chunks != nil:
			chunks = [][]byte{chunks[0], bytes.Clone(chunk)}
		default:
			chunks = append(chunks, bytes.Clone(chunk))
		}
	}
}

func (p *pipe) Write(messages [][]byte) error {
	for _, message := range messages {
		// A bufio.Writer keeps its first error for Flush.
		_, _ = p.writer.Write(message)
		_ = p.writer.WriteByte(0)
	}
	return p.writer.Flush()
}

func (p *pipe) Close() error { return errors.Join(p.to.Close(), p.from.Close()) }
