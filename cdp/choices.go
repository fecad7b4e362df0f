package cdp

import (
	"maps"
	"slices"

	"github.com/go-json-experiment/json"
	"github.com/go-json-experiment/json/jsontext"
)

// A choice is a client's own user agent, time zone or locale for one target, in a session that has set the same.
// The target's keeper sends it, since Chrome lets only one attachment hold each.
type choice struct {
	by    *targetSession // it ends with this, as it would in Chrome
	value string         // of a regional setting; for a user agent, the command's params
	turn  int64
	under *choice // of a joiner's: the holder's, which is back when this one ends
}

// over returns c as the successor of before.
func (c choice) over(before choice) choice {
	if c.by.conn.joiner != nil {
		if c.under = before.under; before.by != nil && before.by.conn.joiner == nil {
			c.under = &before
		}
	}
	return c
}

// beneath returns the choice that holds once c has ended, or the zero one.
func (c choice) beneath() choice {
	if c.under == nil || c.under.by.detached {
		return choice{}
	}
	return *c.under
}

// nextTurn numbers things that happen, in order.
func (m *Mux) nextTurn() int64 {
	m.lastTurn++
	return m.lastTurn
}

// overrideSetup takes a client's choice. What it leaves out or clears goes back to the session's value, not Chrome's.
func overrideSetup(cmd *command) error {
	s, t := cmd.conn.session, cmd.from.target
	i := slices.IndexFunc(s.setup, func(step setupStep) bool { return step.method == cmd.method })
	if i < 0 || t.keeper == nil {
		return forward(cmd)
	}
	if t.choices == nil {
		t.choices = map[string]choice{}
	}
	if r, ok := regionalOf(cmd.method); ok {
		return chooseRegional(cmd, r)
	}
	var ours map[string]jsontext.Value
	if err := json.Unmarshal(s.setup[i].params, &ours, tolerant); err != nil {
		return err
	}
	for name, value := range ours {
		theirs, err := param[string](cmd, name)
		if err != nil {
			return err
		}
		if theirs == "" {
			cmd.members[name] = value
		}
	}
	t.choices[methodUserAgent] = choice{by: cmd.from, value: string(encode(cmd.members))}.over(t.choices[methodUserAgent]) // for either of its two commands
	cmd.forward(t.keeper)
	return nil
}

func chooseRegional(cmd *command, r regional) error {
	m, t := cmd.conn.mux, cmd.from.target
	value, err := param[string](cmd, r.param)
	if err != nil {
		return err
	}
	before := t.choices[r.method]
	chosen := choice{by: cmd.from, value: value, turn: m.nextTurn()}.over(before)
	if value == "" {
		m.choose(r, t, chosen.beneath(), cmd.relay)
		return nil
	}
	m.choose(r, t, chosen, func(answer reply) {
		if answer.Error != nil && t.choices[r.method] == chosen {
			m.choose(r, t, before, func(reply) {})
		}
		cmd.relay(answer)
	})
	return nil
}

// choose records a choice, or with the zero one that there is none, and brings it into force.
func (m *Mux) choose(r regional, t *target, c choice, then func(reply)) {
	if t.choices[r.method] = c; c.by == nil || c.by.detached {
		delete(t.choices, r.method)
	}
	switch {
	case r.concerns(t):
		m.settle(r, r.household(t), then)
	case t.crashed:
		m.sendRegional(r, t, r.wanted(t), then)
	default: // a dedicated worker goes back to its parent's
		m.sendRegional(r, t, "", func(reply) {
			m.repeatAround(t)
			then(reply{Result: encode(struct{}{})})
		})
	}
}

// undoChoices is for a client's attachment that has ended.
func (m *Mux) undoChoices(ts *targetSession) {
	t, s := ts.target, ts.conn.session
	for _, method := range slices.Sorted(maps.Keys(t.choices)) {
		if t.choices[method].by != ts || s.ended() {
			continue
		}
		back := t.choices[method].beneath()
		if r, ok := regionalOf(method); ok {
			m.choose(r, t, back, func(reply) {})
			continue
		}
		delete(t.choices, method)
		for _, step := range s.setup {
			if step.method == methodUserAgent || step.method == methodNetworkUserAgent {
				m.call(t.keeper, step.method, step.params, nil)
			}
		}
		if back.by != nil {
			t.choices[method] = back
			m.call(t.keeper, method, jsontext.Value(back.value), nil)
		}
	}
	if j := ts.conn.joiner; j != nil {
		j.left.add(m, t)
		s.whenSettled(func() { m.repeatSettings(ts) }) // as its detachment waits
	}
}
