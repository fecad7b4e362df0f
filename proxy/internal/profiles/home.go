package profiles

import (
	"cmp"
	"context"
	"errors"
	"net/url"
	"slices"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/profile"
	"github.com/browserpool/browserpool/internal/rediserr"
	"github.com/browserpool/browserpool/internal/wait"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
)

// findPause is the wait before asking again where a profile is.
const findPause = 100 * time.Millisecond

func (p *profiles) sync(ctx context.Context) {
	for failing := false; ctx.Err() == nil; _ = wait.Sleep(ctx, profile.SyncInterval) {
		round, cancel := context.WithTimeout(ctx, fleet.StatusTimeout)
		err := contain.Run(p.Log, func() error { return p.directory.Sync(round) })
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			p.Log.Warn("cannot share the list of profiles", "error", err)
		}
		failing = err != nil
	}
}

// find returns the node that has a profile, or no node if it would be new. It
// waits while the fleet can't say. An error is a refusal, or else that of ctx.
func (p *profiles) find(ctx context.Context, key profile.Key) (home fleet.Peer, paused bool, err error) {
	if p.directory == nil {
		return p.Fleet.Self, false, p.broken
	}
	for ; ctx.Err() == nil; _ = wait.Sleep(ctx, findPause) {
		entry, err := p.directory.Find(ctx, key)
		if errors.Is(err, profile.ErrFormat) || rediserr.IsWrongType(err) {
			return fleet.Peer{}, false, fault.ProfileUnavailable.Errorf("node %s cannot use profiles (%v)", p.Name, err)
		}
		if err != nil {
			continue
		}
		all, err := p.Limiter.Status(ctx)
		switch node, found := nodeOf(entry, all); {
		case err != nil:
		case found:
			return fleet.PeerOf(node), node.Paused, nil
		case all.Recovering:
		case entry.Home == "":
			return fleet.Peer{}, false, nil
		default:
			return fleet.Peer{}, false, fault.ProfileUnavailable.Errorf("the profile %q is on a node that is down (last %s); start a node on its data folder, or give the profile up with DELETE /profiles/%[1]s?force=true",
				key.Name(), cmp.Or(entry.Node, "not known"))
		}
	}
	return fleet.Peer{}, false, ctx.Err()
}

// checkDiskOf refuses a session that would wait in vain for a node that stands aside. One that can't say is waited for.
func (p *profiles) checkDiskOf(ctx context.Context, home fleet.Peer) error {
	ctx, cancel := context.WithTimeout(ctx, fleet.StatusTimeout)
	defer cancel()
	if why, _ := p.diskFull.Ask(ctx, home, nil); why != "" {
		return fault.StorageFull.Errorf("on node %s, which has the profile, %s", home.Name, why)
	}
	return nil
}

func (p *profiles) explainDisk(context.Context, url.Values) (why string, _ error) {
	if full := p.Pool.CheckDisk(); full != nil {
		why = full.Error()
	}
	return why, nil
}

// nodeOf picks among the live nodes that have a profile's data folder: the one that runs it, or else one that takes sessions.
func nodeOf(entry profile.Entry, all limiter.Status) (best limiter.NodeStatus, found bool) {
	for _, node := range all.Nodes {
		switch {
		case entry.Home == "" || node.Home != entry.Home:
		case node.Name == entry.Node:
			return node, true
		case !found || !node.Paused:
			best, found = node, true
		}
	}
	return best, found
}

// claim makes this node the one that runs a profile, and returns its folder, which may not exist yet.
func (p *profiles) claim(ctx context.Context, tenant string, key profile.Key) (profile.Folder, error) {
	if p.store == nil {
		return "", p.keepsNoProfiles()
	}
	folder := p.store.Folder(key)
	if !folder.Exists() && len(p.store.KeysOf(tenant)) >= maxProfiles {
		return "", fault.TooManyProfiles.Errorf("the tenant has %d profiles on node %s, which is the limit; delete some", maxProfiles, p.Name)
	}
	if p.directory == nil {
		return folder, nil
	}
	ctx, cancel := context.WithTimeout(ctx, fleet.StatusTimeout)
	defer cancel()
	isLive := func(name string) bool {
		all, err := p.Limiter.Status(ctx)
		return err != nil || slices.ContainsFunc(all.Nodes, fleet.Named(name))
	}
	switch err := p.directory.Claim(ctx, key, p.Name, isLive); {
	case redis.IsOOMError(err):
		return "", fault.StorageFull.Errorf("cannot make the profile %q: %s", key.Name(), rediserr.Full)
	case err != nil:
		p.Log.Debug("cannot claim a profile", "profile", key.Name(), "error", err)
		return "", errNotNow
	}
	return folder, nil
}

func (p *profiles) keepsNoProfiles() error {
	return cmp.Or(p.broken, error(fault.BadOption.Errorf("node %s launches no Chrome, so it cannot keep a profile; use a node that does", p.Name)))
}
