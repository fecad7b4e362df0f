// Package turns lets callers share a session by its name, one at a time, and keeps a resident
// beside its browser that remembers what they did. The waiting itself is the core's.
package turns

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// keepAlive is how long a named session that gave none waits for the next turn.
const keepAlive = time.Minute

// A Resident answers the calls of every turn at one session, one at a time.
type Resident func(ctx context.Context, caller *session.Session, request json.RawMessage) (reply any, err error)

// Turns is a node's part in this.
type Turns struct {
	*node.Node
	// NewResident makes a session's Resident at its first call, with a hold that lasts as long as the session.
	NewResident func(context.Context, *session.Session) Resident

	mayKeep bool
	desks   session.Slot[desk]
}

// A desk is where a session's calls are made.
type desk struct {
	mu       sync.Mutex // held during a call, since that of a turn which has ended may still be returning
	resident Resident
}

// Add adds the feature. Unless mayKeep, no session outlasts its turn.
func Add(n *node.Node, mayKeep bool) *Turns {
	t := &Turns{Node: n, mayKeep: mayKeep}
	session.AddCommand(n.Sessions, "callResident", t.callResident)
	return t
}

func (t *Turns) callResident(ctx context.Context, h *session.Hosted, from *cdp.Conn, call struct {
	Keep    bool
	Request json.RawMessage
},
) (any, error) {
	caller := h.SessionOf(from)
	if caller == nil || !caller.InTurn || t.NewResident == nil {
		return nil, cdp.ErrUnknownCommand
	}
	if call.Keep {
		h.KeepAliveFor(keepAlive)
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(caller.Context(), cancel)()

	desk := t.desks.Of(h)
	desk.mu.Lock()
	defer desk.mu.Unlock()
	if desk.resident == nil {
		hold, err := t.Attach(ctx, h.Key())
		if err != nil {
			return nil, fmt.Errorf("attach to the session: %w", err)
		}
		go func() {
			// The resident can do nothing more without its hold.
			if <-hold.Context().Done(); hold.Ending().Is(fault.EndInternal) || hold.Ending().Is(fault.EndSlowClient) {
				h.End(hold.Ending())
			}
		}()
		desk.resident = t.NewResident(h.Context(), hold)
	}
	reply, err := desk.resident(ctx, caller, call.Request)
	if why := caller.Ending(); why != nil {
		return nil, errors.New(why.Message)
	}
	return reply, err
}
