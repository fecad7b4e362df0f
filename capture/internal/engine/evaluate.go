package engine

import (
	"context"
	"strings"

	"github.com/chromedp/cdproto/cdp"
	"github.com/chromedp/cdproto/dom"
	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
)

// Function takes the source of a module with one default export, and returns the function's.
func Function(module string) string { return strings.Replace(module, "export default ", "", 1) }

// Run is [Frame.Run] in the main frame.
func (p *Page) Run(ctx context.Context, source string, result any, args ...any) error {
	return p.Main().Run(ctx, source, result, args...)
}

// Run calls a JavaScript function with args as values, awaits its result and decodes that into result,
// unless that is nil. It sees the page's document, but not its globals, so the page cannot tamper with it.
// The source may be that of a module whose only statement is "export default function".
func (f Frame) Run(ctx context.Context, source string, result any, args ...any) error {
	reply, err := f.callFunction(ctx, source, true, args)
	if err != nil {
		return err
	}
	return decode(reply.Result, reply.ExceptionDetails, result)
}

// Object is Run for a function that returns an object, such as an element. The result names it in commands.
func (f Frame) Object(ctx context.Context, source string, args ...any) (runtime.RemoteObjectID, error) {
	reply, err := f.callFunction(ctx, source, false, args)
	if err != nil || reply.ExceptionDetails != nil {
		return "", Thrown(reply.ExceptionDetails, err)
	}
	return reply.Result.ObjectID, nil
}

// Node returns an argument for Run that arrives as one of the frame's nodes.
func (f Frame) Node(ctx context.Context, node cdp.BackendNodeID) (runtime.RemoteObjectID, error) {
	world, err := f.world(ctx)
	if err != nil {
		return "", err
	}
	resolved, err := cdpclient.Call(ctx, f, dom.ResolveNode, dom.ResolveNodeParams{BackendNodeID: node, ExecutionContextID: world})
	if err != nil {
		return "", err
	}
	return resolved.Object.ObjectID, nil
}

// world returns the same one each time for a document.
func (f Frame) world(ctx context.Context) (runtime.ExecutionContextID, error) {
	world, err := cdpclient.Call(ctx, f, page.CreateIsolatedWorld, page.CreateIsolatedWorldParams{FrameID: f.id, WorldName: "capture"})
	return world.ExecutionContextID, err
}

func (f Frame) callFunction(ctx context.Context, source string, byValue bool, args []any) (none runtime.CallFunctionOnResult, _ error) {
	arguments := make([]*runtime.CallArgument, len(args))
	for i, arg := range args {
		if object, is := arg.(runtime.RemoteObjectID); is {
			arguments[i] = &runtime.CallArgument{ObjectID: object}
			continue
		}
		value, err := cdpclient.Marshal(arg)
		if err != nil {
			return none, err
		}
		arguments[i] = &runtime.CallArgument{Value: value}
	}
	world, err := f.world(ctx)
	if err != nil {
		return none, err
	}
	return cdpclient.Call(ctx, f, runtime.CallFunctionOn, runtime.CallFunctionOnParams{
		FunctionDeclaration: Function(source), Arguments: arguments, ExecutionContextID: world,
		ReturnByValue: &byValue, AwaitPromise: new(true),
	})
}

// RunFirst calls a function among the page's globals in each later document, before its own scripts.
// With now it does in this one too, which makes Chrome set up JavaScript even for a blank page.
func (p *Page) RunFirst(ctx context.Context, source string, now bool) error {
	return p.Call(ctx, page.CommandAddScriptToEvaluateOnNewDocument, first(source, now), nil)
}

func first(source string, now bool) page.AddScriptToEvaluateOnNewDocumentParams {
	return page.AddScriptToEvaluateOnNewDocumentParams{Source: "(" + Function(source) + ")()", RunImmediately: &now}
}

// Evaluate runs a caller's own JavaScript among the page's globals, and treats its result as Run does.
func (p *Page) Evaluate(ctx context.Context, expression string, result any) error {
	reply, err := cdpclient.Call(ctx, p, runtime.Evaluate, runtime.EvaluateParams{
		Expression: expression, ReturnByValue: new(result != nil), AwaitPromise: new(true),
	})
	if err != nil {
		return err
	}
	return decode(reply.Result, reply.ExceptionDetails, result)
}

// Thrown returns err, or else what JavaScript threw as an error, or else nil.
func Thrown(exception *runtime.ExceptionDetails, err error) error {
	if err != nil {
		return err
	}
	return decode(nil, exception, nil)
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
	if err := cdpclient.Unmarshal(value.Value, result); err != nil {
		return fault.PageError.Errorf("JavaScript in the page gave a value of the wrong kind (%s)", value.Type)
	}
	return nil
}
