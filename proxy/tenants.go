package proxy

import (
	"cmp"
	"crypto/sha256"
	"errors"
	"net/http"
	"slices"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/pool"
)

// DefaultTenant is the one tenant of a server that has no access tokens. It is an admin.
const DefaultTenant = "default"

// A Tenant is whoever presents its access token. Names and tokens must be unique.
type Tenant struct {
	Name  string
	Token string
	// Admin lets the tenant see the whole server, and end any session. Others
	// see and end only their own.
	Admin bool
	// MaxSessions and MaxPages are quotas across the fleet. Zero means none.
	MaxSessions, MaxPages int
	// MaxQueue, unless nil, is how many of its clients may wait across the fleet.
	MaxQueue *int
	// Modes are those that it may use. Empty means all.
	Modes []cdp.Mode
	// DefaultMode is for its sessions that ask for none. Empty means
	// [Config.DefaultMode] if the tenant may use that, else the first of Modes.
	DefaultMode cdp.Mode
	// AllowedChromeArgs are added to [Config.AllowedChromeArgs].
	AllowedChromeArgs []string
	// Egress, unless nil, takes the place of [Config.Egress].
	Egress *pool.Egress
	// CaptureEgress, unless nil, takes the place of the server's policy for renders, scripts, jobs and watches.
	CaptureEgress *pool.Egress
	// IdleTimeout, SessionTimeout and MaxSessionMemory, unless nil, take the place of those of [Config].
	IdleTimeout, SessionTimeout *time.Duration
	MaxSessionMemory            *int64
}

// ownOr returns a tenant's own setting, or the server's if it has none.
func ownOr[T any](own *T, servers T) T {
	if own != nil {
		return *own
	}
	return servers
}

func (t Tenant) allows(mode cdp.Mode) bool {
	return len(t.Modes) == 0 || slices.Contains(t.Modes, mode)
}

func (t Tenant) defaultMode(servers cdp.Mode) cdp.Mode {
	if mode := cmp.Or(t.DefaultMode, servers, cdp.Shared); t.allows(mode) {
		return mode
	}
	return t.Modes[0]
}

// A roster is the tenants in force. It is replaced whole, never changed.
type roster struct {
	keys   []tenantKey // none if the server asks for no access token
	byName map[string]Tenant
}

// Digests are compared in place of tokens, so that a token's length does not show in the timing.
type tenantKey struct {
	name   string
	digest [sha256.Size]byte
}

func newRoster(tenants []Tenant) *roster {
	r := &roster{byName: map[string]Tenant{}}
	if len(tenants) == 0 {
		r.byName[DefaultTenant] = Tenant{Name: DefaultTenant, Admin: true}
	}
	for _, tenant := range tenants {
		r.keys = append(r.keys, tenantKey{tenant.Name, sha256.Sum256([]byte(tenant.Token))})
		tenant.Token = ""
		r.byName[tenant.Name] = tenant
	}
	return r
}

// SetTenants replaces [Config.Tenants], and ends the sessions of the tenants that
// have gone. Other sessions keep the terms that they arrived under. It refuses
// to remove the last tenant, which would let everybody in.
func (s *Server) SetTenants(tenants []Tenant) error {
	next := newRoster(tenants)
	for {
		last := s.access.roster.Load()
		if len(tenants) == 0 && len(last.keys) > 0 {
			return errors.New("no tenant would be left, so the server would ask for no access token; keep one, or restart the server")
		}
		if s.access.roster.CompareAndSwap(last, next) {
			break
		}
	}
	s.metrics.addTenants(next)
	s.sessions.end(fault.EndTenantRemoved, s.orphaned)
	return nil
}

func (s *Server) tenant(name string) (Tenant, bool) {
	tenant, ok := s.access.roster.Load().byName[name]
	return tenant, ok
}

func (s *Server) orphaned(t terms) bool {
	_, ok := s.tenant(t.Tenant)
	return !ok
}

func (s *Server) isAdmin(name string) bool {
	tenant, _ := s.tenant(name)
	return tenant.Admin
}

// forAdmins guards a route that tells of the whole server.
func (s *Server) forAdmins(handler HandlerFunc) HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request, tenant string) error {
		if !s.isAdmin(tenant) {
			return fault.ForbiddenRole.Errorf("%s is for admins; use the access token of a tenant with role: admin", r.URL.Path)
		}
		return handler(w, r, tenant)
	}
}

// subject returns the tenant whose sessions a request is about: the caller, or
// the one that an admin names.
func (s *Server) subject(r *http.Request, caller string) (string, error) {
	named := cmp.Or(r.URL.Query().Get(tenantParameter), caller)
	if named != caller && !s.isAdmin(caller) {
		return "", fault.ForbiddenRole.Errorf("only an admin may name another tenant; leave out the tenant parameter")
	}
	return named, nil
}

const tenantParameter = "tenant"
