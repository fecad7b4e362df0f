package proxy

import (
	"net/http"
	"strings"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/testenv"
	"github.com/browserpool/browserpool/limiter"
)

func TestAloneIsExclusiveThroughAGatewayWhateverTheTenantsModes(t *testing.T) {
	store := redis.NewClient(&redis.Options{Addr: testenv.StartRedis(t).Addr})
	t.Cleanup(func() { store.Close() })
	cfg := Config{Tenants: []Tenant{{Name: "ci", Token: "secret", Modes: []cdp.Mode{cdp.Shared}}}}
	gateway, host := startFleetNode(t, cfg, "gateway", 0, store), startFleetNode(t, cfg, "host", 1, store)

	if _, err := gateway.Open(t.Context(), Options{Tenant: "ci", Mode: cdp.Exclusive}); codeOf(err) != "forbidden_option" {
		t.Errorf("asking for the mode: %v", err)
	}
	session, err := gateway.Open(t.Context(), Options{Tenant: "ci", Alone: true})
	gateway.must(err)
	defer session.Close()
	if list := gateway.expect(http.StatusOK, http.MethodGet, "/sessions?token=secret"); !strings.Contains(list, `"mode":"exclusive"`) {
		t.Errorf("the sessions are %s", list)
	}
	for _, browser := range host.node.Pool.Status() {
		if (browser.Sessions == 1) != (browser.Mode == cdp.Exclusive) {
			t.Errorf("the host has %+v", browser)
		}
	}
}

func TestAloneStaysSharedWhereNoNodeCanHostItOtherwise(t *testing.T) {
	store := redis.NewClient(&redis.Options{Addr: testenv.StartRedis(t).Addr})
	t.Cleanup(func() { store.Close() })
	gateway := startFleetNode(t, Config{}, "gateway", 0, store)
	// The only host so far takes no exclusive session, and none at all for now.
	unable, err := limiter.New(limiter.Config{Capacity: 1, KindCapacity: map[string]int{"exclusive": 0}, MaxQueue: 1, Lease: patience}, store, nil, nil)
	gateway.must(err)
	unable.Pause("it has no Chrome")
	gateway.must(unable.Join(t.Context()))

	if _, err := gateway.Open(t.Context(), Options{Mode: cdp.Exclusive, Alone: true}); codeOf(err) != "bad_option" {
		t.Errorf("asking for the mode: %v", err)
	}
	opened := make(chan error, 1)
	go func() {
		_, err := gateway.Open(t.Context(), Options{Alone: true})
		opened <- err
	}()
	gateway.await("/sessions", `"state":"waiting","mode":"shared"`)
	host := startFleetNode(t, Config{}, "host", 1, store)
	gateway.must(<-opened)
	host.await("/sessions", `"state":"running","mode":"shared"`)
}

// The limiter may place such a session on a node of the first release, to which a relay doesn't pass Alone.
func TestAloneIsDroppedWhereItChangesNothing(t *testing.T) {
	n := startFleetNode(t, Config{}, "gateway", 0, startStore(t))
	for _, options := range []Options{{Alone: true, Mode: cdp.Dedicated}, {Alone: true, Profile: "shop"}} {
		terms, err := n.node.Sessions.TermsFor(n.request(t.Context(), options))
		if n.must(err); terms.Alone {
			t.Errorf("mode=%s would be relayed with Alone", terms.Mode)
		}
	}
}

func TestExclusiveWorkIsNotStoredWhileAnEarlierNodeCouldTakeItUp(t *testing.T) {
	store := redis.NewClient(&redis.Options{Addr: testenv.StartRedis(t).Addr})
	t.Cleanup(func() { store.Close() })
	n := startFleetNode(t, Config{DefaultMode: cdp.Exclusive}, "gateway", 0, store)
	n.must(n.CheckStored(Options{}))

	const earlier = `{"name":"old","run":"old","address":"","capacity":0,"maxSessions":0,"maxPages":0,"maxQueue":1,"lease":1e13,"paused":false,
		"sessions":0,"seq":1,"events":0,"kinds":{},"lastArrival":"0","shunned":0,"renewed":0}`
	n.must(store.HSet(t.Context(), "{browserpool}:nodes", "old", earlier).Err())
	if err := n.CheckStored(Options{}); codeOf(err) != "bad_option" {
		t.Errorf("got %v", err)
	}
	n.must(n.CheckStored(Options{Mode: cdp.Shared, Alone: true}))
}
