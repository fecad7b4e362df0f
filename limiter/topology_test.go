package limiter

import (
	"net"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/testenv"
)

func TestFleetRunsOnRedisCluster(t *testing.T) {
	t.Parallel()
	server := testenv.StartRedis(t, "--cluster-enabled", "yes")
	admin := connect(t, server)
	if err := admin.ClusterAddSlotsRange(t.Context(), 0, 16383).Err(); err != nil {
		t.Fatal(err)
	}
	eventually(t, "the cluster is up", func() bool { return strings.Contains(admin.ClusterInfo(t.Context()).Val(), "cluster_state:ok") })

	client := redis.NewClusterClient(&redis.ClusterOptions{Addrs: []string{server.Addr}})
	t.Cleanup(func() { _ = client.Close() })
	cfg := Config{Capacity: 1, MaxSessions: 1}
	handOver(startNode(t, client, cfg), startNode(t, client, cfg))
}

func TestFleetOutlastsASentinelFailover(t *testing.T) {
	t.Parallel()
	primary := testenv.StartRedis(t, "--repl-diskless-sync-delay", "0")
	host, port, _ := net.SplitHostPort(primary.Addr)
	replica := connect(t, testenv.StartRedis(t, "--replicaof", host, port))
	eventually(t, "the replica is in step", func() bool {
		return strings.Contains(replica.Info(t.Context(), "replication").Val(), "master_link_status:up")
	})
	sentinel := testenv.StartSentinel(t, "main", primary)
	client := redis.NewFailoverClient(&redis.FailoverOptions{MasterName: "main", SentinelAddrs: []string{sentinel.Addr}})
	t.Cleanup(func() { _ = client.Close() })
	cfg := Config{Capacity: 1, MaxSessions: 1, Lease: 2 * shortLease}
	a, b := startNode(t, client, cfg), startNode(t, client, cfg)
	g, _ := a.session(Ticket{}, 2)
	w := b.ask(Ticket{})

	admin := connect(t, sentinel)
	eventually(t, "Sentinel begins a failover", func() bool { return admin.Do(t.Context(), "sentinel", "failover", "main").Err() == nil })
	eventually(t, "the replica is promoted", func() bool {
		return strings.Contains(replica.Info(t.Context(), "replication").Val(), "role:master")
	})
	primary.Stop()
	a.reach(1, 2, 1)
	if closed(g.Lost()) {
		t.Fatal("a running session was ended")
	}
	g.Release()
	w.granted()
}
