package engine

import (
	"cmp"
	"context"
	"errors"
	"sync"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/cdp/jsonv2"
	"github.com/chromedp/chromedp"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy"
)

// A Browser is one connection to a session's private browser. It is a cdp.Session.
type Browser struct {
	session *proxy.Session
	conn    *proxy.Conn
	life    context.Context // its cause is why the connection ended
	end     context.CancelCauseFunc
	root    context.Context // chromedp's, with no page
	stop    context.CancelFunc
	driver  *chromedp.Browser
	minder  *minder // nil if this Chrome needs none

	mu   sync.Mutex
	work sync.WaitGroup // what the pages do in answer to events
}

// Connect opens a connection to a session. ctx bounds only that; the caller must Close it.
func Connect(ctx context.Context, session *proxy.Session) (*Browser, error) {
	conn, err := session.Connect(ctx)
	if err != nil {
		return nil, cmp.Or(context.Cause(ctx), err)
	}
	b := &Browser{session: session, conn: conn}
	b.life, b.end = context.WithCancelCause(context.Background())
	carrier := &transport{conn: conn, incoming: make(chan *cdproto.Message), spawn: b.spawn, contain: b.Contain}
	b.spawn(func() { b.end(carrier.receive(b.life)) })
	allocator, _ := chromedp.NewAllocatorContext(b.life, carrier)
	// chromedp's complaints are of events that it doesn't know, and may quote a page.
	b.root, b.stop = chromedp.NewContext(allocator, chromedp.WithLogf(func(string, ...any) {}))
	// This makes chromedp take the connection, and opens no page.
	if err := chromedp.ListenBrowser(b.root, func(any) {}); err != nil {
		b.Close()
		return nil, err
	}
	b.driver = chromedp.FromContext(b.root).Browser
	if err := b.mind(ctx); err != nil {
		b.Close()
		return nil, err
	}
	return b, nil
}

// Call sends a command to the browser itself.
func (b *Browser) Call(ctx context.Context, method string, params, result any) error {
	return explain(ctx, b.life, b.driver.Call(ctx, method, params, result))
}

// Subscribe buffers the browser's events of one method.
func (b *Browser) Subscribe(method string) (<-chan jsonv2.Value, func()) {
	return b.driver.Subscribe(method)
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

// Close ends the connection. Its pages stay open for as long as the session does.
func (b *Browser) Close() {
	b.mu.Lock()
	b.end(fault.SessionEnded.Errorf("the connection to the browser was closed"))
	b.mu.Unlock()
	b.conn.Close()
	if b.minder != nil {
		b.minder.conn.Close()
	}
	b.stop()
	b.work.Wait()
}

// explain gives a code to the failure of a call, made under ctx, to something that lasts for life.
func explain(ctx, life context.Context, err error) error {
	refusal, refused := errors.AsType[*cdproto.Error](err)
	switch {
	case err == nil:
		return nil
	case life.Err() != nil:
		return context.Cause(life)
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, chromedp.ErrTargetDetached):
		return errPageClosed
	case errors.Is(err, jsontext.ErrDuplicateName):
		return ErrAmbiguousKeys
	case !refused:
		return err
	case refusal.Message == "Target crashed":
		return errPageCrashed
	case saysNavigated(refusal.Message):
		return errNavigated
	default:
		return fault.PageError.Errorf("Chrome refused a command: %.300s", refusal.Message)
	}
}
