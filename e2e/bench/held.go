package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/gorilla/websocket"
)

// A held session stays open, with one loaded page, while its server's cost is read.
type held struct {
	socket *websocket.Conn
	target string
	page   string // its target session
	lastID int
}

// fields are those of all the commands that are sent, and of their results.
type fields struct {
	URL              string `json:"url,omitempty"`
	BrowserContextID string `json:"browserContextId,omitempty"`
	DisposeOnDetach  bool   `json:"disposeOnDetach,omitempty"`
	TargetID         string `json:"targetId,omitempty"`
	SessionID        string `json:"sessionId,omitempty"`
	Flatten          bool   `json:"flatten,omitempty"`
	Expression       string `json:"expression,omitempty"`
	AwaitPromise     bool   `json:"awaitPromise,omitempty"`
	ErrorText        string `json:"errorText,omitempty"`
	FrameID          string `json:"frameId,omitempty"`
	HTML             string `json:"html,omitempty"`
	Data             []byte `json:"data,omitempty"`

	PaperWidth  float64 `json:"paperWidth,omitempty"`
	PaperHeight float64 `json:"paperHeight,omitempty"`
	Tagged      bool    `json:"generateTaggedPDF,omitempty"`

	ExceptionDetails struct{ Text string } `json:"exceptionDetails,omitzero"`
}

// A page has loaded once it has an element that matches the selector started.
type page struct{ url, started string }

const untilStarted = `new Promise(started => {
	const look = () => document.querySelector(%q) && started(watcher.disconnect()), watcher = new MutationObserver(look);
	watcher.observe(document, {childList: true, subtree: true});
	look();
})`

// visit is a raw session that loads the page and leaves.
func (p page) visit(ctx context.Context, s side, ready func()) error {
	return withPage(ctx, s, func(h *held) error {
		ready()
		return h.load(h.page, p)
	})
}

// withPage does work in a raw session whose page has answered a command, and leaves.
func withPage(ctx context.Context, s side, work func(*held) error) error {
	var one crowd
	defer one.leave()
	h, err := one.join(ctx, s)
	if err == nil {
		_, err = h.call(h.page, "Runtime.evaluate", fields{Expression: "1"})
	}
	if err != nil {
		return err
	}
	return work(h)
}

type crowd []*held

// grow adds sessions, one at a time, until there are size of them.
func (c *crowd) grow(ctx context.Context, s side, size int, p page) error {
	for len(*c) < size {
		h, err := c.join(ctx, s)
		if err == nil {
			err = h.load(h.page, p)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// burst adds count sessions at once.
func (c *crowd) burst(ctx context.Context, s side, count int, p page) error {
	each := make([]crowd, count)
	err := together(count, func(i int) error { return each[i].grow(ctx, s, 1, p) })
	*c = append(*c, slices.Concat(each...)...)
	return err
}

// join adds a session with a blank page.
func (c *crowd) join(ctx context.Context, s side) (*held, error) {
	socket, response, err := websocket.DefaultDialer.DialContext(ctx, s.url, nil)
	if err != nil && response != nil {
		err = fmt.Errorf("the server answered %s", response.Status)
	}
	if err != nil {
		return nil, fmt.Errorf("connect session %d: %w", len(*c)+1, err)
	}
	_ = response.Body.Close()
	h := &held{socket: socket}
	*c = append(*c, h)
	var own fields
	if s.shared() {
		if own, err = h.call("", "Target.createBrowserContext", fields{DisposeOnDetach: true}); err != nil {
			return nil, err
		}
	}
	h.target, h.page, err = h.openPage(own.BrowserContextID)
	return h, err
}

func (c *crowd) leave() {
	for _, h := range *c {
		_ = h.socket.Close()
	}
}

func (h *held) openPage(browserContext string) (target, session string, err error) {
	made, err := h.call("", "Target.createTarget", fields{URL: "about:blank", BrowserContextID: browserContext})
	if err != nil {
		return "", "", err
	}
	attached, err := h.call("", "Target.attachToTarget", fields{TargetID: made.TargetID, Flatten: true})
	return made.TargetID, attached.SessionID, err
}

func (h *held) load(session string, p page) error {
	if _, err := h.call(session, "Page.navigate", fields{URL: p.url}); err != nil {
		return err
	}
	if _, err := h.call(session, "Runtime.evaluate", fields{Expression: fmt.Sprintf(untilStarted, p.started), AwaitPromise: true}); err != nil {
		return fmt.Errorf("wait for %s: %w", p.started, err)
	}
	return nil
}

func (h *held) call(session, method string, params fields) (fields, error) {
	h.lastID++
	err := errors.Join(h.socket.SetReadDeadline(time.Now().Add(patience)), h.socket.WriteJSON(struct {
		ID        int    `json:"id"`
		Method    string `json:"method"`
		Params    fields `json:"params"`
		SessionID string `json:"sessionId,omitempty"`
	}{h.lastID, method, params, session}))
	for err == nil {
		var message struct {
			ID     int
			Result fields
			Error  struct{ Message string }
		}
		if err = h.socket.ReadJSON(&message); err != nil || message.ID != h.lastID {
			continue
		}
		failure := message.Error.Message + message.Result.ErrorText + message.Result.ExceptionDetails.Text
		if failure == "" {
			return message.Result, nil
		}
		err = errors.New(failure)
	}
	return fields{}, fmt.Errorf("%s: %w", method, err)
}
