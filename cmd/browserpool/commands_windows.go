package main

import (
	"errors"

	"github.com/alecthomas/kong"

	"github.com/browserpool/browserpool/cmd/internal/settings"
)

type commands struct {
	Serve serveCommand `cmd:"" hidden:"" passthrough:""`
	clientCommands
	ownCommands
}

// fill adds the environment to a parsed command line.
func (*commands) fill(command *kong.Context, getenv func(string) string) error {
	_, err := settings.Fill(command, getenv)
	return err
}

var errNoNode = errors.New("a node runs on Linux or macOS only; start one there, and give its address in --url")

type serveCommand struct {
	Args []string `arg:"" optional:""`
}

func (*serveCommand) Run() error { return errNoNode }

type ownNodeFlags struct{}

func (*ownNodeFlags) withOwnNode(func(address, token string) error) error { return errNoNode }
