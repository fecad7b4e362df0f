// Package handoff lends a session to a person, by a link to its live view.
package handoff

import (
	"context"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/link"
	"github.com/browserpool/browserpool/proxy/internal/liveview"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// Handoffs is a node's part in this.
type Handoffs struct {
	*node.Node
	loans session.Slot[latest]
	calls fleet.Question[answer]
	views *liveview.Views
}

// Add adds the feature, with its routes and commands.
func Add(n *node.Node) *Handoffs {
	f := &Handoffs{Node: n, views: liveview.NewViews(n)}
	f.calls = fleet.Offer(n.Fleet, "POST /handoff", f.answerCall)
	f.addRoutesAndCommands()
	f.addLinks()
	return f
}

// A Handoff is a session on loan to a person. It ends by itself at its timeout, or with the session.
type Handoff struct {
	// URL shows the session, and gives control of it, to anyone who opens it. Keep it out of logs.
	URL string
	// Expires is when the handoff ends at the latest.
	Expires time.Time
	// Open is whether the person still had the session when this value was returned.
	Open bool

	feature *Handoffs
	session *session.Session
}

// Begin makes a link to a session's live view. A zero timeout means five minutes.
func (f *Handoffs) Begin(ctx context.Context, s *session.Session, timeout time.Duration, note string) (*Handoff, error) {
	return f.open(ctx, s, call{Begin: true, Timeout: timeout, Note: note, Site: f.Site(ctx, s.Site)})
}

// Latest returns a session's latest handoff, whoever began it.
func (f *Handoffs) Latest(ctx context.Context, s *session.Session) (*Handoff, error) {
	return f.open(ctx, s, call{})
}

func (f *Handoffs) open(ctx context.Context, s *session.Session, c call) (*Handoff, error) {
	o := &Handoff{feature: f, session: s}
	now, err := o.call(ctx, c)
	if err != nil {
		return nil, err
	}
	o.URL, o.Expires, o.Open = now.URL, now.ExpiresAt, now.State == stateOpen
	return o, nil
}

// Wait blocks until the handoff ends, and returns nil if the person handed the session back. Otherwise
// it returns a refusal, such as handoff_timeout, or the error of ctx, which leaves the handoff open.
func (o *Handoff) Wait(ctx context.Context) error {
	now, err := o.call(ctx, call{Wait: 2 * maxTimeout})
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case now.State == handedBack:
		return nil
	case now.State == timedOut:
		return fault.HandoffTimeout.Errorf("nobody handed the session back in time; give the handoff a longer timeout")
	case now.State == withdrawn:
		return fault.HandoffEnded.Errorf("the handoff was ended before the person handed the session back")
	case err != nil && o.session.Context().Err() == nil:
		return err
	default:
		return fault.SessionEnded.Errorf("the session ended before the person handed it back")
	}
}

// End takes the session back, and the link stops working. It does nothing to a handoff that has ended.
func (o *Handoff) End(ctx context.Context) error {
	if _, err := o.call(ctx, call{End: true}); !fault.HandoffEnded.Is(err) && !fault.NotFound.Is(err) {
		return err
	}
	return nil
}

func (o *Handoff) call(ctx context.Context, c call) (status, error) {
	if c.Tenant, c.Name = o.session.Tenant, o.session.Name; o.URL != "" {
		c.Tag = link.Tag(o.URL)
	}
	return o.feature.callAt(ctx, o.session.Node(), c)
}
