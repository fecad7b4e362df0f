package cdp

import (
	"context"
	"fmt"

	proto "github.com/chromedp/cdproto/target"
	"github.com/go-json-experiment/json"
)

// ConnectPage opens a page on url, or a blank one, and returns a connection that
// behaves like that page's own websocket. It ends with ErrPageClosed when the page goes.
func (s *Session) ConnectPage(ctx context.Context, url string) (*Conn, error) {
	c, err := s.Connect(ctx)
	if err != nil {
		return nil, err
	}
	if err := c.enterPage(ctx, url); err != nil {
		c.Close()
		return nil, fmt.Errorf("open a page: %w", err)
	}
	return c, nil
}

// enterPage acts as the connection's first client, so that the page passes the
// same policy and takes the same token as any other.
func (c *Conn) enterPage(ctx context.Context, url string) error {
	page, err := exchange[proto.CreateTargetResult](ctx, c, proto.CommandCreateTarget, proto.CreateTargetParams{URL: url})
	if err != nil {
		return err
	}
	return c.enterTarget(ctx, page.TargetID)
}

// enterTarget makes an attachment to a target the connection's root.
func (c *Conn) enterTarget(ctx context.Context, id proto.ID) error {
	attachment, err := exchange[proto.AttachToTargetResult](ctx, c, proto.CommandAttachToTarget,
		proto.AttachToTargetParams{TargetID: id, Flatten: new(true)})
	if err != nil {
		return err
	}
	c.mux.mu.Lock()
	defer c.mux.mu.Unlock()
	root := c.targetSessions[string(attachment.SessionID)]
	if root == nil {
		return ErrPageClosed
	}
	delete(c.targetSessions, root.alias)
	root.alias, c.root = "", root
	c.backlog, c.backlogBytes = nil, 0
	return nil
}

// exchange sends one command on c and returns its result. Events are dropped.
func exchange[R any](ctx context.Context, c *Conn, method string, params any) (R, error) {
	var none R
	err := c.Send(ctx, encode(struct {
		ID     int    `json:"id"`
		Method string `json:"method"`
		Params any    `json:"params"`
	}{1, method, params}))
	for err == nil {
		var messages [][]byte
		messages, err = c.Receive(ctx)
		for _, message := range messages {
			var r reply
			if json.Unmarshal(message, &r, tolerant) == nil && (r.Result != nil || r.Error != nil) {
				return result[R](r)
			}
		}
	}
	return none, err
}
