package engine

import (
	"context"
	"log/slog"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy"
)

// startEngine has room for one session, on a real Chrome.
func startEngine(t *testing.T) *Engine {
	log, reg := slog.New(slog.DiscardHandler), prometheus.NewRegistry()
	lim, err := limiter.New(limiter.Config{Node: "test", Capacity: 1, MaxQueue: 1}, nil, log, reg)
	if err == nil {
		err = lim.Join(t.Context())
	}
	if err != nil {
		t.Fatal(err)
	}
	browsers, err := pool.New(pool.Config{DataDir: t.TempDir(), Capacity: 1, NoSandbox: true}, log, reg)
	if err != nil {
		t.Fatal(err)
	}
	var running sync.WaitGroup
	running.Go(func() { _ = lim.Run(t.Context()) })
	running.Go(func() { _ = browsers.Run(t.Context()) })
	t.Cleanup(running.Wait)
	server := proxy.New(proxy.Config{Node: "test", QueueTimeout: time.Minute}, lim, browsers, log, reg)
	return &Engine{Open: server.Open, Timeout: time.Minute}
}

func TestAPanicFailsItsWorkAndFreesTheSession(t *testing.T) {
	e := startEngine(t)
	for name, arm := range map[string]func(*Page){
		"in the work":          func(*Page) { panic("fault") },
		"in a listener":        func(p *Page) { p.Listen(func(any) { panic("fault") }) },
		"in an event's answer": func(p *Page) { p.Go(func(context.Context) { panic("fault") }) },
	} {
		err := e.Run(t.Context(), proxy.Options{}, func(ctx context.Context, b *Browser) error {
			p, err := b.NewPage(ctx)
			if err != nil {
				return err
			}
			arm(p)
			return p.Evaluate(ctx, `alert(); new Promise(() => {})`, nil)
		})
		if !fault.Internal.Is(err) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}
