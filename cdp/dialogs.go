package cdp

import (
	"slices"
	"time"

	proto "github.com/chromedp/cdproto/target"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/tap"
)

// An unanswered dialog kills Chrome (156) in two ways. An attachment that has been told of it must not
// end, or disable Page, while the page is between two documents. And a dialog can outlast its frame, as an
// orphan, whose end is fatal if any attachment has Page enabled. The headless shell ends one when it is answered
// or its attachment ends, unless the page is closed first; full Chromium, at any navigation or close.
// So everything that answers a dialog or ends an attachment comes through here.

const (
	methodAnswerDialog = "Page.handleJavaScriptDialog"

	dialogRetry = 10 * time.Millisecond
	// After this many tries a renderer is taken to be stuck, perhaps behind the dialog itself.
	dialogPatience = 500
	closeEvery     = 150 // tries; sooner would put off the moment at which Chrome stops waiting for the page
)

// dialog is a page's latest.
type dialog struct {
	holders  []*targetSession // attachments that have been told of it, and not of its end
	frame    proto.ID
	native   bool // the browser has a window for it, as full Chromium does
	orphaned bool
	text     dialogText
}

var errNoDialog = errorf(codeInvalidParams, "No dialog is showing")

var errOrphan = errorf(codeServer, "a dialog was still open when its frame went away, and Chrome would crash on this; close the page")

func (ts *targetSession) dialogOpened(e envelope) {
	opened, _ := eventParams[struct { // an older Chrome names no frame, and has no orphans
		Frame   proto.ID `json:"frameId"`
		Native  bool     `json:"hasBrowserHandler"`
		Type    string   `json:"type"`
		URL     string   `json:"url"`
		Message string   `json:"message"`
		Default string   `json:"defaultPrompt"`
	}](e)
	d := &ts.target.dialog
	if len(d.holders) == 0 || slices.Contains(d.holders, ts) { // or another attachment has just heard of it
		ts.target.owner().note(ts.page(), tap.Note{Kind: tap.Dialog, URL: opened.URL, Text: opened.Type})
		d.text = dialogText{d.text.ID + 1, opened.Type, cutDialogText(opened.Message), cutDialogText(opened.Default)}
	}
	*d = dialog{holders: append(remove(d.holders, ts), ts), frame: opened.Frame, native: opened.Native, text: d.text}
}

// frameChanged takes news that a frame has a new document, or has gone.
func (m *Mux) frameChanged(t *target, e envelope) {
	if len(t.dialog.holders) == 0 {
		return
	}
	changed, _ := eventParams[struct { // with neither id, it is about no frame of interest
		Detached  proto.ID `json:"frameId"`
		Navigated struct {
			ID proto.ID `json:"id"`
		} `json:"frame"`
	}](e)
	if id := changed.Detached + changed.Navigated.ID; id == t.dialog.frame || id == t.info.TargetID {
		m.orphanDialog(t)
	}
}

// orphanDialog notes that the frame of a page's dialog has gone.
func (m *Mux) orphanDialog(page *target) {
	d := &page.dialog
	if d.orphaned || d.frame == "" {
		return
	}
	if d.orphaned = true; page.doomed() && m.mode != Dedicated {
		m.beRidOfDialogs(d.holders, func() {})
	}
}

// doomed reports whether a page has an orphan that too many things would end, so that it has to be closed at once.
// Full Chromium ends a main frame's dialog in time, but not an iframe's.
func (t *target) doomed() bool {
	d := &t.dialog
	return d.orphaned && len(d.holders) > 0 && (d.native && d.frame != t.info.TargetID || !d.native && t.sentryOvertaken())
}

// dialogPage returns the page that holds an iframe's dialog, or else t.
func (t *target) dialogPage() *target {
	if t.info.Type == typeIframe && t.context != nil {
		for page := range t.context.targets {
			if len(page.dialog.holders) > 0 && page.dialog.frame == t.info.TargetID {
				return page
			}
		}
	}
	return t
}

// A dialogWait gets a page ready for some of the attachments that hold its dialog to end.
type dialogWait struct {
	mux     *Mux
	page    *target
	ending  []*targetSession
	dismiss bool // unless another client is left to answer
	close   bool // the page, if the dialog is an orphan
	then    func(orphaned bool)

	tries, closes int
}

// ends goes by id, since detachAfterDialogs puts one record in place of another.
func (w *dialogWait) ends(ts *targetSession) bool {
	return slices.ContainsFunc(w.ending, func(ending *targetSession) bool { return ending.id == ts.id })
}

func (w *dialogWait) try() {
	m, d := w.mux, &w.page.dialog
	i := slices.IndexFunc(d.holders, w.ends)
	if i < 0 || m.gone {
		w.then(false)
		return
	}
	ts := d.holders[i]
	if w.tries++; w.tries == dialogPatience {
		m.call(ts, "Page.crash", nil, nil)
	}
	// Chrome refuses this between documents.
	m.call(ts, "Page.getNavigationHistory", nil, func(r reply) {
		othersRemain := slices.ContainsFunc(d.holders, func(other *targetSession) bool { return other.conn != nil && !w.ends(other) })
		switch {
		case r.Error != nil:
			if r.Error.Code == codeSessionNotFound {
				d.holders = remove(d.holders, ts)
			}
			w.retry()
		case !slices.Contains(d.holders, ts):
			w.try()
		case d.orphaned && w.close, w.page.doomed():
			if w.closes%closeEvery == 0 { // Chrome drops the request if the page changes process
				m.closeOrphansPage(w.page)
			}
			w.closes++
			w.retry()
		case d.orphaned, !w.dismiss, othersRemain:
			w.then(d.orphaned)
		default:
			m.call(ts, methodAnswerDialog, jsontext.Value(`{"accept":false}`), func(r reply) {
				if r.Error != nil && r.Error.Code != codeInvalidParams { // which means that there was none after all
					w.retry()
					return
				}
				w.then(false)
			})
		}
	})
}

func (m *Mux) closeOrphansPage(page *target) {
	if page.doomed() {
		holders := page.dialog.holders // go last, since in the headless shell that ends the dialog
		others := slices.DeleteFunc(slices.Concat(page.clients, page.sentries()), func(ts *targetSession) bool { return slices.Contains(holders, ts) })
		for _, ts := range append(others, holders...) {
			m.call(ts, "Page.disable", nil, nil)
		}
	}
	m.closePage(page)
}

func (w *dialogWait) retry() { time.AfterFunc(dialogRetry, func() { w.mux.locked(w.try) }) }

// forDialogs waits as how says on each page for which some of holders hold a dialog.
func (m *Mux) forDialogs(holders []*targetSession, how dialogWait, then func(orphaned bool)) {
	var ready group
	var pages []*target
	anyOrphaned := false
	holders = slices.Clone(holders)
	for _, ts := range holders {
		if slices.Contains(pages, ts.target) {
			continue
		}
		pages = append(pages, ts.target)
		w, done := how, ready.add()
		w.mux, w.page, w.ending = m, ts.target, holders
		w.then = func(orphaned bool) {
			anyOrphaned = anyOrphaned || orphaned
			done(reply{})
		}
		w.try()
	}
	ready.finally(func() { then(anyOrphaned) })
}

// beRidOfDialogs calls then once holders can safely end, whatever that takes.
func (m *Mux) beRidOfDialogs(holders []*targetSession, then func()) {
	m.forDialogs(holders, dialogWait{dismiss: true, close: true}, func(bool) { then() })
}

// dialogHolders lists those among ts and the attachments under it.
func (ts *targetSession) dialogHolders() (found []*targetSession) {
	if slices.Contains(ts.target.dialog.holders, ts) {
		found = append(found, ts)
	}
	for child := range ts.children {
		found = append(found, child.dialogHolders()...)
	}
	return found
}

func (c *browserContext) dialogHolders() (found []*targetSession) {
	for t := range c.targets {
		found = append(found, t.dialog.holders...)
	}
	return found
}

// detachAfterDialogs ends ts for its client at once. Each holder stays as an attachment of ours until Chrome can be told.
func (m *Mux) detachAfterDialogs(ts *targetSession, holders []*targetSession) {
	m.forget(ts)
	for i, old := range holders {
		holders[i] = &targetSession{id: old.id, target: old.target}
		old.target.dialog.holders = append(old.target.dialog.holders, holders[i])
		m.register(holders[i], ts.parent)
	}
	m.beRidOfDialogs(holders, func() {
		m.sendDetach(ts)
		for _, kept := range holders {
			m.forget(kept)
		}
	})
}

// afterDialogs delays a command if there are holders, and then has carryOn see to it.
func (c *command) afterDialogs(holders []*targetSession, how dialogWait, carryOn func(orphaned bool) error) error {
	if len(holders) == 0 || c.conn.mux.mode == Dedicated {
		return carryOn(false)
	}
	d := c.delay()
	c.conn.mux.forDialogs(holders, how, func(orphaned bool) { d.end(func() error { return carryOn(orphaned) }) })
	return nil
}

// detaching is afterDialogs for a command that ends ts, or what is under it, and leaves the page open.
func (c *command) detaching(ts *targetSession, carryOn func()) error {
	return c.afterRecordings(func() error {
		return c.afterDialogs(ts.dialogHolders(), dialogWait{dismiss: true}, func(orphaned bool) error {
			if orphaned {
				return errOrphan
			}
			carryOn()
			return nil
		})
	})
}

func disablePage(cmd *command) error {
	ts := cmd.from
	return cmd.detaching(ts, func() {
		ts.target.dialog.holders = remove(ts.target.dialog.holders, ts)
		cmd.forward(ts)
	})
}

func answerDialog(cmd *command) error {
	return cmd.afterDialogs(cmd.from.dialogHolders(), dialogWait{}, func(orphaned bool) error {
		if orphaned {
			return errNoDialog
		}
		return forward(cmd)
	})
}

// leaving is for a command that takes a page or an iframe away from its document. It dismisses any dialog first, as full Chrome does.
func leaving(handler func(*command) error) func(*command) error {
	return func(cmd *command) error { return cmd.leave(cmd.from.target, handler) }
}

func (c *command) leave(t *target, handler func(*command) error) error {
	return c.afterRecordings(func() error {
		return c.afterDialogs(t.dialogPage().dialog.holders, dialogWait{dismiss: true}, func(bool) error { return handler(c) })
	})
}

func closeTarget(cmd *command) error {
	t, err := scopeTarget(cmd, true)
	if err != nil {
		return err
	}
	if t.page != nil {
		t = t.page
	}
	t.abandonErrands()
	return cmd.afterLastLook(t, func() error { return cmd.leave(t, forward) })
}
