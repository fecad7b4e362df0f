package limiter

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/testenv"
)

// ledger counts what clients believe they hold, which must never pass a limit.
type ledger struct {
	t    *testing.T
	mu   sync.Mutex
	held map[string]int
}

func (l *ledger) take(what string, limit int) (giveBack func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.held[what]++; l.held[what] > limit {
		l.t.Errorf("%s: %d held, and the limit is %d", what, l.held[what], limit)
	}
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.held[what]--
	}
}

var randomConfig = Config{Capacity: 3, KindCapacity: map[string]int{"dedicated": 1}, MaxSessions: 5, MaxPages: 8, MaxQueue: 8, Reserved: map[string]int{"1": 1}}

func randomSession(t *testing.T, random *rand.Rand, nodes []*node, book *ledger) (served bool) {
	brief := func() time.Duration { return time.Duration(random.IntN(4000)) * time.Microsecond }
	ticket := Ticket{Tenant: fmt.Sprint(random.IntN(2)), Pages: 1 + random.IntN(2), MaxSessions: 3, MaxPages: 6, MaxQueue: new(5)}
	asker := nodes[random.IntN(len(nodes))]
	switch random.IntN(7) {
	case 4:
		if !asker.isEarlier() {
			ticket.Kind, ticket.NewKind = exclusive.Kind, true
		}
	case 0:
		ticket.Kind = "dedicated"
	case 1:
		ticket.Profile = "shop"
	case 3:
		ticket.Name = "cart"
	case 2:
		ticket.Node = nodes[random.IntN(len(nodes))].Node()
	}
	wait := patience
	if random.IntN(3) == 0 {
		wait = brief()
	}
	ctx, cancel := context.WithTimeout(t.Context(), wait)
	defer cancel()
	g, err := asker.Acquire(ctx, ticket)
	if err == nil && random.IntN(8) == 0 && g.Local() {
		g, err = g.Requeue(ctx)
	}
	if err == nil && !g.Local() {
		defer g.Release()
		host := nodes[slices.IndexFunc(nodes, func(n *node) bool { return n.Node() == g.Node() })]
		if ticket.NewKind && host.isEarlier() {
			t.Error("a new kind was placed on an earlier node")
		}
		g, err = host.Claim(ctx, g.ID())
	}
	if err != nil {
		if _, named := errors.AsType[*NameInUseError](err); !named && !errors.Is(err, ErrQueueFull) && (wait == patience || ctx.Err() == nil) {
			t.Error(err)
		}
		time.Sleep(brief())
		return false
	}
	defer g.Release()
	defer book.take("sessions", randomConfig.MaxSessions)()
	defer book.take("sessions on "+g.Node(), randomConfig.Capacity)()
	defer book.take("sessions of "+ticket.Tenant, ticket.MaxSessions)()
	if ticket.Tenant == "0" && !slices.ContainsFunc(nodes, (*node).isEarlier) {
		defer book.take("unreserved sessions", min(randomConfig.MaxSessions, len(nodes)*randomConfig.Capacity)-1)()
	}
	if ticket.Kind == "dedicated" {
		defer book.take("dedicated on "+g.Node(), 1)()
	}
	if ticket.Profile != "" {
		defer g.limiter.HoldBack(ticket.Tenant, ticket.Profile)()
	}
	if ticket.Name != "" {
		defer book.take("name of "+ticket.Tenant, 1)()
	}
	for range random.IntN(5) {
		ctx, cancel := context.WithTimeout(t.Context(), brief())
		release, err := []func(context.Context) (func(), error){g.AcquirePage, g.TryAcquirePage}[random.IntN(2)](ctx)
		cancel()
		if err != nil {
			continue
		}
		if random.IntN(2) == 0 {
			defer release()
		}
		defer book.take("pages", randomConfig.MaxPages)()
		defer book.take("pages of "+ticket.Tenant, ticket.MaxPages)()
	}
	time.Sleep(brief())
	return true
}

func runRandomClients(t *testing.T, nodes ...*node) {
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	book := &ledger{t: t, held: map[string]int{}}
	var clients sync.WaitGroup
	for i := range uint64(12) {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(seed, i))
			for served := 0; served < 25 && !t.Failed(); {
				if randomSession(t, random, nodes, book) {
					served++
				}
			}
		})
	}
	clients.Wait()
	for _, n := range nodes {
		n.link.loseEvery.Store(0)
	}
	for _, n := range nodes {
		n.reach(0, 0, 0)
		n.mu.Lock()
		if len(n.entries) > 0 || n.waiting != 0 || len(n.waitingOf) > 0 {
			t.Errorf("%s is left with %d entries and %d waiters", n.Node(), len(n.entries), n.waiting)
		}
		n.mu.Unlock()
	}
}

func TestLimitsHoldAndNothingLeaksUnderRandomUse(t *testing.T) {
	t.Run("memory", func(t *testing.T) {
		n := startNode(t, nil, randomConfig)
		runRandomClients(t, n)
		n.stop()
		m := n.link.store.(*memoryStore)
		if left := len(m.tickets) + len(m.usage) + len(m.holders) + len(m.rivals) + len(m.sessionQueue.classes) + len(m.pageQueue.classes) + len(m.sessionQueue.sizeOf); left > 0 {
			t.Errorf("the store is left with %+v", m)
		}
	})
	fleet := func(t *testing.T, startThird func(testing.TB, redis.UniversalClient, Config) *node) {
		client := connect(t, testenv.StartRedis(t))
		nodes := []*node{startNode(t, client, randomConfig), startNode(t, client, randomConfig), startThird(t, client, randomConfig)}
		nodes[0].link.twice.Store(true)
		nodes[1].link.loseEvery.Store(60)
		runRandomClients(t, nodes...)
		eventually(t, "only the nodes and the format are left in Redis", func() bool {
			keys := client.Keys(t.Context(), "*").Val()
			slices.Sort(keys)
			return slices.Equal(keys, []string{"{browserpool}:meta", "{browserpool}:nodes"})
		})
	}
	t.Run("three nodes that lose replies", func(t *testing.T) { fleet(t, startNode) })
	t.Run("one of them with the earlier script", func(t *testing.T) { fleet(t, startEarlierNode) })
}
