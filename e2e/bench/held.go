package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/gorilla/websocket"
)

// A held session stays open, with one loaded page, while its server's cost is read.
type held struct {
	socket *websocket.Conn
	page   string // the target session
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
	ErrorText        string `json:"errorText,omitempty"`
}

type crowd []*held

// grow adds sessions, one at a time, until there are size of them.
func (c *crowd) grow(ctx context.Context, s side, size int, url string) error {
	for len(*c) < size {
		socket, response, err := websocket.DefaultDialer.DialContext(ctx, s.url, nil)
		if err != nil {
			return fmt.Errorf("connect session %d: %w", len(*c)+1, err)
		}
		_ = response.Body.Close()
		h := &held{socket: socket}
		*c = append(*c, h)
		var own fields
		if s.shared() {
			if own, err = h.call("", "Target.createBrowserContext", fields{DisposeOnDetach: true}); err != nil {
				return err
			}
		}
		if _, h.page, err = h.openPage(own.BrowserContextID, url); err != nil {
			return err
		}
	}
	return nil
}

func (c *crowd) leave() {
	for _, h := range *c {
		_ = h.socket.Close()
	}
}

func (h *held) openPage(browserContext, url string) (target, session string, err error) {
	made, err := h.call("", "Target.createTarget", fields{URL: "about:blank", BrowserContextID: browserContext})
	if err != nil {
		return "", "", err
	}
	attached, err := h.call("", "Target.attachToTarget", fields{TargetID: made.TargetID, Flatten: true})
	if err == nil {
		_, err = h.call(attached.SessionID, "Page.navigate", fields{URL: url})
	}
	if err == nil {
		_, err = h.call(attached.SessionID, "Runtime.evaluate", fields{Expression: "document.title"})
	}
	return made.TargetID, attached.SessionID, err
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
		failure := message.Error.Message + message.Result.ErrorText
		if failure == "" {
			return message.Result, nil
		}
		err = errors.New(failure)
	}
	return fields{}, fmt.Errorf("%s: %w", method, err)
}
