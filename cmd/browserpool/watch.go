package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"reflect"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/cmd/internal/collect"
	"github.com/browserpool/browserpool/cmd/internal/operator"
	"github.com/browserpool/browserpool/cmd/internal/userfile"
)

// maxHistory is the most runs that a watch can keep.
const maxHistory = 1000

type watchCommands struct {
	Add     watchAddCommand     `cmd:"" help:"Add a watch, or those in a file, and print the ids."`
	List    watchListCommand    `cmd:"" help:"List your watches, newest first."`
	Show    watchShowCommand    `cmd:"" help:"Print a watch as JSON, which edit --file takes back."`
	Edit    watchEditCommand    `cmd:"" help:"Change some of a watch's settings."`
	Run     watchRunCommand     `cmd:"" help:"Run a watch now, and print what came of it."`
	History watchHistoryCommand `cmd:"" help:"List a watch's runs."`
	Diff    watchDiffCommand    `cmd:"" help:"Print what came of a run: by default, the last that found a change."`
	Fetch   watchFetchCommand   `cmd:"" help:"Save a run's archives: by default, the newest that are kept."`
	Pause   watchPauseCommand   `cmd:"" help:"Stop watches' schedules."`
	Resume  watchResumeCommand  `cmd:"" help:"Start them again."`
	Delete  watchDeleteCommand  `cmd:"" help:"Delete watches with their history."`
}

// watchFields are sent under their JSON names, if they are given. An empty value clears one.
type watchFields struct {
	Name          *string  `json:"name" help:"What mail and the dashboard call it."`
	Schedule      *string  `json:"schedule" short:"s" help:"hourly, daily (the default), weekly, monthly, an interval such as 15m or 3d, or a cron line."`
	Timezone      *string  `json:"timezone" name:"zone" help:"The schedule's time zone, such as Europe/Berlin. Default: UTC."`
	StartAt       *string  `json:"startAt" placeholder:"TIME" help:"When the schedule counts from, such as 2027-01-31T09:00. Default: now."`
	Format        *string  `json:"format" short:"f" help:"What to archive: screenshot (the default), pdf, html or none."`
	Device        *string  `json:"device" help:"Phone or tablet to emulate, such as 'iPhone 15'."`
	Profile       *string  `json:"profile" help:"Browser profile to run on."`
	Cookies       *string  `json:"cookies" placeholder:"JAR" help:"Cookie jar to join."`
	Include       []string `json:"include" sep:"none" placeholder:"CSS" help:"Compare only the text of these elements. Repeatable."`
	Ignore        []string `json:"ignore" sep:"none" placeholder:"CSS" help:"Leave out the text of these. Repeatable."`
	IgnoreText    []string `json:"ignoreText" sep:"none" placeholder:"REGEXP" help:"Leave out what this matches. Repeatable."`
	Notify        *string  `json:"notify" help:"change (the default), always or never."`
	Email         []string `json:"email" sep:"none" placeholder:"ADDRESS" help:"Whom to mail. Repeatable."`
	Webhook       *string  `json:"webhook" placeholder:"URL" help:"Where to post."`
	WebhookSecret *string  `json:"webhookSecret" help:"What that is signed with. Default: one is made, which show prints."`
	History       *int     `json:"history" help:"Runs to keep. Default: 50."`
}

// definitionFlags define watches: what a file has, with the flags over it.
type definitionFlags struct {
	pageFlags
	nodeFlags
	File string `placeholder:"FILE" help:"YAML or JSON file with the fields of POST /watches. - is standard input."`
	watchFields
}

func (c *definitionFlags) definitions() (found []userfile.Object, err error) {
	found = []userfile.Object{{}}
	if c.File != "" {
		if found, err = userfile.Watches(c.File); err != nil {
			return nil, err
		}
	}
	flags := userfile.Object{}
	for field, value := range reflect.ValueOf(c.watchFields).Fields() {
		switch name := field.Tag.Get("json"); {
		case value.IsNil():
		case reflect.Indirect(value).IsZero(), reflect.DeepEqual(value.Interface(), []string{""}):
			flags.Set(name, nil)
		default:
			flags.Set(name, value.Interface())
		}
	}
	if err := c.into(flags); err != nil {
		return nil, err
	}
	for _, definition := range found {
		for name, value := range flags {
			definition[name] = value
		}
		if flags["urls"] != nil {
			delete(definition, "url")
		}
	}
	return found, nil
}

type watchAddCommand struct{ definitionFlags }

// Run adds all or none, so that a file can be corrected and given again.
func (c *watchAddCommand) Run() error {
	definitions, err := c.definitions()
	if err != nil {
		return err
	}
	node, err := c.collector()
	if err != nil {
		return err
	}
	var ids []string
	for i, definition := range definitions {
		var watch collect.Watch
		err := node.Ask(http.MethodPost, "/watches", definition, &watch)
		if err == nil {
			ids = append(ids, watch.ID)
			continue
		}
		if len(definitions) > 1 {
			err = fmt.Errorf("watch %d of %d: %w", i+1, len(definitions), err)
		}
		for _, id := range ids {
			if node.Ask(http.MethodDelete, collect.Route("watches", id), nil) != nil {
				fmt.Println(id)
			}
		}
		return err
	}
	fmt.Println(strings.Join(ids, "\n"))
	return nil
}

type watchEditCommand struct {
	ID string `arg:""`
	definitionFlags
}

func (c *watchEditCommand) Run() error {
	definitions, err := c.definitions()
	switch {
	case err != nil:
		return err
	case len(definitions) > 1:
		return fmt.Errorf("%s defines %d watches; edit takes one", c.File, len(definitions))
	case len(definitions[0]) == 0:
		return errors.New("there is nothing to change; give pages, flags or --file")
	}
	node, err := c.collector()
	if err != nil {
		return err
	}
	var watch collect.Watch
	if err := node.Ask(http.MethodPatch, collect.Route("watches", c.ID), definitions[0], &watch); err != nil {
		return err
	}
	return collect.WriteWatches(os.Stdout, watch)
}

type watchListCommand struct{ listFlags }

func (c *watchListCommand) Run() error {
	return list(&c.listFlags, "/watches", "watches", func(watches []collect.Watch) error { return collect.WriteWatches(os.Stdout, watches...) })
}

type watchHistoryCommand struct {
	ID string `arg:""`
	listFlags
}

func (c *watchHistoryCommand) Run() error {
	return list(&c.listFlags, collect.Route("watches", c.ID, "runs"), "runs", func(runs []collect.Run) error { return collect.WriteRuns(os.Stdout, runs) })
}

// oneWatchFlags name a watch.
type oneWatchFlags struct {
	ID string `arg:""`
	nodeFlags
}

type watchShowCommand struct{ oneWatchFlags }

func (c *watchShowCommand) Run() error {
	answer, err := c.call(http.MethodGet, collect.Route("watches", c.ID))
	if err != nil {
		return err
	}
	return printJSON(json.RawMessage(answer))
}

type watchRunCommand struct {
	oneWatchFlags
	Detach bool `short:"d" help:"Print the run's id, and do not wait for it."`
}

func (c *watchRunCommand) Run() error {
	node, err := c.collector()
	if err != nil {
		return err
	}
	var run collect.Run
	if err := node.Ask(http.MethodPost, collect.Route("watches", c.ID, "run"), nil, &run); err != nil {
		return err
	}
	if c.Detach {
		fmt.Println(run.ID)
		return nil
	}
	route := collect.Route("watches", c.ID, "runs", run.ID)
	if err = node.Follow(route); err == nil {
		err = node.Ask(http.MethodGet, route, nil, &run)
	}
	if err == nil {
		err = printRun(node, run)
	}
	if err == nil && run.Failed > 0 {
		err = fmt.Errorf("%d of %d pages failed", run.Failed, len(run.Pages))
	}
	return err
}

func printRun(node collect.Node, run collect.Run) error {
	if err := collect.WritePages(os.Stdout, run.Pages, run.Notifications); err != nil {
		return err
	}
	for _, page := range run.Pages {
		if page.Diff == "" {
			continue
		}
		var diff strings.Builder
		if err := node.Copy(&diff, page.Diff); err != nil {
			return err
		}
		fmt.Print(operator.Plain("\n" + page.URL + "\n" + diff.String()))
	}
	return nil
}

// runFlags name one of a watch's runs.
type runFlags struct {
	oneWatchFlags
	RunID string `arg:"" optional:"" name:"run" help:"As history lists it."`
}

// find returns the run that was named, or else the newest with a page that has what is wanted.
func (c *runFlags) find(what string, wanted func(collect.Page) bool) (node collect.Node, run collect.Run, err error) {
	if node, err = c.collector(); err != nil {
		return node, run, err
	}
	runs := []collect.Run{{ID: c.RunID}}
	if c.RunID == "" {
		runs, _, err = collect.List[collect.Run](node, collect.Route("watches", c.ID, "runs"), "runs", maxHistory)
	}
	for _, run := range runs {
		err := node.Ask(http.MethodGet, collect.Route("watches", c.ID, "runs", run.ID), nil, &run)
		if err != nil || c.RunID != "" || slices.ContainsFunc(run.Pages, wanted) {
			return node, run, err
		}
	}
	if err == nil {
		err = fmt.Errorf("no run in that watch's history has %s", what)
	}
	return node, run, err
}

type watchDiffCommand struct{ runFlags }

func (c *watchDiffCommand) Run() error {
	node, run, err := c.find("a change", func(page collect.Page) bool { return page.Diff != "" })
	if err != nil {
		return err
	}
	return printRun(node, run)
}

type watchFetchCommand struct {
	runFlags
	Output string `short:"o" default:"." placeholder:"DIR" help:"Folder for the archives. Default: this one."`
}

func (c *watchFetchCommand) Run() error {
	archived := func(page collect.Page) bool { return page.Archive != "" }
	node, run, err := c.find("an archive", archived)
	if err == nil && !slices.ContainsFunc(run.Pages, archived) {
		err = errors.New("that run has no archive; leave out its id for the newest that has")
	}
	for i, page := range run.Pages {
		if err == nil && archived(page) {
			err = node.Save(c.Output, page.Archive, i, len(run.Pages), page.URL)
		}
	}
	return err
}

type (
	watchPauseCommand  struct{ idFlags }
	watchResumeCommand struct{ idFlags }
	watchDeleteCommand struct{ idFlags }
)

func (c *watchPauseCommand) Run() error {
	return c.each(c.IDs, http.MethodPost, "watches", "/pause", "paused")
}
func (c *watchResumeCommand) Run() error {
	return c.each(c.IDs, http.MethodPost, "watches", "/resume", "resumed")
}
func (c *watchDeleteCommand) Run() error {
	return c.each(c.IDs, http.MethodDelete, "watches", "", "deleted")
}
