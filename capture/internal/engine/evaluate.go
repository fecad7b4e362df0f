package engine

import (
	"context"
	_ "embed"
	"errors"
	"slices"
	"strings"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/cdp/jsonv2"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"
	"github.com/chromedp/chromedp"

	"github.com/browserpool/browserpool/internal/fault"
)

var errNavigated = fault.PageError.Errorf("the page navigated while it was being read; wait for something on the page that it leads to")

// ErrAmbiguousKeys is for a value that JavaScript can hold and a decoder of JSON cannot.
var ErrAmbiguousKeys = fault.PageError.Errorf("two keys in the page's value differ only in half of a surrogate pair, which Unicode text cannot hold; read them with eval, as a list of entries")

// Navigated reports whether a call failed only because the page's document was replaced under it.
func Navigated(err error) bool { return errors.Is(err, errNavigated) }

func saysNavigated(message string) bool {
	return slices.ContainsFunc([]string{
		"Execution context was destroyed", "Cannot find context with specified id", "Inspected target navigated",
		"Cannot find default execution context", "Not attached to an active page",
	}, func(phrase string) bool { return strings.Contains(message, phrase) })
}

// Function takes the source of a module with one default export, and returns the function's.
func Function(module string) string { return strings.Replace(module, "export default ", "", 1) }

// Run calls a JavaScript function with args as values, awaits its result and decodes that into result,
// unless that is nil. It sees the page's document, but not its globals, so the page cannot tamper with it.
// The source may be that of a module whose only statement is "export default function".
func (p *Page) Run(ctx context.Context, source string, result any, args ...any) error {
	reply, err := p.callFunction(ctx, source, true, args)
	if err != nil {
		return err
	}
	return decode(reply.Result, reply.ExceptionDetails, result)
}

func (p *Page) callFunction(ctx context.Context, source string, byValue bool, args []any) (none runtime.CallFunctionOnResult, _ error) {
	arguments := make([]*runtime.CallArgument, len(args))
	for i, arg := range args {
		value, err := jsonv2.Marshal(arg, chromedp.DefaultMarshalOptions)
		if err != nil {
			return none, err
		}
		arguments[i] = &runtime.CallArgument{Value: value}
	}
	// Chrome makes one world of each name for a document.
	world, err := cdp.Call(ctx, p, page.CreateIsolatedWorld, page.CreateIsolatedWorldParams{FrameID: cdp.FrameID(p.ID()), WorldName: "capture"})
	if err != nil {
		return none, err
	}
	return cdp.Call(ctx, p, runtime.CallFunctionOn, runtime.CallFunctionOnParams{
		FunctionDeclaration: Function(source), Arguments: arguments, ExecutionContextID: world.ExecutionContextID,
		ReturnByValue: &byValue, AwaitPromise: new(true),
	})
}

// RunFirst calls a function among the page's globals in each later document, before its own scripts.
// With now it does in this one too, which makes Chrome set up JavaScript even for a blank page.
func (p *Page) RunFirst(ctx context.Context, source string, now bool) error {
	_, err := cdp.Call(ctx, p, page.AddScriptToEvaluateOnNewDocument,
		page.AddScriptToEvaluateOnNewDocumentParams{Source: "(" + Function(source) + ")()", RunImmediately: &now})
	return err
}

// Evaluate runs a caller's own JavaScript among the page's globals, and treats its result as Run does.
func (p *Page) Evaluate(ctx context.Context, expression string, result any) error {
	reply, err := cdp.Call(ctx, p, runtime.Evaluate, runtime.EvaluateParams{
		Expression: expression, ReturnByValue: new(result != nil), AwaitPromise: new(true),
	})
	if err != nil {
		return err
	}
	return decode(reply.Result, reply.ExceptionDetails, result)
}

func decode(value *runtime.RemoteObject, thrown *runtime.ExceptionDetails, result any) error {
	switch {
	case thrown != nil:
		text := thrown.Text
		if thrown.Exception != nil {
			text, _, _ = strings.Cut(thrown.Exception.Description+string(thrown.Exception.Value), "\n    at ")
		}
		return fault.PageError.Errorf("JavaScript failed in the page: %.500s", text)
	case result == nil || value == nil || len(value.Value) == 0:
		return nil
	}
	if err := jsonv2.Unmarshal(value.Value, result, chromedp.DefaultUnmarshalOptions); err != nil {
		return fault.PageError.Errorf("JavaScript in the page gave a value of the wrong kind (%s)", value.Type)
	}
	return nil
}

// A State is what to wait for of a selector.
type State string

// The states. Hidden includes Detached.
const (
	Attached State = "attached"
	Detached State = "detached"
	Visible  State = "visible"
	Hidden   State = "hidden"
)

//go:embed scripts/state.mjs
var stateScript string

// WaitSelector waits for a CSS selector to be in a state.
func (p *Page) WaitSelector(ctx context.Context, selector string, state State) error {
	return Poll(ctx, func() (reached bool, err error) {
		err = p.Run(ctx, stateScript, &reached, selector, state)
		return reached, err
	})
}
