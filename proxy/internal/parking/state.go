package parking

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

const (
	formatVersion = 1

	maxTabs         = 100
	maxURLBytes     = 256 << 10
	maxStorageBytes = 16 << 20 // of JSON, local and session storage together
	maxGaps         = 20
)

// A state is what is saved of a session. Once made, it is shared and never changed.
type state struct {
	Version int          `json:"version"`
	SavedAt time.Time    `json:"savedAt"`
	Options options      `json:"options"`
	Cookies []cdp.Cookie `json:"cookies,omitempty"`
	Local   []area       `json:"localStorage,omitempty"`
	Tabs    []tab        `json:"tabs,omitempty"`
	Gaps    []string     `json:"gaps,omitempty"`
	// Blank marks what a new session stores as it starts. Whoever finds it knows that the session was lost unsaved.
	Blank bool `json:"blank,omitempty"`
}

type tab struct {
	URL     string `json:"url"`
	Session []area `json:"sessionStorage,omitempty"`
}

// An area is one origin's local or session storage.
type area struct {
	cdp.Visit
	// Items is a list of pairs of strings. It stays JSON, since a page's strings need not be valid Unicode.
	Items json.RawMessage `json:"items,omitempty"`
}

// siteOf returns the origin of the page in which a visit's storage can be reached.
func siteOf(v cdp.Visit) string { return cmp.Or(v.Top, v.Origin) }

func describe(v cdp.Visit) string {
	if v.Top == "" {
		return v.Origin
	}
	return v.Origin + " in " + v.Top
}

// trim leaves out the largest areas until the rest take up no more than limit. It returns a copy.
func (s state) trim(limit int) *state {
	all := slices.Clone(s.Local)
	for _, t := range s.Tabs {
		all = append(all, t.Session...)
	}
	slices.SortStableFunc(all, func(a, b area) int { return len(a.Items) - len(b.Items) })
	tooLarge, room := -1, limit
	for _, a := range all {
		if room -= len(a.Items); room < 0 {
			tooLarge = len(a.Items)
			break
		}
	}
	if tooLarge < 0 {
		return &s
	}
	missing := gaps{list: slices.Clone(s.Gaps)}
	without := func(kind string, areas []area) []area {
		return slices.DeleteFunc(slices.Clone(areas), func(a area) bool {
			if len(a.Items) >= tooLarge {
				missing.add("the %s of %s was not saved: its %d KiB did not fit in the %d MiB that there was room for", kind, describe(a.Visit), len(a.Items)>>10, limit>>20)
			}
			return len(a.Items) >= tooLarge
		})
	}
	s.Local, s.Tabs = without("localStorage", s.Local), slices.Clone(s.Tabs)
	for i, t := range s.Tabs {
		s.Tabs[i].Session = without("sessionStorage", t.Session)
	}
	s.Gaps = missing.list
	return &s
}

// gaps say in sentences what could not be saved or restored. They name origins, and never quote a URL or a value.
type gaps struct {
	mu   sync.Mutex
	list []string
}

func (g *gaps) add(format string, args ...any) {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case len(g.list) < maxGaps:
		g.list = append(g.list, fmt.Sprintf(format, args...))
	case len(g.list) == maxGaps:
		g.list = append(g.list, "and more")
	}
}

// options are those of a session's that outlast it.
type options struct {
	// A fork has these too, since a site may tie a login to them.
	UserAgent               string `json:"userAgent,omitempty"`
	Timezone                string `json:"timezone,omitempty"`
	Locale                  string `json:"locale,omitempty"`
	WindowWidth             int    `json:"windowWidth,omitempty"`
	WindowHeight            int    `json:"windowHeight,omitempty"`
	IgnoreCertificateErrors bool   `json:"ignoreCertificateErrors,omitempty"`
	Proxy                   string `json:"proxy,omitempty"`
	ProxyServer             string `json:"proxyServer,omitempty"`

	Park                 time.Duration `json:"park,omitempty"`
	KeepAlive            time.Duration `json:"keepAlive,omitempty"`
	IdleTimeout          time.Duration `json:"idleTimeout,omitempty"`
	Mode                 cdp.Mode      `json:"mode,omitempty"`
	ChromeArgs           []string      `json:"chromeArgs,omitempty"`
	Extensions           []string      `json:"extensions,omitempty"`
	Jar                  string        `json:"jar,omitempty"`
	CookiesInAllContexts bool          `json:"cookiesInAllContexts,omitempty"`
	Labels               []string      `json:"labels,omitempty"`
	Record               string        `json:"record,omitempty"`
	Cache                string        `json:"cache,omitempty"`
}

func optionsOf(h *session.Hosted) options {
	o := options{
		UserAgent: h.Persona.UserAgent, Timezone: h.Persona.Timezone, Locale: h.Persona.Locale,
		WindowWidth: h.WindowWidth, WindowHeight: h.WindowHeight, IgnoreCertificateErrors: h.IgnoreCertificateErrors, ProxyServer: h.ProxyServer,
		Park: h.State().Park, KeepAlive: h.KeepAlive, IdleTimeout: h.IdleTimeout,
		Mode: h.Mode, ChromeArgs: h.ChromeArgs, Extensions: h.Extensions,
		Jar: h.Cookies, CookiesInAllContexts: h.CookiesInAllContexts, Labels: h.Labels, Record: h.Record, Cache: h.Cache,
	}
	if h.Proxy != nil {
		o.Proxy = h.Proxy.String()
	}
	return o
}

// forFork fills in what a request leaves out, and reserves a page token for each tab but the browser's first.
func (o options) forFork(r session.Request, tabs int) session.Request {
	p := &r.Persona
	p.UserAgent, p.Timezone, p.Locale = cmp.Or(p.UserAgent, o.UserAgent), cmp.Or(p.Timezone, o.Timezone), cmp.Or(p.Locale, o.Locale)
	if r.WindowWidth == 0 {
		r.WindowWidth, r.WindowHeight = o.WindowWidth, o.WindowHeight
	}
	r.IgnoreCertificateErrors = r.IgnoreCertificateErrors || o.IgnoreCertificateErrors
	if r.Proxy == nil && r.ProxyServer == "" {
		if r.ProxyServer = o.ProxyServer; o.Proxy != "" {
			r.Proxy, _ = pool.ParseProxy(o.Proxy) // it has passed before
		}
	}
	switch {
	case r.Page != "":
	case r.NoInitialPage:
		r.Pages = max(r.Pages, tabs)
	default:
		r.Pages = max(r.Pages, tabs-1)
	}
	return r
}

// forReturn is forFork for the session itself.
func (o options) forReturn(r session.Request, tabs int) session.Request {
	r = o.forFork(r, tabs)
	r.Park, r.KeepAlive, r.IdleTimeout = cmp.Or(r.Park, o.Park), cmp.Or(r.KeepAlive, o.KeepAlive), cmp.Or(r.IdleTimeout, o.IdleTimeout)
	if r.Mode == "" && len(r.ChromeArgs)+len(r.Extensions)+len(r.LaunchFlags)+len(r.Wishes) == 0 || r.Mode == o.Mode {
		r.Mode, r.ChromeArgs, r.Extensions = o.Mode, orSaved(r.ChromeArgs, o.ChromeArgs), orSaved(r.Extensions, o.Extensions)
	}
	r.Cookies, r.CookiesInAllContexts = o.Jar, r.CookiesInAllContexts || o.CookiesInAllContexts
	r.Labels, r.Record = orSaved(r.Labels, o.Labels), cmp.Or(r.Record, o.Record)
	if len(r.Extensions) == 0 || o.Cache != session.SharedCache { // the two don't go together
		r.Cache = cmp.Or(r.Cache, o.Cache)
	}
	return r
}

func orSaved(given, saved []string) []string {
	if len(given) > 0 {
		return given
	}
	return saved
}
