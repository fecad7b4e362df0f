package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/chromedp/cdproto"
	"github.com/go-json-experiment/json/jsontext"

	"github.com/browserpool/browserpool/internal/cdpclient"
	"github.com/browserpool/browserpool/internal/fault"
)

// Chrome's words for a navigation that failed.
const (
	errAborted    = "net::ERR_ABORTED"
	errUnsafePort = "net::ERR_UNSAFE_PORT"
	errBlocked    = "net::ERR_BLOCKED_BY_CLIENT"
	// errEmptyStatus is how Chrome reports a site's error status that came with no body.
	errEmptyStatus = "net::ERR_HTTP_RESPONSE_CODE_FAILURE"
	// errNoLogin is how it reports a 401 that nobody can answer.
	errNoLogin = "net::ERR_INVALID_AUTH_CREDENTIALS"
)

func isBlocked(failure string) bool { return strings.HasPrefix(failure, errBlocked) }

func errCutShort(address, sign string) error {
	return fault.Unreachable.Errorf("%.300s sent only a part of its answer (%s); try again", cmp.Or(Origin(address).Host, "the site"), sign)
}

type cutShort struct{ error }

func (c cutShort) Unwrap() error { return c.error }

// CutShort reports whether a page failed only in that its end never came. It shows the rest.
func CutShort(err error) bool {
	_, is := errors.AsType[cutShort](err)
	return is
}

// ErrNavigated is for a document that was replaced while it was in use. [Poll] tries again.
var ErrNavigated = fault.PageError.Errorf("the page navigated while it was being read; wait for something on the page that it leads to")

// ErrAmbiguousKeys is for a value that JavaScript can hold and a decoder of JSON cannot.
var ErrAmbiguousKeys = fault.PageError.Errorf("two keys in the page's value differ only in half of a surrogate pair, which Unicode text cannot hold; read them with eval, as a list of entries")

// Navigated reports whether a call failed only because the page's document was replaced under it.
func Navigated(err error) bool { return errors.Is(err, ErrNavigated) }

// saysNavigated and explain are the only readers of the words in which Chrome refuses a command.
func saysNavigated(message string) bool {
	return slices.ContainsFunc([]string{
		"Execution context was destroyed", "Cannot find context with specified id", "Inspected target navigated",
		"Cannot find default execution context", "Not attached to an active page",
	}, func(phrase string) bool { return strings.Contains(message, phrase) })
}

// explain gives a code to the failure of a call, made under ctx, to something that lasts for life.
func explain(ctx, life context.Context, err error) error {
	refusal, refused := errors.AsType[*cdproto.Error](err)
	switch {
	case err == nil:
		return nil
	case life.Err() != nil:
		return context.Cause(life)
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case errors.Is(err, jsontext.ErrDuplicateName):
		return ErrAmbiguousKeys
	case !refused:
		return err
	case refusal.Message == "Target crashed":
		return errPageCrashed
	case saysNavigated(refusal.Message):
		return ErrNavigated
	default:
		return fault.PageError.Errorf("Chrome refused a command: %.300s", refusal.Message)
	}
}

// ended gives a code to the end of a connection.
func ended(err error) error {
	if _, coded := errors.AsType[*fault.Error](err); coded {
		return err
	}
	why, _ := errors.AsType[*fault.Ending](err)
	switch {
	case errors.Is(err, cdpclient.ErrUnreadable):
		return fault.TooLarge.Errorf("the page sent a value that is nested too deeply to be read; ask for a simpler one")
	case errors.Is(err, fault.EndBrowserGone):
		return &fault.Death{Ending: why.Error()}
	case errors.Is(err, fault.EndNodeLost), errors.Is(err, fault.EndLeaseLost):
		return fault.Crashed.Errorf("the browser was lost (%s); try again", why.Reason)
	case errors.Is(err, fault.EndStorageFull):
		return fault.StorageFull.Errorf("%v", err)
	case errors.Is(err, fault.EndMemoryLimit):
		return fault.MemoryLimit.Errorf("%v", err)
	case errors.Is(err, fault.EndInternal):
		return fault.Internal.Errorf("%v", err)
	case errors.Is(err, fault.EndTimeout), errors.Is(err, fault.EndIdle):
		return fault.Timeout.Errorf("%v", err)
	case errors.Is(err, fault.EndMessageTooLarge), errors.Is(err, fault.EndSlowClient):
		return fault.TooLarge.Errorf("the page sent more than its session can carry (%s); ask for less of it", why.Reason)
	case errors.Is(err, fault.EndShutdown):
		return fault.Draining.Errorf("the node is shutting down; send the request again to reach another")
	default:
		return fault.SessionEnded.Errorf("%v", err)
	}
}
