package main

import (
	"context"
	"errors"
	"net/url"
	"strings"

	"github.com/browserpool/browserpool/cmd/internal/operator"
)

// anyNodeFlags are for a command that opens sessions, on a running node or else on one of its own.
type anyNodeFlags struct {
	Option []string `sep:"none" placeholder:"NAME=VALUE" help:"Option of the session, such as timezone=Europe/Berlin or profile=work. Repeatable."`
	URL    string   `aliases:"server" help:"Address of a node. Also BROWSERPOOL_URL. Default: none, and Chrome is started here."`
	Token  string   `help:"Access token, unless the URL has one. Also BROWSERPOOL_TOKEN."`
	ownNodeFlags
}

// withNode passes use the node and the sessions' options. Its context ends at a signal.
func (c *anyNodeFlags) withNode(use func(context.Context, *operator.Client, url.Values) error) error {
	query, err := parseOptionFlags(c.Option)
	if err != nil {
		return err
	}
	ctx, stop := untilInterrupted()
	defer stop()
	ask := func(address, token string) error {
		client, err := operator.New(address, token)
		if err != nil {
			return err
		}
		return use(ctx, client, query)
	}
	switch {
	case c.URL != "":
		return ask(c.URL, c.Token)
	case query.Has("profile") || query.Has("cookies"):
		return errors.New("profiles and cookie jars are a node's; set --url to its address")
	default:
		return c.withOwnNode(ask)
	}
}

// parseOptionFlags turns the values of --option into a session's options.
func parseOptionFlags(flags []string) (url.Values, error) {
	query := url.Values{}
	for _, flag := range flags {
		name, value, ok := strings.Cut(flag, "=")
		if !ok {
			return nil, errors.New("write each --option as NAME=VALUE")
		}
		query.Add(name, value)
	}
	return query, nil
}
