package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/browserpool/browserpool/cdp"
)

const (
	// lastMoments is how long before a crash a command or a departure may have caused it.
	lastMoments = 2 * time.Second
	// commandsNamed is how many commands a crash is described by.
	commandsNamed = 5
)

// A Crash is what is known of a browser that died, or was killed, in service. It holds nothing of any page.
type Crash struct {
	browser  string
	killed   string    // why the pool killed it; empty if it died by itself
	heavy    bool      // that was for its memory
	present  []witness // heaviest first
	commands []suspect // likeliest first
}

// A witness is a session that was in the browser, or had only just left.
type witness struct {
	lease  *Lease
	memory int64
}

type suspect struct {
	cdp.SentCommand
	lease *Lease
}

// noteSilenceLocked follows the end of a browser's multiplexer, and comes before that of its sessions is acted on.
func (p *Pool) noteSilenceLocked(b *browser) {
	defer close(b.silent)
	b.state = closing
	cause := context.Cause(b.ctx)
	if isOrderly(cause) {
		return
	}
	c := &Crash{browser: b.id, heavy: errors.Is(cause, errTooLarge)}
	if !errors.As(cause, new(lostError)) {
		c.killed = cause.Error()
	}
	for _, l := range b.recentLocked() {
		if l.session == nil || !l.account.leftAt.IsZero() && time.Since(l.account.leftAt) > lastMoments {
			continue
		}
		c.present = append(c.present, witness{l, b.weightLocked(l)})
		for _, command := range l.session.LastCommands() {
			if !command.Answered || time.Since(command.At) < lastMoments {
				c.commands = append(c.commands, suspect{command, l})
			}
		}
	}
	slices.SortFunc(c.present, func(a, b witness) int {
		return cmp.Or(cmp.Compare(b.memory, a.memory), cmp.Compare(a.lease.label(), b.lease.label()))
	})
	slices.SortFunc(c.commands, func(a, b suspect) int { return cmp.Or(cmp.Compare(a.innocence(), b.innocence()), b.At.Compare(a.At)) })
	c.commands = c.commands[:min(len(c.commands), commandsNamed)]
	b.crash = c
	if b.upstream == nil && (b.group == &p.shared || b.group == &p.exclusive) {
		for _, tenant := range c.tenants() {
			if tenant != "" {
				p.recordCrashLocked(tenant)
			}
		}
	}
}

// innocence is least for a command that Chrome died over. Those of Runtime are carried out in a renderer, and many rightly take long.
func (s suspect) innocence() (rank int) {
	if strings.HasPrefix(s.Method, "Runtime.") {
		rank += 2
	}
	if s.Answered {
		rank++
	}
	return rank
}

// Crash returns what is known of the death of the session's browser, or nil if it lives or was closed in good order.
// Call it when the session has ended with [cdp.ErrBrowserGone]. It may wait a moment for the news.
func (l *Lease) Crash() *Crash {
	select {
	case <-l.browser.silent:
		return l.browser.crash
	case <-time.After(time.Second):
		return nil
	}
}

func (l *Lease) label() string { return l.tenant + "/" + l.name }

func (c *Crash) tenants() (tenants []string) {
	for _, w := range c.present {
		tenants = append(tenants, w.lease.tenant)
	}
	slices.Sort(tenants)
	return slices.Compact(tenants)
}

// LogAttrs returns all but the browser's id, as a logger's arguments. A nil Crash has none.
func (c *Crash) LogAttrs() []any {
	if c == nil || len(c.present) == 0 {
		return nil
	}
	var sessions, commands []string
	for _, w := range c.present {
		sessions = append(sessions, w.lease.label())
	}
	for _, s := range c.commands {
		commands = append(commands, s.describe(s.lease.label()))
	}
	attrs := []any{"sessions", strings.Join(sessions, ", "), "tenants", strings.Join(c.tenants(), ", "), "lastCommands", strings.Join(commands, ", ")}
	if heaviest := c.present[0]; heaviest.memory > 0 {
		attrs = append(attrs, "heaviest", heaviest.lease.label(), "heaviestMemory", size(heaviest.memory))
	}
	return attrs
}

func (s suspect) describe(session string) string {
	if s.Answered {
		return fmt.Sprintf("%s by %s", s.Method, session)
	}
	return fmt.Sprintf("%s by %s (unanswered)", s.Method, session)
}

// Brief tells one session's client what happened, in few enough words for a close frame. It names no other session.
//
// Deprecated: only browserpool's own packages have a use for it.
func (c *Crash) Brief(to *Lease) string {
	whose := func(l *Lease) string {
		if l == to {
			return "this session"
		}
		return "another session"
	}
	switch {
	case c.heavy && len(c.present) > 0:
		return fmt.Sprintf("Chrome %s was killed for its memory, and %s was the heaviest", c.browser, whose(c.present[0].lease))
	case c.killed != "":
		return fmt.Sprintf("Chrome %s stopped answering and was killed", c.browser)
	case len(c.commands) > 0:
		return fmt.Sprintf("Chrome %s died after %s's %.40s", c.browser, whose(c.commands[0].lease), c.commands[0].Method)
	}
	return fmt.Sprintf("Chrome %s crashed or was stopped", c.browser)
}

// Describe tells all that a tenant may know, which leaves out other tenants' names. An empty tenant may know everything.
func (c *Crash) Describe(tenant string) string {
	const sessionsNamed = 10
	name := func(l *Lease) string {
		if tenant != "" && l.tenant != tenant {
			return "another tenant's session"
		}
		return l.label()
	}
	text := fmt.Sprintf("Chrome %s died", c.browser)
	if c.killed != "" {
		text = fmt.Sprintf("Chrome %s was killed because %s", c.browser, c.killed)
	}
	var sessions, commands []string
	for _, w := range c.present[:min(len(c.present), sessionsNamed)] {
		sessions = append(sessions, name(w.lease))
	}
	if more := len(c.present) - sessionsNamed; more > 0 {
		sessions = append(sessions, fmt.Sprintf("and %d more", more))
	}
	text += ". Sessions: " + strings.Join(sessions, ", ")
	for _, s := range c.commands {
		commands = append(commands, s.describe(name(s.lease)))
	}
	if len(commands) > 0 {
		text += ". Last commands: " + strings.Join(commands, ", ")
	}
	if len(c.present) > 0 && c.present[0].memory > 0 {
		text += fmt.Sprintf(". Heaviest: %s, with %s", name(c.present[0].lease), size(c.present[0].memory))
	}
	return text
}
