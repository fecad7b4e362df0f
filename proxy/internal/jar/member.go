package jar

import (
	"context"
	"errors"
	"log/slog"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/wait"
)

const (
	// browserPoll is how often a browser's cookies are read. Chrome has no event for a change.
	browserPoll = 500 * time.Millisecond
	// rest keeps a busy jar from taking up its members' browsers.
	rest        = 100 * time.Millisecond
	stepTimeout = 10 * time.Second
	retryPause  = time.Second
)

// Browser is a set of cookies in Chrome, as a [cdp.Session] has.
type Browser interface {
	Cookies(ctx context.Context) ([]cdp.Cookie, error)
	SetCookies(ctx context.Context, cookies []cdp.Cookie) error
	TakeCookieWrites() []cdp.CookieWrite
	CookieKeeper(ctx context.Context) (int, error)
}

// A Member keeps one browser in step with a jar. One goroutine at a time may use it.
type Member struct {
	jar     *jar
	changed <-chan struct{}
	release func()
	log     *slog.Logger
	failing bool
	full    bool

	base    *contents      // the jar when it was last merged with
	seen    cookies        // the browser when it was last read; nil before that
	keeper  int            // the process that held seen
	writes  []write        // commands whose effect has not been seen
	pending map[key]change // the browser's changes that the jar lacks
	owed    map[key]debt   // the jar's changes that the browser lacks
}

// Member returns a new member of a jar, which the caller must Close. Its first Sync loads the jar.
func (js *Jars) Member(id ID, log *slog.Logger) *Member {
	m := &Member{log: log, base: &contents{}, pending: map[key]change{}, owed: map[key]debt{}}
	m.jar, m.changed, m.release = js.use(id)
	js.listen()
	return m
}

// Sync carries the browser's changes to the jar, and the jar's to the browser. After an error, the next call makes up for it.
func (m *Member) Sync(ctx context.Context, browser Browser) error {
	joining := m.seen == nil
	if err := m.look(ctx, browser); err != nil {
		return err
	}
	if err := m.merge(ctx, joining); err != nil {
		return err
	}
	return m.deliver(ctx, browser)
}

// Run calls step whenever a sync is due, until ctx ends. Unlike other methods, it may run beside them.
func (m *Member) Run(ctx context.Context, step func()) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-m.changed:
		case <-time.After(browserPoll - rest):
		}
		step()
		_ = wait.Sleep(ctx, rest)
	}
}

// Step is Sync with a time limit, for a caller that will try again. It logs and counts a failure.
func (m *Member) Step(ctx context.Context, browser Browser) {
	attempt, cancel := context.WithTimeout(ctx, stepTimeout)
	defer cancel()
	if err := m.Sync(attempt, browser); ctx.Err() == nil {
		m.report(err)
	}
}

// report logs once for each run of failures.
func (m *Member) report(err error) {
	switch {
	case errors.Is(err, cdp.ErrBrowserGone), errors.Is(err, cdp.ErrClosed):
		return // the session is ending, and its ending is logged
	case err != nil:
		m.jar.jars.failures.Inc()
		if !m.failing {
			m.log.Warn("cannot sync cookies; trying again", "error", err)
		}
	case m.failing:
		m.log.Info("cookies are in sync again")
	}
	m.failing = err != nil
}

// Leave reads the browser for the last time and publishes its changes. It reports
// whether some are left for Flush. A browser that cannot be read changes nothing.
// ctx bounds only the publishing, since there is no later chance to read.
func (m *Member) Leave(ctx context.Context, browser Browser) (unsaved bool) {
	reading, cancel := context.WithTimeout(context.WithoutCancel(ctx), LastSyncTimeout)
	defer cancel()
	if err := m.look(reading, browser); err != nil {
		m.log.Debug("cannot read cookies for the last time", "error", err)
	}
	if len(m.pending) > 0 {
		m.report(m.merge(ctx, true))
	}
	return len(m.pending) > 0
}

// Flush keeps trying to publish what Leave could not, until ctx ends.
func (m *Member) Flush(ctx context.Context) {
	for len(m.pending) > 0 {
		if wait.Sleep(ctx, retryPause) != nil {
			m.log.Error("cookie changes are lost, since the jar's store stayed away", "cookies", len(m.pending))
			return
		}
		attempt, cancel := context.WithTimeout(ctx, stepTimeout)
		m.report(m.merge(attempt, true))
		cancel()
	}
}

// Close lets go of the jar. A second call is harmless.
func (m *Member) Close() { m.release() }
