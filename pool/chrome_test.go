package pool

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus/testutil"

	"github.com/browserpool/browserpool/cdp"
)

// eachChrome runs a test on a pool of the preferred Chrome and, on Linux, of full
// Chromium too. Then it checks that the pool left no files.
func eachChrome(t *testing.T, cfg Config, test func(ctx context.Context, t *testing.T, p *Pool)) {
	names := []string{""}
	if runtime.GOOS == "linux" {
		names = []string{"chromium-headless-shell", "chromium"}
	}
	for _, name := range names {
		t.Run(name, func(t *testing.T) {
			cfg.Chrome, cfg.DataDir, cfg.Capacity = name, t.TempDir(), cmp.Or(cfg.Capacity, 20)
			p, err := New(cfg, slog.New(slog.NewTextHandler(t.Output(), nil)), nil)
			must(t, err)
			stop := run(t, p)
			defer stop()
			ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
			defer cancel()
			test(ctx, t, p)

			last := p.Status()
			stop()
			for _, b := range last {
				wantNoProcess(t, b.PID)
			}
			wantNoFile(t, p.source.dir())
		})
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func wantNoProcess(t *testing.T, pid int) {
	t.Helper()
	if err := syscall.Kill(pid, 0); !errors.Is(err, syscall.ESRCH) {
		t.Errorf("process %d is still there (%v)", pid, err)
	}
}

func wantNoFile(t *testing.T, path string) {
	t.Helper()
	if _, err := os.Stat(path); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("%s is still there (%v)", path, err)
	}
}

func eventually(ctx context.Context, t *testing.T, what string, condition func() bool) {
	t.Helper()
	for !condition() {
		if ctx.Err() != nil {
			t.Fatal("gave up waiting for " + what)
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func lease(ctx context.Context, t *testing.T, p *Pool, request Request) *Lease {
	t.Helper()
	l, err := p.Acquire(ctx, request)
	must(t, err)
	t.Cleanup(l.Release)
	return l
}

// evaluate opens a page, which stays open, and gives an expression's value there.
func evaluate(ctx context.Context, t *testing.T, l *Lease, expression string) string {
	t.Helper()
	conn, err := l.Session().ConnectPage(ctx, "")
	must(t, err)
	must(t, conn.Send(ctx, fmt.Appendf(nil, `{"id":1,"method":"Runtime.evaluate","params":{"expression":%q}}`, expression)))
	for {
		messages, err := conn.Receive(ctx)
		must(t, err)
		for _, message := range messages {
			var reply struct {
				ID     int
				Result struct{ Result struct{ Value string } }
			}
			must(t, json.Unmarshal(message, &reply))
			if reply.ID == 1 {
				return reply.Result.Result.Value
			}
		}
	}
}

func statusOf(t *testing.T, p *Pool, l *Lease) BrowserStatus {
	t.Helper()
	for _, b := range p.Status() {
		if b.ID == l.Browser() {
			return b
		}
	}
	t.Fatalf("%s is not in %v", l.Browser(), p.Status())
	return BrowserStatus{}
}

func TestTwoClientsShareOneChromeAndEachHasItsOwnFolder(t *testing.T) {
	eachChrome(t, Config{WarmPages: 1}, func(ctx context.Context, t *testing.T, p *Pool) {
		version, err := p.Version(ctx)
		must(t, err)
		eventually(ctx, t, "the warm stock", func() bool { return stocksOf(p)[0] == 1 })
		a, b := lease(ctx, t, p, shared(1)), lease(ctx, t, p, shared(1))
		for _, l := range []*Lease{a, b} {
			if got := evaluate(ctx, t, l, "navigator.userAgent"); got == "" || got != version.UserAgent {
				t.Errorf("the page is %q and the version says %q", got, version.UserAgent)
			}
			must(t, os.MkdirAll(filepath.Join(l.Dir(), "downloads"), 0o700))
		}
		if status := p.Status(); len(status) != 1 || status[0].Sessions != 2 || status[0].Pages != 2 {
			t.Errorf("status is %+v", status)
		}
		a.Release()
		wantNoFile(t, a.Dir())
		_, err = os.Stat(b.Dir())
		must(t, err)
	})
}

func TestKilledChromeEndsOnlyItsOwnSessions(t *testing.T) {
	eachChrome(t, Config{Capacity: 8, PagesPerBrowser: 2}, func(ctx context.Context, t *testing.T, p *Pool) {
		victim := lease(ctx, t, p, shared(1))
		evaluate(ctx, t, victim, "''")
		evaluate(ctx, t, victim, "''")
		bystander := lease(ctx, t, p, shared(2))
		if bystander.Browser() == victim.Browser() {
			t.Fatal("placed in a browser that was at its page limit")
		}
		must(t, syscall.Kill(statusOf(t, p, victim).PID, syscall.SIGKILL))
		eventually(ctx, t, "the session to end", func() bool { return errors.Is(victim.Session().Err(), cdp.ErrBrowserGone) })
		victim.Release()
		for _, l := range []*Lease{bystander, lease(ctx, t, p, shared(1))} {
			if got := evaluate(ctx, t, l, "'al'+'ive'"); got != "alive" {
				t.Errorf("got %q", got)
			}
		}
	})
}

func TestDedicatedChromeTakesFlagsAndIsDestroyed(t *testing.T) {
	eachChrome(t, Config{}, func(ctx context.Context, t *testing.T, p *Pool) {
		l := lease(ctx, t, p, dedicated("--user-agent=Mine Alone"))
		if got := evaluate(ctx, t, l, "navigator.userAgent"); got != "Mine Alone" {
			t.Errorf("got %q", got)
		}
		pid := statusOf(t, p, l).PID
		l.Release()
		wantNoProcess(t, pid)
		if got := testutil.ToFloat64(p.metrics.crashes); got != 0 {
			t.Errorf("counted %v crashes", got)
		}
		if version, err := p.Version(ctx); err != nil || !strings.Contains(version.UserAgent, "Chrome") {
			t.Errorf("the pool's version is %+v, %v", version, err)
		}
	})
}

func TestChromeThatCannotStartIsQuoted(t *testing.T) {
	broken := filepath.Join(t.TempDir(), "chrome")
	must(t, os.WriteFile(broken, []byte("#!/bin/sh\necho 'libnss3.so: not found' >&2\nexit 127\n"), 0o700))
	p, err := New(Config{Capacity: 1, Chrome: broken, DataDir: t.TempDir()}, nil, nil)
	must(t, err)
	defer run(t, p)()
	_, versionErr := p.Version(t.Context())
	_, acquireErr := p.Acquire(t.Context(), shared(1))
	_, protocolErr := p.Protocol(t.Context())
	for _, err := range []error{versionErr, acquireErr, protocolErr, p.Ready()} {
		t.Log(err)
		if err == nil || !strings.Contains(err.Error(), "(exit status 127), saying: libnss3.so: not found") {
			t.Errorf("got %v", err)
		}
	}
}

func TestBadSettingsAreNamed(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	must(t, os.WriteFile(file, nil, 0o600))
	for want, cfg := range map[string]Config{
		"--max-browsers":          {DataDir: t.TempDir(), MaxBrowsers: -1},
		"room for 2 sessions":     {DataDir: t.TempDir(), Capacity: 3, MaxBrowsers: 2, PagesPerBrowser: 1},
		"--chrome":                {Capacity: 1, DataDir: t.TempDir(), Chrome: file},
		"--memory-pressure":       {MemoryPressure: 101},
		"--retire-age":            {RetireAge: time.Millisecond},
		"given twice":             {Capacity: 1, DataDir: file, Upstreams: []string{"localhost:1", "ws://localhost:1/"}},
		"--data-dir":              {Capacity: 1, DataDir: file},
		"--remote-debugging-port": {Capacity: 1, DataDir: t.TempDir(), Args: []string{"--remote-debugging-port=1"}},
	} {
		if _, err := New(cfg, nil, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want it to name %s", err, want)
		}
	}
}
