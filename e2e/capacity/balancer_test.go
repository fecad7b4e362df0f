package capacity

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/browserpool/browserpool/e2e/internal/harness"
)

// A balancer deals requests in turn to the nodes whose /readyz last answered 200.
// It passes over a node that refuses the connection, and repeats no request.
type balancer struct {
	url string

	mu    sync.Mutex
	nodes []string
	ready []string
	turn  int
}

func startBalancer(t *testing.T) *balancer {
	b := &balancer{}
	server := httptest.NewServer(&httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) {
			r.Out.URL.Scheme, r.Out.URL.Host = "http", r.In.Host
			r.SetXForwarded()
		},
		Transport: &http.Transport{DialContext: b.dial, DisableKeepAlives: true},
	})
	b.url = "ws://" + server.Listener.Addr().String() + "/"
	var prober sync.WaitGroup
	prober.Go(func() {
		for t.Context().Err() == nil {
			b.probe()
			time.Sleep(100 * time.Millisecond)
		}
	})
	t.Cleanup(func() {
		prober.Wait()
		server.Close()
	})
	return b
}

// setNodes replaces the nodes that are probed.
func (b *balancer) setNodes(nodes []*harness.Node) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.nodes = nil
	for _, node := range nodes {
		b.nodes = append(b.nodes, node.Addr)
	}
}

func (b *balancer) probe() {
	b.mu.Lock()
	nodes := b.nodes
	b.mu.Unlock()
	client := http.Client{Timeout: harness.Patience, Transport: &http.Transport{DisableKeepAlives: true}}
	var ready []string
	for _, node := range nodes {
		response, err := client.Get("http://" + node + "/readyz")
		if err != nil {
			continue
		}
		response.Body.Close()
		if response.StatusCode == http.StatusOK {
			ready = append(ready, node)
		}
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.ready = ready
}

func (b *balancer) uses(node *harness.Node) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Contains(b.ready, node.Addr)
}

func (b *balancer) dial(ctx context.Context, network, _ string) (conn net.Conn, err error) {
	b.mu.Lock()
	b.turn++
	ready, turn := b.ready, b.turn
	b.mu.Unlock()
	err = errors.New("no node is ready")
	for i := 0; i < len(ready) && err != nil; i++ {
		conn, err = new(net.Dialer).DialContext(ctx, network, ready[(turn+i)%len(ready)])
	}
	return conn, err
}
