package browserbase

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

const (
	// maxUnclaimed is how long a session waits for its first client.
	maxUnclaimed = 15 * time.Minute
	// maxVisitors is how many sockets one session may have, whether they wait or not.
	maxVisitors = 32
	// leavingGrace is how long a newcomer to a kept session waits for its client to leave, before it joins beside that.
	// A client that reconnects at once can arrive before the news that it left.
	leavingGrace = 500 * time.Millisecond
)

// The statuses of a session.
const (
	pending   = "PENDING"
	running   = "RUNNING"
	completed = "COMPLETED"
	timedOut  = "TIMED_OUT"
	failed    = "ERROR"
)

var (
	endReleased  = fault.Saying(fault.EndDeleted, "the session was released")
	endUnclaimed = fault.Saying(fault.EndTimeout, "no client connected in time")
	endUnkept    = fault.Saying(fault.EndKeepAlive, "no client came back within --max-keep-alive")
	endRevoked   = fault.Saying(fault.EndTenantRemoved, "the access token that created the session has been replaced")
)

// A booking is a session from its creation to its end. Once that runs, the booking is its holder, and lends the hold
// to one client at a time. So it knows of every ending, and no socket can start the session anew.
type booking struct {
	// These are fixed.
	dialect   *dialect
	options   session.Options
	site      string        // the address by which its creator knows the fleet
	token     string        // its creator's access token, if the server asks for one
	key       []byte        // signs its tickets
	keepAlive time.Duration // how long it waits for its client's return
	ctx       context.Context
	cancel    context.CancelCauseFunc // with its ending
	entrance  chan struct{}           // a lock that a context can give up on, held while a visitor is in the queue
	hold      chan struct{}           // has an element while a client has the hold
	changed   chan struct{}           // tells run to look again
	over      chan struct{}           // closed once the browser has gone, and the status is the last

	visitors atomic.Int32

	mu      sync.Mutex
	told    description
	session *session.Session // nil before it runs, and once it is over
	clients int              // that came for the hold, and wait or are connected
	left    time.Time        // when the last client that was connected left; zero before that
}

// A description is a session as the SDK has it.
type description struct {
	ID           string                     `json:"id"`
	Status       string                     `json:"status"`
	CreatedAt    time.Time                  `json:"createdAt"`
	StartedAt    time.Time                  `json:"startedAt"`
	UpdatedAt    time.Time                  `json:"updatedAt"`
	ExpiresAt    time.Time                  `json:"expiresAt"`
	EndedAt      time.Time                  `json:"endedAt,omitzero"`
	KeepAlive    bool                       `json:"keepAlive"`
	ProjectID    string                     `json:"projectId"`
	ProxyBytes   int                        `json:"proxyBytes"` // through Browserbase's proxies, and so none
	Region       string                     `json:"region"`
	ContextID    string                     `json:"contextId,omitempty"`
	UserMetadata map[string]json.RawMessage `json:"userMetadata,omitempty"`
	ConnectURL   string                     `json:"connectUrl,omitempty"`
	// These two are ours.
	Ending string `json:"ending,omitempty"`
	Record string `json:"record,omitempty"`
}

func now() time.Time { return time.Now().UTC().Truncate(time.Millisecond) }

func (d *dialect) newBooking(options session.Options, terms session.Terms, site, token string, told description) *booking {
	b := &booking{
		dialect: d, options: options, site: site, token: token, key: []byte(rand.Text()), keepAlive: terms.KeepAlive, told: told,
		entrance: make(chan struct{}, 1), hold: make(chan struct{}, 1), changed: make(chan struct{}, 1), over: make(chan struct{}),
	}
	b.options.KeepAlive, b.options.Timeout = 0, terms.Timeout
	b.ctx, b.cancel = context.WithCancelCause(context.Background())
	at := now()
	b.told.ID, b.told.Status, b.told.Region = options.Name, pending, region
	b.told.CreatedAt, b.told.StartedAt, b.told.UpdatedAt, b.told.ExpiresAt = at, at, at, at.Add(terms.Timeout)
	return b
}

func (b *booking) sessionKey() session.Key {
	return session.Key{Tenant: b.options.Tenant, Name: b.options.Name}
}

func (b *booking) describe() description {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.told
}

// update changes the booking under its lock, and has run look at it.
func (b *booking) update(change func()) {
	b.mu.Lock()
	defer b.mu.Unlock()
	change()
	select {
	case b.changed <- struct{}{}:
	default:
	}
}

// run is the booking's life.
func (b *booking) run() {
	defer b.finish()
	for b.ctx.Err() == nil {
		b.watch()
	}
}

// watch waits for one change. While no client is there, the booking's own clock runs in place of the idle timeout.
func (b *booking) watch() {
	b.mu.Lock()
	s, attended := b.session, b.clients > 0
	deadline, why := b.left.Add(b.keepAlive), endUnkept
	if b.left.IsZero() {
		deadline, why = b.told.CreatedAt.Add(min(b.options.Timeout, maxUnclaimed)), endUnclaimed
	}
	b.mu.Unlock()

	var ended, draining <-chan struct{}
	var timeUp <-chan time.Time
	if s != nil {
		ended = s.Context().Done()
	} else if !attended {
		draining = b.dialect.Sessions.Closing().Done()
	}
	if !attended {
		if timeUp = time.After(time.Until(deadline)); s != nil {
			defer b.dialect.keep(s)()
		}
	}
	select {
	case <-b.changed:
	case <-b.ctx.Done():
	case <-ended:
		b.cancel(s.Ending())
	case <-b.dialect.Sessions.Empty():
		b.cancel(fault.EndShutdown)
	case <-draining:
		b.endUnchanged(fault.EndShutdown)
	case <-timeUp:
		b.endUnchanged(why)
	}
}

// endUnchanged ends the booking, unless what watch saw no longer holds.
func (b *booking) endUnchanged(why *fault.Ending) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.changed) == 0 {
		b.cancel(why)
	}
}

// finish tells of the ending only when the browser has gone, by when its cookies are in its context.
func (b *booking) finish() {
	defer close(b.over)
	b.cancel(fault.EndInternal) // after a panic
	b.entrance <- struct{}{}    // for good
	why := b.ending()
	if s := b.session; s != nil {
		s.End(why)
		<-s.Disposed()
		why = s.Ending()
	}
	b.update(func() {
		b.session, b.options.Proxy = nil, nil
		b.told.Status, b.told.Ending, b.told.EndedAt = statusAfter(why), why.Error(), now()
		b.told.UpdatedAt = b.told.EndedAt
	})
	b.dialect.bookings.retire(b)
}

func statusAfter(why *fault.Ending) string {
	switch why.Reason {
	case fault.EndClientLeft.Reason, fault.EndBrowserClosed.Reason, fault.EndDeleted.Reason:
		return completed
	case fault.EndTimeout.Reason, fault.EndIdle.Reason, fault.EndKeepAlive.Reason:
		return timedOut
	}
	return failed
}

func (b *booking) ending() *fault.Ending { return session.EndingOf(context.Cause(b.ctx)) }

// refusal is for a visitor who comes too late.
func (b *booking) refusal() error {
	return fault.SessionEnded.Errorf("the session has ended (%v); create another", b.ending())
}

// A visit is one socket's stay.
type visit struct {
	booking *booking
	session *session.Session
	client  bool // it came for the hold
	holds   bool
}

// enter returns once the session runs, and queues for it if nobody else is doing so. A client gets the hold unless
// another has it. An error is a refusal or ctx's, and leaves the booking for the next. The caller must leave the visit.
func (b *booking) enter(ctx context.Context, request session.Request, client bool) (*visit, error) {
	if b.visitors.Add(1) > maxVisitors {
		b.visitors.Add(-1)
		return nil, fault.TooManyJoiners.Errorf("the session has %d sockets, which is the limit; close one", maxVisitors)
	}
	v := &visit{booking: b, client: client}
	if client {
		b.update(func() { b.clients++ })
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(b.ctx, cancel)()
	err := v.admit(ctx, request)
	if err == nil && client && !v.holds {
		v.awaitHold(ctx)
	}
	if b.ctx.Err() != nil {
		err = b.refusal()
	}
	if err != nil {
		v.leave(fault.EndClientLeft)
		return nil, err
	}
	return v, nil
}

func (v *visit) admit(ctx context.Context, request session.Request) error {
	b := v.booking
	select {
	case b.entrance <- struct{}{}:
		defer func() { <-b.entrance }()
	case <-ctx.Done():
		return ctx.Err()
	}
	if b.ctx.Err() != nil {
		return b.refusal()
	}
	if b.session == nil {
		if err := b.start(ctx, request); err != nil {
			return err
		}
	}
	if v.session = b.session; v.client {
		select {
		case b.hold <- struct{}{}:
			v.holds = true
		default:
		}
	}
	return nil
}

// awaitHold makes a client the holder, or else a joiner. A kept session lasts while either is there,
// since the holder may be the dead socket of this very client.
func (v *visit) awaitHold(ctx context.Context) {
	b := v.booking
	if b.keepAlive > 0 {
		select {
		case b.hold <- struct{}{}:
			v.holds = true
		case <-time.After(leavingGrace):
		case <-ctx.Done():
		}
	}
}

// start is called with the entrance held.
func (b *booking) start(ctx context.Context, request session.Request) error {
	d, contextID := b.dialect, b.describe().ContextID
	if owner, _ := d.Tenants.Identify(b.token); d.Tenants.NeedsToken() && owner != b.options.Tenant {
		b.cancel(endRevoked) // no listing of ours shows it yet, so nobody could have deleted it after a leak
		return b.refusal()
	}
	if isJar(contextID) {
		d.awaitWriters(ctx, b.options.Tenant, contextID)
		if _, err := d.findContext(ctx, b.options.Tenant, contextID); err != nil {
			return err
		}
	}
	request.Options = b.options
	s, err := d.Sessions.Open(ctx, request, func(s *session.Session) error {
		if !isJar(contextID) || s.Cookies != "" {
			return nil
		}
		return d.lendContext(s, contextID)
	})
	if fault.SessionEnded.Is(err) { // while it waited: with its tenant, or by DELETE /sessions
		b.endIfOrphaned()
		b.cancel(fault.Saying(fault.EndDeleted, err.Error()))
	}
	if err != nil {
		return err
	}
	b.update(func() {
		at := now()
		b.session, b.told.Status, b.told.Record = s, running, s.RecordID
		b.told.StartedAt, b.told.UpdatedAt, b.told.ExpiresAt = at, at, at.Add(s.Timeout)
	})
	return nil
}

func (b *booking) endIfOrphaned() {
	if _, found := b.dialect.Tenants.Get(b.options.Tenant); !found {
		b.cancel(fault.EndTenantRemoved)
	}
}

// leave ends the session with its client, unless it is kept alive and the client has only disconnected.
func (v *visit) leave(why *fault.Ending) {
	b := v.booking
	defer b.visitors.Add(-1)
	if v.holds && (b.keepAlive == 0 || !fault.IsDisconnect(why)) {
		b.cancel(why)
	}
	if v.client {
		b.update(func() {
			if b.clients--; v.session != nil {
				b.left = time.Now()
			}
			if v.holds {
				<-b.hold
			}
		})
	}
}
