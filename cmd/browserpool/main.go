// Command browserpool is a proxy that queues CDP clients and gives each a
// private browser in a pooled Chrome.
package main

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"runtime"
	"runtime/debug"
	"syscall"

	"github.com/alecthomas/kong"

	"github.com/browserpool/browserpool/cmd/internal/collect"
	"github.com/browserpool/browserpool/cmd/internal/operator"
	"github.com/browserpool/browserpool/cmd/internal/settings"
)

// exitUsage is the exit code of a command line that cannot be parsed. Any other failure is 1.
const exitUsage = 2

// clientCommands ask a node that runs elsewhere, and so are on every system.
type clientCommands struct {
	Status   statusCommand   `cmd:"" help:"Show a running fleet's load, nodes and browsers."`
	Sessions sessionsCommand `cmd:"" help:"List its sessions and waiters."`
	Records  recordsCommands `cmd:"" help:"Look into sessions that have ended."`
	Inspect  inspectCommand  `cmd:"" help:"Offer a running session on a local port, for chrome://inspect."`
	Kill     killCommand     `cmd:"" help:"End sessions by name."`
	Drain    drainCommand    `cmd:"" help:"Give a node no new sessions, or undo that."`
	Render   renderCommand   `cmd:"" help:"Turn a page into HTML, text, Markdown, an image, a PDF or JSON."`
	MCP      mcpCommand      `cmd:"" name:"mcp" help:"Serve the Model Context Protocol on standard input and output."`
	jarCommands
	jobCommands
	Tunnel tunnelCommand `cmd:"" help:"Offer a server on a local address, with this machine's files and localhost."`
}

// ownCommands need no node.
type ownCommands struct {
	Bench      benchCommand      `cmd:"" help:"Measure CDP endpoints side by side."`
	Completion completionCommand `cmd:"" help:"Print a completion script for bash, zsh or fish."`
	Version    versionCommand    `cmd:"" help:"Print the version."`
}

func main() {
	var cli commands
	parser := newParser(&cli)
	args := os.Args[1:]
	switch {
	case len(args) == 0:
		args = []string{"--help"}
	case args[0] == "help":
		args = append(args[1:], "--help")
	case args[0] == "--version":
		args = []string{"version"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		parser.Errorf("%v (see browserpool --help)", settings.Explain(err))
		os.Exit(exitUsage)
	}
	if err = cli.fill(command, os.Getenv); err == nil {
		err = run(command)
	}
	if err != nil {
		parser.Fatalf("%v", err)
	}
}

func newParser(cli *commands) *kong.Kong {
	return kong.Must(cli,
		settings.Decimal(),
		kong.ConfigureHelp(kong.HelpOptions{Compact: true}),
		kong.Name("browserpool"),
		kong.Description("A proxy that queues CDP clients and gives each a private browser in a pooled Chrome."),
	)
}

// run hands a command that has [nodeFlags] the node that they name, in the form that its Run asks for.
func run(command *kong.Context) error {
	flags, asksNode := command.Selected().Target.Addr().Interface().(interface{ node() nodeFlags })
	if !asksNode {
		return command.Run()
	}
	client, err := operator.New(flags.node().URL, flags.node().Token)
	if err != nil {
		return err
	}
	return command.Run(client, collect.Node{Client: client})
}

func untilInterrupted() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
}

type versionCommand struct{}

func (versionCommand) Run() error {
	fmt.Println("browserpool", version(), runtime.Version(), runtime.GOOS+"/"+runtime.GOARCH)
	return nil
}

func version() string {
	if build, ok := debug.ReadBuildInfo(); ok {
		return build.Main.Version
	}
	return "(unknown)"
}
