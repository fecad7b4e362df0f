package engine

import (
	"context"
	"strings"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/cdp/jsonv2"
	"github.com/chromedp/chromedp"

	"github.com/browserpool/browserpool/capture/internal/fault"
	"github.com/browserpool/browserpool/proxy"
)

// A transport carries chromedp's messages on a session's connection. It is its own allocator.
type transport struct {
	conn *proxy.Conn
	lost context.CancelCauseFunc

	unread [][]byte // the reader's
}

func (t *transport) Allocate(ctx context.Context, options ...chromedp.BrowserOption) (*chromedp.Browser, error) {
	return chromedp.NewBrowserTransport(ctx, t, options...)
}

func (*transport) Wait() {}

func (*transport) Attaches() bool { return true }

func (t *transport) Read(ctx context.Context, message *cdproto.Message) (err error) {
	for len(t.unread) == 0 {
		if t.unread, err = t.conn.Receive(ctx); err != nil {
			t.lost(ended(err))
			return err
		}
	}
	next := t.unread[0]
	t.unread = t.unread[1:]
	return jsonv2.Unmarshal(next, message, chromedp.DefaultUnmarshalOptions)
}

func (t *transport) Write(ctx context.Context, message *cdproto.Message) error {
	command, err := jsonv2.Marshal(message, chromedp.DefaultMarshalOptions)
	if err != nil {
		return err
	}
	return t.conn.Send(ctx, command)
}

func (t *transport) Close() error {
	t.conn.Close()
	return nil
}

// ended gives a code to the end of a connection, whose text is "reason: sentence".
func ended(err error) error {
	switch reason, _, _ := strings.Cut(err.Error(), ": "); reason {
	case "browser_gone", "node_lost", "lease_lost":
		return fault.Crashed.Errorf("the browser was lost (%s); try again, with mode=dedicated if the page crashes Chrome", reason)
	case "session_timeout", "idle_timeout":
		return fault.Timeout.Errorf("%v", err)
	case "message_too_large", "slow_client":
		return fault.TooLarge.Errorf("the page sent more than its session can carry (%s); ask for less of it", reason)
	case "shutdown":
		return fault.Draining.Errorf("the node is shutting down; send the request again to reach another")
	default:
		return fault.SessionEnded.Errorf("%v", err)
	}
}
