package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/browserpool/browserpool/internal/fault"
)

const (
	defaultHandoffTimeout = 5 * time.Minute
	maxHandoffTimeout     = time.Hour
	maxHandoffNote        = 2000 // characters
)

// The states of a handoff. It begins in the first, and ends in one of the others.
const (
	handoffOpen         = "open"
	handoffHandedBack   = "handed_back"
	handoffTimedOut     = "timed_out"
	handoffWithdrawn    = "withdrawn"
	handoffSessionEnded = "session_ended"
)

// sessionHandoff is a session's latest handoff, on the node that hosts it.
type sessionHandoff struct {
	mu     sync.Mutex
	latest *handoff
}

// A handoff lends a session to whoever has its link.
type handoff struct {
	hosted  *hosted
	secret  string // begins with the node's tag, by which other nodes find it
	url     string
	note    string
	expires time.Time
	ctx     context.Context // its cause is the handoffOutcome
	cancel  context.CancelCauseFunc
}

// A handoffOutcome is the state in which a handoff ended.
type handoffOutcome string

func (o handoffOutcome) Error() string { return string(o) }

// handoffStatus is what a session's owner is told.
type handoffStatus struct {
	State     string    `json:"state"`
	URL       string    `json:"url"`
	Note      string    `json:"note,omitempty"`
	ExpiresAt time.Time `json:"expiresAt"`
}

func (s *sessionHandoff) get() *handoff {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.latest
}

func (s *sessionHandoff) active() bool {
	latest := s.get()
	return latest != nil && latest.ctx.Err() == nil
}

// tagOf stands for text without giving it away: for a node's name in a link, and for a link in a call.
func tagOf(text string) string {
	digest := sha256.Sum256([]byte(text))
	return fmt.Sprintf("%x", digest[:6])
}

// beginHandoff makes a link under site. The secret is its fragment, which browsers do not send and so proxies do not log.
func (h *hosted) beginHandoff(timeout time.Duration, note, site string) (*handoff, error) {
	h.handoff.mu.Lock()
	defer h.handoff.mu.Unlock()
	if last := h.handoff.latest; last != nil && last.ctx.Err() == nil {
		return nil, fault.HandoffOpen.Errorf("the session is with a person already; wait for that handoff, or end it")
	}
	o := &handoff{hosted: h, secret: tagOf(h.server.cfg.Node) + rand.Text(), note: note, expires: time.Now().Add(timeout)}
	o.url = site + "/handoff#" + o.secret
	if limit := h.options.Timeout; limit > 0 && h.started.Add(limit).Before(o.expires) {
		o.expires = h.started.Add(limit) // so that the person is not promised time that the session lacks
	}
	o.ctx, o.cancel = context.WithCancelCause(context.Background())
	timer := time.AfterFunc(timeout, h.guard().Func(func() { o.end(handoffTimedOut) }))
	unbind := context.AfterFunc(h.ctx, h.guard().Func(func() { o.end(handoffSessionEnded) }))
	context.AfterFunc(o.ctx, h.guard().Func(func() {
		timer.Stop()
		unbind()
		h.log.Info("handoff ended", "reason", o.state())
	}))
	h.handoff.latest = o
	h.log.Info("handoff began", "timeout", rounded(timeout))
	return o, nil
}

// end keeps the first outcome. The session's idle time, or its wait for a client, starts again from it.
func (o *handoff) end(outcome handoffOutcome) {
	h := o.hosted
	h.mu.Lock()
	defer h.mu.Unlock()
	if o.ctx.Err() != nil {
		return
	}
	h.touch()
	if h.holder == nil && h.ctx.Err() == nil {
		h.keptUntil = time.Now().Add(h.keepAlive)
		h.expiry.Reset(h.keepAlive)
	}
	o.cancel(outcome)
}

func (o *handoff) state() string {
	if outcome := context.Cause(o.ctx); outcome != nil {
		return outcome.Error()
	}
	return handoffOpen
}

func (o *handoff) status() handoffStatus {
	return handoffStatus{o.state(), o.url, o.note, o.expires.UTC().Truncate(time.Millisecond)}
}

// A handoffCall is something asked of a session's handoff. It may travel to the hosting node.
type handoffCall struct {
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

func (c handoffCall) check() error {
	if c.Timeout < 0 || c.Timeout > maxHandoffTimeout {
		return fault.BadOption.Errorf("a handoff's timeout is %s; it must be above zero and %s at most", c.Timeout, maxHandoffTimeout)
	}
	if length := utf8.RuneCountInString(c.Note); length > maxHandoffNote {
		return fault.BadOption.Errorf("a handoff's note has %d characters; shorten it to %d", length, maxHandoffNote)
	}
	return nil
}

func (h *hosted) callHandoff(ctx context.Context, call handoffCall) (handoffStatus, error) {
	if err := call.check(); err != nil {
		return handoffStatus{}, err
	}
	if call.Begin {
		o, err := h.beginHandoff(cmp.Or(call.Timeout, defaultHandoffTimeout), call.Note, call.Site)
		if err != nil {
			return handoffStatus{}, err
		}
		return o.status(), nil
	}
	o := h.handoff.get()
	switch {
	case o == nil:
		return handoffStatus{}, fault.NotFound.Errorf("the session has had no handoff; begin one first")
	case call.Tag != "" && call.Tag != tagOf(o.url):
		return handoffStatus{}, fault.HandoffEnded.Errorf("the handoff has ended, and another has begun since")
	case call.End:
		o.end(handoffWithdrawn)
	case call.Wait > 0:
		select {
		case <-o.ctx.Done():
		case <-time.After(call.Wait):
		case <-ctx.Done():
			return handoffStatus{}, ctx.Err()
		}
	}
	return o.status(), nil
}
