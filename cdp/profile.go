package cdp

import (
	"context"
	"strings"
	"time"
)

// closeInterval is how often a page of a session that has ended is told to close.
// Chrome drops the request if the page changes process meanwhile.
const closeInterval = 500 * time.Millisecond

// commons is Chrome's own default context in a Chrome that runs on a profile.
//
// Every session there has a share of it: a browserContext with the same id that
// holds only that session's targets. A new target arrives in the commons and moves
// to the share that asked for it or opened it, so all that is decided by context
// elsewhere holds for shares too. Service workers and shared workers stay, and
// each session sees a copy.
type commons struct {
	*browserContext
	leaving map[*browserContext]func() // shares whose pages are closing, and what follows

	lastInput *Session // the last to use the mouse or the keyboard
	staging   string   // the folder of the downloads that are under way
	decoy     string   // a context with no pages, on which clients' download behaviour is set
}

// openCommons leaves a blank page open for good. When its last window closes,
// full Chrome deletes the cookies that have no expiry.
func (m *Mux) openCommons(ctx context.Context) error {
	return m.await(ctx, func(finish func(error)) {
		c := &browserContext{real: true, targets: map[*target]struct{}{}}
		m.commons = &commons{browserContext: c, leaving: map[*browserContext]func(){}}
		m.takeBlankPage(c, func(_ *target, err error) { finish(err) })
	})
}

// contextOf returns the context of ours that a new target arrives in, or nil.
func (m *Mux) contextOf(info targetInfo) *browserContext {
	id := string(info.BrowserContextID)
	if m.commons != nil && m.commons.id == "" { // not every Chrome tells the id in another way
		m.commons.id, m.contexts[id] = id, m.commons.browserContext
	}
	return m.contexts[id]
}

func (m *Mux) inCommons(t *target) bool {
	return m.commons != nil && t.context == m.commons.browserContext
}

// newShare gives a session its share of the commons.
func (s *Session) newShare() *browserContext {
	commons := s.mux.commons
	c := &browserContext{id: commons.id, real: true, share: true, owner: s, targets: map[*target]struct{}{}}
	s.main, s.contexts = c, append(s.contexts, c)
	for t := range commons.targets {
		if t.copies != nil {
			s.showCopy(t)
		}
	}
	return c
}

// assign finds the share of a target that has arrived in the commons. It reports
// whether the target is a page that nobody is left to close.
func (m *Mux) assign(t *target) (stray bool) {
	commons, info := m.commons, t.info
	isPage := info.Type != typeBrowserUI && (t.tab != nil || info.Type == typePage && info.Subtype == "")
	var c *browserContext
	switch {
	case info.Type == "service_worker" || info.Type == "shared_worker":
		t.copies = map[*Session]*target{}
		for s := range m.sessions {
			s.showCopy(t)
		}
	case info.OpenerID != "":
		if opener := m.targets[info.OpenerID]; opener != nil {
			c = opener.context
		}
	case (isPage || info.Type == "other") && len(commons.expected) > 0:
		if c = commons.expected[0].context; !c.share {
			return false // the page that stays
		}
		commons.expected = commons.expected[1:]
	case isPage:
		c = m.likelyOpener()
	case m.targets[info.ParentID] != nil:
		c = m.targets[info.ParentID].context
	}
	if c == nil || !c.share {
		return isPage
	}
	t.moveTo(c)
	return isPage && c.owner.disposing
}

// likelyOpener is for a link that is opened in a new tab by a middle click, of which Chrome names no opener,
// and for a download from a frame that is not a target.
func (m *Mux) likelyOpener() *browserContext {
	if len(m.sessions) == 1 {
		for s := range m.sessions {
			return s.main
		}
	}
	if s := m.commons.lastInput; s != nil {
		return s.main
	}
	return nil
}

func (t *target) moveTo(c *browserContext) {
	if t.tab != nil {
		t.tab.moveTo(c)
	}
	delete(t.context.targets, t)
	t.context, c.targets[t] = c, struct{}{}
}

// reachedFrom returns the target as the owner of a parent attachment has it. A frame
// or a worker that Chrome named no parent for is known by the page that it is reached through.
func (m *Mux) reachedFrom(parent *targetSession, t *target) *target {
	switch through := parent.target.context; {
	case t.copies != nil && parent.conn != nil:
		return t.seenBy(parent.conn.session)
	case t.copies == nil && through != nil && through.share:
		t.moveTo(through)
		t.show()
	}
	return t
}

func (t *target) seenBy(s *Session) *target {
	if seen := t.copies[s]; seen != nil {
		return seen
	}
	return t
}

func (s *Session) showCopy(t *target) {
	t.copies[s] = &target{kind: t.kind, info: t.info, context: s.main}
	s.mux.showAsNew(t.copies[s], func() {})
}

// leaveCommons closes a share's pages, and calls then when they have gone.
func (m *Mux) leaveCommons(c *browserContext, then func()) {
	commons := m.commons
	if commons.lastInput == c.owner {
		commons.lastInput = nil
	}
	commons.leaving[c] = func() {
		for t := range commons.targets {
			delete(t.copies, c.owner)
			// A worker must not run on into the next session, which may be allowed more.
			if t.copies != nil && len(m.sessions) == 0 {
				m.closePage(t)
			}
		}
		then()
	}
	m.closeShare(c)
}

func (m *Mux) closeShare(c *browserContext) {
	if m.checkLeft(c); m.commons.leaving[c] == nil {
		return
	}
	for t := range c.targets {
		if t.isWindow() {
			m.closePage(t)
		}
	}
	time.AfterFunc(closeInterval, func() { m.locked(func() { m.closeShare(c) }) })
}

func (t *target) isWindow() bool {
	return t.kind == kindFrame && t.info.Type != typeIframe && t.info.Subtype == ""
}

// checkLeft ends the wait for a share that has no page left, and none to come.
func (m *Mux) checkLeft(c *browserContext) {
	then := m.commons.leaving[c]
	if then == nil || len(c.expected) > 0 && !m.gone {
		return
	}
	for t := range c.targets {
		if t.isWindow() && !m.gone {
			return
		}
	}
	delete(m.commons.leaving, c)
	then()
}

// see notes whose doing the next page or download will be, if Chrome doesn't say.
func (c *commons) see(cmd *command) {
	if strings.HasPrefix(cmd.method, "Input.") {
		c.lastInput = cmd.conn.session
	}
}
