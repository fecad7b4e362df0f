package main

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"

	"github.com/browserpool/browserpool/cmd/internal/collect"
	"github.com/browserpool/browserpool/cmd/internal/operator"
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

func (c *nodeFlags) collector() (collect.Node, error) {
	client, err := operator.New(c.URL, c.Token)
	return collect.Node{Client: client}, err
}

// each sends one request for each id, and goes on past a failure.
func (c *nodeFlags) each(ids []string, method, collection, action, done string) error {
	var failures []error
	for _, id := range ids {
		if _, err := c.call(method, collect.Route(collection, id)+action); err != nil {
			failures = append(failures, err)
		} else {
			fmt.Println(done, id)
		}
	}
	return errors.Join(failures...)
}

// pageFlags name pages.
type pageFlags struct {
	Pages  []string `arg:"" optional:"" sep:"none" name:"page" help:"Addresses of pages."`
	List   string   `short:"l" placeholder:"FILE" help:"File of addresses: one on each line, or a column of a CSV file. - is standard input."`
	Column string   `placeholder:"HEADING" help:"Which column that is, if several could be."`
}

// into sets the URLs of a request, if any were named.
func (c *pageFlags) into(request userfile.Object) error {
	var urls []string
	for _, page := range c.Pages {
		address, ok := userfile.Address(page)
		if _, err := os.Stat(page); err == nil || !ok {
			return fmt.Errorf("%.80q is not a web address; write it like https://example.com/, or give a file of them with --list", page)
		}
		urls = append(urls, address)
	}
	if c.List != "" {
		listed, err := userfile.URLs(c.List, c.Column, func(note string) { fmt.Fprintln(os.Stderr, note) })
		if err != nil {
			return err
		}
		urls = append(urls, listed...)
	}
	if len(urls) > 0 {
		delete(request, "url")
		request.Set("urls", urls)
	}
	return nil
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

func (c *jobSubmitCommand) request() (userfile.Object, error) {
	request := userfile.Object{}
	if path := cmp.Or(c.Body, c.Script); path != "" {
		text, err := userfile.Read(path)
		if err != nil {
			return nil, err
		}
		if c.Script != "" {
			request.Set("yaml", text)
		} else if err := json.Unmarshal([]byte(text), &request); err != nil || request == nil {
			return nil, fmt.Errorf("%s is not a JSON object (%w); write it as the body of POST /jobs", path, cmp.Or(err, errors.New("it is null")))
		}
	}
	if err := c.into(request); err != nil {
		return nil, err
	}
	if len(request) == 0 {
		return nil, errors.New("there is nothing to do; name some pages, or give --list or --script")
	}
	for name, value := range map[string]string{"format": c.Format, "device": c.Device, "webhook": c.Webhook} {
		if value != "" {
			request.Set(name, value)
		}
	}
	return request, nil
}

func (c *jobSubmitCommand) Run() error {
	request, err := c.request()
	if err != nil {
		return err
	}
	node, err := c.collector()
	if err != nil {
		return err
	}
	var job collect.Job
	if err := node.Ask(http.MethodPost, "/jobs?"+url.Values{"profile": {c.Profile}, "cookies": {c.Cookies}}.Encode(), request, &job); err != nil {
		return err
	}
	if job.WebhookSecret != "" && request["webhookSecret"] == nil {
		fmt.Fprintln(os.Stderr, "its webhook is signed with", job.WebhookSecret)
	}
	if c.Output == "" {
		fmt.Println(job.ID)
		return nil
	}
	fmt.Fprintf(os.Stderr, "job %s goes on if you interrupt this; browserpool job fetch collects it\n", job.ID)
	return fetchJob(node, job.ID, c.Output)
}

type jobFetchCommand struct {
	ID string `arg:""`
	nodeFlags
	Output string `short:"o" default:"." placeholder:"DIR" help:"Folder for the results; - prints them. Default: this one."`
}

func (c *jobFetchCommand) Run() error {
	node, err := c.collector()
	if err != nil {
		return err
	}
	return fetchJob(node, c.ID, c.Output)
}

// fetchJob saves what there is, and fails unless every page is done.
func fetchJob(node collect.Node, id, dir string) error {
	var job collect.Job
	route := collect.Route("jobs", id)
	err := node.Follow(route + "?limit=0")
	if err == nil {
		err = node.Ask(http.MethodGet, route, nil, &job)
	}
	for i := 0; err == nil && i < len(job.Pages); i++ {
		switch page := job.Pages[i]; {
		case page.Result != "" && dir == "-":
			if err = node.Copy(os.Stdout, page.Result); len(job.Pages) > 1 {
				fmt.Println() // or one page's last line would run into the next one's first
			}
		case page.Result != "":
			err = node.Save(dir, page.Result, i, len(job.Pages), page.URL)
		}
		if page := job.Pages[i]; page.State == "failed" {
			fmt.Fprintln(os.Stderr, operator.Plain(cmp.Or(page.URL, job.Format)+": "+page.Error.Message))
		}
	}
	if err == nil && job.Progress.Done < job.Progress.Total {
		err = fmt.Errorf("the job's state is %s, with these pages done: %s", job.State, job.Progress)
	}
	return err
}

// listFlags are for a command that lists things.
type listFlags struct {
	nodeFlags
	Limit int  `positive:"" default:"100" help:"How many to list."`
	JSON  bool `help:"Print them as JSON."`
}

func printJSON(value any) error {
	encoder := json.NewEncoder(os.Stdout)
	encoder.SetIndent("", "  ")
	encoder.SetEscapeHTML(false)
	return encoder.Encode(value)
}

func list[T any](c *listFlags, route, name string, write func([]T) error) error {
	node, err := c.collector()
	if err != nil {
		return err
	}
	items, raw, err := collect.List[T](node, route, name, c.Limit)
	switch {
	case err != nil:
		return err
	case c.JSON:
		return printJSON(raw)
	case len(items) == c.Limit:
		defer fmt.Fprintln(os.Stderr, "there may be more; raise --limit")
	}
	return write(items)
}

type jobListCommand struct{ listFlags }

func (c *jobListCommand) Run() error {
	return list(&c.listFlags, "/jobs", "jobs", func(jobs []collect.Job) error { return collect.WriteJobs(os.Stdout, jobs...) })
}

type jobShowCommand struct {
	ID string `arg:""`
	nodeFlags
	JSON bool `help:"Print it as JSON."`
}

func (c *jobShowCommand) Run() error {
	node, err := c.collector()
	if err != nil {
		return err
	}
	var job collect.Job
	var raw json.RawMessage
	if err := node.Ask(http.MethodGet, collect.Route("jobs", c.ID), nil, &job, &raw); err != nil {
		return err
	}
	if c.JSON {
		return printJSON(raw)
	}
	err = collect.WriteJobs(os.Stdout, job)
	fmt.Println()
	return errors.Join(err, collect.WritePages(os.Stdout, job.Pages, job.Notifications))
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

func (c *jobCancelCommand) Run() error {
	return c.each(c.IDs, http.MethodPost, "jobs", "/cancel", "stopped")
}
func (c *jobDeleteCommand) Run() error {
	return c.each(c.IDs, http.MethodDelete, "jobs", "", "deleted")
}
