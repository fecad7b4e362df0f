package cdp

import (
	"slices"
	"time"

	proto "github.com/chromedp/cdproto/target"
	"github.com/go-json-experiment/json/jsontext"
)

// Chrome (156) dies if an attachment that has been told of a dialog ends, or disables Page, while
// the page is between two documents. The headless shell even forgets to close a dialog when its
// page moves on. So everything that ends such an attachment goes through afterDialog.

const (
	dialogRetry = 10 * time.Millisecond
	// After this many tries the next document's renderer is taken to be stuck, perhaps behind the dialog itself.
	dialogTriesBeforeKill = 200
)

// afterDialog calls then once the attachments to t for which ends is true can safely end.
// The dialog is dismissed, unless another attachment is left to answer it.
func (m *Mux) afterDialog(t *target, ends func(*targetSession) bool, then func()) {
	var try func(tries int)
	try = func(tries int) {
		i := slices.IndexFunc(t.dialogs, ends)
		if i < 0 || m.gone {
			then()
			return
		}
		// Chrome refuses both of these between documents.
		ts, method, params := t.dialogs[i], "Page.handleJavaScriptDialog", `{"accept":false}`
		if slices.ContainsFunc(t.dialogs, func(other *targetSession) bool { return other.conn != nil && !ends(other) }) {
			method, params = "Page.getNavigationHistory", `{}`
		}
		if tries == dialogTriesBeforeKill {
			m.call(ts, "Page.crash", nil, nil)
		}
		m.call(ts, method, jsontext.Value(params), func(r reply) {
			if r.Error == nil || r.Error.Code == codeInvalidParams { // there was no dialog after all
				then()
				return
			}
			time.AfterFunc(dialogRetry, func() { m.locked(func() { try(tries + 1) }) })
		})
	}
	try(1)
}

// withDialogs lists ts and the attachments under it that have been told of a dialog.
func (ts *targetSession) withDialogs() (found []*targetSession) {
	if slices.Contains(ts.target.dialogs, ts) {
		found = append(found, ts)
	}
	for child := range ts.children {
		found = append(found, child.withDialogs()...)
	}
	return found
}

// beforeDetaching calls then once attachments can safely end.
func (m *Mux) beforeDetaching(attachments []*targetSession, then func()) {
	var ready group
	for _, ts := range attachments {
		done := ready.add()
		m.afterDialog(ts.target, func(other *targetSession) bool {
			return slices.ContainsFunc(attachments, func(ending *targetSession) bool { return ending.id == other.id })
		}, func() { done(reply{}) })
	}
	ready.finally(then)
}

// detachAfterDialogs ends ts for its client at once. Each attachment with a dialog stays as one of ours until Chrome can be told.
func (m *Mux) detachAfterDialogs(ts *targetSession, held []*targetSession) {
	m.forget(ts)
	for i, old := range held {
		held[i] = &targetSession{id: old.id, target: old.target}
		old.target.dialogs = append(old.target.dialogs, held[i])
		m.register(held[i], ts.parent)
	}
	m.beforeDetaching(held, func() {
		m.call(ts.parent, proto.CommandDetachFromTarget, proto.DetachFromTargetParams{SessionID: proto.SessionID(ts.id)}, nil)
		for _, kept := range held {
			m.forget(kept)
		}
	})
}

// afterDialogs delays a command that ends attachments with dialogs, if there are any, and then calls carryOn.
func (c *command) afterDialogs(attachments []*targetSession, carryOn func()) {
	if len(attachments) == 0 {
		carryOn()
		return
	}
	d := c.delay()
	c.conn.mux.beforeDetaching(slices.Clone(attachments), func() {
		d.end(func() error { carryOn(); return nil })
	})
}

func disablePage(cmd *command) error {
	cmd.afterDialogs(cmd.from.withDialogs(), func() { cmd.forward(cmd.from) })
	return nil
}

func closeOwnPage(cmd *command) error {
	cmd.afterDialogs(cmd.from.target.dialogs, func() { cmd.forward(cmd.from) })
	return nil
}

func closeTarget(cmd *command) error {
	t, err := scopeTarget(cmd, true)
	if err != nil {
		return err
	}
	if t.page != nil {
		t = t.page
	}
	cmd.afterDialogs(t.dialogs, func() { cmd.forward(cmd.from) })
	return nil
}

// withDialogs lists the attachments to a context's pages that have been told of a dialog.
func (c *browserContext) withDialogs() (found []*targetSession) {
	for t := range c.targets {
		found = append(found, t.dialogs...)
	}
	return found
}
