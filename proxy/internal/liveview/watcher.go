package liveview

import (
	"cmp"
	"context"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"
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

// A Watcher is the CDP side of a view, and serves one at a time. Only its hand waits
// for replies: a stuck page is what people come to see.
//
// It never detaches from a page either. When any attachment ends, Chrome resets
// some of what the others have set, such as offline mode. So a Watcher should
// be kept for as long as its session lasts.
type Watcher struct {
	client *cdpclient.Client
	life   context.Context // its cause is why the connection failed
	fail   context.CancelCauseFunc
	heard  chan func() error // what to do about each message, on the goroutine that serves a view

	listing   bool
	open      []page
	dialogs   map[target.ID]dialog // at the last poll
	tabs      map[target.ID]*tab
	frames    map[target.ID]target.SessionID // lent to each view's hand
	olderHost bool                           // the session's node runs the last release

	view      *View
	hand      *hand
	told      dialog    // the last that the viewer was sent
	chosen    target.ID // the page that the viewer picked, if any
	current   target.ID
	takenAt   float64 // of the newest picture of current, in seconds since 1970
	inControl bool
}

// NewWatcher returns a Watcher that reads conn until that fails or ctx ends.
func NewWatcher(ctx context.Context, conn Conn, log *slog.Logger) *Watcher {
	w := &Watcher{heard: make(chan func() error), tabs: map[target.ID]*tab{}, frames: map[target.ID]target.SessionID{}}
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
	w.view, w.chosen, w.told = view, "", dialog{}
	w.hand = &hand{life: w.life, client: w.client, view: view, inputs: make(chan input, maxWaitingInputs), frames: w.frames}
	ctx, cancel := context.WithCancel(ctx)
	var giving sync.WaitGroup
	defer giving.Wait()
	defer cancel()
	giving.Go(func() {
		if err := contain.Run(view.log, func() error { w.hand.run(ctx); return nil }); err != nil {
			w.fail(err)
		}
	})
	defer w.show("")
	defer w.setControl(false)
	for _, t := range w.tabs {
		if !t.probedAt.IsZero() {
			t.probedAt = time.Now() // no reply was read between views
		}
	}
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
			if w.listing && w.open != nil {
				w.publish() // Chrome is slow, and not the connection
			}
			w.probe()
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
	w.askOn("", method, params, take)
}

func (w *Watcher) askOn(on target.SessionID, method string, params any, take func(reply cdpclient.Message) error) {
	_ = w.client.On(on).Send(w.life, method, params, func(reply cdpclient.Message) { w.inTurn(take, reply) })
}

// shown returns the current page, or else one that takes no input.
func (w *Watcher) shown() *tab {
	if t := w.tabs[w.current]; t != nil {
		return t
	}
	return &tab{}
}

func (w *Watcher) sendToPage(method string, params any) {
	if attachment := w.shown().attachment; attachment != "" {
		_ = w.client.On(attachment).Send(w.life, method, params, nil) // as in ask
	}
}

func (w *Watcher) hear(message cdpclient.Message) error {
	t := w.shown()
	if message.SessionID != t.attachment {
		return nil
	}
	switch message.Method {
	case "Page.screencastFrame":
		return w.showFrame(message)
	case "Inspector.targetCrashed":
		t.failures = crashedAfter
	case "Inspector.targetReloadedAfterCrash":
		t.failures, t.probedAt = 0, time.Time{}
		w.startPictures()
	case "Page.javascriptDialogOpening", "Page.javascriptDialogClosed": // on an older host
		var d dialog
		if err := message.ParamsInto(&d); err != nil {
			return err
		}
		t.setDialog(d)
	default:
		return nil
	}
	w.publish()
	return nil
}

func (w *Watcher) list() {
	if w.listing {
		return
	}
	w.listing = true
	w.listDialogs()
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
			open = append(open, page{p.TargetID, fmt.Sprintf("%.300s", p.Title), fmt.Sprintf("%.2000s", p.URL), p.OpenerID, w.dialogs[p.TargetID].Type != ""})
		}
		before := w.open
		w.open = open
		w.returnToOpener(before)
		maps.DeleteFunc(w.tabs, func(id target.ID, t *tab) bool {
			if !w.isOpen(id) {
				t.dropInput()
			}
			return !w.isOpen(id)
		})
		w.choose()
		return nil
	})
}

func (w *Watcher) isOpen(id target.ID) bool {
	return slices.ContainsFunc(w.open, func(p page) bool { return p.ID == id })
}

// returnToOpener goes from a chosen page that has closed to the nearest of its openers that hasn't.
func (w *Watcher) returnToOpener(before []page) {
	for range before {
		i := slices.IndexFunc(before, func(p page) bool { return p.ID == w.chosen })
		if i < 0 || w.isOpen(w.chosen) {
			return
		}
		w.chosen = before[i].Opener
	}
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
	w.publish()
}

// publish tells the viewer how things stand.
func (w *Watcher) publish() {
	for id, other := range w.tabs {
		if id != w.current && other.trouble() != "" {
			other.dropInput() // or it would hold up the current page's
		}
	}
	t := w.shown()
	t.review()
	d := t.dialog
	if d.Type != "" {
		d.Page = t.id
	}
	if d != w.told {
		w.told = d
		w.view.replace(w.view.dialogs, update{Dialog: &d})
	}
	w.view.replace(w.view.pages, update{Pages: &pageList{w.open, w.current, t.trouble(), w.hand.taken.Load(), w.hand.refused.Load(), w.olderHost}})
}

// show turns to a page, or to none.
func (w *Watcher) show(id target.ID) {
	w.sendToPage("Page.stopScreencast", nil)
	if w.inControl {
		w.leavePage()
	}
	w.current, w.takenAt = id, 0
	if w.tabs[id] != nil || id == "" {
		w.startPage()
		return
	}
	t := &tab{id: id}
	w.tabs[id] = t
	w.ask(target.CommandAttachToTarget, target.AttachToTargetParams{TargetID: id, Flatten: new(true)}, func(reply cdpclient.Message) error {
		if reply.Error != nil {
			return nil // the page has closed, as the next list will show
		}
		var attached target.AttachToTargetResult
		if err := reply.Into(&attached); err != nil {
			return err
		}
		t.attachment = attached.SessionID
		if t.review(); id == w.current {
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
	case !w.inControl, r.Page != "" && r.Page != w.current:
		w.hand.give(input{request: r}) // which refuses it in its turn
	case r.Answer != nil:
		w.answerDialog(w.shown(), *r.Answer)
	case r.Reload:
		w.sendToPage("Page.reload", nil)
	default:
		t := w.shown()
		w.hand.give(input{r, t, w.client.On(t.attachment), t.usable.ctx, t.awaited.ctx})
	}
}

func (w *Watcher) setControl(on bool) {
	if on == w.inControl {
		return
	}
	w.attend(on)
	if w.inControl = on; on {
		w.view.log.Info("viewer took control")
		w.chosen = w.current
		w.takePage()
		return
	}
	w.view.log.Info("viewer gave control back")
	if w.leavePage(); w.olderHost {
		w.startPictures()
	}
}

// takePage makes the page draw even if it was in the background.
func (w *Watcher) takePage() {
	w.sendToPage("Page.bringToFront", nil)
	if w.olderHost {
		w.sendToPage("Page.enable", nil)
	}
}

// leavePage undoes takePage, which may stop the pictures too.
func (w *Watcher) leavePage() {
	if w.olderHost {
		w.sendToPage("Page.disable", nil)
		w.shown().setDialog(dialog{})
	}
}
