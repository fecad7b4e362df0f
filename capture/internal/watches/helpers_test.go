package watches

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/browserpool/browserpool/capture/internal/jobs"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/results"
	"github.com/browserpool/browserpool/internal/store"
	"github.com/browserpool/browserpool/internal/store/storetest"
	"github.com/browserpool/browserpool/internal/tasks"
	"github.com/browserpool/browserpool/pool"
)

const tenant = "a"

// node has pages whose text a test sets. One with none fails to load. Nothing sends its notifications.
type node struct {
	*Watches
	t     testing.TB
	pages sync.Map
}

func newNode(t testing.TB, common tasks.Config) *node { return newNodeWith(t, common, nil) }

func newNodeWith(t testing.TB, common tasks.Config, bucket results.Place) *node {
	n := &node{t: t}
	common.Lease = time.Minute
	kept := results.New(common, results.InStore(common.Store), bucket)
	n.Watches = New(Config{
		Config: common, Results: kept, MaxWatches: 1 << 20, MinInterval: time.Minute,
		CheckRecipient: func(string) error { return nil },
		Check:          func(string, pool.Egress, Definition) error { return nil },
		HasTenant:      func(name string) bool { return name == tenant },
		Jobs: jobs.New(jobs.Config{
			Config: common, Results: kept, MaxQueued: 1 << 20, Attempts: 1, Timeout: time.Hour, Work: n.load,
			Sessions: func(context.Context, string) (int, int, error) { return 0, 0, nil },
			Ceiling:  func(context.Context) (int, error) { return 2, nil },
		}),
	})
	return n
}

func (n *node) load(_ context.Context, input jobs.Input) (jobs.Output, error) {
	var request Request
	page, up := n.pages.Load(input.URL)
	if err := json.Unmarshal(input.Request, &request); err != nil || !up {
		return jobs.Output{}, fault.Unreachable.Errorf("it is down")
	}
	text, err := request.Definition.Comparable(page.(string))
	return jobs.Output{Type: "text/html", Content: []byte("archive"), Text: &text}, err
}

func (n *node) start() *node {
	storetest.Go(n.t, n.cfg.Results.Run)
	storetest.Go(n.t, n.Run)
	storetest.Go(n.t, func(ctx context.Context) { n.cfg.Jobs.Run(ctx, nil) })
	return n
}

func (n *node) must(err error) {
	n.t.Helper()
	if err != nil {
		n.t.Fatal(err)
	}
}

func (n *node) create(d Definition) Watch {
	n.t.Helper()
	watch, err := n.Create(n.t.Context(), tenant, pool.Egress{}, d, "")
	n.must(err)
	return watch
}

func (n *node) get(id string) Watch {
	n.t.Helper()
	watch, err := n.Get(n.t.Context(), tenant, id)
	n.must(err)
	return watch
}

func (n *node) edit(id string, edit func(*Definition)) Watch {
	n.t.Helper()
	watch, err := n.Edit(n.t.Context(), tenant, id, pool.Egress{}, func(d Definition) (Definition, error) { edit(&d); return d, nil })
	n.must(err)
	return watch
}

// run runs a watch, and checks the outcome and how many webhooks have been stored in all.
func (n *node) run(id, outcome string, webhooks int) (run Run) {
	n.t.Helper()
	pending, err := n.RunNow(n.t.Context(), tenant, id)
	n.must(err)
	storetest.Eventually(n.t, func() error {
		if run, _, err = n.GetRun(n.t.Context(), tenant, id, pending.ID); err == nil && run.Outcome == outcomePending {
			return fmt.Errorf("the run is pending")
		}
		return err
	})
	if stored, err := n.cfg.Store.Count(n.t.Context(), "task/webhook/"); run.Outcome != outcome || stored != webhooks {
		n.t.Fatalf("the run is %s, with %d webhooks so far (%v); want %s and %d", run.Outcome, stored, err, outcome, webhooks)
	}
	return run
}

// seed stores daily watches, the i-th of which is due at due(i), and returns their ids.
func (n *node) seed(count int, due func(i int) time.Time) []string {
	d, err := n.complete(Definition{URL: "page"})
	n.must(err)
	ids := make([]string, count)
	for from := 0; from < count; from += 1000 {
		storetest.Write(n.t, n.cfg.Store, func(tx *store.Tx) {
			for i := from; i < min(from+1000, count); i++ {
				ids[i] = store.NewID()
				r := record{Watch: Watch{ID: ids[i], Definition: d, CreatedAt: due(i).Add(-24 * time.Hour), NextRunAt: due(i)}, Tenant: tenant}
				r.save(tx)
			}
		})
	}
	return ids
}
