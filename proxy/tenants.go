package proxy

import (
	"cmp"
	"context"

	"github.com/browserpool/browserpool/pool"
)

// SetTenants replaces [Config.Tenants], and ends the sessions of the tenants that
// have gone. Other sessions keep the terms that they arrived under. It refuses
// to remove the last tenant, which would let everybody in.
func (s *Server) SetTenants(tenants []Tenant) error { return s.node.Tenants.Set(tenants) }

// NeedsToken reports whether callers must present an access token. [Server.SetTenants] can change that.
func (s *Server) NeedsToken() bool { return s.node.Tenants.NeedsToken() }

// EgressOf returns the policy that a tenant's pages are held to: its own, or else the server's.
func (s *Server) EgressOf(name string) pool.Egress { return s.node.Sessions.EgressOf(name) }

// CaptureEgressOf returns a tenant's [Tenant.CaptureEgress], which the caller must not change.
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Server) CaptureEgressOf(name string) *pool.Egress {
	owner, _ := s.node.Tenants.Get(name)
	return owner.CaptureEgress
}

// SessionsOf returns how many sessions a tenant has across the fleet, and the most that its quotas allow.
// For a tenant with no quota, both are zero.
//
// Deprecated: only browserpool's own packages have a use for it.
func (s *Server) SessionsOf(ctx context.Context, name string) (used, quota int, err error) {
	owner, _ := s.node.Tenants.Get(name)
	// A session takes one page token at least.
	if quota = min(cmp.Or(owner.MaxSessions, owner.MaxPages), cmp.Or(owner.MaxPages, owner.MaxSessions)); quota == 0 {
		return 0, 0, nil
	}
	sessions, err := s.node.Limiter.Sessions(ctx)
	for _, held := range sessions {
		if held.Tenant == name {
			used++
		}
	}
	return used, quota, err
}
