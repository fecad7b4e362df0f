package redis

import (
	"fmt"
	"net"
	"net/url"
	"strings"
	"testing"

	goredis "github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/e2e/internal/harness"
	"github.com/browserpool/browserpool/internal/testenv"
)

// The URL's first host is given by name, and other servers are found by address and have
// no name in their certificates. So a node must check each against its own host.
var (
	byName    = []string{"localhost"}
	byAddress = []string{"127.0.0.1"}
)

// A deployment is an operator's Redis, with TLS under their own authority, and passwords.
type deployment struct {
	url string
	// primary holds the fleet's keys, and replica, if there is one, will take its place.
	primary, replica *testenv.Redis
}

func address(first *testenv.Redis, password string, query url.Values) string {
	_, port, _ := net.SplitHostPort(first.Addr)
	return (&url.URL{Scheme: "rediss", User: url.UserPassword("", password), Host: "localhost:" + port, RawQuery: query.Encode()}).String()
}

func startSingle(t *testing.T) deployment {
	ca := testenv.NewAuthority(t)
	server := ca.StartRedis(byName)
	return deployment{url: address(server, testenv.RedisPassword, url.Values{"tls_ca_file": {ca.File}}), primary: server}
}

func startSentinel(t *testing.T) deployment {
	ca := testenv.NewAuthority(t)
	primary := ca.StartRedis(byAddress, "--repl-diskless-sync-delay", "0")
	host, port, _ := net.SplitHostPort(primary.Addr)
	replica := ca.StartRedis(byAddress, "--replicaof", host, port)
	awaitText(t, admin(t, replica), "master_link_status:up", "info", "replication")
	sentinel := ca.StartSentinel(byName, "main", primary)
	awaitText(t, connect(t, sentinel, testenv.SentinelPassword), "master-link-status ok", "sentinel", "replicas", "main")
	query := url.Values{"tls_ca_file": {ca.File}, "master_name": {"main"}, "password": {testenv.RedisPassword}}
	return deployment{address(sentinel, testenv.SentinelPassword, query), primary, replica}
}

// startCluster starts three primaries, the fewest that can vote for a failover. The URL names only one that lacks the fleet's keys.
func startCluster(t *testing.T) deployment {
	ca := testenv.NewAuthority(t)
	var members []*testenv.Redis
	for _, hosts := range [][]string{{"localhost", "127.0.0.1"}, byAddress, byAddress, byAddress} {
		members = append(members, ca.StartRedis(hosts, "--cluster-enabled", "yes", "--cluster-node-timeout", "2000",
			"--cluster-replica-validity-factor", "0", "--repl-diskless-sync-delay", "0"))
	}
	seed, voter, primary, replica := members[0], members[1], members[2], members[3]
	for i, member := range members {
		do(t, admin(t, member), "cluster", "set-config-epoch", i+1)
	}
	do(t, admin(t, seed), "cluster", "addslots", 0)
	do(t, admin(t, voter), "cluster", "addslots", 1)
	do(t, admin(t, primary), "cluster", "addslotsrange", 2, 16383)
	for i, member := range members {
		for _, other := range members[:i] {
			host, port, _ := net.SplitHostPort(other.Addr)
			do(t, admin(t, member), "cluster", "meet", host, port, other.BusPort)
		}
	}
	primaryID := do(t, admin(t, primary), "cluster", "myid")
	awaitText(t, admin(t, replica), "OK", "cluster", "replicate", primaryID)
	awaitText(t, admin(t, replica), "master_link_status:up", "info", "replication")
	for _, member := range members {
		awaitText(t, admin(t, member), "cluster_state:ok", "cluster", "info")
		awaitText(t, admin(t, member), "slave "+primaryID, "cluster", "nodes")
	}
	return deployment{address(seed, testenv.RedisPassword, url.Values{"tls_ca_file": {ca.File}, "cluster": {"true"}}), primary, replica}
}

func admin(t *testing.T, server *testenv.Redis) *goredis.Client {
	return connect(t, server, testenv.RedisPassword)
}

func connect(t *testing.T, server *testenv.Redis, password string) *goredis.Client {
	client := goredis.NewClient(&goredis.Options{
		Addr: server.Addr, Password: password, TLSConfig: server.ClientTLS(), Protocol: 2, ReadTimeout: harness.Patience,
	})
	t.Cleanup(func() { client.Close() })
	return client
}

// do returns the reply to a command as text.
func do(t *testing.T, client *goredis.Client, command ...any) string {
	t.Helper()
	reply, err := client.Do(t.Context(), command...).Result()
	if err != nil {
		t.Fatalf("%v: %v", command, err)
	}
	return fmt.Sprint(reply)
}

// awaitText repeats a command until its reply has this text in it.
func awaitText(t *testing.T, client *goredis.Client, want string, command ...any) {
	t.Helper()
	harness.Eventually(t, func() error {
		if reply, err := client.Do(t.Context(), command...).Result(); err != nil || !strings.Contains(fmt.Sprint(reply), want) {
			return fmt.Errorf("%v: got %q, want %q in it", command, fmt.Sprint(reply, err), want)
		}
		return nil
	})
}
