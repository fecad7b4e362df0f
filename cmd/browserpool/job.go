package main

import (
	"net/http"
	"net/url"

	"github.com/browserpool/browserpool/cmd/internal/collect"
	"github.com/browserpool/browserpool/cmd/internal/userfile"
)

type jobCommands struct {
	Job struct {
		Submit jobSubmitCommand `cmd:"" help:"Store pages or a script as a job, and print its id."`
		Fetch  jobFetchCommand  `cmd:"" help:"Wait for a job, and save its results."`
		List   jobListCommand   `cmd:"" help:"List your jobs, newest first."`
		Show   jobShowCommand   `cmd:"" help:"Show a job and its pages."`
		Cancel jobCancelCommand `cmd:"" help:"Stop jobs, and keep the results that they have."`
		Delete jobDeleteCommand `cmd:"" help:"Delete jobs with their results."`
	} `cmd:"" help:"Have a running node do work later, and collect it."`
	Watch watchCommands `cmd:"" help:"Have it load pages on a schedule, and say when they change."`
}

// pageFlags name pages. It has the fields of [userfile.Pages].
type pageFlags struct {
	Pages  []string `arg:"" optional:"" sep:"none" name:"page" help:"Addresses of pages."`
	List   string   `short:"l" placeholder:"FILE" help:"File of addresses: one on each line, or a column of a CSV file. - is standard input."`
	Column string   `placeholder:"HEADING" help:"Which column that is, if several could be."`
}

type jobSubmitCommand struct {
	pageFlags
	nodeFlags
	Format  string `short:"f" help:"html (the default), text, markdown, screenshot, pdf or scrape."`
	Body    string `xor:"body" placeholder:"FILE" help:"JSON file with further fields of the request, such as waits and options."`
	Script  string `xor:"body" placeholder:"FILE" help:"Run this script, in YAML or JSON, in place of pages."`
	Device  string `help:"Phone or tablet to emulate, such as 'iPhone 15'."`
	Profile string `help:"Browser profile to run on."`
	Cookies string `placeholder:"JAR" help:"Cookie jar to join."`
	Webhook string `placeholder:"URL" help:"Where to post the job when it ends."`
	Output  string `short:"o" placeholder:"DIR" help:"Wait for the job, and save its results in this folder; - prints them."`
}

func (c *jobSubmitCommand) Run(node collect.Node) error {
	request, err := userfile.Job(userfile.Pages(c.pageFlags), c.Body, c.Script, map[string]string{"format": c.Format, "device": c.Device, "webhook": c.Webhook})
	if err != nil {
		return err
	}
	return node.SubmitJob(request, url.Values{"profile": {c.Profile}, "cookies": {c.Cookies}}, c.Output)
}

type jobFetchCommand struct {
	ID string `arg:""`
	nodeFlags
	Output string `short:"o" default:"." placeholder:"DIR" help:"Folder for the results; - prints them. Default: this one."`
}

func (c *jobFetchCommand) Run(node collect.Node) error { return node.FetchJob(c.ID, c.Output) }

// listFlags are for a command that lists things.
type listFlags struct {
	nodeFlags
	Limit int  `positive:"" default:"100" help:"How many to list."`
	JSON  bool `help:"Print them as JSON."`
}

type jobListCommand struct {
	listFlags
	Search string `placeholder:"WORDS" help:"Only those with these words in their id, name, labels or addresses."`
	State  string `help:"Only those that are queued, running, done, failed, cancelled, succeeded, partly_failed or with_failures."`
}

func (c *jobListCommand) Run(node collect.Node) error {
	return node.Jobs(collect.Filter{Search: c.Search, State: c.State}, c.Limit, c.JSON)
}

type jobShowCommand struct {
	ID string `arg:""`
	nodeFlags
	State string `help:"Only the pages that are queued, running, done, failed or cancelled."`
	JSON  bool   `help:"Print it as JSON."`
}

func (c *jobShowCommand) Run(node collect.Node) error {
	return node.ShowJob(c.ID, collect.Filter{State: c.State}, c.JSON)
}

// idFlags are for a command that acts on jobs or watches.
type idFlags struct {
	IDs []string `arg:"" name:"id"`
	nodeFlags
}

type (
	jobCancelCommand struct{ idFlags }
	jobDeleteCommand struct{ idFlags }
)

func (c *jobCancelCommand) Run(node collect.Node) error { return node.CancelJobs(c.IDs) }

func (c *jobDeleteCommand) Run(node collect.Node) error {
	return node.Each(c.IDs, http.MethodDelete, "jobs", "", "deleted")
}
