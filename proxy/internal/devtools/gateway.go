package devtools

import (
	"context"
	"errors"
	"net/url"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

// versionPatience is how long a gateway that has heard Chrome's version before waits to hear it again.
const versionPatience = 2 * time.Second

// errGateway is the answer of a node that has no Chrome.
var errGateway = session.NoBrowser(pool.ErrNoBrowsers)

func offerFromPool[T any](n *node.Node, pattern string, read func(context.Context) (T, error)) fleet.Question[T] {
	return fleet.Offer(n.Fleet, pattern, func(ctx context.Context, _ url.Values) (T, error) {
		answer, err := read(ctx)
		if errors.Is(err, pool.ErrNoBrowsers) {
			err = errGateway
		} else if err != nil {
			err = session.NoBrowser(err)
		}
		return answer, err
	})
}

// fleetVersion falls back on the last that a gateway heard, since clients may queue while no node hosts.
func (d *Door) fleetVersion(ctx context.Context) (cdp.Version, error) {
	version, err := d.version.Ask(ctx, d.Fleet.Self, nil)
	if !errors.Is(err, errGateway) {
		return version, err
	}
	last := d.lastVersion.Load()
	if last != nil {
		var cancel context.CancelFunc
		ctx, cancel = context.WithTimeout(ctx, versionPatience)
		defer cancel()
	}
	switch version, err = askHosts(ctx, d.Node, d.version); {
	case err == nil:
		d.lastVersion.Store(&version)
	case last != nil:
		return *last, nil
	}
	return version, err
}

// askHosts asks this node, and if that is a gateway then those that host sessions, until one answers.
func askHosts[T any](ctx context.Context, n *node.Node, question fleet.Question[T]) (T, error) {
	answer, err := question.Ask(ctx, n.Fleet.Self, nil)
	if !errors.Is(err, errGateway) {
		return answer, err
	}
	all, err := n.Fleet.Status(ctx)
	if err == nil {
		err = errors.New("no node of the fleet has a --capacity above 0")
	}
	for _, host := range all.Nodes {
		if host.Capacity == 0 {
			continue
		}
		if answer, err = question.Ask(ctx, fleet.PeerOf(host), nil); err == nil {
			return answer, nil
		}
	}
	return answer, session.NoBrowser(err)
}
