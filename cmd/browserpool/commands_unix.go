//go:build unix

package main

import (
	"github.com/alecthomas/kong"

	"github.com/browserpool/browserpool/cmd/internal/settings"
)

type commands struct {
	Serve serveCommand `cmd:"" help:"Run the proxy."`
	clientCommands
	profileCommands
	Doctor   doctorCommand `cmd:"" help:"Check that this machine can serve, and say what to fix."`
	Settings configCommand `cmd:"" name:"config" help:"Print the settings that serve would use, and where each came from."`
	ownCommands
}

// fill adds the environment and the config file to a parsed command line.
func (c *commands) fill(command *kong.Context, getenv func(string) string) (err error) {
	c.Settings.sources, err = settings.Fill(command, getenv, settings.ListOf("tenants", &c.Serve.tenants))
	c.Settings.Serve.tenants, c.Doctor.Serve.tenants = c.Serve.tenants, c.Serve.tenants
	return err
}
