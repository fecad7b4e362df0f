package pool

import (
	"errors"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/pool/internal/chrome"
)

// holding is the usage of a browser whose renderers have the ids 101, 102 and so on.
func holding(main int64, renderers ...int64) chrome.Usage {
	usage := chrome.Usage{Memory: main, Processes: []chrome.ProcessUsage{{PID: 100, Role: chrome.Main, Memory: main}}}
	for i, memory := range renderers {
		usage.Memory += memory
		usage.Processes = append(usage.Processes, chrome.ProcessUsage{PID: 101 + i, Role: chrome.Renderer, Memory: memory})
	}
	return usage
}

// settle puts a session in the first browser for each renderer of the usage.
func (r rig) settle(request Request, usage chrome.Usage) (leases []*Lease) {
	r.setUsage(1, usage)
	pass(busyInterval)
	for _, process := range usage.Processes[1:] {
		l := r.acquire(request, "b1")
		r.update(func() { l.browser.ledger.renderers[process.PID].claimLocked(l, false) })
		leases = append(leases, l)
	}
	return leases
}

// wantEnds waits for the pool to act, and releases the sessions that it has ended, as their holders would.
func (r rig) wantEnds(leases []*Lease, ends ...error) {
	r.t.Helper()
	for range 10 {
		pass(busyInterval)
		for _, l := range leases {
			if l.Session().Err() != nil {
				l.Release()
			}
		}
	}
	for i, l := range leases {
		if err := l.Session().Err(); !errors.Is(err, ends[i]) {
			r.t.Errorf("session %d has the end %v, want %v", i, err, ends[i])
		}
	}
}

func TestOnlyAsManySessionsEndAsItTakes(t *testing.T) {
	withRig(t, Config{MaxBrowserMemory: 1000}, func(t *testing.T, r rig) {
		leases := r.settle(shared(1), holding(100, 50, 50, 50, 50))
		r.setUsage(1, holding(100, 50, 900, 300, 800))
		r.wantEnds(leases, nil, ErrMemoryLimit, nil, ErrMemoryLimit)
		if !slices.Equal(r.killed, []int{102, 104}) {
			t.Errorf("the processes %v were killed", r.killed)
		}
		r.wantOpen(1)
	})
}

func TestNobodyPaysForASessionThatIsLeaving(t *testing.T) {
	for name, cfg := range map[string]Config{"browser": {MaxBrowserMemory: 50}, "machine": {}} {
		t.Run(name, func(t *testing.T) {
			withRig(t, cfg, func(t *testing.T, r rig) {
				leases := r.settle(shared(1), holding(1, 5, 5))
				left := errors.New("the client left")
				leases[1].Session().Stop(left)
				r.setUsage(1, holding(1, 5, 60))
				r.setPercent(map[string]int64{"machine": fullPercent}[name])
				pass(busyInterval)
				r.setPercent(0)
				r.wantEnds(leases, nil, left)
				if !slices.Equal(r.killed, []int{102}) {
					t.Errorf("the processes %v were killed", r.killed)
				}
			})
		})
	}
}

func TestABusySessionIsNotSuspectedOfAnothersStorage(t *testing.T) {
	withRig(t, Config{MaxBrowserMemory: 1000}, func(_ *testing.T, r rig) {
		leases := r.settle(shared(1), holding(100, 550, 50))
		usage := holding(700, 550, 50)
		usage.Processes[1].Faults, usage.Processes[2].Faults = 99, 1
		r.update(func() { leases[1].account.stored = 600 })
		r.setUsage(1, usage)
		pass(busyInterval)
		r.setUsage(1, holding(100, 550))
		r.wantEnds(leases, nil, ErrMemoryLimit)
	})
}

func TestAPageThatAlwaysTakesFreshMemoryIsNotSuspectedOfALeak(t *testing.T) {
	const megabyte, churn = 1 << 20, 4000
	withRig(t, Config{MaxBrowserMemory: 1000 * megabyte}, func(_ *testing.T, r rig) {
		leases := r.settle(shared(1), holding(100*megabyte, 150*megabyte, 50*megabyte))
		for step := range int64(900) {
			leaked := max(step-500, 0) * 2 * megabyte
			usage := holding(100*megabyte+leaked, 150*megabyte, 50*megabyte)
			usage.Processes[1].Faults, usage.Processes[2].Faults = step*churn, leaked/int64(os.Getpagesize())
			r.setUsage(1, usage)
			if pass(10 * time.Millisecond); leases[1].Session().Err() != nil {
				break
			}
		}
		r.setUsage(1, holding(100*megabyte, 150*megabyte))
		r.wantEnds(leases, nil, ErrMemoryLimit)
	})
}

func TestRendererOfNoKnownSessionNamesItsOwnerByDying(t *testing.T) {
	withRig(t, Config{MaxBrowserMemory: 1000}, func(t *testing.T, r rig) {
		leases := append(r.settle(shared(1), holding(100, 50)), r.acquire(shared(1), "b1"))
		if _, err := leases[1].Session().ConnectPage(t.Context(), ""); err != nil {
			t.Fatal(err)
		}
		r.setUsage(1, holding(100, 50, 900))
		r.wantEnds(leases, nil, nil) // Chrome is slow to notice
		c := r.all()[0]
		r.fakeSource.mu.Lock()
		for id := range c.pages {
			c.send("", `"method":"Target.targetCrashed","params":{"targetId":"`+id+`"}`)
		}
		r.fakeSource.mu.Unlock()
		r.wantEnds(leases, nil, ErrMemoryLimit)
	})
}

func TestBrowserIsKilledIfEndingASessionDidNotHelp(t *testing.T) {
	withRig(t, Config{MaxBrowserMemory: 1000}, func(t *testing.T, r rig) {
		leases := r.settle(shared(1), holding(100, 50, 60, 40))
		r.setUsage(1, holding(2000, 50, 60, 40))
		r.wantEnds(leases, cdp.ErrBrowserGone, ErrMemoryLimit, cdp.ErrBrowserGone)
		if got, want := leases[0].Crash().Brief(leases[0]), "Chrome b1 was killed for its memory, and this session was the heaviest"; got != want {
			t.Errorf("the ending is %q, want %q", got, want)
		}
	})
}

func TestHeaviestSessionEndsBeforeTheMachineIsFull(t *testing.T) {
	withRig(t, Config{}, func(_ *testing.T, r rig) {
		r.setPercent(fullPercent) // of 100 bytes, which other programs hold
		leases := r.settle(shared(1), holding(1, 2, 3))
		r.wantEnds(leases, nil, nil)

		r.setPercent(fullPercent - 1)
		r.setUsage(1, holding(1, 2, 60))
		r.wantEnds(leases, nil, nil)
		r.setPercent(fullPercent)
		r.wantEnds(leases, nil, ErrMemoryLimit)
	})
}

func TestAllOfABrowsersCPUIsChargedOnce(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r rig) {
		var cpu, lasted time.Duration
		request := shared(1)
		request.Charge = func(moreCPU, longer time.Duration) { cpu, lasted = cpu+moreCPU, lasted+longer }
		usage := holding(1, 1, 1)
		leases := r.settle(request, usage)
		usage = holding(1, 1, 1)
		usage.CPU, usage.Processes[1].CPU = 10*time.Second, 7*time.Second
		r.setUsage(1, usage)
		pass(2 * time.Second)
		for i, want := range []time.Duration{7 * time.Second, 0} {
			if _, got, known := leases[i].Usage(); got != want || !known {
				t.Errorf("session %d has used %s (known: %t), want %s", i, got, known, want)
			}
			leases[i].Release()
		}
		pass(time.Minute)
		r.update(func() {
			if cpu.Round(time.Millisecond) != usage.CPU || lasted != 4*time.Second {
				t.Errorf("the tenant was charged %s of CPU and %s", cpu, lasted)
			}
		})
	})
}

func TestNetworkProcessThatHangsWedgesItsBrowserAndThenEndsIt(t *testing.T) {
	withRig(t, Config{}, func(_ *testing.T, r rig) {
		l := r.acquire(shared(1), "b1")
		r.setFault(func(c *fakeChrome, command fakeCommand) bool {
			return c.number == 1 && command.Method == "Storage.getCookies"
		})
		pass(watchInterval + answerTimeout)
		r.wantAnomalies("browser_wedged")
		r.acquire(shared(1), "b2")
		pass(watchTimeout)
		r.wantEnds([]*Lease{l}, cdp.ErrBrowserGone)
	})
}
