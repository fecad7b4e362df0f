//go:build unix

package main

import (
	"errors"
	"os"
	"os/exec"
	"time"

	"github.com/browserpool/browserpool/cmd/internal/operator"
	"github.com/browserpool/browserpool/cmd/internal/profiles"
	"github.com/browserpool/browserpool/pool"
)

type profileFlags struct {
	IdleProfileTTL time.Duration `default:"5m" help:"Close a profile's Chrome after this long with no session; 0 for at once."`
}

type profileCommands struct {
	Profile struct {
		List    profileListCommand    `cmd:"" help:"List the profiles."`
		Login   profileLoginCommand   `cmd:"" help:"Log in by hand: in a window if there is a display, or else by a link."`
		Reserve profileReserveCommand `cmd:"" help:"Run a command on the node's machine while nothing else has the profile."`
		Export  profileExportCommand  `cmd:"" help:"Save a profile's cookies and storage as a .tar.gz."`
		Import  profileImportCommand  `cmd:"" help:"Make a profile from such an archive."`
		Delete  profileDeleteCommand  `cmd:"" help:"Delete a profile."`
	} `cmd:"" help:"Manage the profiles that keep logins."`
}

// oneProfile says which profile a command is about.
type oneProfile struct {
	Name string `arg:"" help:"The profile, as in ?profile=NAME."`
	nodeFlags
	Tenant string `help:"Whose profile it is. Default: the access token's tenant."`
}

func (c *oneProfile) on(client *operator.Client) profiles.Profile {
	return profiles.Profile{Node: client, Tenant: c.Tenant, Name: c.Name}
}

type profileListCommand struct {
	nodeFlags
	Tenant string `help:"Whose profiles they are. Default: the access token's tenant."`
	JSON   bool   `help:"Print the JSON of /profiles."`
}

func (c *profileListCommand) Run(client *operator.Client) error {
	return client.Profiles(c.Tenant, c.JSON)
}

type profileExportCommand struct {
	oneProfile
	File string `arg:"" optional:"" default:"-" help:"Where to write. Default: standard output."`
}

func (c *profileExportCommand) Run(client *operator.Client) error {
	ctx, stop := untilInterrupted()
	defer stop()
	return c.on(client).Export(ctx, c.File)
}

type profileImportCommand struct {
	oneProfile
	File    string `arg:"" help:"The archive, or - for standard input."`
	Replace bool   `help:"Overwrite a profile of that name."`
}

func (c *profileImportCommand) Run(client *operator.Client) error {
	return c.on(client).Import(c.File, c.Replace)
}

type profileDeleteCommand struct {
	oneProfile
	Force bool `help:"If its node is down, give the profile up, so that its name can be used again."`
}

func (c *profileDeleteCommand) Run(client *operator.Client) error {
	return c.on(client).Delete(c.Force)
}

type profileReserveCommand struct {
	oneProfile
	Command []string `arg:"" sep:"none" help:"The command, after --. In it, {dir} stands for the profile's user-data-dir."`
}

func (c *profileReserveCommand) Run(client *operator.Client) error {
	ctx, stop := untilInterrupted()
	defer stop()
	err := c.on(client).Reserve(ctx, c.Command)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && exit.Exited() {
		stop()
		os.Exit(exit.ExitCode()) //nolint:gocritic // what was deferred has been done
	}
	return err
}

type profileLoginCommand struct {
	oneProfile
	Page    string        `arg:"" optional:"" help:"The page to begin on, such as https://example.com/login."`
	Link    bool          `help:"Give a link even though there is a display."`
	Timeout time.Duration `default:"15m" help:"How long a link lasts, up to 1h."`
	Option  []string      `sep:"none" placeholder:"NAME=VALUE" help:"Option of a link's session, such as proxy=HOST:PORT. Implies --link. Repeatable."`

	Chrome    string   `group:"In a window" placeholder:"PATH" help:"Chrome to show. Default: the first found that has windows."`
	ChromeArg []string `group:"In a window" sep:"none" placeholder:"FLAG" help:"Further launch flag for Chrome. Repeatable."`
	NoSandbox bool     `group:"In a window" help:"Run Chrome without its sandbox."`
}

func (c *profileLoginCommand) Run(client *operator.Client) error {
	options, err := parseOptionFlags(c.Option)
	if err != nil {
		return err
	}
	ctx, stop := untilInterrupted()
	defer stop()
	window := pool.Window{Chrome: c.Chrome, Args: c.ChromeArg, NoSandbox: c.NoSandbox}
	return c.on(client).Login(ctx, profiles.Login{Page: c.Page, Window: window, Link: c.Link, Timeout: c.Timeout, Options: options})
}
