package main

import (
	"errors"
	"fmt"
	"net/http"

	"github.com/browserpool/browserpool/cmd/internal/collect"
	"github.com/browserpool/browserpool/cmd/internal/userfile"
)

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
	Frames        *string  `json:"frames" help:"Whose frames count: same-site (the default), all or none."`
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

func (c *definitionFlags) definitions() ([]userfile.Object, error) {
	return userfile.Definitions(c.File, userfile.Pages(c.pageFlags), c.watchFields)
}

type watchAddCommand struct{ definitionFlags }

func (c *watchAddCommand) Run(node collect.Node) error {
	definitions, err := c.definitions()
	if err != nil {
		return err
	}
	return node.AddWatches(definitions)
}

type watchEditCommand struct {
	ID string `arg:""`
	definitionFlags
}

func (c *watchEditCommand) Run(node collect.Node) error {
	definitions, err := c.definitions()
	switch {
	case err != nil:
		return err
	case len(definitions) > 1:
		return fmt.Errorf("%s defines %d watches; edit takes one", c.File, len(definitions))
	case len(definitions[0]) == 0:
		return errors.New("there is nothing to change; give pages, flags or --file")
	}
	return node.EditWatch(c.ID, definitions[0])
}

type watchListCommand struct {
	listFlags
	Search string `placeholder:"WORDS" help:"Only those with these words in their id, name, label or addresses."`
	State  string `help:"Only those that are active, paused, pending or new, or whose last run is changed, failed, partial, baseline or unchanged."`
}

func (c *watchListCommand) Run(node collect.Node) error {
	return node.Watches(collect.Filter{Search: c.Search, State: c.State}, c.Limit, c.JSON)
}

type watchHistoryCommand struct {
	ID string `arg:""`
	listFlags
	State string `help:"Only the runs that are changed, failed, partial, baseline or unchanged."`
}

func (c *watchHistoryCommand) Run(node collect.Node) error {
	return node.Runs(c.ID, collect.Filter{State: c.State}, c.Limit, c.JSON)
}

// oneWatchFlags name a watch.
type oneWatchFlags struct {
	ID string `arg:""`
	nodeFlags
}

type watchShowCommand struct{ oneWatchFlags }

func (c *watchShowCommand) Run(node collect.Node) error { return node.ShowWatch(c.ID) }

type watchRunCommand struct {
	oneWatchFlags
	Detach bool `short:"d" help:"Print the run's id, and do not wait for it."`
}

func (c *watchRunCommand) Run(node collect.Node) error { return node.RunWatch(c.ID, c.Detach) }

// runFlags name one of a watch's runs.
type runFlags struct {
	oneWatchFlags
	RunID string `arg:"" optional:"" name:"run" help:"As history lists it."`
}

type watchDiffCommand struct{ runFlags }

func (c *watchDiffCommand) Run(node collect.Node) error { return node.ShowRun(c.ID, c.RunID) }

type watchFetchCommand struct {
	runFlags
	Output string `short:"o" default:"." placeholder:"DIR" help:"Folder for the archives. Default: this one."`
}

func (c *watchFetchCommand) Run(node collect.Node) error {
	return node.FetchRun(c.ID, c.RunID, c.Output)
}

type (
	watchPauseCommand  struct{ idFlags }
	watchResumeCommand struct{ idFlags }
	watchDeleteCommand struct{ idFlags }
)

func (c *watchPauseCommand) Run(node collect.Node) error {
	return node.Each(c.IDs, http.MethodPost, "watches", "/pause", "paused")
}
func (c *watchResumeCommand) Run(node collect.Node) error {
	return node.Each(c.IDs, http.MethodPost, "watches", "/resume", "resumed")
}
func (c *watchDeleteCommand) Run(node collect.Node) error {
	return node.Each(c.IDs, http.MethodDelete, "watches", "", "deleted")
}
