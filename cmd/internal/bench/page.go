package bench

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	cdppage "github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/cdproto/target"
	"github.com/gorilla/websocket"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/contain"
)

const (
	patience        = time.Minute // for a connection or a reply
	maxMessageBytes = 4 * largeBytes
)

var dialer = websocket.Dialer{HandshakeTimeout: patience, ReadBufferSize: 64 << 10, WriteBufferPool: &sync.Pool{}}
var errNoReply = fmt.Errorf("no reply came within %s", patience)

// A page is a connection with one page open. It has one command in flight.
type page struct {
	socket  *websocket.Conn
	wire    stopwatch
	end     context.CancelCauseFunc
	running sync.WaitGroup
	events  atomic.Int64 // calls of the binding so far

	session cdpclient.Session // the browser's, until there is a page
	took    time.Duration     // the last command's round trip
}

// A stopwatch times messages at the socket. The client's own work would bring all figures
// closer together: decoding a large reply takes as long as its transfer.
type stopwatch struct {
	cdpclient.Transport
	sent      atomic.Pointer[time.Time]
	roundTrip time.Duration // from the last command to the last message; the reader's own
}

func (s *stopwatch) Send(ctx context.Context, command []byte) error {
	s.sent.Store(new(time.Now()))
	return s.Transport.Send(ctx, command)
}

func (s *stopwatch) Receive(ctx context.Context) ([][]byte, error) {
	messages, err := s.Transport.Receive(ctx)
	if sent := s.sent.Load(); sent != nil {
		s.roundTrip = time.Since(*sent)
	}
	return messages, err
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
	p := &page{socket: socket}
	p.wire.Transport = cdpclient.Websocket(socket)
	ctx, p.end = context.WithCancelCause(ctx)
	client := cdpclient.New(ctx, &p.wire)
	p.running.Go(func() { p.end(client.Run(contain.Guard{Log: slog.Default()}.Do, p.hear)) })
	if err := p.create(ctx, client, e.bare); err != nil {
		p.close()
		return nil, err
	}
	return p, nil
}

func (p *page) hear(event cdpclient.Message) error {
	if event.Method == runtime.BindingCalled.Method {
		p.events.Add(1)
	}
	return nil
}

func (p *page) create(ctx context.Context, client *cdpclient.Client, ownContext bool) (err error) {
	p.session = client.On("")
	var own target.CreateBrowserContextResult
	if ownContext {
		if own, err = cdpclient.Call(ctx, p, target.CreateBrowserContext, target.CreateBrowserContextParams{DisposeOnDetach: new(true)}); err != nil {
			return err
		}
	}
	made, err := cdpclient.Call(ctx, p, target.CreateTarget, target.CreateTargetParams{URL: "about:blank", BrowserContextID: own.BrowserContextID})
	if err != nil {
		return err
	}
	attached, err := cdpclient.Call(ctx, p, target.AttachToTarget, target.AttachToTargetParams{TargetID: made.TargetID, Flatten: new(true)})
	if err != nil {
		return err
	}
	p.session = client.On(attached.SessionID)
	_, err = p.evaluate(ctx, `""`, nil)
	return err
}

// load navigates, waits for the load event and reads the title.
func (p *page) load(ctx context.Context, url string) error {
	navigation, err := cdpclient.Call(ctx, p, cdppage.Navigate, cdppage.NavigateParams{URL: url})
	if err != nil {
		return err
	}
	if navigation.ErrorText != "" {
		return fmt.Errorf("the page did not load (%s); set --page to one that this browser can reach", navigation.ErrorText)
	}
	title, err := p.evaluate(ctx, `new Promise(loaded =>
		document.readyState === "complete" ? loaded() : addEventListener("load", loaded)).then(() => document.title)`, new(true))
	if err == nil && title == "" {
		return errors.New("the page has no title; set --page to one that has")
	}
	return err
}

// evaluate runs an expression whose value is a string or undefined.
func (p *page) evaluate(ctx context.Context, expression string, await *bool) (value string, err error) {
	got, err := cdpclient.Call(ctx, p, runtime.Evaluate, runtime.EvaluateParams{Expression: expression, AwaitPromise: await})
	if got.ExceptionDetails != nil {
		err = fmt.Errorf("%s: %s", runtime.CommandEvaluate, got.ExceptionDetails.Text)
	} else if got.Result != nil && got.Result.Value != nil {
		err = cdpclient.Unmarshal(got.Result.Value, &value)
	}
	return value, err
}

// Call sends a command, waits for its reply and sets took.
func (p *page) Call(ctx context.Context, method string, params, result any) error {
	ctx, cancel := context.WithTimeoutCause(ctx, patience, errNoReply)
	defer cancel()
	err := p.session.Await(ctx, method, params, func(reply cdpclient.Message) error {
		p.took = p.wire.roundTrip
		return reply.Into(result)
	})
	if err != nil {
		p.close() // which waits for the reader to be done with result
		return fmt.Errorf("%s: %w", method, err)
	}
	return nil
}

// close leaves the page and its context for the server to dispose of. A second call is harmless.
func (p *page) close() {
	_ = p.socket.WriteControl(websocket.CloseMessage, websocket.FormatCloseMessage(websocket.CloseNormalClosure, ""), time.Now().Add(time.Second))
	p.end(nil)
	p.running.Wait()
	_ = p.socket.Close()
}
