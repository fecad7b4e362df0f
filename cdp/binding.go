package cdp

import (
	"cmp"
	"context"
	_ "embed"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/go-json-experiment/json/jsontext"
)

const (
	maxBindings    = 4 // for each connection
	maxBindingName = 200
	// installPatience is how long later commands wait for a binding. One of them may be what its page is waiting for.
	installPatience = 5 * time.Second
)

//go:embed binding.mjs
var bindingModule string

// A binding answers Target.exposeDevToolsProtocol. Chrome's own would give the page the whole browser, round
// the pipe. Ours is one more connection of the session, with the rights of the one that asked, whose client is the
// document that the target shows now. It ends with that document or with the connection that asked.
type binding struct {
	conn     *Conn          // what the document speaks to
	asker    *Conn          // who exposed it
	carrier  *targetSession // our attachment to the target
	secret   string         // begins each of the document's calls: Chrome gives the function to its frames too
	readable chan struct{}  // there are calls

	// Under mux.mu.
	calls     []envelope // of Runtime.bindingCalled
	callBytes int
	held      load // what its asker's meter counts for it
}

// A load is some messages that wait.
type load struct{ messages, bytes int }

// A pageMeter is told of what waits to reach a binding's document, or has come from it.
type pageMeter struct {
	hold    func(bytes int)
	release func(messages, bytes int)
}

// MeterPages is like Meter for the pages to which the connection goes on to expose the protocol. Since Receive
// never returns their messages, release is told when they no longer wait.
//
// Deprecated: only browserpool's own packages have a use for it.
func (c *Conn) MeterPages(hold func(bytes int), release func(messages, bytes int)) {
	c.session.locked(func() { c.pageMeter = &pageMeter{hold, release} })
}

func (b *binding) hold(bytes int) {
	if meter := b.asker.pageMeter; meter != nil && b.conn.err == nil {
		b.held.messages, b.held.bytes = b.held.messages+1, b.held.bytes+bytes
		meter.hold(bytes)
	}
}

// release does nothing once the binding has ended, which releases all.
func (b *binding) release(l load) {
	if b.held.messages > 0 {
		b.held.messages, b.held.bytes = b.held.messages-l.messages, b.held.bytes-l.bytes
		b.asker.pageMeter.release(l.messages, l.bytes)
	}
}

func exposeProtocol(cmd *command) error {
	asker, m := cmd.conn, cmd.conn.mux
	t, err := scopeTarget(cmd, true)
	if err != nil {
		return err
	}
	name, err := param[string](cmd, "bindingName")
	switch {
	case err != nil:
		return err
	case len(name) > maxBindingName:
		return errorf(codeInvalidParams, "bindingName may be at most %d bytes long", maxBindingName)
	case t.kind != kindFrame || t.info.Type == typeIframe:
		return errorf(codeServer, "the protocol can be exposed only to a page, and this target's type is %s", t.info.Type)
	case asker.binding != nil:
		return errors.New("a page to which the protocol is exposed cannot expose it to another")
	}
	if i := slices.IndexFunc(asker.bindings, func(b *binding) bool { return b.carrier != nil && b.carrier.target == t }); i >= 0 {
		asker.bindings[i].conn.end(ErrClosed) // we may not have noticed that its document has gone
	}
	if len(asker.bindings) >= maxBindings {
		return fmt.Errorf("this connection has exposed the protocol to %d pages, which is the limit; close one", maxBindings)
	}
	b := &binding{asker: asker, secret: randomID(), readable: make(chan struct{}, 1)}
	var j *joiner
	if asker.joiner != nil {
		j = newJoiner()
	}
	b.conn = asker.session.newConn(asker.watching, j)
	b.conn.binding, b.conn.meter, asker.bindings = b, b.hold, append(asker.bindings, b)

	// chromedriver doesn't wait for the reply before it runs scripts that need the binding. Nor does Chrome
	// keep the order of two attachments' commands while their page navigates, as a new one does.
	installing, installed := context.WithTimeout(asker.life, installPatience)
	cmd.holdsUp = installing.Done()
	finish := func(err error) {
		if installed(); err == nil {
			cmd.done()
			return
		}
		b.conn.end(err)
		cmd.fail(err)
	}
	b.conn.open(func(err error) {
		if err != nil {
			finish(err)
			return
		}
		m.attachTo(m.root, t, func(ts *targetSession, err error) {
			if err != nil {
				finish(err)
				return
			}
			b.carrier, ts.carries = ts, b
			if b.conn.err != nil {
				m.detach(ts)
			}
			b.install(cmp.Or(name, "cdp"), finish)
		})
	})
	return nil
}

// install sends all its commands at once. Runtime stays disabled, so Chrome gives the function to no later document.
func (b *binding) install(name string, then func(error)) {
	m, function := b.conn.mux, "_"+randomID()
	m.call(b.carrier, "Runtime.evaluate", expression{"0"}, nil) // a page that has run no script has no context to add it to
	m.call(b.carrier, "Runtime.addBinding", struct {
		Name string `json:"name"`
	}{function}, nil)
	_, script, _ := strings.Cut(bindingModule, "export default ")
	m.call(b.carrier, "Runtime.evaluate", expression{fmt.Sprintf("(%s)(...%s)", strings.TrimSpace(script), encode([]string{name, function, b.secret}))}, func(r reply) {
		evaluated, err := result[struct {
			Result struct {
				Type string `json:"type"`
				ID   string `json:"objectId"`
			} `json:"result"`
		}](r)
		if err == nil && evaluated.Result.Type != "function" {
			err = fmt.Errorf("the page would not take the binding as window[%q]", name)
		}
		if err == nil {
			b.start(b.takeCalls)
			b.start(func(ctx context.Context) error { return b.deliver(ctx, evaluated.Result.ID) })
		}
		then(err)
	})
}

// start runs one of the binding's two loops, and ends the binding after it.
func (b *binding) start(loop func(context.Context) error) {
	c := b.conn
	c.mux.aside(c.session, func() error { return loop(c.life) }, c.end)
}

// hear takes an event of the carrier's.
func (b *binding) hear(e envelope) {
	switch string(e.method) {
	case "Inspector.targetCrashed":
		b.conn.end(ErrPageClosed)
	case "Runtime.bindingCalled":
		if b.callBytes += len(e.message); b.callBytes > maxInFlightBytes {
			b.conn.end(ErrMessageTooLarge)
			return
		}
		b.calls = append(b.calls, e)
		b.hold(len(e.message))
		signal(b.readable)
	}
}

// takeCalls sends the document's commands on, in order.
func (b *binding) takeCalls(ctx context.Context) error {
	c := b.conn
	if err := c.session.realize(ctx); err != nil { // as for any new connection
		return err
	}
	for {
		select {
		case <-b.readable:
		case <-ctx.Done():
			return ErrClosed
		}
		var calls []envelope
		var size int
		c.session.locked(func() { calls, size, b.calls, b.callBytes = b.calls, b.callBytes, nil, 0 })
		for _, e := range calls {
			called, err := eventParams[struct {
				Payload string `json:"payload"`
			}](e)
			if message, ours := strings.CutPrefix(called.Payload, b.secret); err == nil && ours {
				err = c.Send(ctx, []byte(message))
			}
			if err != nil {
				return err
			}
		}
		c.session.locked(func() { b.release(load{len(calls), size}) })
	}
}

// deliver gives the document its messages through receiver, which is lost with it. Each has a call of its own, so that
// the promises that one settles run before the next comes, and a large one has several, since it may be more than Chrome
// takes in a command. The document sets the pace: one that lags is ended like any slow client.
func (b *binding) deliver(ctx context.Context, receiver string) error {
	for {
		messages, err := b.conn.Receive(ctx)
		taken := load{messages: len(messages)}
		for err == nil && len(messages) > 0 {
			var turn []jsontext.Value
			for size := 0; len(messages) > 0 && len(turn) < turnCommands && size < turnBytes; {
				piece, rest := cutText(messages[0], turnBytes)
				if messages[0] = rest; len(rest) == 0 {
					messages = messages[1:]
				}
				turn, size = append(turn, pieceParams(receiver, piece, len(rest) == 0)), size+len(piece)
				taken.bytes += len(piece)
			}
			err = b.callAll(ctx, turn)
		}
		if err != nil {
			return err
		}
		b.conn.session.locked(func() { b.release(taken) })
	}
}

// cutText cuts after at most size bytes, and between two characters.
func cutText(text []byte, size int) (piece, rest []byte) {
	at := min(size, len(text))
	for at < len(text) && at > size-utf8.UTFMax && !utf8.RuneStart(text[at]) {
		at--
	}
	return text[:at], text[at:]
}

func pieceParams(receiver string, piece []byte, last bool) jsontext.Value {
	type argument struct {
		Value any `json:"value"`
	}
	return encode(struct {
		Object    string     `json:"objectId"`
		Function  string     `json:"functionDeclaration"`
		Arguments []argument `json:"arguments"`
	}{receiver, "function (piece, last) { this(piece, last) }", []argument{{string(piece)}, {last}}})
}

// callAll waits until the document has taken all of some pieces.
func (b *binding) callAll(ctx context.Context, pieces []jsontext.Value) error {
	m := b.conn.mux
	return m.awaitFor(ctx, b.conn.session, func(finish func(error)) {
		for i, params := range pieces {
			m.send(&call{on: b.carrier, then: func(r reply) {
				if r.Error != nil {
					finish(ErrPageClosed)
				} else if i == len(pieces)-1 {
					finish(nil)
				}
			}}, "Runtime.callFunctionOn", params)
		}
	})
}

// endBindings ends those that c asked for, and the one that it is.
func (c *Conn) endBindings(why error) {
	for _, b := range slices.Clone(c.bindings) {
		b.conn.end(why)
	}
	if b := c.binding; b != nil {
		b.asker.bindings, b.calls = remove(b.asker.bindings, b), nil
		if b.release(b.held); b.carrier != nil {
			c.mux.detach(b.carrier)
		}
	}
}

// principal is the connection on whose behalf c acts.
func (c *Conn) principal() *Conn {
	if c.binding != nil {
		return c.binding.asker
	}
	return c
}
