package cdp

import (
	"crypto/rand"
	"fmt"
	"maps"
	"slices"

	proto "github.com/chromedp/cdproto/target"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/traffic"
)

// targetSession is one attachment to a target: a client's, or one of ours.
type targetSession struct {
	id       string // Chrome's
	target   *target
	parent   *targetSession // the one on which Chrome reported it
	children map[*targetSession]struct{}
	calls    map[int64]struct{}
	paused   bool // the target waits for this attachment to resume it
	detached bool
	ahead    bool // it is a client's, and older than the keeper
	hearing  hearing
	carries  *binding

	settings      map[topic]setting
	hearsDialogs  bool // its client has enabled Page
	dialogsClosed int

	// Set once it is a client's.
	conn       *Conn
	alias      string                      // the id that the client knows it by; "" for the root
	shownUnder *targetSession              // its parent as the client sees it
	adopted    map[*targetSession]struct{} // those shown under it that came from a watcher
	discover   proto.Filter
	autoAttach *autoAttach     // of a browser target session
	takesPage  bool            // of a tab: it auto-attaches to its page, and wants it paused
	phantom    *phantomSession // until it has an attachment in Chrome behind it
	downloads  map[string]struct{}
	line       line
	swallowed  *swallowed
	halted     bool      // by its client's Page.waitForDebugger
	screens    []*screen // the last that Chrome took, and those that it is yet to answer for
}

type attachedEvent struct {
	SessionID          string     `json:"sessionId"`
	TargetInfo         targetInfo `json:"targetInfo"`
	WaitingForDebugger bool       `json:"waitingForDebugger"`
}

type detachedEvent struct {
	SessionID string   `json:"sessionId"`
	TargetID  proto.ID `json:"targetId,omitzero"`
}

const methodResume = "Runtime.runIfWaitingForDebugger"

// attach sends a command that makes an attachment, and gives then the attachment.
func (m *Mux) attach(on *targetSession, method string, params any, then func(*targetSession, error)) {
	m.call(on, method, params, func(r reply) {
		attachment, err := result[proto.AttachToTargetResult](r)
		ts := m.targetSessions[string(attachment.SessionID)]
		if err == nil && (ts == nil || ts == m.root) {
			err = errNoTarget
		}
		if err != nil {
			ts = nil
		}
		then(ts, err)
	})
}

func (m *Mux) attachTo(on *targetSession, t *target, then func(*targetSession, error)) {
	m.attach(on, proto.CommandAttachToTarget, proto.AttachToTargetParams{TargetID: t.info.TargetID, Flatten: new(true)}, then)
}

// callOnTarget sends one command to a target, on an attachment made for it.
func (m *Mux) callOnTarget(t *target, method string, params any, then func(reply)) {
	m.attachTo(m.root, t, func(ts *targetSession, err error) {
		if err != nil {
			then(reply{Error: asProtocolError(err)})
			return
		}
		m.call(ts, method, params, func(r reply) {
			m.detach(ts)
			then(r)
		})
	})
}

// attached takes Chrome's report of a new attachment under parent.
func (m *Mux) attached(parent *targetSession, event attachedEvent) {
	t := m.targets[event.TargetInfo.TargetID]
	if t == nil {
		t = m.discovered(event.TargetInfo, true)
	}
	if m.inCommons(t) {
		t = m.reachedFrom(parent, t)
	}
	t.info = event.TargetInfo
	if m.claimPhantom(parent, t, event.SessionID) {
		return
	}
	ts := &targetSession{id: event.SessionID, target: t, paused: event.WaitingForDebugger}
	m.register(ts, parent)

	switch {
	case parent == m.root: // whoever asked gets it with the reply
	case parent == m.tabWatcher.session || parent == m.restWatcher.session:
		m.offer(ts)
	case parent.conn == nil:
		m.keepChild(ts)
	case t.shown && t.owner() == parent.conn.session, t.info.BrowserContextID == "":
		// A browser target, or a worklet, is in no context; it is reached only through a parent.
		ts.paused = ts.paused || len(t.parked) > 0 && parent.waitsFor(t)
		ts.handOver(parent, event.WaitingForDebugger || ts.paused && parent.autoAttach != nil)
	default:
		m.detach(ts)
	}
}

func (m *Mux) register(ts, parent *targetSession) {
	ts.parent, m.targetSessions[ts.id] = parent, ts
	if parent.children == nil {
		parent.children = map[*targetSession]struct{}{}
	}
	parent.children[ts] = struct{}{}
}

// randomID looks like the ids that Chrome gives targets and target sessions.
func randomID() string {
	var random [sessionIDSize / 2]byte
	_, _ = rand.Read(random[:]) // never fails
	return fmt.Sprintf("%X", random)
}

// handOver makes an attachment a client's, and tells the client.
func (ts *targetSession) handOver(under *targetSession, waiting bool) {
	ts.conn, ts.alias, ts.shownUnder = under.conn, randomID(), under
	ts.conn.targetSessions[ts.alias] = ts
	if under != ts.parent {
		if under.adopted == nil {
			under.adopted = map[*targetSession]struct{}{}
		}
		under.adopted[ts] = struct{}{}
	}
	t := ts.target
	t.clients = append(t.clients, ts)
	t.announceChange()
	under.emit(proto.AttachedToTarget.Method, encode(attachedEvent{ts.alias, t.view(), waiting}))
}

// emit sends the client an event of ours on this target session.
func (ts *targetSession) emit(method string, params jsontext.Value) {
	message := append(append([]byte(methodPrefix), method...), `","params":`...)
	ts.conn.push(appendTail(append(message, params...), ts.alias))
}

func (m *Mux) resume(ts *targetSession) {
	if ts.paused || ts.halted && ts.conn.joiner != nil {
		ts.paused, ts.halted = false, false
		m.call(ts, methodResume, nil, nil)
	}
}

// detach ends an attachment and all under it. Each is resumed first, since a
// paused target that is only detached stays paused for good.
func (m *Mux) detach(ts *targetSession) {
	if ts.detached {
		return
	}
	if ts.paused && ts.conn == nil {
		// A worker that has yet to start loses a resume that is still queued for it.
		ts.paused = false
		m.call(ts, methodResume, nil, func(reply) { m.detach(ts) })
		return
	}
	m.resumeAll(ts)
	if holders := ts.dialogHolders(); len(holders) > 0 && m.mode != Dedicated {
		m.detachAfterDialogs(ts, holders)
		return
	}
	m.sendDetach(ts)
	m.forget(ts)
}

func (m *Mux) sendDetach(ts *targetSession) {
	var s *Session
	if ts.conn != nil {
		s = ts.conn.session
	}
	s.whenSettled(func() {
		m.call(ts.parent, proto.CommandDetachFromTarget, proto.DetachFromTargetParams{SessionID: proto.SessionID(ts.id)}, nil)
		if ts.conn == nil {
			m.repeatSettings(ts)
		}
	})
}

func (m *Mux) resumeAll(ts *targetSession) {
	m.resume(ts)
	for child := range ts.children {
		m.resumeAll(child)
	}
}

func (m *Mux) detached(event detachedEvent) {
	if ts := m.targetSessions[event.SessionID]; ts != nil && ts != m.root {
		m.forget(ts)
	}
}

// forget drops an attachment that is gone, tells its client, and fails the
// commands that Chrome will now never answer.
func (m *Mux) forget(ts *targetSession) {
	if ts.detached {
		return
	}
	ts.detached = true
	delete(m.targetSessions, ts.id)
	for child := range ts.children {
		m.forget(child)
	}
	for child := range ts.adopted {
		m.detach(child)
	}
	if ts.parent != nil {
		delete(ts.parent.children, ts)
	}
	t := ts.target
	t.parked, t.dialog.holders = remove(t.parked, ts), remove(t.dialog.holders, ts)
	if s := t.owner(); s.isHooked() {
		s.tellHook(ts, traffic.Gone, nil)
	}
	if t.deputy == ts {
		t.deputy = nil
	}
	if t.keeper == ts {
		t.keeper = nil
		m.movedOut(t)
	}
	if ts.conn != nil {
		m.takeBack(ts)
	}
	if ts.carries != nil {
		ts.carries.conn.end(ErrPageClosed)
	}
	for _, id := range slices.Sorted(maps.Keys(ts.calls)) {
		m.takeCall(id).fail(errNoSession)
	}
}

// takeBack undoes handOver.
func (m *Mux) takeBack(ts *targetSession) {
	c, t := ts.conn, ts.target
	delete(c.targetSessions, ts.alias)
	delete(c.session.discoverers, ts)
	delete(c.session.autoAttached, ts)
	c.session.stopIntercepting(ts)
	ts.setRuntime(false)
	t.clients = remove(t.clients, ts)
	m.undoChoices(ts)
	t.announceChange()
	m.unpark(t)
	switch ts {
	case c.browser:
		c.end(ErrBrowserGone)
	case c.root:
		c.end(ErrPageClosed)
	default:
		delete(ts.shownUnder.adopted, ts)
		if !ts.shownUnder.detached {
			ts.shownUnder.emit(proto.DetachedFromTarget.Method, encode(detachedEvent{ts.alias, t.info.TargetID}))
		}
	}
}

// requireFlatten refuses the old way of attaching, whose commands travel inside
// Target.sendMessageToTarget where the policy can't see them.
func requireFlatten(cmd *command) error {
	flatten, err := param[bool](cmd, "flatten")
	if err == nil && !flatten {
		err = errorf(codeInvalidParams, "%s needs flatten: true; sessions that are not flat are not supported", cmd.method)
	}
	return err
}

func attachToTarget(cmd *command) error {
	if _, err := scopeTarget(cmd, true); err != nil {
		return err
	}
	if err := requireFlatten(cmd); err != nil {
		return err
	}
	return attachForClient(cmd)
}

// attachForClient passes on a command whose result is a new session id.
func attachForClient(cmd *command) error {
	c := cmd.conn
	if len(c.targetSessions)+c.attaching >= maxTargetSessions {
		return fmt.Errorf("this connection already has %d target sessions, which is the limit; detach from some", maxTargetSessions)
	}
	c.attaching++
	c.mux.attach(cmd.from, cmd.method, cmd.members, func(ts *targetSession, err error) {
		c.attaching--
		if err != nil {
			cmd.fail(err)
			return
		}
		cmd.answer(proto.AttachToTargetResult{SessionID: proto.SessionID(ts.alias)})
	})
	return nil
}

func detachFromTarget(cmd *command) error {
	params, err := allParams[detachedEvent](cmd)
	if err != nil {
		return err
	}
	child := cmd.conn.targetSessions[params.SessionID]
	if params.SessionID == "" {
		t, err := scopeTarget(cmd, true)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(t.clients, func(ts *targetSession) bool { return ts.shownUnder == cmd.from }); i >= 0 {
			child = t.clients[i]
		}
	}
	if child == nil || child.shownUnder != cmd.from {
		return errNoChildSession
	}
	// The attachment is forgotten when Chrome says so, after the replies that are on their way.
	m := cmd.conn.mux
	m.resumeAll(child)
	return cmd.detaching(child, func() {
		m.call(child.parent, cmd.method, proto.DetachFromTargetParams{SessionID: proto.SessionID(child.id)}, cmd.relay)
	})
}
