package proxy

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
)

const (
	// browserTimeout bounds each wait for Chrome: for a private browser, a connection or its version.
	browserTimeout = time.Minute
	// maxLaunches is how often a session is placed on a node whose Chrome then fails.
	maxLaunches = 3

	// nameGrace is how long a newcomer waits for a name's holder to end. A client
	// that reconnects at once can arrive before the news that it left.
	nameGrace = time.Second
	// namePause is the wait before asking again for a name whose session is starting, ending or on a dead node.
	namePause = 100 * time.Millisecond
)

var errNoExclusiveHost = fault.BadOption.Errorf("no node can host mode=exclusive, since each pools Chromes that run elsewhere (--upstream) " +
	"or is of a release without that mode; use another mode, or add a node that can")

// Open waits in the queue for a turn, and returns a session with a private
// browser on some node. If the name is that of a session with [Options.KeepAlive],
// it takes that over at once. The caller must Close it; ctx bounds only the wait. A refusal is an
// [*Error], and a caller who gives up gets ctx's error. Neither leaves anything behind.
func (s *Server) Open(ctx context.Context, options Options) (*Session, error) {
	return s.open(ctx, options, func(*Session) error { return nil })
}

// open counts first as part of the start: if another node fails during it, the session goes elsewhere.
func (s *Server) open(ctx context.Context, options Options, first func(*Session) error) (*Session, error) {
	terms, err := s.termsFor(options)
	if err != nil {
		return nil, err
	}
	s.history.add(terms.Tenant, sample{Arrivals: 1})
	admit := func(session *Session) error { return session.admit(first) }
	session, err := s.start(ctx, terms, admit)
	if errors.Is(err, errNoExclusiveHost) && terms.Options.Mode == cdp.Shared {
		terms.Mode, terms.Alone = cdp.Shared, false
		return s.start(ctx, terms, admit)
	}
	return session, err
}

// Attach returns a further hold on a tenant's running session, on whichever node
// it is. It does not queue, disturb the session's client or keep the session
// from being idle. The caller must Close it, which leaves the session running.
func (s *Server) Attach(ctx context.Context, tenant, name string) (*Session, error) {
	terms, err := s.termsFor(Options{Tenant: tenant, Name: name, watching: true})
	if err != nil {
		return nil, err
	}
	node, err := s.locate(ctx, terms.key())
	if err != nil {
		return nil, err
	}
	return s.start(ctx, terms, func(session *Session) error {
		if err := session.join(node); err != nil {
			return err
		}
		return session.settle(func(*Session) error { return nil })
	})
}

func (s *Session) admit(first func(*Session) error) error {
	s.queued.Store(true)
	defer s.queued.Store(false)
	ctx, cancel := withTimeout(s.ctx, s.server.cfg.QueueTimeout)
	defer cancel()
	defer context.AfterFunc(s.server.turnAway, cancel)()

	var grant *limiter.Grant // the last one, whose place in the queue is kept
	defer func() {
		if grant != nil && (!grant.Local() || s.place == nil) {
			grant.Release() // a grant that was claimed is the hosting node's, and stays
		}
	}()
	var failure error // of the last node that could not be reached
	launches := 0
	for {
		var err error
		grant, err = s.queue(ctx, grant)
		taken, resuming := errors.AsType[*limiter.NameInUseError](err)
		switch {
		case resuming:
			err = s.join(peerNode{taken.Node, taken.Address})
		case err != nil:
			return s.queueRefusal(ctx, err, failure)
		default:
			err = s.use(grant)
		}
		if err == nil {
			err = s.settle(first)
		}
		if err == nil || s.ctx.Err() != nil {
			return err
		}
		refusal, refused := errors.AsType[*Error](err)
		notNow := refused && refusal.Code == errProfileNotNow.Code
		if !notNow && grant != nil && grant.Local() && (s.place != nil || !s.server.aside.Load()) {
			return err // this node would be chosen again
		}
		switch {
		case notNow:
		case !refused || refusal.Code == fault.NotReady.Name:
			s.server.metrics.relayFailures.Inc()
			if failure == nil || failure.Error() != err.Error() {
				s.log.Warn("relay failed; the client waits again", "error", err)
			}
			failure = err
		case refusal.Code == fault.NoBrowser.Name && !resuming:
			if launches++; launches == maxLaunches {
				return err
			}
		case refusal.Code != fault.Draining.Name && refusal.Code != fault.NotFound.Name:
			return err
		}
		if resuming || notNow {
			select {
			case <-ctx.Done():
				return s.queueRefusal(ctx, ctx.Err(), failure)
			case <-time.After(namePause):
			}
		}
	}
}

// queue waits for a grant: in the place of the last one, if there was one.
func (s *Session) queue(ctx context.Context, last *limiter.Grant) (*limiter.Grant, error) {
	if last != nil && s.options.Profile == "" {
		return last.Requeue(ctx)
	}
	if last == nil && s.server.sessions.find(s.options.key()) != nil {
		// This needs no Redis, so a session can be resumed here while that is away.
		return nil, &limiter.NameInUseError{Node: s.server.cfg.Node}
	}
	s.log.Debug("session queued", "client", s.options.client, "pages", s.options.Pages)
	ticket := limiter.Ticket{
		Tenant:      s.options.Tenant,
		Name:        s.options.Name,
		Kind:        string(s.options.Mode),
		NewKind:     s.options.Mode == cdp.Exclusive,
		Pages:       s.options.Pages,
		MaxSessions: s.options.maxSessions,
		MaxPages:    s.options.maxPages,
		MaxQueue:    s.options.maxQueue,
	}
	if s.options.Profile != "" {
		return s.queueForProfile(ctx, ticket, last)
	}
	return s.server.limiter.Acquire(ctx, ticket)
}

// use places s where its grant says.
func (s *Session) use(grant *limiter.Grant) (err error) {
	waited := time.Since(s.arrived)
	s.server.lastGrant.Store(new(time.Now()))
	switch {
	case !grant.Local():
		err = s.relayTo(peerNode{grant.Node(), grant.Address()}, grant.ID())
	case s.options.Mode == cdp.Exclusive && !s.server.pool.Launches():
		err = errNoExclusiveHost // the limiter was not told, by its KindCapacity
	default:
		err = s.host(grant, waited)
	}
	if err == nil {
		s.server.metrics.wait.WithLabelValues(s.options.Tenant).Observe(waited.Seconds())
		s.server.history.add(s.options.Tenant, sample{WaitSeconds: seconds(waited)})
	}
	return err
}

// join places s with the session of its name that node has.
func (s *Session) join(node peerNode) error {
	if node.name == s.server.cfg.Node {
		return s.joinHere()
	}
	return s.relayTo(node, "")
}

func (s *Session) joinHere() error {
	h := s.server.sessions.find(s.options.key())
	switch {
	case h == nil:
		return noSession(s.options.key())
	case s.options.watching:
		h.bind(s)
		return nil
	case s.inTurn():
		return h.awaitTurn(s)
	case h.takeOver(s):
		return nil
	}
	select {
	case <-h.ctx.Done():
		<-h.disposed
		return noSession(s.options.key())
	case <-time.After(nameGrace):
		return fault.NameInUse.Errorf("a session named %q exists; choose another name, or end it with DELETE /sessions/%[1]s. Only a session opened with keepAlive can be resumed, and only at browser level", s.Name())
	}
}

// settle runs first, and commits s to its place. A remote place that fails is given up.
func (s *Session) settle(first func(*Session) error) error {
	err := first(s)
	switch r, relayed := s.place.(*remote); {
	case !relayed:
	case err == nil:
		r.follow(s)
	default:
		r.link.goodbye(fault.EndClientLeft)
		r.link.close()
		s.place = nil
	}
	return err
}

// queueRefusal explains a wait that ended with err.
func (s *Session) queueRefusal(ctx context.Context, err, failure error) error {
	server := s.server
	switch {
	case errors.As(err, new(*Error)):
		return err
	case errors.Is(err, limiter.ErrQueueFull):
		return fault.QueueFull.Errorf("%v", err)
	case errors.Is(err, limiter.ErrTooManyPages):
		return fault.TooManyPages.Errorf("%v", err)
	case errors.Is(err, limiter.ErrNoHost):
		return errNoExclusiveHost
	case server.turnAway.Err() != nil, errors.Is(err, limiter.ErrClosed):
		return errDraining
	case ctx.Err() == nil:
		return fault.NotReady.Errorf("the queue is not available (%v); retry later", err)
	}
	if err := server.limiter.Ready(); err != nil {
		return fault.QueueTimeout.Errorf("nobody could be admitted within %s (%v); retry later", server.cfg.QueueTimeout, err)
	}
	if failure != nil {
		return fault.QueueTimeout.Errorf("no session could be started within %s (%v); retry later, or check that node's --advertise", server.cfg.QueueTimeout, failure)
	}
	if s.options.Profile != "" {
		return fault.QueueTimeout.Errorf("the profile %q did not come free within %s; see in GET /profiles/%[1]s whether it is reserved, or raise a limit of its node (%[3]s)",
			s.options.Profile, server.cfg.QueueTimeout, s.limits())
	}
	return fault.QueueTimeout.Errorf("no session came free within %s; retry later, or raise --queue-timeout or a limit (%s)", server.cfg.QueueTimeout, s.limits())
}

// limits names the settings that can keep this session waiting.
func (s *Session) limits() string {
	limits := "--capacity, --max-sessions, --max-pages"
	if s.options.Mode == cdp.Dedicated {
		limits += ", --max-dedicated"
	}
	if s.options.maxSessions > 0 {
		limits += ", the tenant's max-sessions"
	}
	if s.options.maxPages > 0 {
		limits += ", the tenant's max-pages"
	}
	ctx, cancel := context.WithTimeout(s.ctx, statusTimeout)
	defer cancel()
	if fleet, err := s.server.limiter.Status(ctx); err == nil && fleet.Owed > 0 {
		limits += fmt.Sprintf("; tenants' reserved-sessions keep %d of the slots", fleet.Owed)
	}
	return limits
}

// refusal explains a step that failed with err, perhaps because the session was ended under it.
func (s *Session) refusal(err error) error {
	switch cause := context.Cause(s.ctx); {
	case cause == nil:
		return asRefusal(err)
	case errors.Is(cause, fault.EndShutdown):
		return errDraining
	case errors.Is(cause, fault.EndLeaseLost), errors.Is(cause, fault.EndNodeLost):
		return fault.NotReady.Errorf("%s", endingOf(cause).Message)
	case errors.Is(cause, fault.EndBrowserGone):
		return fault.NoBrowser.Errorf("%s", endingOf(cause).Message)
	case errors.Is(cause, fault.EndMemoryLimit):
		return fault.MemoryLimit.Errorf("%s", endingOf(cause).Message)
	case errors.Is(cause, fault.EndInternal):
		return fault.Internal.Errorf("%s", fault.EndInternal.Message)
	default:
		return fault.SessionEnded.Errorf("%s", endingOf(cause).Message)
	}
}

// asRefusal words a failure to start or connect. Those that are not refusals already are of reaching another node.
func asRefusal(err error) *Error {
	if refusal, ok := errors.AsType[*Error](err); ok {
		return refusal
	}
	return fault.NodeUnreachable.Errorf("another node did not answer (%v); retry, and check its --advertise if it goes on", err)
}

func noSession(key sessionKey) *Error {
	return fault.NotFound.Errorf("the tenant %.64q has no session named %.128q; GET /sessions lists those that there are", key.tenant, key.name)
}

func browserUnavailable(err error) *Error {
	return fault.NoBrowser.Errorf("Chrome is not available (%v); retry, and see /readyz if it goes on", err)
}

// withTimeout is context.WithTimeout, except that zero means no limit.
func withTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	if timeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, timeout)
}

func rounded(d time.Duration) string { return d.Round(time.Millisecond).String() }
