package cdp

import (
	"bufio"
	"bytes"
	"context"
	"fmt"
	"io"
	"net/http"
	"slices"
	"time"

	"github.com/gorilla/websocket"
)

// webSocket is the transport to a Chrome's debugging port.
type webSocket struct {
	conn  *websocket.Conn
	limit int
}

// Dial returns the transport to the browser websocket at url, such as
// ws://host:9222/devtools/browser/ID. ctx bounds only the handshake.
func Dial(ctx context.Context, url string) (Transport, error) {
	dialer := websocket.Dialer{HandshakeTimeout: time.Minute, ReadBufferSize: 256 << 10, WriteBufferSize: 256 << 10}
	conn, response, err := dialer.DialContext(ctx, url, nil)
	if err == nil {
		return &webSocket{conn, maxMessageBytes}, nil
	}
	if response != nil && response.StatusCode != http.StatusSwitchingProtocols {
		_ = response.Body.Close()
		return nil, fmt.Errorf("%w: status %s", err, response.Status)
	}
	return nil, err
}

func (w *webSocket) Read() ([]byte, error) {
	_, reader, err := w.conn.NextReader()
	if err != nil {
		return nil, err
	}
	message, err := io.ReadAll(io.LimitReader(reader, int64(w.limit)+1))
	if err != nil || len(message) <= w.limit {
		return message, err
	}
	tail := bufio.NewReader(io.MultiReader(bytes.NewReader(message[len(message)-oversizeEnd:]), reader))
	for {
		// While a full buffer is ahead, the end is further on.
		ahead, err := tail.Peek(tail.Size())
		if err == io.EOF {
			return nil, &oversizeError{slices.Concat(message[:oversizeEnd], ahead[len(ahead)-oversizeEnd:])}
		} else if err != nil {
			return nil, err
		}
		_, _ = tail.Discard(len(ahead) - oversizeEnd)
	}
}

func (w *webSocket) Write(messages [][]byte) error {
	for _, message := range messages {
		if err := w.conn.WriteMessage(websocket.TextMessage, message); err != nil {
			return err
		}
	}
	return nil
}

func (w *webSocket) Close() error { return w.conn.Close() }
