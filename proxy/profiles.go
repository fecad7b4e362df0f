package proxy

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"slices"
	"sync"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/contain"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/profile"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
)

const (
	maxProfiles = 10_000 // of one tenant, in one data folder
	// homePoll is how often a waiter looks whether its profile's node is still the same.
	homePoll = time.Second
)

var (

	// errProfileNotNow sends a session that has been granted back to the queue. No client sees it.
	errProfileNotNow = &Error{Status: http.StatusServiceUnavailable, Code: "profile_not_now", Message: "the profile is reserved, or on another node"}
)

// profiles is what a node knows of its own profiles and the fleet's.
type profiles struct {
	store     *profile.Store     // nil on a node that launches no Chrome
	directory *profile.Directory // nil outside a fleet
	broken    error              // why no profile can be used through this node

	mu   sync.Mutex
	jars map[profile.Key][]string // one for each session that has both
}

func parseProfile(o *Options, value string) (err error) {
	o.Profile, err = profile.ParseName(value)
	return err
}

func (t terms) profileKey() profile.Key { return profile.KeyOf(t.Tenant, t.Profile) }

// checkProfile gives a session on a profile its mode.
func (s *Server) checkProfile(o *Options) error {
	if o.Profile == "" {
		return nil
	}
	name := o.Profile
	switch err := parseProfile(o, name); {
	case err != nil:
		return fault.BadOption.Errorf(`option "profile" is %.64q; it must be %v`, name, err)
	case o.Mode != "" && o.Mode != cdp.Profile, len(o.ChromeArgs) > 0:
		return fault.BadOption.Errorf(`option "profile" chooses the browser; leave out "mode" and any launch flags`)
	case len(o.Localhost) > 0:
		return fault.BadOption.Errorf(`options "profile" and "localhost" don't go together, since all sessions on a profile have one network; leave one out`)
	}
	o.Mode = cdp.Profile
	return s.profiles.broken
}

// openProfiles lets a node whose profiles can't be read serve everything else.
func (s *Server) openProfiles() {
	p := &s.profiles
	p.jars = map[profile.Key][]string{}
	var err error
	if s.cfg.DataDir != "" && s.pool.Launches() {
		p.store, err = profile.Open(s.cfg.DataDir)
	}
	if err == nil && s.cfg.Redis != nil {
		p.directory, err = profile.OpenDirectory(s.cfg.Redis, s.cfg.RedisPrefix, p.store)
	}
	if err != nil {
		s.log.Error("profiles are not available", "error", err)
		p.store, p.broken = nil, fault.ProfileUnavailable.Errorf("node %s cannot use profiles (%v)", s.cfg.Node, err)
	}
	if p.store != nil {
		s.limiter.SetHome(p.store.Home)
	}
	if p.directory != nil {
		s.clients.Go(func() { s.syncProfiles(s.sessions.closing) })
	}
}

func (s *Server) syncProfiles(ctx context.Context) {
	for failing := false; ctx.Err() == nil; pause(ctx, profile.SyncInterval) {
		round, cancel := context.WithTimeout(ctx, statusTimeout)
		err := contain.Run(s.log, func() error { return s.profiles.directory.Sync(round) })
		cancel()
		if err != nil && !failing && ctx.Err() == nil {
			s.log.Warn("cannot share the list of profiles", "error", err)
		}
		failing = err != nil
	}
}

func pause(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// findProfile returns the node that has a profile, or no node if it would be new. It
// waits while the fleet can't say. An error is a refusal, or else that of ctx.
func (s *Server) findProfile(ctx context.Context, key profile.Key) (peerNode, error) {
	if s.profiles.directory == nil {
		return peerNode{name: s.cfg.Node}, s.profiles.broken
	}
	for ; ctx.Err() == nil; pause(ctx, namePause) {
		entry, err := s.profiles.directory.Find(ctx, key)
		if errors.Is(err, profile.ErrFormat) {
			return peerNode{}, fault.ProfileUnavailable.Errorf("node %s cannot use profiles (%v)", s.cfg.Node, err)
		}
		if err != nil {
			continue
		}
		fleet, err := s.limiter.Status(ctx)
		switch node, found := s.nodeOf(entry, fleet); {
		case err != nil:
		case found:
			return node, nil
		case fleet.Recovering:
		case entry.Home == "":
			return peerNode{}, nil
		default:
			return peerNode{}, fault.ProfileUnavailable.Errorf("the profile %q is on a node that is down (last %s); start a node on its data folder, or give the profile up with DELETE /profiles/%[1]s?force=true",
				key.Name(), cmp.Or(entry.Node, "not known"))
		}
	}
	return peerNode{}, ctx.Err()
}

// nodeOf picks among the live nodes that have a profile's data folder: the one that runs it, or else one that takes sessions.
func (s *Server) nodeOf(entry profile.Entry, fleet limiter.Status) (best peerNode, found bool) {
	for _, node := range fleet.Nodes {
		switch {
		case entry.Home == "" || node.Home != entry.Home:
		case node.Name == entry.Node:
			return peerNode{node.Name, node.Address}, true
		case !found || !node.Paused:
			best, found = peerNode{node.Name, node.Address}, true
		}
	}
	return best, found
}

// queueForProfile waits for a grant on the profile's node, and follows the profile if that changes.
func (s *Session) queueForProfile(ctx context.Context, ticket limiter.Ticket, last *limiter.Grant) (*limiter.Grant, error) {
	if last != nil {
		defer last.Release()
	}
	server, key := s.server, s.options.profileKey()
	for {
		node, err := server.findProfile(ctx, key)
		if err != nil {
			return nil, err
		}
		wait, cancel := context.WithCancel(ctx)
		var watching sync.WaitGroup
		watching.Go(s.guard().Func(func() {
			defer cancel()
			for now := node; now == node && wait.Err() == nil; now, _ = server.findProfile(wait, key) {
				pause(wait, homePoll)
			}
		}))
		var grant *limiter.Grant
		if last != nil && last.Node() == node.name {
			grant, err = last.Requeue(wait)
		} else {
			if last != nil {
				last.Release()
			}
			ticket.Node, ticket.Profile = node.name, s.options.Profile
			grant, err = server.limiter.Acquire(wait, ticket)
		}
		cancel()
		watching.Wait()
		if last = nil; !errors.Is(err, context.Canceled) || ctx.Err() != nil {
			return grant, err
		}
	}
}

// claimProfile makes this node the one that runs a profile, and returns its folder, which may not exist yet.
func (s *Server) claimProfile(ctx context.Context, tenant string, key profile.Key) (profile.Folder, error) {
	p := &s.profiles
	if p.store == nil {
		return "", s.keepsNoProfiles()
	}
	folder := p.store.Folder(key)
	if !folder.Exists() && len(p.store.KeysOf(tenant)) >= maxProfiles {
		return "", fault.TooManyProfiles.Errorf("the tenant has %d profiles on node %s, which is the limit; delete some", maxProfiles, s.cfg.Node)
	}
	if p.directory == nil {
		return folder, nil
	}
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	isLive := func(name string) bool {
		fleet, err := s.limiter.Status(ctx)
		return err != nil || slices.ContainsFunc(fleet.Nodes, func(node limiter.NodeStatus) bool { return node.Name == name })
	}
	if err := p.directory.Claim(ctx, key, s.cfg.Node, isLive); err != nil {
		s.log.Debug("cannot claim a profile", "profile", key.Name(), "error", err)
		return "", errProfileNotNow
	}
	return folder, nil
}

func (s *Server) keepsNoProfiles() error {
	return cmp.Or(s.profiles.broken, error(fault.BadOption.Errorf("node %s launches no Chrome, so it cannot keep a profile; use a node that does", s.cfg.Node)))
}

// enterProfile returns the folder of the session's profile, if it has one. After it succeeds, leaveProfile must follow.
func (h *hosted) enterProfile(ctx context.Context) (string, error) {
	o, p := h.options, &h.server.profiles
	if o.Profile == "" {
		return "", nil
	}
	key := o.profileKey()
	folder, err := h.server.claimProfile(ctx, o.Tenant, key)
	if err != nil || o.Cookies == "" {
		return string(folder), err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if jars := p.jars[key]; len(jars) > 0 && jars[0] != o.Cookies {
		return "", fault.ProfileConflict.Errorf("the sessions on the profile %q have joined the jar %.64q; name the same, or wait until they end", o.Profile, jars[0])
	}
	p.jars[key] = append(p.jars[key], o.Cookies)
	return string(folder), nil
}

func (h *hosted) leaveProfile() {
	o, p := h.options, &h.server.profiles
	if o.Profile == "" || o.Cookies == "" {
		return
	}
	key := o.profileKey()
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.jars[key] = p.jars[key][1:]; len(p.jars[key]) == 0 {
		delete(p.jars, key)
	}
}

// profileRefusal words the pool's errors about a profile, and returns nil for any other.
func profileRefusal(name string, err error) error {
	switch {
	case errors.Is(err, pool.ErrProfileReserved):
		return errProfileNotNow
	case errors.Is(err, pool.ErrProfileConflict):
		return fault.ProfileConflict.Errorf("the sessions on the profile %q have another proxy option, and a profile has one network; give the same, or wait until they end", name)
	case errors.Is(err, pool.ErrProfileBusy):
		return fault.ProfileBusy.Errorf("cannot use the profile %q (%v); close that, and retry", name, err)
	}
	return nil
}
