// Package pool runs a node's Chromes and gives each session a private browser in one of them.
//
// Every decision is made under one lock by reconcileLocked, which compares what
// is wanted with what exists and is called after each change and at each
// deadline. Slow work happens outside the lock. A browser counts against its
// limit from the decision to launch it until its last process is gone, and a
// session counts against its browser from placement until Release.
package pool

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/seal"
	"github.com/browserpool/browserpool/pool/internal/chrome"
	"github.com/browserpool/browserpool/pool/internal/memory"
)

// ErrNoBrowsers is what a pool with no capacity says when it is asked for a browser, or about one.
var ErrNoBrowsers = errors.New("this node runs no browsers, since its --capacity is 0")

var errStopped = errors.New("this node is shutting down; connect again")

// A Pool is the browsers of one node. It is safe for concurrent use.
type Pool struct {
	cfg     Config
	keys    seal.Keys
	source  source
	log     *slog.Logger
	metrics metrics
	ctx     context.Context // ends when the pool stops
	stop    context.CancelCauseFunc
	work    sync.WaitGroup // added to only under mu, and before ctx ends

	upstreams  []*upstreamChrome // if there are any, nothing is launched
	host       host
	readMemory func() (memory.Use, error)
	readCPU    func() (percent float64, err error)

	disk      diskWatch
	measuring sync.Mutex // held for a whole measurement, and taken before mu

	firstLaunch chan struct{} // closed, under mu, once any launch has succeeded or a shared one has failed

	mu         sync.Mutex
	shared     group
	exclusive  group
	dedicated  group
	profiles   group
	reserved   map[string][]*Reservation // by profile, oldest first
	launched   int                       // browsers so far, for their ids
	leased     int                       // leases so far, for their folders
	stock      stock
	pressure   string // why memory is short; "" if it isn't
	diskFull   error  // nil while the disk has room
	measuredAt time.Time
	machine    machineReading
	records    map[string]*crashRecord // by tenant
	version    cdp.Version
	protocol   *protocolFetch
	timer      *time.Timer // calls reconcile
	due        time.Time   // when timer fires; zero if it isn't set
}

// A group is the browsers of one mode, and the demand for them.
type group struct {
	mode     cdp.Mode
	limit    int
	browsers []*browser // oldest first
	waiting  []*Lease   // not yet placed, oldest first
	lastUsed time.Time  // zero until the mode is first used
	backoff  backoff
}

// New checks the settings, finds Chrome, removes what dead nodes left in the
// data folder and claims a scratch folder there. Run must follow, to free it.
// With upstreams it needs no Chrome, and with no capacity no folder either.
func New(cfg Config, log *slog.Logger, reg prometheus.Registerer) (*Pool, error) {
	if err := cfg.check(); err != nil {
		return nil, err
	}
	if log == nil {
		log = slog.New(slog.DiscardHandler)
	}
	addresses, err := parseUpstreams(cfg.Upstreams)
	if err != nil {
		return nil, err
	}
	src, err := openSource(cfg, addresses, log)
	if err != nil {
		return nil, err
	}
	p := newPool(cfg, src, log, reg)
	for _, address := range addresses {
		p.upstreams = append(p.upstreams, &upstreamChrome{address: address})
	}
	return p, nil
}

func newPool(cfg Config, src source, log *slog.Logger, reg prometheus.Registerer) *Pool {
	cfg = cfg.withDefaults()
	p := &Pool{
		cfg: cfg, keys: seal.New(cfg.EncryptionKeys), source: src, log: log, metrics: newMetrics(reg),
		host:        new(chrome.Host),
		readMemory:  func() (memory.Use, error) { return memory.Read("/") },
		readCPU:     new(Load).readCPU,
		firstLaunch: make(chan struct{}),
		shared:      group{mode: cdp.Shared, limit: cfg.MaxBrowsers},
		exclusive:   group{mode: cdp.Exclusive, limit: cfg.Capacity},
		dedicated:   group{mode: cdp.Dedicated, limit: cfg.MaxDedicated},
		profiles:    group{mode: cdp.Profile, limit: cfg.Capacity},
		records:     map[string]*crashRecord{},
		reserved:    map[string][]*Reservation{},
	}
	p.ctx, p.stop = context.WithCancelCause(context.Background())
	return p
}

// Run launches the first browser and blocks until ctx ends. Then it ends every
// browser, and with them their sessions, and removes the scratch folder. A
// browser that won't launch is reported by Ready, not here.
func (p *Pool) Run(ctx context.Context) error {
	p.update(func() {
		p.shared.lastUsed = time.Now()
		p.monitorLocked()
	})
	<-ctx.Done()
	p.update(func() {
		p.stop(errStopped)
		if p.timer != nil {
			p.timer.Stop()
		}
	})
	p.work.Wait()
	if err := p.source.close(); err != nil {
		return fmt.Errorf("remove the scratch folder: %w", err)
	}
	return nil
}

// update makes a change under the lock and acts on what follows from it.
func (p *Pool) update(change func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	change()
	p.reconcileLocked()
}

func (p *Pool) reconcileLocked() {
	switch {
	case p.ctx.Err() != nil, p.cfg.Capacity == 0:
		return
	case len(p.upstreams) > 0:
		p.tendUpstreamsLocked()
		p.placeLocked(&p.shared, p.chooseSharedLocked)
	default:
		p.placeLocked(&p.shared, p.chooseSharedLocked)
		p.placeLocked(&p.exclusive, p.chooseExclusiveLocked)
		p.placeLocked(&p.dedicated, p.chooseDedicatedLocked)
		p.placeLocked(&p.profiles, p.chooseProfileLocked)
		p.tendProfilesLocked()
		p.tendRetiredLocked()
		p.tendSharedLocked()
		p.tendExclusiveLocked()
		p.tendSpareLocked()
	}
	p.restockLocked()
}

// reachedLocked reports whether a deadline has come. If not, it sees to it that
// the pool is reconciled by then.
func (p *Pool) reachedLocked(deadline time.Time) bool {
	wait := time.Until(deadline)
	if wait <= 0 {
		return true
	}
	if p.due.IsZero() || deadline.Before(p.due) {
		p.due = deadline
		if p.timer == nil {
			p.timer = time.AfterFunc(wait, func() { p.update(func() { p.due = time.Time{} }) })
		} else {
			p.timer.Reset(wait)
		}
	}
	return false
}
