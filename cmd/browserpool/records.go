package main

import (
	"net/http"
	"net/url"

	"github.com/browserpool/browserpool/cmd/internal/collect"
)

type recordsCommands struct {
	List   recordsListCommand   `cmd:"" default:"withargs" help:"List the records of sessions, newest first. The word list may be left out."`
	Show   recordsShowCommand   `cmd:"" help:"Show a record with its timeline."`
	Fetch  recordsFetchCommand  `cmd:"" help:"Save a record with its logs and videos."`
	Delete recordsDeleteCommand `cmd:"" help:"Delete records with their files."`
}

type recordsListCommand struct {
	listFlags
	Label   []string `sep:"none" help:"Only those with this label, such as build:812. Repeatable."`
	Name    string   `help:"Only those of sessions with this name."`
	Tenant  string   `help:"Only this tenant's."`
	Ending  string   `placeholder:"REASON" help:"Only those with this ending or refusal, such as idle_timeout."`
	Failed  bool     `help:"Only those that failed."`
	Since   string   `placeholder:"TIME" help:"Only those since then: a time, a date, or a duration ago such as 10m."`
	Until   string   `placeholder:"TIME" help:"Only those before then."`
	Visited string   `placeholder:"TEXT" help:"Only those with this text in a URL of their timeline."`
}

func (c *recordsListCommand) Run(node collect.Node) error {
	filter := url.Values{"label": c.Label}
	for name, value := range map[string]string{"name": c.Name, "tenant": c.Tenant, "ending": c.Ending, "since": c.Since, "until": c.Until, "url": c.Visited} {
		if value != "" {
			filter.Set(name, value)
		}
	}
	if c.Failed {
		filter.Set("failed", "true")
	}
	return node.Records(filter, c.Limit, c.JSON)
}

// recordArgument names one record.
type recordArgument struct {
	ID string `arg:"" help:"A record's id, or its address."`
	nodeFlags
}

type recordsShowCommand struct {
	recordArgument
	JSON bool `help:"Print it as JSON."`
}

func (c *recordsShowCommand) Run(node collect.Node) error {
	return node.ShowRecord(collect.RecordID(c.ID), c.JSON)
}

type recordsFetchCommand struct {
	recordArgument
	Output string `short:"o" default:"." placeholder:"DIR" help:"Folder in which to make the record's own. Default: this one."`
}

func (c *recordsFetchCommand) Run(node collect.Node) error {
	return node.FetchRecord(collect.RecordID(c.ID), c.Output)
}

type recordsDeleteCommand struct{ idFlags }

func (c *recordsDeleteCommand) Run(node collect.Node) error {
	for i, id := range c.IDs {
		c.IDs[i] = collect.RecordID(id)
	}
	return node.Each(c.IDs, http.MethodDelete, "records", "", "deleted")
}
