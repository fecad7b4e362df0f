package engine

import (
	"context"
	"errors"
	"slices"
	"sync"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/inspector"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
)

const (
	// maxPageBytes bounds what one document may receive, after decompression.
	maxPageBytes = 512 << 20
	// MaxBodyBytes is how much of its responses a renderer keeps for [Frame.Body].
	MaxBodyBytes = 16 << 20
)

var (
	errPageTooLarge = fault.TooLarge.Errorf("the page loaded over %d MiB, and was closed; load a smaller one, or in a render leave some of it out with rejectResourceTypes", maxPageBytes>>20)
	errPageCrashed  = fault.Crashed.Errorf("the page crashed, perhaps for lack of memory; try again, or ask for less of it")
	errPageClosed   = fault.PageError.Errorf("the page was closed")
)

// A Page is one tab. It is safe for concurrent use.
type Page struct {
	*attachment
	frame cdp.FrameID // the main one, which has the target's id

	mu           sync.Mutex
	document     document
	traffic      traffic
	wires        wires
	deliveries   deliveries
	departures   departures
	interception interception
	remotes      map[cdp.FrameID]*attachment // the frames that are targets
	hosts        map[cdp.FrameID]*attachment // the target in which each frame was made
	settings     []command                   // for each target
	received     int64                       // bytes, since the document began
	changed      chan struct{}               // closed and replaced when document, traffic or wires change
	listeners    []func(event any)
	dialog       *page.HandleJavaScriptDialogParams
}

// targetSetup has a target report what a Page keeps track of. The Runtime domain stays off, since a page can tell when it is on.
var targetSetup = []command{
	// Without the limits, the renderer keeps up to 200 MB of responses.
	{network.CommandEnable, network.EnableParams{MaxTotalBufferSize: new(int64(MaxBodyBytes)), MaxResourceBufferSize: new(int64(MaxBodyBytes))}},
	{inspector.CommandEnable, nil},
	{page.CommandEnable, nil},
	{target.CommandSetAutoAttach, target.SetAutoAttachParams{AutoAttach: true, WaitForDebuggerOnStart: true, Flatten: new(true)}},
}

var pageSetup = append(slices.Clip(targetSetup), command{page.CommandSetLifecycleEventsEnabled, page.SetLifecycleEventsEnabledParams{Enabled: true}})

// NewPage opens a blank page.
func (b *Browser) NewPage(ctx context.Context) (*Page, error) {
	opened, err := cdpclient.Call(ctx, b, target.CreateTarget, target.CreateTargetParams{URL: "about:blank", NewWindow: new(true)})
	if err != nil {
		return nil, err
	}
	return b.Attach(ctx, opened.TargetID)
}

// Attach takes up a page that is open already.
func (b *Browser) Attach(ctx context.Context, id target.ID) (*Page, error) {
	attached, err := cdpclient.Call(ctx, b, target.AttachToTarget, target.AttachToTargetParams{TargetID: id, Flatten: new(true)})
	if err != nil {
		return nil, err
	}
	p := &Page{attachment: b.newAttachment(), frame: cdp.FrameID(id), changed: make(chan struct{})}
	p.remotes, p.hosts = map[cdp.FrameID]*attachment{}, map[cdp.FrameID]*attachment{}
	p.deliveries, p.interception.paused = deliveries{}, map[fetch.RequestID]*attachment{}
	p.departures = departures{}
	p.begin("", attached.SessionID, func(event any) { p.observe(p.attachment, event) })
	b.spawn(p.detachAtEnd)
	if err := p.callAll(ctx, pageSetup); err != nil {
		p.end(err)
		return nil, err
	}
	if b.minder != nil {
		b.minder.leave(id)
	}
	return p, nil
}

// ID names the page's target.
func (p *Page) ID() target.ID { return target.ID(p.frame) }

// Broken reports whether the page has crashed or has loaded too much. Every call then says which.
func (p *Page) Broken() bool {
	cause := context.Cause(p.life)
	return errors.Is(cause, errPageCrashed) || errors.Is(cause, errPageTooLarge)
}

// Listen passes the page's further events to fn, in order, with the requests and log entries of its frames from other sites.
// fn must not block or send a command; see Go.
func (p *Page) Listen(fn func(event any)) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.listeners = append(p.listeners, fn)
}

// Go runs a listener's answer to an event. Its context ends with the page.
func (p *Page) Go(answer func(context.Context)) {
	p.browser.spawn(func() { answer(p.life) })
}

// SetDialogAnswer says how to answer alerts and prompts. Without it they are dismissed, and leaving a page is allowed.
func (p *Page) SetDialogAnswer(accept bool, text string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.dialog = &page.HandleJavaScriptDialogParams{Accept: accept, PromptText: text}
}

// Close closes the tab.
func (p *Page) Close(ctx context.Context) error {
	defer p.end(errPageClosed)
	_, err := cdpclient.Call(ctx, p.browser, target.CloseTarget, target.CloseTargetParams{TargetID: p.ID()})
	return err
}

// observe runs on the connection's reader, so an event is seen before any reply that follows it.
func (p *Page) observe(from *attachment, event any) {
	for _, listen := range p.note(from, event) {
		listen(event)
	}
}

// note brings the page's own state up to date, and returns the listeners that the event is for.
func (p *Page) note(from *attachment, event any) []func(event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.notePausedLocked(from, event) {
		return nil
	}
	switch event := event.(type) {
	case *target.EventAttachedToTarget:
		p.adoptLocked(from, event)
	case *network.EventDataReceived:
		p.receiveLocked(event.DataLength)
	case *network.EventWebSocketFrameReceived:
		p.receiveLocked(int64(len(event.Response.PayloadData)))
	}
	p.noteHostLocked(from, event)
	p.deliveries.observe(event, p.frame)
	p.departures.observe(event, p.frame)
	changed, heard := p.traffic.observe(event, p.frame), true
	if from == p.attachment {
		p.noteOwnLocked(event)
		changed = p.document.observe(event, p.frame) || changed
	} else {
		heard = p.noteRemoteLocked(from, event)
	}
	if p.noteWiresLocked(event) || changed {
		p.changeLocked()
	}
	if !heard {
		return nil
	}
	return p.listeners
}

func (p *Page) changeLocked() {
	close(p.changed)
	p.changed = make(chan struct{})
}

func (p *Page) noteOwnLocked(event any) {
	switch event := event.(type) {
	case *inspector.EventTargetCrashed:
		p.end(errPageCrashed)
	case *inspector.EventDetached:
		p.end(errPageClosed)
	case *page.EventFrameNavigated:
		if event.Frame.ID == p.frame {
			p.received, p.document.delivery = 0, p.deliveries[p.frame]
		}
	case *page.EventJavascriptDialogOpening:
		answer := page.HandleJavaScriptDialogParams{Accept: event.Type == page.DialogTypeBeforeunload}
		if p.dialog != nil {
			answer = *p.dialog
		}
		p.browser.spawn(func() { p.browser.tell(p.id, page.CommandHandleJavaScriptDialog, answer) })
	}
}

// receiveLocked closes a page that passes its limit, since nothing less keeps it from asking again.
func (p *Page) receiveLocked(bytes int64) {
	if p.received += bytes; p.received > maxPageBytes && p.life.Err() == nil {
		p.end(errPageTooLarge)
		p.browser.spawn(func() { p.browser.tell("", target.CommandCloseTarget, target.CloseTargetParams{TargetID: p.ID()}) })
	}
}
