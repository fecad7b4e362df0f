package main

import (
	"context"
	"encoding/json"
	"io"
	"os"
	"time"

	"golang.org/x/term"

	"github.com/browserpool/browserpool/cmd/internal/bench"
)

type benchCommand struct {
	Endpoints []string `arg:"" sep:"none" name:"name=url" help:"CDP endpoints, as in pool=ws://127.0.0.1:9222, with no flag between them. Ratios are to the first."`

	Bare     []string      `placeholder:"NAME" help:"An endpoint that is a bare Chrome, on which each client makes its own context. Repeatable."`
	Only     []string      `placeholder:"NAME" help:"Measure only these: ready, rate, round-trip, events, large."`
	Page     string        `default:"data:text/html,<title>bench</title>" help:"What each session loads. It must have a title."`
	Samples  int           `positive:"" default:"20" help:"Turns that each endpoint gets in every measurement but the rate."`
	Pause    time.Duration `default:"300ms" help:"Rest before each sample of ready and round of the rate, for servers to become idle."`
	Clients  int           `positive:"" default:"4" help:"Clients at a time, for the rate."`
	Rounds   int           `positive:"" default:"3" help:"Turns that each endpoint gets for the rate."`
	Duration time.Duration `positive:"" default:"2s" help:"How long sessions are counted in each round."`
	JSON     bool          `help:"Print JSON in place of the table."`
}

func (c *benchCommand) Run() error {
	endpoints, err := bench.ParseEndpoints(c.Endpoints, c.Bare)
	if err != nil {
		return err
	}
	progress := io.Discard
	if term.IsTerminal(int(os.Stderr.Fd())) {
		progress = os.Stderr
	}
	report, err := bench.Run(context.Background(), bench.Config{
		Endpoints: endpoints,
		Only:      c.Only,
		Page:      c.Page,
		Samples:   c.Samples,
		Pause:     c.Pause,
		Clients:   c.Clients,
		Rounds:    c.Rounds,
		Duration:  c.Duration,
		Progress:  progress,
	})
	if err != nil {
		return err
	}
	if c.JSON {
		return json.NewEncoder(os.Stdout).Encode(report)
	}
	return report.WriteTable(os.Stdout)
}
