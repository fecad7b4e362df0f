package parking

import (
	"context"
	"net/url"
	"slices"
	"sync"
	"time"

	"github.com/chromedp/cdproto/target"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

const (
	// snapshotTimeout bounds reading a running session. A fork may wait for two readings, and must be answered in time.
	snapshotTimeout = fleet.AnswerTimeout/2 - time.Second
	// snapshotKept is how long a reading stays in memory, for forks that are still in the queue.
	snapshotKept = time.Minute
)

// A source is a session to fork, as its node or the store has it.
type source struct {
	fleet.Receipt
	Found   bool    `json:"found"`
	Options options `json:"options"`
	Tabs    int     `json:"tabs"`
	State   *state  `json:"state,omitempty"` // if it was asked for
}

// prepareFork refuses a fork of nothing before it queues, and gives any other the options of its source.
func (f *feature) prepareFork(ctx context.Context, r session.Request) (session.Request, error) {
	found, err := f.findSource(ctx, session.Key{Tenant: r.Tenant, Name: r.From}, time.Time{})
	if fault.NotFound.Is(err) && r.Name != "" {
		// A fork that comes back by the URL that made it needs its source no more.
		if _, own := f.findSource(ctx, session.Key{Tenant: r.Tenant, Name: r.Name}, time.Time{}); own == nil {
			r.From = ""
			return r, nil
		}
	}
	return found.Options.forFork(r, found.Tabs), err
}

// findSource returns a session with a state that is no older than since, or with zero perhaps with none. An error is a refusal, or ctx's.
func (f *feature) findSource(ctx context.Context, key session.Key, since time.Time) (source, error) {
	host, err := f.Locate(ctx, key)
	if err == nil {
		asked := url.Values{"tenant": {key.Tenant}, "name": {key.Name}}
		if !since.IsZero() {
			asked.Set("age", time.Since(since).String()) // which needs no common clock
		}
		running, err := f.sources.Ask(ctx, host, asked)
		switch {
		case ctx.Err() != nil:
			return source{}, ctx.Err()
		case err != nil:
			return source{}, fault.ParkingUnavailable.Errorf("the node that runs the session %q did not give its state (%v); retry, or upgrade that node", key.Name, fleet.AsRefusal(err))
		case running.Found, running.Err() != nil:
			return running, running.Err()
		}
	} else if !fault.NotFound.Is(err) {
		return source{}, err
	}
	saved, err := f.store.load(ctx, key)
	switch {
	case err != nil:
		return source{}, refusal(key.Name, err)
	case saved == nil || saved.Blank:
		return source{}, fault.NotFound.Errorf(`option "from": the tenant %.64q has no running or parked session named %q; GET /sessions and GET /parked list those that there are`, key.Tenant, key.Name)
	}
	return source{Found: true, Options: saved.Options, Tabs: len(saved.Tabs), State: saved}, nil
}

// answerFork runs on the node that has the source. If that is ending, the answer waits until the store has what is left of it.
func (f *feature) answerFork(ctx context.Context, asked url.Values) (answer source, _ error) {
	h := f.Sessions.Find(session.Key{Tenant: asked.Get("tenant"), Name: asked.Get("name")})
	if h == nil {
		return source{}, nil
	}
	if h.Profile != "" {
		return source{Receipt: f.Fleet.ReceiptOf(fault.BadOption.Errorf(`option "from": the session %q runs on a profile, so it cannot be forked; use profile=%s`, h.Name, h.Profile))}, nil
	}
	tabs := slices.DeleteFunc(h.Lease.Session().Whereabouts().Tabs, func(t target.Info) bool { return !canReopen(t.URL) })
	answer = source{Found: true, Options: optionsOf(h), Tabs: min(len(tabs), maxTabs)}
	if age, err := time.ParseDuration(asked.Get("age")); err == nil {
		if answer.State, err = f.snapshot(h, time.Now().Add(-age)); err != nil {
			answer.Receipt = f.Fleet.ReceiptOf(fault.ParkingUnavailable.Errorf("the session %q could not be read (%s); retry", h.Name, cause(err)))
		}
	}
	if h.Context().Err() == nil {
		return answer, nil
	}
	select {
	case <-h.Disposed():
		return source{}, nil
	case <-ctx.Done():
		return source{}, ctx.Err()
	}
}

// latest is the last reading of a running session.
type latest struct {
	mu    sync.Mutex // held during a reading
	began time.Time
	state *state
}

// snapshot returns a reading that began at since or later. So forks that come together share one, and none
// misses what the session did before that fork was asked for.
func (f *feature) snapshot(h *session.Hosted, since time.Time) (*state, error) {
	s := f.stays.Of(h)
	l := &s.latest
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.state != nil && !l.began.Before(since) {
		return l.state, nil
	}
	ctx, cancel := context.WithTimeout(h.Context(), snapshotTimeout)
	defer cancel()
	began := time.Now()
	now, err := capture(ctx, h, s.inherited)
	if err == nil {
		err = h.Context().Err() // it was cut short
	}
	if err != nil {
		return nil, err
	}
	h.Log.Debug("session read", "took", time.Since(began).Round(time.Millisecond).String())
	l.began, l.state = began, now
	time.AfterFunc(snapshotKept, func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.began.Equal(began) {
			l.state = nil
		}
	})
	return now, nil
}
