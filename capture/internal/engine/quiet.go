package engine

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"hash/maphash"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/internal/wait"
)

// docs/render.md states these.
const (
	// appPause is the silence asked of a page that has shown signs of being an application, and plainPause of any other.
	appPause   = 500 * time.Millisecond
	plainPause = 30 * time.Millisecond
	// longPoll is the age at which a request is taken to be waiting for news, and namedPoll that of one whose URL or headers say so.
	longPoll  = 5 * time.Second
	namedPoll = time.Second
	// timerHorizon is how far past the start of the wait a timer may be due and still be waited for.
	timerHorizon = 2 * time.Second
	// maxQuietWait is how long a page that never falls silent is given.
	maxQuietWait = 10 * time.Second
	// maxRepeats is how often the same request is waited for. After that it is polling.
	maxRepeats = 2
	maxTracked = 10_000
	// clockSlack is how far from ours a page's own reading of the time may be.
	clockSlack = 10 * time.Minute
)

var (
	//go:embed scripts/timers.mjs
	timersScript string

	longNumber = regexp.MustCompile(`(\b0\.)?\d{10,}`)
	pollName   = regexp.MustCompile(`(?i)^https?://[^/]*/.*\b((long.?)?poll(ing)?|cometd?|subscribe|signalr|sockjs|xhr_streaming|listen/channel)\b|[?&](wait=[1-9]|(wait|watch)=(true|1)\b)`)
	pollHeader = regexp.MustCompile(`(?i)^(accept: text/event-stream|prefer: .*\bwait=)`)
	seed       = maphash.MakeSeed()
)

// traffic is the requests that a page may be waiting for.
type traffic struct {
	open    map[network.RequestID]request
	repeats map[uint64]int
	last    time.Time // when one of them began or ended
	app     bool      // the page has loaded a script, asked for data or started a worker
	watched bool      // timersScript is in place
	// unfollowed says that the page may yet hear from a request that is not among the open ones.
	unfollowed bool
}

type request struct {
	began    time.Time
	frame    cdp.FrameID
	document bool
	patience time.Duration
}

func (t *traffic) observe(event any, main cdp.FrameID) (changed bool) {
	switch event := event.(type) {
	case *network.EventRequestWillBeSent:
		return t.begin(event)
	case *network.EventResponseReceived:
		if event.Response.MimeType == "text/event-stream" {
			t.unfollowed = true
			return t.end(event.RequestID)
		}
	case *network.EventLoadingFinished:
		return t.end(event.RequestID)
	case *network.EventLoadingFailed:
		return t.end(event.RequestID)
	case *network.EventWebSocketCreated:
		t.app = true
	case *target.EventAttachedToTarget:
		if event.TargetInfo.Type != "iframe" { // what a worker loads, itself included, ends out of our sight
			t.app = true
			return t.end(network.RequestID(event.TargetInfo.TargetID))
		}
	case *page.EventFrameDetached:
		return t.leave(event.FrameID, event.Reason == page.FrameDetachedReasonSwap)
	case *page.EventFrameNavigated:
		if event.Frame.ID == main {
			*t = traffic{last: time.Now(), watched: t.watched}
		}
	}
	return false
}

func (t *traffic) begin(event *network.EventRequestWillBeSent) bool {
	if t.open == nil {
		t.open, t.repeats = map[network.RequestID]request{}, map[uint64]int{}
	}
	switch event.Type {
	case network.ResourceTypePing, network.ResourceTypeCSPViolationReport, network.ResourceTypePreflight:
		return false
	case network.ResourceTypeMedia, network.ResourceTypePrefetch:
		t.unfollowed = true
		return false
	case network.ResourceTypeEventSource:
		t.app, t.unfollowed = true, true
		return false
	case network.ResourceTypeScript, network.ResourceTypeFetch, network.ResourceTypeXHR:
		t.app = true
	}
	if len(t.repeats) >= maxTracked || len(t.open) >= maxTracked {
		t.unfollowed = true
		return false
	}
	key := event.Request.Method + withoutCacheBusters(event.Request.URL)
	for _, entry := range event.Request.PostDataEntries {
		key += string(entry.Bytes)
	}
	hash := maphash.String(seed, key)
	if t.repeats[hash]++; t.repeats[hash] > maxRepeats {
		t.unfollowed = true
		return false
	}
	t.last = time.Now()
	t.open[event.RequestID] = request{t.last, event.FrameID, event.Type == network.ResourceTypeDocument, patienceFor(event)}
	return true
}

// withoutCacheBusters drops the present time and random fractions from a URL. Other long numbers name things.
func withoutCacheBusters(address string) string {
	return longNumber.ReplaceAllStringFunc(address, func(number string) string {
		// In any unit, a time's first ten digits are its seconds.
		seconds, _ := strconv.ParseInt(number[:10], 10, 64)
		if strings.HasPrefix(number, "0.") || time.Since(time.Unix(seconds, 0)).Abs() < clockSlack {
			return ""
		}
		return number
	})
}

// saysPoll reports whether a request shows that it will wait for news.
func saysPoll(r *network.Request) bool {
	for name, value := range r.Headers {
		if pollHeader.MatchString(fmt.Sprintf("%s: %v", name, value)) {
			return true
		}
	}
	return pollName.MatchString(r.URL)
}

func patienceFor(event *network.EventRequestWillBeSent) time.Duration {
	switch {
	case event.Type == network.ResourceTypeScript && event.LoaderID != "": // a worker's has no loader
		return maxQuietWait
	case (event.Type == network.ResourceTypeFetch || event.Type == network.ResourceTypeXHR) && saysPoll(event.Request):
		return namedPoll
	default:
		return longPoll
	}
}

func (t *traffic) end(id network.RequestID) bool {
	_, open := t.open[id]
	if open {
		delete(t.open, id)
		t.last = time.Now()
	}
	return open
}

// leave forgets a frame's requests. One that only moves to another process takes its document along.
func (t *traffic) leave(frame cdp.FrameID, moves bool) bool {
	before := len(t.open)
	maps.DeleteFunc(t.open, func(_ network.RequestID, r request) bool { return r.frame == frame && (!moves || !r.document) })
	return len(t.open) < before
}

// quietAt returns when the network will have gone quiet, if nothing more happens.
func (t *traffic) quietAt() time.Time {
	at := t.last.Add(plainPause)
	if t.app || !t.watched {
		at = t.last.Add(appPause)
	}
	for _, r := range t.open {
		if givenUp := r.began.Add(r.patience); givenUp.After(at) {
			at = givenUp
		}
	}
	return at
}

// Stir says that the page is being acted on. Its silence counts from now, and what it asks for is no repeat of what it did before.
func (p *Page) Stir() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.traffic.last = time.Now()
	clear(p.traffic.repeats)
}

func (p *Page) prepare(ctx context.Context, until []Until, now bool) error {
	if !slices.Contains(until, Quiet) {
		return nil
	}
	return p.WatchTimers(ctx, now)
}

// WatchTimers lets WaitQuiet see the timers of later documents, and if now is set of this one. A navigation that waits for [Quiet] calls it.
func (p *Page) WatchTimers(ctx context.Context, now bool) error {
	p.mu.Lock()
	watched := p.traffic.watched
	p.traffic.watched = true
	p.mu.Unlock()
	if watched {
		return nil
	}
	return p.Everywhere(ctx, page.CommandAddScriptToEvaluateOnNewDocument, first(timersScript, now))
}

// WaitQuiet waits for the page to be parsed and to have stopped loading things. Long polls, repeated
// requests, event streams, websockets, media and beacons don't count. A page that never stops is no error.
func (p *Page) WaitQuiet(ctx context.Context) error {
	for giveUp := (time.Time{}); ; {
		if err := p.WaitUntil(ctx, DOMContentLoaded); err != nil {
			return err
		}
		if giveUp.IsZero() {
			giveUp = time.Now().Add(maxQuietWait)
		}
		wait, cancel := context.WithDeadline(ctx, giveUp)
		err := p.settle(wait)
		cancel()
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, context.DeadlineExceeded):
			return p.WaitUntil(ctx, DOMContentLoaded)
		case !Navigated(err):
			return err
		}
	}
}

// settle waits for one document to be quiet, or returns ErrNavigated.
func (p *Page) settle(ctx context.Context) error {
	serial, horizon := p.snapshot().serial, time.Now().Add(timerHorizon)
	left := func() bool { return p.document.serial != serial || p.document.next != "" }
	for {
		if idle, err := p.awaitSilence(ctx, horizon, left); idle || err != nil {
			return err
		}
		// The answer also shows that the page is not in the middle of a long task.
		var timers []float64
		// A page that has broken its own globals is judged by its network alone.
		if err := p.Evaluate(ctx, `try { window[Symbol.for("timers")]() } catch { [] }`, &timers); err != nil {
			return err
		}
		timers = p.dueWithin(timers, time.Until(horizon))
		if len(timers) == 0 && p.framesHaveTimers(ctx, horizon) {
			timers = []float64{0}
		}
		p.mu.Lock()
		gone, quiet := left(), !p.traffic.quietAt().After(time.Now())
		p.mu.Unlock()
		switch {
		case gone:
			return ErrNavigated
		case len(timers) > 0:
			if err := wait.Sleep(ctx, milliseconds(max(slices.Min(timers), 0))+plainPause); err != nil {
				return err
			}
		case quiet:
			return nil
		}
	}
}

// dueWithin returns those of the page's timers, with its refresh header, that are due within some time. All are in milliseconds from now.
func (p *Page) dueWithin(timers []float64, within time.Duration) []float64 {
	// A refresh that is long overdue has led to a download, or nowhere.
	if d := p.Main().Delivery(); d.refresh != nil && time.Since(d.ended) < *d.refresh+appPause {
		timers = append(timers, float64(time.Until(d.ended.Add(*d.refresh)).Milliseconds()))
	}
	return slices.DeleteFunc(timers, func(ms float64) bool { return milliseconds(ms) > within })
}

// askTimers is answered by timersScript, which is among the frame's own globals.
const askTimers = `(within) => !dispatchEvent(new CustomEvent("timers-due", {cancelable: true, detail: within}))`

// framesHaveTimers reports whether one that a frame has set is due by horizon.
func (p *Page) framesHaveTimers(ctx context.Context, horizon time.Time) bool {
	ctx, cancel := context.WithDeadline(ctx, horizon)
	defer cancel()
	for _, frame := range p.subframes() {
		var due bool
		if err := frame.Run(ctx, askTimers, &due, time.Until(horizon).Milliseconds()); err == nil && due {
			return true
		}
	}
	return false
}

func milliseconds(ms float64) time.Duration { return time.Duration(ms * float64(time.Millisecond)) }
