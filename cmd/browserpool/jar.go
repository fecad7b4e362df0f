package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/browserpool/browserpool/cmd/internal/operator"
)

type jarCommands struct {
	Jar struct {
		List   jarListCommand   `cmd:"" help:"List the jars."`
		Export jarExportCommand `cmd:"" help:"Save a jar as a Playwright storageState."`
		Import jarImportCommand `cmd:"" help:"Add the cookies of a Playwright storageState to a jar."`
		Delete jarDeleteCommand `cmd:"" help:"Delete jars, which logs out the sessions that use them."`
	} `cmd:"" help:"Manage the cookie jars that sessions share."`
}

type jarFlags struct {
	nodeFlags
	Tenant string `help:"Whose jars they are. Default: the access token's tenant."`
}

// route refuses the names that would make it another route. The node judges the rest.
func (c *jarFlags) route(name string) (string, error) {
	if strings.Trim(name, "./") == "" {
		return "", fmt.Errorf("%q is not a jar's name; browserpool jar list shows those that there are", name)
	}
	return "/jars/" + url.PathEscape(name) + tenantQuery(c.Tenant), nil
}

func (c *jarFlags) callJar(method, name string) ([]byte, error) {
	route, err := c.route(name)
	if err != nil {
		return nil, err
	}
	return c.call(method, route)
}

type jarListCommand struct {
	jarFlags
	JSON bool `help:"Print the JSON of /jars."`
}

func (c *jarListCommand) Run() error {
	answer, err := c.call(http.MethodGet, "/jars"+tenantQuery(c.Tenant))
	if err != nil {
		return err
	}
	if c.JSON {
		_, err = os.Stdout.Write(answer)
		return err
	}
	var list struct {
		Jars []struct {
			Name, Problem string
			Cookies       int
			UpdatedAt     time.Time
		}
	}
	if err := json.Unmarshal(answer, &list); err != nil {
		return fmt.Errorf("read the jars: %w", err)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tCOOKIES\tUPDATED")
	for _, jar := range list.Jars {
		fmt.Fprintf(table, "%s\t%d\t%s\n", jar.Name, jar.Cookies, cmp.Or(jar.Problem, jar.UpdatedAt.Format(time.RFC3339)))
	}
	return table.Flush()
}

type jarExportCommand struct {
	Name string `arg:"" help:"Jar to save."`
	File string `arg:"" optional:"" default:"-" help:"File to write, which only its owner can read. Default: standard output."`
	jarFlags
}

func (c *jarExportCommand) Run() error {
	answer, err := c.callJar(http.MethodGet, c.Name)
	if err != nil {
		return err
	}
	var state bytes.Buffer
	if err := json.Indent(&state, answer, "", "  "); err != nil {
		return fmt.Errorf("read the jar: %w", err)
	}
	return saveSecret(c.File, &state)
}

type jarImportCommand struct {
	Name string `arg:"" help:"Jar to add to. It is made if there is none."`
	File string `arg:"" help:"A storageState or a JSON list of cookies, or - for standard input."`
	jarFlags
	Replace bool `help:"Remove the jar's other cookies."`
}

func (c *jarImportCommand) Run() error {
	client, err := operator.New(c.URL, c.Token)
	if err != nil {
		return err
	}
	route, err := c.route(c.Name)
	if err != nil {
		return err
	}
	file := io.Reader(os.Stdin)
	if c.File != "-" {
		content, err := os.ReadFile(c.File)
		if err != nil {
			return err
		}
		file = bytes.NewReader(content)
	}
	method := http.MethodPost
	if c.Replace {
		method = http.MethodPut
	}
	response, err := client.Do(context.Background(), method, route, "application/json", file)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	var answer struct {
		Cookies, Imported int
		Warnings          []string
	}
	if err := json.NewDecoder(response.Body).Decode(&answer); err != nil {
		return fmt.Errorf("read the node's answer: %w", err)
	}
	for _, warning := range answer.Warnings {
		fmt.Fprintln(os.Stderr, "warning:", warning)
	}
	fmt.Printf("imported %d into %s, which now has %d\n", answer.Imported, c.Name, answer.Cookies)
	return nil
}

type jarDeleteCommand struct {
	Names []string `arg:"" sep:"none" name:"name" help:"Jars to delete."`
	jarFlags
}

func (c *jarDeleteCommand) Run() error {
	var failures []error
	for _, name := range c.Names {
		if _, err := c.callJar(http.MethodDelete, name); err != nil {
			failures = append(failures, err)
		} else {
			fmt.Println("deleted", name)
		}
	}
	return errors.Join(failures...)
}
