package cdpclient

import (
	"context"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gorilla/websocket"
)

func TestAWebsocketsRepliesOutlastItsBufferAndItsReadCanBeInterrupted(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		conn, err := new(websocket.Upgrader).Upgrade(w, r, nil)
		if err != nil {
			return
		}
		defer conn.Close()
		for err == nil {
			var command []byte
			if _, command, err = conn.ReadMessage(); err == nil {
				err = conn.WriteMessage(websocket.TextMessage, []byte(strings.Replace(string(command), "params", "result", 1)))
			}
		}
	}))
	defer server.Close()
	conn, response, err := websocket.DefaultDialer.Dial("ws://"+server.Listener.Addr().String(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	defer conn.Close()
	life, end := context.WithCancel(t.Context())
	client, ended := New(life, Websocket(conn)), make(chan error)
	go func() { ended <- client.Run(guard, nil) }()
	var replies []Message
	for _, text := range []string{"one", "two"} {
		expectError(t, client.On("").Await(life, "A.b", text, func(m Message) error { replies = append(replies, m); return nil }), nil)
	}
	if got := string(replies[0].Result) + string(replies[1].Result); got != `"one""two"` {
		t.Errorf("got %s", got)
	}
	end()
	expectError(t, <-ended, context.Canceled)
}
