package pool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/disk"
	"github.com/browserpool/browserpool/internal/profile"
	"github.com/browserpool/browserpool/internal/seal"
	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/pool/internal/chrome"
	"github.com/browserpool/browserpool/pool/internal/egress"
)

const (
	saveInterval = 2 * time.Second
	saveTimeout  = 5 * time.Second
	// exitTimeout is how long a Chrome has to write what it holds and exit, before it is killed.
	exitTimeout = 10 * time.Second
	// A folder that something else has is looked at this often, for this long.
	claimPoll, claimTimeout = 50 * time.Millisecond, 3 * time.Second
)

// Why a session can't have a profile now.
var (
	ErrProfileReserved = errors.New("the profile is reserved")
	ErrProfileBusy     = errors.New("the profile is in use outside this node")
	ErrProfileConflict = egress.ErrOtherUpstream
)

// profileArgs close the ways round the forward proxy: loopback, and an extension's own proxy setting.
var profileArgs = []string{"--proxy-bypass-list=<-loopback>", "--disable-extensions"}

// lasting is what a browser on a profile has beyond any other. It is also the pool's link to it.
//
// Chrome has one proxy for a whole profile, so it always has a forward proxy, whose gate takes each session's policy.
type lasting struct {
	dir  string
	keys seal.Keys
	gate egress.Gate

	// The browser's own goroutine's, until that closes launched.
	process
	lock    *profile.Lock
	forward *egress.Server
	cookies *profile.Keeper
	staging string // for downloads; Chrome makes it
	log     *slog.Logger

	sparing sync.Mutex // held while the spares change
	warned  bool
}

// chooseProfileLocked never has two browsers on a folder: it waits until the last has gone.
// A retired one goes on serving until it is empty, since no other can start beside it.
func (p *Pool) chooseProfileLocked(l *Lease) (*browser, error) {
	g := &p.profiles
	switch b := p.onProfileLocked(l.profile); {
	case len(p.reserved[l.profile]) > 0:
		return nil, ErrProfileReserved
	case p.diskFull != nil:
		return nil, p.diskFull
	case b != nil && b.worksLocked() && (!b.retired || len(b.leases) > 0):
		return b, nil
	case b != nil:
		return nil, nil
	case len(g.browsers) < g.limit:
		return p.addLocked(&browser{group: g, args: profileArgs, profile: &lasting{dir: l.profile, keys: p.keys}}), nil
	}
	idle := slices.DeleteFunc(slices.Clone(g.browsers), func(b *browser) bool { return len(b.leases) > 0 })
	if len(idle) > 0 && !slices.ContainsFunc(idle, (*browser).endingLocked) {
		slices.MinFunc(idle, func(a, b *browser) int { return a.idleSince.Compare(b.idleSince) }).closeLocked(errUnused)
	}
	return nil, nil
}

func (p *Pool) onProfileLocked(dir string) *browser {
	for _, b := range p.profiles.browsers {
		if b.profile.dir == dir {
			return b
		}
	}
	return nil
}

// tendProfilesLocked closes the browsers that should go, which only on a full disk have sessions, and gives reservations their turns.
func (p *Pool) tendProfilesLocked() {
	for _, b := range p.profiles.browsers {
		switch p.retireIfWornLocked(b); {
		case p.diskFull != nil:
			b.closeForSpaceLocked(p.diskFull)
		case len(b.leases) > 0 || b.state != serving || b.endingLocked():
		case b.wedged && p.isWantedLocked(b.profile.dir):
			b.closeLocked(errWedged)
		case len(p.reserved[b.profile.dir]) > 0:
			b.closeLocked(ErrProfileReserved)
		case b.retired:
			b.closeLocked(errRetired)
		case p.reachedLocked(b.idleSince.Add(p.cfg.IdleProfileTTL)):
			b.closeLocked(errIdle)
		}
	}
	for dir, queue := range p.reserved {
		if first := queue[0]; !first.hasTurn && p.onProfileLocked(dir) == nil {
			first.hasTurn = true
			close(first.turn)
		}
	}
}

// closeForSpaceLocked gives the sessions the reason first, or they would take it for a crash.
func (b *browser) closeForSpaceLocked(full error) {
	if b.endingLocked() {
		return
	}
	for l := range b.leases {
		if l.isRunningLocked() {
			l.session.Stop(full)
		}
	}
	b.closeLocked(full)
}

func (p *Pool) isWantedLocked(dir string) bool {
	return len(p.reserved[dir]) > 0 || slices.ContainsFunc(p.profiles.waiting, func(l *Lease) bool { return l.profile == dir })
}

// claim locks a profile that no process has open, and mends it. It tries until ctx ends.
func claim(ctx context.Context, dir string, log *slog.Logger) (*profile.Lock, error) {
	for tries := 0; ; tries++ {
		lock, err := profile.Folder(dir).Lock()
		if err != nil && !errors.Is(err, profile.ErrLocked) {
			return nil, fmt.Errorf("lock the profile: %w", err)
		}
		if err == nil {
			if err = chrome.CheckFree(dir); err == nil {
				if err = mend(dir, log); err != nil {
					lock.Unlock()
					return nil, err
				}
				return lock, nil
			}
			lock.Unlock()
		}
		if wait.Sleep(ctx, wait.Backoff(tries, claimPoll, time.Second)) != nil {
			return nil, fmt.Errorf("%w: %w", ErrProfileBusy, err)
		}
	}
}

func mend(dir string, log *slog.Logger) error {
	mended, err := profile.Folder(dir).Mend()
	if len(mended) > 0 {
		log.Warn("put back what Chrome had deleted from a profile", "profile", filepath.Base(dir), "stores", mended)
	}
	if err != nil {
		return fmt.Errorf("put back what Chrome has deleted from the profile: %w", err)
	}
	return nil
}

func claimSoon(ctx context.Context, dir string, log *slog.Logger) (*profile.Lock, error) {
	ctx, cancel := context.WithTimeout(ctx, claimTimeout)
	defer cancel()
	return claim(ctx, dir, log)
}

func (l *lasting) open(ctx context.Context, launcher *chrome.Launcher, b *browser) (link, error) {
	l.staging = filepath.Join(launcher.Dir(), "downloads-"+b.id)
	l.log = b.log
	var err error
	if l.lock, err = claimSoon(ctx, l.dir, b.log); err != nil {
		return nil, err
	}
	if err := l.keepSpares(b.ctx); err != nil {
		l.lock.Unlock()
		return nil, err
	}
	if l.forward, err = egress.Listen(egress.Dialer{Gate: &l.gate, Resolver: net.DefaultResolver}, b.log); err == nil {
		if l.Process, err = launcher.LaunchOn(l.dir, slices.Concat(b.args, []string{"--proxy-server=" + l.forward.URL()})); err == nil {
			return l, nil
		}
		l.forward.Close()
	}
	l.lock.Unlock()
	return nil, err
}

// keepSpares fails only for want of space. Any other failure costs no more than the spares.
func (l *lasting) keepSpares(serving context.Context) error {
	l.sparing.Lock()
	defer l.sparing.Unlock()
	if serving.Err() != nil {
		return nil
	}
	err := disk.Measure(l.dir).Spent()
	if err == nil {
		err = profile.Folder(l.dir).KeepSpares()
	}
	if disk.IsFull(err) {
		return disk.Explain(err)
	}
	if err != nil && !l.warned {
		l.warned = true
		l.log.Warn("cannot guard a profile's local storage against a full disk", "error", err)
	}
	return nil
}

func (l *lasting) restore(ctx context.Context, b *browser) (err error) {
	if l.cookies, err = profile.Folder(l.dir).Restore(ctx, l.keys, b.mux); err != nil {
		return fmt.Errorf("restore the profile's cookies: %w", err)
	}
	return b.mux.StageDownloads(ctx, l.staging)
}

// enterGate holds the whole browser to the session's egress policy.
func (l *Lease) enterGate(request Request) error {
	policy, err := egress.Parse(egress.Rules(request.Egress))
	if err != nil {
		return err
	}
	if err := (egress.Dialer{Policy: policy, Upstream: request.Proxy, Resolver: net.DefaultResolver}).CheckUpstream(l.ctx); err != nil {
		return err
	}
	l.forward = l.browser.profile.forward
	l.leaveGate, err = l.browser.profile.gate.Join(policy, request.Proxy)
	return err
}

// keepProfile saves the browser's cookies until it is to go. Then it has a healthy one write the rest down and exit.
func (p *Pool) keepProfile(b *browser) {
	look := func() (started, inUse bool) {
		p.mu.Lock()
		defer p.mu.Unlock()
		return !b.startedAt.IsZero(), len(b.leases) > 0
	}
	every(b.ctx, saveInterval, func() {
		if started, inUse := look(); started && inUse {
			p.saveCookies(b.ctx, b)
		} else if started {
			p.keepSpares(b)
		}
	})
	if started, _ := look(); !started || !isOrderly(context.Cause(b.ctx)) {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), exitTimeout)
	defer cancel()
	_ = p.CheckDisk() // if it has filled since the last look, what is set aside is needed now
	p.saveCookies(ctx, b)
	if err := b.profile.exit(ctx, b.mux); err != nil {
		b.log.Warn("browser did not exit when asked; what it last stored may be lost", "error", err)
	}
}

// keepSpares also finds a profile's disk full if that is not the data folder's.
func (p *Pool) keepSpares(b *browser) {
	if err := b.profile.keepSpares(b.ctx); err != nil {
		p.update(func() { b.closeForSpaceLocked(err) })
	}
}

func (p *Pool) saveCookies(ctx context.Context, b *browser) {
	p.keepSpares(b)
	limited, cancel := context.WithTimeout(ctx, saveTimeout)
	defer cancel()
	err := b.profile.cookies.Save(limited)
	if disk.IsFull(err) {
		_ = p.CheckDisk() // which gives up what is set aside
		err = b.profile.cookies.Save(limited)
	}
	if err != nil && ctx.Err() == nil && !errors.Is(err, cdp.ErrBrowserGone) {
		b.log.Warn("cannot save a profile's cookies", "error", err)
	}
}

// exit has Chrome close in good order, and waits for that.
func (p process) exit(ctx context.Context, mux *cdp.Mux) error {
	if err := mux.CloseBrowser(ctx); err != nil {
		return err
	}
	select {
	case <-p.Exited():
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

func (l *lasting) close() error {
	defer l.lock.Unlock()
	defer l.forward.Close()
	if l.cookies != nil {
		l.cookies.Close()
	}
	err := errors.Join(l.Close(), os.RemoveAll(l.staging))
	l.sparing.Lock()
	defer l.sparing.Unlock()
	return errors.Join(err, mend(l.dir, l.log))
}

// ProfileStatus says what this node is doing with a profile: "closed", "open" or
// "reserved", the last from the moment that a reservation is asked for.
func (p *Pool) ProfileStatus(dir string) (state string, sessions int) {
	p.mu.Lock()
	defer p.mu.Unlock()
	state = "closed"
	if b := p.onProfileLocked(dir); b != nil {
		state, sessions = "open", len(b.leases)
	}
	if len(p.reserved[dir]) > 0 {
		state = "reserved"
	}
	return state, sessions
}
