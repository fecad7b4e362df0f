package egress

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"log/slog"
	"net"
	"sync"

	"github.com/browserpool/browserpool/internal/contain"
)

// splice copies both ways until either side or ctx ends, and closes both. Neither
// TLS nor a websocket has a use for a half-closed connection.
func splice(ctx context.Context, log *slog.Logger, a, b net.Conn) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var copying sync.WaitGroup
	guard := contain.Guard{Log: log, End: cancel}
	copying.Go(guard.Func(func() { _, _ = io.Copy(a, b); cancel() }))
	copying.Go(guard.Func(func() { _, _ = io.Copy(b, a); cancel() }))
	<-ctx.Done()
	_, _ = a.Close(), b.Close()
	copying.Wait()
}

// withBuffered returns conn with the bytes put back that reader took from it too early.
func withBuffered(conn net.Conn, reader *bufio.Reader) net.Conn {
	early, _ := reader.Peek(reader.Buffered())
	if len(early) == 0 {
		return conn
	}
	return bufferedConn{conn, io.MultiReader(bytes.NewReader(early), conn)}
}

type bufferedConn struct {
	net.Conn
	reader io.Reader
}

func (c bufferedConn) Read(p []byte) (int, error) { return c.reader.Read(p) }
