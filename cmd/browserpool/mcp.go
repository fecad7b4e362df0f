package main

import (
	"context"
	"errors"
	"net/url"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/browserpool/browserpool/cmd/internal/mcpbridge"
	"github.com/browserpool/browserpool/cmd/internal/operator"
)

type mcpCommands struct {
	MCP mcpCommand `cmd:"" name:"mcp" help:"Serve the Model Context Protocol on standard input and output."`
}

type mcpCommand struct {
	Option []string `sep:"none" placeholder:"NAME=VALUE" help:"Option of every session, such as timezone=Europe/Berlin or profile=work. Repeatable."`
	URL    string   `aliases:"server" help:"Address of a node. Also BROWSERPOOL_URL. Default: none, and Chrome is started here."`
	Token  string   `help:"Access token, unless the URL has one. Also BROWSERPOOL_TOKEN."`
	ownNodeFlags
}

func (c *mcpCommand) Run() error {
	query := url.Values{}
	for _, option := range c.Option {
		name, value, ok := strings.Cut(option, "=")
		if !ok {
			return errors.New("write each --option as NAME=VALUE")
		}
		query.Add(name, value)
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	bridge := func(address, token string) error {
		client, err := operator.New(address, token)
		if err != nil {
			return err
		}
		return mcpbridge.Run(ctx, client, query)
	}
	switch {
	case c.URL != "":
		return bridge(c.URL, c.Token)
	case query.Has("profile") || query.Has("cookies"):
		return errors.New("profiles and cookie jars are a node's; set --url to its address")
	default:
		return c.withOwnNode(bridge)
	}
}

func (c *serveCommand) addScripts(n *node) error {
	n.capture.AddScripts()
	return nil
}
