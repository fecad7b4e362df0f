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
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/profile"
)

const (
	// profileWait is how long a change to a profile waits for its sessions to end. It is within forwardTimeout.
	profileWait = 20 * time.Second
	// archiveTimeout bounds an archive's way to or from its client.
	archiveTimeout = 30 * time.Minute

	profileUnavailable = "unavailable"
)

type profileStatus struct {
	Name     string `json:"name"`
	State    string `json:"state"`
	Sessions int    `json:"sessions"`
	Node     string `json:"node,omitempty"`
}

// A profileHandler runs on the node that has the profile.
type profileHandler func(w http.ResponseWriter, r *http.Request, tenant string, key profile.Key) error

func (s *Server) addProfiles() {
	s.openProfiles()
	s.Handle("GET /profiles", s.listProfiles)
	s.handlePeer("GET /profiles", func(w http.ResponseWriter, r *http.Request) error {
		writeJSON(w, http.StatusOK, s.localProfiles(r.URL.Query().Get(tenantParameter)))
		return nil
	})
	s.handleAtProfile("GET /profiles/{name}", s.showProfile)
	s.handleAtProfile("DELETE /profiles/{name}", s.deleteProfile)
	s.handleAtProfile("GET /profiles/{name}/archive", s.exportProfile)
	s.handleAtProfile("PUT /profiles/{name}/archive", s.importProfile)
	s.handleAtProfile("POST /profiles/{name}/reservation", s.lendProfile)
	s.Handle("POST /profiles/{name}/login", s.logInToProfile)
}

// handleAtProfile is handleAtSession for a profile's {name}. A PUT or a POST may be about a new one.
func (s *Server) handleAtProfile(pattern string, handler profileHandler) {
	s.handlePeer(pattern, func(w http.ResponseWriter, r *http.Request) error {
		tenant := r.Header.Get(tenantHeader)
		key, err := profileOf(r, tenant)
		if err != nil {
			return err
		}
		return handler(w, r, tenant, key)
	})
	s.Handle(pattern, func(w http.ResponseWriter, r *http.Request, caller string) error {
		tenant, err := s.subject(r, caller)
		if err != nil {
			return err
		}
		key, err := profileOf(r, tenant)
		if err != nil {
			return err
		}
		node, err := s.routeToProfile(r, tenant, key)
		refusal, _ := errors.AsType[*Error](err)
		switch {
		case refusal != nil && refusal.Code == fault.ProfileUnavailable.Name && s.profiles.broken == nil && r.Method == http.MethodDelete && isSet(r, "force"):
			return s.forgetProfile(w, r, tenant, key)
		case err != nil:
			return err
		case node.name == s.cfg.Node:
			return handler(w, r, tenant, key)
		default:
			return s.forward(w, r, node, tenant)
		}
	})
}

func isSet(r *http.Request, parameter string) bool {
	set, _ := parseBool(r.URL.Query().Get(parameter)) // the refusal that follows says what to write
	return set
}

func profileOf(r *http.Request, tenant string) (profile.Key, error) {
	name, err := profile.ParseName(r.PathValue("name"))
	if err != nil {
		return "", fault.BadOption.Errorf("the profile's name is %.64q; it must be %v", r.PathValue("name"), err)
	}
	return profile.KeyOf(tenant, name), nil
}

func (s *Server) routeToProfile(r *http.Request, tenant string, key profile.Key) (peerNode, error) {
	mayBeNew := r.Method == http.MethodPut || r.Method == http.MethodPost
	if mayBeNew {
		if err := s.Check(Options{Tenant: tenant, Profile: key.Name()}); err != nil {
			return peerNode{}, err
		}
	}
	ctx, cancel := context.WithTimeout(r.Context(), statusTimeout)
	defer cancel()
	node, err := s.findProfile(ctx, key)
	switch store := s.profiles.store; {
	case errors.Is(err, context.DeadlineExceeded):
		return node, fleetUnknown(cmp.Or(s.limiter.Ready(), err))
	case err != nil:
		return node, err
	case !mayBeNew && (node.name == "" || s.profiles.directory == nil && (store == nil || !store.Folder(key).Exists())):
		return node, noProfile(key)
	case node.name != "":
		return node, nil
	case store == nil:
		fleet, _ := s.limiter.Status(ctx) // with an error, it has the nodes last seen
		for _, node := range fleet.Nodes {
			if node.Home != "" && !node.Paused {
				return peerNode{node.Name, node.Address}, nil
			}
		}
	}
	return peerNode{name: s.cfg.Node}, nil
}

func noProfile(key profile.Key) *Error {
	return fault.NotFound.Errorf("there is no profile named %q; GET /profiles lists those that there are", key.Name())
}

func (s *Server) profileStatus(key profile.Key) profileStatus {
	state, sessions := s.pool.ProfileStatus(string(s.profiles.store.Folder(key)))
	return profileStatus{key.Name(), state, sessions, s.cfg.Node}
}

func (s *Server) localProfiles(tenant string) []profileStatus {
	list := []profileStatus{}
	if s.profiles.store != nil {
		for _, key := range s.profiles.store.KeysOf(tenant) {
			list = append(list, s.profileStatus(key))
		}
	}
	return list
}

func (s *Server) listProfiles(w http.ResponseWriter, r *http.Request, caller string) error {
	tenant, err := s.subject(r, caller)
	if err = cmp.Or(err, s.profiles.broken); err != nil {
		return err
	}
	list := s.localProfiles(tenant)
	if s.profiles.directory != nil {
		if list, err = s.fleetProfiles(r.Context(), tenant); err != nil {
			return fleetUnknown(err)
		}
	}
	slices.SortFunc(list, func(a, b profileStatus) int { return cmp.Compare(a.Name, b.Name) })
	writeJSON(w, http.StatusOK, struct {
		Profiles []profileStatus `json:"profiles"`
	}{list})
	return nil
}

// fleetProfiles asks each profile's node about it. One whose node doesn't answer is unavailable.
func (s *Server) fleetProfiles(ctx context.Context, tenant string) ([]profileStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, statusTimeout)
	defer cancel()
	entries, err := s.profiles.directory.List(ctx)
	if err != nil {
		return nil, err
	}
	fleet, err := s.limiter.Status(ctx)
	if err != nil {
		return nil, err
	}
	list, byNode := []profileStatus{}, map[peerNode]map[string]int{} // to each name's place in list
	for key, entry := range entries {
		if !key.Of(tenant) {
			continue
		}
		if node, found := s.nodeOf(entry, fleet); found {
			if byNode[node] == nil {
				byNode[node] = map[string]int{}
			}
			byNode[node][key.Name()] = len(list)
		}
		list = append(list, profileStatus{Name: key.Name(), State: profileUnavailable, Node: entry.Node})
	}
	var asking sync.WaitGroup
	for node, places := range byNode {
		asking.Go(s.guard().Func(func() {
			var theirs []profileStatus
			if node.name == s.cfg.Node {
				theirs = s.localProfiles(tenant)
			} else if err := s.askPeer(ctx, node, forTenant("/profiles", tenant), &theirs); err != nil {
				s.log.Warn("cannot list a node's profiles", "error", err)
				return
			}
			for name, i := range places {
				list[i] = profileStatus{Name: name, State: "closed", Node: node.name} // it may have no folder yet
			}
			for _, status := range theirs {
				if i, listed := places[status.Name]; listed {
					list[i] = status
				}
			}
		}))
	}
	asking.Wait()
	return list, nil
}

func (s *Server) showProfile(w http.ResponseWriter, _ *http.Request, _ string, key profile.Key) error {
	if s.profiles.store == nil {
		return noProfile(key)
	}
	writeJSON(w, http.StatusOK, s.profileStatus(key))
	return nil
}

// whileReserved runs a short piece of work on a profile that nothing else has.
func (s *Server) whileReserved(ctx context.Context, tenant string, key profile.Key, work func(profile.Folder) error) error {
	ctx, cancel := context.WithTimeout(ctx, profileWait)
	defer cancel()
	reserved, err := s.reserve(ctx, tenant, key)
	if errors.Is(err, context.DeadlineExceeded) {
		return fault.ProfileBusy.Errorf("the profile %q was still in use after %s; end its sessions or its reservation, and retry", key.Name(), profileWait)
	}
	if err != nil {
		return err
	}
	defer reserved.release()
	return work(reserved.folder)
}

func (s *Server) deleteProfile(w http.ResponseWriter, r *http.Request, tenant string, key profile.Key) error {
	return s.whileReserved(r.Context(), tenant, key, func(folder profile.Folder) error {
		if err := folder.Remove(); err != nil {
			return err
		}
		return s.forgetProfile(w, r, tenant, key)
	})
}

func (s *Server) forgetProfile(w http.ResponseWriter, r *http.Request, tenant string, key profile.Key) error {
	if s.profiles.directory != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), statusTimeout)
		defer cancel()
		if err := s.profiles.directory.Forget(ctx, key); err != nil {
			return fleetUnknown(err)
		}
	}
	s.log.Info("profile deleted", "profile", key.Name(), "tenant", tenant)
	w.WriteHeader(http.StatusNoContent)
	return nil
}

func (s *Server) exportProfile(w http.ResponseWriter, r *http.Request, tenant string, key profile.Key) error {
	return s.whileReserved(r.Context(), tenant, key, func(folder profile.Folder) error {
		if !folder.Exists() {
			return noProfile(key)
		}
		w.Header().Set("Content-Type", "application/gzip")
		w.Header().Set("Content-Disposition", `attachment; filename="`+key.Name()+`.tar.gz"`)
		w.Header().Set("Cache-Control", "no-store")
		_ = http.NewResponseController(w).SetWriteDeadline(time.Now().Add(archiveTimeout)) // every connection of ours has deadlines
		if err := folder.Export(w); err != nil {
			s.log.Warn("export of a profile broke off", "profile", key.Name(), "tenant", tenant, "error", err)
			panic(http.ErrAbortHandler) // so that the client doesn't take the part for the whole
		}
		s.log.Info("profile exported", "profile", key.Name(), "tenant", tenant)
		return nil
	})
}

func (s *Server) importProfile(w http.ResponseWriter, r *http.Request, tenant string, key profile.Key) error {
	if s.profiles.store == nil {
		return s.keepsNoProfiles()
	}
	checkNew := func(folder profile.Folder) error {
		if folder.Exists() && !isSet(r, "replace") {
			return fault.ProfileExists.Errorf("there is a profile named %q; choose another name, or overwrite it with --replace or ?replace=true", key.Name())
		}
		return nil
	}
	folder := s.profiles.store.Folder(key)
	if err := checkNew(folder); err != nil {
		return err
	}
	_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(archiveTimeout)) // every connection of ours has deadlines
	unpacked, err := folder.Unpack(r.Body)
	if errors.Is(err, profile.ErrBadArchive) {
		return fault.BadArchive.Errorf("%v", err)
	}
	if err != nil {
		return err
	}
	defer unpacked.Discard()
	return s.whileReserved(r.Context(), tenant, key, func(folder profile.Folder) error {
		if err := checkNew(folder); err != nil {
			return err
		}
		if err := unpacked.Install(); err != nil {
			return err
		}
		s.log.Info("profile imported", "profile", key.Name(), "tenant", tenant)
		w.WriteHeader(http.StatusNoContent)
		return nil
	})
}

// logInToProfile lends a person a session on the profile, for as long as the request lasts.
func (s *Server) logInToProfile(w http.ResponseWriter, r *http.Request, caller string) error {
	query, err := parseQuery(r.URL.RawQuery)
	if err != nil {
		return err
	}
	start := cmp.Or(query.Get("url"), "about:blank")
	if err := cdp.CheckURL(start, s.cfg.HostFiles); err != nil {
		return fault.BadOption.Errorf(`option "url": %v; write it like https://example.com/login`, err)
	}
	query.Del("url")
	query.Del(tenantParameter)
	query.Set("profile", r.PathValue("name"))
	options, err := ParseOptions(query)
	if err != nil {
		return err
	}
	if options.Tenant, err = s.subject(r, caller); err != nil {
		return err
	}
	timeout := cmp.Or(options.Timeout, loginTimeout)
	options.client, options.site, options.pageURL = s.address.client(r), s.siteOf(r), start
	options.NoInitialPage, options.KeepAlive, options.Timeout = true, 0, 0
	session, err := s.Open(r.Context(), options)
	if err != nil {
		return err
	}
	defer session.Close()
	handoff, err := session.BeginHandoff(r.Context(), timeout, "Log in, then hand back. The profile "+options.Profile+" keeps the login.")
	if err != nil {
		return err
	}
	news := startNews(w)
	news.tell(profileNews{State: "open", URL: handoff.URL, ExpiresAt: handoff.Expires})
	err = news.while(s.log, func() error { return handoff.Wait(r.Context()) })
	session.Close() // which saves the cookies
	news.end(s, r, err)
	return nil
}
