package cdp

import (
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

// cookieWatch notes the cookies that a session's clients write by command.
type cookieWatch struct {
	on     bool
	writes []CookieWrite
}

// WatchCookies begins to note its clients' writes to the session's default context.
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Session) WatchCookies() { s.locked(func() { s.cookies.on = true }) }

// TakeCookieWrites returns the writes noted since the last call, by any session that shares this one's default context.
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Session) TakeCookieWrites() (writes []CookieWrite) {
	s.locked(func() {
		for w := range s.cookieWatches() {
			writes, w.writes = append(writes, w.writes...), nil
		}
	})
	return writes
}

func (s *Session) cookieWatches() iter.Seq[*cookieWatch] {
	return func(yield func(*cookieWatch) bool) {
		if !yield(&s.cookies) || !s.main.real {
			return
		}
		for other := range s.mux.sessions {
			if other != s && other.cookies.on && other.main.real && !yield(&other.cookies) {
				return
			}
		}
	}
}

// withoutWritten goes by name alone, so that its time under the lock does not grow with the product of two lists.
func (s *Session) withoutWritten(cookies []Cookie) []Cookie {
	written, all := map[string]bool{}, false
	for w := range s.cookieWatches() {
		for _, write := range w.writes {
			written[write.Name], all = true, all || write.All
		}
	}
	return slices.DeleteFunc(slices.Clone(cookies), func(c Cookie) bool { return all || written[c.Name] })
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

// see is given each command of a client's, before the policy is applied to it.
func (w *cookieWatch) see(cmd *command) {
	if !w.on {
		return
	}
	switch cmd.method {
	case "Network.setCookie", "Network.deleteCookies", "Page.deleteCookie":
		if one, ours := cookieParams[cookieParam](cmd); ours {
			w.note(one)
		}
	case "Network.setCookies", "Storage.setCookies":
		if list, ours := cookieParams[struct {
			Cookies []cookieParam `json:"cookies"`
		}](cmd); ours {
			w.note(list.Cookies...)
		}
	case "Network.clearBrowserCookies", "Storage.clearCookies":
		if _, ours := cookieParams[struct{}](cmd); ours && len(w.writes) < maxCookieWrites {
			w.writes = append(w.writes, CookieWrite{All: true})
		}
	}
}

// cookieParams decodes a command, if it is well formed and acts on the session's default context.
func cookieParams[P any](cmd *command) (params P, ours bool) {
	const maxBytes = 16 << 20 // more than Chrome would keep
	main := cmd.conn.session.main
	if strings.HasPrefix(cmd.method, "Storage.") {
		var id string
		_ = json.Unmarshal(cmd.members["browserContextId"], &id, tolerant) // absent means the default
		ours = id == "" || id == main.id
	} else {
		ours = cmd.from.target.context != nil && cmd.from.target.context.id == main.id
	}
	if !ours || cmd.size > maxBytes {
		return params, false
	}
	raw := cmd.params
	if raw == nil {
		raw = encode(cmd.members)
	}
	err := json.Unmarshal(raw, &params, tolerant)
	return params, err == nil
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
