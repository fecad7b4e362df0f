package limiter

import (
	"context"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/testenv"
)

// BenchmarkReleaseToGrant times one hand-over of the fleet's only slot, and then a PING to the same Redis.
// Waiters are spread over the nodes, and each that is served queues again, so the time includes one arrival.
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
			var handOvers []time.Duration
			for b.Loop() {
				start := time.Now()
				g.Release()
				go queue(g.limiter)
				g = <-grants
				handOvers = append(handOvers, time.Since(start))
			}
			handOver, ping := medianMicros(handOvers), medianMicros(timePings(b, connect(b, server)))
			b.ReportMetric(handOver, "median-µs")
			b.ReportMetric(ping, "ping-µs")
			b.ReportMetric(handOver/ping, "pings/grant")
		})
	}
}

func timePings(b *testing.B, client *redis.Client) []time.Duration {
	times := make([]time.Duration, 1000)
	for i := range times {
		start := time.Now()
		if err := client.Ping(b.Context()).Err(); err != nil {
			b.Fatal(err)
		}
		times[i] = time.Since(start)
	}
	return times
}

func medianMicros(times []time.Duration) float64 {
	slices.Sort(times)
	return float64(times[len(times)/2]) / float64(time.Microsecond)
}

// BenchmarkFiftyNodes counts the grants that one Redis makes for clients that give each back at once.
// With one client on a node, each change is a script of its own. With 40, half of them wait and changes go in batches.
func BenchmarkFiftyNodes(b *testing.B) {
	for _, clients := range []int{1, 40} {
		b.Run(fmt.Sprintf("clientsPerNode=%d", clients), func(b *testing.B) {
			server := testenv.StartRedis(b)
			nodes := map[string]*node{}
			for range 50 {
				n := startNode(b, connect(b, server), Config{Capacity: 20, MaxQueue: 20000, Lease: defaultLease})
				nodes[n.Node()] = n
			}
			ctx, cancel := context.WithCancel(b.Context())
			var running sync.WaitGroup
			defer running.Wait()
			defer cancel()
			var served atomic.Int64
			for _, n := range nodes {
				for range clients {
					running.Go(func() {
						for ctx.Err() == nil {
							if err := takeAndGiveBack(ctx, n, nodes); err != nil && ctx.Err() == nil {
								b.Error(err)
								return
							}
							served.Add(1)
						}
					})
				}
			}
			eventually(b, "the first rush is over", func() bool { return served.Load() >= int64(2*clients*len(nodes)) })
			admin := connect(b, server)
			cpuBefore := cpuSeconds(b, admin)
			servedBefore, start := served.Load(), time.Now()
			for b.Loop() {
				time.Sleep(10 * time.Millisecond) // The clients run freely; this only sets for how long.
			}
			cpu := cpuSeconds(b, admin) - cpuBefore
			grants := float64(served.Load() - servedBefore)
			b.ReportMetric(0, "ns/op")
			b.ReportMetric(grants/time.Since(start).Seconds(), "grants/s")
			b.ReportMetric(cpu*1e6/grants, "redis-cpu-µs/grant")
		})
	}
}

func takeAndGiveBack(ctx context.Context, n *node, fleet map[string]*node) error {
	g, err := n.Acquire(ctx, Ticket{})
	if err == nil && !g.Local() {
		defer g.Release()
		g, err = fleet[g.Node()].Claim(ctx, g.ID())
	}
	if err == nil {
		g.Release()
	}
	return err
}

func cpuSeconds(b *testing.B, client *redis.Client) (total float64) {
	info := client.InfoMap(b.Context(), "cpu")
	for _, item := range []string{"used_cpu_sys", "used_cpu_user"} {
		seconds, err := strconv.ParseFloat(info.Item("CPU", item), 64)
		if err != nil {
			b.Fatal(info.Err(), err)
		}
		total += seconds
	}
	return total
}
