package engine

import (
	"cmp"
	"context"
	"slices"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/fetch"
	"github.com/chromedp/cdproto/inspector"
	"github.com/chromedp/cdproto/log"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/internal/cdpclient"
)

// A Frame is a page's main frame, or one within it.
//
// Full Chrome runs a frame from another site in a process of its own, as a target. The headless shell does not.
type Frame struct {
	*attachment // to the target that runs it
	page        *Page
	id          cdp.FrameID
}

// Main returns the page's own frame.
func (p *Page) Main() Frame { return Frame{p.attachment, p, p.frame} }

// Frames returns the main frame, and then those within it in no order.
func (p *Page) Frames() []Frame { return append([]Frame{p.Main()}, p.subframes()...) }

// ID is the frame's name in events.
func (f Frame) ID() cdp.FrameID { return f.id }

// Child returns the frame that one of f's elements holds, if it holds one.
func (f Frame) Child(ctx context.Context, element runtime.RemoteObjectID) (child Frame, holds bool, err error) {
	described, err := cdpclient.Call(ctx, f, dom.DescribeNode, dom.DescribeNodeParams{ObjectID: element})
	if err != nil || described.Node.FrameID == "" {
		return Frame{}, false, err
	}
	child = Frame{f.attachment, f.page, described.Node.FrameID}
	f.page.mu.Lock()
	defer f.page.mu.Unlock()
	if remote := f.page.remotes[child.id]; remote != nil {
		child.attachment = remote
	}
	return child, true, nil
}

// RunsWith reports whether two frames have one target, so that either holds the other up.
func (f Frame) RunsWith(other Frame) bool { return f.attachment == other.attachment }

// subframes returns the frames that have been made since the page's document began.
func (p *Page) subframes() (frames []Frame) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, host := range p.hosts {
		frames = append(frames, Frame{cmp.Or(p.remotes[id], host), p, id})
	}
	return frames
}

// noteHostLocked keeps track of where each frame runs.
func (p *Page) noteHostLocked(from *attachment, event any) {
	switch event := event.(type) {
	case *page.EventFrameAttached:
		p.hosts[event.FrameID] = from
	case *page.EventFrameDetached:
		if event.Reason != page.FrameDetachedReasonSwap {
			delete(p.hosts, event.FrameID)
		}
	case *page.EventFrameNavigated:
		if event.Frame.ID == p.frame {
			clear(p.hosts)
		}
	}
}

// A command is one that is sent to each of a page's targets.
type command struct {
	method string
	params any
}

// Everywhere sends a setting to the page and to its frames from other sites, those that come later too.
// It takes the place of an earlier one with the same method.
func (p *Page) Everywhere(ctx context.Context, method string, params any) error {
	p.mu.Lock()
	p.settings = append(slices.DeleteFunc(slices.Clone(p.settings), func(c command) bool { return c.method == method }), command{method, params})
	for _, remote := range p.remotes {
		p.browser.spawn(func() { p.browser.tell(remote.id, method, params) }) // a busy frame may give no reply
	}
	p.mu.Unlock()
	return p.Call(ctx, method, params, nil)
}

// adoptLocked takes up a frame or a worker that has been attached under host, and lets it start.
func (p *Page) adoptLocked(host *attachment, attached *target.EventAttachedToTarget) {
	b, id := p.browser, cdp.FrameID(attached.TargetInfo.TargetID)
	if attached.TargetInfo.Type != "iframe" {
		b.spawn(func() { b.tell(attached.SessionID, runtime.CommandRunIfWaitingForDebugger, nil) })
		return
	}
	remote := &attachment{browser: b}
	remote.life, remote.end = context.WithCancelCause(host.life)
	remote.begin(host.id, attached.SessionID, func(event any) { p.observe(remote, event) })
	p.remotes[id] = remote
	commands := slices.Concat(targetSetup, p.settings, []command{{runtime.CommandRunIfWaitingForDebugger, nil}})
	b.spawn(func() {
		for _, c := range commands {
			b.tell(remote.id, c.method, c.params)
		}
		remote.detachAtEnd()
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.remotes[id] == remote {
			delete(p.remotes, id)
		}
	})
}

// noteRemoteLocked reports whether an event from a frame's target is one for the page's listeners.
func (p *Page) noteRemoteLocked(remote *attachment, event any) bool {
	switch event.(type) {
	case *inspector.EventTargetCrashed:
		remote.end(errPageCrashed)
	case *inspector.EventDetached:
		remote.end(errPageClosed)
	case *log.EventEntryAdded, *fetch.EventRequestPaused, *fetch.EventAuthRequired, *page.EventFrameRequestedNavigation,
		*network.EventRequestWillBeSent, *network.EventResponseReceived, *network.EventLoadingFinished, *network.EventLoadingFailed:
		return true
	}
	return false
}
