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

	"github.com/browserpool/browserpool/cmd/internal/redisurl"
	"github.com/browserpool/browserpool/cmd/internal/settings"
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
func (c *serveCommand) check() error {
	if _, err := c.listenAddress(); err != nil {
		return err
	}
	if _, err := c.proxyConfig(""); err != nil {
		return err
	}
	if _, err := parseMemory("--retire-memory", c.RetireMemory); err != nil {
		return err
	}
	if _, err := parseMemory("--max-browser-memory", c.MaxBrowserMemory); err != nil || c.Redis == "" {
		return err
	}
	store, err := redisurl.Open(c.Redis)
	if err != nil {
		return fmt.Errorf("--redis: %w", err)
	}
	return store.Close()
}

// Secrets may be in a URL's login or query, or in a token line that YAML has joined to the value above.
var (
	urlLogin    = regexp.MustCompile(`(://).*@|(^|=)[^\s:=]*:[^/].*@`)
	secretsTail = regexp.MustCompile(`(\?|token:).*`)
)

// shown is a flag's value with its secrets hidden.
func shown(flag *kong.Flag) string {
	if flag.Name == "token" {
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
