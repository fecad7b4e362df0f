package liveview

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"time"

	"github.com/browserpool/browserpool/internal/contain"
)

const maxFramePixels = 1920 // on a side

var errViewerLeft = errors.New("the viewer left")

// A Watcher is the CDP side of a view, and serves one at a time. It never waits
// for a reply: a stuck page is what people come to see.
//
// It never detaches from a page either. When any attachment ends, Chrome resets
// some of what the others have set, such as offline mode. So a Watcher should
// be kept for as long as its session lasts.
type Watcher struct {
	conn     Conn
	life     context.Context // its cause is why conn failed
	fail     context.CancelCauseFunc
	messages chan []byte

	lastID      int
	outbox      []command
	replies     map[int]func(result json.RawMessage) error // result is nil after an error
	listing     bool
	open        []page
	attachments map[string]string // target sessions by page; empty until Chrome has answered

	view      *View
	chosen    string // the page that the viewer picked, if any
	current   string
	inControl bool
}

type command struct {
	ID        int    `json:"id"`
	SessionID string `json:"sessionId,omitempty"`
	Method    string `json:"method"`
	Params    any    `json:"params,omitempty"`
}

// NewWatcher returns a Watcher that reads conn until that fails or ctx ends.
func NewWatcher(ctx context.Context, conn Conn, log *slog.Logger) *Watcher {
	w := &Watcher{conn: conn, messages: make(chan []byte), replies: map[int]func(json.RawMessage) error{}, attachments: map[string]string{}}
	w.life, w.fail = context.WithCancelCause(ctx)
	go func() { w.fail(contain.Run(log, w.receiveLoop)) }()
	return w
}

// Err returns why the Watcher can serve no more views, or nil.
func (w *Watcher) Err() error { return context.Cause(w.life) }

func (w *Watcher) receiveLoop() error {
	for {
		messages, err := w.conn.Receive(w.life)
		if err != nil {
			return err
		}
		for _, message := range messages {
			select {
			case w.messages <- message:
			case <-w.life.Done():
				return nil
			}
		}
	}
}

func (w *Watcher) serve(ctx context.Context, view *View) error {
	w.view, w.chosen, w.inControl = view, "", false
	defer w.flush()
	defer w.show("")
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	w.list()
	for {
		w.flush()
		select {
		case <-ctx.Done():
			return nil
		case <-w.life.Done():
			return w.Err()
		case <-poll.C:
			w.list()
		case next, ok := <-view.requests:
			if !ok {
				return errViewerLeft
			}
			w.obey(next)
		case message := <-w.messages:
			if err := w.hear(message); err != nil {
				w.fail(fmt.Errorf("read a message of Chrome's: %w", err))
			}
		}
	}
}

func (w *Watcher) flush() {
	for _, next := range w.outbox {
		message, err := json.Marshal(next)
		if err == nil {
			err = w.conn.Send(w.life, message)
		}
		if err != nil {
			w.fail(err)
			break
		}
	}
	w.outbox = w.outbox[:0]
}

// send queues a command and returns its id.
func (w *Watcher) send(sessionID, method string, params any) int {
	w.lastID++
	w.outbox = append(w.outbox, command{w.lastID, sessionID, method, params})
	return w.lastID
}

func (w *Watcher) sendToPage(method string, params any) {
	if attachment := w.attachments[w.current]; attachment != "" {
		w.send(attachment, method, params)
	}
}

func (w *Watcher) hear(raw []byte) error {
	var message struct {
		ID                int
		SessionID, Method string
		Params, Result    json.RawMessage
	}
	if err := json.Unmarshal(raw, &message); err != nil {
		return err
	}
	if then := w.replies[message.ID]; then != nil {
		delete(w.replies, message.ID)
		return then(message.Result)
	}
	if message.SessionID != w.attachments[w.current] {
		return nil
	}
	switch message.Method {
	case "Page.screencastFrame":
		return w.showFrame(message.Params)
	case "Page.javascriptDialogOpening":
		opened := new(dialog)
		if err := json.Unmarshal(message.Params, opened); err != nil {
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
	w.replies[w.send("", "Target.getTargets", json.RawMessage(`{"filter":[{"type":"page"}]}`))] = func(result json.RawMessage) error {
		w.listing = false
		if result == nil {
			return nil
		}
		var list struct {
			TargetInfos []struct {
				page
				OpenerID string
			}
		}
		if err := json.Unmarshal(result, &list); err != nil {
			return err
		}
		open := []page{}
		for _, p := range list.TargetInfos {
			if w.view.FollowPopups && p.OpenerID != "" && p.OpenerID == w.current && !w.isOpen(p.ID) {
				w.chosen = p.ID
			}
			// A data: URL can be megabytes long.
			open = append(open, page{p.ID, fmt.Sprintf("%.300s", p.Title), fmt.Sprintf("%.2000s", p.URL)})
		}
		w.open = open
		maps.DeleteFunc(w.attachments, func(id, _ string) bool { return !w.isOpen(id) })
		w.choose()
		return nil
	}
}

func (w *Watcher) isOpen(id string) bool {
	return slices.ContainsFunc(w.open, func(p page) bool { return p.ID == id })
}

// choose shows the page that the viewer picked, or else the newest that is not blank.
func (w *Watcher) choose() {
	var newest, newestInUse string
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
func (w *Watcher) show(id string) {
	w.sendToPage("Page.stopScreencast", nil)
	if w.inControl {
		w.leavePage()
	}
	w.current = id
	if _, asked := w.attachments[id]; asked || id == "" {
		w.startPage()
		return
	}
	w.attachments[id] = ""
	params := struct {
		TargetID string `json:"targetId"`
		Flatten  bool   `json:"flatten"`
	}{id, true}
	w.replies[w.send("", "Target.attachToTarget", params)] = func(result json.RawMessage) error {
		if result == nil {
			return nil // the page has closed, as the next list will show
		}
		var attached struct{ SessionID string }
		if err := json.Unmarshal(result, &attached); err != nil {
			return err
		}
		if w.attachments[id] = attached.SessionID; id == w.current {
			w.startPage()
		}
		return nil
	}
}

func (w *Watcher) startPage() {
	w.startPictures()
	if w.inControl {
		w.takePage()
	}
}

func (w *Watcher) startPictures() {
	w.sendToPage("Page.startScreencast", struct {
		Format    string `json:"format"`
		Quality   int    `json:"quality"`
		MaxWidth  int    `json:"maxWidth"`
		MaxHeight int    `json:"maxHeight"`
	}{"jpeg", 80, maxFramePixels, maxFramePixels})
}

// showFrame acknowledges at once. Chrome drops pictures while it waits for that, and one may be the last.
func (w *Watcher) showFrame(params json.RawMessage) error {
	var event struct {
		Data      string
		SessionID int
		Metadata  struct{ DeviceWidth, DeviceHeight, PageScaleFactor float64 }
	}
	if err := json.Unmarshal(params, &event); err != nil {
		return err
	}
	w.sendToPage("Page.screencastFrameAck", struct {
		SessionID int `json:"sessionId"`
	}{event.SessionID})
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
