package limiter

import (
	"fmt"
	"reflect"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/prometheus/client_golang/prometheus/testutil"
	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/testenv"
)

// A busyFleet is full, and has something in every key.
type busyFleet struct {
	t       *testing.T
	client  *redis.Client
	tag     string
	a, b    *node
	running []*Grant
	page    *pending[func()]
	offer   *Grant
	waiters []*pending[*Grant]
}

// startBusyFleet leaves the last slot offered to a.
func startBusyFleet(t *testing.T, client *redis.Client, startB func(testing.TB, redis.UniversalClient, Config) *node) *busyFleet {
	cfg := Config{Prefix: t.Name(), Capacity: 4, MaxSessions: 3, MaxPages: 9, Lease: 2 * shortLease}
	f := &busyFleet{t: t, client: client, tag: "{" + cfg.Prefix + "}:"}
	cfg.Node, cfg.Reserved = "a", oneShop
	f.a = startNode(t, client, cfg)
	cfg.Node = "b"
	f.b = startB(t, client, cfg)
	cart, _ := f.a.session(Ticket{Tenant: "shop", Name: "cart", MaxPages: 3}, 3)
	other, _ := f.b.session(Ticket{Pages: 2}, 2)
	f.running, f.page = []*Grant{cart, other}, f.a.page(cart)
	f.offer = f.b.ask(Ticket{Node: "a"}).granted()
	f.waiters = []*pending[*Grant]{
		f.a.ask(Ticket{Kind: exclusive.Kind, NewKind: true}), f.b.ask(Ticket{Name: "next"}), f.a.ask(Ticket{Tenant: "ci"}), f.b.ask(Ticket{}),
	}
	f.a.expect(3, 6, 4)
	return f
}

// fill has the last slot claimed, since a grant that is only offered is not put back.
func (f *busyFleet) fill() {
	f.running = append(f.running, f.a.claim(f.offer).granted())
	f.offer.Release()
}

func (f *busyFleet) awaitRepair() {
	f.t.Helper()
	for _, n := range []*node{f.a, f.b} {
		n.link.cut.Store(false)
		eventually(f.t, "the repair is counted", func() bool { return n.isEarlier() || testutil.ToFloat64(n.repairs) > 0 })
	}
	for _, n := range []*node{f.a, f.b} {
		eventually(f.t, "admission resumes", func() bool {
			s, err := n.Status(f.t.Context())
			return err == nil && !s.Recovering
		})
	}
}

// expectWhole checks that the sessions run, and passes one slot down the queue.
func (f *busyFleet) expectWhole() {
	f.t.Helper()
	f.a.expect(3, 6, len(f.waiters))
	if s, found, err := f.b.Locate(f.t.Context(), "shop", "cart"); !found || s.Node != "a" {
		f.t.Fatalf("the name leads to %+v, %v", s, err)
	}
	if closed(f.page.done) || slices.ContainsFunc(f.running, func(g *Grant) bool { return closed(g.Lost()) }) {
		f.t.Fatal("a session was ended, or got a page beyond its quota")
	}
	g := f.running[2]
	for i, w := range f.waiters {
		if slices.ContainsFunc(f.waiters[i:], func(w *pending[*Grant]) bool { return closed(w.done) }) {
			f.t.Fatalf("a waiter was answered before the turn of number %d", i)
		}
		g.Release()
		g = w.granted()
	}
	for _, g := range append(f.running, g) {
		g.Release()
	}
	f.a.reach(0, 0, 0)
	eventually(f.t, "only the nodes and the format are left in Redis", func() bool { return len(f.keys()) == 2 })
	if repairs := testutil.ToFloat64(f.a.repairs); repairs > 1 {
		f.t.Errorf("there were %v repairs", repairs)
	}
}

func (f *busyFleet) keys() (names []string) {
	for _, key := range f.client.Keys(f.t.Context(), "*").Val() {
		if name, ok := strings.CutPrefix(key, f.tag); ok {
			names = append(names, name)
		}
	}
	return names
}

// Each harm is a script, and says whether there was anything to harm.
var harms = map[string]string{
	"deleted":           `return redis.call('DEL', KEYS[1])`,
	"of the wrong type": `local was = redis.call('EXISTS', KEYS[1]) redis.call('SET', KEYS[1], 'text') return was`,
	"short of a member": `
		local kind = redis.call('TYPE', KEYS[1]).ok
		if kind == 'hash' then return redis.call('HDEL', KEYS[1], redis.call('HKEYS', KEYS[1])[1]) end
		return kind == 'none' and 0 or #redis.call(kind == 'set' and 'SPOP' or 'ZPOPMAX', KEYS[1], 1)`,
}

func (n *node) cutOff() {
	n.link.cut.Store(true)
	n.nudge()
	eventually(n.t, "the node is cut off", func() bool { return n.Ready() != nil })
}

func (f *busyFleet) harm(script, name string) {
	f.t.Helper()
	if f.b.isEarlier() {
		f.b.cutOff() // Its script would grant by whatever is left.
	}
	if n, err := f.client.Eval(f.t.Context(), script, []string{f.tag + name}).Int(); n == 0 {
		f.t.Fatalf("the fleet has nothing in %s (%v); give it a use for that key", name, err)
	}
}

// harmKey harms a key and waits for the repair. Two keys have something in them only while a grant is on its way.
func (f *busyFleet) harmKey(script, name string) {
	f.t.Helper()
	switch name {
	case "offers":
		f.harm(script, name)
		f.awaitRepair()
		// The offer is void, so its slot has gone to the first waiter.
		f.a.claim(f.offer).refused(ErrGrantEnded)
		f.offer.Release()
		f.running, f.waiters = append(f.running, f.waiters[0].granted()), f.waiters[1:]
		return
	case "events":
		f.fill()
		f.a.status()
		f.a.cutOff()
		f.running[1].Release()
		f.b.status()
		f.harm(script, name)
		f.awaitRepair()
		// The decision that went missing was the first waiter's grant.
		f.running[1], f.waiters = f.waiters[0].granted(), f.waiters[1:]
		f.a.page(f.running[1]).granted()
		f.a.page(f.running[1]).granted()
		return
	}
	f.fill()
	f.harm(script, name)
	f.awaitRepair()
}

// together runs subtests at once, however few the cores, since each only waits for a grace.
func together(t *testing.T, names []string, test func(t *testing.T, name string)) {
	var tests sync.WaitGroup
	for _, name := range names {
		tests.Go(func() { t.Run(name, func(t *testing.T) { test(t, name) }) })
	}
	tests.Wait()
}

func TestFleetMendsWhicheverKeyIsHarmed(t *testing.T) {
	t.Parallel()
	client := connect(t, testenv.StartRedis(t))
	for harm, script := range harms {
		t.Run(harm, func(t *testing.T) {
			together(t, keyNames, func(t *testing.T, name string) {
				f := startBusyFleet(t, client, startNode)
				for _, found := range f.keys() {
					if !slices.Contains(keyNames, found) {
						t.Errorf("the key %s is not among the script's, so nothing checks it", found)
					}
				}
				f.harmKey(script, name)
				f.expectWhole()
			})
		})
	}
}

// Beside an earlier script there is no seal, so this is the audit's work.
func TestFleetWithAnEarlierNodeMendsWhicheverKeyIsDeleted(t *testing.T) {
	t.Parallel()
	client := connect(t, testenv.StartRedis(t))
	together(t, keyNames, func(t *testing.T, name string) {
		f := startBusyFleet(t, client, startEarlierNode)
		// With an audit due at once, nothing is granted in between.
		f.harmKey(`redis.call('HDEL', string.match(KEYS[1], '^.*}:') .. 'meta', 'audited') `+harms["deleted"], name)
		f.expectWhole()
	})
}

func TestFleetMendsAValueThatNoScriptWrote(t *testing.T) {
	t.Parallel()
	client := connect(t, testenv.StartRedis(t))
	const overwrite = `for _, field in ipairs(redis.call('HKEYS', KEYS[1])) do redis.call('HSET', KEYS[1], field, '7') end return 1`
	together(t, []string{"nodes", "tickets", "usage", "names"}, func(t *testing.T, name string) {
		f := startBusyFleet(t, client, startNode)
		f.harmKey(overwrite, name)
		f.expectWhole()
	})
}

func TestSoundFleetIsNeverRepaired(t *testing.T) {
	t.Parallel()
	for name, startThird := range map[string]func(testing.TB, redis.UniversalClient, Config) *node{"alike": startNode, "mixed": startEarlierNode} {
		t.Run(name, func(t *testing.T) {
			client := connect(t, testenv.StartRedis(t))
			nodes := []*node{newNode(t, client, randomConfig), newNode(t, client, randomConfig)}
			for _, n := range nodes {
				// Every exchange has an audit, and a comparison.
				due := func(*request) {
					client.HDel(t.Context(), "{browserpool}:meta", "audited")
					n.compared = n.compared.Add(-n.cfg.Lease)
				}
				n.link.onRequest.Store(&due)
				watch := func(rep *reply) {
					if rep.Damage != "" {
						t.Errorf("a repair began: %s", rep.Damage)
					}
				}
				n.link.onReply.Store(&watch)
				n.start()
			}
			nodes[0].link.twice.Store(true)
			nodes[1].link.loseEvery.Store(60)
			runRandomClients(t, append(nodes, startThird(t, client, randomConfig))...)
		})
	}
}

func TestNodeNoticesThatASoundStateIsNotItsOwn(t *testing.T) {
	t.Parallel()
	for _, lost := range []action{actionDrop, actionWait} {
		t.Run(string(lost), func(t *testing.T) {
			t.Parallel()
			_, a, _ := pair(t, Config{Capacity: 1, MaxSessions: 1, Lease: shortLease})
			g, _ := a.session(Ticket{}, 0)
			lose := func(r *request) {
				if !r.PutBack {
					r.Changes = slices.DeleteFunc(r.Changes, func(c change) bool { return c.Action == lost })
				}
			}
			a.link.onRequest.Store(&lose)
			g.Release()
			a.ask(Ticket{}).granted()
		})
	}
}

func TestNodeStartsOnAStateThatWasLeftBroken(t *testing.T) {
	t.Parallel()
	client := connect(t, testenv.StartRedis(t))
	cfg := Config{Capacity: 1, Lease: shortLease}
	earlier := startEarlierNode(t, client, cfg)
	earlier.session(Ticket{Name: "cart"}, 2)
	earlier.cutOff()
	earlier.stop()
	client.Del(t.Context(), "{browserpool}:tickets")

	n := startNode(t, client, cfg)
	if repairs := testutil.ToFloat64(n.repairs); repairs != 1 {
		t.Errorf("there were %v repairs", repairs)
	}
	n.ask(Ticket{Name: "cart"}).granted()
	n.expect(1, 1, 0)
}

func TestARefusalByRedisEmptiesNothing(t *testing.T) {
	server, a, _ := pair(t, Config{Capacity: 1})
	a.session(Ticket{}, 1)
	admin := connect(t, server)
	admin.ACLSetUser(t.Context(), "narrow", "on", ">secret", "~*", "&*", "+@all", "-zlexcount")
	narrow := redis.NewClient(&redis.Options{Addr: server.Addr, Username: "narrow", Password: "secret"})
	defer narrow.Close()
	if err := newNode(t, narrow, Config{Capacity: 1}).Join(t.Context()); err == nil {
		t.Error("it joined")
	}
	if a.expect(1, 1, 0); testutil.ToFloat64(a.repairs) > 0 {
		t.Error("the state was emptied")
	}
}

func TestChecksCostTheSameWithMoreWaiters(t *testing.T) {
	server := testenv.StartRedis(t)
	client, s := connect(t, server), newRedisStore(connect(t, server), "browserpool")
	req := &request{Version: formatVersion, PutBack: true, Node: nodeRecord{Name: "a", Run: "a", Revision: revision, Capacity: 1, MaxQueue: 1e4, LeaseMillis: 1e7}}
	send := func(waiters int) {
		req.Seq, req.Changes = req.Seq+1, nil
		for range waiters {
			req.Changes = append(req.Changes, change{Action: actionWait, Ticket: sessionRecord(Ticket{Pages: 1})})
		}
		rep, err := s.exchange(t.Context(), req)
		if err != nil || rep.Damage != "" {
			t.Fatal(rep, err)
		}
		req.PutBack, req.Ack = false, rep.Books.Events
	}
	var calls [2]map[string]string
	for i, waiters := range []int{200, 2000} {
		send(waiters)
		client.HDel(t.Context(), "{browserpool}:meta", "audited")
		client.ConfigResetStat(t.Context())
		send(0)
		calls[i] = map[string]string{}
		for command, stats := range client.InfoMap(t.Context(), "commandstats").Val()["Commandstats"] {
			calls[i][command], _, _ = strings.Cut(stats, ",")
		}
	}
	if calls[0]["cmdstat_zscore"] == "" || !reflect.DeepEqual(calls[0], calls[1]) {
		t.Errorf("an audited renewal made\n%v and then\n%v", calls[0], calls[1])
	}
}

func TestAdmissionGoesOnOverMaxmemoryAndSaysSo(t *testing.T) {
	server, a, b := pair(t, Config{Capacity: 1, MaxSessions: 1})
	client := connect(t, server)
	client.ConfigSet(t.Context(), "maxmemory", "1")
	handOver(a, b)
	if found := fmt.Sprint(a.Anomalies(t.Context())); !strings.Contains(found, "redis_full") || !strings.Contains(found, "maxmemory") {
		t.Errorf("the anomalies are %s", found)
	}
	client.ConfigSet(t.Context(), "maxmemory", "0")
	if found := a.Anomalies(t.Context()); len(found) > 0 {
		t.Errorf("the anomalies are %s", found)
	}
}

func TestNodeThatJoinsAFullRedisSharesTheSecret(t *testing.T) {
	t.Parallel()
	client := connect(t, testenv.StartRedis(t))
	client.ConfigSet(t.Context(), "maxmemory", "1")
	if a, b := startNode(t, client, Config{Capacity: 1}), startNode(t, client, Config{Capacity: 1}); a.Secret() != b.Secret() {
		t.Error("their secrets differ")
	}
}

func TestFleetOutlastsAnyValueInMeta(t *testing.T) {
	t.Parallel()
	client := connect(t, testenv.StartRedis(t))
	cases := []string{"version=x", "version=", "version=1.5", "grace=9999999999999", "grace=inf", "grace=nan", "grace=x", "born=9999999999999 epoch=7"}
	together(t, cases, func(t *testing.T, fields string) {
		f := startBusyFleet(t, client, startNode)
		f.fill()
		client.HSet(t.Context(), f.tag+"meta", strings.Split(strings.ReplaceAll(fields, " ", "="), "="))
		for _, n := range []*node{f.a, f.b, f.a} {
			eventually(t, "admission resumes", func() bool {
				s, err := n.Status(t.Context())
				return err == nil && !s.Recovering
			})
		}
		f.expectWhole()
	})
}

// Times that lie ahead are what Redis's clock leaves when it steps back.
func TestTimesFromTheFutureHoldNobodyUp(t *testing.T) {
	t.Parallel()
	const postdate = `
		local node = cjson.decode(redis.call('HGET', KEYS[1], 'b'))
		node[ARGV[1]] = 9999999999999
		return redis.call('HSET', KEYS[1], 'b', cjson.encode(node))`
	for _, field := range []string{"renewed", "shunned"} {
		t.Run(field, func(t *testing.T) {
			t.Parallel()
			server, a, b := pair(t, Config{Capacity: 1, MaxSessions: 1, Lease: shortLease})
			next := Ticket{Node: "b"}
			if field == "renewed" {
				b.session(Ticket{}, 1)
				b.cutOff()
				next = Ticket{}
			}
			if err := connect(t, server).Eval(t.Context(), postdate, []string{"{browserpool}:nodes"}, field).Err(); err != nil {
				t.Fatal(err)
			}
			a.ask(next).granted()
		})
	}
}
