// Package space keeps the sessions that write to the data folder off a node whose disk is full. The others go on there:
// their contexts are in memory.
package space

import (
	"context"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/disk"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// Add must come before the features that write, so that a session which is refused has begun nothing.
func Add(n *node.Node, jarsOnDisk bool) {
	refuse := func(ctx context.Context, full error) error {
		n.Sessions.StandAside(ctx, n.Pool.CheckDisk)
		return fault.StorageFull.Errorf("on node %s, %v", n.Name, disk.Explain(full))
	}
	n.Sessions.Add(session.Feature{Enter: func(ctx context.Context, h *session.Hosted, _ *pool.Request) (part session.Part, err error) {
		if h.RunsAs == cdp.Profile || h.RunsAs == cdp.Dedicated || (h.Cookies != "" || h.Park > 0) && jarsOnDisk {
			if full := n.Pool.CheckDisk(); full != nil {
				return part, refuse(ctx, full)
			}
			// Its pages write as they close, and the disk may have filled since the last look.
			part.Stop = func() { _ = n.Pool.CheckDisk() }
		}
		// Chrome has many ways of failing for want of space, and names it in few.
		part.Explain = func(err error) error {
			switch full := n.Pool.CheckDisk(); {
			case disk.IsFull(err):
				return refuse(ctx, err)
			case full != nil && n.Pool.Ready() != nil:
				return refuse(ctx, full)
			}
			return nil
		}
		return part, nil
	}})
}
