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

// LeadWithCurrentPage makes the page that a client last opened, navigated, chose or sent input to the first that later
// connections are told of. A tool that connects again by itself goes on in its first page, whichever it had been in.
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Session) LeadWithCurrentPage() {
	s.locked(func() {
		for _, page := range slices.Backward(s.targets) {
			if page.info.Type != typePage || page.info.Subtype != "" || page.backstage() {
				continue
			}
			if id := s.activity.workedIn; id != "" && id != page.info.TargetID {
				continue
			}
			isCurrent := func(t *target) bool { return t == page || t == page.tab }
			s.targets = slices.Concat(
				slices.DeleteFunc(slices.Clone(s.targets), func(t *target) bool { return !isCurrent(t) }),
				slices.DeleteFunc(slices.Clone(s.targets), isCurrent))
			return
		}
	})
}
