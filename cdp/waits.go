package cdp

import (
	"slices"
	"time"
)

// orderPatience is how long the commands behind a delayed one wait for it. They can't wait
// for ever: one of them may be what it needs, such as the answer to a dialog.
const orderPatience = time.Second

// neverWait are the answers to dialogs and paused requests. They owe nothing to the commands before them, which may be waiting for them.
var neverWait = []string{methodAnswerDialog, "Fetch.continueRequest", "Fetch.continueResponse", "Fetch.continueWithAuth", "Fetch.failRequest", "Fetch.fulfillRequest"}

// line keeps a target session's commands in order while one of them waits for something.
type line struct {
	delayed []*delay
	behind  []queued
}

type queued struct {
	cmd  *command
	rule rule
}

// delay is a command's wait.
type delay struct {
	cmd           *command
	needsRenderer bool
	overdue       bool
	timer         *time.Timer
}

// blocked reports whether a new command has to get in line.
func (l *line) blocked() bool {
	return len(l.delayed) > 0 && !l.delayed[0].overdue
}

func (l *line) join(cmd *command, r rule) {
	cmd.params = slices.Clone(cmd.params) // the message is the sender's again once Send returns
	l.behind = append(l.behind, queued{cmd, r})
}

// delay holds up a command and those after it, until end is called.
func (c *command) delay() *delay {
	c.params = slices.Clone(c.params)
	d, ts := &delay{cmd: c}, c.from
	// A page that has kept one command waiting will keep the next too.
	d.overdue = len(ts.line.delayed) > 0
	ts.line.delayed = append(ts.line.delayed, d)
	d.timer = time.AfterFunc(orderPatience, func() {
		c.conn.mux.locked(func() {
			d.overdue = true
			ts.line.advance()
		})
	})
	return d
}

// goesAlone holds up the commands after this one until it has its reply.
func (c *command) goesAlone() {
	d := c.delay()
	c.replied = func() { d.end(func() error { return nil }) }
}

// end runs carryOn, which sees to the command unless it returns an error. A second call does nothing.
func (d *delay) end(carryOn func() error) {
	l := &d.cmd.from.line
	if !slices.Contains(l.delayed, d) {
		return
	}
	d.timer.Stop()
	l.delayed = remove(l.delayed, d)
	if err := carryOn(); err != nil {
		d.cmd.fail(err)
	}
	l.advance()
}

func (l *line) advance() {
	for len(l.behind) > 0 && !l.blocked() {
		next := l.behind[0]
		l.behind[0], l.behind = queued{}, l.behind[1:]
		var err error = errNoSession
		if !next.cmd.from.detached {
			err = next.rule.carryOut(next.cmd)
		}
		if err != nil {
			next.cmd.noteSwallowed(err)
			next.cmd.fail(err)
		}
	}
}

// askFirst puts a question to the renderer, and forwards the command unless judge refuses the answer.
// With a patience other than zero, judge gets an empty reply if there is none by then.
func (c *command) askFirst(method string, patience time.Duration, judge func(reply) error) {
	m, d := c.conn.mux, c.delay()
	d.needsRenderer = true
	answered := func(r reply) {
		d.end(func() error {
			err := judge(r)
			if err == nil {
				c.forward(c.from)
			}
			return err
		})
	}
	if patience == 0 {
		m.call(c.from, method, nil, answered)
		return
	}
	timer := time.AfterFunc(patience, func() { m.locked(func() { answered(reply{}) }) })
	m.call(c.from, method, nil, func(r reply) {
		timer.Stop()
		answered(r)
	})
}

// abandonWaits ends the waits for a renderer that has died. A navigation goes on, since it brings the page back.
func (ts *targetSession) abandonWaits() {
	for _, d := range slices.Clone(ts.line.delayed) {
		if d.needsRenderer {
			d.end(func() error {
				if !slices.Contains(safeWhenCrashed, d.cmd.method) {
					return errCrashed
				}
				return forward(d.cmd)
			})
		}
	}
}
