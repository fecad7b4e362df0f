// Package engine drives a session's browser over an in-process connection.
//
// Every failure that a caller can act on is a [*proxy.Error] with a code from
// package fault, and a call whose context has ended returns that context's cause.
package engine

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/proxy"
)

const (
	firstPoll = 10 * time.Millisecond
	lastPoll  = 100 * time.Millisecond
)

// An Engine runs work in sessions.
type Engine struct {
	// Open waits for a session, as [proxy.Server.Open] does.
	Open func(context.Context, proxy.Options) (*proxy.Session, error)
	// Timeout is the longest that one piece of work may take.
	Timeout time.Duration
}

// Run waits for a session, does work in it and closes it. options.Timeout limits the work, not the session.
func (e *Engine) Run(ctx context.Context, options proxy.Options, work func(context.Context, *Browser) error) error {
	limit := e.Limit(options)
	options.Timeout, options.InTurn = 0, true
	session, err := e.Open(ctx, options)
	if err != nil {
		return err
	}
	defer session.Close()
	ctx, cancel := context.WithTimeoutCause(ctx, limit,
		fault.Timeout.Errorf("the request was not done within %s; raise the timeout option, which --capture-timeout limits to %s", limit, e.Timeout))
	defer cancel()
	panicked := session.Contain(func() { err = drive(ctx, session, work) })
	return cmp.Or(panicked, err)
}

func drive(ctx context.Context, session *proxy.Session, work func(context.Context, *Browser) error) error {
	browser, err := Connect(ctx, session)
	if err != nil {
		return err
	}
	defer browser.Close()
	if err = work(ctx, browser); err != nil && ctx.Err() == nil {
		// A call may be refused just before the connection ends, and so not know why.
		err = cmp.Or(context.Cause(browser.life), err)
	}
	if err != nil {
		browser.markFailed(err)
	}
	return err
}

// MarkTimeout is how long failed work waits to say so in its session's record.
const MarkTimeout = 2 * time.Second

// markFailed gives the record only the failure's code, since its message may quote the page or the request.
func (b *Browser) markFailed(err error) {
	message := "the work was cancelled"
	if known, ok := errors.AsType[*proxy.Error](err); ok {
		message = "the work failed with " + known.Code
	} else if !errors.Is(err, context.Canceled) {
		message = "the work failed"
	}
	ctx, cancel := context.WithTimeout(b.life, MarkTimeout)
	defer cancel()
	_ = b.Call(ctx, "Browserpool.markFailed", struct { // a session that has ended has its own reason
		Message string `json:"message"`
	}{message}, nil)
}

// Limit returns how long work with these options may take.
func (e *Engine) Limit(options proxy.Options) time.Duration {
	return min(cmp.Or(options.Timeout, e.Timeout), e.Timeout)
}

// Within bounds a wait. Its failure reads "timed out after LIMIT waiting for WHAT".
func Within(ctx context.Context, limit time.Duration, what string) (context.Context, context.CancelFunc) {
	return context.WithTimeoutCause(ctx, limit, fault.Timeout.Errorf("timed out after %s waiting for %s", limit, what))
}

// Poll calls done until it reports true or fails, or ctx ends. It goes on through a page's navigations.
func Poll(ctx context.Context, done func() (bool, error)) error {
	for polls := 0; ; polls++ {
		if ok, err := done(); !Navigated(err) && (ok || err != nil) {
			return err
		}
		if err := wait.Sleep(ctx, wait.Backoff(polls, firstPoll, lastPoll)); err != nil {
			return err
		}
	}
}
