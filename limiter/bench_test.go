package limiter

import (
	"fmt"
	"testing"

	"github.com/browserpool/browserpool/internal/testenv"
)

// BenchmarkReleaseToGrant times one hand-over of the fleet's only slot. Waiters are spread over the nodes,
// and each that is served queues again, so the time includes one arrival.
func BenchmarkReleaseToGrant(b *testing.B) {
	for _, size := range []struct{ nodes, waiters int }{{2, 2}, {2, 1000}, {2, 10000}, {50, 10000}} {
		b.Run(fmt.Sprintf("nodes=%d/waiters=%d", size.nodes, size.waiters), func(b *testing.B) {
			server := testenv.StartRedis(b)
			var nodes []*node
			for range size.nodes {
				nodes = append(nodes, startNode(b, connect(b, server), Config{Capacity: 1, MaxSessions: 1, MaxQueue: 20000}))
			}
			grants := make(chan *Grant, 1)
			queue := func(n *Limiter) {
				if g, err := n.Acquire(b.Context(), Ticket{}); err == nil {
					select {
					case grants <- g:
					case <-b.Context().Done():
					}
				}
			}
			for i := range size.waiters + 1 {
				go queue(nodes[i%size.nodes].Limiter)
			}
			nodes[0].reach(1, 1, size.waiters)
			g := <-grants
			for b.Loop() {
				g.Release()
				go queue(g.limiter)
				g = <-grants
			}
		})
	}
}
