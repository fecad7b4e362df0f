package jar

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/browserpool/browserpool/cdp"
)

const (
	// maxDeliveries is how often a cookie is written to a browser that does not keep it.
	maxDeliveries = 3
	maxEarlier    = 16
	// writeLife is how long a command may take to have its effect, and still count as its cause.
	writeLife = time.Second
)

// A change is a cookie's new state in a browser. Its claim decides what it may replace in the jar.
type change struct {
	cookie cdp.Cookie
	claim  claim
	// earlier are the states before it that the store may have taken without saying so.
	earlier []cdp.Cookie
}

// follows reports whether c was made in the knowledge of what the jar has, which was known at the last merge.
func (c change) follows(has, known cdp.Cookie) bool {
	return sameValue(has, known) || slices.ContainsFunc(c.earlier, func(ours cdp.Cookie) bool { return sameValue(has, ours) })
}

type claim int

const (
	inherited claim = iota // the browser had it before: it only fills a gap
	observed               // a page made it: it replaces only the value that the browser knew
	commanded              // a client wrote it: it replaces anything
)

// A debt is a cookie whose state in the base has yet to be seen in the browser.
type debt struct {
	deliveries int
	sent       *cdp.Cookie // what may have been written since the last look
	delivered  bool        // it certainly was
}

type write struct {
	cdp.CookieWrite
	taken time.Time
}

// look reads the browser, and notes what has changed there.
func (m *Member) look(ctx context.Context, browser Browser) error {
	m.takeWrites(browser)
	list, err := browser.Cookies(ctx)
	if err != nil {
		return err
	}
	m.takeWrites(browser)
	current, keeper := index(list), m.keeper
	if m.seen == nil || !maps.EqualFunc(current, m.seen, func(cdp.Cookie, cdp.Cookie) bool { return true }) {
		// Cookies also vanish when Chrome is closing, and when its network process has crashed.
		if len(current) == 0 && len(m.seen) > 0 {
			if list, err = browser.Cookies(ctx); err != nil {
				return err
			}
			current = index(list)
		}
		if keeper, err = browser.CookieKeeper(ctx); err != nil {
			return err
		}
	}
	if m.seen == nil || keeper != m.keeper {
		m.restart(current, keeper)
	} else {
		m.compare(current)
	}
	return nil
}

func (m *Member) takeWrites(browser Browser) {
	for _, w := range browser.TakeCookieWrites() {
		m.writes = append(m.writes, write{w, time.Now()})
	}
}

// restart begins with a browser of whose past nothing is known.
func (m *Member) restart(current cookies, keeper int) {
	m.seen, m.keeper = current, keeper
	m.inherit()
	for k := range m.base.cookies {
		m.owed[k] = debt{}
	}
	for k, c := range m.pending {
		if c.claim != inherited {
			m.owed[k] = debt{}
		}
	}
}

// inherit offers all that the browser has.
func (m *Member) inherit() {
	for k, c := range m.seen {
		if _, changed := m.pending[k]; !changed {
			m.pending[k] = change{cookie: c, claim: inherited}
		}
	}
}

func (m *Member) compare(current cookies) {
	now := time.Now()
	byName := map[string][]*write{}
	for i, w := range m.writes {
		byName[w.Name] = append(byName[w.Name], &m.writes[i])
	}
	effective := map[cdp.CookieWrite]bool{}
	for _, k := range keysOf(m.seen, current) {
		before, after := m.seen[k], current[k]
		owed, isOwed := m.owed[k]
		explicit := false
		for _, w := range slices.Concat(byName[k.name], byName[""]) {
			if present(after) && !w.All && w.Covers(after) && w.Value == after.Value || !present(after) && w.Covers(before) {
				explicit, effective[w.CookieWrite] = true, true
			}
		}
		switch {
		case explicit:
			m.pending[k] = change{cookie: after, claim: commanded}
		case before == after, !present(after) && expired(before, now):
			continue
		case owed.sent != nil && sameValue(*owed.sent, after):
			continue // what was received is not published again
		case isOwed && !owed.delivered:
			continue // the jar's is newer than what this replaced
		default:
			m.pending[k] = change{after, max(observed, m.pending[k].claim), m.pending[k].earlier}
		}
		delete(m.owed, k)
	}
	m.seen = current
	m.writes = slices.DeleteFunc(m.writes, func(w write) bool { return effective[w.CookieWrite] || now.Sub(w.taken) > writeLife })
	m.settle()
}

// settle drops the debts that have arrived. One that has not is sent again, since a page may have undone it at once.
func (m *Member) settle() {
	for k, owed := range m.owed {
		switch {
		case owed.delivered && sameValue(*owed.sent, m.seen[k]):
			m.jar.jars.received.Inc()
			delete(m.owed, k)
		case owed.deliveries >= maxDeliveries:
			m.log.Warn("Chrome will not keep one of the jar's cookies", "domain", k.domain)
			delete(m.owed, k)
		default:
			m.owed[k] = debt{deliveries: owed.deliveries}
		}
	}
}

// merge publishes the pending changes, and notes what the browser is owed. With fresh, it always asks the store.
func (m *Member) merge(ctx context.Context, fresh bool) error {
	if !fresh && len(m.pending) == 0 {
		latest, err := m.jar.update(ctx, nil)
		if err != nil {
			return err
		}
		if !m.lost(latest) {
			m.rebase(latest, nil)
			return nil
		}
	}
	var offered map[key]change
	var next *draft
	var leftOut []key
	latest, err := m.jar.update(ctx, func(c *contents) (*draft, error) {
		if m.lost(c) {
			m.base = &contents{}
			m.inherit()
		}
		offered = maps.Clone(m.pending)
		if next, leftOut = m.apply(c); next.changes == 0 {
			return nil, nil
		}
		return next, nil
	})
	if err != nil {
		for k, c := range offered {
			if !slices.Contains(c.earlier, c.cookie) {
				c.earlier = append(c.earlier[max(0, len(c.earlier)-maxEarlier+1):], c.cookie)
				m.pending[k] = c
			}
		}
		return err
	}
	m.jar.jars.published.Add(float64(next.changes))
	m.rebase(latest, offered)
	clear(m.pending)
	for _, k := range leftOut {
		delete(m.owed, k) // the browser keeps it for itself
	}
	if len(leftOut) > 0 {
		m.jar.jars.failures.Inc()
		if !m.full {
			m.log.Warn("a jar is full, so new cookies are not shared", "error", errTooManyCookies)
		}
		m.full = true
	}
	return nil
}

// lost reports whether the store has lost its data since the base. The browsers then put the jar back.
func (m *Member) lost(latest *contents) bool {
	return m.base.origin != "" && m.base.origin != latest.origin
}

// apply drafts the jar with the pending changes that have a claim to be in it.
func (m *Member) apply(c *contents) (next *draft, leftOut []key) {
	now := time.Now()
	next = c.draft(now)
	for k, change := range m.pending {
		theirs := next.cookies[k]
		switch {
		case change.claim == inherited && (present(theirs) || slices.Contains(c.graves, graveOf(change.cookie))):
		case change.claim == observed && !change.follows(theirs, m.base.cookies.live(k, now)):
		case !next.put(k, change.cookie):
			leftOut = append(leftOut, k)
		}
	}
	return next, leftOut
}

// rebase owes the browser what others have changed, and the jar's side of what it offered in vain.
func (m *Member) rebase(latest *contents, offered map[key]change) {
	if latest == m.base && len(offered) == 0 {
		return
	}
	now := time.Now()
	for _, k := range keysOf(m.base.cookies, latest.cookies) {
		if _, ours := offered[k]; !ours && m.base.cookies.live(k, now) != latest.cookies.live(k, now) {
			m.owed[k] = debt{}
		}
	}
	for k, change := range offered {
		if change.cookie != latest.cookies[k] {
			m.owed[k] = debt{}
		}
	}
	m.base = latest
}

// deliver writes what the browser is owed, and looks at once, so that a page's next change is not taken for ours.
func (m *Member) deliver(ctx context.Context, browser Browser) error {
	now := time.Now()
	var keys []key
	var gone, kept []cdp.Cookie
	for k, owed := range m.owed {
		c := m.base.cookies.live(k, now)
		if c == m.seen[k] {
			delete(m.owed, k)
			continue
		}
		about := cdp.Cookie{Name: k.name, Domain: k.domain, Path: k.path}
		if slices.ContainsFunc(m.writes, func(w write) bool { return w.Covers(about) }) {
			continue // a client's command is on its way
		}
		m.owed[k] = debt{deliveries: owed.deliveries, sent: new(c)}
		if keys = append(keys, k); present(c) {
			kept = append(kept, c)
		} else {
			c = m.seen[k]
			c.Expires = 1
			gone = append(gone, c)
		}
	}
	if len(keys) == 0 {
		return nil
	}
	// Deletions go first, or a site could pass Chrome's limit for a moment, and lose cookies that are meant to stay.
	if err := browser.SetCookies(ctx, append(gone, kept...)); err != nil {
		return err
	}
	for _, k := range keys {
		m.owed[k] = debt{m.owed[k].deliveries + 1, m.owed[k].sent, true}
	}
	return m.look(ctx, browser)
}
