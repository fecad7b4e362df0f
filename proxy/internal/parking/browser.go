package parking

import (
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/chromedp/cdproto/target"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

var errScript = errors.New("a script of ours failed in it")

// A browser is a connection of ours to a session's. It answers for stubs, and dismisses the dialogs that it is told of.
type browser struct {
	client  *cdpclient.Client
	conn    *cdp.Conn
	guard   contain.Guard
	stop    context.CancelFunc
	running sync.WaitGroup
}

// connect takes a method of h's [cdp.Session]. The caller must close the result.
func connect(ctx context.Context, h *session.Hosted, dial func(context.Context) (*cdp.Conn, error)) (*browser, error) {
	conn, err := dial(ctx)
	if err != nil {
		return nil, err
	}
	life, end := context.WithCancelCause(context.Background())
	b := &browser{client: cdpclient.New(life, conn), conn: conn, guard: h.Guard(), stop: func() { end(nil) }}
	b.running.Go(func() {
		end(b.client.Run(b.guard.Do, func(event cdpclient.Message) error { return b.hear(life, event) }))
	})
	return b, nil
}

func (b *browser) hear(ctx context.Context, event cdpclient.Message) error {
	p := page{b.client.On(event.SessionID)}
	switch event.Method {
	case "Fetch.requestPaused":
		var paused struct {
			ID      string `json:"requestId"`
			Request struct {
				URL string `json:"url"`
			} `json:"request"`
		}
		if event.ParamsInto(&paused) != nil {
			return cdpclient.ErrUnreadable
		}
		b.running.Go(b.guard.Func(func() { p.answer(ctx, paused.ID, paused.Request.URL) }))
	case "Page.javascriptDialogOpening":
		b.running.Go(b.guard.Func(func() { _ = p.Call(ctx, "Page.handleJavaScriptDialog", jsontext.Value(`{"accept":false}`), nil) }))
	}
	return nil
}

func (b *browser) close() {
	b.stop()
	b.running.Wait()
	b.conn.Close()
}

func (b *browser) newPage(ctx context.Context) (target.ID, error) {
	var created target.CreateTargetResult
	err := b.client.On("").Call(ctx, target.CommandCreateTarget, target.CreateTargetParams{URL: "about:blank"}, &created)
	return created.TargetID, err
}

func (b *browser) attach(ctx context.Context, id target.ID) (page, error) {
	var attached target.AttachToTargetResult
	err := b.client.On("").Call(ctx, target.CommandAttachToTarget, target.AttachToTargetParams{TargetID: id, Flatten: new(true)}, &attached)
	return page{b.client.On(attached.SessionID)}, err
}

// each calls do for 0 to count-1 side by side, so that a tab which is stuck holds up no other.
func (b *browser) each(count int, do func(i int)) {
	var all sync.WaitGroup
	for i := range count {
		all.Go(b.guard.Func(func() { do(i) }))
	}
	all.Wait()
}

// A page is an attachment to a page or a frame.
type page struct{ cdpclient.Session }

// navigate returns once the page has the new document.
func (p page) navigate(ctx context.Context, url string) error {
	var result struct {
		Error string `json:"errorText"`
	}
	err := p.Call(ctx, "Page.navigate", struct {
		URL string `json:"url"`
	}{url}, &result)
	// A page with an error status and no body has been loaded, as far as the site goes.
	if err == nil && result.Error != "" && result.Error != "net::ERR_HTTP_RESPONSE_CODE_FAILURE" {
		return errors.New(result.Error)
	}
	return err
}

// evaluate awaits an expression, and decodes its value unless into is nil.
func (p page) evaluate(ctx context.Context, expression string, into any) error {
	var outcome struct {
		Result struct {
			Value jsontext.Value `json:"value"`
		} `json:"result"`
		Exception jsontext.Value `json:"exceptionDetails"`
	}
	err := p.Call(ctx, "Runtime.evaluate", struct {
		Expression string `json:"expression"`
		Await      bool   `json:"awaitPromise"`
		ByValue    bool   `json:"returnByValue"`
	}{expression, true, true}, &outcome)
	if err == nil && (outcome.Exception != nil || into != nil && cdpclient.Unmarshal(outcome.Result.Value, into) != nil) {
		return errScript
	}
	return err
}

// tell writes a notice of ours in a page that has no content.
func (p page) tell(ctx context.Context, title, text string) error {
	return p.evaluate(ctx, fmt.Sprintf("document.title = %s; document.body.textContent = %s", literal(title), literal(text)), nil)
}

func literal(text string) []byte {
	quoted, _ := cdpclient.Marshal(text) // a string always encodes
	return quoted
}

// cause words an error for a gap.
func cause(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "no answer in time"
	}
	return fmt.Sprintf("%.100s", err)
}
