package engine

import (
	"context"

	"github.com/chromedp/cdproto/page"
	"github.com/chromedp/cdproto/runtime"

	"github.com/browserpool/browserpool/internal/cdpclient"
)

// RunUnbound is [Page.Run], with values only, in a world that the page's content security policy does not bind.
// The page's own scripts stay under it.
func (p *Page) RunUnbound(ctx context.Context, source string, result any, args ...any) error {
	values, err := cdpclient.Marshal(args)
	if err != nil {
		return err
	}
	// A world that has a policy is under that one alone.
	world, err := cdpclient.Call(ctx, p, page.CreateIsolatedWorld, page.CreateIsolatedWorldParams{
		FrameID: p.frame, WorldName: "unbound", ContentSecurityPolicy: "object-src 'none'",
	})
	if err != nil {
		return err
	}
	reply, err := cdpclient.Call(ctx, p, runtime.CallFunctionOn, runtime.CallFunctionOnParams{
		FunctionDeclaration: "(args) => (" + Function(source) + ")(...args)", Arguments: []*runtime.CallArgument{{Value: values}},
		ExecutionContextID: world.ExecutionContextID, ReturnByValue: new(true), AwaitPromise: new(true),
	})
	if err != nil {
		return err
	}
	return decode(reply.Result, reply.ExceptionDetails, result)
}
