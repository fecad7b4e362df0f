package pool

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/browserpool/browserpool/cdp"
)

func TestBrowserTakesItsShareOfSessionsBeforeTheNextIsLaunched(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r rig) {
		first := r.acquire(shared(1), "b1")
		for range 4 {
			r.acquire(shared(1), "b1")
		}
		r.wantOpen(1)
		r.acquire(shared(1), "b2")
		first.Release()
		first.Release()
		r.acquire(shared(1), "b1")
		r.wantSessions(5, 1)
	})
}

func TestReservedPagesCountAsRoomTaken(t *testing.T) {
	withRig(t, Config{PagesPerBrowser: 4}, func(t *testing.T, r rig) {
		r.acquire(shared(3), "b1")
		r.acquire(shared(2), "b2")
		r.acquire(shared(1), "b1")
		r.acquire(shared(9), "b3") // larger than any browser's limit, so it gets one to itself
		r.acquire(shared(1), "b2")
	})
}

func TestBurstLaunchesOnlyWhatItFills(t *testing.T) {
	withRig(t, Config{Capacity: 40, MaxBrowsers: 8}, func(t *testing.T, r rig) {
		began := time.Now()
		var clients sync.WaitGroup
		for range 12 {
			clients.Go(func() {
				if _, err := r.Acquire(t.Context(), shared(1)); err != nil {
					t.Error(err)
				}
			})
		}
		clients.Wait()
		r.wantSessions(5, 5, 2)
		r.wantOpen(1, 2, 3)
		if took := time.Since(began); took != fakeLaunchTime {
			t.Errorf("took %s, want one launch's time", took)
		}
	})
}

func TestDerivedSharesNeverKeepAnAdmittedSessionWaiting(t *testing.T) {
	withRig(t, Config{Capacity: 4, MaxBrowsers: 2}, func(t *testing.T, r rig) {
		r.acquire(shared(9), "b1")
		r.acquire(shared(1), "b2")
		r.acquire(shared(1), "b2")
		r.acquire(shared(1), "b2")
	})
}

func TestOperatorsPageLimitMakesSessionsWaitInOrder(t *testing.T) {
	withRig(t, Config{MaxBrowsers: 1, PagesPerBrowser: 1}, func(t *testing.T, r rig) {
		holder := r.acquire(shared(1), "b1")
		if _, err := r.acquireWithin(time.Minute, shared(1)); !errors.Is(err, context.DeadlineExceeded) || !strings.Contains(err.Error(), "--pages-per-browser") {
			t.Errorf("got %v", err)
		}
		served := make(chan int)
		for i := range 3 {
			go func() {
				l, err := r.Acquire(t.Context(), shared(1))
				served <- i
				if err != nil {
					t.Error(err)
					return
				}
				l.Release()
			}()
			synctest.Wait()
		}
		holder.Release()
		for want := range 3 {
			if got := <-served; got != want {
				t.Errorf("served %d, want %d", got, want)
			}
		}
	})
}

func TestLaunchOutlivesItsClientButNoneBeginsForOneWhoLeft(t *testing.T) {
	withRig(t, Config{Capacity: 4}, func(t *testing.T, r rig) {
		r.acquire(shared(1), "b1")
		for _, request := range []Request{shared(1), dedicated()} {
			if _, err := r.acquireWithin(0, request); !errors.Is(err, context.DeadlineExceeded) {
				t.Errorf("got %v", err)
			}
		}
		pass(time.Minute)
		r.wantOpen(1)

		if _, err := r.acquireWithin(fakeLaunchTime/2, shared(1)); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v", err)
		}
		pass(fakeLaunchTime)
		r.wantSessions(1, 0)
		r.acquire(shared(1), "b2")
	})
}

func TestSessionMovesOnFromABrowserThatFailsBeforeHandover(t *testing.T) {
	for name, fault := range map[string]func(*fakeChrome, fakeCommand) bool{
		"crashed": dieAtOnce,
		"silent":  func(*fakeChrome, fakeCommand) bool { return true },
	} {
		t.Run(name, func(t *testing.T) {
			withRig(t, Config{}, func(t *testing.T, r rig) {
				neighbour := r.acquire(shared(1), "b1")
				r.setFault(func(c *fakeChrome, command fakeCommand) bool { return c.number == 1 && fault(c, command) })
				r.acquire(shared(1), "b2")
				pass(watchTimeout) // a silent browser is given longer than its new client waits
				r.wantOpen(2)
				if err := neighbour.Session().Err(); !errors.Is(err, cdp.ErrBrowserGone) {
					t.Errorf("the other session ended with %v", err)
				}
				neighbour.Release()
				if got := testutil.ToFloat64(r.metrics.crashes); got != 1 {
					t.Errorf("counted %v crashes", got)
				}
			})
		})
	}
}

func TestRefusedSessionRollsBackAndSparesTheBrowser(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r rig) {
		r.setFault(func(c *fakeChrome, command fakeCommand) bool {
			if command.Method != "Target.createBrowserContext" {
				return false
			}
			c.reply(command, `"error":{"code":-32000,"message":"not today"}`)
			return true
		})
		if _, err := r.Acquire(t.Context(), shared(1)); err == nil || !strings.Contains(err.Error(), "not today") {
			t.Errorf("got %v", err)
		}
		r.wantSessions(0)
		r.wantOpen(1)
	})
}

func TestFailedLaunchesBackOffShowInReadyAndHealAlone(t *testing.T) {
	withRig(t, Config{IdlePoolTTL: time.Minute}, func(t *testing.T, r rig) {
		pass(time.Minute)
		r.setFault(dieAtOnce)
		if _, err := r.Acquire(t.Context(), shared(1)); err == nil || !strings.Contains(err.Error(), "famous last words") {
			t.Errorf("Acquire: %v", err)
		}
		pass(2 * time.Minute)
		if err := r.Ready(); err == nil || !strings.Contains(err.Error(), "famous last words") {
			t.Errorf("Ready: %v", err)
		}
		failed := r.all()[1:]
		for i := range failed[1:] {
			if got, want := failed[i+1].born.Sub(failed[i].born), min(firstBackoff<<i, longestBackoff); got != want {
				t.Errorf("pause %d was %s, want %s", i, got, want)
			}
		}
		if got := testutil.ToFloat64(r.metrics.launchFailures); len(failed) != 10 || got != 10 {
			t.Errorf("%d launches failed and %v were counted, want 10", len(failed), got)
		}
		if _, err := r.acquireWithin(time.Millisecond, shared(1)); !errors.Is(err, r.Ready()) {
			t.Errorf("in a long pause Acquire gave %v", err)
		}

		if _, err := r.acquireWithin(firstBackoff/2, dedicated()); err == nil || !strings.Contains(err.Error(), "famous last words") {
			t.Errorf("a wait that ended in a short pause gave %v", err)
		}

		r.setFault(nil)
		pass(longestBackoff + fakeLaunchTime)
		if err := r.Ready(); err != nil {
			t.Error(err)
		}
	})
}

func TestLaunchThatNeverAnswersIsGivenUp(t *testing.T) {
	withRig(t, Config{Capacity: 4}, func(t *testing.T, r rig) {
		r.acquire(shared(1), "b1")
		r.setFault(func(c *fakeChrome, _ fakeCommand) bool { return c.number > 1 })
		r.acquire(shared(1), "b1") // the one that works takes more than its share
		r.wantOpen(1)
		if err := r.Ready(); err == nil || !strings.Contains(err.Error(), "no answer in 30s") {
			t.Errorf("Ready: %v", err)
		}
	})
}

func TestFrozenBrowserIsReplacedWithoutAClientsHelp(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r rig) {
		l := r.acquire(shared(1), "b1")
		defer l.Release()
		pass(time.Hour)
		r.wantOpen(1)
		r.setFault(func(c *fakeChrome, _ fakeCommand) bool { return c.number == 1 })
		pass(watchInterval + watchTimeout)
		r.wantOpen(2)
		if err := l.Session().Err(); !errors.Is(err, cdp.ErrBrowserGone) {
			t.Errorf("the session's end is %v", err)
		}
	})
}

func TestChromeThatStartsOnlyToDieIsNotRelaunchedInALoop(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r rig) {
		for range 600 {
			for _, b := range r.Status() {
				r.all()[b.PID-1].die()
			}
			pass(100 * time.Millisecond)
		}
		if got := len(r.all()); got < 2 || got > 8 {
			t.Errorf("launched %d in a minute", got)
		}
	})
}

func TestIdleBrowsersCloseAndTheLastLingers(t *testing.T) {
	withRig(t, Config{Capacity: 4, IdleBrowserTTL: time.Minute, IdlePoolTTL: 10 * time.Minute}, func(t *testing.T, r rig) {
		useBoth := func() {
			a, b := r.acquire(shared(1), "b1"), r.acquire(shared(1), "b2")
			pass(time.Hour)
			a.Release()
			b.Release()
		}
		useBoth()
		pass(59 * time.Second)
		useBoth()
		pass(59 * time.Second)
		r.wantOpen(1, 2)
		pass(time.Second)
		r.wantOpen(1)

		pass(8 * time.Minute)
		r.acquire(shared(1), "b1").Release()
		pass(10*time.Minute - time.Second)
		r.wantOpen(1)
		pass(time.Second)
		r.wantOpen()

		if version, err := r.Version(t.Context()); version.Product != "Fake/1" || err != nil || r.Ready() != nil {
			t.Errorf("with no browser: version %v, %v; ready %v", version, err, r.Ready())
		}
		r.acquire(shared(1), "b3")
		if got := testutil.ToFloat64(r.metrics.crashes); got != 0 {
			t.Errorf("counted %v crashes", got)
		}
	})
}

func TestDefaultNumberOfBrowsersFollowsCapacity(t *testing.T) {
	for _, c := range []struct{ capacity, pagesPerBrowser, want int }{{3, 0, 1}, {10, 0, 1}, {20, 0, 2}, {21, 0, 3}, {500, 0, 4}, {6, 2, 3}} {
		if got := (Config{Capacity: c.capacity, PagesPerBrowser: c.pagesPerBrowser}).withDefaults().MaxBrowsers; got != c.want {
			t.Errorf("%+v: got %d", c, got)
		}
	}
}

func TestDedicatedBrowserServesOnceAndHasASpare(t *testing.T) {
	withRig(t, Config{IdlePoolTTL: time.Hour}, func(t *testing.T, r rig) {
		first := r.acquire(dedicated(), "b2")
		pass(time.Minute)
		r.wantOpen(1, 2, 3)
		first.Release()
		r.wantOpen(1, 3)

		r.acquire(dedicated("--lang=de"), "b4").Release()
		if got := r.all()[3].args; !slices.Equal(got, []string{"--lang=de"}) {
			t.Errorf("launched with %v", got)
		}
		r.acquire(dedicated(), "b3").Release()
		pass(time.Minute)
		r.wantOpen(1, 5)
		pass(time.Hour)
		r.wantOpen()
	})
}

func TestDedicatedBrowsersAreBounded(t *testing.T) {
	withRig(t, Config{MaxDedicated: 2}, func(t *testing.T, r rig) {
		first := r.acquire(dedicated(), "b2")
		pass(time.Minute)
		r.acquire(dedicated("--lang=de"), "b4") // the spare gives up its place
		if _, err := r.acquireWithin(time.Minute, dedicated()); err == nil || !strings.Contains(err.Error(), "--max-dedicated") {
			t.Errorf("got %v", err)
		}
		r.wantOpen(1, 2, 4)
		time.AfterFunc(time.Minute, first.Release)
		r.acquire(dedicated(), "b5")
	})
}

func TestOneSessionsBadFlagsDisturbNobodyElse(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r rig) {
		r.setFault(func(c *fakeChrome, command fakeCommand) bool { return len(c.args) > 0 && dieAtOnce(c, command) })
		for _, request := range []Request{dedicated("--fatal"), dedicated("--user-data-dir=/x"), {Args: []string{"--lang=de"}}, {Mode: "other"}} {
			if _, err := r.Acquire(t.Context(), request); err == nil {
				t.Errorf("served %+v", request)
			}
		}
		if got := len(r.all()); got != 2 || r.Ready() != nil {
			t.Errorf("%d launches; ready: %v", got, r.Ready())
		}
		if _, err := r.acquireWithin(fakeLaunchTime+time.Millisecond, dedicated()); err != nil {
			t.Error(err)
		}
	})
}

func TestStoppingEndsSessionsLaunchesAndWaiters(t *testing.T) {
	folder := t.TempDir()
	synctest.Test(t, func(t *testing.T) {
		source := &fakeSource{folder: folder}
		r := rig{newPool(Config{Capacity: 2, MaxBrowsers: 2, PagesPerBrowser: 1}, source, slog.New(slog.DiscardHandler), nil), source, t}
		stop := run(t, r.Pool)
		defer stop()
		l := r.acquire(shared(1), "b1")
		results := make(chan error)
		for range 2 {
			go func() {
				_, err := r.Acquire(t.Context(), shared(1))
				results <- err
			}()
		}
		synctest.Wait()
		stop()
		for range 2 {
			if err := <-results; !errors.Is(err, errStopped) {
				t.Errorf("got %v", err)
			}
		}
		<-l.Session().Done()
		l.Release()
		r.wantOpen()
		if r.Ready() == nil {
			t.Error("ready after stopping")
		}
	})
}

func TestFolderThatComesBackAfterItsSessionIsRemoved(t *testing.T) {
	withRig(t, Config{}, func(t *testing.T, r rig) {
		stays, left := r.acquire(shared(1), "b1"), r.acquire(shared(1), "b1")
		left.Release()
		for _, l := range []*Lease{stays, left} {
			if err := os.MkdirAll(filepath.Join(l.Dir(), "downloads"), 0o700); err != nil {
				t.Fatal(err)
			}
		}
		pass(measureInterval)
		if folders, _ := filepath.Glob(filepath.Join(r.folder, "*")); !slices.Equal(folders, []string{stays.Dir()}) {
			t.Errorf("the folders are %v, want only %s", folders, stays.Dir())
		}
	})
}

func TestRandomClientsAndCrashesKeepTheLimitsAndLeaveNothing(t *testing.T) {
	cfg := Config{MaxBrowsers: 3, MaxDedicated: 2, PagesPerBrowser: 4, WarmPages: 1, IdleBrowserTTL: time.Second, IdlePoolTTL: time.Minute}
	withRig(t, cfg, func(t *testing.T, r rig) {
		var clients sync.WaitGroup
		for seed := range uint64(16) {
			clients.Go(func() {
				random := rand.New(rand.NewPCG(seed, 0))
				upTo := func(d time.Duration) time.Duration { return time.Duration(random.IntN(20)) * d / 20 }
				for range 40 {
					request := []Request{shared(1), shared(1), shared(3), dedicated(), dedicated("--flag")}[random.IntN(5)]
					l, err := r.acquireWithin(upTo(4*time.Second), request)
					r.checkLimits()
					if open := r.unclosed(); len(open) > 0 && random.IntN(15) == 0 {
						r.all()[open[random.IntN(len(open))]-1].die()
					}
					time.Sleep(upTo(2 * time.Second))
					if err == nil {
						l.Release()
					}
				}
			})
		}
		clients.Wait()
		pass(5 * time.Minute)
		r.wantOpen()
		r.update(func() {
			refilling := slices.ContainsFunc(r.shared.browsers, func(b *browser) bool { return !b.refill.began.IsZero() })
			if r.stock.starting != 0 || refilling || len(r.shared.waiting)+len(r.dedicated.waiting) > 0 {
				t.Errorf("left: %+v, waiting %v and %v", r.stock, r.shared.waiting, r.dedicated.waiting)
			}
		})
	})
}

func (r rig) checkLimits() {
	r.Pool.mu.Lock()
	defer r.Pool.mu.Unlock()
	if open := r.unclosed(); len(open) > r.cfg.MaxBrowsers+r.cfg.MaxDedicated || len(r.shared.browsers) > r.cfg.MaxBrowsers || len(r.dedicated.browsers) > r.cfg.MaxDedicated {
		r.t.Errorf("too many browsers: %v", open)
	}
	for _, b := range r.shared.browsers {
		if b.pagesLocked() > r.cfg.PagesPerBrowser {
			r.t.Errorf("%s has %d pages", b.id, b.pagesLocked())
		}
	}
	for _, b := range r.dedicated.browsers {
		if len(b.leases) > 1 {
			r.t.Errorf("dedicated %s has %d sessions", b.id, len(b.leases))
		}
	}
}
