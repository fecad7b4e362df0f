package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/browserpool/browserpool/cmd/internal/operator"
)

const (
	watchInterval = time.Second
	clearScreen   = "\x1b[H\x1b[2J"
)

// nodeFlags say which running node a command asks.
type nodeFlags struct {
	URL   string `default:"http://127.0.0.1:9222" help:"Address of any node. status and drain need its --admin-listen, if it has one. Also BROWSERPOOL_URL."`
	Token string `help:"Access token, unless the URL has one. Also BROWSERPOOL_TOKEN."`
}

func (c *nodeFlags) call(method, route string) ([]byte, error) {
	client, err := operator.New(c.URL, c.Token)
	if err != nil {
		return nil, err
	}
	return client.Call(method, route)
}

type statusCommand struct {
	nodeFlags
	Watch bool `short:"w" help:"Ask again every second, until interrupted."`
	JSON  bool `help:"Print the JSON of /status, one line for each answer."`
}

func (c *statusCommand) Run() error {
	// A watch outlasts a restart, but not an address or a token that is wrong from the start.
	if err := c.show(); err != nil || !c.Watch {
		return err
	}
	for {
		time.Sleep(watchInterval)
		if err := c.show(); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}
}

func (c *statusCommand) show() error {
	answer, err := c.call(http.MethodGet, "/status")
	switch {
	case err != nil:
		return err
	case c.JSON:
		_, err = os.Stdout.Write(answer)
		return err
	case c.Watch && term.IsTerminal(int(os.Stdout.Fd())):
		fmt.Print(clearScreen)
	case c.Watch:
		defer fmt.Println()
	}
	return operator.WriteStatus(os.Stdout, answer)
}

type sessionsCommand struct {
	nodeFlags
	Tenant string `help:"List only this tenant's."`
	JSON   bool   `help:"Print the JSON of /sessions."`
}

func (c *sessionsCommand) Run() error {
	answer, err := c.call(http.MethodGet, "/sessions"+tenantQuery(c.Tenant))
	if err != nil {
		return err
	}
	if c.JSON {
		_, err = os.Stdout.Write(operator.PlainJSON(answer))
		return err
	}
	return operator.WriteSessions(os.Stdout, os.Stderr, answer)
}

func tenantQuery(tenant string) string {
	if tenant == "" {
		return ""
	}
	return "?tenant=" + url.QueryEscape(tenant)
}

type killCommand struct {
	Names []string `arg:"" sep:"none" name:"name" help:"Sessions to end, as browserpool sessions lists them."`
	nodeFlags
	Tenant string `help:"Whose sessions they are. Default: the access token's tenant."`
}

func (c *killCommand) Run() error {
	var failures []error
	for _, name := range c.Names {
		if _, err := c.call(http.MethodDelete, "/sessions/"+url.PathEscape(name)+tenantQuery(c.Tenant)); err != nil {
			failures = append(failures, err)
		} else {
			fmt.Println("ended", name)
		}
	}
	return errors.Join(failures...)
}

type drainCommand struct {
	Node string `arg:"" optional:"" help:"Node, as browserpool status lists it. Default: the one that answers at --url."`
	nodeFlags
	Undo bool `help:"Let the node take sessions again."`
}

func (c *drainCommand) Run() error {
	target := struct{ Node string }{c.Node}
	if c.Node == "" {
		answer, err := c.call(http.MethodGet, "/status")
		if err != nil {
			return err
		}
		if err := json.Unmarshal(answer, &target); err != nil {
			return fmt.Errorf("read the status: %w", err)
		}
	}
	method, outcome := http.MethodPut, "takes no new sessions; those that it has go on"
	if c.Undo {
		method, outcome = http.MethodDelete, "is no longer drained"
	}
	if _, err := c.call(method, "/nodes/"+url.PathEscape(target.Node)+"/drain"); err != nil {
		return err
	}
	fmt.Println(target.Node, outcome)
	return nil
}
