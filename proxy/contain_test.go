package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/testenv"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

func startStore(t *testing.T) *redis.Client {
	options, err := redis.ParseURL(testenv.StartRedis(t).URL())
	if err != nil {
		t.Fatal(err)
	}
	store := redis.NewClient(options)
	t.Cleanup(func() { store.Close() })
	return store
}

// startPair returns a node that hosts two sessions, and one that must relay to it.
func startPair(t *testing.T, host, gateway Config) (*testNode, *testNode) {
	store := startStore(t)
	return startFleetNode(t, host, "host", 2, store), startFleetNode(t, gateway, "gateway", 0, store)
}

func TestAPanicEndsOneSessionAndGivesBackItsTokens(t *testing.T) {
	host, gateway := startPair(t, Config{MaxKeepAlive: time.Minute}, Config{MaxKeepAlive: time.Minute})
	mistake := func() { panic("a page's secret") }
	host.SetResident(func(_ context.Context, own *Session) Resident {
		return func(_ context.Context, _ *Session, request json.RawMessage) (any, error) {
			if string(request) == `"in the call"` {
				mistake()
			}
			return nil, own.Contain(mistake)
		}
	})
	neighbour := host.dial("/")
	kept := Options{Name: "kept", KeepAlive: time.Minute}
	call := func(request string) func(*testNode) error {
		return func(n *testNode) error {
			turn, err := n.TakeTurn(t.Context(), kept)
			n.must(err)
			defer turn.Close()
			return turn.Call(t.Context(), request, new(any))
		}
	}
	panics := 0
	for _, n := range []*testNode{host, gateway} {
		for _, cause := range []func(*testNode) error{
			call("in the call"),
			call("beside it"),
			func(n *testNode) error {
				session, err := n.Open(t.Context(), kept)
				n.must(err)
				defer session.Close()
				return session.Contain(mistake)
			},
		} {
			if err := cause(n); err == nil || !strings.Contains(err.Error(), fault.EndInternal.Message) {
				t.Errorf("fault %d: got %v", panics, err)
			}
			panics++
			host.await("/metrics", fmt.Sprintf(`browserpool_session_endings_total{reason="internal_error",tenant="default"} %d`, panics))
			host.await("/status", `"pages":{"active":1`)
		}
	}
	_, err := host.node.Sessions.Open(t.Context(), session.Request{}, func(*session.Session) error { mistake(); return nil })
	if !errors.Is(err, session.ErrInternal) {
		t.Errorf("during the start: got %v", err)
	}
	host.await("/status", `"pages":{"active":1`)
	if logs := host.logs() + gateway.logs(); strings.Count(logs, "panic contained") != panics+1 || strings.Contains(logs, "page's secret") {
		t.Errorf("want %d records of panics, without their values:\n%s", panics+1, logs)
	}
	neighbour.send(getVersion)
	neighbour.expectReply("product")
}

// faultyRedis panics in each script once it is armed.
type faultyRedis struct {
	redis.UniversalClient
	armed atomic.Bool
}

func (r *faultyRedis) EvalSha(ctx context.Context, sha string, keys []string, args ...any) *redis.Cmd {
	if r.armed.Load() {
		panic("fault")
	}
	return r.UniversalClient.EvalSha(ctx, sha, keys, args...)
}

func TestAPanicInAJarEndsOnlyItsSessions(t *testing.T) {
	store := &faultyRedis{UniversalClient: startStore(t)}
	n := startFleetNode(t, Config{Redis: store, RedisPrefix: "test", DataDir: t.TempDir()}, "host", 2, nil)
	neighbour, member := n.dial("/"), n.dial("/?cookies=shop")
	store.armed.Store(true)
	member.expectEnding(fault.EndInternal)
	n.await("/status", `"pages":{"active":1`)
	neighbour.send(getVersion)
	neighbour.expectReply("product")
}

func TestTheNodeClosesWhoeverIsFurthestBehind(t *testing.T) {
	const limit = 3 << 20
	host, gateway := startPair(t, Config{MaxBuffered: limit}, Config{MaxBuffered: limit / 2})
	// An error that quotes its command is a message of any size, and needs no page.
	ask := func(conn *Conn, bytes int) {
		_ = conn.Send(t.Context(), fmt.Appendf(nil, `{"id":1,"sessionId":%q,"unknown":1}`, strings.Repeat("a", bytes)))
	}
	for _, n := range []*testNode{host, gateway} {
		var sessions [2]*Session
		var conns [2]*Conn
		for i := range sessions {
			var err error
			sessions[i], err = n.Open(t.Context(), Options{})
			n.must(err)
			conns[i], err = sessions[i].Connect(t.Context())
			n.must(err)
		}
		// The first has taken its message and not come back, as one that is stuck in a write.
		ask(conns[0], int(n.cfg.MaxBuffered*2/3))
		_, err := conns[0].Receive(t.Context())
		n.must(err)
		ask(conns[1], int(n.cfg.MaxBuffered*2/5))
		select {
		case <-sessions[0].Done():
		case <-time.After(patience):
			t.Fatal("the largest holder was not closed")
		}
		if why := sessions[0].Err(); !errors.Is(why, fault.EndSlowClient) {
			t.Errorf("it ended with %v", why)
		}
		_, err = conns[1].Receive(t.Context())
		n.must(errors.Join(err, sessions[1].Err()))
		for i := range sessions {
			conns[i].Close()
			sessions[i].Close()
		}
		n.await("/metrics", "browserpool_buffered_bytes 0\n")
	}
	host.await("/metrics", `browserpool_session_endings_total{reason="slow_client",tenant="default"} 2`)
}

func TestAnEndedSessionsConnectionsHoldNoBufferedBytes(t *testing.T) {
	host, gateway := startPair(t, Config{}, Config{})
	for _, n := range []*testNode{host, gateway} {
		session, err := n.Open(t.Context(), Options{})
		n.must(err)
		conn, err := session.Connect(t.Context())
		n.must(err)
		n.must(conn.Send(t.Context(), []byte(getVersion)))
		_, err = conn.Receive(t.Context())
		n.must(err)
		session.Close()
		n.await("/metrics", "browserpool_buffered_bytes 0\n")
	}
}
