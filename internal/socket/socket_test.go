package socket

import (
	"bytes"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"github.com/gorilla/websocket"
)

func TestBatchesArriveWholeAmongPingsAndPongs(t *testing.T) {
	var messages [][]byte
	for i := range 200 {
		sizes := []int{0, 125, 126, copyLimit, copyLimit + 1, 1<<16 - 1, 1 << 16, 3000}
		messages = append(messages, bytes.Repeat([]byte{'a' + byte(i%26)}, sizes[i%len(sizes)]))
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s, err := Accept(w, r)
		if err != nil {
			t.Error(err)
			return
		}
		defer s.Close()
		s.StartPings(time.Millisecond, false)
		read := make(chan struct{})
		go func() {
			defer close(read)
			_, _ = s.NextMessage()
		}()
		if err := s.Write(messages...); err != nil {
			t.Error(err)
		}
		s.Goodbye(websocket.CloseGoingAway, strings.Repeat("é", 100))
		<-read
	}))
	defer server.Close()
	ws, response, err := websocket.DefaultDialer.Dial("ws://"+server.Listener.Addr().String(), nil)
	if err != nil {
		t.Fatal(err)
	}
	response.Body.Close()
	defer ws.Close()
	for i, want := range messages {
		if err := ws.WriteMessage(websocket.PingMessage, []byte("ping")); err != nil {
			t.Fatal(err)
		}
		if _, got, err := ws.ReadMessage(); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("message %d: got %d bytes, %v; want %d", i, len(got), err, len(want))
		}
	}
	if _, _, err := ws.ReadMessage(); !websocket.IsCloseError(err, websocket.CloseGoingAway) {
		t.Errorf("got %v, want a close frame", err)
	}
}

func TestLargeMessagesAreNotCopied(t *testing.T) {
	large := make([]byte, copyLimit+1)
	var b batch
	if rest := b.fill([][]byte{[]byte("a"), []byte("b"), large, []byte("c")}); len(rest) != 0 || len(b.parts) != 3 || &b.parts[1][0] != &large[0] {
		t.Errorf("got %d parts and %d messages left over, want the large one between two others", len(b.parts), len(rest))
	}
}
