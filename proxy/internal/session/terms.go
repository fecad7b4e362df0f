package session

import (
	"cmp"
	"context"
	"crypto/rand"
	"slices"
	"strings"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/internal/fault"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy/internal/tenant"
)

const (
	maxChromeArgs     = 32
	maxChromeArgBytes = 2 << 10
)

// Terms are a request that has been checked and has its defaults filled in, and what its tenant is held to.
type Terms struct {
	Request
	// RunsAs is the mode to run in. It differs from Mode, which is what a relay passes on, only by [Options.Alone].
	RunsAs cdp.Mode
	// Pin, if a feature sets it, returns the only node that may host the session, or "" for any. It is
	// asked again and again during the wait, and may itself wait. An error is a refusal, or else ctx's.
	Pin func(context.Context) (node string, err error)
	// Ignored is a sentence for the user about the wishes that were not granted, or empty. It has no flag's value.
	Ignored string

	maxSessions, maxPages int
	maxQueue              *int
	maxMemory             int64         // in bytes; zero means no limit
	idleTimeout           time.Duration // zero means never
	holdIdleTimeout       time.Duration // unless zero, it takes the place of the session's; see [Hosted.Adopt]
	egress                pool.Egress
}

// Key names the session.
func (t *Terms) Key() Key { return Key{t.Tenant, t.Name} }

// TermsFor refuses what the tenant may not have. Every session passes here before it queues.
func (c *Core) TermsFor(request Request) (Terms, error) {
	t := Terms{Request: request}
	t.Tenant = cmp.Or(t.Tenant, tenant.Default)
	owner, ok := c.tenants.Get(t.Tenant)
	if !ok {
		return Terms{}, fault.Unauthorized.Errorf("there is no tenant named %.64q; add it to the config file", t.Tenant)
	}
	if t.Join {
		return t, t.checkJoin()
	}
	if t.Watching { // It only names a session, which has terms of its own.
		return t, nil
	}
	if err := cmp.Or(t.check(), c.checkKeepAlive(request)); err != nil {
		return Terms{}, err
	}
	allowedArgs := slices.Concat(c.cfg.AllowedChromeArgs, owner.AllowedChromeArgs)
	if err := t.adoptLaunchFlags(allowedArgs); err != nil {
		return Terms{}, err
	}
	if err := t.grantWishes(owner, allowedArgs); err != nil {
		return Terms{}, err
	}
	for _, feature := range c.features {
		if feature.Check == nil {
			continue
		}
		if err := feature.Check(&t); err != nil {
			return Terms{}, err
		}
	}
	if err := cmp.Or(t.chooseMode(owner, c.cfg.DefaultMode), t.checkChromeArgs(allowedArgs)); err != nil {
		return Terms{}, err
	}
	var err error
	if t.Persona, err = t.Persona.over(c.cfg.Persona).Canonical(); err != nil {
		return Terms{}, fault.BadOption.Errorf("%v", err)
	}

	t.Name = cmp.Or(t.Name, strings.ToLower(rand.Text()[:16]))
	t.Pages, t.KeepAlive = max(t.Pages, 1), min(t.KeepAlive, c.cfg.MaxKeepAlive)
	if limit := ownOr(owner.SessionTimeout, c.cfg.SessionTimeout); limit > 0 {
		t.Timeout = min(cmp.Or(t.Timeout, limit), limit)
	}
	t.Alone = t.Alone && t.Mode == cdp.Shared // With another mode it would only keep earlier nodes from hosting.
	if t.RunsAs = t.Mode; t.Alone && (t.Via == "" || c.browsers.Launches()) {
		t.RunsAs = cdp.Exclusive
	}
	t.maxSessions, t.maxPages, t.maxQueue = owner.MaxSessions, owner.MaxPages, owner.MaxQueue
	t.maxMemory = ownOr(owner.MaxSessionMemory, c.cfg.MaxSessionMemory)
	if t.idleTimeout = c.idleTimeoutFor(owner, t.IdleTimeout); t.IdleTimeout > 0 {
		t.holdIdleTimeout = t.idleTimeout // so that it holds for a client who resumes a session, too
	}
	t.egress = ownOr(owner.Egress, c.cfg.Egress).And(t.Egress)
	return t, nil
}

// EgressOf returns the policy that a tenant's pages are held to: its own, or else the server's.
func (c *Core) EgressOf(name string) pool.Egress {
	owner, _ := c.tenants.Get(name)
	return ownOr(owner.Egress, c.cfg.Egress)
}

func (c *Core) orphaned(t *Terms) bool {
	_, ok := c.tenants.Get(t.Tenant)
	return !ok
}

// ownOr returns a tenant's own setting, or the server's if it has none.
func ownOr[T any](own *T, servers T) T {
	if own != nil {
		return *own
	}
	return servers
}

// idleTimeoutFor returns what was asked for, up to the tenant's ceiling, or with zero the tenant's default.
func (c *Core) idleTimeoutFor(owner tenant.Tenant, asked time.Duration) time.Duration {
	usual := ownOr(owner.IdleTimeout, c.cfg.IdleTimeout)
	if asked == 0 || usual == 0 {
		return cmp.Or(asked, usual)
	}
	ceiling := ownOr(owner.MaxIdleTimeout, ownOr(owner.IdleTimeout, c.cfg.MaxIdleTimeout))
	return min(asked, max(ceiling, usual))
}

func (c *Core) checkKeepAlive(r Request) error {
	switch {
	case r.KeepAlive == 0:
	case r.Name == "":
		return fault.BadOption.Errorf(`option "keepAlive" needs a name to come back by; add session=NAME`)
	case r.Page != "":
		return fault.BadOption.Errorf(`option "keepAlive" is for browser-level clients; connect to the path /`)
	case c.cfg.MaxKeepAlive == 0:
		return fault.ForbiddenOption.Errorf(`this server keeps no session alive; leave out option "keepAlive", or raise --max-keep-alive`)
	}
	return nil
}

// chooseMode fills in the default, and refuses a mode that the tenant may not use.
func (o *Options) chooseMode(owner tenant.Tenant, servers cdp.Mode) error {
	allows := func(mode cdp.Mode) bool { return len(owner.Modes) == 0 || slices.Contains(owner.Modes, mode) }
	if o.Mode == "" {
		if o.Mode = cmp.Or(owner.DefaultMode, servers, cdp.Shared); !allows(o.Mode) {
			o.Mode = owner.Modes[0]
		}
	}
	switch allowed := allows(o.Mode); {
	case o.Mode == cdp.Profile && !allowed:
		return fault.ForbiddenOption.Errorf("this access token may not use profiles; leave that option out, or add profile to its tenant's modes")
	case o.Profile == "" && (o.Mode == cdp.Profile || !allowed && owner.Modes[0] == cdp.Profile):
		return fault.ForbiddenOption.Errorf("this session needs a profile; add profile=NAME, or add another mode to its tenant's modes")
	case !allowed:
		return fault.ForbiddenOption.Errorf("this access token may not use mode=%s; use mode=%s, or add the mode to its tenant's modes", o.Mode, owner.Modes[0])
	}
	return nil
}

// adoptLaunchFlags gives a session a Chrome of its own for its launch flags, if the operator allows each.
func (o *Options) adoptLaunchFlags(allowed []string) error {
	for _, flag := range o.LaunchFlags {
		name, _, _ := strings.Cut(flag, "=")
		if !allowsFlag(allowed, flag) {
			return fault.BadOption.Errorf("the launch flag %.64q needs a Chrome of the session's own; leave it out, or have the operator list it in --allow-chrome-arg or the tenant's allow-chrome-arg", name)
		}
		o.Mode = cmp.Or(o.Mode, cdp.Dedicated)
	}
	o.ChromeArgs, o.LaunchFlags = slices.Concat(o.ChromeArgs, o.LaunchFlags), nil
	return nil
}

func (o *Options) checkChromeArgs(allowed []string) error {
	switch {
	case len(o.ChromeArgs) > 0 && o.Mode != cdp.Dedicated:
		return fault.BadOption.Errorf(`option "chromeArg" needs a Chrome of the session's own; add mode=dedicated`)
	case len(o.ChromeArgs) > maxChromeArgs:
		return fault.BadOption.Errorf(`option "chromeArg" has %d values; give %d at most`, len(o.ChromeArgs), maxChromeArgs)
	}
	for _, arg := range o.ChromeArgs {
		name, _, _ := strings.Cut(arg, "=")
		if !strings.HasPrefix(name, "--") || strings.Contains(name, " ") || !isPrintable(arg, maxChromeArgBytes) {
			return fault.BadOption.Errorf(`option "chromeArg" is %.64q; it must be one flag, as --name or --name=value, in up to %d ASCII characters`, name, maxChromeArgBytes)
		}
		if !allowsFlag(allowed, arg) {
			return fault.ForbiddenOption.Errorf("the launch flag %.64q is not allowed as given; leave it out, or list it in --allow-chrome-arg or the tenant's allow-chrome-arg (now: %s)", name, cmp.Or(strings.Join(allowed, " "), "none"))
		}
	}
	return nil
}

func isPrintable(text string, maxBytes int) bool {
	return len(text) <= maxBytes && !strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r > '~' })
}
