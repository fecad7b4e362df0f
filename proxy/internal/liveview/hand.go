package liveview

import (
	"context"
	"slices"
	"sync/atomic"
	"time"

	"github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/internal/cdpclient"
)

const (
	// maxWaitingInputs bounds what a page has yet to take. More is refused, and the viewer is told.
	maxWaitingInputs = 4096
	// maxWaitingText does the same for pasted text, in bytes.
	maxWaitingText = 4 * maxRequestBytes
	inputTimeout   = time.Minute

	methodKey   = "Input.dispatchKeyEvent"
	methodMouse = "Input.dispatchMouseEvent"
)

// A hand gives one view's input to the pages that it names, each piece once the page has taken the last.
// Chrome routes keys and clicks separately, so a key could otherwise overtake the click that chose its field.
type hand struct {
	life   context.Context
	client *cdpclient.Client
	view   *View
	inputs chan input

	waitingText    atomic.Int64
	taken, refused atomic.Int64 // see pageList

	// Run's.
	frames  map[target.ID]target.SessionID // the Watcher's, from view to view
	holding []cdpclient.Session            // where objects of ours are
	offered offered
}

// An input is a request for one page.
type input struct {
	request
	tab             *tab
	on              cdpclient.Session
	usable, awaited context.Context // the tab's, when the request came
}

// give never blocks.
func (h *hand) give(in input) {
	if h.waitingText.Load() < maxWaitingText && len(h.inputs) < cap(h.inputs) {
		h.waitingText.Add(in.size())
		h.inputs <- in
	} else {
		h.refuse(in.request)
	}
}

func (h *hand) refuse(r request) {
	if r.matters() {
		h.refused.Add(1)
	}
}

func (h *hand) run(ctx context.Context) {
	defer h.forgetObjects()
	for {
		select {
		case <-ctx.Done():
			return
		case in := <-h.inputs:
			h.waitingText.Add(-in.size())
			h.deliver(ctx, in)
			h.taken.Store(max(h.taken.Load(), in.Number))
		}
	}
}

func (h *hand) deliver(ctx context.Context, in input) {
	if in.usable == nil || in.usable.Err() != nil {
		h.refuse(in.request)
		return
	}
	ctx, cancel := context.WithTimeout(ctx, inputTimeout)
	defer cancel()
	defer context.AfterFunc(in.awaited, cancel)()
	var err error
	switch {
	case in.Mouse != nil && (in.Mouse.Type == "mouseMoved" || in.Mouse.Type == "mouseWheel"):
		err = in.on.Send(ctx, methodMouse, in.Mouse, nil) // Chrome merges these
	case in.Mouse != nil:
		err = in.on.Call(ctx, methodMouse, in.Mouse, nil)
	case in.Key != nil:
		err = in.on.Call(ctx, methodKey, in.Key, nil)
	case in.Insert != nil:
		err = in.on.Call(ctx, "Input.insertText", in.Insert, nil)
	case in.Pick != nil:
		err = h.pick(ctx, in)
	}
	// A click or a key that opens a dialog, or leaves or closes the page, has done its work without a good reply.
	if err != nil && in.awaited.Err() == nil && (in.Insert != nil || in.Pick != nil || ctx.Err() != nil) {
		h.refuse(in.request)
	}
	if err == nil && in.mayOpenPicker() {
		if err := h.offerPicker(ctx, in); err != nil {
			h.view.log.Debug("focused field not found", "error", err)
		}
	}
}

// matters reports whether a person would miss the input.
func (r request) matters() bool {
	return r.Insert != nil || r.Pick != nil || r.Key != nil && r.Key.Type != "keyUp" || r.Mouse != nil && r.Mouse.Type == "mousePressed"
}

func (r request) size() int64 {
	switch {
	case r.Insert != nil:
		return int64(len(r.Insert.Text))
	case r.Key != nil:
		return int64(len(r.Key.Type) + len(r.Key.Key) + len(r.Key.Code) + len(r.Key.Text))
	case r.Mouse != nil:
		return int64(len(r.Mouse.Type) + len(r.Mouse.Button))
	case r.Pick != nil:
		return int64(len(r.Pick.Value) + 8*len(r.Pick.Options))
	}
	return 0
}

// mayOpenPicker is false for the script of an earlier release, which names no page and can draw no picker.
func (r request) mayOpenPicker() bool {
	const alt = 1
	switch {
	case r.Page == "":
		return false
	case r.Mouse != nil:
		return r.Mouse.Type == "mouseReleased" && r.Mouse.Button == "left"
	case r.Key != nil && r.Key.Type != "keyUp":
		return slices.Contains([]string{" ", "Enter", "F4"}, r.Key.Key) || r.Key.Modifiers == alt
	}
	return false
}
