package engine

import (
	"context"
	"errors"
	"sync"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/inspector"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
)

// maxPageBytes bounds what one document may receive, after decompression.
const maxPageBytes = 512 << 20

var (
	errPageTooLarge = fault.TooLarge.Errorf("the page loaded over %d MiB, and was closed; load a smaller one, or in a render leave some of it out with rejectResourceTypes", maxPageBytes>>20)
	errPageCrashed  = fault.Crashed.Errorf("the page crashed, perhaps for lack of memory; try again, or ask for less of it")
	errPageClosed   = fault.PageError.Errorf("the page was closed")
)

// A Page is one tab. It is safe for concurrent use.
type Page struct {
	*attachment
	frame cdp.FrameID // the main one, which has the target's id

	mu        sync.Mutex
	document  document
	traffic   traffic
	received  int64         // bytes, since the document began
	changed   chan struct{} // closed and replaced when document or traffic changes
	listeners []func(event any)
	dialog    *page.HandleJavaScriptDialogParams
}

// pageSetup has a page report what a Page keeps track of. The Runtime domain stays off, since a page can tell when it is on.
var pageSetup = []struct {
	method string
	params any
}{
	// Without the limits, the renderer keeps a copy of each response, up to 200 MB, that we never ask for.
	{network.CommandEnable, network.EnableParams{MaxTotalBufferSize: new(int64(1)), MaxResourceBufferSize: new(int64(1))}},
	{inspector.CommandEnable, nil},
	{page.CommandEnable, nil},
	{target.CommandSetAutoAttach, target.SetAutoAttachParams{AutoAttach: true, Flatten: new(true)}},
	{page.CommandSetLifecycleEventsEnabled, page.SetLifecycleEventsEnabledParams{Enabled: true}},
}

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
	p.begin("", attached.SessionID, p.observe)
	b.spawn(p.detachAtEnd)
	for _, command := range pageSetup {
		if err := p.Call(ctx, command.method, command.params, nil); err != nil {
			p.end(err)
			return nil, err
		}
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

// Listen passes the page's further events to fn, in order. fn must not block or send a command; see Go.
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
func (p *Page) observe(event any) {
	for _, listen := range p.note(event) {
		listen(event)
	}
}

// note brings the page's own state up to date, and returns its listeners.
func (p *Page) note(event any) []func(event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	switch event := event.(type) {
	case *inspector.EventTargetCrashed:
		p.end(errPageCrashed)
	case *inspector.EventDetached:
		p.end(errPageClosed)
	case *page.EventFrameNavigated:
		if event.Frame.ID == p.frame {
			p.received = 0
		}
	case *network.EventDataReceived:
		p.receiveLocked(event.DataLength)
	case *network.EventWebSocketFrameReceived:
		p.receiveLocked(int64(len(event.Response.PayloadData)))
	case *page.EventJavascriptDialogOpening:
		answer := page.HandleJavaScriptDialogParams{Accept: event.Type == page.DialogTypeBeforeunload}
		if p.dialog != nil {
			answer = *p.dialog
		}
		p.browser.spawn(func() { p.browser.tell(p.id, page.CommandHandleJavaScriptDialog, answer) })
	}
	if inDocument, inTraffic := p.document.observe(event, p.frame), p.traffic.observe(event, p.frame); inDocument || inTraffic {
		close(p.changed)
		p.changed = make(chan struct{})
	}
	return p.listeners
}

// receiveLocked closes a page that passes its limit, since nothing less keeps it from asking again.
func (p *Page) receiveLocked(bytes int64) {
	if p.received += bytes; p.received > maxPageBytes && p.life.Err() == nil {
		p.end(errPageTooLarge)
		p.browser.spawn(func() { p.browser.tell("", target.CommandCloseTarget, target.CloseTargetParams{TargetID: p.ID()}) })
	}
}
