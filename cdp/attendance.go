package cdp

import (
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	proto "github.com/chromedp/cdproto/target"
)

// Chrome (156) tells of a dialog, and takes its answer, only on attachments that had Page enabled when it opened, and
// the headless shell dismisses it when any of those ends. So a live view has none of its own: it asks here what
// is open, and answers on an attachment that was told.

const (
	// attendanceGrace is how long an open dialog waits for a viewer who has lost control, or given it back.
	attendanceGrace = 15 * time.Second
	maxDialogText   = 10_000 // characters
)

// attendance keeps a session's dialogs for the people who are using it. The clients' answers wait meanwhile.
type attendance struct {
	loans    int
	viewers  map[*Conn]struct{} // in control
	graceEnd time.Time
	sentries map[*target]*sentry
	answers  []heldAnswer
	polling  bool
}

// A sentry is an attachment of ours that hears of a page's dialogs while no client does. Like a gauge's, it stays.
// It must not listen beside a client: the headless shell has no safe end for an orphan that two were told of.
type sentry struct {
	session *targetSession // nil until Chrome has answered
	enabled bool
	leaving bool
}

type heldAnswer struct {
	cmd    *command
	next   func(*command) error
	closed int // its attachment's count of dialogs
}

// Attend keeps the session's dialogs for a person until done is called.
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Session) Attend() (done func()) {
	s.locked(func() {
		s.attendance.loans++
		s.keepAttendance()
	})
	return sync.OnceFunc(func() { s.locked(func() { s.attendance.loans-- }) })
}

func (a *attendance) present() bool { return a.loans > 0 || len(a.viewers) > 0 }

// viewerCommands are those of the Browserpool domain that only a live view has.
var viewerCommands = map[string]func(*command) error{
	ownDomain + "attend":       attend,
	ownDomain + "getDialogs":   getDialogs,
	ownDomain + "answerDialog": answerForViewer,
}

func (c *Conn) isViewer() bool { return c.watching && c.joiner == nil && c.binding == nil }

func (c *Conn) isViewerCommand(method string) bool {
	return c.isViewer() && viewerCommands[method] != nil
}

// ruleFor is the policy's rule, with what attendance adds.
func (c *Conn) ruleFor(method string) rule {
	if c.isViewerCommand(method) {
		return answer(everywhere, viewerCommands[method])
	}
	r := ruleFor(method, c.mux.mode)
	if method == methodAnswerDialog {
		next := r.handler
		if next == nil {
			next = forward
		}
		r.handler = func(cmd *command) error { return answerAfterPerson(cmd, next) }
	}
	return r
}

// answerAfterPerson is for libraries that answer every dialog by themselves, as Playwright and our own scripts do.
func answerAfterPerson(cmd *command, next func(*command) error) error {
	ts, a := cmd.from, &cmd.conn.session.attendance
	if d := &ts.target.dialog; !a.present() || d.orphaned || !slices.Contains(d.holders, ts) {
		return next(cmd)
	}
	a.answers = append(a.answers, heldAnswer{cmd, next, ts.dialogsClosed})
	return nil
}

func attend(cmd *command) error {
	on, err := param[bool](cmd, "on")
	if err != nil {
		return err
	}
	s := cmd.conn.session
	if a := &s.attendance; on {
		if a.viewers == nil {
			a.viewers = map[*Conn]struct{}{}
		}
		a.viewers[cmd.conn] = struct{}{}
		s.keepAttendance()
	} else {
		a.release(cmd.conn)
	}
	cmd.done()
	return nil
}

func (a *attendance) release(viewer *Conn) {
	if _, had := a.viewers[viewer]; had {
		delete(a.viewers, viewer)
		a.graceEnd = time.Now().Add(attendanceGrace)
	}
}

func (t *target) showsDialog() bool { return len(t.dialog.holders) > 0 && !t.dialog.orphaned }

func getDialogs(cmd *command) error {
	open := map[proto.ID]dialogText{}
	for _, t := range cmd.conn.session.targets {
		if t.showsDialog() {
			open[t.info.TargetID] = t.dialog.text
		}
	}
	cmd.answer(struct {
		Dialogs map[proto.ID]dialogText `json:"dialogs"`
	}{open})
	return nil
}

// dialogText is what a viewer is shown of a dialog. ID tells it from the page's next.
type dialogText struct {
	ID      int64  `json:"id"`
	Type    string `json:"type"`
	Message string `json:"message"`
	Default string `json:"defaultPrompt"`
}

func cutDialogText(text string) string { return fmt.Sprintf("%.*s", maxDialogText, text) }

func answerForViewer(cmd *command) error {
	t, err := scopeTarget(cmd, true)
	if err != nil {
		return err
	}
	id, err := param[int64](cmd, "id")
	if err != nil {
		return err
	}
	delete(cmd.members, "targetId")
	delete(cmd.members, "id")
	return cmd.afterDialogs(t.dialog.holders, dialogWait{}, func(bool) error {
		if !t.showsDialog() || t.dialog.text.ID != id {
			return errNoDialog
		}
		cmd.conn.mux.call(t.dialog.holders[0], methodAnswerDialog, cmd.members, cmd.relay)
		return nil
	})
}

// keepAttendance reconciles until nobody is present, and all that was done for them is undone.
func (s *Session) keepAttendance() {
	a := &s.attendance
	if a.polling {
		return
	}
	if a.polling = true; a.sentries == nil {
		a.sentries = map[*target]*sentry{}
	}
	s.pollUntil(s.reconcileAttendance, func() { a.polling = false })
}

func (s *Session) reconcileAttendance() (finished bool) {
	a := &s.attendance
	for viewer := range a.viewers {
		if viewer.err != nil {
			a.release(viewer)
		}
	}
	waits := a.present() || time.Now().Before(a.graceEnd)
	held := a.answers
	a.answers = nil
	for _, h := range held {
		switch ts := h.cmd.from; {
		case ts.dialogsClosed != h.closed:
			h.cmd.done() // an error would end many a script, and the dialog has gone as its client wanted
		case ts.detached:
			h.cmd.fail(errNoSession) // Chrome may still have the attachment, and an orphan on it
		case waits && ts.target.showsDialog():
			a.answers = append(a.answers, h)
		default:
			if err := h.next(h.cmd); err != nil {
				h.cmd.fail(err)
			}
		}
	}
	maps.DeleteFunc(a.sentries, func(t *target, _ *sentry) bool { return !t.shown })
	if a.present() {
		for _, t := range s.targets {
			if t.info.Type == typePage && !t.isPhantom && t.hiddenBy == nil {
				s.postSentry(t)
			}
		}
		return false
	}
	finished = len(a.answers) == 0
	for _, guard := range a.sentries {
		s.mux.relieve(guard, waits)
		finished = finished && !guard.enabled
	}
	return finished
}

func (s *Session) postSentry(t *target) {
	switch guard := s.attendance.sentries[t]; {
	case guard == nil:
		guard = &sentry{}
		s.attendance.sentries[t] = guard
		s.mux.attachTo(s.mux.root, t, func(ts *targetSession, _ error) { // it fails if the page has gone
			if guard.session = ts; s.attendance.present() {
				s.postSentry(t)
			}
		})
	case t.clientHearsDialogs():
		s.mux.relieve(guard, true)
	case guard.session != nil && !guard.enabled && len(t.dialog.holders) == 0:
		guard.enabled = true
		s.mux.call(guard.session, "Page.enable", nil, nil)
	}
}

// notePageDomain has a sentry make way before a client's Page.enable reaches Chrome.
func (c *command) notePageDomain() {
	if c.method != "Page.enable" && c.method != "Page.disable" {
		return
	}
	c.from.hearsDialogs = c.method == "Page.enable"
	if guard := c.conn.session.attendance.sentries[c.from.target]; guard != nil && c.from.hearsDialogs {
		c.conn.mux.relieve(guard, true)
	}
}

func (t *target) clientHearsDialogs() bool {
	return slices.ContainsFunc(t.clients, func(ts *targetSession) bool { return ts.hearsDialogs })
}

// sentryOvertaken reports whether a client has enabled Page since the page's sentry was told of its dialog.
func (t *target) sentryOvertaken() bool {
	own := t.sentries()
	return len(own) > 0 && slices.Contains(t.dialog.holders, own[0]) && t.clientHearsDialogs()
}

// relieve disables a sentry once that would take no dialog from a person or a client. One that
// only the sentry was told of is dismissed. An orphan keeps its sentry until the page closes.
func (m *Mux) relieve(guard *sentry, waits bool) {
	if !guard.enabled || guard.leaving {
		return
	}
	ts := guard.session
	d := &ts.target.dialog
	if slices.Contains(d.holders, ts) && (waits || d.orphaned || len(d.holders) > 1) {
		return
	}
	guard.leaving = true
	m.forDialogs(ts.dialogHolders(), dialogWait{dismiss: true}, func(orphaned bool) {
		if guard.leaving = false; !orphaned {
			guard.enabled = false
			m.call(ts, "Page.disable", nil, nil)
			// Page.disable's own reply may wait for the renderer.
			m.call(m.root, methodPing, nil, func(reply) {
				if !guard.enabled {
					d.holders = remove(d.holders, ts)
				}
			})
		}
	})
}

// sentries returns the page's sentry, if it has one.
func (t *target) sentries() []*targetSession {
	if s := t.owner(); s != nil {
		if guard := s.attendance.sentries[t]; guard != nil && guard.session != nil {
			return []*targetSession{guard.session}
		}
	}
	return nil
}
