// Package calls follows work that a caller has asked for over HTTP, so that a
// later request to any node can cancel it, and the caller can be told its place in the queue.
//
// A call is known by its tenant and a key. No cancel reaches another tenant's.
package calls

import (
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"net/url"
	"slices"

	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const callParameter = "call"

// Calls is a node's part in this.
type Calls struct {
	node   *node.Node
	cancel fleet.Question[bool]
	table  table
	queue  listing
}

// Add adds the feature.
func Add(n *node.Node) *Calls {
	c := &Calls{node: n}
	c.cancel = fleet.Offer(n.Fleet, "POST /calls/cancel", func(ctx context.Context, query url.Values) (bool, error) {
		return len(c.table.cancel(ctx, query.Get(web.TenantParameter), query[callParameter]...)) == 0, nil
	})
	return c
}

// Begin returns the context for a call's work, which ends with the cause why if the call is cancelled.
// It has ended already if the cancel came first. A call with no key cannot be cancelled. The caller must call end.
func (c *Calls) Begin(ctx context.Context, tenant, key string, why error) (_ context.Context, end func()) {
	ctx = watchArrival(ctx)
	if key == "" {
		return ctx, func() {}
	}
	return c.table.begin(ctx, nameOf(tenant, key), why)
}

// Cancel stops calls on whichever nodes have them or are about to, and waits a few seconds at most for them to end.
// Each node is asked once, however many there are.
func (c *Calls) Cancel(ctx context.Context, tenant string, keys []string) {
	ctx = context.WithoutCancel(ctx) // a caller need not wait for the answer
	query := fleet.ForTenant(tenant)
	for _, key := range keys {
		query.Add(callParameter, nameOf(tenant, key).digest)
	}
	missing := c.table.cancel(ctx, tenant, query[callParameter]...)
	if len(missing) == 0 {
		return
	}
	query[callParameter] = missing
	status, unknown := c.node.Fleet.Status(ctx) // with an error, it has the nodes last seen
	foundAll, failures := c.cancel.AskAll(ctx, status.Nodes, query)
	if err := errors.Join(append(failures, unknown)...); err != nil && !slices.Contains(foundAll, true) {
		c.node.Log.Warn("a cancel did not reach every node", "tenant", tenant, "error", err)
	}
}

// A name has a digest, since a key is the caller's text and may be long.
type name struct{ tenant, digest string }

func nameOf(tenant, key string) name {
	sum := sha256.Sum256([]byte(key))
	return name{tenant, hex.EncodeToString(sum[:])}
}
