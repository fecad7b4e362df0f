package cdp

import (
	"bytes"
	"slices"
	"time"

	proto "github.com/chromedp/cdproto/target"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/tap"
)

// The types of target that get special treatment.
const (
	typeBrowser   = "browser"
	typeBrowserUI = "browser_ui"
	typeTab       = "tab"
	typePage      = "page"
	typeIframe    = "iframe"
	typeWorker    = "worker"
)

// kind groups the types of target by what Chrome lets their target sessions do.
type kind int

const (
	kindWorker kind = iota // and anything else that is not known to be a frame
	kindFrame
	kindTab
	kindBrowser
)

func kindOf(targetType string) kind {
	switch targetType {
	case typeBrowser:
		return kindBrowser
	case typeTab:
		return kindTab
	case typePage, typeIframe, typeBrowserUI, "other", "webview", "background_page":
		return kindFrame
	}
	return kindWorker
}

// target is one row of the table that the multiplexer keeps from its one
// subscription to Chrome's discovery.
type target struct {
	kind    kind
	info    targetInfo
	context *browserContext      // nil for a browser target, or one outside our contexts
	tab     *target              // of a page
	page    *target              // of a tab
	copies  map[*Session]*target // of a worker in the commons

	isPhantom  bool           // Chrome knows nothing of it
	shown      bool           // its owner can see it
	announced  jsontext.Value // the info that its owner last heard
	release    func()         // gives back the page token that it holds
	hiddenBy   *Conn          // who asked for it as a backstage page
	extensions bool           // it is an extension's own document, which has no URL at first

	clients   []*targetSession // clients' attachments
	attaching int              // auto-attachments that Chrome is yet to report
	parked    []*targetSession // attachments of ours that keep it paused for a client
	keeper    *targetSession   // our attachment that holds the session's setup
	deputy    *targetSession   // a later one for the session's interception, if a hook has the keeper's

	choices   map[string]choice // by method: what its clients have set in place of that setup
	residence residence
	noted     noted
	film      *film // of a page, once it has been used

	crashed  bool // a page or an iframe that has no renderer
	watched  bool // we have an attachment that will hear of its next one
	dialog   dialog
	protocol *protocol // of the root's browser, unless the built-in one holds
}

// targetInfo keeps the members that cdproto doesn't know yet.
type targetInfo struct {
	proto.Info
	Rest jsontext.Value `json:",embed"` //nolint:staticcheck // JSON v2 has this option
}

type infoEvent struct {
	TargetInfo targetInfo `json:"targetInfo"`
}

// owner says whose a target is. On a profile, assign has chosen its context.
func (t *target) owner() *Session {
	if t.context == nil {
		return nil
	}
	return t.context.owner
}

// view is the info as a client sees it: our own attachments don't count.
func (t *target) view() targetInfo {
	info := t.info
	info.Attached = len(t.clients) > 0
	return info
}

// discovered takes news of a target. It returns the target, which is in the
// table only if it is in a context of ours.
func (m *Mux) discovered(info targetInfo, created bool) *target {
	if t := m.targets[info.TargetID]; t != nil {
		t.info = info
		m.mayHaveMoved(t)
		t.announceChange()
		for _, seen := range t.copies {
			seen.info = info
			seen.announceChange()
		}
		return t
	}
	t := &target{kind: kindOf(info.Type), info: info}
	c := m.contextOf(info)
	if c == nil || !created {
		return t
	}
	t.context = c
	m.targets[info.TargetID], c.targets[t] = t, struct{}{}

	// Chrome announces a tab and then at once what is in it, and gives no other
	// link between the two. Only the second says whether it is a page or part of
	// Chrome's own interface, so the tab waits for it.
	switch {
	case t.kind == kindTab:
		c.newTab = t
		return t
	case t.kind == kindFrame && info.Type != typeIframe && c.newTab != nil:
		t.tab, c.newTab.page, c.newTab = c.newTab, t, nil
	}
	if m.inCommons(t) && m.assign(t) {
		defer m.closePage(t)
	}
	switch {
	case info.Type == typeBrowserUI:
	case t.isExtensionsOwn():
		t.extensions = t.tab != nil
		t.show()
	case t.tab != nil || info.Type == typePage && info.Subtype == "":
		m.opened(t)
	default:
		if parent := m.parentOf(t); parent != nil && parent.unseen() {
			t.hiddenBy = parent.hiddenBy
		}
		t.show()
	}
	if t.tab != nil {
		m.offerHeld(t.tab)
	}
	return t
}

// show lets the owner see a target, after its tab.
func (t *target) show() {
	s := t.owner()
	if s == nil || t.shown {
		return
	}
	if t.tab != nil {
		t.tab.show()
	}
	t.shown = true
	s.targets = append(s.targets, t)
	t.announced = encode(infoEvent{t.view()})
	t.announce(proto.TargetCreated.Method, t.announced)
	t.noteNavigation()
	t.noteVisit(t.info.URL)
	t.filmIfUsed()
}

// announce tells the owner's target sessions that discover this type of target.
func (t *target) announce(method string, params jsontext.Value) {
	if !t.shown {
		return
	}
	for ts := range t.owner().discoverers {
		if matches(ts.discover, t.info.Type) && ts.conn.sees(t) {
			ts.emit(method, params)
		}
	}
}

// announceChange keeps quiet about changes that only our own attachments made.
func (t *target) announceChange() {
	if !t.shown {
		return
	}
	if now := encode(infoEvent{t.view()}); !bytes.Equal(now, t.announced) {
		t.announced = now
		t.announce(proto.TargetInfoChanged.Method, now)
		t.noteNavigation()
		t.noteVisit(t.info.URL)
		t.filmIfUsed()
	}
}

func (m *Mux) crashed(event proto.EventTargetCrashed) {
	t := m.targets[event.TargetID]
	if t == nil {
		return
	}
	if s := t.owner(); s != nil {
		s.activity.crashedAt = time.Now()
		if t.shown && t.kind == kindFrame {
			s.note(t, tap.Note{Kind: tap.Crash, URL: t.info.URL, Text: event.Status})
		}
	}
	t.announce(proto.TargetCrashed.Method, encode(event))
	t.film.crash()
	if t.context.spare == t {
		t.context.spare = nil
		m.closePage(t)
		return
	}
	m.died(t)
}

func (m *Mux) destroyed(event proto.EventTargetDestroyed) {
	if t := m.targets[event.TargetID]; t != nil {
		if m.removeTarget(t); t.context.share {
			m.checkLeft(t.context)
		}
	}
}

func (m *Mux) removeTarget(t *target) {
	c := t.context
	if page := t.dialogPage(); page != t {
		m.orphanDialog(page)
	}
	delete(m.targets, t.info.TargetID)
	delete(c.targets, t)
	t.film.end()
	for _, seen := range t.copies {
		m.removeTarget(seen)
	}
	if c.spare == t {
		c.spare = nil
	}
	if c.newTab == t {
		c.newTab = nil
	}
	if t.release != nil {
		t.release()
	}
	if t.shown {
		t.announce(proto.TargetDestroyed.Method, encode(proto.EventTargetDestroyed{TargetID: t.info.TargetID}))
		t.noteClosing()
		c.owner.passOnWork(t)
		t.shown = false
		c.owner.targets = remove(c.owner.targets, t)
		for ts := range c.owner.autoAttached {
			delete(ts.autoAttach.seen, t)
		}
	}
}

// defaultFilter is what Chrome assumes where a client gives none.
var defaultFilter = proto.Filter{{Type: typeBrowser, Exclude: true}, {Type: typeTab, Exclude: true}, {}}

// filterParam returns a command's filter, or fallback if it has none.
func filterParam(cmd *command, fallback proto.Filter) (proto.Filter, error) {
	const maxEntries = 100 // a filter is run for every event that it may let through
	filter, err := param[proto.Filter](cmd, "filter")
	if len(filter) > maxEntries {
		return nil, errorf(codeInvalidParams, "a target filter may have at most %d entries", maxEntries)
	}
	if filter == nil {
		filter = fallback
	}
	return filter, err
}

// matches applies a filter: the first entry that fits decides.
func matches(filter proto.Filter, targetType string) bool {
	for _, entry := range filter {
		if entry.Type == "" || entry.Type == targetType {
			return !entry.Exclude
		}
	}
	return false
}

// visible lists the targets that a connection can see through a filter.
func (c *Conn) visible(filter proto.Filter) []*target {
	all := append([]*target{c.browser.target}, c.session.targets...)
	return slices.DeleteFunc(all, func(t *target) bool { return !matches(filter, t.info.Type) || !c.sees(t) })
}

// scopeTarget returns the target that a command names, if the caller can see it.
// A command that names none is about the target that it was sent to.
func scopeTarget(cmd *command, required bool) (*target, error) {
	id, err := param[proto.ID](cmd, "targetId")
	if _, given := cmd.members["targetId"]; err != nil || !given && required {
		return nil, errBadParam("targetId")
	} else if !given {
		return cmd.from.target, nil
	}
	c := cmd.conn
	if id == c.browser.target.info.TargetID {
		return c.browser.target, nil
	}
	if t := c.mux.targets[id]; t != nil {
		if t = t.seenBy(c.session); t.shown && t.owner() == c.session {
			if t.isBarredTo(c) {
				return nil, errHoldersExtensions
			}
			return t, nil
		}
	}
	return nil, errNoTarget
}

func setDiscoverTargets(cmd *command) error {
	discover, err := param[bool](cmd, "discover")
	if err != nil {
		return err
	}
	filter, err := filterParam(cmd, defaultFilter)
	if err != nil {
		return err
	}
	ts, s := cmd.from, cmd.conn.session
	before := ts.discover
	ts.discover = nil
	delete(s.discoverers, ts)
	if discover {
		ts.discover, s.discoverers[ts] = filter, struct{}{}
		for _, t := range cmd.conn.visible(filter) {
			if !matches(before, t.info.Type) {
				ts.emit(proto.TargetCreated.Method, encode(infoEvent{t.view()}))
			}
		}
	}
	cmd.done()
	return nil
}

// refresh asks Chrome about one target, since it doesn't announce every change of title.
func (m *Mux) refresh(t *target, then func(reply)) {
	m.call(m.root, proto.CommandGetTargetInfo, proto.GetTargetInfoParams{TargetID: t.info.TargetID}, func(r reply) {
		if fresh, err := result[infoEvent](r); err == nil {
			t.info = fresh.TargetInfo
			r.Result = encode(infoEvent{t.view()})
		}
		then(r)
	})
}

func getTargetInfo(cmd *command) error {
	t, err := scopeTarget(cmd, false)
	if err != nil {
		return err
	}
	if t != cmd.from.target && cmd.from.target.kind == kindWorker {
		return errNotAllowed
	}
	cmd.conn.mux.refresh(t, cmd.relay)
	return nil
}

func getTargets(cmd *command) error {
	fallback := cmd.from.discover
	if fallback == nil {
		fallback = defaultFilter
	}
	filter, err := filterParam(cmd, fallback)
	if err != nil {
		return err
	}
	var refreshed group
	for _, t := range cmd.conn.session.targets {
		if matches(filter, t.info.Type) && !t.isPhantom {
			cmd.conn.mux.refresh(t, refreshed.add())
		}
	}
	refreshed.finally(func() {
		var list struct {
			Infos []targetInfo `json:"targetInfos"`
		}
		for _, t := range cmd.conn.visible(filter) {
			list.Infos = append(list.Infos, t.view())
		}
		cmd.answer(list)
	})
	return nil
}
