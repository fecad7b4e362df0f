package session

import (
	"context"
	"errors"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
)

// errRecalled ends an admission whose request has been replaced. No caller sees it.
var errRecalled = fault.Internal.Errorf("the session has other terms")

// A visit is one call of Open. A session's terms are fixed, so if they turn out to be others the visit goes on with
// a new session, which has the first one's place in the queue.
type visit struct {
	core    *Core
	request Request // as the caller made it
	terms   Terms
	first   func(*Session) error
	arrived time.Time

	place    limiter.Place
	recalled *Request // what a feature has put in the request's place
	grant    Grant    // from one session to the next
}

func (v *visit) open(ctx context.Context) (*Session, error) {
	defer v.giveBack()
	if err := v.prepare(ctx); err != nil {
		return nil, err
	}
	for {
		s, err := v.core.start(ctx, v.terms, func(s *Session) error { return (&admission{Session: s, visit: v}).run() })
		switch {
		case errors.Is(err, errNoExclusiveHost) && v.terms.Mode == cdp.Shared && v.terms.RunsAs != cdp.Shared:
			v.terms.RunsAs, v.terms.Alone = cdp.Shared, false
		case err == errRecalled: //nolint:errorlint // another refusal may have its code
			before := v.terms
			if err := v.revise(*v.recalled); err != nil {
				return nil, err
			}
			if v.terms.RunsAs != before.RunsAs || v.terms.Pages != before.Pages {
				v.giveBack()
			}
		case fault.TooManyPages.Is(err) && v.terms.Pages > max(v.request.Pages, 1):
			return nil, fault.TooManyPages.Errorf("the saved tabs need %d page tokens, which is more than could ever be granted; "+
				"raise --max-pages or the tenant's max-pages, or do without what was saved", v.terms.Pages)
		default:
			return s, err
		}
	}
}

func (v *visit) prepare(ctx context.Context) error {
	if v.request.From == "" {
		return nil
	}
	for _, feature := range v.core.features {
		if feature.Prepare == nil {
			continue
		}
		request, err := feature.Prepare(ctx, v.request)
		if err == nil {
			err = v.revise(request)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (v *visit) revise(request Request) error {
	request.Name, request.KeepAlive = v.terms.Name, min(request.KeepAlive, v.core.cfg.MaxKeepAlive)
	terms, err := v.core.TermsFor(request)
	if err == nil {
		v.terms = terms
	}
	return err
}

func (v *visit) giveBack() {
	if v.grant != nil {
		v.grant.Release()
		v.grant = nil
	}
}

// whileWaiting returns a context that ends when the visit has had its QueueTimeout.
func (v *visit) whileWaiting(ctx context.Context) (context.Context, context.CancelFunc) {
	if v.core.cfg.QueueTimeout == 0 {
		return context.WithCancel(ctx)
	}
	return context.WithDeadline(ctx, v.arrived.Add(v.core.cfg.QueueTimeout))
}

// recall asks the features what is kept under the session's name. It has to wait for the grant: until
// then the name may be that of a session which is about to be parked.
func (a *admission) recall() error {
	v := a.visit
	if v.request.Name == "" || v.recalled != nil {
		return nil
	}
	for _, feature := range a.core.features {
		if feature.Recall == nil {
			continue
		}
		switch request, found, err := feature.Recall(a.ctx, v.request); {
		case err != nil:
			a.grant.Release() // so that its node is not taken to have failed
			a.failure = err
			return err
		case found:
			v.recalled, v.grant, a.grant = &request, a.grant, nil
			return errRecalled
		}
	}
	return nil
}

// Delete ends the session of a name, waits for its disposal, and discards what is kept under the name. An error is a refusal.
func (c *Core) Delete(ctx context.Context, key Key, why *fault.Ending) error {
	h := c.Running(key)
	disposals := c.End(why, func(t *Terms) bool { return t.Key() == key })
	for _, disposed := range disposals {
		<-disposed
	}
	if h != nil && h.State().Park == 0 {
		return nil // which needs no store
	}
	found := len(disposals) > 0
	for _, feature := range c.features {
		if feature.Discard == nil {
			continue
		}
		discarded, err := feature.Discard(ctx, key)
		if err != nil {
			return err
		}
		found = found || discarded
	}
	if !found {
		return NotFound(key)
	}
	return nil
}
