package bridge

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/internal/socket"
)

const (
	connectTimeout = 30 * time.Second
	closeTimeout   = 2 * time.Second
	socketBuffer   = 64 << 10
)

// dialWebsocket gives up on a handshake that is held when ctx ends; gorilla heeds only a deadline.
func dialWebsocket(ctx context.Context, address string, header http.Header) (*websocket.Conn, *http.Response, error) {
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
	header.Set("User-Agent", "browserpool-bridge")
	return dialer.DialContext(ctx, address, header)
}

// A refusedError is the answer to a handshake.
type refusedError struct {
	error
	status int
}

// open dials one of the server's sockets. It escapes the values of more, and returns the headers of the answer.
func (s *Server) open(ctx context.Context, address string, more http.Header) (conn *websocket.Conn, answer http.Header, err error) {
	header := s.api.Header()
	for name, values := range more {
		for _, value := range values {
			header.Add(name, url.QueryEscape(value))
		}
	}
	conn, response, err := dialWebsocket(ctx, address, header)
	if response != nil {
		defer response.Body.Close()
	}
	switch {
	case errors.Is(err, websocket.ErrBadHandshake):
		return nil, nil, &refusedError{fmt.Errorf("%s refused the session: %w", s.host, s.api.Refusal(response)), response.StatusCode}
	case err != nil:
		return nil, nil, s.api.Unreachable(err)
	}
	conn.SetReadLimit(maxMessageBytes)
	return conn, response.Header, nil
}

// A Transport carries whole messages to and from a local client. One goroutine
// reads and one writes; Close may come from any, and interrupts both.
type Transport interface {
	Read() ([]byte, error)
	Write(messages [][]byte) error
	Close() error
}

// A clientSocket is a local client's websocket.
type clientSocket struct{ socket *socket.Socket }

func (s clientSocket) Read() ([]byte, error) {
	next, err := s.socket.NextMessage()
	if err != nil {
		return nil, err
	}
	message, err := io.ReadAll(io.LimitReader(next, maxMessageBytes+1))
	if len(message) > maxMessageBytes {
		return nil, errors.New("the message is too large")
	}
	return message, err
}

func (s clientSocket) Write(messages [][]byte) error { return s.socket.Write(messages...) }

func (s clientSocket) Close() error {
	s.socket.Close()
	return nil
}

// accept completes a local client's handshake, or answers it with an error and returns nil. The origin has been checked.
func accept(w http.ResponseWriter, r *http.Request) Transport {
	if err := socket.Check(r); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return nil
	}
	accepted, err := socket.Accept(w, r)
	if err != nil {
		return nil
	}
	return clientSocket{accepted}
}
