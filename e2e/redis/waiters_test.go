package redis

import (
	"fmt"
	"net"
	"testing"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

// BenchmarkWaitingSockets measures a node's resident memory with and without a queue of held handshakes.
// That leaves out Chrome, Redis and the kernel's socket buffers. Run it with -benchtime 1x.
func BenchmarkWaitingSockets(b *testing.B) {
	const waiters = 10000
	node := harness.StartNode(b, "--redis="+testenv.StartRedis(b).URL(), "--max-sessions=1", fmt.Sprint("--max-queue=", waiters))
	harness.Connect(b, node.URL())
	resident := func() float64 { return node.Metric("process_resident_memory_bytes") }
	idle, full := resident(), 0.0
	for b.Loop() {
		sockets := make([]net.Conn, waiters)
		for i := range sockets {
			socket, err := net.Dial("tcp", node.Addr)
			if err != nil {
				b.Fatalf("socket %d: %v", i, err)
			}
			b.Cleanup(func() { socket.Close() })
			if err := node.Handshake("/").Write(socket); err != nil {
				b.Fatal(err)
			}
			sockets[i] = socket
		}
		node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1, Waiting: waiters})
		full = max(full, resident())
		for _, socket := range sockets {
			socket.Close()
		}
		node.WaitCounts(harness.Counts{Sessions: 1, Pages: 1})
	}
	b.ReportMetric(idle/1e6, "idle-MB")
	b.ReportMetric(full/1e6, "full-MB")
	b.ReportMetric((full-idle)/1e3/waiters, "kB/waiter")
}
