package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"os"
	"os/signal"
	"path/filepath"
	"syscall"
	"text/tabwriter"
	"time"

	"golang.org/x/term"

	"github.com/browserpool/browserpool/cmd/internal/operator"
	"github.com/browserpool/browserpool/internal/profile"
)

type profileFlags struct {
	IdleProfileTTL time.Duration `default:"5m" help:"Close a profile's Chrome after this long with no session; 0 for at once."`
}

type profileCommands struct {
	Profile struct {
		List    profileListCommand    `cmd:"" help:"List the profiles."`
		Login   profileLoginCommand   `cmd:"" help:"Log in by hand: in a window if there is a display, or else by a link."`
		Reserve profileReserveCommand `cmd:"" help:"Run a command on the node's machine while nothing else has the profile."`
		Export  profileExportCommand  `cmd:"" help:"Save a profile's cookies and storage as a .tar.gz."`
		Import  profileImportCommand  `cmd:"" help:"Make a profile from such an archive."`
		Delete  profileDeleteCommand  `cmd:"" help:"Delete a profile."`
	} `cmd:"" help:"Manage the profiles that keep logins."`
}

// oneProfile says which profile a command is about.
type oneProfile struct {
	Name string `arg:"" help:"The profile, as in ?profile=NAME."`
	nodeFlags
	Tenant string `help:"Whose profile it is. Default: the access token's tenant."`
}

// ask makes a request about the profile. The caller must close the answer's body.
func (c *oneProfile) ask(ctx context.Context, method, part string, query url.Values, body io.Reader) (*http.Response, error) {
	name, err := profile.ParseName(c.Name)
	if err != nil {
		return nil, fmt.Errorf("a profile's name must be %w", err)
	}
	client, err := operator.New(c.URL, c.Token)
	if err != nil {
		return nil, err
	}
	if c.Tenant != "" {
		query.Set("tenant", c.Tenant)
	}
	return client.Do(ctx, method, "/profiles/"+name+part+"?"+query.Encode(), "", body)
}

func untilInterrupted() (context.Context, context.CancelFunc) {
	return signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
}

type profileListCommand struct {
	nodeFlags
	Tenant string `help:"Whose profiles they are. Default: the access token's tenant."`
	JSON   bool   `help:"Print the JSON of /profiles."`
}

func (c *profileListCommand) Run() error {
	answer, err := c.call(http.MethodGet, "/profiles"+tenantQuery(c.Tenant))
	if err != nil {
		return err
	}
	if c.JSON {
		_, err = os.Stdout.Write(answer)
		return err
	}
	var list struct {
		Profiles []struct {
			Name, State, Node string
			Sessions          int
		}
	}
	if err := json.Unmarshal(answer, &list); err != nil {
		return fmt.Errorf("read the profiles: %w", err)
	}
	table := tabwriter.NewWriter(os.Stdout, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tSTATE\tSESSIONS\tNODE")
	for _, p := range list.Profiles {
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\n", p.Name, p.State, p.Sessions, p.Node)
	}
	return table.Flush()
}

type profileExportCommand struct {
	oneProfile
	File string `arg:"" optional:"" default:"-" help:"Where to write. Default: standard output."`
}

func (c *profileExportCommand) Run() error {
	if c.File == "-" && term.IsTerminal(int(os.Stdout.Fd())) {
		return errors.New("a terminal cannot show an archive; name a file after the profile")
	}
	ctx, stop := untilInterrupted()
	defer stop()
	response, err := c.ask(ctx, http.MethodGet, "/archive", url.Values{}, nil)
	if err != nil {
		return err
	}
	defer response.Body.Close()
	return saveSecret(c.File, response.Body)
}

// saveSecret writes an export to a file that only this user may read. One that breaks off leaves an earlier file as it was.
func saveSecret(file string, content io.Reader) error {
	if file == "-" {
		_, err := io.Copy(os.Stdout, content)
		return err
	}
	if info, err := os.Stat(file); err == nil && !info.Mode().IsRegular() { // a pipe or a device must not be replaced
		out, err := os.OpenFile(file, os.O_WRONLY, 0)
		if err != nil {
			return err
		}
		_, err = io.Copy(out, content)
		return errors.Join(err, out.Close())
	}
	if target, err := filepath.EvalSymlinks(file); err == nil {
		file = target
	}
	part, err := os.CreateTemp(filepath.Dir(file), ".browserpool-export-")
	if err != nil {
		return fmt.Errorf("cannot write %s: %w", file, errors.Unwrap(err))
	}
	defer os.Remove(part.Name())
	_, err = io.Copy(part, content)
	if err = errors.Join(err, part.Sync(), part.Close()); err != nil {
		return fmt.Errorf("the export broke off: %w", err)
	}
	return os.Rename(part.Name(), file)
}

type profileImportCommand struct {
	oneProfile
	File    string `arg:"" help:"The archive, or - for standard input."`
	Replace bool   `help:"Overwrite a profile of that name."`
}

func (c *profileImportCommand) Run() (err error) {
	archive := os.Stdin
	if c.File != "-" {
		if archive, err = os.Open(c.File); err != nil {
			return err
		}
		defer archive.Close()
	}
	if info, err := archive.Stat(); err == nil && info.IsDir() {
		return fmt.Errorf("%s is a folder; pack it first, with tar czf profile.tar.gz -C %[1]q Default", c.File)
	}
	return c.change(http.MethodPut, "/archive", url.Values{"replace": {fmt.Sprint(c.Replace)}}, archive, "imported")
}

type profileDeleteCommand struct {
	oneProfile
	Force bool `help:"If its node is down, give the profile up, so that its name can be used again."`
}

func (c *profileDeleteCommand) Run() error {
	return c.change(http.MethodDelete, "", url.Values{"force": {fmt.Sprint(c.Force)}}, nil, "deleted")
}

func (c *oneProfile) change(method, part string, query url.Values, body io.Reader, outcome string) error {
	response, err := c.ask(context.Background(), method, part, query, body)
	if err != nil {
		return err
	}
	fmt.Println(outcome, c.Name)
	return response.Body.Close()
}
