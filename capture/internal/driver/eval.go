package driver

import (
	"bytes"
	"context"
	_ "embed"
	"encoding/json"
	"errors"
	"io"
	"strconv"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/chromedp/cdproto/runtime"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
)

const (
	objectGroup = "script"
	// maxResultDepth leaves room for the report around a result, within the 10,000 levels that Go decodes.
	maxResultDepth = 2000
)

//go:embed scripts/json.mjs
var jsonScript string

type (
	// Expression is the caller's own JavaScript, which runs among the page's globals.
	Expression struct {
		Expression string `json:"expression" required:"text"`
	}
	EvalParams struct {
		Expression
		Wait
	}
	Evaluated struct {
		Result json.RawMessage `json:"result"`
	}
)

func (d *Driver) Eval(ctx context.Context, p EvalParams) (Evaluated, error) {
	ctx, cancel := p.within(ctx, "the expression")
	defer cancel()
	t, err := d.tab(ctx)
	if err != nil {
		return Evaluated{}, err
	}
	before := t.asked.Load()
	result, err := t.eval(ctx, p)
	if err != nil {
		return result, err
	}
	return result, t.settle(ctx, before)
}

func (t *tab) eval(ctx context.Context, p EvalParams) (Evaluated, error) {
	// As in the console: await may be used, and a const declared again by a later step.
	// Chrome stops an endless loop just after the step has failed, which frees the page.
	got, err := cdpclient.Call(ctx, t, runtime.Evaluate, runtime.EvaluateParams{
		Expression: p.Expression.Expression, ReplMode: new(true), UserGesture: new(true), ObjectGroup: objectGroup,
		Timeout: runtime.TimeDelta((Seconds(p.Timeout) + 100*time.Millisecond).Milliseconds()),
	})
	switch {
	case err != nil || got.ExceptionDetails != nil:
		return Evaluated{}, engine.Thrown(got.ExceptionDetails, err)
	case got.Result.ObjectID == "" && len(got.Result.Value) > 0:
		return evaluated(got.Result.Value)
	case got.Result.Type == runtime.RemoteObjectTypeBigint:
		return Evaluated{json.RawMessage(strings.TrimSuffix(got.Result.Description, "n"))}, nil
	case got.Result.ObjectID == "": // undefined, or a number that JSON lacks
		return Evaluated{}, nil
	}
	defer t.release()
	encoded, err := cdpclient.Call(ctx, t, runtime.CallFunctionOn, runtime.CallFunctionOnParams{
		FunctionDeclaration: engine.Function(jsonScript), ObjectID: got.Result.ObjectID, AwaitPromise: new(true), UserGesture: new(true),
		Arguments: []*runtime.CallArgument{{Value: strconv.AppendInt(nil, maxResultDepth, 10)}},
	})
	if err != nil || encoded.ExceptionDetails != nil {
		return Evaluated{}, engine.Thrown(encoded.ExceptionDetails, err)
	}
	var text string
	if json.Unmarshal(encoded.Result.Value, &text) != nil {
		return Evaluated{}, errNotJSON
	}
	return evaluated([]byte(text))
}

var errNotJSON = fault.PageError.Errorf("the page has changed JavaScript so that the result cannot be read; return a string")

// evaluated accepts only what every encoder between here and the caller will. It may change text.
func evaluated(text []byte) (Evaluated, error) {
	if !utf8.Valid(text) {
		return Evaluated{}, errNotJSON
	}
	// Half of a surrogate pair stays the escape that it is, and counts as invalid UTF-8.
	tokens := jsontext.NewDecoder(bytes.NewBuffer(text), jsontext.AllowInvalidUTF8(true))
	for more := true; more; more = tokens.StackDepth() > 0 {
		switch _, err := tokens.ReadToken(); {
		case errors.Is(err, jsontext.ErrDuplicateName):
			return Evaluated{}, engine.ErrAmbiguousKeys
		case err != nil || tokens.StackDepth() > maxResultDepth:
			return Evaluated{}, errNotJSON
		}
	}
	if _, err := tokens.ReadToken(); !errors.Is(err, io.EOF) {
		return Evaluated{}, errNotJSON
	}
	// Chrome escapes all that is not ASCII. This undoes that, and fails only if it would lose such a half.
	value := jsontext.Value(text)
	_ = value.Format()
	return Evaluated{json.RawMessage(value)}, nil
}

// release lets the page free what steps have held.
func (t *tab) release() {
	t.Go(func(ctx context.Context) {
		_, _ = cdpclient.Call(ctx, t, runtime.ReleaseObjectGroup, runtime.ReleaseObjectGroupParams{ObjectGroup: objectGroup}) // the page may have gone
	})
}

// Holds is the javascript condition.
func (d *Driver) Holds(ctx context.Context, p Expression) (holds bool, err error) {
	var got Evaluated
	err = engine.Poll(ctx, func() (_ bool, err error) {
		got, err = d.Eval(ctx, EvalParams{p, Wait{30}})
		return true, err
	})
	if text := string(got.Result); err == nil && text != "true" && text != "false" {
		err = fault.StepFailed.Errorf("the condition's expression gave neither true nor false; compare its value, or put !! before it")
	}
	return string(got.Result) == "true", err
}
