package cdp

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	proto "github.com/chromedp/cdproto/target"
)

const (
	// holdersSay is how long the holder has to answer a dialog before a joiner's dismissal counts.
	holdersSay = 5 * time.Second
	dialogPoll = 50 * time.Millisecond
	// maxDialogWaits is how many of a joiner's commands may wait for the holder's dialogs.
	maxDialogWaits = 32
)

var (
	errHoldersDownloads  = errors.New("a joiner cannot direct the session's downloads; let its holder do that, or create a context with disposeOnDetach")
	errHoldersCerts      = errors.New("a joiner cannot change which certificates the session accepts; send Security.setIgnoreCertificateErrors to a page")
	errHoldersClock      = errors.New("a joiner cannot put another's page on virtual time, which Chrome cannot undo; open a page of your own")
	errHoldersExtensions = errors.New("a joiner cannot use an extension's worker or pages; let the session's holder do that")
	errHoldersPage       = errors.New("the page stays open, since a joiner that detaches from another's page is leaving it; to close it, do so while attached")
)

// A joiner is what a connection has when it is a second client in somebody else's session.
// Whatever it does on purpose is done. What its library does by connecting, lagging and leaving is kept from the holder.
type joiner struct {
	opened, left pageSet // the pages that it asked for, and those that it has detached from
	hasDirected  bool    // it has sent a download behaviour
	dialogWaits  int
}

func newJoiner() *joiner { return &joiner{opened: pageSet{}, left: pageSet{}} }

type pageSet map[proto.ID]struct{}

// add drops the pages that have closed.
func (p pageSet) add(m *Mux, t *target) {
	maps.DeleteFunc(p, func(id proto.ID, _ struct{}) bool { return m.targets[id] == nil })
	p[t.info.TargetID] = struct{}{}
}

func (p pageSet) has(t *target) bool {
	_, has := p[t.info.TargetID]
	return has
}

// Join is Watch for a stock client, which must not disturb the session's holder by coming or going.
// With a target's id, the connection behaves like that target's own websocket. If there is none such, the error is [ErrPageClosed].
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Session) Join(ctx context.Context, target string) (*Conn, error) {
	c, err := s.connect(ctx, true, newJoiner())
	if err != nil || target == "" {
		return c, err
	}
	err = c.enterTarget(ctx, proto.ID(target))
	if err == nil {
		return c, nil
	}
	c.Close()
	if _, answered := errors.AsType[*protocolError](err); answered {
		err = ErrPageClosed
	}
	return nil, err
}

func (s *Session) hasJoiner() bool {
	for c := range s.conns {
		if c.joiner != nil {
			return true
		}
	}
	return false
}

// noteOpened takes the page that a connection's Target.createTarget gave, if any.
func (c *Conn) noteOpened(t *target) {
	if c.joiner != nil && t != nil {
		c.joiner.opened.add(c.mux, t)
	}
}

// owns reports whether a joiner made a page, or its context.
func (c *Conn) owns(t *target) bool {
	return c.joiner.opened.has(t) || t.context != nil && t.context.endsWith == c
}

// A joinerGuard stands before the policy's handler for a command, which is next.
type joinerGuard func(cmd *command, next func(*command) error) error

func joinerGuardFor(method string) joinerGuard {
	switch method {
	case "Browser.close":
		return closeOwnConnection
	case proto.CommandSetAutoAttach, proto.CommandAutoAttachRelated:
		return pauseNothing
	case methodResume:
		return resumeOwnWait
	case "Page.waitForDebugger":
		return noteOwnWait
	case "Emulation.setVirtualTimePolicy":
		return stopOwnClocks
	case proto.CommandCloseTarget:
		return keepPageLeft
	case proto.CommandDetachFromTarget:
		return detachAfterHolder
	case methodAnswerDialog:
		return dismissAfterHolder
	case methodDownloadBehavior, "Page.setDownloadBehavior":
		return directOwnDownloads
	case methodIgnoreCerts:
		return trustOnPagesOnly
	case methodNavigate, proto.CommandCreateTarget:
		return stayOutOfExtensions
	}
	if _, isSetting := topics[method]; isSetting {
		return skipDefaults
	}
	return nil
}

// forJoiner adds to a rule, and lets nothing through that it doesn't.
func (r rule) forJoiner(method string) rule {
	guard, next := joinerGuardFor(method), r.handler
	if next == nil {
		next = forwardIfRunning
	}
	if guard != nil {
		r.handler = func(cmd *command) error { return guard(cmd, next) }
	}
	return r
}

func closeOwnConnection(cmd *command, _ func(*command) error) error {
	cmd.done()
	cmd.conn.end(ErrClosed)
	return nil
}

// pauseNothing keeps the holder's new pages, frames and workers from waiting for a joiner.
func pauseNothing(cmd *command, next func(*command) error) error {
	cmd.set("waitForDebuggerOnStart", false)
	return next(cmd)
}

// resumeOwnWait minds that any attachment's resume starts a popup, which the holder may still be setting up.
func resumeOwnWait(cmd *command, next func(*command) error) error {
	if cmd.from.halted {
		return next(cmd)
	}
	return doNothing(cmd)
}

// noteOwnWait does in a dedicated Chrome what the policy does in any other, so that the wait can end.
func noteOwnWait(cmd *command, next func(*command) error) error {
	if cmd.conn.mux.mode == Dedicated {
		cmd.from.halted = true
	}
	return next(cmd)
}

// stopOwnClocks minds that a page can't go back from virtual time.
func stopOwnClocks(cmd *command, next func(*command) error) error {
	if !cmd.conn.owns(cmd.from.target) {
		return errHoldersClock
	}
	return next(cmd)
}

// keepPageLeft is for chromedp, which ends its use of any page by detaching from it and then closing it.
func keepPageLeft(cmd *command, next func(*command) error) error {
	t, err := scopeTarget(cmd, true)
	if err != nil {
		return err
	}
	c := cmd.conn
	if c.joiner.left.has(t) && !c.owns(t) && !slices.ContainsFunc(t.clients, func(ts *targetSession) bool { return ts.conn == c }) {
		return errHoldersPage
	}
	return next(cmd)
}

// directOwnDownloads minds that a context has one behaviour, which ends with whoever set it. Playwright and the BiDi mapper set one as they connect.
func directOwnDownloads(cmd *command, next func(*command) error) error {
	c, in := cmd.conn, cmd.from.target.context
	behavior, err := param[string](cmd, "behavior")
	if err == nil && cmd.method == methodDownloadBehavior {
		in, err = scopeContext(cmd)
	}
	first := !c.joiner.hasDirected
	c.joiner.hasDirected = true
	switch {
	case err != nil:
		return err
	case in != nil && in.endsWith == c:
		return next(cmd)
	case first && behavior == "allowAndName", first && behavior == "default" && c.binding != nil:
		return doNothing(cmd)
	}
	return errHoldersDownloads
}

func trustOnPagesOnly(cmd *command, next func(*command) error) error {
	if cmd.from.target.kind == kindBrowser {
		return errHoldersCerts
	}
	return next(cmd)
}

// isHolders reports whether an attachment is that of a client who is no onlooker.
func (ts *targetSession) isHolders() bool { return ts.conn != nil && !ts.conn.watching }

// dismissAfterHolder is for Playwright, which dismisses every dialog that its script has no handler for.
func dismissAfterHolder(cmd *command, next func(*command) error) error {
	ts := cmd.from
	accept, err := param[bool](cmd, "accept")
	switch {
	case err != nil:
		return err
	case accept, cmd.conn.owns(ts.target), !slices.Contains(ts.target.dialog.holders, ts), !slices.ContainsFunc(ts.target.clients, (*targetSession).isHolders):
		return next(cmd)
	}
	closed, until := ts.dialogsClosed, time.Now().Add(holdersSay)
	answered := func() bool { return ts.detached || ts.dialogsClosed != closed }
	return cmd.afterHolder(func() bool { return answered() || time.Now().After(until) }, func(cmd *command) error {
		if answered() {
			return errNoDialog
		}
		return next(cmd)
	})
}

// afterHolder has next see to a joiner's command once ready holds. The commands behind it don't wait.
func (c *command) afterHolder(ready func() bool, next func(*command) error) error {
	j := c.conn.joiner
	if j.dialogWaits == maxDialogWaits && !ready() {
		return errorf(codeServer, "%d commands of this connection wait for the session's holder to answer a dialog; wait for some", maxDialogWaits)
	}
	j.dialogWaits++
	c.conn.session.pollUntil(ready, func() {
		j.dialogWaits--
		if err := next(c); err != nil {
			c.fail(err)
		}
	})
	return nil
}

// sharesDialog reports whether ts, or an attachment under it, has been told of a dialog that the holder has yet
// to answer. The headless shell (156) dismisses a dialog when any such attachment ends.
func (ts *targetSession) sharesDialog() bool {
	return slices.ContainsFunc(ts.dialogHolders(), func(told *targetSession) bool {
		d := told.target.dialog
		return !d.orphaned && slices.ContainsFunc(d.holders, (*targetSession).isHolders)
	})
}

func detachAfterHolder(cmd *command, next func(*command) error) error {
	id, err := param[string](cmd, "sessionId")
	if err != nil {
		return err
	}
	child := cmd.conn.targetSessions[id]
	return cmd.afterHolder(func() bool { return child == nil || !child.sharesDialog() }, next)
}

// leave ends a joiner's attachments, and with them all that it had paused. One on a page that stands at a dialog stays until that is answered.
func (c *Conn) leave() {
	m, s := c.mux, c.session
	if c.browser.sharesDialog() && !s.ended() {
		delete(s.autoAttached, c.browser)
		for _, ts := range slices.Collect(maps.Values(c.targetSessions)) {
			if len(ts.dialogHolders()) == 0 {
				m.detach(ts)
			}
		}
	}
	s.pollUntil(func() bool { return !c.browser.sharesDialog() }, func() {
		if m.mode == Dedicated || s.ended() {
			m.detach(c.browser)
			return
		}
		// Left to detach, this would put off the end in Chrome until after the holder's settings have been repeated.
		m.beRidOfDialogs(c.browser.dialogHolders(), func() { m.detach(c.browser) })
	})
}

// pollUntil calls then once ready holds or the session has ended, which may be at once.
func (s *Session) pollUntil(ready func() bool, then func()) {
	if s.ended() || ready() {
		then()
		return
	}
	time.AfterFunc(dialogPoll, func() { s.locked(func() { s.pollUntil(ready, then) }) })
}
