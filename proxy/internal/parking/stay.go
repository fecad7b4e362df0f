package parking

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/jar"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

const (
	// captureTimeout bounds reading a session that ends, and saveTimeout the tries at storing or discarding it.
	captureTimeout = 20 * time.Second
	saveTimeout    = 10 * time.Second
	savePause      = 500 * time.Millisecond

	// A session that is kept is saved this long after its client has left, and no more often than checkpointEvery.
	checkpointAfter = 2 * time.Second
	checkpointEvery = 30 * time.Second
	// renewEvery is how often a running session's stored state is kept from expiring.
	renewEvery = 5 * time.Minute
)

const lostUnsaved = "the last session of this name ended before it could be saved, as when its node or its Chrome dies"

// A stay is parking's share in one hosted session.
type stay struct {
	// Fixed once the session has started.
	report    report
	inherited []heirloom

	begin   sync.Once
	kept    chan struct{} // made by begin
	tending sync.WaitGroup

	latest latest
}

// An heirloom is localStorage that a session began with. Only a session that will be parked keeps its items.
type heirloom struct {
	area
	unplaced bool // its browser did not take it
}

// A report answers Browserpool.getRestored.
type report struct {
	Restored bool      `json:"restored"`
	From     string    `json:"from,omitempty"`
	SavedAt  time.Time `json:"savedAt,omitzero"`
	Gaps     []string  `json:"gaps"`
}

func (f *feature) enter(ctx context.Context, h *session.Hosted, _ *pool.Request) (session.Part, error) {
	part := session.Part{Stop: func() { f.stop(h) }} // a later client may ask for it to be parked
	if h.Park == 0 && h.From == "" {
		return part, nil
	}
	saved, from, err := f.stateFor(ctx, h)
	if err != nil {
		return session.Part{}, err
	}
	part.Start = func(ctx context.Context) error { return f.start(ctx, h, saved, from) }
	return part, nil
}

// stateFor returns what a session starts from, if anything, and whose that is.
func (f *feature) stateFor(ctx context.Context, h *session.Hosted) (saved *state, from string, err error) {
	if h.From != "" {
		found, err := f.findSource(ctx, session.Key{Tenant: h.Tenant, Name: h.From}, h.Arrived)
		return found.State, h.From, err
	}
	saved, err = f.store.load(ctx, h.Key())
	return saved, h.Name, f.startRefusal(h.Name, err)
}

func (f *feature) start(ctx context.Context, h *session.Hosted, saved *state, from string) error {
	first := state{Version: formatVersion, SavedAt: time.Now().UTC(), Gaps: []string{lostUnsaved}, Blank: true}
	if saved != nil {
		if err := f.restore(ctx, h, saved, from); err != nil {
			return err
		}
		first = *saved
	}
	if h.Park == 0 {
		return nil
	}
	if saved != nil && h.From == "" && f.store.lacks(ctx, h.Key()) {
		return fault.NotNow.Errorf("what was parked as %q was discarded as it was restored", h.Name)
	}
	first.Options = optionsOf(h)
	err := f.store.save(ctx, h.Key(), &first, true)
	if err != nil && (saved == nil || h.From != "") { // one that has its state can do without
		return f.startRefusal(h.Name, err)
	}
	f.beginTending(h, &first)
	return nil
}

func (f *feature) restore(ctx context.Context, h *session.Hosted, saved *state, from string) error {
	began := time.Now()
	missing, unplaced, err := restore(ctx, h, saved)
	if err != nil {
		return session.NoBrowser(err)
	}
	s := f.stays.Of(h)
	s.report = report{!saved.Blank, from, saved.SavedAt, slices.Concat(saved.Gaps, missing)}
	for _, a := range saved.Local {
		if h.Park == 0 {
			a.Items = nil
		}
		s.inherited = append(s.inherited, heirloom{a, slices.Contains(unplaced, a.Visit)})
	}
	event := eventRestored
	if h.From != "" {
		event = eventForked
	}
	f.note(h, event, s.report.Gaps, "from", from, "tabs", len(saved.Tabs), "took", time.Since(began).Round(time.Millisecond).String())
	return nil
}

func (f *feature) note(h *session.Hosted, event string, gaps []string, attrs ...any) {
	f.events.WithLabelValues(event).Inc()
	if len(gaps) == 0 {
		h.Log.Info("session "+event, attrs...)
		return
	}
	f.events.WithLabelValues(eventIncomplete).Inc()
	h.Log.Warn("session "+event, append(attrs, "gaps", gaps)...)
}

// observe is called under the session's lock, and only until the session has an ending.
func (f *feature) observe(e session.Event) {
	switch {
	case e.Kind == session.Resumed && e.Session.Park > 0:
		f.beginTending(e.Hosted, nil)
	case e.Kind == session.Kept:
		select {
		case f.stays.Of(e.Hosted).kept <- struct{}{}:
		default:
		}
	}
}

func (f *feature) beginTending(h *session.Hosted, stored *state) {
	s := f.stays.Of(h)
	s.begin.Do(func() {
		s.kept = make(chan struct{}, 1)
		s.tending.Go(h.Guard().Func(func() { f.tend(h, s.kept, stored) }))
	})
}

// tend keeps the stored state of a running session worth having, in case the session cannot be read at its end.
func (f *feature) tend(h *session.Hosted, kept <-chan struct{}, stored *state) {
	ctx := h.Context()
	var checkpoint <-chan time.Time
	var last time.Time
	for {
		var err error
		select {
		case <-ctx.Done():
			return
		case <-kept:
			if checkpoint == nil {
				checkpoint = time.After(max(checkpointAfter, checkpointEvery-time.Since(last)))
			}
			continue
		case <-checkpoint:
			checkpoint, last = nil, time.Now()
			var now *state
			if now, err = f.snapshot(h, last); err == nil {
				stored = now
			}
		case <-time.After(renewEvery):
		}
		if err == nil && stored != nil && ctx.Err() == nil {
			err = f.store.save(context.WithoutCancel(ctx), h.Key(), stored, true) // a write that was given up could land after the last
		}
		switch {
		case err == nil:
			h.Log.Debug("session saved")
		case ctx.Err() == nil:
			h.Log.Warn("cannot save a running session", "error", err)
		}
	}
}

// stop parks or discards a session that has ended. Until it returns, the session has its name.
func (f *feature) stop(h *session.Hosted) {
	if h.State().Park == 0 {
		return
	}
	s := f.stays.Of(h)
	s.tending.Wait()
	why := session.EndingOf(context.Cause(h.Context()))
	var err error
	switch {
	case why.Is(fault.EndLeaseLost): // the name may be another's by now
		err = why
	case why.Is(fault.EndBrowserClosed), why.Is(fault.EndDeleted), why.Is(fault.EndTenantRemoved), errors.Is(h.Lease.Session().Err(), cdp.ErrBrowserClosed):
		if err := persist(func(ctx context.Context) error { _, err := f.store.discard(ctx, h.Key()); return err }); err != nil {
			f.events.WithLabelValues(eventFailed).Inc()
			h.Log.Error("cannot discard what was saved of a session; it stays until it expires", "error", err)
		}
	default:
		if h.State().Holder != nil && fault.Author(why) == fault.ByNode { // its client did not choose to leave
			h.Lease.Session().LeadWithCurrentPage()
		}
		err = f.park(h, s)
	}
	if err != nil {
		f.events.WithLabelValues(eventFailed).Inc()
		h.Log.Error("cannot park a session; what was last saved of it stays", "reason", why.Reason, "error", err)
	}
}

func (f *feature) park(h *session.Hosted, s *stay) error {
	ctx, cancel := context.WithTimeout(context.Background(), captureTimeout)
	defer cancel()
	saved, err := capture(ctx, h, s.inherited)
	if err != nil {
		return err
	}
	save := func(ctx context.Context) error { return f.store.save(ctx, h.Key(), saved, false) }
	if err = persist(save); errors.Is(err, jar.ErrFull) {
		saved = saved.trim(0) // its cookies and tabs may still fit
		err = persist(save)
	}
	if err == nil {
		f.note(h, eventParked, saved.Gaps, "tabs", len(saved.Tabs), "cookies", len(saved.Cookies), "for", saved.Options.Park.String())
	}
	return err
}

// persist tries a write again while the store is away.
func persist(write func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(context.Background(), saveTimeout)
	defer cancel()
	for {
		if err := write(ctx); err == nil || errors.Is(err, jar.ErrFull) || wait.Sleep(ctx, savePause) != nil {
			return err
		}
	}
}
