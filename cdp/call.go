package cdp

import (
	"bytes"
	"context"
	"fmt"
	"math"
	"strconv"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// call is a command that Chrome has yet to answer: a client's, or one of ours.
type call struct {
	on      *targetSession
	owner   *Session    // whose work it is, if any one's
	command *command    // gets the reply as it is, or
	then    func(reply) // gets it decoded; nil ignores it

	rejected func()       // if set, runs first when the reply is an error
	whole    func([]byte) // if set, gets a reply that is not an error, undecoded, in place of then
}

// reply is a decoded answer from Chrome.
type reply struct {
	Result jsontext.Value `json:"result"`
	Error  *protocolError `json:"error"`
}

// result decodes a reply into its cdproto type.
func result[R any](r reply) (R, error) {
	var value R
	if r.Error != nil {
		return value, r.Error
	}
	err := json.Unmarshal(r.Result, &value, tolerant)
	return value, err
}

// firstCallID gives every id ten digits, which leaves room in a reply to write
// the client's id over it.
const firstCallID = 1_000_000_000

// call sends a command of ours. then, if not nil, runs exactly once: with
// Chrome's reply, or with an error when the target session or Chrome goes first.
func (m *Mux) call(on *targetSession, method string, params any, then func(reply)) {
	var encoded jsontext.Value
	if params != nil {
		encoded = encode(params)
	}
	m.send(&call{on: on, then: then}, method, encoded)
}

func (m *Mux) send(c *call, method string, params jsontext.Value) {
	if !m.expect(c) {
		return
	}
	m.remember(c, method, params)
	message := make([]byte, 0, len(method)+len(params)+96)
	message = strconv.AppendInt(append(message, idPrefix...), m.lastID, 10)
	message = append(append(append(message, `,"method":"`...), method...), '"')
	if params != nil {
		message = append(append(message, `,"params":`...), params...)
	}
	m.post(appendTail(message, c.on.id))
}

// expect enters a call under a new lastID, or fails it and returns false.
func (m *Mux) expect(c *call) bool {
	if c.on.detached {
		c.fail(errNoSession)
		return false
	}
	for {
		if m.lastID++; m.lastID < firstCallID || m.lastID > math.MaxInt32 {
			m.lastID = firstCallID
		}
		if m.calls[m.lastID] == nil {
			break
		}
	}
	m.calls[m.lastID], c.owner = c, m.acting
	if c.on.calls == nil {
		c.on.calls = map[int64]struct{}{}
	}
	c.on.calls[m.lastID] = struct{}{}
	return true
}

func (m *Mux) post(message []byte) {
	// A lone command has nothing to be batched with, and waking the writer would cost as much as writing it.
	if p, ok := m.transport.(*pipe); ok && len(m.calls) == 1 && len(m.outbox) == 0 && !m.writing && p.writeNow(message) {
		return
	}
	m.outbox = append(m.outbox, message)
	signal(m.writable)
}

// takeCall removes a call from the tables, and returns nil if it isn't there.
func (m *Mux) takeCall(id int64) *call {
	c := m.calls[id]
	if c != nil {
		delete(m.calls, id)
		delete(c.on.calls, id)
	}
	return c
}

func (c *call) complete(e envelope) {
	if c.rejected != nil && bytes.HasPrefix(e.message[e.start:], []byte(`,"error"`)) {
		c.rejected()
	}
	switch {
	case c.command != nil:
		c.command.finish(e.readdress(c.command.id, c.command.replySession()))
	case c.whole != nil && bytes.HasPrefix(e.message[e.start:], []byte(`,"result"`)):
		c.whole(e.message)
	case c.then != nil:
		var r reply
		if err := json.Unmarshal(e.message, &r, tolerant); err != nil {
			r.Error = asProtocolError(err)
		}
		c.then(r)
	}
}

func (c *call) fail(err error) {
	switch {
	case c.command != nil:
		c.command.fail(err)
	case c.then != nil:
		c.then(reply{Error: asProtocolError(err)})
	}
}

// await runs start under the lock and blocks until it, or a callback that it
// arranged, calls finish. What start began carries on if ctx ends first.
func (m *Mux) await(ctx context.Context, start func(finish func(error))) error {
	return m.awaitFor(ctx, nil, start)
}

// awaitFor is await for the work of one session. It gives up if a panic ends that.
func (m *Mux) awaitFor(ctx context.Context, s *Session, start func(finish func(error))) error {
	finished := make(chan error, 1)
	m.lockedFor(s, func() {
		start(func(err error) {
			if m.gone {
				err = ErrBrowserGone
			}
			select {
			case finished <- err:
			default:
			}
		})
	})
	var broken <-chan struct{}
	if s != nil {
		broken = s.broken
	}
	select {
	case err := <-finished:
		return err
	case <-broken:
		return ErrInternal
	case <-m.stopped:
		return ErrBrowserGone
	case <-ctx.Done():
		return ctx.Err()
	}
}

// roundTrip sends one command of ours on the root and waits for its result.
func roundTrip[R any](ctx context.Context, m *Mux, method string, params any) (R, error) {
	var answer reply
	err := m.await(ctx, func(finish func(error)) {
		m.call(m.root, method, params, func(r reply) { answer = r; finish(nil) })
	})
	var value R
	if err == nil {
		value, err = result[R](answer)
	}
	if err != nil {
		return value, fmt.Errorf("%s: %w", method, err)
	}
	return value, nil
}

// group runs a function once several calls have been answered.
type group struct {
	waiting int
	then    func()
}

// add counts one more call and returns its callback.
func (g *group) add() func(reply) {
	g.waiting++
	return func(reply) {
		if g.waiting--; g.waiting == 0 && g.then != nil {
			g.then()
		}
	}
}

// finally runs then after every call added so far, at once if none is left.
func (g *group) finally(then func()) {
	if g.then = then; g.waiting == 0 {
		then()
	}
}

// signal wakes the one goroutine that waits on a channel of capacity one.
func signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}
