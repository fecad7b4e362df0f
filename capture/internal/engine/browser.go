package engine

import (
	"cmp"
	"context"
	"sync"

	"github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy"
)

// A Browser is one connection to a session's private browser.
type Browser struct {
	session *proxy.Session
	conn    *proxy.Conn
	client  *cdpclient.Client
	life    context.Context // its cause is why the connection ended
	end     context.CancelCauseFunc
	minder  *minder // nil if this Chrome needs none

	mu          sync.Mutex
	attachments map[target.SessionID]*attachment
	listeners   []func(event any)
	work        sync.WaitGroup // the reader, and what the pages do in answer to events
}

// Connect opens a connection to a session. ctx bounds only that; the caller must Close it.
func Connect(ctx context.Context, session *proxy.Session) (*Browser, error) {
	conn, err := session.Connect(ctx)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	b := &Browser{session: session, conn: conn, attachments: map[target.SessionID]*attachment{}}
	b.life, b.end = context.WithCancelCause(context.Background())
	b.client = cdpclient.New(b.life, conn)
	b.spawn(func() { b.end(ended(b.client.Run(session.Contain, b.route))) })
	if err := b.mind(ctx); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Call sends a command to the browser itself.
func (b *Browser) Call(ctx context.Context, method string, params, result any) error {
	return explain(ctx, b.life, b.client.On("").Call(ctx, method, params, result))
}

// tell sends a command and waits for no reply. It fails only if its target or the connection has gone, which others report.
func (b *Browser) tell(on target.SessionID, method string, params any) {
	_ = b.client.On(on).Send(b.life, method, params, nil)
}

// Listen passes the browser's own further events to fn, in order. fn must not block or send a command.
func (b *Browser) Listen(fn func(event any)) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.listeners = append(b.listeners, fn)
}

// route passes an event to whoever listens on its target session. One that cdproto doesn't know goes to nobody.
func (b *Browser) route(message cdpclient.Message) error {
	event := message.Event()
	if event == nil {
		return nil
	}
	if detached, ok := event.(*target.EventDetachedFromTarget); ok {
		b.mu.Lock()
		if a := b.attachments[detached.SessionID]; a != nil {
			a.end(errPageClosed)
		}
		b.mu.Unlock()
	}
	for _, listen := range b.listenersOn(message.SessionID) {
		listen(event)
	}
	return nil
}

func (b *Browser) listenersOn(id target.SessionID) []func(event any) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if id == "" {
		return b.listeners
	}
	if a := b.attachments[id]; a != nil && a.life.Err() == nil {
		return []func(any){a.hear}
	}
	return nil
}

// Contain runs work that is not on a caller's goroutine. If that panics, the session ends, and every call says why.
func (b *Browser) Contain(work func()) {
	if err := b.session.Contain(work); err != nil {
		b.end(err)
	}
}

func (b *Browser) spawn(work func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.life.Err() == nil {
		b.work.Go(func() { b.Contain(work) })
	}
}

// Done is closed when the connection has ended.
func (b *Browser) Done() <-chan struct{} { return b.life.Done() }

// Close ends the connection. Its pages stay open for as long as the session does.
func (b *Browser) Close() {
	b.mu.Lock()
	b.end(fault.SessionEnded.Errorf("the connection to the browser was closed"))
	b.mu.Unlock()
	b.conn.Close()
	b.work.Wait()
}
