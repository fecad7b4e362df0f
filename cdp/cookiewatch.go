package cdp

import (
	"cmp"
	"iter"
	"net/url"
	"slices"
	"strings"

	"github.com/go-json-experiment/json"
)

// maxCookieWrites is how many writes are kept for TakeCookieWrites. Further ones reach Chrome unnoted.
const maxCookieWrites = 10_000

// A CookieWrite is a client's command to set or delete cookies. Chrome may not have carried it out yet, or ever.
//
// Deprecated: only browserpool's own packages have a use for it.
type CookieWrite struct {
	Name, Value string
	Host, Path  string // where empty, the command did not say
	All         bool   // it clears every cookie
}

// Covers reports whether the command is about c, whatever the value.
func (w CookieWrite) Covers(c Cookie) bool {
	return w.All || w.Name == c.Name && (w.Path == "" || w.Path == c.Path) &&
		(w.Host == "" || strings.EqualFold(w.Host, strings.TrimPrefix(c.Domain, ".")))
}

// cookieWatch notes the cookies that clients write to one context by command.
type cookieWatch struct {
	on     bool
	writes []CookieWrite
}

// WatchCookies begins to note its clients' writes to the session's default context.
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Session) WatchCookies() { s.locked(func() { s.main.cookies.on = true }) }

// TakeCookieWrites returns the writes noted since the last call, by any session that shares this one's default context.
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Session) TakeCookieWrites() (writes []CookieWrite) {
	s.locked(func() { writes = s.main.takeCookieWrites() })
	return writes
}

func (c *browserContext) takeCookieWrites() (writes []CookieWrite) {
	for w := range c.cookieWatches() {
		writes, w.writes = append(writes, w.writes...), nil
	}
	return writes
}

func (c *browserContext) cookieWatches() iter.Seq[*cookieWatch] {
	return func(yield func(*cookieWatch) bool) {
		if !yield(&c.cookies) || !c.real {
			return
		}
		for other := range c.owner.mux.sessions {
			if main := other.main; main != nil && main != c && main.real && !yield(&main.cookies) {
				return
			}
		}
	}
}

// withoutWritten goes by name alone, so that its time under the lock does not grow with the product of two lists.
func (c *browserContext) withoutWritten(cookies []Cookie) []Cookie {
	written, all := map[string]bool{}, false
	for w := range c.cookieWatches() {
		for _, write := range w.writes {
			written[write.Name], all = true, all || write.All
		}
	}
	return slices.DeleteFunc(slices.Clone(cookies), func(cookie Cookie) bool { return all || written[cookie.Name] })
}

// cookieParam is how the protocol's commands name a cookie.
type cookieParam struct {
	Name    string `json:"name"`
	OldName string `json:"cookieName"` // of Page.deleteCookie
	Value   string `json:"value"`
	URL     string `json:"url"`
	Domain  string `json:"domain"`
	Path    string `json:"path"`
}

// watchCookies is given each command of a client's, before the policy is applied to it.
func watchCookies(cmd *command) {
	switch cmd.method {
	case "Network.setCookie", "Network.deleteCookies", "Page.deleteCookie":
		if one, w := cookieParams[cookieParam](cmd); w != nil {
			w.note(one)
		}
	case "Network.setCookies", "Storage.setCookies":
		if list, w := cookieParams[struct {
			Cookies []cookieParam `json:"cookies"`
		}](cmd); w != nil {
			w.note(list.Cookies...)
		}
	case "Network.clearBrowserCookies", "Storage.clearCookies":
		if _, w := cookieParams[struct{}](cmd); w != nil && len(w.writes) < maxCookieWrites {
			w.writes = append(w.writes, CookieWrite{All: true})
		}
	}
}

// cookieParams decodes a command. The watch is nil unless it is well formed and acts on a context that is watched.
func cookieParams[P any](cmd *command) (params P, w *cookieWatch) {
	const maxBytes = 16 << 20 // more than Chrome would keep
	s := cmd.conn.session
	var id string
	if strings.HasPrefix(cmd.method, "Storage.") {
		_ = json.Unmarshal(cmd.members["browserContextId"], &id, tolerant)
		id = cmp.Or(id, s.main.id)
	} else if in := cmd.from.target.context; in != nil {
		id = in.id
	}
	i := slices.IndexFunc(s.contexts, func(c *browserContext) bool { return c.id == id && c.cookies.on })
	if i < 0 || cmd.size > maxBytes {
		return params, nil
	}
	raw := cmd.params
	if raw == nil {
		raw = encode(cmd.members)
	}
	if json.Unmarshal(raw, &params, tolerant) != nil {
		return params, nil
	}
	return params, &s.contexts[i].cookies
}

func (w *cookieWatch) note(cookies ...cookieParam) {
	for _, c := range cookies[:min(len(cookies), maxCookieWrites-len(w.writes))] {
		write := CookieWrite{Name: c.Name + c.OldName, Value: c.Value, Host: strings.TrimPrefix(c.Domain, "."), Path: c.Path}
		if u, err := url.Parse(c.URL); err == nil && write.Host == "" {
			write.Host = u.Hostname()
		}
		w.writes = append(w.writes, write)
	}
}
