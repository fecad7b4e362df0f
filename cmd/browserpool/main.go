// Command browserpool is a proxy that queues CDP clients and gives each a
// private browser in a pooled Chrome.
package main

import (
	"fmt"
	"os"
	"runtime"
	"runtime/debug"

	"github.com/alecthomas/kong"

	"github.com/browserpool/browserpool/cmd/internal/settings"
)

type commands struct {
	Serve   serveCommand   `cmd:"" help:"Run the proxy."`
	Bench   benchCommand   `cmd:"" help:"Measure CDP endpoints side by side."`
	Version versionCommand `cmd:"" help:"Print the version."`
}

func main() {
	var cli commands
	parser := newParser(&cli)
	args := os.Args[1:]
	if len(args) == 0 {
		args = []string{"--help"}
	}
	command, err := parser.Parse(args)
	if err != nil {
		parser.Fatalf("%v (see browserpool --help)", settings.Explain(err))
	}
	parser.FatalIfErrorf(cli.fill(command, os.Getenv))
	parser.FatalIfErrorf(command.Run())
}

func newParser(cli *commands) *kong.Kong {
	return kong.Must(cli,
		settings.Decimal(),
		kong.Name("browserpool"),
		kong.Description("A proxy that queues CDP clients and gives each a private browser in a pooled Chrome."),
	)
}

// fill adds the environment and the config file to a parsed command line.
func (c *commands) fill(command *kong.Context, getenv func(string) string) error {
	return settings.Fill(command, getenv, settings.ListOf("tenants", &c.Serve.tenants))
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
