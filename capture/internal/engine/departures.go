package engine

import (
	"context"
	"slices"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/page"
)

// A departure is the latest time that a frame within the page was told to get another document.
type departure struct {
	asked time.Time
	ended bool // the document has begun, or will not come
}

type departures map[cdp.FrameID]departure

func (all departures) observe(event any, main cdp.FrameID) {
	end := func(id cdp.FrameID) {
		if d, has := all[id]; has {
			all[id] = departure{d.asked, true}
		}
	}
	switch event := event.(type) {
	case *page.EventFrameRequestedNavigation:
		if event.FrameID != main && event.Disposition == page.ClientNavigationDispositionCurrentTab && event.Reason != page.ClientNavigationReasonInitialFrameNavigation {
			all[event.FrameID] = departure{asked: time.Now()}
		}
	case *page.EventFrameNavigated:
		if end(event.Frame.ID); event.Frame.ID == main {
			clear(all)
		}
	case *page.EventNavigatedWithinDocument:
		end(event.FrameID)
	case *page.EventFrameStoppedLoading:
		end(event.FrameID)
	case *page.EventFrameDetached:
		if event.Reason != page.FrameDetachedReasonSwap {
			delete(all, event.FrameID)
		}
	}
}

// AwaitFrames waits until each frame that has asked for another document since a time has parsed it, or until ctx ends.
func (p *Page) AwaitFrames(ctx context.Context, since time.Time) {
	underWay := func(f Frame) bool {
		p.mu.Lock()
		d := p.departures[f.id]
		p.mu.Unlock()
		if d.asked.Before(since) {
			return false
		}
		parsed := false
		if d.ended && !f.Delivery().Pending {
			_ = f.Run(ctx, `() => document.readyState !== "loading"`, &parsed) // it may be moving to another process
		}
		return !parsed
	}
	_ = Poll(ctx, func() (bool, error) { return p.life.Err() != nil || !slices.ContainsFunc(p.subframes(), underWay), nil })
}
