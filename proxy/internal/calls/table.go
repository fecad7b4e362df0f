package calls

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// stopWait is how long a cancel waits for its call to end. It is less than another node waits for the answer.
	stopWait = 3 * time.Second
	// earlyLife is how long a cancel that found no call is kept for one that is still on its way. A body may take that long to arrive.
	earlyLife = time.Minute
	// maxEarly of them are kept for each tenant. The oldest goes first.
	maxEarly = 1000
)

// A table has the calls that run on this node, and the cancels that found none.
type table struct {
	mu      sync.Mutex
	running map[*call]struct{}
	early   map[string][]earlyCancel // by tenant, oldest first
}

type call struct {
	name  name
	stop  func()
	ended chan struct{}
}

type earlyCancel struct {
	digest string
	until  time.Time
}

func (t *table) begin(ctx context.Context, called name, why error) (_ context.Context, end func()) {
	ctx, cancel := context.WithCancelCause(ctx)
	c := &call{name: called, stop: func() { cancel(why) }, ended: make(chan struct{})}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.forgetLocked(called) {
		c.stop()
	}
	if t.running == nil {
		t.running = map[*call]struct{}{}
	}
	t.running[c] = struct{}{}
	return ctx, sync.OnceFunc(func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		delete(t.running, c)
		cancel(nil)
		close(c.ended)
	})
}

// cancel stops them all before it waits for any, and returns those that were not here.
func (t *table) cancel(ctx context.Context, tenant string, digests ...string) (missing []string) {
	var stopped []*call
	for _, digest := range digests {
		found := t.stop(name{tenant, digest})
		if stopped = append(stopped, found...); found == nil {
			missing = append(missing, digest)
		}
	}
	ctx, cancel := context.WithTimeout(ctx, stopWait)
	defer cancel()
	for _, c := range stopped {
		select {
		case <-c.ended:
		case <-ctx.Done():
		}
	}
	return missing
}

func (t *table) stop(called name) (stopped []*call) {
	t.mu.Lock()
	defer t.mu.Unlock()
	for c := range t.running {
		if c.name == called {
			c.stop()
			stopped = append(stopped, c)
		}
	}
	if stopped == nil {
		if t.early == nil {
			t.early = map[string][]earlyCancel{}
		}
		t.forgetLocked(called)
		kept := t.early[called.tenant]
		t.early[called.tenant] = append(kept[max(0, len(kept)+1-maxEarly):], earlyCancel{called.digest, time.Now().Add(earlyLife)})
	}
	return stopped
}

// forgetLocked drops the tenant's early cancels that are too old, and reports whether it also dropped one for that call.
func (t *table) forgetLocked(called name) (found bool) {
	now := time.Now()
	kept := slices.DeleteFunc(t.early[called.tenant], func(early earlyCancel) bool {
		expired, matches := now.After(early.until), early.digest == called.digest
		found = found || matches && !expired
		return expired || matches
	})
	if len(kept) == 0 {
		delete(t.early, called.tenant)
	} else {
		t.early[called.tenant] = kept
	}
	return found
}
