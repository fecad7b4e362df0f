package engine

import (
	"context"
	_ "embed"
	"slices"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/performance"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/wait"
)

// An application's silence is waited out because it may be about to do more. One that is shown to have
// nothing left to do is spared the rest. Whatever cannot be shown leaves the wait as long as it was.

// stillPause is how long no script may run, after the page has been seen at rest. docs/render.md states it.
const stillPause = 20 * time.Millisecond

//go:embed scripts/rest.mjs
var restScript string

// awaitSilence waits for the network to be quiet, for left, which it calls with mu held, or for the page to be idle.
func (p *Page) awaitSilence(ctx context.Context, horizon time.Time, left func() bool) (idle bool, err error) {
	for {
		var over bool
		var quietAt time.Time
		err := p.await(ctx, func() (bool, time.Duration) {
			quietAt = p.traffic.quietAt()
			remaining := time.Until(quietAt)
			over = remaining <= 0 || left()
			return over || p.mayBeIdleLocked(), remaining
		})
		if over || err != nil {
			return false, err
		}
		looking, cancel := context.WithDeadline(ctx, quietAt)
		if idle, err = p.isIdle(looking, horizon); err != nil {
			_ = wait.Sleep(looking, plainPause) // the rest of the wait finds out what is wrong
		}
		cancel()
		if idle {
			return true, nil
		}
	}
}

func (p *Page) mayBeIdleLocked() bool {
	return p.wires.clear() && len(p.traffic.open) == 0 && !p.traffic.unfollowed && p.document.has(Load)
}

// isIdle reports whether the page has nothing to do until its silence would be over, nor any timer due by horizon.
func (p *Page) isIdle(ctx context.Context, horizon time.Time) (bool, error) {
	timers, err := p.turns(ctx, horizon)
	if err != nil {
		return false, err
	}
	// Those that are overdue will have run by the time that the page is at rest.
	if timers = slices.DeleteFunc(timers, func(ms float64) bool { return ms < 0 }); len(timers) > 0 {
		return false, wait.Sleep(ctx, max(milliseconds(slices.Min(timers)), stillPause))
	}
	p.mu.Lock()
	last := p.traffic.last
	p.mu.Unlock()
	silent := func() bool {
		p.mu.Lock()
		defer p.mu.Unlock()
		return p.mayBeIdleLocked() && p.traffic.last.Equal(last)
	}
	var atRest bool
	if err := p.Run(ctx, restScript, &atRest); err != nil || !atRest || !silent() {
		return false, err
	}
	before, err := p.effort(ctx)
	if err != nil {
		return false, err
	}
	still := time.Now().Add(stillPause)
	p.tripOnShadowTree(ctx)
	if err := wait.Sleep(ctx, time.Until(still)); err != nil {
		return false, err
	}
	if after, err := p.effort(ctx); err != nil || after != before {
		return false, err
	}
	timers, err = p.turns(ctx, horizon)
	return err == nil && len(timers) == 0 && silent(), err
}

// turns returns the milliseconds until each timer that was not yet due at the last call, and is by horizon or within a silence.
func (p *Page) turns(ctx context.Context, horizon time.Time) (timers []float64, err error) {
	err = p.Evaluate(ctx, `window[Symbol.for("timers")]("turns")`, &timers)
	return p.dueWithin(timers, max(time.Until(horizon), appPause)), err
}

// effort is what a page has done so far.
type effort struct {
	layouts float64 // and calculations of style
	script  float64 // seconds
}

func (p *Page) effort(ctx context.Context) (effort, error) {
	reply, err := cdpclient.Call(ctx, p, performance.GetMetrics, cdp.Empty{})
	var e effort
	for _, metric := range reply.Metrics {
		switch metric.Name {
		case "LayoutCount", "RecalcStyleCount":
			e.layouts += metric.Value
		case "ScriptDuration":
			e.script = metric.Value
		}
	}
	return e, err
}
