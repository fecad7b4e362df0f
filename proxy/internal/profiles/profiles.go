// Package profiles is the feature of lasting browser profiles, and their routes. Package profile has their folders and the fleet's list.
package profiles

import (
	"context"
	"errors"
	"sync"

	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/profile"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/handoff"
	"github.com/browserpool/browserpool/proxy/internal/node"
	"github.com/browserpool/browserpool/proxy/internal/session"
)

const maxProfiles = 10_000 // of one tenant, in one data folder

var errNotNow = fault.NotNow.Errorf("the profile is reserved, or on another node")

// profiles is what a node knows of its own profiles and the fleet's.
type profiles struct {
	*node.Node
	handoffs  *handoff.Handoffs
	store     *profile.Store     // nil on a node that launches no Chrome
	directory *profile.Directory // nil outside a fleet
	broken    error              // why no profile can be used through this node
	local     fleet.Question[[]profileStatus]
	diskFull  fleet.Question[string] // why; empty if it isn't

	mu   sync.Mutex
	jars map[profile.Key][]string // one for each session that has both
}

// Add keeps profiles under dataDir, and with Redis tells the fleet of them. A node whose profiles can't be read serves everything else.
func Add(n *node.Node, handoffs *handoff.Handoffs, dataDir string, client redis.UniversalClient, prefix string) {
	p := &profiles{Node: n, handoffs: handoffs, jars: map[profile.Key][]string{}}
	var err error
	if dataDir != "" && n.Pool.Launches() {
		p.store, err = profile.Open(dataDir)
	}
	if err == nil && client != nil {
		p.directory, err = profile.OpenDirectory(client, prefix, p.store)
	}
	if err != nil {
		n.Log.Error("profiles are not available", "error", err)
		p.store, p.broken = nil, fault.ProfileUnavailable.Errorf("node %s cannot use profiles (%v)", n.Name, err)
	}
	if p.store != nil {
		n.Limiter.SetHome(p.store.Home)
		n.Reseal("profiles", p.reseal)
	}
	if p.directory != nil {
		n.Work.Go(func() { p.sync(n.Sessions.Closing()) })
	}
	n.Sessions.Add(session.Feature{Check: p.check, Enter: p.enter})
	p.addRoutes()
	p.diskFull = fleet.Offer(p.Fleet, "GET /disk", p.explainDisk)
}

// check gives a session on a profile its mode, and pins it to the profile's node.
func (p *profiles) check(t *session.Terms) error {
	if t.Profile == "" {
		return nil
	}
	name, err := profile.ParseName(t.Profile)
	switch {
	case err != nil:
		return session.BadOption("profile", t.Profile, err)
	case t.Mode != "" && t.Mode != cdp.Profile, len(t.ChromeArgs) > 0:
		return fault.BadOption.Errorf(`option "profile" chooses the browser; leave out "mode" and any launch flags`)
	case len(t.Localhost) > 0:
		return fault.BadOption.Errorf(`options "profile" and "localhost" don't go together, since all sessions on a profile have one network; leave one out`)
	}
	t.Profile, t.Mode = name, cdp.Profile
	key := profile.KeyOf(t.Tenant, name)
	t.Pin = func(ctx context.Context) (string, error) {
		home, paused, err := p.find(ctx, key)
		if paused {
			err = p.checkDiskOf(ctx, home)
		}
		return home.Name, err
	}
	return p.broken
}

func (p *profiles) enter(ctx context.Context, h *session.Hosted, request *pool.Request) (part session.Part, err error) {
	if h.Profile == "" {
		return part, nil
	}
	key := profile.KeyOf(h.Tenant, h.Profile)
	folder, err := p.claim(ctx, h.Tenant, key)
	if state, _ := p.Pool.ProfileStatus(string(folder)); err == nil && state == "closed" {
		err = p.checkSeal(key)
	}
	if err == nil && h.Cookies != "" {
		part.Release, err = p.noteJar(key, h.Cookies)
	}
	request.Profile = string(folder)
	part.Explain = func(err error) error { return profileRefusal(h.Profile, err) }
	return part, err
}

// noteJar keeps the sessions on a profile, which share their cookies, to one jar.
func (p *profiles) noteJar(key profile.Key, name string) (forget func(), err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if jars := p.jars[key]; len(jars) > 0 && jars[0] != name {
		return nil, fault.ProfileConflict.Errorf("the sessions on the profile %q have joined the jar %.64q; name the same, or wait until they end", key.Name(), jars[0])
	}
	p.jars[key] = append(p.jars[key], name)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		if p.jars[key] = p.jars[key][1:]; len(p.jars[key]) == 0 {
			delete(p.jars, key)
		}
	}, nil
}

// profileRefusal words the pool's errors about a profile, and returns nil for any other.
func profileRefusal(name string, err error) error {
	switch {
	case errors.Is(err, pool.ErrProfileReserved):
		return errNotNow
	case errors.Is(err, pool.ErrProfileConflict):
		return fault.ProfileConflict.Errorf("the sessions on the profile %q have another proxy option, and a profile has one network; give the same, or wait until they end", name)
	case errors.Is(err, pool.ErrProfileBusy):
		return fault.ProfileBusy.Errorf("cannot use the profile %q (%v); close that, and retry", name, err)
	}
	return nil
}
