package jar

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/browserpool/browserpool/cdp"
)

type want = map[string]string

func until(c cdp.Cookie, d time.Duration) cdp.Cookie {
	c.Expires = float64(time.Now().Add(d).Unix())
	return c
}

// Both sessions begin with id=1 and other=x. The first syncs before the second.
func TestConflictsAreDecidedByWhatEachSessionKnew(t *testing.T) {
	set := func(value string) func(*session) { return func(s *session) { s.set(cookie("id", value)) } }
	remove := func(s *session) { s.remove("id") }
	renew := func(s *session) { s.set(until(cookie("id", "1"), time.Hour)) }
	command := func(value string) func(*session) { return func(s *session) { s.command(cookie("id", value)) } }
	for name, c := range map[string]struct {
		first, second func(*session)
		want          want
	}{
		"independent changes merge":         {set("2"), func(s *session) { s.set(cookie("new", "y")) }, want{"id": "2", "other": "x", "new": "y"}},
		"one deletion clears nothing else":  {remove, func(s *session) { s.set(cookie("other", "y")) }, want{"other": "y"}},
		"a stale change loses":              {set("2"), set("3"), want{"id": "2", "other": "x"}},
		"a stale deletion loses":            {set("2"), remove, want{"id": "2", "other": "x"}},
		"a renewal does not undo a logout":  {remove, renew, want{"other": "x"}},
		"a renewal does not block a logout": {renew, remove, want{"other": "x"}},
		"a command wins":                    {set("2"), command("3"), want{"id": "3", "other": "x"}},
		"so does one that changes nothing":  {remove, command("1"), want{"id": "1", "other": "x"}},
		"and one that deletes": {set("2"), func(s *session) { s.command(until(cookie("id", ""), -time.Hour)) },
			want{"other": "x"}},
		"clearing spares what the browser never had": {func(s *session) { s.set(cookie("id", "2")); s.set(cookie("new", "y")) },
			func(s *session) { s.writes = []cdp.CookieWrite{{All: true}}; clear(s.cookies) }, want{"new": "y"}},
		"a command that failed claims nothing": {set("2"), func(s *session) { s.writes = []cdp.CookieWrite{{Name: "id", Value: "3"}} },
			want{"id": "2", "other": "x"}},
		"a crash of the network process is no logout": {(*session).crashKeeper, func(*session) {}, want{"id": "1", "other": "x"}},
		"the last cookies can be deleted":             {func(s *session) { clear(s.cookies) }, func(*session) {}, want{}},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				store := &memoryStore{}
				a := join(t, store, cookie("id", "1"), cookie("other", "x"))
				b := join(t, store)
				c.first(a)
				c.second(b)
				settle(t, a, b)
				expect(t, c.want, store, a, b)
			})
		})
	}
}

func TestACookieIsItsNameDomainPathAndPartition(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		all := []cdp.Cookie{cookie("id", "1"), cookie("id", "2"), cookie("id", "3"), cookie("id", "4")}
		all[1].Domain, all[2].Path, all[3].Partition.TopLevelSite = ".example.com", "/a", "https://top.example"
		store := &memoryStore{}
		a, b := join(t, store, all...), join(t, store)
		b.remove("id")
		settle(t, b, a)
		if len(a.cookies) != 3 || present(a.cookies[keyOf(all[0])]) {
			t.Errorf("left with %v", a.cookies)
		}
	})
}

func TestExpiryIsNoChangeAndSparesARenewedCookie(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &memoryStore{}
		a := join(t, store, until(cookie("id", "1"), time.Minute), until(cookie("brief", "x"), time.Minute))
		b := join(t, store)
		a.set(until(cookie("id", "1"), time.Hour))
		settle(t, a)
		time.Sleep(2 * time.Minute)
		settle(t, b, a)
		expect(t, want{"id": "1"}, store, a, b)
	})
}

func TestAJarOverridesAProfileWhichFillsItsGapsButUndoesNoLogout(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &memoryStore{}
		a := join(t, store, cookie("id", "jar"), cookie("ended", "1"), cookie("again", "1"))
		a.remove("ended")
		a.remove("again")
		settle(t, a)
		profile := join(t, store, cookie("id", "profile"), cookie("gap", "x"), cookie("ended", "1"), cookie("again", "2"))
		expect(t, want{"id": "jar", "gap": "x", "again": "2"}, store, profile)
	})
}

func TestACookieThatChromeRefusesStaysInTheJarAndIsGivenUpOn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &memoryStore{}
		join(t, store, cookie("id", "refused"))
		b := join(t, store)
		settle(t, b)
		if expect(t, want{"id": "refused"}, store); b.sets != maxDeliveries {
			t.Errorf("it was written %d times", b.sets)
		}
	})
}

func TestAClosingBrowserPublishesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for answers := range 3 {
			store := &memoryStore{}
			a := join(t, store, cookie("id", "1"))
			clear(a.cookies)
			left := 2 * answers
			a.hook = func() error {
				if left--; left < 0 {
					return cdp.ErrBrowserGone
				}
				return nil
			}
			a.member.Leave(t.Context(), a)
			expect(t, want{"id": "1"}, store)
		}
	})
}

func TestALastChangeWaitsForTheStore(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &memoryStore{}
		a := join(t, store)
		a.set(cookie("id", "1"))
		back := time.Now().Add(time.Minute)
		store.hook = func() error {
			if time.Now().Before(back) {
				return errInjected
			}
			return nil
		}
		if !a.member.Leave(t.Context(), a) {
			t.Fatal("the change was taken for saved")
		}
		a.member.Flush(t.Context())
		expect(t, want{"id": "1"}, store)
	})
}

func TestBrowsersRestoreALostJarButNotADeletedOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &memoryStore{}
		a := join(t, store, cookie("id", "1"))
		store.lose()
		b := join(t, store, cookie("new", "x"))
		settle(t, a, b)
		expect(t, want{"id": "1", "new": "x"}, store, a, b)

		if err := newJars(store).Delete(t.Context(), shop); err != nil {
			t.Fatal(err)
		}
		settle(t, a, b)
		expect(t, want{}, store, a, b)
	})
}

func TestAFullJarLeavesABrowserItsCookiesAndStillTakesChanges(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &memoryStore{}
		var many []cdp.Cookie
		for i := range maxCookies {
			many = append(many, cookie(strconv.Itoa(i), "x"))
		}
		a := join(t, store, many...)
		a.set(cookie("extra", "x"))
		a.set(cookie("0", "y"))
		settle(t, a)
		if jar := values(stored(t, store)); len(jar) != maxCookies || jar["0"] != "y" || len(a.cookies) != maxCookies+1 {
			t.Errorf("the jar has %d with 0=%s, and the browser %d", len(jar), jar["0"], len(a.cookies))
		}
	})
}

// Sessions change cookies and sync in any order, even in the middle of each other's
// calls, while any call may fail before or after it has had its effect.
func TestJarsConverge(t *testing.T) {
	for seed := range uint64(200) {
		synctest.Test(t, func(t *testing.T) {
			f := &fleet{t: t, random: rand.New(rand.NewPCG(seed, 0)), store: &memoryStore{}, busy: map[*Jars]bool{}, sole: want{}}
			f.run()
			if t.Failed() {
				t.Fatalf("seed %d", seed)
			}
		})
	}
}

type fleet struct {
	t        *testing.T
	random   *rand.Rand
	store    *memoryStore
	sessions []*session
	busy     map[*Jars]bool // nodes that are in the middle of a sync
	sole     want           // the last value of each cookie that only one session writes
	values   int
}

func (f *fleet) run() {
	nodes := []*Jars{newJars(f.store), newJars(f.store), newJars(f.store)}
	for i := range 5 {
		f.sessions = append(f.sessions, newSession(f.t, nodes[i%len(nodes)]))
	}
	settle(f.t, f.sessions...)
	f.setHooks(func() error {
		if f.random.IntN(6) == 0 {
			f.act()
		}
		if f.random.IntN(20) == 0 {
			return errInjected
		}
		return nil
	})
	for range 120 {
		f.act()
	}
	f.setHooks(nil)
	settle(f.t, f.sessions...)

	jar := values(stored(f.t, f.store))
	expect(f.t, jar, f.store, append(f.sessions, join(f.t, f.store))...)
	for name, value := range f.sole {
		if jar[name] != value {
			f.t.Errorf("%s is %q, though its only writer left it %q", name, jar[name], value)
		}
	}
	swaps := f.store.swaps
	if settle(f.t, f.sessions...); f.store.swaps != swaps {
		f.t.Error("the jar goes on changing by itself")
	}
}

func (f *fleet) setHooks(h hook) {
	f.store.hook = h
	for _, s := range f.sessions {
		s.hook = h
	}
}

func (f *fleet) act() {
	i := f.random.IntN(len(f.sessions))
	s := f.sessions[i]
	f.values++
	shared := cookie(fmt.Sprint("shared", f.random.IntN(4)), strconv.Itoa(f.values))
	own := cookie(fmt.Sprint("own", i), shared.Value)
	switch node := s.member.jar.jars; f.random.IntN(16) {
	case 0, 1:
		s.set(shared)
	case 2:
		s.set(until(shared, time.Duration(1+f.random.IntN(3))*time.Second))
	case 3:
		s.remove(shared.Name)
	case 4:
		s.command(shared)
	case 5, 6:
		s.set(own)
		f.sole[own.Name] = own.Value
	case 7:
		s.remove(own.Name)
		f.sole[own.Name] = ""
	case 8:
		time.Sleep(time.Duration(f.random.IntN(500)) * time.Millisecond)
	default:
		if !f.busy[node] {
			f.busy[node] = true
			_ = s.member.Sync(context.Background(), s) // it fails at random
			f.busy[node] = false
		}
	}
}

func TestWhatWasReceivedIsNotPublishedAgain(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := &memoryStore{}
		a, b, c := join(t, store), join(t, store), join(t, store)
		a.set(cookie("id", "1"))
		if settle(t, a, b, c); store.swaps != 1 {
			t.Errorf("one change took %d writes", store.swaps)
		}
		expect(t, want{"id": "1"}, store, a, b, c)
	})
}
