package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"

	"github.com/gorilla/websocket"
)

const (
	maxMessageBytes = 256 << 20 // the most that a server sends
	maxRefusalBytes = 1 << 10
)

// session is the connection to the server, as a [cdp.Transport].
type session struct {
	socket *websocket.Conn
}

// dial blocks while the server keeps it in the queue, for as long as the server's
// --queue-timeout. Its errors leave out the query, which holds the access token.
func dial(address string) (*session, error) {
	server, err := url.Parse(address)
	if err != nil || server.Host == "" || server.Scheme != "ws" && server.Scheme != "wss" {
		return nil, errors.New("set BROWSERPOOL_URL to the server's ws:// or wss:// address, with ?token= if it needs one")
	}
	socket, response, err := new(websocket.Dialer).Dial(address, nil)
	if response != nil {
		defer response.Body.Close()
	}
	switch {
	case errors.Is(err, websocket.ErrBadHandshake):
		return nil, fmt.Errorf("%s refused the session: %s", server.Host, refusal(response))
	case err != nil:
		return nil, fmt.Errorf("connect to %s, which BROWSERPOOL_URL names: %w", server.Host, err)
	}
	socket.SetReadLimit(maxMessageBytes)
	return &session{socket}, nil
}

// failure is how both an HTTP refusal and a CDP reply carry an error.
type failure struct {
	Error struct {
		Message string `json:"message"`
	} `json:"error"`
}

func refusal(response *http.Response) string {
	var body failure
	if json.NewDecoder(io.LimitReader(response.Body, maxRefusalBytes)).Decode(&body) != nil || body.Error.Message == "" {
		return response.Status
	}
	return body.Error.Message
}

// open opens a page. Call it before relaying: nothing is subscribed to yet, so
// the next message is the reply.
func (s *session) open(page string) error {
	type params struct {
		URL string `json:"url"`
	}
	var reply failure
	err := s.socket.WriteJSON(struct {
		ID     int    `json:"id"`
		Method string `json:"method"`
		Params params `json:"params"`
	}{1, "Target.createTarget", params{page}})
	if err == nil {
		err = s.socket.ReadJSON(&reply)
	}
	if err == nil && reply.Error.Message != "" {
		err = errors.New(reply.Error.Message)
	}
	if err != nil {
		return fmt.Errorf("open the URL on the command line: %w", err)
	}
	return nil
}

// Read returns io.EOF once the session has ended at the client's own request.
func (s *session) Read() ([]byte, error) {
	_, message, err := s.socket.ReadMessage()
	switch {
	case websocket.IsCloseError(err, websocket.CloseNormalClosure):
		return nil, io.EOF
	case err != nil:
		return nil, fmt.Errorf("the session ended: %w", err)
	}
	return message, nil
}

func (s *session) Write(messages [][]byte) error {
	for _, message := range messages {
		if err := s.socket.WriteMessage(websocket.TextMessage, message); err != nil {
			return err
		}
	}
	return nil
}

func (s *session) Close() error { return s.socket.Close() }
