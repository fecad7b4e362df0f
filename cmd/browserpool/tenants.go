//go:build unix

package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/browserpool/browserpool/cdp"
	"github.com/browserpool/browserpool/pool"
	"github.com/browserpool/browserpool/proxy"
)

// tenantKeys are one entry of the config file's tenants.
type tenantKeys struct {
	Name             string
	Token            string
	Role             string
	MaxSessions      int `positive:""`
	MaxPages         int `positive:""`
	MaxQueue         *int
	ReservedSessions int
	Modes            []string
	DefaultMode      string
	AllowChromeArg   []string `sep:"none"`

	IdleTimeout      *time.Duration
	MaxIdleTimeout   *time.Duration
	SessionTimeout   *time.Duration
	MaxSessionMemory string
	Record           []string
	Cache            string

	egressFlags
	CaptureEgress []string
}

var (
	tenantName = regexp.MustCompile(`^[\pL\pN_][\pL\pM\pN_.@-]{0,63}$`)
	tokenText  = regexp.MustCompile(`^[!-~]+$`)
)

const tokenAdvice = "has a space or a character that is not ASCII in it; choose one such as the output of openssl rand -hex 24"

func (c *serveCommand) hasTokens() bool { return c.Token != "" || len(c.tenants) > 0 }

// configureTenants needs the server's egress policy to be in cfg.
func (c *serveCommand) configureTenants(cfg *proxy.Config) error {
	names, tokens := map[string]string{}, map[string]string{} // to where each was first given
	if c.Token != "" {
		token := strings.TrimSpace(c.Token)
		if !tokenText.MatchString(token) {
			return errors.New("--token " + tokenAdvice)
		}
		cfg.Tenants = []proxy.Tenant{{Name: proxy.DefaultTenant, Token: token, Admin: true}}
		names[proxy.DefaultTenant], tokens[token] = "of --token", "of --token"
	}
	for _, entry := range c.tenants {
		tenant, err := entry.Settings.tenant(cfg.Egress)
		switch {
		case err != nil:
		case names[tenant.Name] != "":
			err = fmt.Errorf("it has the same name as the tenant %s; rename it", names[tenant.Name])
		case tokens[tenant.Token] != "":
			err = fmt.Errorf("it has the same token as the tenant %s; give each its own", tokens[tenant.Token])
		}
		if err != nil {
			return fmt.Errorf("%s, the tenant on line %d: %w", c.Config, entry.Line, err)
		}
		place := fmt.Sprintf("on line %d", entry.Line)
		names[tenant.Name], tokens[tenant.Token] = place, place
		cfg.Tenants = append(cfg.Tenants, tenant)
	}
	return nil
}

func (c *serveCommand) reserved() map[string]int {
	slots := map[string]int{}
	for _, entry := range c.tenants {
		slots[entry.Settings.Name] = entry.Settings.ReservedSessions
	}
	return slots
}

// tenant quotes no value in its errors, since a token may have slipped into any.
func (k tenantKeys) tenant(servers pool.Egress) (proxy.Tenant, error) {
	t := proxy.Tenant{
		Name: k.Name, Token: k.Token, Admin: word(k.Role) == "admin", MaxSessions: k.MaxSessions, MaxPages: k.MaxPages,
		MaxQueue: k.MaxQueue, AllowedChromeArgs: k.AllowChromeArg, IdleTimeout: k.IdleTimeout, SessionTimeout: k.SessionTimeout,
		MaxIdleTimeout: k.MaxIdleTimeout, Record: strings.Join(k.Record, ","), SharedCache: word(k.Cache) == "shared",
	}
	if err := proxy.CheckRecord(t.Record); err != nil {
		return t, fmt.Errorf("its record must be %w", err)
	}
	switch {
	case !tenantName.MatchString(k.Name):
		return t, errors.New("it needs a name of 1 to 64 letters, digits and _.@-, with no spaces")
	case k.Token == "":
		return t, errors.New("it has no token; add one, in line with its name")
	case !tokenText.MatchString(k.Token):
		return t, errors.New("its token " + tokenAdvice)
	case k.Token == k.Name:
		return t, errors.New("its token is its name, which logs and metrics show; choose another token")
	case !t.Admin && cmp.Or(word(k.Role), "client") != "client":
		return t, errors.New("role must be client or admin")
	case !t.SharedCache && cmp.Or(word(k.Cache), "private") != "private":
		return t, errors.New("cache must be shared or private")
	case k.MaxSessions > 0 && k.ReservedSessions > k.MaxSessions:
		return t, errors.New("its reserved-sessions is more than its max-sessions lets it use; lower the one or raise the other")
	case k.MaxPages > 0 && k.ReservedSessions > k.MaxPages:
		return t, errors.New("its reserved-sessions is more than its max-pages lets it use, since each session takes a page token; lower the one or raise the other")
	}
	for i, arg := range k.AllowChromeArg {
		if err := checkAllowedArg(arg); err != nil {
			return t, fmt.Errorf("entry %d of its allow-chrome-arg %w", i+1, err)
		}
	}
	for _, text := range k.Modes {
		mode, ok := parseMode(text)
		if !ok && mode != cdp.Profile {
			return t, errors.New("modes must list some of shared, exclusive, dedicated and profile")
		}
		t.Modes = append(t.Modes, mode)
	}
	if k.DefaultMode != "" {
		var ok bool
		if t.DefaultMode, ok = parseMode(k.DefaultMode); !ok {
			return t, errors.New("default-mode must be shared, exclusive or dedicated")
		}
		if len(t.Modes) > 0 && !slices.Contains(t.Modes, t.DefaultMode) {
			return t, errors.New("its default-mode is not among its modes; add it there, or remove it")
		}
	}
	if k.MaxSessionMemory != "" {
		limit, err := parseMemory("max-session-memory", k.MaxSessionMemory)
		if err != nil {
			return t, err
		}
		t.MaxSessionMemory = &limit
	}
	if slices.ContainsFunc(slices.Concat(k.EgressAllow, k.EgressDeny, k.CaptureEgress), func(host string) bool { return strings.HasPrefix(host, "token:") }) {
		return t, errors.New("a token has run into its list of hosts; put token in line with name, with a space after the colon")
	}
	egress, err := k.over(servers)
	if err != nil {
		return t, err
	}
	t.Egress = &egress
	t.CaptureEgress, err = parseCaptureEgress("capture-egress", k.CaptureEgress)
	return t, err
}

// reloadOnHangup returns a function that reloads the tenants at each SIGHUP until
// ctx ends. With no config file, SIGHUP keeps its usual meaning.
func (c *serveCommand) reloadOnHangup(n *node) func(ctx context.Context) error {
	hangups := make(chan os.Signal, 1)
	if c.Config != "" {
		signal.Notify(hangups, syscall.SIGHUP)
	}
	return func(ctx context.Context) error {
		for {
			select {
			case <-ctx.Done():
				return nil
			case <-hangups:
				if err := c.reload(n); err != nil {
					n.log.Error("tenants not reloaded; the old ones stay", "error", err.Error())
				}
			}
		}
	}
}

// reload reads all the settings again, so that a file that would not start the server does not change it either.
func (c *serveCommand) reload(n *node) error {
	var cli commands
	command, err := newParser(&cli).Parse(os.Args[1:])
	if err != nil {
		return err
	}
	if err := cli.fill(command, os.Getenv); err != nil {
		return err
	}
	if _, err := cli.Serve.proxyConfig(""); err != nil {
		return err
	}
	next := *c
	next.Token, next.tenants = cli.Serve.Token, cli.Serve.tenants
	cfg, err := next.proxyConfig("")
	if err != nil {
		return err
	}
	if err := next.checkAdmission(); err != nil {
		return err
	}
	if err := n.server.SetTenants(cfg.Tenants); err != nil {
		return err
	}
	n.limiter.Reserve(next.reserved())
	cli.Serve.lasting = c.lasting // not a setting
	if !reflect.DeepEqual(next, cli.Serve) {
		n.log.Warn("settings other than token and tenants have changed; they need a restart")
	}
	next.warnOfUnenforcedLimits(cfg, n.log)
	n.log.Info("tenants reloaded", "tenants", len(cfg.Tenants))
	return nil
}
