// Package limiter decides who may run and when: session slots, page tokens and a first-come,
// first-served queue, kept in memory or shared by a fleet through Redis.
//
// A node knows what it holds and what it waits for. One goroutine, Run, sends changes to the store
// in numbered batches and reads back what the store decided. The store applies each batch once, and
// repeats its news until the node acknowledges it, so a lost request or reply changes nothing. If the
// store forgets the node, the node puts back everything from its own record. A store that is found
// damaged forgets every node.
package limiter

import (
	"cmp"
	"container/list"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"strings"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"
)

// Errors that callers branch on. They come wrapped in a sentence that says what to change.
var (
	ErrQueueFull    = errors.New("the queue is full")
	ErrTooManyPages = errors.New("more pages were asked for than could ever be granted")
	ErrNoHost       = errors.New("no node can host this kind of session")
	ErrNoPageToken  = errors.New("no page token is free")
	ErrGrantEnded   = errors.New("the grant has expired or was released")
	ErrClosed       = errors.New("this node is shutting down")
)

const (
	defaultLease = 10 * time.Second
	minLease     = 100 * time.Millisecond
)

// Config describes one node, and its view of the fleet's limits.
// Where nodes disagree on a fleet-wide limit, the smallest value that a live node states applies.
type Config struct {
	// Node is this node's name, unique in the fleet. Empty picks a random one.
	Node string
	// Address is where other nodes reach this one.
	Address string
	// Capacity is how many sessions this node hosts. Zero makes it a gateway.
	Capacity int
	// KindCapacity bounds sessions of a kind on this node, within Capacity. A kind that is not listed has no bound of its own.
	KindCapacity map[string]int
	// Extensions name those that this node's sessions may run, for other nodes to see. No name has a space.
	//
	// Deprecated: only browserpool's own packages have a use for it.
	Extensions []string
	// MaxSessions is the fleet's limit. Zero means the sum of the nodes' capacities.
	MaxSessions int
	// MaxPages is the fleet's limit. Zero means four for each session.
	MaxPages int
	// MaxQueue is how many may wait in the fleet. Zero means that nobody waits.
	MaxQueue int
	// Reserved is how many of the fleet's slots, each with a page token, are kept for each tenant. See [Limiter.Reserve].
	Reserved map[string]int
	// Lease is how long a silent node's tokens last. Zero means 10 s.
	Lease time.Duration
	// Prefix names the fleet in Redis. Empty means "browserpool".
	Prefix string
}

// Limiter is one node's part in admission. Call Join, then Run. Its methods are safe for concurrent use.
type Limiter struct {
	cfg         Config
	run         string // tells this process from an earlier one of the same name
	store       store
	log         *slog.Logger
	wake        chan struct{}
	redisErrors prometheus.Counter
	repairs     prometheus.Counter

	// Join's, then Run's.
	epoch   string   // names the state that the store held at the last exchange
	seq     int64    // of the last batch made
	ack     int64    // of the last event applied
	unsure  *request // sent, but not known to have been applied
	putBack bool     // the next batch replaces all that the store has on this node

	compared     time.Time // when the store's count of this node's tickets was last checked
	disagreement string    // for the next batch, as in request.Damage

	mu        sync.Mutex
	entries   map[string]*entry
	outbox    list.List      // of *entry, whose state the store has yet to be told
	waiting   int            // session entries that wait
	waitingOf map[string]int // the same, by tenant
	reserved  reservations
	pauses    []*string
	heldBack  []*string // as in record.Profile
	home      string
	noDriver  bool
	readers   []*reader // calls that await a fresh view
	view      view
	trouble   error // why the store cannot be used
	grace     bool
	damage    string // as in the last reply
	full      bool   // the same
	secret    string
}

// New returns a limiter that keeps its state in Redis, or in memory if client is nil.
// It registers its metrics on reg unless that is nil. The caller keeps ownership of the client.
func New(cfg Config, client redis.UniversalClient, log *slog.Logger, reg prometheus.Registerer) (*Limiter, error) {
	run := rand.Text()
	cfg.Node = cmp.Or(cfg.Node, "node-"+strings.ToLower(run[:8]))
	cfg.Lease = cmp.Or(cfg.Lease, defaultLease)
	cfg.Prefix = cmp.Or(cfg.Prefix, "browserpool")
	cfg.KindCapacity = maps.Clone(cfg.KindCapacity)
	if err := cfg.check(client != nil); err != nil {
		return nil, err
	}
	l := &Limiter{
		cfg:       cfg,
		run:       run,
		store:     newMemoryStore(),
		log:       cmp.Or(log, slog.New(slog.DiscardHandler)),
		wake:      make(chan struct{}, 1),
		putBack:   true,
		compared:  time.Now(),
		secret:    rand.Text(),
		entries:   map[string]*entry{},
		waitingOf: map[string]int{},
		reserved:  newReservations(cfg.Reserved),
		trouble:   errors.New("this node has not joined the fleet yet"),
	}
	if client != nil {
		l.store = newRedisStore(client, cfg.Prefix)
	}
	if err := l.registerMetrics(reg); err != nil {
		return nil, fmt.Errorf("register the limiter's metrics: %w", err)
	}
	return l, nil
}

func (c Config) check(shared bool) error {
	counts := map[string]int{"--capacity": c.Capacity, "--max-sessions": c.MaxSessions, "--max-pages": c.MaxPages, "--max-queue": c.MaxQueue}
	for kind, n := range c.KindCapacity {
		counts["the capacity for "+kind+" sessions"] = n
	}
	for tenant, n := range c.Reserved {
		counts["reserved-sessions of the tenant "+tenant] = n
	}
	for name, n := range counts {
		if n < 0 {
			return fmt.Errorf("%s is %d; give 0 or more", name, n)
		}
	}
	switch {
	case c.Capacity == 0 && !shared:
		return errors.New("--capacity is 0, so this node hosts nothing; raise it, or give --redis to make it a gateway")
	case c.Lease < minLease:
		return fmt.Errorf("--lease is %s; give at least %s", c.Lease, minLease)
	case strings.ContainsAny(c.Prefix, "{}"):
		return fmt.Errorf("--redis-prefix %q has a brace, which Redis Cluster reserves; remove it", c.Prefix)
	}
	return c.checkReserved(shared)
}

// Node returns this node's name.
func (l *Limiter) Node() string { return l.cfg.Node }

// Secret returns a random text that only the fleet's nodes know. It is valid after Join. Read it at each use:
// it changes if a starting node is the first to reach a Redis that has lost it.
func (l *Limiter) Secret() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.secret
}

// Ticket says what a client needs.
type Ticket struct {
	// Tenant is whose quotas the session counts against.
	Tenant string
	// Kind is the kind of browser, as in Config.KindCapacity.
	Kind string
	// NewKind says that Kind is unknown to nodes of a release that lacks this field. Unless Node is set, the session
	// is never placed on one, and fails with ErrNoHost while the fleet has hosts but none that could ever take it.
	NewKind bool
	// NeedsDriver is NewKind that also keeps the session off nodes that have no driver. See [Limiter.SetDriverless].
	NeedsDriver bool
	// Pages is how many page tokens to reserve. Zero means one.
	Pages int
	// Node, unless empty, is the only node that may host the session.
	Node string
	// Profile, unless empty, is the tenant's profile that the session needs. See [Limiter.HoldBack].
	Profile string
	// Name, unless empty, is the session's. One grant of the tenant's holds it at a time. Any other ticket with
	// that name, whether it arrives later or is still waiting, fails with a *NameInUseError.
	Name string
	// Resumable says that the session may outlast its client on a host that has claimed its grant. See [Limiter.AcquireAt].
	Resumable bool
	// MaxSessions and MaxPages are the tenant's quotas. Zero means none.
	MaxSessions, MaxPages int
	// MaxQueue, unless nil, is how many of the tenant's tickets may wait.
	MaxQueue *int
}

// Acquire waits for the ticket's turn. It fails with ErrQueueFull, ErrTooManyPages, ErrNoHost, ErrClosed, a
// *NameInUseError or ctx's error, and then leaves nothing behind. If the grant names another node, that node must Claim it.
func (l *Limiter) Acquire(ctx context.Context, t Ticket) (*Grant, error) {
	return l.AcquireAt(ctx, new(Place), t)
}

// Claim takes over a grant that another node was given for this one; id is that grant's ID. A grant can be
// claimed once, within one lease, and only by the node that it names. Otherwise the error is ErrGrantEnded.
func (l *Limiter) Claim(ctx context.Context, id string) (*Grant, error) {
	e := newEntry(record{ID: id}, actionClaim)
	l.mu.Lock()
	err := l.enterLocked(e)
	l.mu.Unlock()
	if err != nil {
		return nil, err
	}
	return e.await(ctx)
}

func (e *entry) await(ctx context.Context) (*Grant, error) {
	g := e.grant
	select {
	case <-e.decided:
	case <-ctx.Done():
	}
	if err := ctx.Err(); err != nil {
		g.Release()
		return nil, err
	}
	if e.err != nil {
		return nil, e.err
	}
	return g, nil
}

func (l *Limiter) enterLocked(e *entry) error {
	switch {
	case errors.Is(l.trouble, ErrClosed):
		return ErrClosed
	case l.entries[e.ID] != nil:
		return ErrGrantEnded
	case l.trouble == nil || e.action != actionWait || e.Arrival != "":
	// The store cannot bound the queue while it is away.
	case e.MaxQueue != nil && l.waitingOf[e.Tenant] >= *e.MaxQueue:
		return tenantQueueFull(*e.MaxQueue)
	case l.waiting >= l.cfg.MaxQueue && l.waitingOf[e.Tenant] >= l.reserved.of(e.Tenant):
		return queueFull(l.cfg.MaxQueue)
	}
	e.grant = &Grant{limiter: l, entry: e, lost: make(chan struct{})}
	l.addLocked(e)
	return nil
}

// Pause stops new sessions from being placed on this node until resume is called. Running sessions still get
// pages, and this node's waiters keep their places and may be placed elsewhere. A grant already under way
// may still arrive. Pauses may overlap; resume is idempotent. Ready reports the reason.
func (l *Limiter) Pause(reason string) (resume func()) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.pauses = append(l.pauses, &reason)
	l.nudge()
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		l.pauses = without(l.pauses, &reason)
		l.nudge()
	}
}

// SetDriverless says whether this node lacks a driver for WebDriver's sessions. Until it is told, it is taken to have one.
//
// Deprecated: only browserpool's own packages have a use for it.
func (l *Limiter) SetDriverless(lacks bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.noDriver = lacks
	l.nudge()
}

// Ready returns why this node can take no new session now, or nil. Being full is not a reason.
func (l *Limiter) Ready() error {
	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case l.trouble != nil:
		return l.trouble
	case l.grace:
		return errGrace
	case len(l.pauses) > 0:
		return fmt.Errorf("this node takes no new sessions: %s", *l.pauses[0])
	}
	return nil
}

var errGrace = errors.New("admission resumes within one lease: Redis was away or lost something, and nodes are putting back what they hold")

func queueFull(limit int) error {
	return fmt.Errorf("%w (%d may wait); retry later or raise --max-queue", ErrQueueFull, limit)
}

func tenantQueueFull(limit int) error {
	return fmt.Errorf("%w for this tenant (%d of its clients may wait); retry later or raise the tenant's max-queue", ErrQueueFull, limit)
}

func tooManyPages(asked, limit, reserved int) error {
	if reserved > 0 {
		return fmt.Errorf("%w (%d, and tenants' reserved-sessions leave %d); ask for fewer or raise --max-pages", ErrTooManyPages, asked, limit)
	}
	return fmt.Errorf("%w (%d, and the limit is %d); ask for fewer or raise --max-pages", ErrTooManyPages, asked, limit)
}
