package bridge

import (
	"context"
	"net"
	"net/http"
	"time"

	"github.com/gorilla/websocket"
)

const (
	connectTimeout = 30 * time.Second
	closeTimeout   = 2 * time.Second
	socketBuffer   = 64 << 10
)

// dialWebsocket gives up on a handshake that is held when ctx ends; gorilla heeds only a deadline.
func dialWebsocket(ctx context.Context, address string) (*websocket.Conn, *http.Response, error) {
	stop := func() bool { return true }
	defer func() { stop() }()
	dialer := websocket.Dialer{
		Proxy: http.ProxyFromEnvironment, ReadBufferSize: socketBuffer, WriteBufferSize: socketBuffer,
		NetDialContext: func(dialing context.Context, network, address string) (net.Conn, error) {
			conn, err := (&net.Dialer{Timeout: connectTimeout}).DialContext(dialing, network, address)
			if err == nil {
				stop = context.AfterFunc(ctx, func() { conn.Close() })
			}
			return conn, err
		},
	}
	return dialer.DialContext(ctx, address, http.Header{"User-Agent": {"browserpool-bridge"}})
}

// A Transport carries whole messages to and from a local client. One goroutine
// reads and one writes; Close may come from any, and interrupts both.
type Transport interface {
	Read() ([]byte, error)
	Write(messages [][]byte) error
	Close() error
}

// A clientSocket is a local client's websocket.
type clientSocket struct{ *websocket.Conn }

func (s clientSocket) Read() ([]byte, error) {
	_, message, err := s.ReadMessage()
	return message, err
}

func (s clientSocket) Write(messages [][]byte) error {
	for _, message := range messages {
		if err := s.WriteMessage(websocket.TextMessage, message); err != nil {
			return err
		}
	}
	return nil
}

// accept completes a local client's handshake, or answers it with an error and returns nil.
func accept(w http.ResponseWriter, r *http.Request) Transport {
	// The origin has been checked.
	upgrader := websocket.Upgrader{CheckOrigin: func(*http.Request) bool { return true }, WriteBufferSize: socketBuffer}
	socket, err := upgrader.Upgrade(w, r, nil)
	if err != nil {
		return nil
	}
	socket.SetReadLimit(maxMessageBytes)
	return clientSocket{socket}
}
