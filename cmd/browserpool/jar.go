package main

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"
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

func (c *jarFlags) route(name string) string {
	return "/jars/" + url.PathEscape(name) + tenantQuery(c.Tenant)
}

// jarName is a jar's name on the command line. An empty one would name the list of jars.
type jarName string

func (n jarName) Validate() error {
	if n == "" {
		return errors.New("the jar's name is empty")
	}
	return nil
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
	Name jarName `arg:"" help:"Jar to save."`
	File string  `arg:"" optional:"" default:"-" help:"File to write, which only its owner can read. Default: standard output."`
	jarFlags
}

func (c *jarExportCommand) Run() error {
	answer, err := c.call(http.MethodGet, c.route(string(c.Name)))
	if err != nil {
		return err
	}
	var state bytes.Buffer
	if err := json.Indent(&state, answer, "", "  "); err != nil {
		return fmt.Errorf("read the jar: %w", err)
	}
	if c.File == "-" {
		_, err = state.WriteTo(os.Stdout)
		return err
	}
	return os.WriteFile(c.File, state.Bytes(), 0o600)
}

type jarImportCommand struct {
	Name jarName  `arg:"" help:"Jar to add to. It is made if there is none."`
	File *os.File `arg:"" help:"A storageState or a JSON list of cookies, or - for standard input."`
	jarFlags
	Replace bool `help:"Remove the jar's other cookies."`
}

func (c *jarImportCommand) Run() error {
	client, err := operator.New(c.URL, c.Token)
	if err != nil {
		return err
	}
	if info, err := c.File.Stat(); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder; name a storageState file", c.File.Name())
	}
	method := http.MethodPost
	if c.Replace {
		method = http.MethodPut
	}
	response, err := client.Do(context.Background(), method, c.route(string(c.Name)), "application/json", c.File)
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
		if _, err := c.call(http.MethodDelete, c.route(name)); err != nil {
			failures = append(failures, err)
		} else {
			fmt.Println("deleted", name)
		}
	}
	return errors.Join(failures...)
}
