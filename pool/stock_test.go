package pool

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"slices"
	"sync/atomic"
	"testing"
	"time"
)

// stocksOf counts the warm pages of each shared browser.
func stocksOf(p *Pool) (stocks []int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for _, b := range p.shared.browsers {
		stocks = append(stocks, b.mux.Stock())
	}
	return stocks
}

func (r rig) wantStock(want ...int) {
	r.t.Helper()
	if got := stocksOf(r.Pool); !slices.Equal(got, want) {
		r.t.Fatalf("the stocks are %v, want %v", got, want)
	}
}

// publicOnly puts a forward proxy in a session's path.
func publicOnly(request Request) Request {
	request.Egress.PublicOnly = true
	return request
}

// stream runs so many sessions, with a gap after each.
func (r rig) stream(sessions int, gap time.Duration) {
	for range sessions {
		r.acquire(shared(1), "b1").Release()
		pass(gap)
	}
}

func TestWarmStockIsRefilledOnceItsClientHasSetUp(t *testing.T) {
	withRig(t, Config{WarmPages: 2}, func(_ *testing.T, r rig) {
		pass(time.Second)
		r.wantStock(2)
		r.stream(1, setUpTime/2)
		r.wantStock(1)
		pass(setUpTime / 2)
		r.wantStock(2)
	})
}

func TestWarmStockKeepsUpWithAStreamAndIsGivenBackAfterIt(t *testing.T) {
	withRig(t, Config{WarmPages: 2}, func(_ *testing.T, r rig) {
		pass(time.Second)
		r.stream(10, setUpTime/2)
		for range 2 * growthTime / setUpTime * 2 {
			r.stream(1, setUpTime/2)
			r.wantStock(5) // more than half
		}
		pass(setUpTime)
		r.wantStock(8) // four times WarmPages is the most
		r.stream(int(growthTime/burstTime)-1, burstTime)
		r.wantStock(8)
		pass(burstTime)
		r.wantStock(2)
	})
}

func TestGrownStockShrinksOnlyToWhatStillComes(t *testing.T) {
	withRig(t, Config{WarmPages: 2}, func(t *testing.T, r rig) {
		r.stream(8, setUpTime)
		for range 2 * 5 * growthTime / burstTime {
			r.stream(1, burstTime/5)
			if left := stocksOf(r.Pool)[0]; left < 5 {
				t.Fatalf("the stock fell to %d, while five sessions come in a second", left)
			}
		}
		r.wantStock(5)
	})
}

func TestOneTenantsSessionsDoNotGrowAnothersStock(t *testing.T) {
	withRig(t, Config{WarmPages: 2}, func(_ *testing.T, r rig) {
		defer r.acquire(of("a"), "b1").Release()
		request := of("b")
		r.acquire(request, "b2").Release() // the bubble's clock stands still while a forward proxy listens
		for range 8 {
			r.acquire(publicOnly(request), "b2").Release()
		}
		pass(time.Second)
		r.wantStock(2, 2+8)
	})
}

func TestRefillThatHangsDoesNotHoldUpAnotherBrowsers(t *testing.T) {
	withRig(t, Config{WarmPages: 1}, func(_ *testing.T, r rig) {
		defer r.acquire(of("a"), "b1").Release()
		defer r.acquire(of("b"), "b2").Release()
		pass(growthTime + time.Second)
		r.setFault(func(c *fakeChrome, command fakeCommand) bool {
			return c.number == 1 && command.Method == "Runtime.evaluate"
		})
		r.acquire(of("a"), "b1").Release()
		pass(setUpTime)
		r.acquire(of("b"), "b2").Release()
		pass(restockTurn - time.Millisecond)
		r.wantStock(0, 0)
		pass(time.Millisecond)
		r.wantStock(0, 1)
	})
}

func TestRetiredBrowserGivesItsStockBack(t *testing.T) {
	withRig(t, Config{WarmPages: 2}, func(t *testing.T, r rig) {
		defer r.acquire(shared(1), "b1").Release()
		pass(time.Second)
		must(t, r.Retire("b1"))
		pass(fakeLaunchTime + time.Second)
		r.wantStock(0, 2)
	})
}

func TestEmptyStockWaitsForALullOnABusyNode(t *testing.T) {
	withRigOn(t, &fakeSource{busy: 100}, Config{WarmPages: 1}, func(_ *testing.T, r rig) {
		r.stream(1, burstTime)
		r.wantStock(1)
		for range 20 {
			r.stream(1, lullTime/2)
			r.wantStock(0)
		}
		pass(lullTime / 2)
		r.wantStock(4)
	})
}

func TestOneBusyMomentDoesNotLeaveTheStockEmpty(t *testing.T) {
	withRigOn(t, &fakeSource{busy: 100}, Config{WarmPages: 1}, func(_ *testing.T, r rig) {
		r.stream(1, minLoadTime) // in which the CPU is read once
		r.wantStock(1)
		r.stream(1, 0)
		pass(setUpTime)
		r.wantStock(2)
	})
}

func TestRefillLeavesTheCPUToARenderUnlessTheStockIsEmpty(t *testing.T) {
	withRig(t, Config{WarmPages: 2}, func(_ *testing.T, r rig) {
		pass(time.Second)
		request := publicOnly(shared(1))
		r.acquire(request, "b1").Release()
		pass(setUpTime)
		r.wantStock(2 + 1)
		pass(burstTime)
		r.acquire(request, "b1").Release()
		pass(renderTime - time.Millisecond)
		r.wantStock(2 + 1)
		pass(time.Millisecond)
		r.wantStock(2 + 2)
	})
}

func TestPagesForProxiedSessionsAreWarmOnlyWhileThoseCome(t *testing.T) {
	withRig(t, Config{WarmPages: 2}, func(_ *testing.T, r rig) {
		pass(time.Second)
		request := publicOnly(shared(1))
		r.acquire(request, "b1").Release()
		r.wantStock(2) // it may not have one of the others
		pass(proxiedTime - time.Second)
		r.wantStock(4)
		pass(time.Second)
		r.wantStock(2)
	})
}

func TestWarmPageIsHeldToTheEgressPolicyOfWhoeverTakesIt(t *testing.T) {
	var visits atomic.Int32
	site := httptest.NewServer(http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/refused" {
			t.Error("the site was reached against the policy")
		}
		visits.Add(1)
	}))
	defer site.Close()
	address, err := url.Parse(site.URL)
	must(t, err)
	eachChrome(t, Config{WarmPages: 1}, func(ctx context.Context, t *testing.T, p *Pool) {
		visits.Store(0)
		take := func(policy Egress, path string) *Lease {
			request := shared(1)
			request.Egress = policy
			lease(ctx, t, p, request).Release()
			eventually(ctx, t, "the warm stock", func() bool {
				p.mu.Lock()
				defer p.mu.Unlock()
				return p.shared.browsers[0].mux.TrimStock(true, maxStockGrowth) > 0
			})
			warmed := time.Now()
			l := lease(ctx, t, p, request)
			if got := evaluate(ctx, t, l, fmt.Sprintf("location.href = %q; String(performance.timeOrigin <= %d)", site.URL+path, warmed.UnixMilli())); got != "true" {
				t.Errorf("the page for %s was not warm", path)
			}
			return l
		}
		refused := take(Egress{PublicOnly: true}, "/refused")
		allowed := take(Egress{PublicOnly: true, Allow: []string{address.Host}}, "/allowed")
		eventually(ctx, t, "the refusal and the visit", func() bool {
			return errors.Is(refused.EgressError(address), ErrEgressRefused) && visits.Load() > 0 && allowed.EgressAddress(address) == address.Host
		})
	})
}
