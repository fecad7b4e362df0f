package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/gorilla/websocket"
)

const (
	patience        = time.Minute // for a connection or a reply
	maxMessageBytes = 4 * largeBytes
)

var dialer = websocket.Dialer{HandshakeTimeout: patience, ReadBufferSize: 64 << 10, WriteBufferPool: &sync.Pool{}}

// A page is a connection with one page open. It has one command in flight and
// no goroutine of its own, so that the client adds little to any figure.
type page struct {
	socket  *websocket.Conn
	unwatch func() bool
	session string
	lastID  int
	message bytes.Buffer // the last one read
	events  int          // calls of the binding so far
}

// params and result hold the fields of all the commands that are sent.
type params struct {
	URL              string `json:"url,omitempty"`
	BrowserContextID string `json:"browserContextId,omitempty"`
	DisposeOnDetach  bool   `json:"disposeOnDetach,omitempty"`
	TargetID         string `json:"targetId,omitempty"`
	Flatten          bool   `json:"flatten,omitempty"`
	Name             string `json:"name,omitempty"`
	Expression       string `json:"expression,omitempty"`
	AwaitPromise     bool   `json:"awaitPromise,omitempty"`
}

type result struct {
	BrowserContextID, TargetID, SessionID, ErrorText string

	Result           struct{ Value string }
	ExceptionDetails *struct{ Text string }
}

// open connects, and returns when a new page has answered a command.
func open(ctx context.Context, e Endpoint) (*page, error) {
	socket, response, err := dialer.DialContext(ctx, e.url.String(), nil)
	if response != nil {
		defer response.Body.Close()
	}
	if err != nil && response != nil {
		return nil, fmt.Errorf("the server answered %s in place of a websocket; check the URL, its token and the server's limits", response.Status)
	}
	if err != nil {
		return nil, fmt.Errorf("connect: %w", withoutURL(err))
	}
	socket.SetReadLimit(maxMessageBytes)
	p := &page{socket: socket, unwatch: context.AfterFunc(ctx, func() { _ = socket.Close() })}
	if err := p.create(e.bare); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *page) create(ownContext bool) (err error) {
	var made result
	if ownContext {
		if made, err = p.call("Target.createBrowserContext", params{DisposeOnDetach: true}); err != nil {
			return err
		}
	}
	if made, err = p.call("Target.createTarget", params{URL: "about:blank", BrowserContextID: made.BrowserContextID}); err != nil {
		return err
	}
	if made, err = p.call("Target.attachToTarget", params{TargetID: made.TargetID, Flatten: true}); err != nil {
		return err
	}
	p.session = made.SessionID
	_, err = p.evaluate(`""`)
	return err
}

// load navigates, waits for the load event and reads the title.
func (p *page) load(url string) error {
	navigation, err := p.call("Page.navigate", params{URL: url})
	if err != nil {
		return err
	}
	if navigation.ErrorText != "" {
		return fmt.Errorf("the page did not load (%s); set --page to one that this browser can reach", navigation.ErrorText)
	}
	title, err := p.call("Runtime.evaluate", params{AwaitPromise: true, Expression: `new Promise(loaded =>
		document.readyState === "complete" ? loaded() : addEventListener("load", loaded)).then(() => document.title)`})
	if err == nil && title.Result.Value == "" {
		return errors.New("the page has no title; set --page to one that has")
	}
	return err
}

// evaluate runs an expression whose value is a string or undefined.
func (p *page) evaluate(expression string) (result, error) {
	return p.call("Runtime.evaluate", params{Expression: expression})
}

// call sends a command and waits for its reply. A message of largeBytes or more
// is taken for the reply undecoded, since decoding would take as long as the transfer.
func (p *page) call(method string, arguments params) (result, error) {
	p.lastID++
	deadline := time.Now().Add(patience)
	err := errors.Join(p.socket.SetReadDeadline(deadline), p.socket.SetWriteDeadline(deadline), p.socket.WriteJSON(struct {
		ID        int    `json:"id"`
		Method    string `json:"method"`
		Params    params `json:"params"`
		SessionID string `json:"sessionId,omitempty"`
	}{p.lastID, method, arguments, p.session}))
	for err == nil {
		if err = p.read(); err != nil {
			break
		}
		if p.message.Len() >= largeBytes {
			return result{}, nil
		}
		var message struct {
			ID     int
			Method string
			Result result
			Error  *struct{ Message string }
		}
		switch err = json.Unmarshal(p.message.Bytes(), &message); {
		case err != nil:
		case message.Method == "Runtime.bindingCalled":
			p.events++
		case message.ID != p.lastID:
		case message.Error != nil:
			err = errors.New(message.Error.Message)
		case message.Result.ExceptionDetails != nil:
			err = errors.New(message.Result.ExceptionDetails.Text)
		default:
			return message.Result, nil
		}
	}
	return result{}, fmt.Errorf("%s: %w", method, err)
}

func (p *page) read() error {
	_, reader, err := p.socket.NextReader()
	if err != nil {
		return err
	}
	p.message.Reset()
	_, err = p.message.ReadFrom(reader)
	return err
}

// close leaves the page and its context for the server to dispose of.
func (p *page) close() {
	p.unwatch()
	_ = p.socket.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""), time.Now().Add(time.Second))
	_ = p.socket.Close()
}
