package script

import (
	"context"
	"fmt"
	"slices"

	"github.com/browserpool/browserpool/internal/fault"
)

const (
	controlIf     = "if"
	controlRepeat = "repeat"
	controlWhile  = "while"
)

type controlJSON struct {
	Condition     *condition `json:"condition,omitempty"`
	Count         int        `json:"count,omitempty"`
	MaxIterations int        `json:"max_iterations,omitempty"`
	Then          []step     `json:"then,omitzero"`
	Else          []step     `json:"else,omitzero"`
	Steps         []step     `json:"steps,omitzero"`
}

func (s step) controlJSON() controlJSON {
	switch s.name {
	case controlIf:
		return controlJSON{Condition: s.condition, Then: s.body, Else: s.otherwise}
	case controlRepeat:
		return controlJSON{Count: s.count, Steps: s.body}
	default:
		return controlJSON{Condition: s.condition, MaxIterations: s.count, Steps: s.body}
	}
}

func (p *parser) control(s *step, outer *fields, depth int) error {
	i := slices.IndexFunc(outer.names, func(name string) bool {
		return name == controlIf || name == controlRepeat || name == controlWhile
	})
	if i < 0 {
		return mistakeAt(outer.node, `a step needs "action", or one of "if", "repeat" and "while"`)
	}
	s.name = outer.names[i]
	if len(outer.names) > 1 {
		return mistakeAt(outer.node, "%q must be alone in its step; indent its fields under it", s.name)
	}
	if depth == maxDepth {
		return mistakeAt(outer.node, "control steps may be nested %d deep; flatten them", maxDepth)
	}
	f, err := p.mapping(outer.values[s.name], fmt.Sprintf("%q", s.name))
	if err != nil {
		return err
	}
	bodyName, bodyPlace := "steps", s.place+"."
	if s.name == controlIf {
		bodyName, bodyPlace = "then", s.place+".then."
	}
	body, test := f.take(bodyName), f.values["condition"]
	if s.name != controlRepeat {
		test = f.take("condition")
	}
	switch s.name {
	case controlIf:
		otherwise := f.take("else")
		if err = f.finish("condition", "then", "else"); err == nil && otherwise != nil {
			s.otherwise, err = p.block(otherwise, "else", s.place+".else.", depth+1)
		}
	case controlRepeat:
		var loop struct {
			Count int `json:"count" required:"any" range:"1 100"`
		}
		err = p.decode(f, &loop, "steps")
		s.count = loop.Count
	case controlWhile:
		var loop struct {
			MaxIterations int `json:"max_iterations" required:"any" range:"1 100"`
		}
		err = p.decode(f, &loop, "condition", "steps")
		s.count = loop.MaxIterations
	}
	switch {
	case err != nil:
		return err
	case body == nil:
		return mistakeAt(f.node, "%q is missing; add it", bodyName)
	case test != nil:
		if s.condition, err = p.condition(test, s.place, 0); err != nil {
			return err
		}
	case s.name != controlRepeat:
		return mistakeAt(f.node, `"condition" is missing; add it`)
	}
	if s.body, err = p.block(body, bodyName, bodyPlace, depth+1); err != nil {
		return err
	}
	if n := s.repeated(); n > maxSteps {
		return mistakeAt(f.node, "it would run %d steps, and loops may run %d in all; lower a count", n, maxSteps)
	}
	return nil
}

// repeated is the number of steps that s is sure to run inside it.
func (s step) repeated() int {
	if s.name != controlRepeat {
		return 0
	}
	n := 0
	for _, inner := range s.body {
		n += 1 + inner.repeated()
	}
	return n * s.count
}

// A branch is the data of an if.
type branch struct {
	Matched     bool         `json:"matched"`
	Branch      string       `json:"branch"`
	StepResults []StepResult `json:"step_results"`
}

// A loop is the data of a repeat or a while.
type loop struct {
	Iterations []iteration `json:"iterations"`
}

type iteration struct {
	Iteration   int          `json:"iteration"`
	StepResults []StepResult `json:"step_results"`
}

func (r *runner) branch(ctx context.Context, s step) (any, *failure) {
	matched, failed := r.holds(ctx, s.condition)
	if failed != nil {
		return nil, failed
	}
	data, steps := branch{Matched: matched, Branch: "then"}, s.body
	if !matched {
		data.Branch, steps = "else", s.otherwise
	}
	data.StepResults, failed = r.block(ctx, steps)
	return data, failed
}

func (r *runner) loop(ctx context.Context, s step) (any, *failure) {
	r.loops++
	defer func() { r.loops-- }()
	data := loop{Iterations: []iteration{}}
	var first *failure
	for n := 1; !r.stopped(first); n++ {
		if s.condition != nil {
			matched, failed := r.holds(ctx, s.condition)
			if failed == nil && matched && n > s.count {
				failed = fail(fault.ScriptLimit, "the condition still holds after %d iterations; raise max_iterations", s.count)
			}
			if failed != nil || !matched {
				return data, firstOf(first, failed)
			}
		} else if n > s.count {
			break
		}
		results, failed := r.block(ctx, s.body)
		data.Iterations, first = append(data.Iterations, iteration{n, results}), firstOf(first, failed)
	}
	return data, first
}
