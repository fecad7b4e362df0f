package proxy

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"log/slog"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/gorilla/websocket"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
)

const patience = time.Minute

// A testNode is a Server with room for one session, two pages and one waiter, on a real Chrome.
type testNode struct {
	*Server
	t    *testing.T
	addr string
	stop context.CancelFunc

	mu     sync.Mutex
	logged bytes.Buffer
}

func startNode(t *testing.T, cfg Config) *testNode {
	t.Helper()
	return startFleetNode(t, cfg, "test", 1, nil)
}

func startFleetNode(t *testing.T, cfg Config, name string, capacity int, store redis.UniversalClient) *testNode {
	t.Helper()
	return startNodeWithin(t, cfg, limiter.Config{Node: name, Capacity: capacity, MaxPages: 2, MaxQueue: 1}, store)
}

func startNodeWithin(t *testing.T, cfg Config, limits limiter.Config, store redis.UniversalClient) *testNode {
	t.Helper()
	n := &testNode{t: t}
	log, reg := slog.New(slog.NewTextHandler(n, &slog.HandlerOptions{Level: slog.LevelDebug})), prometheus.NewRegistry()
	cfg.Node = limits.Node
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	n.must(err)
	limits.Address = "http://" + listener.Addr().String()
	lim, err := limiter.New(limits, store, log, reg)
	n.must(err)
	n.must(lim.Join(t.Context()))
	browsers, err := pool.New(pool.Config{DataDir: t.TempDir(), Capacity: limits.Capacity, NoSandbox: true}, log, reg)
	n.must(err)
	n.Server, n.addr = New(cfg, lim, browsers, log, reg), listener.Addr().String()

	serving, stopServing := context.WithCancel(t.Context())
	backing, stopBacking := context.WithCancel(context.Background())
	n.stop = stopServing
	var running sync.WaitGroup
	for _, run := range []func() error{
		func() error { return lim.Run(backing) },
		func() error { return browsers.Run(backing) },
		func() error { defer stopBacking(); return n.Run(serving, listener) },
	} {
		running.Go(func() {
			if err := run(); err != nil {
				t.Error(err)
			}
		})
	}
	t.Cleanup(running.Wait)
	return n
}

func (n *testNode) Write(p []byte) (int, error) {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.logged.Write(p)
}

func (n *testNode) logs() string {
	n.mu.Lock()
	defer n.mu.Unlock()
	return n.logged.String()
}

func (n *testNode) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

// expect checks a response's status and returns its body.
func (n *testNode) expect(status int, method, path string) string {
	n.t.Helper()
	r, err := http.NewRequestWithContext(n.t.Context(), method, "http://"+n.addr+path, nil)
	n.must(err)
	response, err := http.DefaultClient.Do(r)
	n.must(err)
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	n.must(err)
	if response.StatusCode != status {
		n.t.Fatalf("%s %s: got %d %s, want %d", method, path, response.StatusCode, body, status)
	}
	return string(body)
}

// await polls a route until its body has some text in it.
func (n *testNode) await(path, want string) {
	n.t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(10 * time.Millisecond) {
		body := n.expect(http.StatusOK, http.MethodGet, path)
		if strings.Contains(body, want) {
			return
		}
		if time.Now().After(deadline) {
			n.t.Fatalf("%s never had %s in it:\n%s", path, want, body)
		}
	}
}

type peerSocket struct {
	*websocket.Conn
	n *testNode
}

// dial sends no User-Agent, as chromedp does.
func (n *testNode) dial(path string) peerSocket {
	n.t.Helper()
	ws, response, err := websocket.DefaultDialer.Dial("ws://"+n.addr+path, http.Header{"User-Agent": {""}})
	n.must(err)
	response.Body.Close()
	n.t.Cleanup(func() { ws.Close() })
	n.must(ws.SetReadDeadline(time.Now().Add(patience)))
	return peerSocket{ws, n}
}

func (p peerSocket) send(command string) {
	p.n.t.Helper()
	p.n.must(p.WriteMessage(websocket.TextMessage, []byte(command)))
}

// expectReply checks that the next reply has some text in it.
func (p peerSocket) expectReply(want string) {
	p.n.t.Helper()
	for {
		_, message, err := p.ReadMessage()
		p.n.must(err)
		var reply struct{ ID int }
		p.n.must(json.Unmarshal(message, &reply))
		if reply.ID == 0 {
			continue
		}
		if !strings.Contains(string(message), want) {
			p.n.t.Fatalf("got %.300s, want %s in it", message, want)
		}
		return
	}
}

// expectEnding checks the close frame.
func (p peerSocket) expectEnding(want *Ending) {
	p.n.t.Helper()
	var err error
	for err == nil {
		_, _, err = p.ReadMessage()
	}
	if !websocket.IsCloseError(err, want.CloseCode) || !strings.HasSuffix(err.Error(), want.Error()) {
		p.n.t.Fatalf("got %v, want %v", err, want)
	}
}

func codeOf(err error) string {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal.Code
	}
	return ""
}
