package limiter

import (
	"context"
	"errors"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/anishathalye/porcupine"

	"github.com/browserpool/browserpool/internal/testenv"
)

// history records what a fleet does, each step with the span of time in which it must have happened.
type history struct {
	t      *testing.T
	limits Config
	nodes  []*node
	clock  atomic.Int64

	mu    sync.Mutex
	steps []porcupine.Operation
	// heard is when a node first had each decision. It is read off the link, because a client that gives up
	// never learns that the store had just granted its ticket.
	heard map[decision]int64
}

type decision struct {
	id      string
	outcome outcome
}

func recordFleet(t *testing.T, limits Config) *history {
	h := &history{t: t, limits: limits, heard: map[decision]int64{}}
	server := testenv.StartRedis(t)
	hear := func(rep *reply) {
		h.mu.Lock()
		defer h.mu.Unlock()
		for _, ev := range rep.Events {
			if d := (decision{ev.ID, ev.Outcome}); h.heard[d] == 0 {
				h.heard[d] = h.now()
			}
		}
	}
	for range 3 {
		n := startNode(t, connect(t, server), limits)
		n.link.onReply.Store(&hear)
		h.nodes = append(h.nodes, n)
	}
	return h
}

func (h *history) now() int64 { return h.clock.Add(1) }

func (h *history) add(s step, from, to int64) {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.steps = append(h.steps, porcupine.Operation{Input: s, Call: from, Return: to})
}

// count records the fleet's counts. Once it returns, the store has all that the node did before.
func (h *history) count(n *node) {
	for deadline := time.Now().Add(patience); time.Now().Before(deadline); time.Sleep(2 * time.Millisecond) {
		from := h.now()
		if s, err := n.Status(h.t.Context()); err == nil {
			h.add(step{kind: stepCount, counts: counts{s.Sessions, s.Pages, s.Waiting}}, from, h.now())
			return
		}
	}
	h.t.Error("gave up reading the fleet's counts")
}

// visit is one client's ticket.
type visit struct {
	*history
	node   *node
	entry  *entry
	ticket modelTicket
}

// arrive is the first half of Acquire. It returns nil if the node itself refuses, which it may after a lost reply.
func (h *history) arrive(n *node, tenant string, pages int) *visit {
	asked := h.now()
	ticket := Ticket{Tenant: tenant, Pages: pages}
	if tenant == bounded {
		ticket.MaxQueue = new(boundedQueue)
	}
	e := newEntry(sessionRecord(ticket), actionWait)
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.enterLocked(e) != nil {
		return nil
	}
	return &visit{h, n, e, modelTicket{id: e.ID, tenant: tenant, pages: pages, asked: asked}}
}

func (v *visit) openPages(further int) {
	for i := range v.ticket.pages + further {
		from := v.now()
		// TryAcquirePage could time out after the token was granted, and the history would lack that.
		if _, err := v.entry.grant.acquirePage(v.t.Context(), actionTry); err == nil && i >= v.ticket.pages {
			v.add(step{kind: stepPage, ticket: v.ticket}, from, v.now())
		}
	}
}

// leave ends the visit, whether it runs or waits, and records what became of it.
func (v *visit) leave() {
	from := v.now()
	v.entry.grant.Release()
	v.count(v.node)
	to := v.now()

	v.mu.Lock()
	t := v.ticket
	queued, granted, refused := v.heard[decision{t.id, outcomeQueued}], v.heard[decision{t.id, outcomeGranted}], v.heard[decision{t.id, outcomeQueueFull}]
	refusedTenant := v.heard[decision{t.id, outcomeTenantQueueFull}]
	v.mu.Unlock()
	if t.queued = queued; queued == 0 {
		t.queued = granted
	}
	if refused > 0 {
		v.add(step{kind: stepRefuse, ticket: t}, t.asked, refused)
	}
	if refusedTenant > 0 {
		v.add(step{kind: stepRefuseTenant, ticket: t}, t.asked, refusedTenant)
	}
	if granted > 0 {
		v.add(step{kind: stepGrant, ticket: t}, t.asked, granted)
	}
	if t.queued > 0 {
		v.add(step{kind: stepQueue, ticket: t}, t.asked, t.queued)
		v.add(step{kind: stepRelease, ticket: t}, from, to)
	}
}

func (h *history) expect(want porcupine.CheckResult) {
	h.t.Helper()
	if got := porcupine.CheckOperationsTimeout(admissionModel(h.limits), h.steps, 2*patience); got != want {
		for _, s := range h.steps {
			h.t.Logf("%d to %d: %+v", s.Call, s.Return, s.Input)
		}
		h.t.Fatalf("the history is %s, want %s", got, want)
	}
}

func (h *history) has(kind stepKind) bool {
	h.mu.Lock()
	defer h.mu.Unlock()
	return slices.ContainsFunc(h.steps, func(s porcupine.Operation) bool { return s.Input.(step).kind == kind })
}

func (h *history) randomVisit(n *node, tenant string, random *rand.Rand) {
	brief := func() time.Duration { return time.Duration(random.IntN(4000)) * time.Microsecond }
	defer time.Sleep(brief())
	v := h.arrive(n, tenant, 1+random.IntN(3))
	if v == nil {
		return
	}
	defer v.leave()
	wait := patience
	if random.IntN(4) == 0 {
		wait = brief()
	}
	select {
	case <-v.entry.decided:
	case <-time.After(wait):
		if wait == patience {
			h.t.Error("a waiter was never served")
		}
		return
	}
	if _, err := v.entry.await(context.Background()); err == nil {
		v.openPages(random.IntN(3))
		time.Sleep(brief())
	} else if !errors.Is(err, ErrQueueFull) {
		h.t.Error(err)
	}
}

func TestHistoryOfNodesThatLoseRepliesFitsTheSequentialModel(t *testing.T) {
	t.Parallel()
	t.Run("one tenant", func(t *testing.T) { checkRandomHistory(t, modelConfig, "") })
	t.Run("tenants with a reservation and a queue limit", func(t *testing.T) {
		checkRandomHistory(t, withReservation(modelConfig), "", "", reserving, bounded)
	})
}

func withReservation(limits Config) Config {
	limits.Reserved = map[string]int{reserving: 1}
	return limits
}

func checkRandomHistory(t *testing.T, limits Config, tenants ...string) {
	t.Parallel()
	h := recordFleet(t, limits)
	h.nodes[0].link.twice.Store(true)
	h.nodes[1].link.loseEvery.Store(17)
	h.nodes[2].link.loseEvery.Store(23)
	covered := func() bool {
		return h.has(stepRefuse) && h.has(stepPage) && h.has(stepRefuseTenant) == slices.Contains(tenants, bounded) &&
			h.nodes[1].link.calls.Load() >= 100 && h.nodes[2].link.calls.Load() >= 100
	}
	deadline := time.Now().Add(patience)
	var clients sync.WaitGroup
	for i := range 8 {
		clients.Go(func() {
			random := rand.New(rand.NewPCG(rand.Uint64(), 0))
			for !covered() && !t.Failed() && time.Now().Before(deadline) {
				h.randomVisit(h.nodes[i%len(h.nodes)], tenants[random.IntN(len(tenants))], random)
			}
		})
	}
	clients.Wait()
	if !covered() {
		t.Error("the run lacked a full queue, a further page or enough lost replies")
	}
	h.count(h.nodes[0])
	t.Logf("%d steps", len(h.steps))
	h.expect(porcupine.Ok)
}

// Each fault bends what one node sends, so that the real script breaks one rule.
func TestModelRejectsTheHistoryOfAFaultyFleet(t *testing.T) {
	t.Parallel()
	eachChange := func(bend func(*change)) func(*request) {
		return func(r *request) {
			for i := range r.Changes {
				bend(&r.Changes[i])
			}
		}
	}
	for name, test := range map[string]struct {
		fault func(*request)
		want  porcupine.CheckResult
	}{
		"no fault":          {func(*request) {}, porcupine.Ok},
		"a queue jumper":    {eachChange(func(c *change) { c.AgeMicros += time.Hour.Microseconds() }), porcupine.Illegal},
		"an uncounted page": {eachChange(func(c *change) { c.Ticket.Pages = 1 }), porcupine.Illegal},
		"a lower limit":     {func(r *request) { r.Node.MaxQueue = 1 }, porcupine.Illegal},
		"a lost release": {func(r *request) {
			r.Changes = slices.DeleteFunc(r.Changes, func(c change) bool { return c.Action == actionDrop })
		}, porcupine.Illegal},
	} {
		t.Run(name, func(t *testing.T) {
			h := recordFleet(t, modelConfig)
			sound, faulty := h.nodes[0], h.nodes[1]
			faulty.link.onRequest.Store(&test.fault)
			var visits []*visit
			for _, n := range []*node{sound, sound, sound, sound, faulty} {
				visits = append(visits, h.arrive(n, "", 2))
				h.count(n)
			}
			for _, v := range visits {
				v.leave()
				h.count(faulty)
			}
			h.expect(test.want)
		})
	}
}

func TestModelRejectsAFleetThatGivesAwayAReservedSlot(t *testing.T) {
	t.Parallel()
	h := recordFleet(t, modelConfig)
	var visits []*visit
	for range modelConfig.MaxSessions {
		visits = append(visits, h.arrive(h.nodes[0], "", 1))
		h.count(h.nodes[0])
	}
	for _, v := range visits {
		v.leave()
	}
	h.expect(porcupine.Ok)
	h.limits = withReservation(h.limits)
	h.expect(porcupine.Illegal)
}
