package engine

import (
	"context"

	"github.com/chromedp/cdproto/runtime"
)

// Object is Run for a function that returns an object, such as an element. The result names it in commands.
func (p *Page) Object(ctx context.Context, source string, args ...any) (runtime.RemoteObjectID, error) {
	reply, err := p.callFunction(ctx, source, false, args)
	if err != nil || reply.ExceptionDetails != nil {
		return "", Thrown(reply.ExceptionDetails, err)
	}
	return reply.Result.ObjectID, nil
}

// Thrown returns err, or else what JavaScript threw as an error, or else nil.
func Thrown(exception *runtime.ExceptionDetails, err error) error {
	if err != nil {
		return err
	}
	return decode(nil, exception, nil)
}
