package main

import "github.com/browserpool/browserpool/cmd/internal/operator"

// nodeFlags say which running node a command asks.
type nodeFlags struct {
	URL   string `default:"http://127.0.0.1:9222" help:"Address of any node. status and drain need its --admin-listen, if it has one. Also BROWSERPOOL_URL."`
	Token string `help:"Access token, unless the URL has one. Also BROWSERPOOL_TOKEN."`
}

func (c nodeFlags) node() nodeFlags { return c }

type statusCommand struct {
	nodeFlags
	Watch bool `short:"w" help:"Ask again every second, until interrupted."`
	JSON  bool `help:"Print the JSON of /status, one line for each answer."`
}

func (c *statusCommand) Run(client *operator.Client) error { return client.Status(c.Watch, c.JSON) }

type sessionsCommand struct {
	nodeFlags
	Tenant string `help:"List only this tenant's."`
	JSON   bool   `help:"Print the JSON of /sessions."`
}

func (c *sessionsCommand) Run(client *operator.Client) error {
	return client.Sessions(c.Tenant, c.JSON)
}

type killCommand struct {
	Names []string `arg:"" sep:"none" name:"name" help:"Sessions to end, as browserpool sessions lists them."`
	nodeFlags
	Tenant string `help:"Whose sessions they are. Default: the access token's tenant."`
}

func (c *killCommand) Run(client *operator.Client) error { return client.Kill(c.Tenant, c.Names) }

type drainCommand struct {
	Node string `arg:"" optional:"" help:"Node, as browserpool status lists it. Default: the one that answers at --url."`
	nodeFlags
	Undo bool `help:"Let the node take sessions again."`
}

func (c *drainCommand) Run(client *operator.Client) error { return client.Drain(c.Node, c.Undo) }
