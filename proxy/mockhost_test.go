package proxy

import (
	"context"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/limiter"
)

const roomyQueue = 10

// A mockHost is a node with room for one session, whose links the test answers. Like
// a node of the first release, it does not say that it is strict.
type mockHost struct {
	*limiter.Limiter
	t     *testing.T
	links chan *websocket.Conn
}

func startMockHost(t *testing.T, store redis.UniversalClient) *mockHost {
	t.Helper()
	m := &mockHost{t: t, links: make(chan *websocket.Conn)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		ws, err := new(websocket.Upgrader).Upgrade(w, r, nil)
		if err != nil {
			return
		}
		select {
		case m.links <- ws:
		case <-t.Context().Done():
			ws.Close()
		}
	}))
	t.Cleanup(server.Close)
	var err error
	if m.Limiter, err = limiter.New(limiter.Config{Node: "mock", Address: server.URL, Capacity: 1, MaxQueue: roomyQueue}, store, nil, nil); err == nil {
		err = m.Join(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() {
		if err := m.Run(t.Context()); err != nil {
			t.Error(err)
		}
	})
	t.Cleanup(running.Wait)
	return m
}

// pause returns once the fleet knows.
func (m *mockHost) pause() (resume func()) {
	m.t.Helper()
	resume = m.Pause("the test says so")
	if _, err := m.Status(m.t.Context()); err != nil {
		m.t.Fatal(err)
	}
	return resume
}

// accept takes the next link, and returns the grant in its transfer, or "" if the link closed without one.
func (m *mockHost) accept() (link *websocket.Conn, grant string) {
	m.t.Helper()
	select {
	case link = <-m.links:
	case <-time.After(patience):
		m.t.Fatal("no node called")
	}
	m.t.Cleanup(func() { link.Close() })
	var transfer struct{ Grant string }
	if link.ReadJSON(&transfer) != nil {
		return link, ""
	}
	return link, transfer.Grant
}

func TestSessionThatNeedsALaterNodeIsNeverSentToAnEarlierOne(t *testing.T) {
	for name, test := range map[string]struct {
		options Options
		sent    bool
	}{
		"plain":     {Options{}, true},
		"alone":     {Options{Alone: true}, false},
		"exclusive": {Options{Mode: "exclusive"}, false},
	} {
		t.Run(name, func(t *testing.T) {
			store := startStore(t)
			gateway, earlier := startFleetNode(t, Config{}, "gateway", 0, store), startMockHost(t, store)
			ctx, leave := context.WithCancel(t.Context())
			var opening sync.WaitGroup
			defer opening.Wait()
			defer leave()
			opening.Go(func() {
				if _, err := gateway.Open(ctx, test.options); ctx.Err() == nil {
					t.Errorf("the client did not go on waiting: %v", err)
				}
			})
			if _, grant := earlier.accept(); (grant != "") != test.sent {
				t.Errorf("the earlier node was sent the grant %q", grant)
			}
			if !test.sent {
				gateway.await("/status", `"waiting":1`)
			}
		})
	}
}
