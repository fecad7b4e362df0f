package handoff

import (
	"context"
	"sync"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/link"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

const (
	defaultTimeout = 5 * time.Minute
	maxTimeout     = time.Hour
	maxNote        = 2000 // characters
)

// The states of a handoff. It begins in the first, and ends in one of the others.
const (
	stateOpen    = "open"
	handedBack   = "handed_back"
	timedOut     = "timed_out"
	withdrawn    = "withdrawn"
	sessionEnded = "session_ended"
)

// A loan is a handoff on the node that hosts its session. It lends that to whoever has its link.
type loan struct {
	hosted  *session.Hosted
	secret  string
	url     string
	note    string
	expires time.Time
	ctx     context.Context // its cause is an ending whose reason is the state
	cancel  context.CancelCauseFunc
}

// latest is a session's last loan, open or not.
type latest struct {
	mu   sync.Mutex
	loan *loan
}

func (l *latest) get() *loan {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.loan
}

// status is what a session's owner is told.
type status struct {
	State     string    `json:"state"`
	URL       string    `json:"url"`
	Note      string    `json:"note,omitempty"`
	ExpiresAt time.Time `json:"expiresAt"`
}

// begin makes a link under site. The secret is its fragment, which browsers do not send and so proxies do not log.
func (f *Handoffs) begin(h *session.Hosted, timeout time.Duration, note, site string) (*loan, error) {
	last := f.loans.Of(h)
	last.mu.Lock()
	defer last.mu.Unlock()
	if last.loan != nil && last.loan.ctx.Err() == nil {
		return nil, fault.HandoffOpen.Errorf("the session is with a person already; wait for that handoff, or end it")
	}
	o := &loan{hosted: h, secret: link.NewSecret(f.Node), note: note, expires: time.Now().Add(timeout)}
	o.url = site + "/handoff#" + o.secret
	if h.Timeout > 0 && h.Started.Add(h.Timeout).Before(o.expires) {
		o.expires = h.Started.Add(h.Timeout) // so that the person is not promised time that the session lacks
	}
	o.ctx, o.cancel = context.WithCancelCause(context.Background())
	last.loan = o
	h.Log.Info("handoff began", "timeout", timeout.Round(time.Millisecond).String())
	restartClocks, releaseDialogs := h.Keep(), h.Lease.Session().Attend()
	go h.Guard().Func(func() {
		defer restartClocks()
		defer releaseDialogs()
		select {
		case <-o.ctx.Done():
		case <-time.After(timeout):
			o.end(timedOut)
		case <-h.Context().Done():
			o.end(sessionEnded)
		}
		h.Log.Info("handoff ended", "reason", o.state())
	})()
	return o, nil
}

// end keeps the first state.
func (o *loan) end(state string) {
	o.cancel(&fault.Ending{Reason: state, Message: "the handoff has ended"})
}

func (o *loan) state() string {
	if why := session.EndingOf(context.Cause(o.ctx)); why != nil {
		return why.Reason
	}
	return stateOpen
}

func (o *loan) status() status {
	return status{o.state(), o.url, o.note, o.expires.UTC().Truncate(time.Millisecond)}
}
