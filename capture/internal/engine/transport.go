package engine

import (
	"context"
	"strings"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/cdp/jsonv2"
	"github.com/chromedp/chromedp"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy"
)

// needless returns a result for the commands with which chromedp sets each page up for actions that we
// don't use. They cost Chrome work on every document, and chromedp waits for each in turn.
func needless(command *cdproto.Message) (result string, ok bool) {
	switch command.Method {
	case "Log.enable", "DOM.enable", "CSS.enable", "Target.setDiscoverTargets":
		return "{}", command.SessionID != ""
	case "Runtime.evaluate": // to learn whether the target is a worker
		return `{"result":{"type":"object","className":"Window"}}`, string(command.Params) == `{"expression":"self"}`
	}
	return "", false
}

// A transport carries chromedp's messages on a session's connection. It is its own allocator.
type transport struct {
	conn           *proxy.Conn
	incoming       chan *cdproto.Message
	spawn, contain func(func())
}

func (t *transport) Allocate(ctx context.Context, options ...chromedp.BrowserOption) (*chromedp.Browser, error) {
	return chromedp.NewBrowserTransport(ctx, t, options...)
}

func (*transport) Wait() {}

func (*transport) Attaches() bool { return true }

// receive passes the browser's messages to Read until the connection ends, and returns why it did.
func (t *transport) receive(ctx context.Context) error {
	for {
		messages, err := t.conn.Receive(ctx)
		if err != nil {
			return ended(err)
		}
		for _, data := range messages {
			// Keys that seem to repeat fail only the call whose result they are in.
			message := new(cdproto.Message)
			if err := jsonv2.Unmarshal(data, message, chromedp.DefaultUnmarshalOptions, jsontext.AllowDuplicateNames(true)); err != nil {
				return fault.TooLarge.Errorf("the page sent a value that is nested too deeply to be read; ask for a simpler one")
			}
			select {
			case t.incoming <- message:
			case <-ctx.Done():
				return context.Cause(ctx)
			}
		}
	}
}

func (t *transport) Read(ctx context.Context, message *cdproto.Message) error {
	select {
	case next := <-t.incoming:
		*message = *next
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (t *transport) Write(ctx context.Context, message *cdproto.Message) (err error) {
	t.contain(func() { err = t.write(ctx, message) })
	return err
}

func (t *transport) write(ctx context.Context, message *cdproto.Message) error {
	if result, ok := needless(message); ok {
		// Not from here: chromedp's reader may be waiting for its writer.
		t.spawn(func() {
			select {
			case t.incoming <- &cdproto.Message{ID: message.ID, SessionID: message.SessionID, Result: jsonv2.Value(result)}:
			case <-ctx.Done():
			}
		})
		return nil
	}
	if message.Method == "Network.enable" {
		// Or the renderer keeps a copy of each response, up to 200 MB, that we never ask for.
		message.Params = jsonv2.Value(`{"maxTotalBufferSize":1,"maxResourceBufferSize":1}`)
	}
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
	case "browser_gone":
		return &fault.Death{Ending: err.Error()}
	case "node_lost", "lease_lost":
		return fault.Crashed.Errorf("the browser was lost (%s); try again", reason)
	case "memory_limit":
		return fault.MemoryLimit.Errorf("%v", err)
	case "internal_error":
		return fault.Internal.Errorf("%v", err)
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
