package driver

import (
	"context"
	"encoding/json"
	"strings"
	"time"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/runtime"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/capture/internal/fault"
)

const objectGroup = "script"

// toJSON calls a function, awaits a promise, and encodes what comes of it.
const toJSON = `async function () { "use strict"; return JSON.stringify(await (typeof this === "function" ? this() : this)) ?? "null" }`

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
	got, err := cdp.Call(ctx, t, runtime.Evaluate, runtime.EvaluateParams{
		Expression: p.Expression.Expression, ReplMode: new(true), UserGesture: new(true), ObjectGroup: objectGroup,
		Timeout: runtime.TimeDelta((Seconds(p.Timeout) + 100*time.Millisecond).Milliseconds()),
	})
	switch {
	case err != nil || got.ExceptionDetails != nil:
		return Evaluated{}, engine.Thrown(got.ExceptionDetails, err)
	case got.Result.ObjectID == "" && len(got.Result.Value) > 0:
		return Evaluated{json.RawMessage(got.Result.Value)}, nil
	case got.Result.Type == runtime.RemoteObjectTypeBigint:
		return Evaluated{json.RawMessage(strings.TrimSuffix(got.Result.Description, "n"))}, nil
	case got.Result.ObjectID == "": // undefined, or a number that JSON lacks
		return Evaluated{}, nil
	}
	defer t.release()
	encoded, err := cdp.Call(ctx, t, runtime.CallFunctionOn, runtime.CallFunctionOnParams{
		FunctionDeclaration: toJSON, ObjectID: got.Result.ObjectID, AwaitPromise: new(true), UserGesture: new(true),
	})
	if err != nil || encoded.ExceptionDetails != nil {
		return Evaluated{}, engine.Thrown(encoded.ExceptionDetails, err)
	}
	var text string
	if json.Unmarshal(encoded.Result.Value, &text) != nil || !json.Valid([]byte(text)) {
		return Evaluated{}, fault.PageError.Errorf("the result is nested too deep, or the page has replaced JSON.stringify; return a string")
	}
	return Evaluated{json.RawMessage(text)}, nil
}

// release lets the page free what steps have held.
func (t *tab) release() {
	t.Go(func(ctx context.Context) {
		_, _ = cdp.Call(ctx, t, runtime.ReleaseObjectGroup, runtime.ReleaseObjectGroupParams{ObjectGroup: objectGroup}) // the page may have gone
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
		err = Failed.Errorf("the condition's expression gave neither true nor false; compare its value, or put !! before it")
	}
	return string(got.Result) == "true", err
}
