package pool

import (
	"cmp"
	"context"
	"log/slog"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/browserpool/browserpool/cdp"
)

// A rig is a running pool of fake Chromes in a bubble, whose first browser is up.
type rig struct {
	*Pool
	*fakeSource
	t *testing.T
}

func withRig(t *testing.T, cfg Config, test func(t *testing.T, r rig)) {
	withRigOn(t, new(fakeSource), cfg, test)
}

func withRigOn(t *testing.T, source *fakeSource, cfg Config, test func(t *testing.T, r rig)) {
	source.folder = t.TempDir()
	cfg.Capacity, cfg.MaxBrowsers = cmp.Or(cfg.Capacity, 20), cmp.Or(cfg.MaxBrowsers, 4)
	synctest.Test(t, func(t *testing.T) {
		r := rig{newPool(cfg, source, slog.New(slog.DiscardHandler), nil), source, t}
		r.host, r.readMemory, r.readCPU = source, source.memory, source.cpu
		stop := run(t, r.Pool)
		defer func() {
			stop()
			r.wantOpen()
		}()
		pass(fakeLaunchTime)
		test(t, r)
	})
}

func run(t *testing.T, p *Pool) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	done := make(chan error)
	go func() { done <- p.Run(ctx) }()
	return sync.OnceFunc(func() {
		cancel()
		if err := <-done; err != nil {
			t.Error(err)
		}
	})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

type freePages struct{}

func (freePages) AcquirePage(context.Context) (func(), error)    { return func() {}, nil }
func (freePages) TryAcquirePage(context.Context) (func(), error) { return func() {}, nil }

func shared(pages int) Request {
	return Request{Pages: pages, Session: cdp.SessionConfig{Pages: freePages{}}}
}

func dedicated(args ...string) Request {
	return Request{Mode: cdp.Dedicated, Args: args, Session: cdp.SessionConfig{Pages: freePages{}}}
}

func (r rig) acquire(request Request, wantBrowser string) *Lease {
	r.t.Helper()
	l, err := r.acquireWithin(time.Hour, request)
	if err != nil {
		r.t.Fatal(err)
	}
	if l.Browser() != wantBrowser {
		r.t.Fatalf("placed in %s, want %s", l.Browser(), wantBrowser)
	}
	return l
}

func (r rig) acquireWithin(d time.Duration, request Request) (*Lease, error) {
	ctx, cancel := context.WithTimeout(r.t.Context(), d)
	defer cancel()
	return r.Acquire(ctx, request)
}

func (r rig) wantOpen(numbers ...int) {
	r.t.Helper()
	synctest.Wait()
	if got := r.unclosed(); !slices.Equal(got, numbers) {
		r.t.Errorf("Chromes %v are open, want %v", got, numbers)
	}
}

func (r rig) wantSessions(counts ...int) {
	r.t.Helper()
	synctest.Wait()
	var got []int
	for _, b := range r.Status() {
		got = append(got, b.Sessions)
	}
	if !slices.Equal(got, counts) {
		r.t.Errorf("sessions by browser are %v, want %v", got, counts)
	}
}

func dieAtOnce(c *fakeChrome, _ fakeCommand) bool { c.die(); return true }
