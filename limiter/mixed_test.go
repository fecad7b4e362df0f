package limiter

import (
	"context"
	_ "embed"
	"encoding/json"
	"slices"
	"testing"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/testenv"
)

//go:embed testdata/admission-revision0.lua
var earlierSource string

var (
	earlierScript = redis.NewScript(earlierSource)
	exclusive     = Ticket{Kind: "exclusive", NewKind: true}
)

// earlierStore sends what a node of revision 0 would, to the script that it has.
type earlierStore struct{ *redisStore }

func (s earlierStore) exchange(ctx context.Context, r *request) (*reply, error) {
	sent := *r
	sent.Node.Revision, sent.Node.Reserved, sent.Changes = 0, nil, slices.Clone(r.Changes)
	for i := range sent.Changes {
		if t := &sent.Changes[i].Ticket; t.Session == "" {
			t.Class, t.MaxQueue = digest(t.Class), nil
		}
	}
	body, err := json.Marshal(sent)
	if err != nil {
		return nil, err
	}
	parts, err := earlierScript.Run(ctx, s.client, s.keys[:16], body, s.channel).StringSlice()
	if err != nil {
		return nil, err
	}
	return decodeReply(parts)
}

func startEarlierNode(t testing.TB, client redis.UniversalClient, cfg Config) *node {
	t.Helper()
	n := newNode(t, client, cfg)
	n.link.store = earlierStore{n.link.store.(*redisStore)}
	return n.start()
}

func (n *node) isEarlier() bool {
	_, earlier := n.link.store.(earlierStore)
	return earlier
}

func (p *pending[T]) placedOn(host *node) *Grant {
	p.t.Helper()
	g := any(p.granted()).(*Grant)
	if g.Node() != host.Node() {
		p.t.Fatalf("the session went to %s, want %s", g.Node(), host.Node())
	}
	return g
}

func TestNewKindIsRefusedWhereNoHostCouldTakeIt(t *testing.T) {
	contract(t, Config{Capacity: 1, KindCapacity: map[string]int{"exclusive": 0}}, func(t *testing.T, n *node) {
		n.ask(exclusive).refused(ErrNoHost)
		n.expect(0, 0, 0)
	})
}

func TestNewKindWaitsOnlyWhileSomeNodeMayYetHostIt(t *testing.T) {
	client := connect(t, testenv.StartRedis(t))
	gateway := startNode(t, client, Config{Node: "gateway"})
	beforeAnyHost := gateway.ask(exclusive)
	gateway.expect(0, 0, 1)
	earlier := startEarlierNode(t, client, Config{Node: "earlier", Capacity: 4})
	gateway.status()
	beforeAnyHost.refused(ErrNoHost)
	gateway.ask(exclusive).refused(ErrNoHost)

	// The holder of a name is found whatever kind is asked for.
	earlier.session(Ticket{Name: "cart"}, 0)
	if _, err := gateway.ask(Ticket{Name: "cart", Kind: "exclusive", NewKind: true}).result(); err == nil || err.Error() != (&NameInUseError{Node: "earlier"}).Error() {
		t.Fatalf("got %v", err)
	}

	host := startNode(t, client, Config{Node: "host", Capacity: 1})
	host.Pause("draining")
	host.status()
	waiters := []*pending[*Grant]{gateway.ask(exclusive), gateway.ask(exclusive)}
	earlier.expect(1, 1, 2)
	host.stop()
	for _, w := range waiters {
		w.refused(ErrNoHost)
	}
	earlier.expect(1, 1, 0)
}

func TestNewKindWaitsForALaterNodeAndBlocksNobody(t *testing.T) {
	client := connect(t, testenv.StartRedis(t))
	host := startNode(t, client, Config{Node: "host", Capacity: 1})
	g := host.ask(exclusive).placedOn(host)
	beforeItJoined := host.ask(exclusive)
	earlier := startEarlierNode(t, client, Config{Node: "earlier", Capacity: 4})
	afterItJoined := host.ask(exclusive)
	host.ask(Ticket{}).placedOn(earlier)
	if waiters, err := earlier.Waiters(t.Context()); err != nil || len(waiters) != 2 || waiters[0].Kind != "exclusive" {
		t.Fatalf("the earlier node lists %+v, %v", waiters, err)
	}
	g.Release()
	beforeItJoined.placedOn(host).Release()
	afterItJoined.placedOn(host)
}

func TestEarlierScriptGivesANewKindItsTurnOnALaterNode(t *testing.T) {
	client := connect(t, testenv.StartRedis(t))
	gateway := startNode(t, client, Config{Node: "gateway", MaxSessions: 1})
	earlier := startEarlierNode(t, client, Config{Node: "earlier", Capacity: 4})
	first := startNode(t, client, Config{Node: "first", Capacity: 1})
	g, _ := earlier.session(Ticket{}, 0)
	w := gateway.ask(exclusive)
	later := earlier.ask(Ticket{})

	// The node that it was steered to goes, and another comes.
	second := startNode(t, client, Config{Node: "second", Capacity: 1})
	first.stop()
	g.Release()
	second.claim(w.placedOn(second)).granted().Release()
	later.placedOn(earlier)
}

func TestSessionThatNeedsADriverIsRefusedWhereThereIsNone(t *testing.T) {
	contract(t, Config{Capacity: 1}, func(t *testing.T, n *node) {
		n.SetDriverless(true)
		n.ask(Ticket{NeedsDriver: true}).refused(ErrNoHost)
		n.SetDriverless(false)
		n.ask(Ticket{NeedsDriver: true}).granted().Release()
	})
}

func TestSessionThatNeedsADriverWaitsForANodeWithOneAndBlocksNobody(t *testing.T) {
	client, driven := connect(t, testenv.StartRedis(t)), Ticket{NeedsDriver: true}
	bare := startNode(t, client, Config{Node: "bare", Capacity: 4})
	bare.SetDriverless(true)
	earlier := startEarlierNode(t, client, Config{Node: "earlier", Capacity: 4})
	bare.ask(driven).refused(ErrNoHost)

	host := startNode(t, client, Config{Node: "host", Capacity: 1})
	g := host.claim(bare.ask(driven).placedOn(host)).granted()
	w := bare.ask(driven)
	bare.ask(Ticket{}).placedOn(bare)
	earlier.expect(2, 2, 1)
	g.Release()
	w.placedOn(host)
}

func TestTenantsLimitsSurviveGrantsByAnEarlierScript(t *testing.T) {
	client := connect(t, testenv.StartRedis(t))
	host := startNode(t, client, Config{Node: "host", Capacity: 2, Reserved: oneShop})
	limited := Ticket{Tenant: "ci", MaxQueue: new(1)}
	g := host.ask(limited).granted()
	w := host.ask(limited)
	host.ask(limited).refused(ErrQueueFull)

	earlier := startEarlierNode(t, client, Config{Node: "earlier"})
	w.granted()
	if !host.hasAnomaly("reservations_ignored") {
		t.Fatal("nothing is reported")
	}
	host.ask(limited)
	host.ask(limited).refused(ErrQueueFull)

	earlier.stop()
	g.Release()
	host.expect(1, 1, 1)
	host.ask(ofShop).granted()
	if found := host.Anomalies(t.Context()); len(found) > 0 {
		t.Fatal(found)
	}
}
