package cdp

import (
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/go-json-experiment/json"

	"github.com/browserpool/browserpool/internal/tap"
)

// This tells a session's tap where its pages went, and where they were sent and did not arrive.

const methodNavigate = "Page.navigate"

// An errand is a Page.navigate that awaits its answer.
type errand struct {
	url     string // empty unless it is a web address, since any other text may be one that can't be masked
	askedAt time.Time
}

// noteNavigation passes over the blank document that a page begins with, and over a page that is only prerendered.
func (t *target) noteNavigation() {
	now := t.info.URL
	if t.info.Type != typePage || t.unseen() || t.info.Subtype != "" || now == t.noted.url || now == "" || now == blankURL && t.noted.url == "" {
		return
	}
	if strings.TrimSuffix(now, "/") == strings.TrimSuffix(t.noted.goal, "/") {
		return
	}
	t.noted.url, t.noted.goal = now, ""
	t.owner().note(t, tap.Note{Kind: tap.Navigation, URL: now})
}

// noteErrand sees each command before the policy does.
func (c *command) noteErrand() {
	s := c.conn.session
	if c.method == "Page.close" {
		c.from.target.abandonErrands()
	}
	if c.method != methodNavigate || s.config.Tap == nil || c.conn.watching {
		return
	}
	var address string
	_ = json.Unmarshal(c.members["url"], &address, tolerant)
	if parsed, err := url.Parse(address); err != nil || parsed.Host == "" || parsed.Scheme != "http" && parsed.Scheme != "https" {
		address = ""
	}
	c.errand, c.from.target.noted.goal = &errand{address, time.Now()}, address
	s.errands = append(s.errands, c)
}

// endErrand returns the URL of a command that has been answered, if it is an errand.
func (c *command) endErrand() string {
	if c.errand == nil {
		return ""
	}
	s, t, address := c.conn.session, c.from.target, c.errand.url
	if c.errand, s.errands = nil, remove(s.errands, c); t.noted.goal == address {
		t.noted.goal = ""
	}
	return address
}

// abandonErrand is for one whose page, client or session has gone first. That is all that shows of a client's timeout.
func (c *command) abandonErrand() {
	if e, s := c.errand, c.conn.session; e != nil {
		c.errand, s.errands = nil, remove(s.errands, c)
		waited := time.Since(e.askedAt).Round(time.Millisecond)
		s.note(c.from.page(), tap.Note{Kind: tap.CommandFailed, Method: c.method, URL: e.url, Text: "no answer after " + waited.String()})
	}
}

func (s *Session) abandonErrands() {
	for _, c := range slices.Clone(s.errands) {
		c.abandonErrand()
	}
}

// abandonErrands must come before a page is closed, since Chrome then answers them as if they had succeeded.
func (t *target) abandonErrands() {
	if s := t.owner(); s != nil {
		for _, c := range slices.Clone(s.errands) {
			if c.from.page() == t {
				c.abandonErrand()
			}
		}
	}
}
