package cdp

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	proto "github.com/chromedp/cdproto/target"
)

// Conn is one client's connection to a session. It owns its command ids, its
// subscriptions and its target sessions, and all of them end with it.
type Conn struct {
	mux      *Mux
	session  *Session
	readable chan struct{}   // there are messages, or the connection has ended
	life     context.Context // ends its waits for page tokens
	cancel   context.CancelFunc
	watching bool     // its looks bring no first page
	porter   bool     // see [Session.Porter]
	joiner   *joiner  // nil for any other connection
	binding  *binding // nil unless its client is a page

	// The sender's.
	parser               requestParser
	sentCount, sentBytes int // in this turn

	// Under mux.mu.
	err            error
	browser        *targetSession            // on a browser target made for this connection
	root           *targetSession            // takes commands with no session id: browser, or a page
	targetSessions map[string]*targetSession // by alias, all but the root
	attaching      int                       // target sessions asked for
	inFlight       int
	inFlightBytes  int
	backlog        [][]byte
	backlogBytes   int
	meter          func(bytes int)
	pageMeter      *pageMeter
	hearsOfFiles   bool
	bindings       []*binding // that it has asked for
}

// Connect opens a connection that behaves like a browser's own websocket.
func (s *Session) Connect(ctx context.Context) (*Conn, error) { return s.connect(ctx, false, nil) }

// Watch is Connect for an onlooker: in a session that has had no page, it does not make the first appear.
func (s *Session) Watch(ctx context.Context) (*Conn, error) { return s.connect(ctx, true, nil) }

func (s *Session) connect(ctx context.Context, watching bool, j *joiner) (*Conn, error) {
	c := s.newConn(watching, j)
	err := s.mux.awaitFor(ctx, s, c.open)
	if err == nil {
		err = s.realize(ctx) // a phantom serves only the connection that it was shown to
	}
	if err != nil {
		c.Close()
		return nil, fmt.Errorf("connect to a private browser: %w", err)
	}
	return c, nil
}

func (s *Session) newConn(watching bool, j *joiner) *Conn {
	c := &Conn{mux: s.mux, session: s, watching: watching, joiner: j, readable: make(chan struct{}, 1), targetSessions: map[string]*targetSession{}}
	c.life, c.cancel = context.WithCancel(s.life)
	return c
}

// open gives a new connection its browser target.
func (c *Conn) open(then func(error)) {
	m, s := c.mux, c.session
	m.attach(m.root, proto.CommandAttachToBrowserTarget, nil, func(ts *targetSession, err error) {
		switch {
		case err != nil:
			then(err)
		case s.ended() || c.err != nil:
			m.detach(ts)
			then(cmp.Or(s.Err(), c.err))
		default:
			ts.conn, c.browser, c.root = c, ts, ts
			ts.target.clients = append(ts.target.clients, ts)
			s.conns[c] = struct{}{}
			then(nil)
		}
	})
}

// Send takes one message from the client, and keeps no reference to it. A bad
// command is answered with an error; Send itself fails only once the connection
// has ended. It may block while Chrome catches up, so that a client that floods
// takes turns with the others. Only one goroutine may call it.
func (c *Conn) Send(ctx context.Context, message []byte) error {
	return c.mux.unlocked(c.session, func() error { return c.send(ctx, message) })
}

func (c *Conn) send(ctx context.Context, message []byte) error {
	cmd, rule, err := c.prepare(ctx, message)
	if err != nil {
		refusal := refuse(message, err)
		return c.ifOpen(func() { c.push(refusal) })
	}
	var inFlight int
	var heldUp <-chan struct{}
	if err := c.ifOpen(func() { c.dispatch(cmd, rule); inFlight, heldUp = c.inFlight, cmd.holdsUp }); err != nil {
		return err
	}
	if heldUp != nil {
		select {
		case <-heldUp:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
	return c.takeTurns(ctx, len(message), inFlight)
}

// prepare does what can't be done under the lock: it parses a message, looks for the
// files that it names, and waits for the first page if the command needs that.
func (c *Conn) prepare(ctx context.Context, message []byte) (*command, rule, error) {
	s := c.session
	swap := s.swap.Load()
	if swap != nil {
		message = swap.toReal(message)
	}
	request, err := c.parser.parse(message)
	if err != nil {
		return nil, rule{}, err
	}
	if s.isOwn(request.method) && c.binding == nil && !c.isViewerCommand(request.method) {
		return &command{request: request, conn: c, size: len(message)}, c.runOwn(ctx, request), nil
	}
	if swap == nil && c.needsRealPage(request, message) {
		if err := s.realize(ctx); err != nil {
			return nil, rule{}, err
		}
		return c.prepare(ctx, message)
	}
	cmd, rule := &command{request: request, conn: c, size: len(message)}, c.ruleFor(request.method)
	if rule.verdict == refused {
		s.config.Log.Debug("command refused", "method", fmt.Sprintf("%.100s", request.method))
	}
	if rule.onBrowser != nil && c.isBrowser(request.session) {
		rule.handler, rule.reach = rule.onBrowser, onlyBrowser
	}
	if c.joiner != nil {
		rule = rule.forJoiner(request.method)
	}
	if rule.handler != nil {
		err = cmd.open()
	}
	if err == nil && rule.handler != nil {
		cmd.uploadErr = resolveUploads(cmd)
	}
	if err == nil && rule.looks && !c.watching {
		err = s.showFirstPage(ctx, cmd)
	}
	return cmd, rule, err
}

// isBrowser reports whether commands with this session id go to a browser target. It takes the lock.
func (c *Conn) isBrowser(session string) bool {
	c.mux.mu.Lock()
	defer c.mux.mu.Unlock()
	ts := c.root
	if session != "" {
		ts = c.targetSessions[session]
	}
	return ts != nil && ts.target.kind == kindBrowser
}

// ifOpen takes the lock and runs f, unless the connection has ended.
func (c *Conn) ifOpen(f func()) (err error) {
	returned := c.mux.lockedFor(c.session, func() {
		if err = c.err; err == nil {
			f()
		}
	})
	if !returned {
		return ErrInternal
	}
	return err
}

func (c *Conn) dispatch(cmd *command, rule rule) {
	c.inFlight++
	c.inFlightBytes += cmd.size
	cmd.from = c.root
	if cmd.session != "" {
		from := c.targetSessions[cmd.session]
		if from == nil {
			cmd.fail(errNoSession)
			return
		}
		cmd.from = from
	}
	var err error
	switch {
	case c.inFlight > maxInFlight:
		err = fmt.Errorf("more than %d commands await a reply on this connection; wait for some", maxInFlight)
	case c.inFlightBytes > maxInFlightBytes:
		err = fmt.Errorf("more than %d MiB of commands await a reply on this connection; wait for some", maxInFlightBytes>>20)
	case cmd.from.target.isBarredTo(c):
		err = errHoldersExtensions
	case cmd.tellSwallowed():
	default:
		c.session.activity.note(cmd)
		cmd.noteErrand()
		cmd.notePageDomain()
		cmd.hookCommand()
		watchCookies(cmd)
		if c.mux.commons != nil {
			c.mux.commons.see(cmd)
		}
		err = rule.apply(cmd)
	}
	if err != nil {
		cmd.noteRefusal(err)
		cmd.noteSwallowed(err)
		cmd.fail(err)
	}
}

// takeTurns keeps one client's commands from piling up in front of the others'.
// Chrome reads its pipe as fast as it is written, so the pipe gives no back
// pressure, and replies can't give it because a command may rightly never have one.
func (c *Conn) takeTurns(ctx context.Context, size, inFlight int) error {
	c.sentCount++
	c.sentBytes += size
	if c.sentCount < turnCommands && c.sentBytes < turnBytes {
		return nil
	}
	ahead := inFlight > turnCommands/4 || c.sentBytes >= turnBytes && inFlight > 1
	c.sentCount, c.sentBytes = 0, 0
	if !ahead {
		return nil
	}
	return c.mux.Ping(ctx)
}

// Receive blocks until there are messages for the client and returns them all,
// in order. After the last, it returns why the connection ended. Only one
// goroutine may call it.
func (c *Conn) Receive(ctx context.Context) ([][]byte, error) {
	for {
		c.mux.mu.Lock()
		messages, err := c.backlog, c.err
		c.backlog, c.backlogBytes = nil, 0
		c.mux.mu.Unlock()
		if len(messages) > 0 {
			if swap := c.session.swap.Load(); swap != nil {
				for _, message := range messages {
					swap.toClient(message)
				}
			}
			return messages, nil
		}
		if err != nil {
			return nil, err
		}
		select {
		case <-c.readable:
		case <-ctx.Done():
			return nil, ctx.Err()
		}
	}
}

// Done is closed when the connection has ended, even if messages are left for Receive.
func (c *Conn) Done() <-chan struct{} { return c.life.Done() }

// Err returns why the connection ended, or nil while it lasts.
func (c *Conn) Err() error {
	return c.ifOpen(func() {})
}

// InFlight returns how many commands await a reply, with those of the pages to which it has exposed the protocol.
func (c *Conn) InFlight() int {
	c.mux.mu.Lock()
	defer c.mux.mu.Unlock()
	count := c.inFlight
	for _, b := range c.bindings {
		count += b.conn.inFlight
	}
	return count
}

// Close ends the connection: what it had paused is resumed, and its target
// sessions are detached. The session lives on. Close doesn't block, and a second
// call does nothing.
func (c *Conn) Close() { c.session.locked(func() { c.end(ErrClosed) }) }

// Meter has count told the size of each message that waits for Receive, now and from now on.
// It is called under the Mux's lock, so it must neither block nor call the Mux.
func (c *Conn) Meter(count func(bytes int)) {
	c.session.locked(func() {
		c.meter = count
		for _, message := range c.backlog {
			count(len(message))
		}
	})
}

// push queues a message for the client, which takes it over.
func (c *Conn) push(message []byte) {
	const overhead = 64 // so that tiny messages count for what they cost
	switch {
	case c.err != nil:
	case c.backlogBytes > maxBacklogBytes:
		// Callers may be walking the tables, so those are cleared afterwards.
		c.err, c.backlog = ErrSlowClient, nil
		c.mux.waits.Go(c.Close)
	default:
		c.backlog = append(c.backlog, message)
		c.backlogBytes += len(message) + overhead
		if c.meter != nil {
			c.meter(len(message))
		}
	}
	signal(c.readable)
}

// hangUp tells the client of the end, and keeps the first reason.
func (c *Conn) hangUp(why error) {
	if c.err == nil {
		c.err = why
		signal(c.readable)
	}
	c.cancel()
}

func (c *Conn) end(why error) {
	c.hangUp(why)
	c.endBindings(why)
	s := c.session
	if _, open := s.conns[c]; !open {
		return
	}
	delete(s.conns, c)
	c.closeUnseen()
	if c.joiner != nil {
		c.leave()
	} else {
		c.mux.detach(c.browser)
	}
	for _, context := range slices.Clone(s.contexts) {
		if context.endsWith == c {
			c.mux.dispose(context, nil)
		}
	}
}
