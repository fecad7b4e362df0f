package pool

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strconv"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/pool/internal/chrome"
)

func (r rig) wantAnomalies(names ...string) {
	r.t.Helper()
	synctest.Wait()
	var got []string
	for _, anomaly := range r.Anomalies() {
		got = append(got, anomaly.Name)
	}
	if !slices.Equal(got, names) {
		r.t.Errorf("anomalies are %v, want %v", r.Anomalies(), names)
	}
}

func (r rig) wantRetired(why retirement, want float64) {
	r.t.Helper()
	synctest.Wait()
	if got := testutil.ToFloat64(r.metrics.retirements.WithLabelValues(string(why))); got != want {
		r.t.Errorf("%v retired for %s, want %v", got, why, want)
	}
}

func TestSessionsThatStartTogetherCostOnePing(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r rig) {
		pass(time.Second)
		var pings atomic.Int32
		r.setFault(func(_ *fakeChrome, command fakeCommand) bool {
			if command.Method == "Browser.getVersion" {
				pings.Add(1)
			}
			return false
		})
		for range 5 {
			r.acquire(shared(1), "b1")
		}
		if got := pings.Load(); got != 1 {
			t.Errorf("%d pings", got)
		}
	})
}

func TestSessionThatHasStartedIsNotHandedOverWithoutItsPing(t *testing.T) {
	withRig(t, Config{WarmPages: 2}, func(t *testing.T, r rig) {
		pass(time.Second)
		r.setFault(func(c *fakeChrome, command fakeCommand) bool {
			return c.number == 1 && command.Method == "Browser.getVersion"
		})
		r.acquire(shared(1), "b2")
		r.wantAnomalies("browser_wedged")
		if got := r.Status()[0]; got.SessionsServed != 0 {
			t.Errorf("status is %+v", got)
		}
	})
}

func TestSlowBrowserLosesItsNewClientButNotItsSessions(t *testing.T) {
	withRig(t, Config{WarmPages: 2}, func(t *testing.T, r rig) {
		neighbour := r.acquire(shared(1), "b1")
		pass(time.Second)
		r.setFault(func(c *fakeChrome, command fakeCommand) bool {
			if c.number == 1 {
				time.AfterFunc(20*time.Second, func() { c.reply(command, `"result":{}`) })
			}
			return c.number == 1
		})
		began := time.Now()
		r.acquire(shared(1), "b2")
		r.acquire(shared(1), "b2")
		if took := time.Since(began); took != answerTimeout+fakeLaunchTime {
			t.Errorf("moving took %s", took)
		}
		r.wantAnomalies("browser_wedged")
		if got := r.Status()[0]; got.Health != "wedged" || got.SessionsServed != 1 {
			t.Errorf("status is %+v", got)
		}

		r.setFault(nil)
		pass(time.Minute)
		r.wantAnomalies()
		r.acquire(shared(1), "b1")
		if err := neighbour.Session().Err(); err != nil {
			t.Error(err)
		}
	})
}

func TestClientThatLeavesASlowBrowserNeitherWaitsForItNorHasItKilled(t *testing.T) {
	withRig(t, Config{WarmPages: 2}, func(t *testing.T, r rig) {
		neighbour := r.acquire(shared(1), "b1")
		pass(time.Second)
		r.setFault(func(c *fakeChrome, command fakeCommand) bool {
			time.AfterFunc(watchTimeout-time.Second, func() { c.reply(command, `"result":{}`) })
			return true
		})
		began := time.Now()
		if _, err := r.acquireWithin(time.Second, shared(1)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		if took := time.Since(began); took != time.Second {
			t.Errorf("a client that left after 1s was held for %s", took)
		}

		r.setFault(nil)
		pass(time.Minute)
		r.wantSessions(1)
		if err := neighbour.Session().Err(); err != nil {
			t.Error(err)
		}
	})
}

func TestRetiredBrowserIsReplacedFirstAndCutsNobodyOff(t *testing.T) {
	for why, retire := range map[retirement]func(r rig){
		bySessions: func(r rig) { r.acquire(shared(1), "b1").Release() },
		byAge:      func(rig) { pass(time.Hour) },
		byMemory:   func(r rig) { r.setUsage(1, chrome.Usage{Memory: 101}); pass(measureInterval) },
		byOperator: func(r rig) { must(r.t, r.Retire("b1")) },
	} {
		t.Run(string(why), func(t *testing.T) {
			withRig(t, Config{MaxBrowsers: 1, RetireSessions: 2, RetireAge: time.Hour, RetireMemory: 100}, func(t *testing.T, r rig) {
				l := r.acquire(shared(1), "b1")
				r.wantOpen(1)
				retire(r)
				r.wantOpen(1, 2)
				r.acquire(shared(1), "b2")
				pass(time.Minute)
				if state, err := r.Status()[0].State, l.Session().Err(); state != "retiring" || err != nil {
					t.Errorf("the browser is %s, and its session's end is %v", state, err)
				}
				l.Release()
				r.wantOpen(2)
				r.wantRetired(why, 1)
				if err := r.Retire("b1"); !errors.Is(err, ErrUnknownBrowser) {
					t.Errorf("got %v", err)
				}
			})
		})
	}
}

func TestRetiredBrowserServesWhileNoReplacementCanStart(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r rig) {
		r.setFault(func(c *fakeChrome, command fakeCommand) bool { return c.number > 1 && dieAtOnce(c, command) })
		must(t, r.Retire("b1"))
		pass(time.Minute)
		r.acquire(shared(1), "b1").Release()
		r.setFault(nil)
		pass(time.Minute)
		r.wantOpen(len(r.all()))
	})
}

func TestRetiredBrowsersAreBounded(t *testing.T) {
	withRig(t, Config{MaxBrowsers: 1, RetireSessions: 1}, func(t *testing.T, r rig) {
		r.acquire(shared(3), "b1")
		leases := []*Lease{r.acquire(shared(1), "b2"), r.acquire(shared(1), "b2")}
		r.wantOpen(1, 2)
		for _, l := range leases {
			l.Release()
		}
		r.wantOpen(1, 3)
	})
}

func TestEmptyRetiredBrowsersDoNotPileUpUnderSteadyLoad(t *testing.T) {
	withRig(t, Config{RetireSessions: 1}, func(t *testing.T, r rig) {
		for i := range 20 {
			r.acquire(shared(1), "b"+strconv.Itoa(i+1)).Release()
			synctest.Wait()
			if open := r.unclosed(); len(open) > 3 {
				t.Fatalf("Chromes %v are open", open)
			}
		}
	})
}

func TestOnlyCPUBurntWithNoSessionRetiresABrowser(t *testing.T) {
	withRig(t, Config{RetireIdleCPU: 50}, func(t *testing.T, r rig) {
		var cpu time.Duration
		burn := func(percent int) {
			for range 70 {
				cpu += time.Duration(percent) * time.Second / 100
				r.setUsage(1, chrome.Usage{CPU: cpu})
				pass(time.Second)
			}
		}
		l := r.acquire(shared(1), "b1")
		burn(200)
		l.Release()
		burn(40)
		r.wantOpen(1)
		burn(60)
		r.wantOpen(2)
		r.wantRetired(byIdleCPU, 1)
	})
}

func TestBrowserAboveTheCeilingIsKilled(t *testing.T) {
	withRig(t, Config{MaxBrowserMemory: 100}, func(t *testing.T, r rig) {
		l := r.acquire(shared(1), "b1")
		r.setUsage(1, chrome.Usage{Memory: 100})
		pass(measureInterval)
		if got := r.Status()[0].MemoryBytes; got != 100 {
			t.Errorf("status shows %d bytes", got)
		}
		r.setUsage(1, chrome.Usage{Memory: 101})
		pass(measureInterval)
		r.wantOpen(2)
		if err := l.Session().Err(); !errors.Is(err, cdp.ErrBrowserGone) {
			t.Errorf("the session's end is %v", err)
		}
		if kills, bytes := testutil.ToFloat64(r.metrics.memoryKills), testutil.ToFloat64(r.metrics.memory); kills != 1 || bytes != 0 {
			t.Errorf("metrics show %v kills and %v bytes", kills, bytes)
		}
	})
}

func TestMemoryPressurePausesAdmissionAndFreesIdleBrowsers(t *testing.T) {
	var pauses atomic.Int32
	pause := func(string) func() {
		pauses.Add(1)
		return func() { pauses.Add(-1) }
	}
	withRig(t, Config{MemoryPressure: 90, Pause: pause}, func(t *testing.T, r rig) {
		r.acquire(shared(1), "b1").Release()
		for _, step := range []struct{ percent, pauses int32 }{{89, 0}, {90, 1}, {86, 1}, {85, 0}, {89, 0}, {99, 1}} {
			r.setPercent(int64(step.percent))
			pass(2 * pressureInterval)
			if got := pauses.Load(); got != step.pauses {
				t.Errorf("%d pauses at %d%%", got, step.percent)
			}
		}
		r.wantAnomalies("memory_pressure")
		r.wantOpen(2)
		r.wantRetired(byPressure, 1)
	})
}

func TestUpstreamsFailAndReturnOneByOne(t *testing.T) {
	folder := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		source := &fakeSource{folder: folder}
		r := rig{newPool(Config{Capacity: 2, Upstreams: []string{"a", "b"}}, source, slog.New(slog.DiscardHandler), nil), source, t}
		addresses, err := parseUpstreams(r.cfg.Upstreams)
		must(t, err)
		r.upstreams = []*upstreamChrome{{address: addresses[0]}, {address: addresses[1]}}
		r.setDown("http://a")
		defer run(t, r.Pool)()
		pass(time.Minute)
		must(t, r.Ready())
		r.wantAnomalies("upstream_down")
		r.acquire(shared(1), "b2")
		r.acquire(shared(1), "b2")
		for _, request := range []Request{dedicated(), {Egress: Egress{PublicOnly: true}}} {
			if _, err := r.Acquire(t.Context(), request); !errors.Is(err, ErrNeedsLocalChrome) {
				t.Errorf("got %v", err)
			}
		}

		r.setDown("http://a", "http://b")
		r.all()[0].die()
		pass(time.Minute)
		_, err = r.acquireWithin(time.Minute, shared(1))
		for _, err := range []error{err, r.Ready()} {
			if err == nil || !strings.Contains(err.Error(), "cannot reach the Chrome at http://b: refused") {
				t.Errorf("got %v", err)
			}
		}

		r.setDown()
		pass(time.Minute)
		must(t, r.Ready())
		r.wantAnomalies()
		r.wantOpen(2, 3)
	})
}

func TestPoolWithNoCapacityNeedsNoChrome(t *testing.T) {
	p, err := New(Config{Chrome: "no-such-chrome"}, nil, nil)
	must(t, err)
	defer run(t, p)()
	_, acquireErr := p.Acquire(t.Context(), shared(1))
	_, versionErr := p.Version(t.Context())
	_, protocolErr := p.Protocol(t.Context())
	for _, err := range []error{acquireErr, versionErr, protocolErr} {
		if !errors.Is(err, ErrNoBrowsers) {
			t.Errorf("got %v", err)
		}
	}
	if err, status := p.Ready(), p.Status(); err != nil || len(status) > 0 {
		t.Errorf("ready: %v; status: %v", err, status)
	}
}

func TestSessionIsMovedIfItsBrowserFailsAtAnyStepOfTheStart(t *testing.T) {
	for _, step := range []string{"Target.createBrowserContext", "Target.attachToBrowserTarget"} {
		for _, failure := range []string{"freeze", "crash"} {
			t.Run(failure+" at "+step, func(t *testing.T) {
				withRig(t, Config{}, func(t *testing.T, r rig) {
					failed := false
					r.setFault(func(c *fakeChrome, command fakeCommand) bool {
						if failed = failed || command.Method == step; failed && c.number == 1 && failure == "crash" {
							c.die()
						}
						return failed && c.number == 1
					})
					var conn *cdp.Conn
					request := shared(1)
					request.Prepare = func(ctx context.Context, session *cdp.Session) (err error) {
						conn, err = session.Connect(ctx)
						return err
					}
					began := time.Now()
					r.acquire(request, "b2")
					if took := time.Since(began); took > startInterval+answerTimeout+fakeLaunchTime {
						t.Errorf("moving took %s", took)
					}
					must(t, conn.Err())
				})
			})
		}
	}
}

func TestRefusalByABrowserThatAnswersIsNotTriedElsewhere(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r rig) {
		refusal, calls := errors.New("refused"), 0
		request := shared(1)
		request.Prepare = func(context.Context, *cdp.Session) error {
			calls++
			time.Sleep(2 * answerTimeout)
			return refusal
		}
		if _, err := r.Acquire(t.Context(), request); !errors.Is(err, refusal) || calls != 1 {
			t.Errorf("got %v after %d calls", err, calls)
		}
		r.wantSessions(0)
	})
}
