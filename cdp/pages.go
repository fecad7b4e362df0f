package cdp

import (
	"context"
	"slices"

	protocdp "github.com/chromedp/cdproto/cdp"
	proto "github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/internal/tap"
)

// PageTokens hands out the right to have one page open. The release functions
// must not block, and a second call must do nothing.
type PageTokens interface {
	// AcquirePage waits for a token. The client is shown the text of its error.
	AcquirePage(ctx context.Context) (release func(), err error)
	// TryAcquirePage takes a token for a popup, which is closed if there is none.
	TryAcquirePage(ctx context.Context) (release func(), err error)
}

const blankURL = "about:blank"

// expression is the parameters of a Runtime.evaluate of ours.
type expression struct {
	Text string `json:"expression"`
}

// newPage is a page that we have asked Chrome for.
type newPage struct {
	context  *browserContext
	params   proto.CreateTargetParams
	release  func()  // gives back its place; nil for a blank page of ours, which needs none
	hiddenBy *Conn   // of a backstage page
	target   *target // once Chrome has announced it
}

// askForPage sends Target.createTarget. Chrome announces the page before it
// replies, so the page is told from a popup by its place in line.
func (m *Mux) askForPage(c *browserContext, on *targetSession, params any, page *newPage, then func(reply)) {
	page.context, c.expected = c, append(c.expected, page)
	if c.share {
		m.commons.expected = append(m.commons.expected, page)
	}
	m.call(on, proto.CommandCreateTarget, params, func(r reply) {
		if c.share {
			m.commons.expected = remove(m.commons.expected, page)
		}
		if slices.Contains(c.expected, page) {
			c.expected = remove(c.expected, page)
			if page.release != nil {
				page.release()
			}
		}
		m.settleWindow(page)
		if t := page.target; t != nil && t.keeper != nil && page.params.URL == blankURL {
			// Steps of the setup that are unanswered when a navigation moves the page
			// to another renderer reach that only after its first scripts have run.
			m.call(t.keeper, methodIsolate, nil, func(reply) { then(r) })
			return
		}
		then(r)
	})
}

// opened accounts for a page that Chrome has just announced.
func (m *Mux) opened(t *target) {
	c := t.context
	if t.info.OpenerID != "" || len(c.expected) == 0 {
		t.show()
		m.admitPopup(t)
		return
	}
	page := c.expected[0]
	c.expected = c.expected[1:]
	if t.hiddenBy = page.hiddenBy; t.tab != nil {
		t.tab.hiddenBy = page.hiddenBy
	}
	if page.target = t; page.release != nil {
		t.hold(page.release)
		t.show()
	}
}

// hold gives a page its token. The tab keeps it, since a tab outlives the page
// that a prerendered one replaces.
func (t *target) hold(release func()) {
	if t.tab != nil {
		t = t.tab
	}
	if _, open := t.context.targets[t]; !open {
		release()
		return
	}
	t.release = release
}

// counted counts a token among the session's pages until it is released.
func (s *Session) counted(release func()) func() {
	s.pages++
	return func() {
		release()
		s.pages--
	}
}

// admitPopup finds a token for a page that no command asked for. The popup
// doesn't wait meanwhile, because a paused popup freezes its opener.
func (m *Mux) admitPopup(t *target) {
	s := t.owner()
	if s == nil || s.ended() {
		return
	}
	var release func()
	m.aside(s, func() (err error) {
		release, err = s.config.Pages.TryAcquirePage(s.life)
		return err
	}, func(err error) {
		if err == nil {
			t.hold(s.counted(release))
		} else if t.shown && !s.ended() {
			s.note(t, tap.Note{Kind: tap.PopupClosed, URL: t.info.URL, Text: err.Error()})
			m.closePage(t)
		}
	})
}

// closePage resumes a page first, or its opener would stay frozen.
func (m *Mux) closePage(t *target) {
	attachments := slices.Concat(t.parked, t.clients)
	if t.tab != nil {
		attachments = append(attachments, t.tab.clients...)
	}
	for _, ts := range attachments {
		m.resume(ts)
	}
	m.call(m.root, proto.CommandCloseTarget, proto.CloseTargetParams{TargetID: t.info.TargetID}, nil)
}

// takeBlankPage gives then a blank page that no client has been shown: the
// context's spare, or else a new one.
func (m *Mux) takeBlankPage(c *browserContext, then func(*target, error)) {
	if t := c.spare; t != nil {
		c.spare = nil
		then(t, nil)
		return
	}
	params := proto.CreateTargetParams{URL: blankURL}
	if !c.real {
		params.BrowserContextID = protocdp.BrowserContextID(c.id)
	}
	m.sizeWindow(c, &params)
	if c.share {
		params.NewWindow = new(true)
	} else if params.NewWindow == nil && c.showsPage() {
		params.Background = new(true) // or in full Chromium a first page that is made late would hide the client's
	}
	page := &newPage{params: params}
	m.askForPage(c, m.root, params, page, func(r reply) {
		_, err := result[struct{}](r)
		if _, open := c.targets[page.target]; err == nil && !open {
			err = ErrPageClosed
		}
		then(page.target, err)
	})
}

func (c *browserContext) showsPage() bool {
	for t := range c.targets {
		if t.shown && t.info.Type == typePage && !t.unseen() {
			return true
		}
	}
	return false
}

// showAsNew makes a blank page appear as one that has just opened.
func (m *Mux) showAsNew(t *target, then func()) {
	t.show()
	var attached group
	for ts := range t.owner().autoAttached {
		if t.tab != nil {
			m.autoAttachTo(ts, t.tab, &attached)
		}
		m.autoAttachTo(ts, t, &attached)
	}
	attached.finally(then)
}

// showFirstPage gives a client that looks round before it has made a page the
// blank one that a fresh Chrome has. That page holds no token.
func (s *Session) showFirstPage(ctx context.Context, look *command) error {
	m := s.mux
	return m.awaitFor(ctx, s, func(finish func(error)) {
		if s.hasHadPage || s.ended() {
			finish(nil)
			return
		}
		s.hasHadPage = true
		if wantsPhantom(look) {
			s.showPhantom()
			finish(nil)
			return
		}
		m.takeBlankPage(s.main, func(t *target, err error) {
			if err != nil {
				s.hasHadPage = false
				finish(err)
				return
			}
			m.showAsNew(t, func() { finish(nil) })
		})
	})
}

func createTarget(cmd *command) error {
	m, s := cmd.conn.mux, cmd.conn.session
	c, err := scopeContext(cmd)
	if id, _ := param[string](cmd, "browserContextId"); err != nil && id != "" {
		return errNoContextForPage(id)
	} else if err != nil {
		return err
	}
	url, err := param[string](cmd, "url")
	if err != nil {
		return err
	}
	if url == "" {
		cmd.set("url", blankURL)
	} else if err := s.checkURL(url); err != nil {
		return err
	}
	params, err := allParams[proto.CreateTargetParams](cmd)
	if err != nil {
		return err
	}
	if cmd.conn.porter {
		m.openUnseen(cmd, c, params)
		return nil
	}
	s.hasHadPage = true
	if isBackstage(params) && !s.hasFreePage {
		s.hasFreePage = true
		m.openPage(cmd, c, params, func() { s.hasFreePage = false })
		return nil
	}

	// The wait must not hold up the connection's later commands: one of them may
	// close the page whose token this one needs.
	var release func()
	m.aside(s, func() (err error) {
		release, err = s.config.Pages.AcquirePage(cmd.conn.life)
		return err
	}, func(err error) {
		switch {
		case err != nil:
			cmd.fail(err)
		case cmd.from.detached:
			release()
			cmd.fail(errNoSession)
		case !slices.Contains(s.contexts, c):
			release()
			cmd.fail(errNoContextForPage(c.id))
		default:
			m.openPage(cmd, c, params, s.counted(release))
		}
	})
	return nil
}

// openPage answers Target.createTarget, now that it has a token.
func (m *Mux) openPage(cmd *command, c *browserContext, params proto.CreateTargetParams, release func()) {
	if t := c.spare; t != nil && isPlain(params) && (t.tab != nil || !isTrue(params.ForTab)) {
		id := t.info.TargetID
		if isTrue(params.ForTab) {
			id = t.tab.info.TargetID
		}
		c.spare = nil
		t.hold(release)
		cmd.conn.noteOpened(t)
		m.showAsNew(t, func() { cmd.answer(proto.CreateTargetResult{TargetID: id}) })
		return
	}
	if m.sizeWindow(c, &params) {
		cmd.set("newWindow", true)
		cmd.set("width", params.Width)
		cmd.set("height", params.Height)
	}
	// Full Chromium refuses newWindow:false in a context with no window, which
	// a fresh Chrome's default context always has.
	if !isTrue(params.NewWindow) {
		delete(cmd.members, "newWindow")
	}
	if c.share && !isTrue(params.Hidden) {
		cmd.set("newWindow", true) // or it would hide another session's page
	}
	// Full Chromium 156 writes the headers of a new page's first request before any step of the setup can reach the page.
	// It does not announce a hidden target as a page, so we could not send that one on.
	var destination string
	if params.URL != blankURL && !isTrue(params.Hidden) && cmd.conn.session.altersPages() {
		destination, params.URL = params.URL, blankURL
		cmd.set("url", blankURL)
	}
	page := &newPage{params: params, release: release}
	if isBackstage(params) {
		page.hiddenBy = cmd.conn.principal()
	}
	m.askForPage(c, cmd.from, cmd.members, page, func(r reply) {
		cmd.conn.noteOpened(page.target)
		if destination != "" && page.target != nil {
			m.startAt(page.target, destination)
		}
		// Playwright needs the attachment before the reply. One that wasn't a
		// watcher's has been asked for by now, and Chrome answers in order.
		created, _ := result[proto.CreateTargetResult](r)
		if t := m.targets[created.TargetID]; t != nil && (t.attaching > 0 || t.tab != nil && t.tab.attaching > 0) {
			m.call(m.root, methodPing, nil, func(reply) { cmd.relay(r) })
			return
		}
		cmd.relay(r)
	})
}

// startAt sends a new blank page to url, as if it had opened there. Like Chrome, it doesn't wait for the site.
func (m *Mux) startAt(t *target, url string) {
	params := struct {
		URL string `json:"url"`
	}{url}
	if t.keeper == nil {
		m.callOnTarget(t, "Page.navigate", params, func(reply) {})
		return
	}
	m.call(t.keeper, "Page.navigate", params, nil)
}

// isPlain reports whether a spare is the page that params ask for.
func isPlain(params proto.CreateTargetParams) bool {
	return params.URL == blankURL && params.Left == nil && params.Top == nil && !isSized(params) &&
		params.Focus == nil && !isTrue(params.EnableBeginFrameControl) && !isTrue(params.Background) && !isTrue(params.Hidden)
}
