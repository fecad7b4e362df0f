package engine

import (
	"cmp"
	"context"

	"github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/internal/cdpclient"
)

// An attachment is one target session on a Browser's connection.
type attachment struct {
	browser *Browser
	life    context.Context // its cause is why the attachment is of no more use
	end     context.CancelCauseFunc

	// Set by begin.
	parent, id target.SessionID
	hear       func(event any)
}

func (b *Browser) newAttachment() *attachment {
	a := &attachment{browser: b}
	a.life, a.end = context.WithCancelCause(b.life)
	return a
}

// begin has the reader pass the events of a target session, made under parent, to hear.
func (a *attachment) begin(parent, id target.SessionID, hear func(event any)) {
	a.parent, a.id, a.hear = parent, id, hear
	a.browser.mu.Lock()
	defer a.browser.mu.Unlock()
	a.browser.attachments[id] = a
}

// Call sends a command to the target.
func (a *attachment) Call(ctx context.Context, method string, params, result any) error {
	return a.talk(ctx, func(ctx context.Context, on cdpclient.Session) error { return on.Call(ctx, method, params, result) })
}

// callAll sends commands in order, and only then waits for their replies.
func (a *attachment) callAll(ctx context.Context, commands []command) error {
	return a.talk(ctx, func(ctx context.Context, on cdpclient.Session) error {
		outcomes := make(chan error, len(commands))
		for _, c := range commands {
			if err := on.Send(ctx, c.method, c.params, func(reply cdpclient.Message) { outcomes <- reply.Into(nil) }); err != nil {
				return err
			}
		}
		for range commands {
			select {
			case err := <-outcomes:
				if err != nil {
					return err
				}
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	})
}

// talk runs an exchange with the target for as long as both ctx and the attachment last, and explains its failure.
func (a *attachment) talk(ctx context.Context, exchange func(context.Context, cdpclient.Session) error) error {
	if err := cmp.Or(context.Cause(a.life), context.Cause(ctx)); err != nil {
		return err
	}
	// A crashed page answers nothing.
	bound, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(a.life, cancel)()
	return explain(ctx, a.life, exchange(bound, a.browser.client.On(a.id)))
}

// detachAtEnd waits for the attachment's life to end, and lets go of its target.
func (a *attachment) detachAtEnd() {
	<-a.life.Done()
	b := a.browser
	b.mu.Lock()
	delete(b.attachments, a.id)
	b.mu.Unlock()
	b.tell(a.parent, target.CommandDetachFromTarget, target.DetachFromTargetParams{SessionID: a.id})
}
