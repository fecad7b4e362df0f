package cdp

import "time"

// Under the behaviour "allow", Chrome (156) works out a download's file name on another thread, and dies if the
// context is disposed of meanwhile. So a disposal first forbids further downloads, and waits for those that have just begun.

// namingPatience is far longer than that takes. Chrome's only sign of its end is the download's completion.
const namingPatience = 2 * time.Second

// A naming is a download that may not have its file name yet.
type naming struct {
	owner   *Session // nil if that can't be told
	waiting []func(reply)
}

func (m *Mux) namingBegan(guid string, owner *Session) {
	if m.downloads.naming == nil {
		m.downloads.naming = map[string]*naming{}
	}
	m.downloads.naming[guid] = &naming{owner: owner}
	time.AfterFunc(namingPatience, func() {
		// The round trip is for a Chrome that was too busy to use the time.
		m.locked(func() { m.call(m.root, methodPing, nil, func(reply) { m.namingEnded(guid) }) })
	})
}

func (m *Mux) namingEnded(guid string) {
	if n := m.downloads.naming[guid]; n != nil {
		delete(m.downloads.naming, guid)
		for _, then := range n.waiting {
			then(reply{})
		}
	}
}

// whenNamed runs then once no download of c can be waiting for its name.
func (m *Mux) whenNamed(c *browserContext, then func()) {
	if !c.namesDownloads {
		then()
		return
	}
	m.call(m.root, methodDownloadBehavior, downloadParams{Context: c.parameter(), Behavior: "deny", EventsEnabled: true}, func(reply) {
		var named group
		for _, n := range m.downloads.naming {
			if n.owner == nil || n.owner == c.owner {
				n.waiting = append(n.waiting, named.add())
			}
		}
		named.finally(then)
	})
}
