package render

import (
	"context"
	"errors"
	"io"
	"time"

	"github.com/browserpool/browserpool/capture/internal/engine"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy"
)

// Run is [Once], and tries again if the browser is lost before it has called begin: once, alone, if Chrome
// itself died, and once for any other loss. The tries share the request's time limit, which no wait in the queue counts toward.
func Run(ctx context.Context, e *engine.Engine, options proxy.Options, request Request, begin func(*Result) io.Writer) error {
	t := &tries{engine: e, options: options, request: request}
	for retried := false; ; {
		var begun bool
		admitted, err := t.next(ctx, func(result *Result) io.Writer { begun = true; return begin(result) })
		death, died := errors.AsType[*fault.Death](err)
		switch {
		case begun:
			return err
		case died && t.options.Alone:
			return death.Repeated()
		case died:
			t.options.Alone = true
		// An admitted session's browser is unavailable if it was lost before the first command.
		case !retried && (fault.Crashed.Is(err) || admitted && fault.NoBrowser.Is(err)):
			retried = true
		default:
			return err
		}
	}
}

// tries are those of one request.
type tries struct {
	engine  *engine.Engine
	options proxy.Options
	request Request
	spent   time.Duration // in sessions, by those that have ended
}

// next also reports whether the try got a session.
func (t *tries) next(ctx context.Context, begin func(*Result) io.Writer) (admitted bool, err error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	end := func() {}
	timed := *t.engine
	timed.Open = func(ctx context.Context, options proxy.Options) (*proxy.Session, error) {
		session, err := t.engine.Open(ctx, options)
		if admitted = err == nil; admitted {
			end = t.startClock(cancel)
		}
		return session, err
	}
	err = Once(ctx, &timed, t.options, t.request, begin)
	end()
	return admitted, err
}

// startClock ends a later try when the request's time is up. The engine sees to the first.
func (t *tries) startClock(cancel context.CancelCauseFunc) (stop func()) {
	began, limit := time.Now(), t.engine.Limit(t.options)
	var alarm *time.Timer
	if t.spent > 0 {
		late := fault.Timeout.Errorf("the request was not done within %s, of which %s went on a browser that was lost; send it again", limit, t.spent.Round(time.Millisecond))
		alarm = time.AfterFunc(limit-t.spent, func() { cancel(late) })
	}
	return func() {
		if t.spent += time.Since(began); alarm != nil {
			alarm.Stop()
		}
	}
}
