// Package tenant knows who may use the server, and on what terms.
package tenant

import (
	"crypto/sha256"
	"crypto/subtle"
	"errors"
	"maps"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/pool"
)

// Default is the one tenant of a server that has no access tokens. It is an admin.
const Default = "default"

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
	// Config.DefaultMode if the tenant may use that, else the first of Modes.
	DefaultMode cdp.Mode
	// AllowedChromeArgs are added to Config.AllowedChromeArgs.
	AllowedChromeArgs []string
	// Egress, unless nil, takes the place of Config.Egress.
	Egress *pool.Egress
	// CaptureEgress, unless nil, takes the place of the server's policy for renders, scripts, jobs and watches.
	CaptureEgress *pool.Egress
	// IdleTimeout, SessionTimeout and MaxSessionMemory, unless nil, take the place of those of Config.
	IdleTimeout, SessionTimeout *time.Duration
	MaxSessionMemory            *int64
	// MaxIdleTimeout is how far a session may raise its idle timeout. Nil means IdleTimeout if that is set, else Config.MaxIdleTimeout.
	MaxIdleTimeout *time.Duration
	// Record is for its sessions that have no such option. Empty means the server's default.
	Record string
	// SharedCache gives the shared cache to its sessions that have no option "cache".
	SharedCache bool
}

// A Roster is the tenants in force.
type Roster struct {
	list atomic.Pointer[list] // replaced whole, never changed

	mu       sync.Mutex // held for a change
	watchers []func(names []string)
}

type list struct {
	keys   []key // none if the server asks for no access token
	byName map[string]Tenant
}

// Digests are compared in place of tokens, so that a token's length does not show in the timing.
type key struct {
	name   string
	digest [sha256.Size]byte
}

// NewRoster returns a Roster of the tenants, or of the Default one if there are none.
func NewRoster(tenants []Tenant) *Roster {
	r := new(Roster)
	r.list.Store(newList(tenants))
	return r
}

func newList(tenants []Tenant) *list {
	l := &list{byName: map[string]Tenant{}}
	if len(tenants) == 0 {
		l.byName[Default] = Tenant{Name: Default, Admin: true}
	}
	for _, tenant := range tenants {
		l.keys = append(l.keys, key{tenant.Name, sha256.Sum256([]byte(tenant.Token))})
		tenant.Token = ""
		l.byName[tenant.Name] = tenant
	}
	return l
}

// Set replaces the tenants. It refuses to remove the last, which would let everybody in.
func (r *Roster) Set(tenants []Tenant) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(tenants) == 0 && r.NeedsToken() {
		return errors.New("no tenant would be left, so the server would ask for no access token; keep one, or restart the server")
	}
	r.list.Store(newList(tenants))
	for _, tell := range r.watchers {
		tell(r.Names())
	}
	return nil
}

// Watch calls tell with the tenants' names, now and after each change.
func (r *Roster) Watch(tell func(names []string)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.watchers = append(r.watchers, tell)
	tell(r.Names())
}

// Names are in no order.
func (r *Roster) Names() []string { return slices.Collect(maps.Keys(r.list.Load().byName)) }

// Get returns a tenant without its token.
func (r *Roster) Get(name string) (Tenant, bool) {
	tenant, ok := r.list.Load().byName[name]
	return tenant, ok
}

// IsAdmin is false for a tenant that has gone.
func (r *Roster) IsAdmin(name string) bool { return r.list.Load().byName[name].Admin }

// NeedsToken reports whether callers must present an access token.
func (r *Roster) NeedsToken() bool { return len(r.list.Load().keys) > 0 }

// Identify returns whose access token this is.
func (r *Roster) Identify(token string) (name string, ok bool) {
	digest := sha256.Sum256([]byte(token))
	for _, key := range r.list.Load().keys {
		if subtle.ConstantTimeCompare(digest[:], key.digest[:]) == 1 {
			name, ok = key.name, true
		}
	}
	return name, ok
}
