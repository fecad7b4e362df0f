package proxy

import (
	"cmp"
	"context"
)

// SessionsOf returns how many sessions a tenant has across the fleet, and the most that its quotas allow.
// For a tenant with no quota, both are zero.
func (s *Server) SessionsOf(ctx context.Context, name string) (used, quota int, err error) {
	tenant, _ := s.tenant(name)
	// A session takes one page token at least.
	if quota = min(cmp.Or(tenant.MaxSessions, tenant.MaxPages), cmp.Or(tenant.MaxPages, tenant.MaxSessions)); quota == 0 {
		return 0, 0, nil
	}
	sessions, err := s.limiter.Sessions(ctx)
	for _, session := range sessions {
		if session.Tenant == name {
			used++
		}
	}
	return used, quota, err
}
