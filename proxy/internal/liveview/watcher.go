package liveview

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"
)

const maxFramePixels = 1920 // on a side

var errViewerLeft = errors.New("the viewer left")

// A watcher is the CDP side of a view. One goroutine runs it, and it never waits
// for a reply: a stuck page is what people come to see.
type watcher struct {
	view *View
	conn Conn

	lastID  int
	outbox  []command
	replies map[int]func(result json.RawMessage) error // result is nil after an error

	listing     bool
	open        []page
	chosen      string // the page that the viewer picked, if any
	current     string
	attachment  string // the target session on current, once there is one
	attachments int    // asked for so far
	inControl   bool
}

type command struct {
	ID        int    `json:"id"`
	SessionID string `json:"sessionId,omitempty"`
	Method    string `json:"method"`
	Params    any    `json:"params,omitempty"`
}

type sessionParams struct {
	SessionID string `json:"sessionId"`
}

func newWatcher(view *View, conn Conn) *watcher {
	return &watcher{view: view, conn: conn, replies: map[int]func(json.RawMessage) error{}}
}

func (w *watcher) run(ctx context.Context, messages <-chan []byte) error {
	poll := time.NewTicker(pollInterval)
	defer poll.Stop()
	w.list()
	for {
		if err := w.flush(ctx); err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return nil
		case <-poll.C:
			w.list()
		case next, ok := <-w.view.requests:
			if !ok {
				return errViewerLeft
			}
			w.obey(next)
		case message := <-messages:
			if err := w.hear(message); err != nil {
				return fmt.Errorf("read a message of Chrome's: %w", err)
			}
		}
	}
}

func (w *watcher) flush(ctx context.Context) error {
	for _, next := range w.outbox {
		message, err := json.Marshal(next)
		if err != nil {
			return err
		}
		if err := w.conn.Send(ctx, message); err != nil {
			return err
		}
	}
	w.outbox = w.outbox[:0]
	return nil
}

// send queues a command and returns its id.
func (w *watcher) send(sessionID, method string, params any) int {
	w.lastID++
	w.outbox = append(w.outbox, command{w.lastID, sessionID, method, params})
	return w.lastID
}

func (w *watcher) sendToPage(method string, params any) {
	if w.attachment != "" {
		w.send(w.attachment, method, params)
	}
}

func (w *watcher) hear(raw []byte) error {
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
	if message.SessionID != w.attachment {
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
		replace(w.view.dialogs, update{Dialog: opened})
	case "Page.javascriptDialogClosed":
		replace(w.view.dialogs, update{Dialog: &dialog{}})
	}
	return nil
}

func (w *watcher) list() {
	if w.listing {
		return
	}
	w.listing = true
	w.replies[w.send("", "Target.getTargets", json.RawMessage(`{"filter":[{"type":"page"}]}`))] = func(result json.RawMessage) error {
		w.listing = false
		if result == nil {
			return nil
		}
		var list struct{ TargetInfos []page }
		if err := json.Unmarshal(result, &list); err != nil {
			return err
		}
		w.open = []page{}
		for _, p := range list.TargetInfos {
			// A data: URL can be megabytes long.
			w.open = append(w.open, page{p.ID, fmt.Sprintf("%.300s", p.Title), fmt.Sprintf("%.2000s", p.URL)})
		}
		w.choose()
		return nil
	}
}

// choose shows the page that the viewer picked, or else the newest that is not blank.
func (w *watcher) choose() {
	var newest, newestInUse string
	for _, p := range w.open {
		if newest = p.ID; p.URL != "about:blank" {
			newestInUse = p.ID
		}
	}
	if !slices.ContainsFunc(w.open, func(p page) bool { return p.ID == w.chosen }) {
		w.chosen = ""
	}
	if id := cmp.Or(w.chosen, newestInUse, newest); id != w.current {
		w.show(id)
	}
	if w.inControl {
		w.chosen = w.current // a page that opens must not take what is being typed
	}
	replace(w.view.pages, update{Pages: &pageList{w.open, w.current}})
}

func (w *watcher) show(id string) {
	if w.attachment != "" {
		w.send("", "Target.detachFromTarget", sessionParams{w.attachment})
		replace(w.view.dialogs, update{Dialog: &dialog{}})
	}
	w.current, w.attachment = id, ""
	w.attachments++
	if id == "" {
		return
	}
	asked := w.attachments
	params := struct {
		TargetID string `json:"targetId"`
		Flatten  bool   `json:"flatten"`
	}{id, true}
	w.replies[w.send("", "Target.attachToTarget", params)] = func(result json.RawMessage) error {
		if result == nil {
			return nil // the page has closed, as the next list will show
		}
		var attached sessionParams
		if err := json.Unmarshal(result, &attached); err != nil {
			return err
		}
		if asked != w.attachments {
			w.send("", "Target.detachFromTarget", attached)
			return nil
		}
		w.attachment = attached.SessionID
		w.startPictures()
		if w.inControl {
			w.takePage()
		}
		return nil
	}
}

func (w *watcher) startPictures() {
	w.sendToPage("Page.startScreencast", struct {
		Format    string `json:"format"`
		Quality   int    `json:"quality"`
		MaxWidth  int    `json:"maxWidth"`
		MaxHeight int    `json:"maxHeight"`
	}{"jpeg", 80, maxFramePixels, maxFramePixels})
}

// showFrame acknowledges at once. Chrome drops pictures while it waits for that, and one may be the last.
func (w *watcher) showFrame(params json.RawMessage) error {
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
	replace(w.view.frames, update{Frame: &frame{w.current, event.Data, size.DeviceWidth / scale, size.DeviceHeight / scale}})
	return nil
}

func (w *watcher) obey(r request) {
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

func (w *watcher) setControl(on bool) {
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
	w.sendToPage("Page.disable", nil) // this stops the pictures too
	w.startPictures()
	replace(w.view.dialogs, update{Dialog: &dialog{}})
}

// takePage makes the page draw even if it was in the background, and reports its dialogs.
func (w *watcher) takePage() {
	w.sendToPage("Page.bringToFront", nil)
	w.sendToPage("Page.enable", nil)
}
