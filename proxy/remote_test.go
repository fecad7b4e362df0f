package proxy

import (
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/testenv"
)

func TestCallersInProcessReachASessionOnAnyNode(t *testing.T) {
	store := redis.NewClient(&redis.Options{Addr: testenv.StartRedis(t).Addr})
	t.Cleanup(func() { store.Close() })
	gateway, host := startFleetNode(t, Config{}, "gateway", 0, store), startFleetNode(t, Config{}, "host", 1, store)
	var reply []byte
	call := func(session *Session, command, want string) *Conn {
		t.Helper()
		conn, err := session.Connect(t.Context())
		host.must(err)
		t.Cleanup(conn.Close)
		host.must(conn.Send(t.Context(), []byte(command)))
		replies, err := conn.Receive(t.Context())
		host.must(err)
		if reply = replies[0]; !strings.Contains(string(reply), want) {
			t.Fatalf("got %s, want %s in it", reply, want)
		}
		return conn
	}
	const listPages = `{"id":1,"method":"Target.getTargets"}`

	owner, err := gateway.Open(t.Context(), Options{Name: "job"})
	host.must(err)
	defer owner.Close()
	call(owner, newPage, "targetId")
	var page struct{ Result struct{ TargetID string } }
	host.must(json.Unmarshal(reply, &page))

	var watchers []*Conn
	for _, n := range []*testNode{gateway, host} {
		if _, err := n.Attach(t.Context(), "", "absent"); codeOf(err) != "not_found" {
			t.Errorf("attaching to no session: %v", err)
		}
		leaver, err := n.Attach(t.Context(), "", "job")
		n.must(err)
		leaver.Close()
		watcher, err := n.Attach(t.Context(), "", "job")
		n.must(err)
		defer watcher.Close()
		watchers = append(watchers, call(watcher, listPages, page.Result.TargetID))
	}

	owner.Close()
	if status := host.expect(200, "GET", "/status"); !strings.Contains(status, `"pages":{"active":0`) {
		t.Errorf("after Close, /status = %s", status)
	}
	for _, conn := range watchers {
		if _, err := conn.Receive(t.Context()); !errors.Is(err, fault.EndClientLeft) {
			t.Errorf("a watcher's connection ended with %v", err)
		}
	}
}
