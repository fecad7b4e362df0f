package limiter

import (
	"context"
	"math/rand/v2"
	"reflect"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/browserpool/browserpool/internal/testenv"
)

// cannedStore answers every request with the same lines, as if from Redis.
type cannedStore struct {
	store
	lines []string
}

func (s cannedStore) exchange(context.Context, *request) (*reply, error) { return decodeReply(s.lines) }

func FuzzAnyReplyLeavesTheNodesBooksInOrder(f *testing.F) {
	for _, seed := range []string{
		"",
		"null\nnull",
		`{"next":-1,"status":{"now":"x"}}`,
		`{"status":{"now":"1","reserved":9,"nodes":{"a":{"reserved":"[null]"},"b":{"revision":1}},"granted":[{"host":"gone"}]}}`,
		`{}` + "\n" + `{"id":"claim","outcome":"granted","claimed":{"id":"waiter","session":"x","tenant":"t"}}`,
		`{}` + "\n" + `{"id":"waiter","outcome":"granted","claimed":{}}` + "\n" + `{"id":"waiter","outcome":"lost"}` + "\n" + `{"id":"waiter","outcome":"lost"}`,
	} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		l, err := New(Config{Node: "a", Capacity: 1, MaxQueue: 2}, nil, nil, nil)
		if err != nil {
			t.Fatal(err)
		}
		l.store = cannedStore{lines: slices.Collect(strings.Lines(text))}
		for _, e := range []*entry{newEntry(record{ID: "waiter", Tenant: "t"}, actionWait), newEntry(record{ID: "claim"}, actionClaim)} {
			if err := l.enterLocked(e); err != nil {
				t.Fatal(err)
			}
		}
		for range 2 {
			if next, _ := l.exchange(t.Context()); next < 0 {
				t.Errorf("the next exchange is due in %s", next)
			}
		}
		l.leave(t.Context())
		if len(l.entries) > 0 || l.waiting != 0 || len(l.waitingOf) > 0 {
			t.Errorf("left with %v, and %d waiters: %v", l.entries, l.waiting, l.waitingOf)
		}
	})
}

func TestBothStoresDecideAlikeOnRandomChanges(t *testing.T) {
	t.Parallel()
	seed := rand.Uint64()
	t.Logf("seed %d", seed)
	random := rand.New(rand.NewPCG(seed, 0))
	stores := []store{newMemoryStore(), newRedisStore(connect(t, testenv.StartRedis(t)), "browserpool")}
	req := &request{Version: formatVersion, PutBack: true, Query: &query{}, Node: nodeRecord{
		Name: "a", Run: "a", Revision: revision, Capacity: 4, MaxPages: 7, MaxQueue: 4, LeaseMillis: 1e7, KindCapacity: map[string]int{"dedicated": 1},
	}}
	var live, running []record
	forget := func(id string) {
		gone := func(r record) bool { return r.ID == id }
		live, running = slices.DeleteFunc(live, gone), slices.DeleteFunc(running, gone)
	}
	seen := map[outcome]bool{}
	for step := range 3000 {
		req.Seq, req.Changes = req.Seq+1, nil
		ask := func(r record, a action) {
			live, req.Changes = append(live, r), []change{{Action: a, Ticket: r, entry: newEntry(r, a)}}
		}
		switch choice := random.IntN(20); {
		case choice == 0:
			req.Node.Reserved = newReservations(map[string]int{"0": random.IntN(4), "1": random.IntN(3)})
		case choice < 3 && len(running) > 0:
			s := running[random.IntN(len(running))]
			ask(record{ID: strconv.Itoa(step), Session: s.ID, Class: s.ID, Tenant: s.Tenant, Pages: 1}, []action{actionWait, actionTry}[random.IntN(2)])
		case choice < 11 && len(live) > 0:
			id := live[random.IntN(len(live))].ID
			for _, r := range slices.Clone(live) {
				if r.ID == id || r.Session == id {
					req.Changes = append(req.Changes, change{Action: actionDrop, Ticket: r})
					forget(r.ID)
				}
			}
		default:
			ask(sessionRecord(Ticket{
				Tenant: strconv.Itoa(random.IntN(3)), Kind: []string{"", "", "dedicated"}[random.IntN(3)], Pages: []int{1, 1, 1, 2, 3, 5}[random.IntN(6)],
				MaxSessions: 3, MaxQueue: []*int{nil, new(2)}[random.IntN(2)],
			}), actionWait)
		}
		var decided [2][]event
		var counts [2][4]int
		for i, s := range stores {
			rep, err := s.exchange(t.Context(), req)
			if err != nil {
				t.Fatal(err)
			}
			counts[i] = [4]int{rep.Status.Sessions, rep.Status.Pages, rep.Status.Waiting, rep.Status.Owed}
			for _, ev := range rep.Events {
				if req.Ack = max(req.Ack, ev.Number); ev.Outcome != outcomeQueued {
					decided[i] = append(decided[i], event{ID: ev.ID, Outcome: ev.Outcome, Limit: ev.Limit, Reserved: ev.Reserved})
				}
			}
		}
		if req.PutBack = false; !reflect.DeepEqual(decided[0], decided[1]) || counts[0] != counts[1] {
			t.Fatalf("step %d, %+v:\nmemory %v %+v\nRedis  %v %+v", step, req.Changes, counts[0], decided[0], counts[1], decided[1])
		}
		for _, ev := range decided[0] {
			r := live[slices.IndexFunc(live, func(r record) bool { return r.ID == ev.ID })]
			if seen[ev.Outcome] = true; ev.Outcome != outcomeGranted {
				forget(ev.ID)
			} else if r.Session == "" {
				running = append(running, r)
			}
		}
	}
	if len(seen) != 5 {
		t.Errorf("the run had only the outcomes %v", seen)
	}
}
