package cdp

import (
	"bytes"
	"context"
	"slices"

	protocdp "github.com/chromedp/cdproto/cdp"
	proto "github.com/chromedp/cdproto/target"
	"github.com/go-json-experiment/json/jsontext"
)

// phantom is a first page that exists only in our tables. Puppeteer attaches to
// the blank page that a browser starts with, and most scripts then open another
// and never touch it; a renderer is nearly the whole cost of a session. So the
// few commands of that attachment are answered here, and the first of any other
// kind puts a real page behind the phantom.
//
// Chrome picks its own target ids, and uses the page's for its main frame too. So
// from then on the two ids are swapped wherever they appear in the session's
// messages. They are of one length and random, and can be nothing else.
type phantom struct {
	tab, page *target
	ids       [2][]byte // the tab's and the page's, as the client knows them

	// Under mux.mu.
	realIDs [2][]byte // set once, before Session.swap
	waiting []func(error)
}

// phantomSession is the part of a target session that is attached to a phantom.
type phantomSession struct {
	autoAttach jsontext.Value // the client's last Target.setAutoAttach, to be sent to the real target
	claimed    bool           // Chrome has made the real attachment
}

// wantsPhantom recognises a client that reaches pages through their tabs. Any
// other sets up each page as soon as it sees it.
func wantsPhantom(cmd *command) bool {
	filter, err := filterParam(cmd, defaultFilter)
	return err == nil && cmd.method == proto.CommandSetDiscoverTargets && matches(filter, typeTab) && !cmd.conn.session.hasJoiner()
}

func (s *Session) showPhantom() {
	p := &phantom{}
	for i, t := range []**target{&p.tab, &p.page} {
		targetType := []string{typeTab, typePage}[i]
		p.ids[i] = []byte(randomID())
		*t = &target{kind: kindOf(targetType), context: s.main, isPhantom: true, info: targetInfo{Info: proto.Info{
			TargetID: proto.ID(p.ids[i]), Type: targetType, Title: blankURL, URL: blankURL,
			BrowserContextID: protocdp.BrowserContextID(s.main.id),
		}}}
	}
	p.tab.page, p.page.tab = p.page, p.tab
	s.phantom = p
	p.page.show()
}

// attachPhantom gives a client an attachment to a phantom.
func (m *Mux) attachPhantom(under *targetSession, t *target) *targetSession {
	ts := &targetSession{id: randomID(), target: t, phantom: &phantomSession{}}
	m.register(ts, under)
	ts.handOver(under, false)
	return ts
}

// setPhantomAutoAttach answers Target.setAutoAttach for a phantom. A blank page has no children.
func (m *Mux) setPhantomAutoAttach(cmd *command, wantsPage bool) {
	ts := cmd.from
	ts.phantom.autoAttach = encode(cmd.members)
	if ts.target.kind == kindTab && wantsPage {
		m.attachPhantom(ts, ts.target.page)
	}
	cmd.done()
}

// needsRealPage reports whether a command is more than a phantom can answer.
func (c *Conn) needsRealPage(r request, message []byte) bool {
	c.mux.mu.Lock()
	p, ts := c.session.phantom, c.targetSessions[r.session]
	toPhantom := ts != nil && ts.phantom != nil
	answerable := toPhantom && (r.method == methodResume || r.method == proto.CommandSetAutoAttach && ts.phantom.autoAttach == nil)
	c.mux.mu.Unlock()
	if p == nil || answerable {
		return false
	}
	return toPhantom || r.method == proto.CommandDetachFromTarget || bytes.Contains(message, p.ids[0]) || bytes.Contains(message, p.ids[1])
}

// realize puts a real page behind the session's phantom, if it has one, and
// attaches the client's target sessions to it without a word to the client.
func (s *Session) realize(ctx context.Context) error {
	m := s.mux
	return m.awaitFor(ctx, s, func(finish func(error)) {
		p := s.phantom
		if p == nil || !p.page.isPhantom && p.waiting == nil {
			finish(nil)
			return
		}
		if p.waiting = append(p.waiting, finish); len(p.waiting) > 1 {
			return
		}
		finishAll := func(err error) {
			for _, finish := range p.waiting {
				finish(err)
			}
			p.waiting = nil
		}
		m.takeBlankPage(s.main, func(page *target, err error) {
			if err == nil && page.tab == nil {
				err = errNoTarget
			}
			if err != nil {
				finishAll(err)
				return
			}
			var attached group
			for i, pair := range [][2]*target{{p.tab, page.tab}, {p.page, page}} {
				s.replace(pair[0], pair[1])
				p.realIDs[i] = []byte(pair[1].info.TargetID)
			}
			s.swap.Store(p)
			for _, ts := range slices.Concat(page.tab.clients, page.clients) {
				if ts.parent.phantom == nil { // the others come through their tab
					m.embody(ts, &attached)
				}
			}
			attached.finally(func() { finishAll(nil) })
		})
	})
}

// replace gives a real target all that the client knows of a phantom.
func (s *Session) replace(old, t *target) {
	old.isPhantom = false
	t.shown, t.clients = true, old.clients
	t.announced = encode(infoEvent{t.view()})
	s.targets[slices.Index(s.targets, old)] = t
	for _, ts := range t.clients {
		ts.target = t
	}
	for ts := range s.autoAttached {
		if child, seen := ts.autoAttach.seen[old]; seen {
			ts.autoAttach.seen[t] = child
			delete(ts.autoAttach.seen, old)
		}
	}
}

// embody makes the attachment that a phantom session stands for. Chrome's report of
// that reaches claimPhantom.
func (m *Mux) embody(ts *targetSession, attached *group) {
	done := attached.add()
	m.attachTo(ts.parent, ts.target, func(*targetSession, error) {
		m.replayPhantom(ts, attached)
		done(reply{})
	})
}

// claimPhantom makes a new attachment the body of a phantom session that waits for one.
func (m *Mux) claimPhantom(parent *targetSession, t *target, id string) bool {
	i := slices.IndexFunc(t.clients, func(ts *targetSession) bool {
		return ts.parent == parent && ts.phantom != nil && !ts.phantom.claimed
	})
	if i < 0 {
		return false
	}
	ts := t.clients[i]
	delete(m.targetSessions, ts.id)
	ts.id, m.targetSessions[id], ts.phantom.claimed = id, ts, true
	return true
}

// replayPhantom sends what a phantom session was sent. For a tab, that brings its page's attachment.
func (m *Mux) replayPhantom(ts *targetSession, attached *group) {
	g := ts.phantom
	ts.phantom = nil
	if !g.claimed {
		m.forget(ts) // the target has gone
		return
	}
	if g.autoAttach == nil {
		return
	}
	if ts.target.kind != kindTab {
		m.call(ts, proto.CommandSetAutoAttach, g.autoAttach, nil)
		return
	}
	done := attached.add()
	m.call(ts, proto.CommandSetAutoAttach, g.autoAttach, func(reply) {
		for child := range ts.children {
			if child.phantom != nil {
				m.replayPhantom(child, attached)
			}
		}
		done(reply{})
	})
}

// toReal returns a client's message with Chrome's ids, as a copy if it changed.
func (p *phantom) toReal(message []byte) []byte {
	for i, id := range p.ids {
		if bytes.Contains(message, id) {
			message = bytes.ReplaceAll(message, id, p.realIDs[i])
		}
	}
	return message
}

// toClient puts the client's ids into a message, in place.
func (p *phantom) toClient(message []byte) {
	for i, id := range p.realIDs {
		for rest := message; ; {
			at := bytes.Index(rest, id)
			if at < 0 {
				break
			}
			rest = rest[at+copy(rest[at:], p.ids[i]):]
		}
	}
}
