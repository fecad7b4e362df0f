package proxy

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/limiter"
	"github.com/browserpool/browserpool/pool"
)

const (
	maxChromeArgs     = 32
	maxChromeArgBytes = 2 << 10
)

// terms are a session's options, checked and with the defaults filled in, and what its tenant is held to.
type terms struct {
	Options
	// Mode is the one to run in. It differs from that of the Options, which are what a relay passes on, only by [Options.Alone].
	Mode                  cdp.Mode
	maxSessions, maxPages int
	maxQueue              *int
	maxMemory             int64         // in bytes; zero means no limit
	idleTimeout           time.Duration // zero means never
	egress                pool.Egress
}

func (t terms) key() sessionKey { return sessionKey{t.Tenant, t.Name} }

// termsFor refuses what the tenant may not have. Every session passes here before it queues.
func (s *Server) termsFor(o Options) (terms, error) {
	o.Tenant = cmp.Or(o.Tenant, DefaultTenant)
	tenant, ok := s.tenant(o.Tenant)
	if !ok {
		return terms{}, fault.Unauthorized.Errorf("there is no tenant named %.64q; add it to the config file", o.Tenant)
	}
	switch {
	case o.KeepAlive == 0:
	case o.Name == "":
		return terms{}, fault.BadOption.Errorf(`option "keepAlive" needs a name to come back by; add session=NAME`)
	case o.page != "":
		return terms{}, fault.BadOption.Errorf(`option "keepAlive" is for browser-level clients; connect to the path /`)
	case s.cfg.MaxKeepAlive == 0:
		return terms{}, fault.ForbiddenOption.Errorf(`this server keeps no session alive; leave out option "keepAlive", or raise --max-keep-alive`)
	}
	o.KeepAlive = min(o.KeepAlive, s.cfg.MaxKeepAlive)
	o.Name = cmp.Or(o.Name, strings.ToLower(rand.Text()[:16]))
	o.Pages = max(o.Pages, 1)
	if limit := ownOr(tenant.SessionTimeout, s.cfg.SessionTimeout); limit > 0 {
		o.Timeout = min(cmp.Or(o.Timeout, limit), limit)
	}

	allowedArgs := slices.Concat(s.cfg.AllowedChromeArgs, tenant.AllowedChromeArgs)
	if err := o.adoptLaunchFlags(allowedArgs); err != nil {
		return terms{}, err
	}
	if err := s.checkProfile(&o); err != nil {
		return terms{}, err
	}
	o.Mode = cmp.Or(o.Mode, tenant.defaultMode(s.cfg.DefaultMode))
	switch allowed := tenant.allows(o.Mode); {
	case o.Mode == cdp.Profile && !allowed:
		return terms{}, fault.ForbiddenOption.Errorf("this access token may not use profiles; leave that option out, or add profile to its tenant's modes")
	case o.Profile == "" && !o.watching && (o.Mode == cdp.Profile || !allowed && tenant.Modes[0] == cdp.Profile):
		return terms{}, fault.ForbiddenOption.Errorf("this session needs a profile; add profile=NAME, or add another mode to its tenant's modes")
	case !allowed:
		return terms{}, fault.ForbiddenOption.Errorf("this access token may not use mode=%s; use mode=%s, or add the mode to its tenant's modes", o.Mode, tenant.Modes[0])
	}
	if err := o.checkChromeArgs(allowedArgs); err != nil {
		return terms{}, err
	}
	var err error
	if o.Persona, err = o.Persona.over(s.cfg.Persona).Canonical(); err != nil {
		return terms{}, fault.BadOption.Errorf("%v", err)
	}
	if err := cmp.Or(s.checkJar(o), s.checkLocalhost(o)); err != nil {
		return terms{}, err
	}
	mode, placed := o.Mode, o.via != ""
	if o.Alone && mode == cdp.Shared && (!placed || s.pool.Launches()) {
		mode = cdp.Exclusive
	}
	return terms{
		Options:     o,
		Mode:        mode,
		maxSessions: tenant.MaxSessions,
		maxPages:    tenant.MaxPages,
		maxQueue:    tenant.MaxQueue,
		maxMemory:   ownOr(tenant.MaxSessionMemory, s.cfg.MaxSessionMemory),
		idleTimeout: ownOr(tenant.IdleTimeout, s.cfg.IdleTimeout),
		egress:      ownOr(tenant.Egress, s.cfg.Egress).And(o.Egress),
	}, nil
}

// Check returns the refusal that [Server.Open] would give options before it queued, or nil.
func (s *Server) Check(options Options) error {
	_, err := s.termsFor(options)
	return err
}

// CheckStored is Check for work that is stored, for any node of the fleet to take up later. It asks Redis
// about exclusive work, which a node of an earlier release would fail or run shared.
func (s *Server) CheckStored(options Options) error {
	t, err := s.termsFor(options)
	if err != nil || t.Options.Mode != cdp.Exclusive {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), statusTimeout)
	defer cancel()
	fleet, _ := s.limiter.Status(ctx) // with an error, it has the nodes last seen
	if slices.ContainsFunc(fleet.Nodes, func(n limiter.NodeStatus) bool { return n.Earlier }) {
		return fault.BadOption.Errorf("a job or watch cannot have mode=exclusive yet, since a node of a release without that mode may take it up; use another mode, or upgrade every node")
	}
	return nil
}

// EgressOf returns the policy that a tenant's pages are held to: its own, or else the server's.
func (s *Server) EgressOf(name string) pool.Egress {
	tenant, _ := s.tenant(name)
	return ownOr(tenant.Egress, s.cfg.Egress)
}

// CaptureEgressOf returns a tenant's [Tenant.CaptureEgress], which the caller must not change.
func (s *Server) CaptureEgressOf(name string) *pool.Egress {
	tenant, _ := s.tenant(name)
	return tenant.CaptureEgress
}

func (o Options) checkChromeArgs(allowed []string) error {
	switch {
	case len(o.ChromeArgs) > 0 && o.Mode != cdp.Dedicated:
		return fault.BadOption.Errorf("option %q needs a Chrome of the session's own; add mode=dedicated", optionChromeArg)
	case len(o.ChromeArgs) > maxChromeArgs:
		return fault.BadOption.Errorf("option %q has %d values; give %d at most", optionChromeArg, len(o.ChromeArgs), maxChromeArgs)
	}
	for _, arg := range o.ChromeArgs {
		name, _, _ := strings.Cut(arg, "=")
		if !strings.HasPrefix(name, "--") || strings.Contains(name, " ") || !isPrintable(arg, maxChromeArgBytes) {
			return fault.BadOption.Errorf("option %q is %.64q; it must be one flag, as --name or --name=value, in up to %d ASCII characters", optionChromeArg, name, maxChromeArgBytes)
		}
		if !slices.Contains(allowed, name) && !slices.Contains(allowed, arg) {
			return fault.ForbiddenOption.Errorf("the launch flag %.64q is not allowed as given; leave it out, or list it in --allow-chrome-arg or the tenant's allow-chrome-arg (now: %s)", name, cmp.Or(strings.Join(allowed, " "), "none"))
		}
	}
	return nil
}

func isPrintable(text string, maxBytes int) bool {
	return len(text) <= maxBytes && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}
