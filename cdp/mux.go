package cdp

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync"

	proto "github.com/chromedp/cdproto/target"
	"github.com/go-json-experiment/json/jsontext"
	"golang.org/x/sync/errgroup"

	"github.com/browserpool/browserpool/internal/contain"
)

// Mode says how much of a Chrome is a session's own.
type Mode string

const (
	// Shared sessions have private contexts in a Chrome that serves many.
	Shared Mode = "shared"
	// Exclusive sessions are like shared ones, but their Chrome serves one at a time. Its Mux is a Shared one.
	Exclusive Mode = "exclusive"
	// Dedicated is the one session that its Chrome ever serves.
	Dedicated Mode = "dedicated"
	// Profile sessions have the cookies and storage of their Chrome in common, and each has its own pages.
	Profile Mode = "profile"
)

// Version is what a Chrome says of itself.
type Version struct {
	ProtocolVersion string `json:"protocolVersion"`
	Product         string `json:"product"`
	Revision        string `json:"revision"`
	UserAgent       string `json:"userAgent"`
	JSVersion       string `json:"jsVersion"`
}

// Mux multiplexes sessions onto one Chrome.
type Mux struct {
	transport Transport
	mode      Mode
	log       *slog.Logger
	writable  chan struct{}   // the outbox has messages
	waits     sync.WaitGroup  // goroutines that wait for page tokens or a disk
	trusted   context.Context // ends, with the panic as its cause, once the tables may be broken
	giveUp    context.CancelCauseFunc
	stopped   chan struct{} // closed when Run has ended every session

	mu             sync.Mutex
	acting         *Session // whose work holds the lock, if any one's
	gone           bool
	outbox         [][]byte
	writing        bool // the writer has a batch
	lastID         int64
	lastTurn       int64
	calls          map[int64]*call
	root           *targetSession
	targetSessions map[string]*targetSession // by Chrome's id
	tabWatcher     watcher
	restWatcher    watcher
	targets        map[proto.ID]*target // those in a context of ours
	contexts       map[string]*browserContext
	realDefault    string   // the id of Chrome's own default context
	userAgent      string   // Chrome's own
	commons        *commons // nil unless the mode is Profile
	usualWindow    usualWindow
	stock          []*browserContext
	sessions       map[*Session]struct{}
	downloads      downloadWatch
}

// NewMux returns a multiplexer over t, which it owns from now on. Call Run, and
// then Start.
func NewMux(t Transport, mode Mode, log *slog.Logger) *Mux {
	root := &targetSession{target: &target{kind: kindBrowser}}
	trusted, giveUp := context.WithCancelCause(context.Background())
	return &Mux{
		trusted:        trusted,
		giveUp:         giveUp,
		stopped:        make(chan struct{}),
		downloads:      downloadWatch{byGUID: map[string]*download{}},
		transport:      t,
		mode:           mode,
		log:            log,
		writable:       make(chan struct{}, 1),
		calls:          map[int64]*call{},
		root:           root,
		targetSessions: map[string]*targetSession{"": root},
		targets:        map[proto.ID]*target{},
		contexts:       map[string]*browserContext{},
		sessions:       map[*Session]struct{}{},
	}
}

// Run carries messages until ctx ends or the transport fails, and returns why.
// By then the transport is closed and every session has ended with ErrBrowserGone.
func (m *Mux) Run(ctx context.Context) error {
	loops, ctx := errgroup.WithContext(ctx)
	loops.Go(func() error { return contain.Run(m.log, m.readLoop) })
	loops.Go(func() error { return contain.Run(m.log, func() error { return m.writeLoop(ctx) }) })
	<-ctx.Done()
	_ = m.transport.Close() // its failure changes nothing: the browser is given up
	_ = loops.Wait()        // the first error is the context's cause

	m.endAll()
	close(m.stopped)
	m.waits.Wait()
	return context.Cause(ctx)
}

// endAll goes step by step, so that every client learns of the end even from broken tables.
func (m *Mux) endAll() {
	var sessions []*Session
	m.locked(func() {
		m.gone, m.stock, sessions = true, nil, slices.Collect(maps.Keys(m.sessions))
		for _, s := range sessions {
			s.hangUp(ErrBrowserGone)
		}
	})
	for _, s := range sessions {
		m.locked(func() { s.end(ErrBrowserGone) })
	}
	m.locked(func() {
		m.forget(m.root)
		if m.commons != nil {
			for c := range m.commons.leaving {
				m.checkLeft(c)
			}
		}
		m.outbox, m.stock = nil, nil
	})
}

func (m *Mux) readLoop() error {
	for {
		message, err := m.transport.Read()
		if oversize, ok := errors.AsType[*oversizeError](err); ok {
			m.locked(func() { m.dropOversize(oversize.ends) })
			continue
		}
		if err != nil {
			return fmt.Errorf("read from the browser: %w", err)
		}
		e, err := openEnvelope(message)
		if err != nil {
			m.log.Warn("unreadable message from the browser", "bytes", len(message))
			continue
		}
		if m.locked(func() { err = m.route(e) }); err != nil {
			m.log.Warn("unreadable event from the browser", "method", string(e.method)) // err may quote a page
		}
	}
}

func (m *Mux) writeLoop(ctx context.Context) error {
	var batch [][]byte
	for {
		select {
		case <-ctx.Done():
			return nil
		case <-m.trusted.Done():
			return context.Cause(m.trusted)
		case <-m.writable:
		}
		m.locked(func() { batch, m.outbox, m.writing = m.outbox, batch[:0], true })
		if err := m.transport.Write(batch); err != nil {
			return fmt.Errorf("write to the browser: %w", err)
		}
		clear(batch)
		m.locked(func() { m.writing = false })
	}
}

// route takes one message from Chrome to where it belongs. It fails if an event can't be read.
func (m *Mux) route(e envelope) error {
	if e.method == nil {
		if c := m.takeCall(e.id); c != nil {
			m.acting = c.owner
			c.noteSettings(e)
			c.complete(e)
		}
		return nil
	}
	on := m.targetSessions[string(e.session)]
	if on == nil {
		return nil
	}
	if m.acting = on.target.owner(); on.conn != nil {
		m.acting = on.conn.session
	}
	m.heard(on, e)
	switch string(e.method) {
	case proto.AttachedToTarget.Method:
		p, err := eventParams[attachedEvent](e)
		if err != nil || p.TargetInfo.TargetID == "" || !isName(p.SessionID) || m.targetSessions[p.SessionID] != nil {
			return errors.New("not a new attachment")
		}
		m.actFor(m.targets[p.TargetInfo.TargetID])
		m.attached(on, p)
	case proto.DetachedFromTarget.Method:
		return handle(e, func(p detachedEvent) { m.actFor(m.targets[p.TargetID]); m.detached(p) })
	case proto.TargetCreated.Method, proto.TargetInfoChanged.Method:
		p, err := eventParams[infoEvent](e)
		if err != nil || p.TargetInfo.TargetID == "" {
			return errors.New("not a target")
		}
		if c := m.contexts[string(p.TargetInfo.BrowserContextID)]; c != nil {
			m.acting = c.owner
		}
		m.discovered(p.TargetInfo, string(e.method) == proto.TargetCreated.Method)
	case proto.TargetDestroyed.Method:
		return handle(e, func(p proto.EventTargetDestroyed) { m.actFor(m.targets[p.TargetID]); m.destroyed(p) })
	case proto.TargetCrashed.Method:
		return handle(e, func(p proto.EventTargetCrashed) { m.actFor(m.targets[p.TargetID]); m.crashed(p) })
	default:
		if on == m.root {
			return m.heardOnRoot(e)
		}
		if on.carries != nil {
			on.carries.hear(e)
			return nil
		}
		e = on.hookEvent(e)
		if interceptor := on.interceptorOf(e); interceptor != nil {
			return handle(e, func(p jsontext.Value) {
				interceptor.emit(string(e.method), withTarget(on.target, p, "requestId", "redirectedRequestId"))
			})
		}
		on.overhear(e)
		if on.conn != nil && on.mayHear(e) {
			on.conn.push(e.readdress(0, on.alias))
		}
	}
	return nil
}

func handle[P any](e envelope, handler func(P)) error {
	params, err := eventParams[P](e)
	if err == nil {
		handler(params)
	}
	return err
}

// dropOversize deals with a message too large to pass on. A reply becomes an
// error; an event can't, and is never skipped, so its connection ends.
func (m *Mux) dropOversize(ends []byte) {
	e, ok := scanEnvelope(ends)
	if !ok {
		return
	}
	if e.method == nil {
		if c := m.takeCall(e.id); c != nil {
			c.fail(ErrMessageTooLarge)
		}
	} else if on := m.targetSessions[string(e.session)]; on != nil && on.conn != nil {
		on.conn.end(ErrMessageTooLarge)
	} else if on != nil && on.carries != nil {
		on.carries.conn.end(ErrMessageTooLarge)
	} else if on != nil && on.interceptorOf(e) != nil {
		on.interceptorOf(e).conn.end(ErrMessageTooLarge)
	}
}

// Start makes first contact with a Chrome that has no pages. Call it once, while
// Run runs, before any other method.
func (m *Mux) Start(ctx context.Context) (Version, error) {
	version, err := roundTrip[Version](ctx, m, "Browser.getVersion", nil)
	if err != nil {
		return version, err
	}
	contexts, err := roundTrip[proto.GetBrowserContextsResult](ctx, m, proto.CommandGetBrowserContexts, nil)
	if err != nil {
		return version, err
	}
	m.locked(func() {
		m.realDefault, m.userAgent = string(contexts.DefaultBrowserContextID), version.UserAgent
		m.usualWindow = usualWindowOf(version, m.mode)
	})
	discover := proto.SetDiscoverTargetsParams{Discover: true, Filter: proto.Filter{{Type: typeBrowser, Exclude: true}, {}}}
	if _, err := roundTrip[struct{}](ctx, m, proto.CommandSetDiscoverTargets, discover); err != nil {
		return version, err
	}
	if m.mode == Profile {
		if err := m.openCommons(ctx); err != nil {
			return version, fmt.Errorf("open a first page: %w", err)
		}
	}
	return version, m.prepareWatchers(ctx)
}

// methodPing is a command that costs Chrome next to nothing.
const methodPing = "Browser.getVersion"

// Ping makes one round trip to the browser process. When it returns, Chrome has
// read everything that was sent before.
func (m *Mux) Ping(ctx context.Context) error {
	_, err := roundTrip[struct{}](ctx, m, methodPing, nil)
	return err
}

// CloseBrowser asks Chrome to save what it holds and exit. It doesn't wait for the exit.
func (m *Mux) CloseBrowser(ctx context.Context) error {
	_, err := roundTrip[struct{}](ctx, m, "Browser.close", nil)
	if errors.Is(err, ErrBrowserGone) {
		return nil
	}
	return err
}
