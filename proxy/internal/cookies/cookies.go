// Package cookies is the feature by which sessions share a jar, and the routes of jars. Package jar has the jars themselves.
package cookies

import (
	"context"
	"path/filepath"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/disk"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/seal"
	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/jar"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

const (
	// jarTimeout bounds loading a jar into a browser, and a request about jars.
	jarTimeout = 20 * time.Second
	// flushTimeout is how long a session's last changes wait, after its end, for a store that is away.
	flushTimeout = 5 * time.Minute
)

type feature struct {
	*node.Node
	jars *jar.Jars
	dir  string // empty with Redis
}

// Add keeps jars in Redis, or without that under dataDir. It must come after profiles.Add, which
// lets sessions onto a profile only if they name the same jar.
func Add(n *node.Node, dataDir string, client redis.UniversalClient, prefix string) *jar.Jars {
	dir := filepath.Join(dataDir, "jars")
	store := jar.InFolder(dir)
	if client != nil {
		dir, store = "", jar.InRedis(client, prefix)
	}
	f := &feature{n, jar.New(store, n.Keys, n.Metrics), dir}
	n.Reseal("jars", f.reseal)
	n.Sessions.Add(session.Feature{Check: check, Enter: f.enter})
	f.addRoutes()
	return f.jars
}

func (f *feature) reseal(ctx context.Context, tally *seal.Tally) {
	for _, tenant := range f.Tenants.Names() {
		f.jars.Reseal(ctx, tenant, tally)
	}
}

func check(t *session.Terms) error {
	if err := session.CheckName(t.Cookies); err != nil && t.Cookies != "" {
		return session.BadOption("cookies", t.Cookies, err)
	}
	if t.CookiesInAllContexts && t.Cookies == "" {
		return fault.BadOption.Errorf(`option "cookieContexts" needs a jar for the contexts to join; add cookies=NAME`)
	}
	return nil
}

func (f *feature) enter(_ context.Context, h *session.Hosted, _ *pool.Request) (session.Part, error) {
	if h.Cookies == "" {
		return session.Part{}, nil
	}
	all := &seats{feature: f, hosted: h, taken: map[*jar.Seat]func(){}}
	return session.Part{Start: all.start, Stop: all.stop}, nil
}

// flush outlives the session, and a shutdown by no more than one last sync.
func (f *feature) flush(flush func(context.Context)) {
	ctx, cancel := context.WithTimeout(context.Background(), flushTimeout)
	f.Work.Go(contain.Guard{Log: f.Log}.Func(func() {
		defer cancel()
		flush(ctx)
	}))
	f.Work.Go(func() {
		defer cancel()
		select {
		case <-f.Sessions.Empty():
			_ = wait.Sleep(ctx, jar.LastSyncTimeout)
		case <-ctx.Done():
		}
	})
}

func jarUnavailable(name string, err error) *fault.Error {
	if disk.IsFull(err) {
		return fault.StorageFull.Errorf("%v", disk.Explain(err))
	}
	return fault.JarUnavailable.Errorf("the jar %q is not available: %v", name, err)
}
