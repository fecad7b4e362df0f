package liveview

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
)

const (
	maxFramePixels = 1920 // on a side
	// maxFrameLateness is how much older than the last a picture can be, in seconds. One that seems older still tells of a clock that was set back.
	maxFrameLateness = 30
)

// A Watcher is the CDP side of a view, and serves one at a time. It never waits
// for a reply: a stuck page is what people come to see.
//
// It never detaches from a page either. When any attachment ends, Chrome resets
// some of what the others have set, such as offline mode. So a Watcher should
// be kept for as long as its session lasts.
type Watcher struct {
	client *cdpclient.Client
	life   context.Context // its cause is why the connection failed
	fail   context.CancelCauseFunc
	heard  chan func() error // what to do about each message, on the goroutine that serves a view

	listing     bool
	open        []page
	attachments map[target.ID]target.SessionID // empty until Chrome has answered

	view      *View
	chosen    target.ID // the page that the viewer picked, if any
	current   target.ID
	takenAt   float64 // of the newest picture of current, in seconds since 1970
	inControl bool
}

// NewWatcher returns a Watcher that reads conn until that fails or ctx ends.
func NewWatcher(ctx context.Context, conn Conn, log *slog.Logger) *Watcher {
	w := &Watcher{heard: make(chan func() error), attachments: map[target.ID]target.SessionID{}}
	w.life, w.fail = context.WithCancelCause(ctx)
	w.client = cdpclient.New(w.life, conn)
	go func() {
		w.fail(w.client.Run(contain.Guard{Log: log}.Do, func(event cdpclient.Message) error {
			w.inTurn(w.hear, event)
			return nil
		}))
	}()
	return w
}

// Err returns why the Watcher can serve no more views, or nil.
func (w *Watcher) Err() error { return context.Cause(w.life) }

// inTurn holds up the reader until a view is being served, and has that one take a message.
func (w *Watcher) inTurn(take func(cdpclient.Message) error, message cdpclient.Message) {
	select {
	case w.heard <- func() error { return take(message) }:
	case <-w.life.Done():
	}
}

func (w *Watcher) serve(ctx context.Context, view *View) error {
	w.view, w.chosen, w.inControl = view, "", false
	defer w.show("")
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	w.list()
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-w.life.Done():
			return w.Err()
		case <-poll.C:
			w.list()
		case next, ok := <-view.requests:
			if !ok {
				return fault.EndClientLeft
			}
			w.obey(next)
		case take := <-w.heard:
			if err := take(); err != nil {
				w.fail(fmt.Errorf("read a message of Chrome's: %w", err))
			}
		}
	}
}

// ask sends a command to the browser, whose reply take gets in its turn. Sending fails only once life has ended.
func (w *Watcher) ask(method string, params any, take func(reply cdpclient.Message) error) {
	_ = w.client.On("").Send(w.life, method, params, func(reply cdpclient.Message) { w.inTurn(take, reply) })
}

func (w *Watcher) sendToPage(method string, params any) {
	if attachment := w.attachments[w.current]; attachment != "" {
		_ = w.client.On(attachment).Send(w.life, method, params, nil) // as in ask
	}
}

func (w *Watcher) hear(message cdpclient.Message) error {
	if message.SessionID != w.attachments[w.current] {
		return nil
	}
	switch message.Method {
	case "Page.screencastFrame":
		return w.showFrame(message)
	case "Page.javascriptDialogOpening":
		opened := new(dialog)
		if err := message.ParamsInto(opened); err != nil {
			return err
		}
		w.view.replace(w.view.dialogs, update{Dialog: opened})
	case "Page.javascriptDialogClosed":
		w.view.replace(w.view.dialogs, update{Dialog: &dialog{}})
	}
	return nil
}

func (w *Watcher) list() {
	if w.listing {
		return
	}
	w.listing = true
	w.ask(target.CommandGetTargets, target.GetTargetsParams{Filter: target.Filter{{Type: "page"}}}, func(reply cdpclient.Message) error {
		w.listing = false
		if reply.Error != nil {
			return nil
		}
		var list target.GetTargetsResult
		if err := reply.Into(&list); err != nil {
			return err
		}
		open := []page{}
		for _, p := range list.TargetInfos {
			if w.view.FollowPopups && p.OpenerID != "" && p.OpenerID == w.current && !w.isOpen(p.TargetID) {
				w.chosen = p.TargetID
			}
			// A data: URL can be megabytes long.
			open = append(open, page{p.TargetID, fmt.Sprintf("%.300s", p.Title), fmt.Sprintf("%.2000s", p.URL)})
		}
		w.open = open
		maps.DeleteFunc(w.attachments, func(id target.ID, _ target.SessionID) bool { return !w.isOpen(id) })
		w.choose()
		return nil
	})
}

func (w *Watcher) isOpen(id target.ID) bool {
	return slices.ContainsFunc(w.open, func(p page) bool { return p.ID == id })
}

// choose shows the page that the viewer picked, or else the newest that is not blank.
func (w *Watcher) choose() {
	var newest, newestInUse target.ID
	for _, p := range w.open {
		if newest = p.ID; p.URL != "about:blank" {
			newestInUse = p.ID
		}
	}
	if !w.isOpen(w.chosen) {
		w.chosen = ""
	}
	if id := cmp.Or(w.chosen, newestInUse, newest); id != w.current {
		w.show(id)
	}
	if w.inControl {
		w.chosen = w.current // a page that opens must not take what is being typed
	}
	w.view.replace(w.view.pages, update{Pages: &pageList{w.open, w.current}})
}

// show turns to a page, or to none.
func (w *Watcher) show(id target.ID) {
	w.sendToPage("Page.stopScreencast", nil)
	if w.inControl {
		w.leavePage()
	}
	w.current, w.takenAt = id, 0
	if _, asked := w.attachments[id]; asked || id == "" {
		w.startPage()
		return
	}
	w.attachments[id] = ""
	w.ask(target.CommandAttachToTarget, target.AttachToTargetParams{TargetID: id, Flatten: new(true)}, func(reply cdpclient.Message) error {
		if reply.Error != nil {
			return nil // the page has closed, as the next list will show
		}
		var attached target.AttachToTargetResult
		if err := reply.Into(&attached); err != nil {
			return err
		}
		if w.attachments[id] = attached.SessionID; id == w.current {
			w.startPage()
		}
		return nil
	})
}

func (w *Watcher) startPage() {
	w.startPictures()
	if w.inControl {
		w.takePage()
	}
}

func (w *Watcher) startPictures() {
	w.sendToPage("Page.startScreencast", cdppage.StartScreencastParams{Format: "jpeg", Quality: new(int64(80)), MaxWidth: maxFramePixels, MaxHeight: maxFramePixels, SendLastFrame: new(true)})
}

// showFrame acknowledges at once. Chrome drops pictures while it waits for that, all but the last if it knows sendLastFrame.
// It encodes several at once, so an older one may come after a newer.
func (w *Watcher) showFrame(message cdpclient.Message) error {
	var event struct {
		Data      string `json:"data"` // left in base64, as the viewer wants it
		SessionID int64  `json:"sessionId"`
		Metadata  struct {
			DeviceWidth     float64 `json:"deviceWidth"`
			DeviceHeight    float64 `json:"deviceHeight"`
			PageScaleFactor float64 `json:"pageScaleFactor"`
			TakenAt         float64 `json:"timestamp"`
		} `json:"metadata"`
	}
	if err := message.ParamsInto(&event); err != nil {
		return err
	}
	w.sendToPage("Page.screencastFrameAck", cdppage.ScreencastFrameAckParams{SessionID: event.SessionID})
	if late := w.takenAt - event.Metadata.TakenAt; late > 0 && late < maxFrameLateness {
		return nil
	}
	w.takenAt = event.Metadata.TakenAt
	size, scale := event.Metadata, cmp.Or(event.Metadata.PageScaleFactor, 1)
	w.view.replace(w.view.frames, update{Frame: &frame{w.current, event.Data, size.DeviceWidth / scale, size.DeviceHeight / scale}})
	return nil
}

func (w *Watcher) obey(r request) {
	switch {
	case r.Select != "":
		w.chosen = r.Select
		w.choose()
	case r.Control != nil:
		w.setControl(*r.Control)
	case !w.inControl:
	case r.Mouse != nil:
		w.sendToPage("Input.dispatchMouseEvent", r.Mouse)
	case r.Key != nil:
		w.sendToPage("Input.dispatchKeyEvent", r.Key)
	case r.Insert != nil:
		w.sendToPage("Input.insertText", r.Insert)
	case r.Answer != nil:
		w.sendToPage("Page.handleJavaScriptDialog", r.Answer)
	}
}

func (w *Watcher) setControl(on bool) {
	if on == w.inControl {
		return
	}
	if w.inControl = on; on {
		w.view.log.Info("viewer took control")
		w.chosen = w.current
		w.takePage()
		return
	}
	w.view.log.Info("viewer gave control back")
	w.leavePage()
	w.startPictures()
}

// takePage makes the page draw even if it was in the background, and reports its dialogs.
func (w *Watcher) takePage() {
	w.sendToPage("Page.bringToFront", nil)
	w.sendToPage("Page.enable", nil)
}

// leavePage undoes takePage, and stops the pictures too.
func (w *Watcher) leavePage() {
	w.sendToPage("Page.disable", nil)
	w.view.replace(w.view.dialogs, update{Dialog: &dialog{}})
}
