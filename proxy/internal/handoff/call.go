package handoff

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/url"
	"time"
	"unicode/utf8"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/link"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// round is the longest wait that one node asks of another.
const round = fleet.AnswerTimeout / 2

// A call is something asked of a session's handoff. It may travel to the hosting node.
type call struct {
	Tenant string `json:"tenant"`
	Name   string `json:"name"`

	Begin   bool          `json:"begin,omitempty"`
	Timeout time.Duration `json:"timeout,omitempty"`
	Note    string        `json:"note,omitempty"`
	Site    string        `json:"site,omitempty"`

	Tag  string        `json:"tag,omitempty"` // of the link that is meant, if not the latest
	Wait time.Duration `json:"wait,omitempty"`
	End  bool          `json:"end,omitempty"`
}

func (c call) check() error {
	if c.Timeout < 0 || c.Timeout > maxTimeout {
		return fault.BadOption.Errorf("a handoff's timeout is %s; it must be above zero and %s at most", c.Timeout, maxTimeout)
	}
	if length := utf8.RuneCountInString(c.Note); length > maxNote {
		return fault.BadOption.Errorf("a handoff's note has %d characters; shorten it to %d", length, maxNote)
	}
	return nil
}

// answer is the hosting node's to a call.
type answer struct {
	fleet.Receipt
	Handoff status `json:"handoff"`
}

// callAt carries out a call on the node that hosts the session.
func (f *Handoffs) callAt(ctx context.Context, host fleet.Peer, c call) (status, error) {
	if err := c.check(); err != nil {
		return status{}, err
	}
	for until := time.Now().Add(c.Wait); ; {
		c.Wait = min(time.Until(until), round)
		encoded, _ := json.Marshal(c) // it holds only text, numbers and truths
		got, err := f.calls.Ask(ctx, host, url.Values{"call": {string(encoded)}})
		if err = cmp.Or(err, got.Err()); err != nil {
			return status{}, cmp.Or(ctx.Err(), fleet.AsRefusal(err))
		}
		if got.Handoff.State != stateOpen || !time.Now().Before(until) {
			return got.Handoff, nil
		}
		c.Tag = link.Tag(got.Handoff.URL)
	}
}

func (f *Handoffs) answerCall(ctx context.Context, asked url.Values) (answer, error) {
	var c call
	if err := json.Unmarshal([]byte(asked.Get("call")), &c); err != nil {
		return answer{}, fmt.Errorf("read another node's call on a handoff: %w", err)
	}
	h := f.Sessions.Find(session.Key{Tenant: c.Tenant, Name: c.Name})
	if h == nil {
		gone := fault.NotFound.Errorf("the tenant %.64q has no running session named %.128q; GET /sessions lists those that there are", c.Tenant, c.Name)
		return answer{Receipt: f.Fleet.ReceiptOf(gone)}, nil
	}
	now, err := f.carryOut(ctx, h, c)
	if err != nil && ctx.Err() != nil {
		return answer{}, ctx.Err()
	}
	return answer{f.Fleet.ReceiptOf(err), now}, nil
}

func (f *Handoffs) carryOut(ctx context.Context, h *session.Hosted, c call) (status, error) {
	if err := c.check(); err != nil {
		return status{}, err
	}
	if c.Begin {
		o, err := f.begin(h, cmp.Or(c.Timeout, defaultTimeout), c.Note, c.Site)
		if err != nil {
			return status{}, err
		}
		return o.status(), nil
	}
	o := f.loans.Of(h).get()
	switch {
	case o == nil:
		return status{}, fault.NotFound.Errorf("the session has had no handoff; begin one first")
	case c.Tag != "" && c.Tag != link.Tag(o.url):
		return status{}, fault.HandoffEnded.Errorf("the handoff has ended, and another has begun since")
	case c.End:
		o.end(withdrawn)
	case c.Wait > 0:
		select {
		case <-o.ctx.Done():
		case <-time.After(c.Wait):
		case <-ctx.Done():
			return status{}, ctx.Err()
		}
	}
	return o.status(), nil
}
