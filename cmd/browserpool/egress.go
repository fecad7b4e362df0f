//go:build unix

package main

import (
	"errors"
	"slices"

	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy"
)

// egressFlags are the server's flags and a tenant's keys alike.
type egressFlags struct {
	Egress      string   `placeholder:"any|public" help:"Where pages may connect: any address, or only public ones. Default: any."`
	EgressAllow []string `placeholder:"HOST" help:"Host or network that pages may reach although it is not public."`
	EgressDeny  []string `placeholder:"HOST" help:"Host or network that pages may not reach."`
}

func (c *egressFlags) configure(cfg *proxy.Config) (err error) {
	cfg.Egress, err = c.over(pool.Egress{})
	return err
}

// over returns the policy that these settings make of another. The lists add up,
// so that a tenant cannot lose the server's denials by having one of its own.
func (c *egressFlags) over(policy pool.Egress) (pool.Egress, error) {
	switch word(c.Egress) {
	case "":
	case "any":
		policy.PublicOnly, policy.Allow = false, nil
	case "public":
		policy.PublicOnly = true
	default:
		return policy, errors.New("egress must be any or public")
	}
	policy.Allow = slices.Concat(policy.Allow, c.EgressAllow)
	policy.Deny = slices.Concat(policy.Deny, c.EgressDeny)
	return policy, policy.Check()
}
