package session

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/buffered"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
)

// A Feature is something that lives and ends with a session. Features enter in the order
// of their adding, and leave in reverse. Here and in a Part, a nil function does nothing.
type Feature struct {
	// Check refuses or completes a session's terms: before the queue, and again on the host.
	Check func(*Terms) error
	// Prepare may refuse or complete a request to start From another session, once it has passed Check, on its caller's node and before the queue.
	Prepare func(context.Context, Request) (Request, error)
	// Recall is asked about a request with a name, on its caller's node, once no other session can have that name.
	// If it finds something kept under the name, it returns the request that takes the place of the caller's.
	Recall func(context.Context, Request) (_ Request, found bool, _ error)
	// Discard removes what Recall would find.
	Discard func(context.Context, Key) (found bool, _ error)
	// Enter runs before there is a browser, and may change the request for one.
	Enter func(context.Context, *Hosted, *pool.Request) (Part, error)
}

// A Part is a feature's share in one hosted session.
type Part struct {
	// Explain words the pool's failure to give a browser, or returns nil.
	Explain func(error) error
	// Start runs once there is a browser, and before a page-level client's page opens.
	Start func(context.Context) error
	// Stop runs at the end, while the browser is still there, unless Start failed or was not reached.
	Stop func()
	// Release runs when the browser has gone, or none came.
	Release func()
}

// Add plugs in a feature. Like every change of wiring, it must come before the first session.
func (c *Core) Add(f Feature) { c.features = append(c.features, f) }

// A Slot holds a T of a feature's own for each hosted session. It must not be copied.
type Slot[T any] struct{ _ byte } // so that each has an address of its own

// Of returns h's, which is the zero value at first.
func (s *Slot[T]) Of(h *Hosted) *T {
	value, ok := h.slots.Load(s)
	if !ok {
		value, _ = h.slots.LoadOrStore(s, new(T))
	}
	return value.(*T)
}

type command func(ctx context.Context, h *Hosted, from *cdp.Conn, params []byte) (any, error)

// AddCommand adds one to the Browserpool domain. It runs on the node that has the session.
func AddCommand[P any](c *Core, name string, run func(ctx context.Context, h *Hosted, from *cdp.Conn, params P) (any, error)) {
	c.commands["Browserpool."+name] = func(ctx context.Context, h *Hosted, from *cdp.Conn, raw []byte) (any, error) {
		var params P
		if raw != nil {
			if err := json.Unmarshal(raw, &params); err != nil {
				return nil, fmt.Errorf("invalid parameters: %w", err)
			}
		}
		return run(ctx, h, from, params)
	}
}

func (h *Hosted) runCommand(ctx context.Context, from *cdp.Conn, method string, params []byte) (any, error) {
	run, known := h.core.commands[method]
	if !known {
		return nil, cdp.ErrUnknownCommand
	}
	if s := h.SessionOf(from); s == nil || s.Join { // or a link could make itself a successor
		return nil, fmt.Errorf("%s is for the session's holder, and this connection has only joined it", method)
	}
	return run(ctx, h, from, params)
}

// An Event is news for an observer.
type Event struct {
	Kind   EventKind
	Tenant string
	Reason string        // of one that was Refused
	Took   time.Duration // how long one waited to be Served, or lasted until it Ended

	// Of a session that Ended.
	Name, Node, Record string
	Ending             *fault.Ending
	Crash              *pool.Crash // nil unless its browser died

	Hosted  *Hosted  // that has Started, or was Kept, Resumed or Joined
	Session *Session // that was Opened, or has Resumed or Joined another

	// Of a caller who was Unserved: its terms, as far as they were settled, and a refusal or its context's error.
	Terms *Terms
	Err   error
}

// An EventKind says what has happened.
type EventKind int

// A client's node tells of the first five. The rest are the host's to tell, and so is the ending unless the host is lost.
const (
	Arrived EventKind = iota
	Served
	Refused
	Opened   // [Core.Open] is about to return a session
	Unserved // or an error

	Started
	Kept
	Resumed
	Joined
	Ended
)

// Observe has observer told of every event. It must not block, nor ask a [Hosted] for its state.
func (c *Core) Observe(observer func(Event)) { c.observers = append(c.observers, observer) }

func (c *Core) tell(e Event) {
	for _, observer := range c.observers {
		_ = contain.Guard{Log: c.log}.Do(func() { observer(e) }) // an observer's panic costs no session
	}
}

// A Host is where a session's browser is: a [Hosted] on this node, or a [Remote] on another.
type Host interface {
	// Connect opens a connection whose root is the browser, or a new page if s has a page-level client.
	// Each message is held in waiting as it arrives.
	Connect(ctx context.Context, s *Session, waiting *buffered.Account) (Channel, error)
	// Context ends when the host is done with the session, and its cause is the ending.
	Context() context.Context
	// Leave gives up s's hold. If that ends the browser, it waits for the disposal.
	Leave(s *Session, why *fault.Ending)
}

// A Remote is a session's twin on another node.
type Remote interface {
	Host
	// Abandon is Leave for a node that has failed, and does not wait for it.
	Abandon()
}

// A Relay hands s to another node, which claims the grant, or with none has a session of that name.
// It gives up when s ends. An error is that node's refusal, or else [fleet.Unreachable].
type Relay func(s *Session, to fleet.Peer, grant string) (Remote, error)

// SetRelay is needed in a fleet.
func (c *Core) SetRelay(relay Relay) { c.relay = relay }
