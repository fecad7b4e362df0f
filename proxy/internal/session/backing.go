package session

import (
	"context"
	"net/url"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
)

// A Queue is what the core needs of a [limiter.Limiter].
type Queue interface {
	AcquireAt(context.Context, *limiter.Place, limiter.Ticket) (Grant, error)
	Claim(ctx context.Context, id string) (Grant, error)
	Status(context.Context) (limiter.Status, error)
	OthersCanHost(context.Context) bool
	Pause(reason string) (resume func())
	Ready() error
}

// A Grant is a [limiter.Grant].
type Grant interface {
	cdp.PageTokens
	ID() string
	Node() string
	Address() string
	Local() bool
	Lost() <-chan struct{}
	Release()
}

// Browsers are what the core needs of a [pool.Pool].
type Browsers interface {
	Acquire(context.Context, pool.Request) (Lease, error)
	Launches() bool
	Ready() error
}

// A Lease is a [pool.Lease].
type Lease interface {
	Session() *cdp.Session
	Browser() string
	Mode() cdp.Mode
	Dir() string
	Usage() (memory int64, cpu time.Duration, known bool)
	EgressAddress(*url.URL) string
	EgressError(*url.URL) error
	// Death is the lease's Crash, if any, with what its client may be told of it.
	Death() (crash *pool.Crash, brief string)
	Release()
}

// QueueOf returns a limiter as a Queue.
func QueueOf(l *limiter.Limiter) Queue { return realQueue{l} }

// BrowsersOf returns a pool as Browsers.
func BrowsersOf(p *pool.Pool) Browsers { return realBrowsers{p} }

type (
	realQueue    struct{ *limiter.Limiter }
	realBrowsers struct{ *pool.Pool }
	realLease    struct{ *pool.Lease }
)

func (q realQueue) AcquireAt(ctx context.Context, p *limiter.Place, t limiter.Ticket) (Grant, error) {
	return asGrant(q.Limiter.AcquireAt(ctx, p, t))
}

func (q realQueue) Claim(ctx context.Context, id string) (Grant, error) {
	return asGrant(q.Limiter.Claim(ctx, id))
}

func asGrant(grant *limiter.Grant, err error) (Grant, error) {
	if err != nil {
		return nil, err
	}
	return grant, nil
}

func (b realBrowsers) Acquire(ctx context.Context, request pool.Request) (Lease, error) {
	lease, err := b.Pool.Acquire(ctx, request)
	if err != nil {
		return nil, err
	}
	return realLease{lease}, nil
}

func (l realLease) Death() (*pool.Crash, string) {
	if crash := l.Crash(); crash != nil {
		return crash, crash.Brief(l.Lease)
	}
	return nil, ""
}
