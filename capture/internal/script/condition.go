package script

import (
	"context"
	"encoding/json"
	"reflect"
	"strconv"
	"time"

	"go.yaml.in/yaml/v3"

	"github.com/browserpool/browserpool/capture/internal/driver"
	"github.com/browserpool/browserpool/internal/wait"
)

const conditionPoll = 50 * time.Millisecond

// A condition is a probe of the page, a test of an output, or made of others.
type condition struct {
	conditionHead
	probe  *action
	params any // points to the probe's struct, or to an outputTest
	inner  []*condition
}

type conditionHead struct {
	Type    string  `json:"type" required:"text" enum:"element|text|url|javascript|output|all|any|not"`
	Timeout float64 `json:"timeout,omitempty" range:"0 60 seconds"`
}

type outputTest struct {
	OutputID string   `json:"output_id" required:"text"`
	Path     []string `json:"path,omitempty"`
	Exists   *bool    `json:"exists,omitempty"`
	equals   any
}

// A reference is a use of an output, which some step must make.
type reference struct {
	id, place string
	line      int
}

func (p *parser) condition(node *yaml.Node, place string, depth int) (*condition, error) {
	if depth == maxDepth {
		return nil, mistakeAt(node, "conditions may be nested %d deep; flatten them", maxDepth)
	}
	f, err := p.mapping(node, "a condition")
	if err != nil {
		return nil, err
	}
	c := new(condition)
	head := &fields{node: node, values: map[string]*yaml.Node{"type": f.take("type"), "timeout": f.take("timeout")}}
	if err := p.decode(head, &c.conditionHead); err != nil {
		return nil, err
	}
	if depth > 0 && c.Timeout > 0 {
		return nil, mistakeAt(node, `only the outermost condition may have "timeout"; move it there`)
	}
	var inner []*yaml.Node
	switch c.Type {
	case "output":
		return c, p.outputTest(c, f, place)
	case "not":
		if only := f.take("condition"); only != nil {
			inner = append(inner, only)
		}
		if err = f.finish("type", "condition", "timeout"); err == nil && inner == nil {
			err = mistakeAt(node, `"condition" is missing; add it`)
		}
	case "all", "any":
		list := f.take("conditions")
		if err = f.finish("type", "conditions", "timeout"); err == nil && list != nil {
			inner, err = p.sequence(list, "conditions")
		}
		if err == nil && len(inner) == 0 {
			err = mistakeAt(node, `"conditions" must list one or more; add them`)
		}
	default:
		c.probe = named(probes, c.Type)
		c.params = reflect.New(c.probe.params).Interface()
		err = p.decode(f, c.params, "type", "timeout")
	}
	c.inner = make([]*condition, len(inner))
	for i := 0; i < len(inner) && err == nil; i++ {
		c.inner[i], err = p.condition(inner[i], place, depth+1)
	}
	return c, err
}

func (p *parser) outputTest(c *condition, f *fields, place string) error {
	test, equals := new(outputTest), f.values["equals"] // null is a value here
	f.take("equals")
	err := p.decode(f, test, "equals", "type", "timeout")
	switch {
	case err != nil:
	case (equals == nil) == (test.Exists == nil):
		err = mistakeAt(f.node, `an output condition needs either "equals" or "exists"`)
	case equals != nil:
		test.equals, err = p.anyValue(equals, 0)
	}
	c.params, p.references = test, append(p.references, reference{test.OutputID, place, f.node.Line})
	return err
}

func (c *condition) MarshalJSON() ([]byte, error) {
	switch c.Type {
	case "not":
		return joinObjects(c.conditionHead, map[string]*condition{"condition": c.inner[0]})
	case "all", "any":
		return joinObjects(c.conditionHead, map[string][]*condition{"conditions": c.inner})
	}
	if test, ok := c.params.(*outputTest); ok && test.Exists == nil {
		return joinObjects(c.conditionHead, struct {
			*outputTest
			Equals any `json:"equals"`
		}{test, test.equals})
	}
	return joinObjects(c.conditionHead, c.params)
}

// holds tests c until it is true or its timeout has passed.
func (r *runner) holds(ctx context.Context, c *condition) (bool, *failure) {
	for deadline := time.Now().Add(driver.Seconds(c.Timeout)); ; {
		matched, failed := r.test(ctx, c)
		if matched || failed != nil || !time.Now().Before(deadline) {
			return matched, failed
		}
		if err := wait.Sleep(ctx, conditionPoll); err != nil {
			return false, r.halt(ctx, err)
		}
	}
}

func (r *runner) test(ctx context.Context, c *condition) (bool, *failure) {
	switch c.Type {
	case "output":
		return c.params.(*outputTest).passes(r.outputs), nil
	case "not":
		matched, failed := r.test(ctx, c.inner[0])
		return !matched && failed == nil, failed
	case "all", "any":
		decisive := c.Type == "any"
		for _, inner := range c.inner {
			if matched, failed := r.test(ctx, inner); matched == decisive || failed != nil {
				return matched, failed
			}
		}
		return !decisive, nil
	}
	answer := r.call(ctx, call{Probe: c.Type}, c.params)
	return string(answer.Data) == "true", answer.Failure
}

func (t *outputTest) passes(outputs map[string]json.RawMessage) bool {
	var value any
	found := json.Unmarshal(outputs[t.OutputID], &value) == nil
	for _, key := range t.Path {
		switch container := value.(type) {
		case map[string]any:
			value, found = container[key]
		case []any:
			i, err := strconv.Atoi(key)
			if value, found = nil, err == nil && i >= 0 && i < len(container); found {
				value = container[i]
			}
		default:
			found = false
		}
	}
	if t.Exists != nil {
		return found == *t.Exists
	}
	return found && reflect.DeepEqual(value, t.equals)
}
