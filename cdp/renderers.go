package cdp

import (
	"cmp"
	"context"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-json-experiment/json/jsontext"
)

// measurePatience is how long a page has to answer a question of ours before it is taken for busy.
const measurePatience = 500 * time.Millisecond

// A gauge is what we keep in order to measure one page or out-of-process frame.
type gauge struct {
	// session is our attachment. It stays for as long as the target, because Chrome
	// undoes some of a client's settings, such as offline mode, when any attachment ends.
	session  *targetSession
	asking   bool // Chrome has yet to say which process it is
	knocking bool // or to answer a knock
	pid      int
	url      string // where the target was when it had that pid

	counting bool // its Blobs are being counted
	blobs    int64
}

// Renderers returns the ids of the processes that run the session's pages and frames, and whether some are unknown.
// It waits for those that are new, have moved or whose process is no longer alive.
//
// A page that never yields can't say which process it has. But a message still wakes that process, so
// listen is asked to tell which one is woken by each call of knock. It returns 0 if it can't.
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Session) Renderers(ctx context.Context, alive func(pid int) bool, listen func(knock func() error) int) (pids []int, incomplete bool) {
	m := s.mux
	isKnown := func(t *target, g *gauge) bool { return g.pid != 0 && g.url == t.info.URL && alive(g.pid) }
	patience, cancel := context.WithTimeout(ctx, measurePatience)
	defer cancel()
	_ = m.awaitFor(patience, s, func(finish func(error)) { // those that don't answer are dealt with below
		var answered group
		for t, g := range s.gauges() {
			if !g.asking && !isKnown(t, g) {
				m.askForProcess(t, g, answered.add())
			}
		}
		answered.finally(func() { finish(nil) })
	})

	silent := map[*target]*gauge{}
	s.locked(func() {
		for t, g := range s.gauges() {
			if !isKnown(t, g) {
				silent[t] = g
			}
		}
	})
	for t, g := range silent {
		var url string
		s.locked(func() { url = t.info.URL })
		if pid := listen(func() error { return s.knock(ctx, t, g) }); pid != 0 {
			s.locked(func() { g.pid, g.url = pid, url })
		}
	}

	s.locked(func() {
		for _, g := range s.gauges() {
			if !alive(g.pid) {
				incomplete = true
			} else if !slices.Contains(pids, g.pid) {
				pids = append(pids, g.pid)
			}
		}
	})
	return pids, incomplete
}

// gauges returns one for each of the session's pages and frames that has a renderer.
func (s *Session) gauges() map[*target]*gauge {
	current := map[*target]*gauge{}
	for _, t := range s.targets {
		if s.ended() || t.isPhantom || t.kind != kindFrame || t.info.Subtype != "" {
			continue
		}
		if current[t] = s.activity.gauges[t]; current[t] == nil {
			current[t] = &gauge{}
		}
		s.activity.noteOrigin(t)
	}
	s.activity.gauges = current
	return current
}

// askForProcess uses the one thing in the protocol that ties a target to a process: the
// identifiers that Blink (156) makes up begin with its pid, as the host knows it.
func (m *Mux) askForProcess(t *target, g *gauge, then func(reply)) {
	g.asking = true
	url := t.info.URL
	done := func(r reply) {
		g.asking = false
		search, _ := result[struct {
			ID string `json:"searchId"`
		}](r)
		prefix, _, _ := strings.Cut(search.ID, ".")
		if pid, err := strconv.Atoi(prefix); err == nil {
			g.pid, g.url = pid, url
		}
		then(r)
	}
	ask := func(ts *targetSession, err error) {
		if err != nil {
			done(reply{Error: asProtocolError(err)})
			return
		}
		g.session = ts
		m.call(ts, "DOM.enable", nil, nil)
		m.call(ts, "DOM.performSearch", jsontext.Value(`{"query":"#browserpool-matches-nothing"}`), done)
		m.call(ts, "DOM.disable", nil, nil)
	}
	if g.session == nil || g.session.detached {
		m.attachTo(m.root, t, ask)
	} else {
		ask(g.session, nil)
	}
}

// knock makes one round trip to a target's process that interrupts any script and changes nothing.
// It goes by the client's attachment if there is one: an attachment that was made after the script began gets no answer.
func (s *Session) knock(ctx context.Context, t *target, g *gauge) error {
	m := s.mux
	ctx, cancel := context.WithTimeout(ctx, measurePatience)
	defer cancel()
	return m.awaitFor(ctx, s, func(finish func(error)) {
		on := cmp.Or(t.keeper, g.session)
		if len(t.clients) > 0 {
			on = t.clients[0]
		}
		if on == nil || g.knocking {
			finish(errNoSession)
			return
		}
		g.knocking = true
		m.call(on, "Performance.getMetrics", nil, func(r reply) {
			g.knocking = false
			_, err := result[struct{}](r)
			finish(err)
		})
	})
}
