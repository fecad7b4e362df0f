package profiles

import (
	"cmp"
	"context"
	"errors"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"time"

	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/internal/profile"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/proxy/internal/fleet"
	"github.com/browserpool/browserpool/proxy/internal/session"
	"github.com/browserpool/browserpool/proxy/internal/web"
)

const (
	// profileWait is how long a change to a profile waits for its sessions to end. It is within fleet.AnswerTimeout.
	profileWait = 20 * time.Second

	profileUnavailable = "unavailable"
)

type profileStatus struct {
	Name     string `json:"name"`
	State    string `json:"state"`
	Sessions int    `json:"sessions"`
	Node     string `json:"node,omitempty"`
}

func (p *profiles) addRoutes() {
	p.local = fleet.Offer(p.Fleet, "GET /profiles", func(_ context.Context, asked url.Values) ([]profileStatus, error) {
		return p.localProfiles(asked.Get(web.TenantParameter)), nil
	})
	p.Web.Handle("GET /profiles", p.listProfiles)
	p.atProfile(p.Web.Handle, "GET /profiles/{name}", p.showProfile)
	p.atProfile(p.handleOrForget, "DELETE /profiles/{name}", p.deleteProfile)
	p.atProfile(p.Web.Handle, "GET /profiles/{name}/archive", p.exportProfile)
	p.atProfile(p.Web.Handle, "PUT /profiles/{name}/archive", p.importProfile)
	p.atProfile(p.Web.Handle, "POST /profiles/{name}/reservation", p.lendProfile)
	p.Web.Handle("POST /profiles/{name}/login", p.logInToProfile)
}

// A profileHandler serves a request about one of a tenant's profiles.
type profileHandler func(w http.ResponseWriter, r *http.Request, tenant string, key profile.Key) error

func (h profileHandler) serve(w http.ResponseWriter, r *http.Request, tenant string) error {
	key, err := profileOf(r, tenant)
	if err != nil {
		return err
	}
	return h(w, r, tenant, key)
}

// atProfile adds a route whose handler runs on the node that has the profile {name}.
func (p *profiles) atProfile(mount func(string, web.HandlerFunc), pattern string, handler profileHandler) {
	p.Fleet.At(mount, pattern, func(r *http.Request, caller string) (home fleet.Peer, tenant string, err error) {
		if tenant, err = p.Web.Subject(r, caller); err == nil {
			home, err = p.locate(r, tenant)
		}
		return home, tenant, err
	}, handler.serve)
}

// handleOrForget adds the route that deletes, and with force gives up a profile whose node is down.
func (p *profiles) handleOrForget(pattern string, remove web.HandlerFunc) {
	p.Web.Handle(pattern, func(w http.ResponseWriter, r *http.Request, caller string) error {
		if err := remove(w, r, caller); !fault.ProfileUnavailable.Is(err) || p.broken != nil || !isSet(r, "force") {
			return err
		}
		tenant, _ := p.Web.Subject(r, caller) // remove has passed it
		return profileHandler(p.forgetProfile).serve(w, r, tenant)
	})
}

func isSet(r *http.Request, parameter string) bool {
	set, _ := strconv.ParseBool(r.URL.Query().Get(parameter)) // the refusal that follows says what to write
	return set
}

func profileOf(r *http.Request, tenant string) (profile.Key, error) {
	name, err := profile.ParseName(r.PathValue("name"))
	if err != nil {
		return "", fault.BadOption.Errorf("the profile's name is %.64q; it must be %v", r.PathValue("name"), err)
	}
	return profile.KeyOf(tenant, name), nil
}

// locate finds the node of the profile that r names. A PUT or a POST may be about a new one.
func (p *profiles) locate(r *http.Request, tenant string) (fleet.Peer, error) {
	key, err := profileOf(r, tenant)
	if err != nil {
		return fleet.Peer{}, err
	}
	mayBeNew := r.Method == http.MethodPut || r.Method == http.MethodPost
	if mayBeNew {
		if _, err := p.Sessions.TermsFor(session.Request{Options: session.Options{Tenant: tenant, Profile: key.Name()}}); err != nil {
			return fleet.Peer{}, err
		}
	}
	ctx, cancel := context.WithTimeout(r.Context(), fleet.StatusTimeout)
	defer cancel()
	node, _, err := p.find(ctx, key)
	switch store := p.store; {
	case errors.Is(err, context.DeadlineExceeded):
		return node, fleet.Unknown(cmp.Or(p.Limiter.Ready(), err))
	case err != nil:
		return node, err
	case !mayBeNew && (node.Name == "" || p.directory == nil && (store == nil || !store.Folder(key).Exists())):
		return node, noProfile(key)
	case node.Name != "":
		return node, nil
	case store == nil:
		if keeper, found, _ := p.Fleet.Find(ctx, func(node limiter.NodeStatus) bool { return node.Home != "" && !node.Paused }); found {
			return keeper, nil
		}
	}
	return p.Fleet.Self, nil
}

func noProfile(key profile.Key) *fault.Error {
	return fault.NotFound.Errorf("there is no profile named %q; GET /profiles lists those that there are", key.Name())
}

func (p *profiles) profileStatus(key profile.Key) profileStatus {
	state, sessions := p.Pool.ProfileStatus(string(p.store.Folder(key)))
	return profileStatus{key.Name(), state, sessions, p.Name}
}

func (p *profiles) localProfiles(tenant string) []profileStatus {
	list := []profileStatus{}
	if p.store != nil {
		for _, key := range p.store.KeysOf(tenant) {
			list = append(list, p.profileStatus(key))
		}
	}
	return list
}

func (p *profiles) listProfiles(w http.ResponseWriter, r *http.Request, caller string) error {
	tenant, err := p.Web.Subject(r, caller)
	if err = cmp.Or(err, p.broken); err != nil {
		return err
	}
	var list []profileStatus
	if p.directory == nil {
		list = p.localProfiles(tenant)
	} else if list, err = p.fleetProfiles(r.Context(), tenant); err != nil {
		return fleet.Unknown(err)
	}
	slices.SortFunc(list, func(a, b profileStatus) int { return cmp.Compare(a.Name, b.Name) })
	web.WriteJSON(w, http.StatusOK, struct {
		Profiles []profileStatus `json:"profiles"`
	}{list})
	return nil
}

// fleetProfiles asks each profile's node about it. One whose node doesn't answer is unavailable.
func (p *profiles) fleetProfiles(ctx context.Context, tenant string) ([]profileStatus, error) {
	ctx, cancel := context.WithTimeout(ctx, fleet.StatusTimeout)
	defer cancel()
	entries, err := p.directory.List(ctx)
	if err != nil {
		return nil, err
	}
	all, err := p.Limiter.Status(ctx)
	if err != nil {
		return nil, err
	}
	homes := map[string]bool{}
	for key, entry := range entries {
		if key.Of(tenant) {
			homes[entry.Home] = true
		}
	}
	all.Nodes = slices.DeleteFunc(slices.Clone(all.Nodes), func(node limiter.NodeStatus) bool { return !homes[node.Home] })
	answers, failures := p.local.AskAll(ctx, all.Nodes, fleet.ForTenant(tenant))
	if err := errors.Join(failures...); err != nil {
		p.Log.Warn("cannot list a node's profiles", "error", err)
	}
	told := map[[2]string]profileStatus{} // by node and name
	for _, status := range slices.Concat(answers...) {
		told[[2]string{status.Node, status.Name}] = status
	}
	list := []profileStatus{}
	for key, entry := range entries {
		if !key.Of(tenant) {
			continue
		}
		status := profileStatus{Name: key.Name(), State: profileUnavailable, Node: entry.Node}
		if home, found := nodeOf(entry, all); found && failures[slices.IndexFunc(all.Nodes, fleet.Named(home.Name))] == nil {
			closed := profileStatus{Name: key.Name(), State: "closed", Node: home.Name} // it may have no folder yet
			status = cmp.Or(told[[2]string{home.Name, key.Name()}], closed)
		}
		list = append(list, status)
	}
	return list, nil
}

func (p *profiles) showProfile(w http.ResponseWriter, _ *http.Request, _ string, key profile.Key) error {
	if p.store == nil {
		return noProfile(key)
	}
	web.WriteJSON(w, http.StatusOK, p.profileStatus(key))
	return nil
}

// whileReserved runs a short piece of work on a profile that nothing else has.
func (p *profiles) whileReserved(ctx context.Context, tenant string, key profile.Key, work func(profile.Folder) error) error {
	ctx, cancel := context.WithTimeout(ctx, profileWait)
	defer cancel()
	reserved, err := p.reserve(ctx, tenant, key)
	if errors.Is(err, context.DeadlineExceeded) {
		return fault.ProfileBusy.Errorf("the profile %q was still in use after %s; end its sessions or its reservation, and retry", key.Name(), profileWait)
	}
	if err != nil {
		return err
	}
	defer reserved.release()
	return work(reserved.folder)
}

func (p *profiles) deleteProfile(w http.ResponseWriter, r *http.Request, tenant string, key profile.Key) error {
	return p.whileReserved(r.Context(), tenant, key, func(folder profile.Folder) error {
		if err := folder.Remove(); err != nil {
			return err
		}
		return p.forgetProfile(w, r, tenant, key)
	})
}

func (p *profiles) forgetProfile(w http.ResponseWriter, r *http.Request, tenant string, key profile.Key) error {
	if p.directory != nil {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(r.Context()), fleet.StatusTimeout)
		defer cancel()
		if err := p.directory.Forget(ctx, key); err != nil {
			return fleet.Unknown(err)
		}
	}
	p.Log.Info("profile deleted", "profile", key.Name(), "tenant", tenant)
	w.WriteHeader(http.StatusNoContent)
	return nil
}
