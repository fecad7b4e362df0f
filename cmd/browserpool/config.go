//go:build unix

package main

import (
	"cmp"
	"fmt"
	"os"
	"reflect"
	"regexp"
	"strings"
	"text/tabwriter"

	"github.com/alecthomas/kong"
	"github.com/prometheus/client_golang/prometheus"
	"github.com/redis/go-redis/v9"

	"github.com/browserpool/browserpool/cmd/internal/redisurl"
	"github.com/browserpool/browserpool/cmd/internal/settings"
	"github.com/browserpool/browserpool/limiter"
)

type configCommand struct {
	Serve serveCommand `embed:""`

	sources map[string]string
}

func (c *configCommand) Run(command *kong.Context) error {
	for _, name := range settings.UnknownVariables(command, os.Environ()) {
		fmt.Fprintln(os.Stderr, "warning:", name, "names no setting")
	}
	if err := c.Serve.check(); err != nil {
		return err
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "SETTING\tVALUE\tFROM")
	for _, flag := range command.Selected().Flags {
		if flag.Name == "config" {
			continue
		}
		value := shown(flag)
		if c.sources[flag.Name] == "" && !flag.HasDefault && !flag.IsBool() {
			value = "-"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\n", flag.Name, value, cmp.Or(c.sources[flag.Name], "default"))
	}
	for _, tenant := range c.Serve.tenants {
		for _, key := range kong.Must(&tenant.Settings, kong.NoDefaultHelp()).Model.Flags {
			if key.Name != "name" && !key.Target.IsZero() {
				fmt.Fprintf(table, "tenants.%s.%s\t%s\t%s, entry on line %d\n", tenant.Settings.Name, key.Name, shown(key), c.Serve.Config, tenant.Line)
			}
		}
	}
	return table.Flush()
}

// check finds the faults in the settings that show without starting anything.
// Those in the browsers' limits and flags show when doctor launches one.
func (c *serveCommand) check() error {
	_, listenErr := c.listenAddress()
	_, _, sideErr := c.sideAddresses()
	_, proxyErr := c.proxyConfig("")
	_, retireErr := parseMemory("--retire-memory", c.RetireMemory)
	_, ceilingErr := parseMemory("--max-browser-memory", c.MaxBrowserMemory)
	_, jobErr := c.jobConfig()
	_, extensionErr := c.extensionDirs()
	return cmp.Or(listenErr, sideErr, proxyErr, retireErr, ceilingErr, jobErr, extensionErr, c.checkTLS(), c.checkAdmission())
}

// checkAdmission makes a limiter, which calls Redis only once it joins.
func (c *serveCommand) checkAdmission() (err error) {
	var store redis.UniversalClient
	if c.Redis != "" {
		if store, err = redisurl.Open(c.Redis); err != nil {
			return fmt.Errorf("--redis: %w", err)
		}
		defer store.Close()
	}
	_, err = limiter.New(c.limiterConfig("", ""), store, nil, prometheus.NewRegistry())
	return err
}

var secretName = regexp.MustCompile(`\b(token|secret|password)\b`)

// Secrets may be in a URL's login or query, or in a token line that YAML has joined to the value above.
var (
	urlLogin    = regexp.MustCompile(`(://).*@|(^|=)[^\s:=]*:[^/].*@`)
	secretsTail = regexp.MustCompile(`(\?|token:).*`)
)

// shown is a flag's value with its secrets hidden.
func shown(flag *kong.Flag) string {
	if secretName.MatchString(flag.Name) || flag.Tag.Has("secret") {
		return "(hidden)"
	}
	values, ok := flag.Target.Interface().([]string)
	if !ok {
		values = []string{fmt.Sprint(reflect.Indirect(flag.Target))}
	}
	var safe []string
	for _, value := range values {
		safe = append(safe, secretsTail.ReplaceAllString(urlLogin.ReplaceAllString(value, "${1}${2}(hidden)@"), "${1}(hidden)"))
	}
	return strings.Join(safe, " ")
}
