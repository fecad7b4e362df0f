package pool

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/pool/internal/chrome"
	"github.com/browserpool/browserpool/pool/internal/egress"
)

const (
	maxAttempts    = 3 // browsers that one session is tried on
	sessionTimeout = 30 * time.Second
	disposeTimeout = 10 * time.Second

	folderPrefix = "session-"
)

// A Request asks for a private browser.
type Request struct {
	// Tenant, if set, keeps the session apart from other tenants' where there is room, and from
	// all others while that tenant's browsers keep dying. With Name, it identifies it in a [Crash].
	Tenant, Name string
	// MaxMemory, unless zero, is the number of bytes above which the session ends with [ErrMemoryLimit].
	MaxMemory int64
	// Charge, if set, is told in parts how much CPU the session has cost and how long it has lasted. It must not block.
	Charge func(cpu, lasted time.Duration)

	Mode  cdp.Mode // "" means cdp.Shared
	Pages int      // pages reserved for the session; at least one is counted
	// Profile is the lasting user-data-dir of a session whose Mode is cdp.Profile: an absolute path with no link in it.
	Profile string
	// Args are further flags for a dedicated browser. Some flags run programs or
	// read files on the host, so a client's must be checked against a list first.
	Args []string
	// Extensions name some of Config.Extensions, for a dedicated browser. They too put a forward proxy in its path.
	//
	// Deprecated: only browserpool's own packages have a use for it.
	Extensions []string
	// Deprecated: only browserpool's own packages have a use for it.
	ExtensionSockets ExtensionSockets
	// Egress limits what the session's pages may reach, and Proxy, from ParseProxy,
	// is an upstream proxy for them. Either puts a forward proxy in their path.
	Egress Egress
	Proxy  *url.URL
	Local  Local // ports of localhost that lead somewhere else
	// ProxyServer, as Chrome's flag of that name, takes Proxy's place. A proxy on loopback in it is reached by Local.Dial.
	//
	// Deprecated: only browserpool's own packages have a use for it.
	ProxyServer string
	// ProxyLogin lets an upstream proxy that is given no password challenge Chrome for one. Otherwise its pages get a 502.
	//
	// Deprecated: only browserpool's own packages have a use for it.
	ProxyLogin bool
	Session    cdp.SessionConfig // the pool sets Dir, Route and Unroute
	// Prepare, if set, is the last step of the session's start. If the browser
	// fails under it, it is called again with a session in another.
	Prepare func(context.Context, *cdp.Session) error
}

// A Lease is one session's place in a browser.
type Lease struct {
	pool         *Pool
	group        *group
	tenant, name string
	maxMemory    int64
	charge       func(cpu, lasted time.Duration)
	pages        int
	args         []string
	extensions   *extensionSet // nil if it has none
	dir          string
	profile      string
	ctx          context.Context // the caller's, for as long as it waits
	placed       chan error      // receives once, when the lease stops waiting
	release      sync.Once

	// Set under the pool's mu, and fixed once Acquire returns.
	browser *browser
	session *cdp.Session

	account account // under the pool's mu

	forward        *egress.Server // nil if the session needs none; fixed before the session starts
	confined       bool           // its traffic must all pass that
	contextProxies contextProxies
	leaveGate      func() // on a profile, where forward is the browser's
}

// Acquire starts a session in a browser with room, launching one if need be. If
// the limits allow neither, it waits in turn until ctx ends. A session whose
// browser dies first, or doesn't answer, is tried on another. After an error nothing
// is left, though a launch that has begun carries on for the next caller.
func (p *Pool) Acquire(ctx context.Context, request Request) (*Lease, error) {
	for failures, again := 0, false; ; again = true {
		g, err := p.groupFor(request)
		if err != nil {
			return nil, err
		}
		l := &Lease{
			pool: p, group: g, tenant: request.Tenant, name: request.Name, maxMemory: request.MaxMemory, charge: request.Charge,
			pages: max(request.Pages, 1), args: slices.Clone(request.Args), ctx: ctx, placed: make(chan error, 1),
		}
		if l.extensions, err = p.extensionsFor(request); err != nil {
			return nil, err
		}
		if g.mode == cdp.Profile {
			l.profile, l.confined = request.Profile, true
		} else if err := l.openForwardProxy(request); err != nil {
			return nil, err
		}
		if err := l.place(again); err != nil {
			l.closeForwardProxy()
			return nil, err
		}
		retry, err := l.start(request)
		if err == nil {
			return l, nil
		}
		l.Release()
		if p.ctx.Err() != nil {
			return nil, errStopped
		}
		// A wedged browser gets no more sessions, so moving on from one can't loop.
		if !errors.Is(err, errWedged) {
			failures++
		}
		if !retry || failures == maxAttempts {
			return nil, err
		}
	}
}

func (p *Pool) groupFor(request Request) (*group, error) {
	if p.cfg.Capacity == 0 {
		return nil, ErrNoBrowsers
	}
	if len(p.upstreams) > 0 {
		if err := checkForUpstream(request); err != nil {
			return nil, err
		}
	}
	switch request.Mode {
	case "", cdp.Shared, cdp.Exclusive:
		if len(request.Args) > 0 {
			return nil, errors.New("a pooled browser takes no launch flags from a session; use mode=dedicated")
		}
		if request.Mode == cdp.Exclusive || p.isolates(request.Tenant) {
			return &p.exclusive, nil
		}
		return &p.shared, nil
	case cdp.Dedicated:
		return &p.dedicated, chrome.CheckArgs(request.Args)
	case cdp.Profile:
		if len(request.Args) > 0 || request.ProxyServer != "" || !filepath.IsAbs(request.Profile) {
			return nil, errors.New("a session on a profile needs the profile's absolute path, and takes no launch flags or ProxyServer")
		}
		return &p.profiles, nil
	default:
		return nil, fmt.Errorf("there is no mode %q; use shared, exclusive or dedicated", request.Mode)
	}
}

// place waits until the lease has a browser. A second try goes to the front.
func (l *Lease) place(again bool) error {
	p, g := l.pool, l.group
	p.update(func() {
		p.leased++
		l.dir = filepath.Join(p.source.dir(), folderPrefix+strconv.Itoa(p.leased))
		if again {
			g.waiting = slices.Insert(g.waiting, 0, l)
		} else {
			g.waiting = append(g.waiting, l)
		}
	})
	select {
	case err := <-l.placed:
		return err
	case <-l.ctx.Done():
	case <-p.ctx.Done():
	}
	p.update(func() {
		if i := slices.Index(g.waiting, l); i >= 0 {
			g.waiting = slices.Delete(g.waiting, i, i+1)
			l.placed <- l.unplacedLocked()
		}
	})
	return <-l.placed // nil if a browser came with the cancellation: start will notice
}

// unplacedLocked explains a wait that ended without a browser.
func (l *Lease) unplacedLocked() error {
	switch g := l.group; {
	case l.pool.ctx.Err() != nil:
		return errStopped
	case g.backoff.err != nil:
		return fmt.Errorf("%w (%w)", g.backoff.err, l.ctx.Err())
	case g.mode == cdp.Profile:
		return fmt.Errorf("the profile's browser did not come free (%w); retry later", l.ctx.Err())
	case g.mode == cdp.Dedicated:
		return fmt.Errorf("no dedicated browser came free (%w); retry later or raise --max-dedicated", l.ctx.Err())
	default:
		return fmt.Errorf("no browser had room (%w); retry later, or raise --max-browsers or --pages-per-browser", l.ctx.Err())
	}
}

// start makes the session. If it fails, retry tells whether another browser might do better.
func (l *Lease) start(request Request) (retry bool, err error) {
	p, b := l.pool, l.browser
	var session *cdp.Session
	defer p.update(func() {
		l.session = session
		if err != nil {
			b.served--
		}
		p.stock.starting--
		p.stock.lastStart = time.Now()
	})

	select {
	case <-b.launched:
	case <-l.ctx.Done():
	}
	if err := l.ctx.Err(); err != nil {
		return false, fmt.Errorf("wait for browser %s to start: %w", b.id, err)
	}
	if b.launchErr != nil {
		return len(l.args) == 0 && !errors.Is(b.launchErr, ErrProfileBusy), b.launchErr
	}
	began := time.Now()
	// A start in a shared browser takes little longer than a ping and is cheap to undo, so there the two go together.
	if l.group != &p.shared {
		if err := p.confirm(l.ctx, b); err != nil {
			return l.ctx.Err() == nil, fmt.Errorf("start a session in browser %s: %w", b.id, err)
		}
	}
	if b.profile != nil {
		if err := l.enterGate(request); err != nil {
			return false, err
		}
		p.saveCookies(l.ctx, b) // puts back any that Chrome lost while it was idle
	}
	b.link.expectPages()
	p.update(func() { b.used, l.account.startedAt, l.account.chargedTo = true, time.Now(), time.Now() })

	ctx, cancel := context.WithTimeout(l.ctx, sessionTimeout)
	defer cancel()
	l.contextProxies.request, request.Session.Extensions = request, b.copies
	request.Session.Dir, request.Session.Route, request.Session.Unroute = l.dir, l.route, l.contextProxies.close
	err = p.whileAnswering(ctx, b, func(ctx context.Context) (err error) {
		if session, err = b.mux.NewSession(ctx, request.Session); err != nil {
			return err
		}
		if request.Prepare != nil {
			err = request.Prepare(ctx, session)
		}
		return cmp.Or(err, session.Err())
	})
	silent := errors.Is(err, errWedged)
	switch {
	case err == nil:
		return false, nil
	case l.ctx.Err() != nil:
		err, silent = l.ctx.Err(), silent || !p.answeredSince(b, began.Add(-recentAnswer))
	case !silent:
		retry = !b.probe() // a browser that still answers has refused this request, and so would the next
	default:
		retry = true
	}
	if silent && session != nil {
		cancel()
		_ = session.Close(ctx) // Chrome disposes of it if it wakes; to wait for that would hold the client, and could have a slow Chrome killed
		session = nil
	}
	return retry, fmt.Errorf("start a session in browser %s: %w", b.id, err)
}

// Session is the private browser. Release closes it.
func (l *Lease) Session() *cdp.Session { return l.session }

// Browser is the id of the browser that hosts the session, as Status gives it.
func (l *Lease) Browser() string { return l.browser.id }

// Mode is the one that the session runs in: a shared one is exclusive while its tenant is isolated.
func (l *Lease) Mode() cdp.Mode { return l.group.mode }

// Dir is the session's own folder. It need not exist yet, and goes with Release.
func (l *Lease) Dir() string { return l.dir }

// Release closes the session and removes its folder. It waits, for a bounded
// time, until the session's contexts or its dedicated browser are gone. A second
// call is harmless.
func (l *Lease) Release() {
	l.release.Do(func() {
		b := l.browser
		if l.group.mode == cdp.Dedicated {
			l.pool.measure() // the last chance to learn what its browser has cost
		}
		l.dispose()
		l.closeForwardProxy()
		var spent bool
		l.pool.update(func() {
			b.departLocked(l)
			b.idleSince, l.group.lastUsed = time.Now(), time.Now()
			spent = l.group.mode == cdp.Dedicated && b.used
		})
		if spent {
			<-b.gone // until then it could still write to the folder
		}
		if err := os.RemoveAll(l.dir); err != nil {
			b.log.Warn("cannot remove a session's folder", "error", err)
		}
	})
}

func (l *Lease) dispose() {
	if l.session == nil {
		return
	}
	b := l.browser
	ctx, cancel := context.WithTimeout(context.Background(), disposeTimeout)
	defer cancel()
	if err := l.session.Close(ctx); err != nil && b.probe() {
		b.log.Warn("cannot dispose of a session", "error", err)
		if b.profile != nil {
			l.leaveGate = nil // its pages may still run, so its policy stays for as long as the browser
			l.pool.update(func() { l.pool.retireLocked(b, bySessions) })
		}
	}
	if b.profile != nil {
		l.pool.saveCookies(b.ctx, b)
	}
}

func (l *Lease) closeForwardProxy() {
	l.contextProxies.closeAll()
	switch {
	case l.leaveGate != nil:
		l.leaveGate()
	case l.forward != nil && l.profile == "":
		l.forward.Close()
	}
}

func (l *Lease) openPagesLocked() int {
	if l.session == nil {
		return 0
	}
	return l.session.Pages()
}

// sweepFolders removes those of sessions that have been released. Chrome makes one again
// for a download that was only beginning when its context was disposed of.
func (p *Pool) sweepFolders() {
	entries, _ := os.ReadDir(p.source.dir()) // what is missed now is found next time
	held := map[string]bool{}
	p.mu.Lock()
	for _, b := range p.startedLocked() {
		for l := range b.leases {
			held[filepath.Base(l.dir)] = true
		}
	}
	p.mu.Unlock()
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), folderPrefix) && !held[entry.Name()] {
			_ = os.RemoveAll(filepath.Join(p.source.dir(), entry.Name()))
		}
	}
}
