package operator

import (
	"encoding/json"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"time"

	"golang.org/x/term"
)

const (
	watchInterval = time.Second
	clearScreen   = "\x1b[H\x1b[2J"
)

// Status prints the fleet's load. A watch goes on for ever: it outlasts a restart,
// but not an address or a token that is wrong from the start.
func (c *Client) Status(watch, asJSON bool) error {
	show := func() error {
		return list(c, "status", "", asJSON, func(w io.Writer, s status) {
			if watch && term.IsTerminal(int(os.Stdout.Fd())) {
				fmt.Print(clearScreen)
			} else if watch {
				defer fmt.Fprintln(w)
			}
			writeStatus(w, s)
		})
	}
	if err := show(); err != nil || !watch {
		return err
	}
	for {
		time.Sleep(watchInterval)
		if err := show(); err != nil {
			fmt.Fprintln(os.Stderr, err)
		}
	}
}

// Sessions prints a tenant's sessions and waiters, or for no tenant all that the access token may see.
func (c *Client) Sessions(tenant string, asJSON bool) error {
	return list(c, "sessions", tenant, asJSON, writeSessions)
}

// Profiles prints a tenant's profiles.
func (c *Client) Profiles(tenant string, asJSON bool) error {
	return list(c, "profiles", tenant, asJSON, writeProfiles)
}

// Kill ends sessions.
func (c *Client) Kill(tenant string, names []string) error {
	return Each(names, "ended", func(name string) ([]byte, error) {
		return c.Call(http.MethodDelete, "/sessions/"+url.PathEscape(name)+tenantQuery(tenant))
	})
}

// Drain gives a node no new sessions, or undoes that. No name means the node that answers.
func (c *Client) Drain(node string, undo bool) error {
	target := struct{ Node string }{node}
	if node == "" {
		answer, err := c.Call(http.MethodGet, "/status")
		if err != nil {
			return err
		}
		if err := json.Unmarshal(answer, &target); err != nil {
			return fmt.Errorf("read the status: %w", err)
		}
	}
	method, outcome := http.MethodPut, "takes no new sessions; those that it has go on"
	if undo {
		method, outcome = http.MethodDelete, "is no longer drained"
	}
	if _, err := c.Call(method, "/nodes/"+url.PathEscape(target.Node)+"/drain"); err != nil {
		return err
	}
	fmt.Println(target.Node, outcome)
	return nil
}

func tenantQuery(tenant string) string {
	if tenant == "" {
		return ""
	}
	return "?tenant=" + url.QueryEscape(tenant)
}
