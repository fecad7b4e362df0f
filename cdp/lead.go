package cdp

import (
	"slices"
	"strings"

	proto "github.com/chromedp/cdproto/target"
)

// noteWork remembers the page that a client is working in. Reading one doesn't count: Playwright's tools ask each for its title.
func (a *activity) noteWork(cmd *command) {
	switch t := cmd.from.target; {
	case cmd.conn.joiner != nil || cmd.conn.watching:
	case cmd.method == proto.CommandCreateTarget:
		a.workedIn = ""
	case t.info.Type != typePage || t.backstage():
	case cmd.method == "Page.navigate", cmd.method == "Page.bringToFront", strings.HasPrefix(cmd.method, "Input.dispatch"):
		a.workedIn = t.info.TargetID
	}
}

// workPage returns the session's pages, and the index of the one that is worked in, or -1.
func (s *Session) workPage() (pages []*target, index int) {
	pages = slices.DeleteFunc(slices.Clone(s.targets), func(t *target) bool {
		return t.info.Type != typePage || t.info.Subtype != "" || t.backstage()
	})
	for i, page := range slices.Backward(pages) {
		if id := s.activity.workedIn; id == page.info.TargetID || id == "" && page.info.OpenerID == "" {
			return pages, i
		}
	}
	return pages, -1
}

// passOnWork moves from a page that closes to the next, or else the one before, as Playwright's tools do.
func (s *Session) passOnWork(closing *target) {
	if closing.info.Type != typePage {
		return
	}
	if pages, i := s.workPage(); i >= 0 && pages[i] == closing && len(pages) > 1 {
		pages = slices.Delete(pages, i, i+1)
		s.activity.workedIn = pages[min(i, len(pages)-1)].info.TargetID
	}
}

// LeadWithCurrentPage makes the page that a client last opened, navigated, chose or sent input to the first that later
// connections are told of. A tool that connects again by itself goes on in its first page, whichever it had been in.
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Session) LeadWithCurrentPage() {
	s.locked(func() {
		pages, i := s.workPage()
		if i < 0 {
			return
		}
		page := pages[i]
		s.activity.workedIn = page.info.TargetID // it will no longer look the newest
		isCurrent := func(t *target) bool { return t == page || t == page.tab }
		s.targets = slices.Concat(
			slices.DeleteFunc(slices.Clone(s.targets), func(t *target) bool { return !isCurrent(t) }),
			slices.DeleteFunc(slices.Clone(s.targets), isCurrent))
	})
}
