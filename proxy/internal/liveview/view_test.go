package liveview

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/buffered"
)

// scriptedConn calls send for each command, and says what next returns.
type scriptedConn struct {
	send func()
	next func() string
}

func (c scriptedConn) Send(context.Context, []byte) error { c.send(); return nil }

func (c scriptedConn) Receive(context.Context) ([][]byte, error) {
	return [][]byte{[]byte(c.next())}, nil
}

var errCutOff = errors.New("cut off")

// show returns why a view of conn ended, whose viewer says what is given and never reads.
func show(t *testing.T, conn Conn, budget *buffered.Budget, says ...string) error {
	log, ended := slog.New(slog.DiscardHandler), make(chan error)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		view, err := Accept(w, r, log)
		if err == nil {
			ctx, cancel := context.WithCancelCause(t.Context())
			defer cancel(nil)
			err = view.Run(ctx, NewWatcher(t.Context(), conn, log), budget.Open(func() { cancel(errCutOff) }))
			defer view.Close("", "")
		}
		ended <- err
	}))
	defer server.Close()
	viewer, response, err := websocket.DefaultDialer.Dial("ws://"+server.Listener.Addr().String(), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	defer viewer.Close()
	for _, text := range says {
		if err := viewer.WriteMessage(websocket.TextMessage, []byte(text)); err != nil {
			t.Fatal(err)
		}
	}
	return <-ended
}

func TestAViewersOwnFailureIsNoFaultOfOurs(t *testing.T) {
	silent := scriptedConn{func() {}, func() string { <-t.Context().Done(); return "{}" }}
	if err := show(t, silent, buffered.New(0), "not JSON"); !errors.Is(err, fault.EndClientLeft) {
		t.Errorf("got %v", err)
	}
}

func TestAPanicEndsTheView(t *testing.T) {
	for name, conn := range map[string]scriptedConn{
		"sending":   {func() { panic("fault") }, func() string { return "{}" }},
		"receiving": {func() {}, func() string { panic("fault") }},
	} {
		if err := show(t, conn, buffered.New(0)); !errors.As(err, new(*contain.Panic)) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestPicturesThatWaitCountAgainstTheNodesBound(t *testing.T) {
	const picture = 1 << 20
	frame := fmt.Sprintf(`{"method":"Page.screencastFrame","params":{"data":%q}}`, strings.Repeat("a", picture))
	// One fits. A second waits while the first is being written.
	if err := show(t, scriptedConn{func() {}, func() string { return frame }}, buffered.New(picture*3/2)); !errors.Is(err, errCutOff) {
		t.Errorf("got %v", err)
	}
}

func TestAnOlderPictureNeverReplacesANewer(t *testing.T) {
	w := &Watcher{view: &View{frames: make(chan update, 1), waiting: buffered.New(0).Open(func() {})}}
	for _, step := range []struct {
		takenAt float64
		shown   bool
	}{{1000.2, true}, {1000.1, false}, {1000.3, true}, {400, true}, {399.9, false}} {
		params := fmt.Appendf(nil, `{"data":"","metadata":{"timestamp":%v}}`, step.takenAt)
		if err := w.showFrame(cdpclient.Message{Params: params}); err != nil {
			t.Fatal(err)
		}
		if shown := len(w.view.frames) == 1; shown != step.shown {
			t.Fatalf("the picture of %v is shown: %v", step.takenAt, shown)
		} else if shown {
			<-w.view.frames
		}
	}
}
