package bridge

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/internal/cdpclient"
)

const (
	// A client is read this far ahead, so that its leaving is seen while it waits in the queue.
	readAhead = 256
	// maxBacklogBytes may wait for a client before it is dropped, as on the server.
	maxBacklogBytes = 256 << 20
)

var (
	errSlowClient = errors.New("the client has stopped reading")
	errNoSession  = errors.New("Session with given id not found.") //nolint:staticcheck // Chrome's words, which clients match
)

// A client is one local connection onto a session.
type client struct {
	session   *Session
	transport Transport
	ctx       context.Context
	cancel    context.CancelCauseFunc
	readable  chan struct{}

	// Fixed before any event is routed to it.
	root    target.SessionID // the target session that takes its commands with no session id
	browser target.SessionID // the one made for it, if any, with which all its others go

	mu           sync.Mutex
	backlog      [][]byte
	backlogBytes int
}

// Serve gives a client the connection's own root, and closes its transport when
// it or the session ends. Only one client of a session may come this way.
func (s *Session) Serve(transport Transport) {
	s.serve(transport, func(c *client) error {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.owners[""] = c
		return nil
	})
}

// serveAttached gives a client target sessions of its own: one on the browser, and under that one on a page if it names any.
func (s *Session) serveAttached(transport Transport, page target.ID) {
	s.serve(transport, func(c *client) error {
		take := func(reply message) error {
			var made target.AttachToTargetResult
			if err := reply.Into(&made); err != nil {
				return err
			}
			s.mu.Lock()
			defer s.mu.Unlock()
			c.root, s.owners[made.SessionID] = made.SessionID, c
			return nil
		}
		if page == "" {
			return plainly(s.conn.On("").Await(s.ctx, target.CommandAttachToBrowserTarget, nil, take))
		}
		var browser target.AttachToBrowserTargetResult
		if err := s.call(target.CommandAttachToBrowserTarget, nil, &browser); err != nil {
			return err
		}
		c.browser = browser.SessionID
		return plainly(s.conn.On(c.browser).Await(s.ctx, target.CommandAttachToTarget, target.AttachToTargetParams{TargetID: page, Flatten: new(true)}, take))
	})
}

func (s *Session) serve(transport Transport, attach func(*client) error) {
	c := &client{session: s, transport: transport, readable: make(chan struct{}, 1)}
	c.ctx, c.cancel = context.WithCancelCause(s.ctx)
	var loops sync.WaitGroup
	defer loops.Wait()
	defer transport.Close()
	commands, done := make(chan []byte, readAhead), make(chan struct{})
	defer close(done)
	loops.Go(func() { c.readLoop(commands, done) })

	err := s.admitted(c.ctx)
	if err == nil {
		defer c.detach()
		err = attach(c)
	}
	if err != nil {
		c.refuse(commands, err)
		return
	}
	loops.Go(func() { c.commandLoop(commands) })
	// It is given a moment to read the last messages.
	defer context.AfterFunc(c.ctx, func() { time.AfterFunc(closeTimeout, func() { transport.Close() }) })()
	c.cancel(c.writeLoop())
}

func (c *client) readLoop(commands chan<- []byte, done <-chan struct{}) {
	defer close(commands)
	for {
		command, err := c.transport.Read()
		if err != nil {
			c.cancel(errClosed)
			return
		}
		select {
		case commands <- command:
		case <-done:
			return
		}
	}
}

// refuse answers the first command with the reason, since most launchers would otherwise say only that the browser went.
func (c *client) refuse(commands <-chan []byte, why error) {
	if errors.Is(why, errClosed) {
		return
	}
	select {
	case data := <-commands:
		if command, err := cdpclient.Parse(data); err == nil {
			_ = c.transport.Write([][]byte{refusal(command, codeServer, why).Bytes()})
		}
	case <-time.After(closeTimeout):
	}
}

// commandLoop keeps the commands in order, so those behind an upload wait for it.
func (c *client) commandLoop(commands <-chan []byte) {
	for data := range commands {
		command, err := cdpclient.Parse(data)
		if err != nil || command.ID == nil {
			c.push(refusal(command, codeParse, errors.New("Message must be a JSON object with an integer 'id' property"))) //nolint:staticcheck // as Chrome's
			continue
		}
		if command.SessionID != "" && !c.owns(command.SessionID) {
			command.SessionID = ""
			c.push(refusal(command, codeNoSession, errNoSession))
			continue
		}
		if command.SessionID == "" {
			command.SessionID = c.root
		}
		replied, err := c.carry(&command)
		if err != nil {
			c.push(refusal(command, codeServer, err))
			continue
		}
		id := command.ID
		_ = c.session.conn.Forward(c.session.ctx, command, func(reply message) { // it fails only once the session has ended
			if reply.ID = id; replied != nil {
				replied(&reply)
			}
			c.push(reply)
		})
	}
}

func (c *client) owns(sessionID target.SessionID) bool {
	c.session.mu.Lock()
	defer c.session.mu.Unlock()
	return c.session.owners[sessionID] == c
}

// carry turns the paths, file: URLs and loopback proxies in a command into the server's. Parameters of the wrong shape
// are left for the server to refuse. replied, unless nil, is to see the reply first, and never waits.
func (c *client) carry(command *message) (replied func(*message), err error) {
	s := c.session
	var change func(members) error
	switch command.Method {
	case "DOM.setFileInputFiles":
		change = func(params members) error { return s.upload(c.ctx, params) }
	case "Input.dispatchDragEvent":
		change = func(params members) (err error) {
			params["data"], err = changed(params["data"], func(data members) error { return s.upload(c.ctx, data) })
			if params["data"] == nil {
				delete(params, "data")
			}
			return err
		}
	case "Browser.setDownloadBehavior", "Page.setDownloadBehavior":
		change = s.downloads.redirect
	case "Page.navigate":
		change = func(params members) (err error) { replied, err = c.carryNavigation(command, params); return err }
	case "Target.createTarget":
		change = func(params members) (err error) { replied, err = s.carryNewPage(params); return err }
	case "Page.setDocumentContent", "Runtime.callFunctionOn":
		if !s.files.used.Load() || !setsContent(command) {
			return nil, nil
		}
		change = func(params members) error { s.files.carryContent(params); return nil }
	case "Runtime.evaluate":
		if !namesFileByBiDi.Match(command.Params) {
			return nil, nil
		}
		change = func(params members) error { c.carryBiDi(params); return nil }
	case "Page.getResourceContent", "Debugger.setBreakpointByUrl":
		change = func(params members) error { s.files.carryResourceName(params); return nil }
	case "Target.createBrowserContext":
		change = func(params members) (err error) { replied, err = s.loopback.carryProxy(params); return err }
	case "Target.disposeBrowserContext":
		change = func(params members) error { replied = s.loopback.dropProxy(params); return nil }
	case "Browser.close": // which removes the session's folder
		s.downloads.wait()
		return nil, nil
	default:
		return nil, nil
	}
	command.Params, err = changed(command.Params, change)
	return replied, err
}

// push queues a message for the client, and never blocks.
func (c *client) push(m message) {
	if m.SessionID == c.root {
		m.SessionID = ""
	}
	data := m.Bytes()
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.backlogBytes > maxBacklogBytes {
		c.cancel(errSlowClient)
		return
	}
	c.backlog, c.backlogBytes = append(c.backlog, data), c.backlogBytes+len(data)
	select {
	case c.readable <- struct{}{}:
	default:
	}
}

func (c *client) writeLoop() error {
	for {
		select {
		case <-c.readable:
		case <-c.ctx.Done():
		}
		ended := context.Cause(c.ctx)
		c.mu.Lock()
		messages := c.backlog
		c.backlog, c.backlogBytes = nil, 0
		c.mu.Unlock()
		if err := c.transport.Write(messages); err != nil {
			return err
		}
		if ended != nil {
			return ended
		}
	}
}

// detach ends the client's target sessions, which resumes whatever they had paused.
func (c *client) detach() {
	s := c.session
	s.mu.Lock()
	maps.DeleteFunc(s.owners, func(_ target.SessionID, owner *client) bool { return owner == c })
	top := cmp.Or(c.browser, c.root)
	s.mu.Unlock()
	if top != "" {
		_ = s.conn.On("").Send(s.ctx, target.CommandDetachFromTarget, target.DetachFromTargetParams{SessionID: top}, nil) // or it has gone with the session
	}
}
