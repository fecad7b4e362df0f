package cdp

import (
	"context"
	"slices"

	proto "github.com/chromedp/cdproto/target"
)

// watcher is a browser target session of ours that auto-attaches for everyone.
// A client's own would pause every other client's new pages. There are two
// because Chrome won't auto-attach to tabs and pages on one, and each starts
// only when first needed, because it makes every new page dearer.
type watcher struct {
	session *targetSession
	filter  proto.Filter
	started bool
}

// autoAttach is a client's browser-level Target.setAutoAttach.
type autoAttach struct {
	filter proto.Filter
	wait   bool
	seen   map[*target]*targetSession // the value is nil until Chrome has attached
}

func (m *Mux) prepareWatchers(ctx context.Context) error {
	for w, filter := range map[*watcher]proto.Filter{
		&m.tabWatcher:  {{Type: typeTab}},
		&m.restWatcher: {{Type: typeBrowser, Exclude: true}, {Type: typeTab, Exclude: true}, {}},
	} {
		err := m.await(ctx, func(finish func(error)) {
			m.attach(m.root, proto.CommandAttachToBrowserTarget, nil, func(ts *targetSession, err error) {
				w.session, w.filter = ts, filter
				finish(err)
			})
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (m *Mux) watch(w *watcher, started *group) {
	if !w.started {
		w.started = true
		params := proto.SetAutoAttachParams{AutoAttach: true, WaitForDebuggerOnStart: true, Flatten: new(true), Filter: w.filter}
		m.call(w.session, proto.CommandSetAutoAttach, params, started.add())
	}
}

// offer decides what becomes of a watcher's attachment to a new target: it goes
// to the owner's client if that asked for it, holds the session's setup if it has
// any, and is otherwise let go.
func (m *Mux) offer(ts *targetSession) {
	t := ts.target
	if t.context != nil && t.context.newTab == t {
		t.parked = append(t.parked, ts) // until offerHeld
		return
	}
	s := t.owner()
	if s == nil || s.ended() {
		m.detach(ts)
		return
	}
	ours := true
	if s.needsKeeper(t) {
		m.keep(s, ts, new(group))
	}
	for client := range s.autoAttached {
		if !client.wants(t) {
			continue
		}
		if !ours || ts == t.keeper || client.conn.joiner != nil {
			m.autoAttachTo(client, t, new(group))
			continue
		}
		ours = false
		client.autoAttach.seen[t] = ts
		if !client.autoAttach.wait {
			m.resume(ts)
		}
		ts.handOver(client, ts.paused)
	}
	if ours {
		t.parked = append(t.parked, ts)
		m.unpark(t)
	}
}

// offerHeld offers the attachment to a tab that came before the tab's page was known.
func (m *Mux) offerHeld(tab *target) {
	held := tab.parked
	tab.parked = nil
	for _, ts := range held {
		m.offer(ts)
	}
}

func (ts *targetSession) wants(t *target) bool {
	a := ts.autoAttach
	_, seen := a.seen[t]
	// The rest belong to a page, and are attached through it.
	topLevel := t.kind != kindWorker && t.info.Type != typeIframe && t.info.Subtype == "" ||
		t.info.Type == "service_worker" || t.info.Type == "shared_worker"
	return t.shown && !seen && topLevel && matches(a.filter, t.info.Type) && ts.conn.sees(t)
}

// autoAttachTo attaches a client to a target for which no watcher's attachment is at hand.
func (m *Mux) autoAttachTo(client *targetSession, t *target, attached *group) {
	a := client.autoAttach
	if !client.wants(t) {
		return
	}
	if t.isPhantom {
		a.seen[t] = m.attachPhantom(client, t)
		return
	}
	a.seen[t] = nil
	t.attaching++
	done := attached.add()
	m.attachTo(client, t, func(ts *targetSession, _ error) { // an error means that one of the two has gone
		if _, ok := a.seen[t]; ok {
			a.seen[t] = ts
		}
		t.attaching--
		m.unpark(t)
		done(reply{})
	})
}

// waitsFor reports whether a new attachment to t under ts is an automatic one,
// which the client means to resume.
func (ts *targetSession) waitsFor(t *target) bool {
	if a := ts.autoAttach; a != nil {
		return a.wait && t.attaching > 0
	}
	return ts.takesPage
}

// unpark lets go of our hold on a target once no client is still setting it up.
// Any attachment's resume starts a popup, so ours must wait for the client's:
// Puppeteer takes the tab, and reaches the page only through that.
func (m *Mux) unpark(t *target) {
	if t.page != nil {
		m.unpark(t.page)
	}
	if len(t.parked) == 0 || t.awaited() || t.tab != nil && t.tab.awaited() {
		return
	}
	parked := t.parked
	t.parked = nil
	for _, ts := range parked {
		if ts == t.keeper {
			m.resume(ts)
		} else {
			m.detach(ts)
		}
	}
}

func (t *target) awaited() bool {
	return t.attaching > 0 || slices.ContainsFunc(t.clients, func(ts *targetSession) bool { return ts.paused })
}

func runIfWaitingForDebugger(cmd *command) error {
	cmd.from.halted = false
	ts := cmd.from
	if ts.phantom != nil {
		return doNothing(cmd)
	}
	ts.paused = false
	cmd.forward(ts)
	cmd.conn.mux.unpark(ts.target)
	return nil
}

func setAutoAttach(cmd *command) error {
	on, err := param[bool](cmd, "autoAttach")
	if err != nil {
		return err
	}
	wait, err := param[bool](cmd, "waitForDebuggerOnStart")
	if err != nil {
		return err
	}
	filter, err := filterParam(cmd, defaultFilter)
	if err != nil {
		return err
	}
	if on {
		if err := requireFlatten(cmd); err != nil {
			return err
		}
	}
	m, ts := cmd.conn.mux, cmd.from
	if ts.phantom != nil {
		ts.takesPage = on && wait
		m.setPhantomAutoAttach(cmd, on && matches(filter, typePage))
		return nil
	}
	switch ts.target.kind {
	case kindBrowser:
		if !on {
			m.stopAutoAttach(ts)
			cmd.done()
			return nil
		}
		if matches(filter, typeTab) && matches(filter, typePage) {
			return errorf(codeInvalidParams, `Filter should not simultaneously allow "tab" and "page", page targets are attached via tab targets`)
		}
		m.startAutoAttach(ts, filter, wait, cmd.done)
	case kindTab:
		// Puppeteer resumes the tab without waiting for this reply, which the page's attachment precedes.
		ts.takesPage = on && wait
		return cmd.detaching(ts, func() { // from the page, perhaps
			ts.target.attaching++
			cmd.ask(ts, func(r reply) {
				ts.target.attaching--
				m.unpark(ts.target)
				cmd.relay(r)
			})
		})
	default:
		cmd.forward(ts)
	}
	return nil
}

func (m *Mux) startAutoAttach(ts *targetSession, filter proto.Filter, wait bool, then func()) {
	s := ts.conn.session
	if ts.autoAttach == nil {
		ts.autoAttach = &autoAttach{seen: map[*target]*targetSession{}}
	}
	ts.autoAttach.filter, ts.autoAttach.wait = filter, wait
	s.autoAttached[ts] = struct{}{}

	// Once any watcher runs Chrome pauses every popup, and only an attachment to
	// the page resumes one, so the tab watcher never runs alone.
	var ready group
	m.watch(&m.restWatcher, &ready)
	if matches(filter, typeTab) {
		m.watch(&m.tabWatcher, &ready)
	}
	for _, t := range slices.Clone(s.targets) {
		m.autoAttachTo(ts, t, &ready)
	}
	ready.finally(then)
}

func (m *Mux) stopAutoAttach(ts *targetSession) {
	a := ts.autoAttach
	if a == nil {
		return
	}
	ts.autoAttach = nil
	delete(ts.conn.session.autoAttached, ts)
	for _, child := range a.seen {
		if child != nil {
			m.detach(child)
		}
	}
}

// autoAttachRelated replaces browser-level auto-attach, as it does in Chrome.
func autoAttachRelated(cmd *command) error {
	t, err := scopeTarget(cmd, true)
	if err != nil {
		return err
	}
	if t.kind == kindBrowser {
		return errNotAllowed // everything is related to the browser
	}
	cmd.conn.mux.stopAutoAttach(cmd.from)
	cmd.forward(cmd.from)
	return nil
}
