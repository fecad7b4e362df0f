package script

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/capture/internal/driver"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy"
)

// maxAnswerBytes keeps one step's answer within what a connection carries.
const maxAnswerBytes = 96 << 20

// A call asks a session's driver for an action or a probe. It may come from another node.
type call struct {
	Action string          `json:"action,omitempty"`
	Probe  string          `json:"probe,omitempty"`
	Params json.RawMessage `json:"params"`
	Kept   bool            `json:"kept,omitempty"`
	Output bool            `json:"output,omitempty"` // a file that it makes is wanted in the answer
}

// laterMark follows the name of a step that has a later parameter.
const laterMark = "+"

// MarshalJSON renames a step that has a later parameter. A node that would ignore the parameter then refuses the step.
func (c call) MarshalJSON() ([]byte, error) {
	var given map[string]json.RawMessage
	if err := json.Unmarshal(c.Params, &given); err != nil {
		return nil, err
	}
	isLater := func(p param) bool { return p.field.Tag.Get("later") != "" && given[p.name] != nil }
	if a := c.action(); a != nil && slices.ContainsFunc(paramsOf(a.params), isLater) {
		if c.Probe != "" {
			c.Probe += laterMark
		} else {
			c.Action += laterMark
		}
	}
	type plain call
	return json.Marshal(plain(c))
}

// action returns nil for one that this release does not have.
func (c call) action() *action {
	if c.Probe != "" {
		return named(probes, strings.TrimSuffix(c.Probe, laterMark))
	}
	return named(actions, strings.TrimSuffix(c.Action, laterMark))
}

type answer struct {
	Data    json.RawMessage `json:"data,omitempty"`
	Content string          `json:"content,omitempty"`
	Failure *failure        `json:"failure,omitempty"`
}

// Resident is for [proxy.Server.SetResident]. Every node that hosts sessions needs it.
func Resident(ctx context.Context, session *proxy.Session) proxy.Resident {
	d := driver.New(ctx, session)
	return func(ctx context.Context, caller *proxy.Session, request json.RawMessage) (any, error) {
		var c call
		if err := json.Unmarshal(request, &c); err != nil {
			return nil, err
		}
		return c.run(ctx, d, caller), nil
	}
}

// run is given no driver for an action that stands alone.
func (c call) run(ctx context.Context, d *driver.Driver, caller *proxy.Session) answer {
	a := c.action()
	if a == nil {
		return answer{Failure: fail(fault.BadScript, "the session's node does not know this step; run one version on every node")}
	}
	params := reflect.New(a.params).Interface()
	if err := json.Unmarshal(c.Params, params); err != nil {
		return answer{Failure: failureOf(err)}
	}
	if d != nil {
		if err := d.Begin(ctx, driver.Step{Caller: caller, Acts: a.is(acts), Kept: c.Kept, Output: c.Output}); err != nil {
			return answer{Failure: failureOf(err)}
		}
	}
	result, err := a.run(d, ctx, params)
	var got answer
	if err == nil {
		got.Data, err = encodeData(result)
	}
	if err != nil {
		return answer{Failure: failureOf(err)}
	}
	if file, ok := result.(interface{ Content() string }); ok {
		got.Content = file.Content()
	}
	if len(got.Data)+len(got.Content) > maxAnswerBytes {
		return answer{Failure: fail(fault.ScriptLimit, "the step's result is larger than %d MiB; return less", maxAnswerBytes>>20)}
	}
	return got
}

// encodeData adds no escapes, since those in it reach the caller as they are.
func encodeData(result any) (json.RawMessage, error) {
	var data bytes.Buffer
	encoder := json.NewEncoder(&data)
	encoder.SetEscapeHTML(false)
	err := encoder.Encode(result)
	return bytes.TrimSpace(data.Bytes()), err
}

func failureOf(err error) *failure {
	if known, ok := errors.AsType[*proxy.Error](err); ok {
		return &failure{Code: known.Code, Message: known.Message}
	}
	return fail(fault.StepFailed, "%v", err)
}
