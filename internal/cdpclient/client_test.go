package cdpclient

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"math"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/chromedp/cdproto"
	"github.com/chromedp/cdproto/network"
	"github.com/chromedp/cdproto/runtime"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/contain"
)

var guard = contain.Guard{Log: slog.New(slog.DiscardHandler)}.Do

// A chrome is a transport that a test plays, with its client.
type chrome struct {
	*Client
	t        *testing.T
	end      context.CancelCauseFunc
	commands chan string
	messages chan string  // closing it ends the connection with io.EOF
	send     func() error // takes the place of sending, if set
	hear     func(Message) error
}

func inBubble(t *testing.T, test func(*testing.T, *chrome)) {
	synctest.Test(t, func(t *testing.T) {
		life, end := context.WithCancelCause(t.Context())
		c := &chrome{t: t, end: end, commands: make(chan string), messages: make(chan string), hear: func(Message) error { return nil }}
		c.Client = New(life, c)
		go func() { end(c.Run(guard, func(m Message) error { return c.hear(m) })) }()
		test(t, c)
	})
}

func (c *chrome) Send(ctx context.Context, command []byte) error {
	if c.send != nil {
		return c.send()
	}
	select {
	case c.commands <- string(command):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (c *chrome) Receive(ctx context.Context) ([][]byte, error) {
	select {
	case message, ok := <-c.messages:
		if !ok {
			return nil, io.EOF
		}
		return [][]byte{[]byte(message)}, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// call begins a call, and returns when it can get no further.
func (c *chrome) call(ctx context.Context, result any) <-chan error {
	done := make(chan error, 1)
	go func() { done <- c.On("").Call(ctx, "A.b", nil, result) }()
	synctest.Wait()
	return done
}

func (c *chrome) expect(command string) {
	c.t.Helper()
	if got := <-c.commands; got != command {
		c.t.Errorf("sent %s, want %s", got, command)
	}
}

func expectError(t *testing.T, got, want error) {
	t.Helper()
	if !errors.Is(got, want) {
		t.Errorf("got %v, want %v", got, want)
	}
}

func TestRepliesFindTheirCallsInAnyOrder(t *testing.T) {
	inBubble(t, func(t *testing.T, c *chrome) {
		first := c.call(t.Context(), nil)
		c.expect(`{"id":1,"method":"A.b"}`)
		go func() {
			c.expect(`{"id":2,"method":"Runtime.evaluate","params":{"expression":"` + "\ufffd" + `"},"sessionId":"S"}`)
			c.messages <- `{"id":7,"result":{}}`
			c.messages <- `{"id":2,"result":{"result":{"type":"novel","description":"\ud800"}},"sessionId":"S"}`
		}()
		got, err := Call(t.Context(), c.On("S"), runtime.Evaluate, runtime.EvaluateParams{Expression: "\xff"})
		if err != nil || got.Result.Type != "novel" || got.Result.Description != "\ufffd" {
			t.Errorf("got %+v, %v", got.Result, err)
		}
		c.messages <- `{"id":1,"error":{"code":-32000,"message":"no"}}`
		if refusal, ok := errors.AsType[*cdproto.Error](<-first); !ok || *refusal != (cdproto.Error{Code: -32000, Message: "no"}) {
			t.Errorf("got %v", refusal)
		}
	})
}

func TestAnEventIsHeardBeforeALaterReplyIsReturned(t *testing.T) {
	inBubble(t, func(t *testing.T, c *chrome) {
		heard := false
		c.hear = func(Message) error { time.Sleep(time.Second); heard = true; return nil }
		done := c.call(t.Context(), nil)
		c.messages <- `{"method":"A.c","params":{}}`
		c.messages <- `{"id":1,"result":{}}`
		if err := <-done; err != nil || !heard {
			t.Errorf("got %v, and the event was heard: %t", err, heard)
		}
	})
}

func TestACallThatGivesUpLeavesNothingAndSpoilsNothing(t *testing.T) {
	inBubble(t, func(t *testing.T, c *chrome) {
		late := errors.New("late")
		ctx, cancel := context.WithTimeoutCause(t.Context(), time.Second, late)
		defer cancel()
		beingWritten, behindIt := c.call(ctx, nil), c.call(ctx, nil)
		expectError(t, <-beingWritten, late)
		expectError(t, <-behindIt, late)
		if len(c.waiting) > 0 {
			t.Errorf("%d replies are still waited for", len(c.waiting))
		}
		c.expect(`{"id":1,"method":"A.b"}`)
		expectError(t, <-c.call(ctx, nil), late)
		next := c.call(t.Context(), nil)
		c.expect(`{"id":3,"method":"A.b"}`)
		c.messages <- `{"id":1,"error":{}}`
		c.messages <- `{"id":3,"result":{}}`
		expectError(t, <-next, nil)
	})
}

func TestEveryEndFailsCallsWithItsReason(t *testing.T) {
	reason := errors.New("reason")
	const event = `{"method":"A.c","params":{}}`
	for name, test := range map[string]struct {
		end  func(*chrome)
		want error
	}{
		"the owner":     {func(c *chrome) { c.end(reason) }, reason},
		"the transport": {func(c *chrome) { close(c.messages) }, io.EOF},
		"the listener":  {func(c *chrome) { c.hear = func(Message) error { return reason }; c.messages <- event }, reason},
		"not JSON":      {func(c *chrome) { c.messages <- `{"id":` }, ErrUnreadable},
		"too deep": {func(c *chrome) {
			c.messages <- `{"id":1,"result":` + strings.Repeat("[", 20_000) + strings.Repeat("]", 20_000) + `}`
		}, ErrUnreadable},
	} {
		t.Run(name, func(t *testing.T) {
			inBubble(t, func(t *testing.T, c *chrome) {
				beingWritten, behindIt := c.call(t.Context(), nil), c.call(t.Context(), nil)
				test.end(c)
				expectError(t, <-beingWritten, test.want)
				expectError(t, <-behindIt, test.want)
				expectError(t, <-c.call(t.Context(), nil), test.want)
			})
		})
	}
}

func TestAFailedWriteLeavesTheReaderItsLastWords(t *testing.T) {
	broken := func() error { return io.ErrClosedPipe }
	inBubble(t, func(t *testing.T, c *chrome) {
		answered := c.call(t.Context(), nil)
		<-c.commands
		c.send = broken
		unsent := c.call(t.Context(), nil)
		c.messages <- `{"id":1,"result":{}}`
		close(c.messages)
		expectError(t, <-answered, nil)
		expectError(t, <-unsent, io.EOF)
	})
	inBubble(t, func(t *testing.T, c *chrome) {
		c.send = broken
		expectError(t, <-c.call(t.Context(), nil), io.ErrClosedPipe)
	})
}

func TestAPanicInEitherLoopEndsTheConnection(t *testing.T) {
	for _, arm := range []func(*chrome){
		func(c *chrome) { c.send = func() error { panic("fault") } },
		func(c *chrome) {
			c.hear = func(Message) error { panic("fault") }
			c.messages <- `{"method":"A.c"}`
		},
	} {
		inBubble(t, func(t *testing.T, c *chrome) {
			arm(c)
			if err := <-c.call(t.Context(), nil); !errors.As(err, new(*contain.Panic)) {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestKeysThatSeemToRepeatFailOnlyTheirCall(t *testing.T) {
	const twins = `{"\ud800":"a","\ud801":"b"}`
	inBubble(t, func(t *testing.T, c *chrome) {
		var events []any
		c.hear = func(m Message) error { events = append(events, m.Event()); return nil }
		done := c.call(t.Context(), new(map[string]string))
		for _, message := range []string{
			`{}`,
			`{"method":"Novel.event","params":{}}`,
			`{"method":"Page.frameNavigated","params":{"frame":7}}`,
			`{"method":"Page.loadEventFired"}`,
			`{"method":"Network.requestWillBeSent","params":{"type":"Novel","request":{"url":"` + "\xff" + `","headers":` + twins + `}}}`,
			`{"id":1,"result":` + twins + `}`,
		} {
			c.messages <- message
		}
		expectError(t, <-done, jsontext.ErrDuplicateName)
		expectError(t, context.Cause(c.life), nil)
		if got := fmt.Sprintf("%T %T %T %T", events...); got != "<nil> <nil> <nil> *network.EventRequestWillBeSent" {
			t.Fatalf("heard %s", got)
		}
		if event := events[3].(*network.EventRequestWillBeSent); event.Type != "Novel" || event.Request.Headers["\ufffd"] != "b" {
			t.Errorf("heard %s with %v", event.Type, event.Request.Headers)
		}
	})
}

func TestAForwardedCommandKeepsItsBodyAndIDsStayIn32Bits(t *testing.T) {
	const body = `{"text":"\ud800<\u00e9", "n":12345678901234567890}`
	inBubble(t, func(t *testing.T, c *chrome) {
		c.lastID = math.MaxInt32
		replies := make(chan Message, 1)
		expectError(t, c.Forward(t.Context(), Message{ID: new(int64(9)), Method: "A.b", Params: []byte(body)}, func(m Message) { replies <- m }), nil)
		c.expect(`{"id":1,"method":"A.b","params":` + body + `}`)
		c.messages <- `{"sessionId":"S","result":` + body + `,"id":1}`
		if got := string((<-replies).Bytes()); got != `{"id":1,"result":`+body+`,"sessionId":"S"}` {
			t.Errorf("got %s", got)
		}
	})
}

func FuzzAnyMessageIsReadOrRefused(f *testing.F) {
	f.Add(`{"id":1,"error":{"code":1,"message":"\ud800"},"sessionId":"S"}`)
	f.Add(`{"id":1,"error":null,"result":null}`)
	f.Add(`{"method":"Network.webSocketFrameReceived","params":{"response":{"opcode":2,"payloadData":"!"}}}`)
	f.Add("{\"method\":\"\xff\",\"params\":{\"a\":1,\"a\":2}}")
	f.Fuzz(func(t *testing.T, data string) {
		m, err := Parse([]byte(data))
		if err != nil {
			return
		}
		_, _ = m.Event(), m.Into(new(any))
		if again, err := Parse(m.Bytes()); err != nil || string(again.Bytes()) != string(m.Bytes()) {
			t.Errorf("%s became %s (%v)", m.Bytes(), again.Bytes(), err)
		}
	})
}
