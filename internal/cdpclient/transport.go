package cdpclient

import (
	"bytes"
	"context"

	"github.com/gorilla/websocket"
)

// A Transport carries whole messages, as proxy.Conn and cdp.Conn do. One goroutine
// sends while another receives, and both must return when their context ends.
type Transport interface {
	Send(ctx context.Context, command []byte) error
	// Receive waits for messages. They need last only until its next call.
	Receive(ctx context.Context) ([][]byte, error)
}

// maxKeptBytes is the largest buffer that is kept for the next message.
const maxKeptBytes = 32 << 20

type socket struct {
	conn    *websocket.Conn
	message bytes.Buffer
}

// Websocket returns a transport on conn, which it closes to interrupt a read or a write. Its owner must still close it.
func Websocket(conn *websocket.Conn) Transport { return &socket{conn: conn} }

func (s *socket) Send(ctx context.Context, command []byte) error {
	defer context.AfterFunc(ctx, s.hangUp)()
	return s.conn.WriteMessage(websocket.TextMessage, command)
}

func (s *socket) Receive(ctx context.Context) ([][]byte, error) {
	defer context.AfterFunc(ctx, s.hangUp)()
	if s.message.Reset(); s.message.Cap() > maxKeptBytes {
		s.message = bytes.Buffer{}
	}
	_, next, err := s.conn.NextReader()
	if err == nil {
		_, err = s.message.ReadFrom(next)
	}
	if err != nil {
		return nil, err
	}
	return [][]byte{s.message.Bytes()}, nil
}

func (s *socket) hangUp() { s.conn.Close() }
