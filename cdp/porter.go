package cdp

import (
	"context"
	"slices"

	proto "github.com/chromedp/cdproto/target"
)

// Porter is [Session.Join] for our own code, which carries a session's storage out and in. The pages that it opens are
// unseen: no other connection hears of them, they hold no token, the session's setup and record pass them over, and they close with it.
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Session) Porter(ctx context.Context) (*Conn, error) {
	c, err := s.connect(ctx, true, newJoiner())
	if err == nil {
		s.locked(func() { c.porter = true })
	}
	return c, err
}

// unseen reports whether t is a porter's page, or its tab or one of its frames.
func (t *target) unseen() bool { return t.hiddenBy != nil && t.hiddenBy.porter }

// openUnseen answers a porter's Target.createTarget.
func (m *Mux) openUnseen(cmd *command, c *browserContext, params proto.CreateTargetParams) {
	cmd.set("background", true) // or in full Chromium it would hide the client's page
	page := &newPage{params: params, release: func() {}, hiddenBy: cmd.conn}
	m.askForPage(c, m.root, cmd.members, page, func(r reply) {
		if cmd.conn.err != nil {
			cmd.conn.closeUnseen()
		}
		cmd.relay(r)
	})
}

func (c *Conn) closeUnseen() {
	if !c.porter || c.session.disposing {
		return
	}
	for _, t := range slices.Clone(c.session.targets) {
		if t.hiddenBy == c && t.info.Type == typePage {
			c.mux.closePage(t)
		}
	}
}
