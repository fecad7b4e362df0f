package engine

import (
	"cmp"
	"slices"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
)

// Timings are the moments that a page has reached, in order.
type Timings []Timing

// A Timing is how long after its request a page reached a moment.
type Timing struct {
	Name  string // first-byte, dom-content-loaded, load, first-paint or first-contentful-paint
	After time.Duration
}

var lifecycleTimings = map[string]string{
	"DOMContentLoaded": "dom-content-loaded", "load": "load", "firstPaint": "first-paint", "firstContentfulPaint": "first-contentful-paint",
}

// A clock notes the moments of the main frame's document, on Chrome's own clock.
type clock struct {
	loader    cdp.LoaderID // of the latest navigation
	requested cdp.MonotonicTime
	answered  cdp.MonotonicTime

	start   cdp.MonotonicTime
	timings Timings
}

func (c *clock) observe(event any, main cdp.FrameID) {
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		if event.FrameID == main && event.Type == network.ResourceTypeDocument && event.LoaderID != c.loader {
			c.loader, c.requested, c.answered = event.LoaderID, event.Timestamp, 0
		}
	case *network.EventResponseReceived:
		if timing := event.Response.Timing; timing != nil && string(event.RequestID) == string(c.loader) {
			c.answered = cdp.MonotonicTime(timing.RequestTime + timing.ReceiveHeadersEnd/1000)
		}
	case *page.EventLifecycleEvent:
		switch name, timed := lifecycleTimings[event.Name]; {
		case event.FrameID != main:
		case event.Name == "init" && event.LoaderID == c.loader:
			c.start, c.timings = c.requested, nil
			c.note("first-byte", c.answered)
		case event.Name == "init":
			c.start, c.timings = event.Timestamp, nil
		case timed:
			c.note(name, event.Timestamp)
		}
	}
}

func (c *clock) note(name string, at cdp.MonotonicTime) {
	if c.start > 0 && at >= c.start && !slices.ContainsFunc(c.timings, func(t Timing) bool { return t.Name == name }) {
		c.timings = append(c.timings, Timing{name, time.Duration(float64(at-c.start) * float64(time.Second))})
	}
}

// Timings returns those of the document that the page has loaded since it was opened or attached to.
func (p *Page) Timings() Timings {
	return slices.SortedFunc(slices.Values(p.snapshot().clock.timings), func(a, b Timing) int { return cmp.Compare(a.After, b.After) })
}
