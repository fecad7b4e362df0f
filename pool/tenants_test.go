package pool

import (
	"math/rand/v2"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/browserpool/browserpool/cdp"
)

func of(tenant string) Request {
	request := shared(1)
	request.Tenant = tenant
	return request
}

func exclusive() Request {
	request := shared(1)
	request.Mode = cdp.Exclusive
	return request
}

func TestTenantsShareAChromeOnlyWhenThereAreTooFew(t *testing.T) {
	withRig(t, Config{MaxBrowsers: 2, Capacity: 6}, func(_ *testing.T, r rig) {
		r.acquire(of("a"), "b1")
		b := r.acquire(of("b"), "b2")
		for range 3 { // beyond its share, and though b's has room
			r.acquire(of("a"), "b1")
		}
		b.Release()
		r.acquire(of("a"), "b1") // b's is kept for it
		r.acquire(of("c"), "b2") // but not from one who has none
		r.acquire(of("b"), "b2")
		r.acquire(of("d"), "b2") // a is left alone
	})
}

func TestATenantWithSeveralChromesGivesOneUp(t *testing.T) {
	withRig(t, Config{MaxBrowsers: 2, Capacity: 4}, func(_ *testing.T, r rig) {
		r.acquire(of("a"), "b1")
		r.acquire(of("a"), "b1")
		last := r.acquire(of("a"), "b2")
		r.acquire(of("b"), "b3")
		r.wantRetired(byTenants, 1)
		r.wantOpen(1, 2, 3)
		last.Release()
		r.wantOpen(1, 3)
	})
}

func TestExclusiveBrowsersAreReusedUntilWornOrIdle(t *testing.T) {
	withRig(t, Config{RetireSessions: 3, IdleBrowserTTL: time.Minute, IdlePoolTTL: time.Hour}, func(_ *testing.T, r rig) {
		first, second := r.acquire(exclusive(), "b2"), r.acquire(exclusive(), "b3")
		first.Release()
		r.acquire(exclusive(), "b2").Release()
		r.acquire(exclusive(), "b2").Release()
		r.wantOpen(1, 3)
		r.acquire(exclusive(), "b4").Release()
		second.Release()
		pass(time.Minute)
		r.wantOpen(1, 3)
		pass(time.Hour)
		r.wantOpen()
	})
}

func TestIsolationLastsWhileATenantKeepsCrashing(t *testing.T) {
	withRig(t, Config{MaxBrowsers: 1}, func(t *testing.T, r rig) {
		visit := func(tenant string, crash bool) cdp.Mode {
			l, err := r.acquireWithin(time.Hour, of(tenant))
			if err != nil {
				t.Fatal(err)
			}
			defer pass(2 * lastMoments)
			defer l.Release()
			if crash {
				r.all()[l.browser.link.pid()-1].die()
				synctest.Wait()
			}
			return l.Mode()
		}
		for range 2 * crashesToIsolate {
			visit("seldom", true)
			pass(crashWindow * 6 / 10)
		}
		r.wantAnomalies()
		for range crashesToIsolate {
			visit("often", true)
		}
		r.wantAnomalies("tenant_isolated")
		pass(crashWindow / 2)
		if often, other := visit("often", true), visit("other", false); often != cdp.Exclusive || other != cdp.Shared {
			t.Errorf("the tenant runs in mode %s, and another in %s", often, other)
		}
		pass(crashWindow * 9 / 10)
		r.wantAnomalies("tenant_isolated")
		pass(crashWindow / 10)
		r.wantAnomalies()
		if mode := visit("often", false); mode != cdp.Shared {
			t.Errorf("the tenant is still in mode %s", mode)
		}
	})
}

func TestRandomTenantsAndCrashesKeepTheLimitsAndLeaveNothing(t *testing.T) {
	cfg := Config{Capacity: 12, MaxBrowsers: 3, WarmPages: 1, IdleBrowserTTL: time.Second, IdlePoolTTL: time.Minute}
	withRig(t, cfg, func(t *testing.T, r rig) {
		var clients sync.WaitGroup
		for seed := range uint64(cfg.Capacity) {
			clients.Go(func() {
				random := rand.New(rand.NewPCG(seed, 1))
				for range 40 {
					l, err := r.acquireWithin(time.Minute, []Request{of("a"), of("a"), of("a"), of("b"), of("c"), exclusive()}[random.IntN(6)])
					if err != nil {
						t.Errorf("an admitted session found no browser: %v", err)
						return
					}
					r.update(func() {
						if g := &r.shared; g.placesLocked() > cfg.MaxBrowsers || len(g.browsers) > overlap*cfg.MaxBrowsers || len(r.exclusive.browsers) > overlap*cfg.Capacity {
							t.Errorf("%d shared browsers in %d places, and %d exclusive ones", len(g.browsers), g.placesLocked(), len(r.exclusive.browsers))
						}
						if l.Mode() == cdp.Exclusive && len(l.browser.leases) > 1 {
							t.Errorf("exclusive %s has %d sessions", l.Browser(), len(l.browser.leases))
						}
					})
					time.Sleep(time.Duration(random.IntN(3000)) * time.Millisecond)
					if random.IntN(50) == 0 {
						r.all()[l.browser.link.pid()-1].die()
					}
					l.Release()
				}
			})
		}
		clients.Wait()
		pass(5 * time.Minute)
		r.wantOpen()
	})
}
