package engine

import (
	"context"
	_ "embed"
	"fmt"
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
		var last, quietAt time.Time
		err := p.await(ctx, func() (bool, time.Duration) {
			last, quietAt = p.traffic.last, p.traffic.quietAt()
			remaining := time.Until(quietAt)
			over = remaining <= 0 || left()
			return over || p.mayBeIdleLocked(), remaining
		})
		if over || err != nil {
			return false, err
		}
		// A page that fails to answer is not idle, and the rest of the wait finds out why.
		looking, cancel := context.WithDeadline(ctx, quietAt)
		again, err := p.look(looking, max(time.Until(horizon), time.Until(quietAt)))
		p.mu.Lock()
		idle = err == nil && again == 0 && p.mayBeIdleLocked() && p.traffic.last.Equal(last) && !left()
		p.mu.Unlock()
		if err != nil {
			again = plainPause
		}
		_ = wait.Sleep(looking, again) // await tells of ctx's end
		cancel()
		if idle {
			return true, nil
		}
	}
}

func (p *Page) mayBeIdleLocked() bool {
	return p.wires.clear() && len(p.traffic.open) == 0 && !p.traffic.unfollowed && p.document.has(Load)
}

// look returns zero if the page has nothing to do within some time, or else when to look again.
func (p *Page) look(ctx context.Context, within time.Duration) (again time.Duration, err error) {
	const soon = time.Millisecond
	began := time.Now()
	before, err := p.effort(ctx)
	if err != nil {
		return 0, err
	}
	var atRest bool
	if err := p.Run(ctx, restScript, &atRest); err != nil || !atRest {
		return soon, err
	}
	rested, err := p.effort(ctx)
	// What has changed may set off an observer in the next frame.
	if err != nil || rested.layouts != before.layouts {
		return soon, err
	}
	if err := wait.Sleep(ctx, stillPause); err != nil {
		return 0, err
	}
	if after, err := p.effort(ctx); err != nil || after != rested {
		return soon, err
	}
	var timers []float64
	if err := p.Evaluate(ctx, fmt.Sprintf(`window[Symbol.for("timers")](%d)`, time.Since(began).Milliseconds()+1), &timers); err != nil {
		return 0, err
	}
	if timers = p.dueWithin(timers, within); len(timers) > 0 {
		return max(milliseconds(slices.Min(timers)), soon), nil
	}
	return 0, nil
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
