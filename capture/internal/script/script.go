// Package script reads, checks and runs scripts: lists of steps for one browser.
//
// A script is checked whole before it queues. Its conditions and loops run on the node that
// was asked, which passes each action to the session's driver on the node that has the
// browser. So a script whose browser is lost can still say how far it got.
package script

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/browserpool/browserpool/internal/fault"
)

// MaxBytes is the size of the largest script.
const MaxBytes = 4 << 20

const (
	maxSteps      = 1000 // as written, and again as run inside loops
	maxDepth      = 8    // of control steps, and of conditions
	maxNodes      = 100_000
	maxValueDepth = 32

	runScript = "run_script"
)

// A Script has been checked, and may be run any number of times.
type Script struct {
	settings
	steps []step
	lone  bool // it was sent as a single action
}

type settings struct {
	Name    string `json:"name" default:"api_script"`
	OnError string `json:"on_error" default:"stop" enum:"stop|continue"`
}

// A step is an action or a control step.
type step struct {
	place    string // as in 3.then.1
	name     string
	outputID string

	action *action
	params any // points to the action's struct

	condition       *condition
	body, otherwise []step
	count           int // of a loop's iterations, at most
}

// Parse reads a script in JSON or YAML: a list of steps, a mapping that has one as steps or
// a whole script as yaml, or a single action. A refusal is a [*proxy.Error] that names the step.
func Parse(data []byte) (*Script, error) {
	if len(data) > MaxBytes {
		return nil, fault.BadScript.Errorf("the script is larger than %d MiB; split it, and use ?session=NAME", MaxBytes>>20)
	}
	p := &parser{outputs: map[string]bool{}}
	s, err := p.script(data, nil)
	if err != nil {
		return nil, fault.BadScript.Errorf("%v", err)
	}
	for _, used := range p.references {
		if !p.outputs[used.id] {
			return nil, fault.BadScript.Errorf("%v", &mistake{used.line, "step " + used.place, fmt.Sprintf("no step has the output_id %.64q; check its spelling", used.id)})
		}
	}
	return s, nil
}

// script takes the settings that the document lacks from outer, the request that quoted it.
func (p *parser) script(data []byte, outer *fields) (*Script, error) {
	root, err := readDocument(data)
	if err != nil {
		return nil, err
	}
	f := &fields{node: root, values: map[string]*yaml.Node{"steps": root}}
	if root.Kind != yaml.SequenceNode {
		if f, err = p.mapping(root, "a script"); err != nil {
			return nil, err
		}
	}
	s := new(Script)
	if action := f.values["action"]; action != nil && action.Value != runScript {
		s.lone, s.steps = true, make([]step, 1)
		if s.steps[0], err = p.step(root, "1", 0); err != nil {
			return nil, err
		}
		s.steps[0].outputID = "" // its reply has no outputs, and must keep any file
		return s, p.decode(&fields{}, &s.settings)
	}
	f.take("action")
	steps, quoted := f.take("steps"), f.take("yaml")
	switch {
	case quoted != nil && (steps != nil || outer != nil):
		return nil, mistakeAt(quoted, `give the steps once, as "steps" or as "yaml"`)
	case quoted != nil && quoted.Kind != yaml.ScalarNode:
		return nil, mistakeAt(quoted, `"yaml" must be the text of a script; give a list as "steps"`)
	case quoted != nil:
		p.bytes = 0
		return p.script([]byte(quoted.Value), f)
	case outer != nil:
		for _, name := range outer.names {
			if node := outer.take(name); node != nil && f.values[name] == nil {
				f.names, f.values[name] = append(f.names, name), node
			}
		}
	}
	if err := p.decode(f, &s.settings, "steps", "yaml"); err != nil {
		return nil, err
	}
	if steps == nil || steps.Kind == yaml.SequenceNode && len(steps.Content) == 0 {
		return nil, mistakeAt(root, `the script has no steps; list them under "steps"`)
	}
	s.steps, err = p.block(steps, "steps", "", 0)
	return s, err
}

func (p *parser) block(node *yaml.Node, name, prefix string, depth int) ([]step, error) {
	items, err := p.sequence(node, name)
	steps := make([]step, len(items))
	for i := 0; i < len(items) && err == nil; i++ {
		steps[i], err = p.step(items[i], prefix+strconv.Itoa(i+1), depth)
	}
	return steps, err
}

func (p *parser) step(node *yaml.Node, place string, depth int) (s step, err error) {
	s.place = place
	defer func() {
		if f, ok := errors.AsType[*mistake](err); ok && f.step == "" {
			f.step = s.String()
		}
	}()
	if p.steps++; p.steps > maxSteps {
		return s, mistakeAt(node, "a script may have %d steps; split it, and use ?session=NAME", maxSteps)
	}
	f, err := p.mapping(node, "a step")
	if err != nil {
		return s, err
	}
	name := f.take("action")
	if name == nil {
		return s, p.control(&s, f, depth)
	}
	if s.action = named(actions, name.Value); s.action == nil {
		return s, mistakeAt(name, "there is no action %s; the actions are %s", describe(name), strings.Join(ActionNames(), ", "))
	}
	s.name, s.params = s.action.name, reflect.New(s.action.params).Interface()
	if id := f.take("output_id"); id != nil {
		if s.outputID = id.Value; id.Kind != yaml.ScalarNode || id.Value == "" {
			return s, mistakeAt(id, `"output_id" must be a name`)
		}
		p.outputs[s.outputID] = true
	}
	return s, p.decode(f, s.params, "output_id")
}

// String names the step in an error.
func (s step) String() string {
	if s.name == "" {
		return "step " + s.place
	}
	return "step " + s.place + " (" + s.name + ")"
}

// Lone reports whether the script was sent as a single action.
func (s *Script) Lone() bool { return s.lone }

// MarshalJSON writes what [Parse] reads, with the defaults filled in.
func (s *Script) MarshalJSON() ([]byte, error) {
	return json.Marshal(struct {
		settings
		Steps []step `json:"steps"`
	}{s.settings, s.steps})
}

// UnmarshalJSON is [Parse].
func (s *Script) UnmarshalJSON(data []byte) error {
	parsed, err := Parse(data)
	if err == nil {
		*s = *parsed
	}
	return err
}

func (s step) MarshalJSON() ([]byte, error) {
	if s.action == nil {
		return json.Marshal(map[string]controlJSON{s.name: s.controlJSON()})
	}
	return joinObjects(struct {
		Action   string `json:"action"`
		OutputID string `json:"output_id,omitempty"`
	}{s.name, s.outputID}, s.params)
}

// joinObjects encodes the fields of two structs as one object. The first has at least one.
func joinObjects(first, second any) ([]byte, error) {
	head, err := json.Marshal(first)
	if err != nil {
		return nil, err
	}
	tail, err := json.Marshal(second)
	if err != nil || second == nil || string(tail) == "{}" {
		return head, err
	}
	return slices.Concat(head[:len(head)-1], []byte(","), tail[1:]), nil
}
