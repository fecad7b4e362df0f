package engine

import (
	"context"
	"errors"
	"sync"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/cdp/jsonv2"
	"github.com/chromedp/cdproto/inspector"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"
	"github.com/chromedp/chromedp"

	"github.com/browserpool/browserpool/internal/fault"
)

// maxPageBytes bounds what one document may receive, after decompression.
const maxPageBytes = 512 << 20

var (
	errPageTooLarge = fault.TooLarge.Errorf("the page loaded over %d MiB, and was closed; load a smaller one, or in a render leave some of it out with rejectResourceTypes", maxPageBytes>>20)
	errPageCrashed  = fault.Crashed.Errorf("the page crashed, perhaps for lack of memory; try again, or ask for less of it")
	errPageClosed   = fault.PageError.Errorf("the page was closed")
)

// A Page is one tab. It is a cdp.Session, and is safe for concurrent use.
type Page struct {
	browser *Browser
	life    context.Context // chromedp's; its cause is why the page is of no more use
	end     context.CancelCauseFunc
	target  *chromedp.Target

	mu        sync.Mutex
	frame     cdp.FrameID // the main one
	document  document
	traffic   traffic
	received  int64         // bytes, since the document began
	changed   chan struct{} // closed and replaced when document or traffic changes
	listeners []func(event any)
	dialog    *page.HandleJavaScriptDialogParams
}

// NewPage opens a blank page.
func (b *Browser) NewPage(ctx context.Context) (*Page, error) { return b.page(ctx) }

// Attach takes up a page that is open already.
func (b *Browser) Attach(ctx context.Context, id target.ID) (*Page, error) {
	return b.page(ctx, chromedp.WithTargetID(id))
}

func (b *Browser) page(ctx context.Context, options ...chromedp.ContextOption) (*Page, error) {
	p := &Page{browser: b, changed: make(chan struct{})}
	life, end := context.WithCancelCause(b.root)
	p.life, _ = chromedp.NewContext(life, append(options, chromedp.WithRuntimeDisabled(), chromedp.WithDetachOnCancel(), chromedp.WithListener(b.listener(p.observe)))...)
	p.end = end
	// chromedp binds a page to the context of its first action.
	defer context.AfterFunc(ctx, func() { end(context.Cause(ctx)) })()
	if err := chromedp.Do(p.life); err != nil {
		err = explain(ctx, p.life, err)
		end(err)
		return nil, err
	}
	p.target = chromedp.FromContext(p.life).Target
	if b.minder != nil {
		b.minder.leave(b.life, p.ID())
	}
	closed, _ := chromedp.Detached(p.life) // it has a target, so this cannot fail
	p.Go(func(ctx context.Context) {
		select {
		case <-closed:
			end(errPageClosed)
		case <-ctx.Done():
		}
	})
	return p, nil
}

// ID names the page's target.
func (p *Page) ID() target.ID { return p.target.TargetID }

// Broken reports whether the page has crashed or has loaded too much. Every call then says which.
func (p *Page) Broken() bool {
	cause := context.Cause(p.life)
	return errors.Is(cause, errPageCrashed) || errors.Is(cause, errPageTooLarge)
}

// Call sends a command to the page.
func (p *Page) Call(ctx context.Context, method string, params, result any) error {
	return p.Do(ctx, chromedp.Func(func(ctx context.Context, t *chromedp.Target) error { return t.Call(ctx, method, params, result) }))
}

// Do runs chromedp's actions, except those that query nodes.
func (p *Page) Do(ctx context.Context, actions ...chromedp.Action[chromedp.Void]) error {
	// A crashed page answers nothing.
	bound, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(p.life, cancel)()
	_, err := chromedp.Steps(actions...)(bound, p.target)
	return explain(ctx, p.life, err)
}

// Subscribe buffers the page's events of one method.
func (p *Page) Subscribe(method string) (<-chan jsonv2.Value, func()) {
	return p.target.Subscribe(method)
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
	_, err := cdp.Call(ctx, p.browser, target.CloseTarget, target.CloseTargetParams{TargetID: p.ID()})
	return err
}

// observe runs on chromedp's reader, so an event is seen before any reply that follows it.
func (p *Page) observe(event any) {
	for _, listen := range p.note(event) {
		listen(event)
	}
}

// note brings the page's own state up to date, and returns its listeners.
func (p *Page) note(event any) []func(event any) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.frame == "" {
		p.frame = cdp.FrameID(chromedp.FromContext(p.life).Target.TargetID)
	}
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
		p.Go(func(ctx context.Context) {
			_, _ = chromedp.Call(ctx, page.HandleJavaScriptDialog, answer) // the dialog may have gone
		})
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
		id := target.ID(p.frame)
		p.browser.spawn(func() {
			_, _ = cdp.Call(p.browser.life, p.browser, target.CloseTarget, target.CloseTargetParams{TargetID: id}) // it may have gone
		})
	}
}
