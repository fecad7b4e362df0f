package pool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/disk"
	"github.com/browserpool/browserpool/pool/internal/chrome"
)

const (
	launchTimeout = 30 * time.Second
	// A browser that dies this young, before any session, counts as a failed
	// launch. Otherwise replacing it would be a tight loop.
	infancy = 10 * time.Second
)

// Why the pool ends a browser. Anything else that ends one is a crash.
var (
	errIdle    = errors.New("idle")
	errSpent   = errors.New("its session ended")
	errRetired = errors.New("retired")
	errUnused  = errors.New("not needed")
)

// isOrderly reports whether a browser that ends for this reason was in good health.
func isOrderly(reason error) bool {
	return slices.ContainsFunc([]error{errIdle, errSpent, errUnused, errRetired, errStopped, ErrProfileReserved, disk.ErrFull},
		func(orderly error) bool { return errors.Is(reason, orderly) })
}

type state string

const (
	starting state = "starting"
	serving  state = "serving"
	closing  state = "closing"
)

// A browser is one Chrome and its multiplexer, from the decision to launch it until it is gone.
type browser struct {
	id         string
	group      *group
	args       []string
	extensions *extensionSet   // nil if it has none
	upstream   *upstreamChrome // nil for a browser that this node launches
	profile    *lasting        // nil for a browser whose files go with it
	pingNow    chan struct{}
	log        *slog.Logger
	ctx        context.Context // ends, with the reason, when the browser is to go
	cancel     context.CancelCauseFunc
	gone       chan struct{}

	// Its own goroutine's, until that closes launched.
	launched  chan struct{}
	launchErr error
	link      link
	mux       *cdp.Mux
	copies    []cdp.Extension // of its extensions

	// Its own goroutine's, until that closes silent.
	silent chan struct{} // its multiplexer has stopped
	crash  *Crash        // nil if it was closed in good order

	// Under the pool's mu.
	state     state
	leases    map[*Lease]struct{}
	departed  []*Lease // those that were released a moment ago
	tenant    string   // of the last session placed in it
	used      bool     // a session has been started in it
	startedAt time.Time
	idleSince time.Time
	served    int // sessions placed in it, less those that never started
	retired   bool
	replaced  bool // a launch has been made to take its place

	direct, proxied demand // a warm page serves either sessions with no forward proxy or those with one
	refill          refill

	wedged     bool // a ping is overdue
	answeredAt time.Time
	judged     chan struct{} // closed and renewed when a ping is answered or becomes overdue

	usage       chrome.Usage
	ledger      ledger
	windowStart time.Time // of the time over which idle CPU is averaged
	windowCPU   time.Duration
}

// launchLocked adds a browser that sessions can be placed in at once. The
// launch belongs to the pool, so it outlives the client that prompted it.
func (p *Pool) launchLocked(g *group) *browser {
	return p.addLocked(&browser{group: g})
}

func (p *Pool) addLocked(b *browser) *browser {
	g := b.group
	p.launched++
	b.id, b.state, b.leases = "b"+strconv.Itoa(p.launched), starting, map[*Lease]struct{}{}
	b.gone, b.launched, b.judged = make(chan struct{}), make(chan struct{}), make(chan struct{})
	b.pingNow, b.silent = make(chan struct{}, 1), make(chan struct{})
	b.log = p.log.With("browser", b.id)
	if b.upstream != nil {
		b.log = b.log.With("upstream", b.upstream.address.String())
	}
	b.ctx, b.cancel = context.WithCancelCause(p.ctx)
	g.browsers = append(g.browsers, b)
	p.metrics.launches.Inc()
	p.metrics.browsers.WithLabelValues(string(g.mode)).Inc()
	p.work.Go(func() { p.runBrowser(b) })
	return b
}

// runBrowser is a browser's whole life.
func (p *Pool) runBrowser(b *browser) {
	err := p.serve(b)
	if b.link != nil {
		if err := b.link.close(); err != nil {
			b.log.Warn("cannot clean up after a browser", "error", err)
		}
	}
	p.update(func() {
		p.noteEndLocked(b, err)
		b.group.browsers = slices.DeleteFunc(b.group.browsers, func(other *browser) bool { return other == b })
		p.metrics.browsers.WithLabelValues(string(b.group.mode)).Dec()
		p.metrics.memory.Sub(float64(b.usage.Memory))
	})
	close(b.gone)
}

// serve starts the browser, runs its multiplexer, and returns why that ended.
func (p *Pool) serve(b *browser) error {
	began := time.Now()
	launch, cancel := context.WithTimeout(b.ctx, launchTimeout)
	defer cancel()
	var err error
	if b.link, err = p.source.open(launch, b); err != nil {
		b.cancel(err)
		return context.Cause(b.ctx)
	}
	mode := b.group.mode
	if mode == cdp.Exclusive {
		mode = cdp.Shared
	}
	b.mux = cdp.NewMux(b.link.transport(), mode, b.log)

	var contact sync.WaitGroup
	contact.Go(func() {
		version, err := b.mux.Start(launch)
		if err == nil && b.profile != nil {
			err = b.profile.restore(launch, b)
		}
		switch {
		case err == nil:
			p.update(func() { p.noteStartLocked(b, version, time.Since(began)) })
			p.watch(b)
		case errors.Is(launch.Err(), context.DeadlineExceeded):
			b.cancel(lostError{fmt.Errorf("the browser gave no answer in %s", launchTimeout)})
		default:
			b.cancel(lostError{err})
		}
	})
	running := b.ctx
	if b.profile != nil {
		// The multiplexer is still needed after the decision to close.
		var stop context.CancelFunc
		running, stop = context.WithCancel(context.Background())
		contact.Go(func() { defer stop(); p.keepProfile(b) })
	}
	b.cancel(lostError{b.mux.Run(running)})
	p.update(func() { p.noteSilenceLocked(b) })
	contact.Wait()

	err = context.Cause(b.ctx)
	if errors.As(err, new(lostError)) {
		if detail := b.link.explain(); detail != nil {
			return fmt.Errorf("%w: %w", err, detail)
		}
	}
	return err
}

// A lostError is a failure that the link may be able to explain.
type lostError struct{ err error }

func (e lostError) Error() string { return fmt.Sprint(e.err) }

func (p *Pool) noteStartLocked(b *browser, version cdp.Version, took time.Duration) {
	if b.ctx.Err() != nil {
		return
	}
	b.state, b.startedAt, b.idleSince, b.answeredAt = serving, time.Now(), time.Now(), time.Now()
	if len(b.args) == 0 {
		b.backoff().succeeded()
		p.noteVersionLocked(version)
	}
	close(b.launched)
	b.log.Info("browser started", "pid", b.link.pid(), "mode", b.group.mode, "version", version.Product, "took", took)
}

func (p *Pool) noteEndLocked(b *browser, err error) {
	started := !b.startedAt.IsZero()
	failure := fmt.Errorf("cannot start Chrome: %w; check --chrome and --chrome-arg", err)
	if disk.IsFull(err) {
		failure = fmt.Errorf("cannot start Chrome: %w", disk.Explain(err))
	}
	if b.upstream != nil {
		failure = fmt.Errorf("cannot reach the Chrome at %s: %w; start it, or check --upstream", b.upstream.address, err)
	}
	failed := false
	switch {
	case isOrderly(err), errors.Is(err, ErrProfileBusy):
		b.log.Info("browser closed", "reason", err)
		failure = err
	default:
		failed = !started || !b.used && time.Since(b.startedAt) < infancy
		if started {
			p.metrics.crashes.Inc()
			b.log.Error("browser crashed", append([]any{"error", err}, b.crash.LogAttrs()...)...)
		} else {
			p.metrics.launchFailures.Inc()
			b.log.Error("browser did not start", "error", err)
		}
	}
	// One request's flags must not hold up everyone else's launches.
	if failed && len(b.args) == 0 {
		b.backoff().failed(failure)
		if b.group == &p.shared && b.upstream == nil {
			p.noteVersionLocked(cdp.Version{})
		}
	}
	if !started {
		b.launchErr = failure
		close(b.launched)
	}
}

// closeLocked ends the browser and any sessions in it, without waiting.
func (b *browser) closeLocked(reason error) {
	b.state = closing
	b.cancel(reason)
}

// backoff is the one that the browser's launch counts towards.
func (b *browser) backoff() *backoff {
	if b.upstream != nil {
		return &b.upstream.backoff
	}
	return &b.group.backoff
}

func (b *browser) endingLocked() bool { return b.state == closing || b.ctx.Err() != nil }

// worksLocked reports whether the browser can be expected to serve a session. A try at an upstream that was down can't.
func (b *browser) worksLocked() bool {
	return !b.endingLocked() && !b.wedged && (b.upstream == nil || b.upstream.backoff.err == nil)
}

// acceptsLocked reports whether the browser may be given new sessions, room aside.
func (b *browser) acceptsLocked() bool { return b.worksLocked() && !b.retired }
