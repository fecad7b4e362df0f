package proxy

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/pool"
)

const (
	// turnKeepAlive is how long a named session that gave no keepAlive waits for the next turn.
	turnKeepAlive = time.Minute
	// maxTurnWaiters is how many callers may wait for one session.
	maxTurnWaiters = 100
)

// A Turn is one caller's use of a session, during which the other callers of [Server.TakeTurn] wait.
type Turn struct {
	session *Session
	conn    *Conn
	keep    bool
}

// A Resident answers the calls of every turn at one session. It runs on the node
// that has the browser, so what it remembers lasts exactly as long as the session.
// It is given one call at a time, with its caller's hold on the session, and its reply is encoded as JSON.
type Resident func(ctx context.Context, caller *Session, request json.RawMessage) (reply any, err error)

// residents makes a session's Resident at its first call.
type residents func(ctx context.Context, session *Session) Resident

// turns is a hosted session's part in this.
type turns struct {
	once    sync.Once
	front   chan struct{} // held by the waiter who is next; Go serves blocked senders in order
	waiting atomic.Int32

	mu       sync.Mutex // held during a call
	resident Resident
}

// SetResident says how to make the Resident of a session, as from [Server.Attach].
// Both ctx and session end with it, and need no closing. Call it before [Server.Run].
func (s *Server) SetResident(start func(ctx context.Context, session *Session) Resident) {
	s.resident = start
}

// TakeTurn is [Server.Open] for callers who share a session by its name. They are served
// one at a time, in the order that they reach its node, and each waits for [Config.QueueTimeout]
// at most. A named session is kept for a minute after each turn, unless one of them has
// given [Options.KeepAlive]. The caller must Close the turn; ctx bounds only the wait.
func (s *Server) TakeTurn(ctx context.Context, options Options) (*Turn, error) {
	options.InTurn = true
	turn := &Turn{keep: options.Name != "" && s.cfg.MaxKeepAlive > 0}
	var err error
	turn.session, err = s.open(ctx, options, func(session *Session) (err error) {
		turn.conn, err = session.connect(ctx)
		return err
	})
	if err != nil {
		if turn.conn != nil {
			turn.conn.Close()
		}
		return nil, err
	}
	return turn, nil
}

// Name returns the session's name.
func (t *Turn) Name() string { return t.session.Name() }

// Kept reports whether the session outlasts the turn.
func (t *Turn) Kept() bool { return t.keep }

type residentCall struct {
	Keep    bool `json:"keep"`
	Request any  `json:"request"`
}

// Call passes request to the session's Resident and decodes its reply. After an
// error, which is an [*Error] or ctx's, the turn is of no further use.
func (t *Turn) Call(ctx context.Context, request, reply any) error {
	return t.command(ctx, "Browserpool.callResident", residentCall{t.keep, request}, reply)
}

// End ends the session itself, kept or not, and waits for that.
func (t *Turn) End(ctx context.Context) {
	_ = t.command(ctx, "Browser.close", struct{}{}, new(struct{})) // the ending may overtake the reply
	select {
	case <-t.session.ctx.Done():
	case <-ctx.Done():
	}
}

// command relies on the connection having no subscriptions: the next message is the reply.
func (t *Turn) command(ctx context.Context, method string, params, result any) error {
	command, err := json.Marshal(struct {
		ID     int    `json:"id"`
		Method string `json:"method"`
		Params any    `json:"params"`
	}{1, method, params})
	if err != nil {
		return err
	}
	var messages [][]byte
	if err = t.conn.Send(ctx, command); err == nil {
		messages, err = t.conn.Receive(ctx)
	}
	if ctx.Err() != nil {
		return ctx.Err()
	}
	if err != nil {
		t.session.end(endingOf(err))
		return t.session.refusal(err)
	}
	answer := struct {
		Result any
		Error  *struct{ Message string }
	}{Result: result}
	if err := json.Unmarshal(messages[0], &answer); err != nil {
		return fault.Internal.Errorf("the session's node gave an answer that cannot be read (%v); run one version on every node", err)
	}
	if answer.Error != nil {
		return fault.SessionEnded.Errorf("%s", answer.Error.Message)
	}
	return nil
}

// Close gives the session to the next in turn. A second call is harmless.
func (t *Turn) Close() {
	t.conn.Close()
	t.session.Close()
}

func (s *Session) inTurn() bool { return s.options.InTurn }

// awaitTurn makes s the holder once the others have left. If h ends meanwhile, s is told that there is no such session.
func (h *hosted) awaitTurn(s *Session) error {
	if !confines(h.options.egress, s.options.egress) {
		return fault.NameInUse.Errorf("the session %q may reach addresses that this request may not; choose another name, or let a request like this one start it", s.Name())
	}
	defer h.turns.waiting.Add(-1)
	if h.turns.waiting.Add(1) > maxTurnWaiters {
		return fault.QueueFull.Errorf("%d requests wait for the session %q; retry later, or spread the work over more sessions", maxTurnWaiters, s.Name())
	}
	ctx, cancel := withTimeout(s.ctx, h.server.cfg.QueueTimeout)
	defer cancel()
	late := fault.QueueTimeout.Errorf("the session %q was in use for all of %s; retry later, or raise --queue-timeout", s.Name(), h.server.cfg.QueueTimeout)

	h.turns.once.Do(func() { h.turns.front = make(chan struct{}, 1) })
	select {
	case h.turns.front <- struct{}{}:
		defer func() { <-h.turns.front }()
	case <-ctx.Done():
		return late
	}
	for {
		h.mu.Lock()
		holder := h.holder
		h.mu.Unlock()
		over := h.disposed
		switch {
		case h.ctx.Err() != nil:
		case holder != nil:
			over = holder.disposed
		case h.takeOver(s):
			return nil
		}
		select {
		case <-ctx.Done():
			return late
		case <-h.disposed:
			return noSession(s.options.key())
		case <-over:
		}
	}
}

// confines reports whether have allows nothing that want forbids.
func confines(have, want pool.Egress) bool {
	if have.PublicOnly && len(have.Allow) == 0 {
		have = have.NeverLinkLocal() // the same policy, spelt as want may spell it
	}
	both := have.And(want)
	return both.PublicOnly == have.PublicOnly &&
		!slices.ContainsFunc(want.Deny, func(entry string) bool { return !slices.Contains(have.Deny, entry) }) &&
		!slices.ContainsFunc(have.Allow, func(entry string) bool { return !slices.Contains(both.Allow, entry) })
}

func init() { addOwnCommand("callResident", callResident) }

func callResident(ctx context.Context, h *hosted, from *cdp.Conn, call struct {
	Keep    bool
	Request json.RawMessage
},
) (any, error) {
	caller := h.turnOn(from, call.Keep)
	if caller == nil || h.server.resident == nil {
		return nil, cdp.ErrUnknownCommand
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(caller.ctx, cancel)()

	// The call of a turn that has ended may still be returning.
	h.turns.mu.Lock()
	defer h.turns.mu.Unlock()
	if h.turns.resident == nil {
		session, err := h.server.Attach(ctx, h.options.Tenant, h.options.Name)
		if err != nil {
			return nil, fmt.Errorf("attach to the session: %w", err)
		}
		context.AfterFunc(session.ctx, func() {
			// The resident can do nothing more without its hold.
			if why := endingOf(context.Cause(session.ctx)); why == fault.EndInternal || why == fault.EndSlowClient {
				h.end(why)
			}
		})
		h.turns.resident = h.server.resident(h.ctx, session)
	}
	reply, err := h.turns.resident(ctx, caller, call.Request)
	if cause := context.Cause(caller.ctx); cause != nil {
		return nil, errors.New(endingOf(cause).Message)
	}
	return reply, err
}

// turnOn returns the session whose turn has the connection from, or nil if that is a CDP client's.
func (h *hosted) turnOn(from *cdp.Conn, keep bool) *Session {
	h.mu.Lock()
	defer h.mu.Unlock()
	for conn := range h.conns {
		if conn.browser == from && conn.session.inTurn() {
			if keep && h.keepAlive == 0 {
				h.keepAlive = min(turnKeepAlive, h.server.cfg.MaxKeepAlive)
			}
			return conn.session
		}
	}
	return nil
}
