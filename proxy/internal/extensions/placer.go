package extensions

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/proxy/internal/node"
)

// patience is how long a session waits for one node while another has room. The first may be at its --max-dedicated.
const patience = 2 * time.Second

// A placer chooses one session's node, in a fleet where only some have its extensions.
type placer struct {
	*node.Node
	wanted []string

	chosen string
	since  time.Time
}

// pin is a [session.Terms.Pin].
func (p *placer) pin(ctx context.Context) (string, error) {
	status, err := p.Fleet.Status(ctx)
	var able []limiter.NodeStatus
	var offered []string
	hosts := 0
	for _, n := range status.Nodes {
		has := strings.Fields(n.Extensions)
		if offered = append(offered, has...); hasAll(has, p.wanted) {
			able = append(able, n)
		}
		hosts += min(n.Capacity, 1)
	}
	switch {
	case len(able) == 0 && (err != nil || status.Recovering):
		return "", cmp.Or(ctx.Err(), err, error(fault.NotReady.Errorf("the fleet is recovering, and no node with these extensions is back yet; try again in a moment")))
	case len(able) == 0:
		return "", p.refusal(offered)
	case len(able) == hosts:
		return "", nil
	}
	return p.choose(able), nil
}

func (p *placer) refusal(offered []string) error {
	slices.Sort(offered)
	return fault.BadOption.Errorf("no node has the extension %.200s; choose from those that nodes have (%s), or give a node --extension NAME=DIR "+
		"and a full Chrome, since the headless shell and an --upstream can load none", strings.Join(p.wanted, " with "), cmp.Or(strings.Join(slices.Compact(offered), ", "), "none"))
}

// choose begins with the emptiest node, and then goes round those that have room. The nodes are in the order of their names.
func (p *placer) choose(able []limiter.NodeStatus) string {
	isChosen := func(n limiter.NodeStatus) bool { return n.Name == p.chosen }
	free := slices.DeleteFunc(slices.Clone(able), func(n limiter.NodeStatus) bool { return n.Paused || n.Sessions >= n.Capacity })
	var next limiter.NodeStatus
	switch at := slices.IndexFunc(free, isChosen); {
	case len(free) == 0 && slices.ContainsFunc(able, isChosen), at >= 0 && time.Since(p.since) < patience:
		return p.chosen
	case len(free) == 0:
		next = able[0]
	case at >= 0:
		next = free[(at+1)%len(free)]
	default:
		next = slices.MinFunc(free, func(a, b limiter.NodeStatus) int { return cmp.Compare(a.Sessions*b.Capacity, b.Sessions*a.Capacity) })
	}
	p.chosen, p.since = next.Name, time.Now()
	return p.chosen
}
