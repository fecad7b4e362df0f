package collect

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"

	"github.com/browserpool/browserpool/cmd/internal/operator"
	"github.com/browserpool/browserpool/cmd/internal/userfile"
)

// maxHistory is the most runs that a watch can keep.
const maxHistory = 1000

// AddWatches adds all or none, so that a file can be corrected and given again. It prints their ids.
func (n Node) AddWatches(definitions []userfile.Object) error {
	var ids []string
	for i, definition := range definitions {
		var watch Watch
		err := n.ask(http.MethodPost, "/watches", definition, &watch)
		if err == nil {
			ids = append(ids, watch.ID)
			continue
		}
		if len(definitions) > 1 {
			err = fmt.Errorf("watch %d of %d: %w", i+1, len(definitions), err)
		}
		for _, id := range ids {
			if n.ask(http.MethodDelete, routeOf("watches", id), nil) != nil {
				fmt.Println(id)
			}
		}
		return err
	}
	fmt.Println(strings.Join(ids, "\n"))
	return nil
}

// EditWatch changes some fields, and prints the watch.
func (n Node) EditWatch(id string, changes userfile.Object) error {
	var watch Watch
	if err := n.ask(http.MethodPatch, routeOf("watches", id), changes, &watch); err != nil {
		return err
	}
	return writeWatches(os.Stdout, watch)
}

// Watches prints the newest watches.
func (n Node) Watches(filter Filter, limit int, asJSON bool) error {
	return printList(n, filter.on("/watches"), "watches", limit, asJSON, writeWatches)
}

// Runs prints a watch's newest runs.
func (n Node) Runs(id string, filter Filter, limit int, asJSON bool) error {
	return printList(n, filter.on(routeOf("watches", id, "runs")), "runs", limit, asJSON, writeRuns)
}

// ShowWatch prints a watch as JSON.
func (n Node) ShowWatch(id string) error {
	answer, err := n.Call(http.MethodGet, routeOf("watches", id))
	if err != nil {
		return err
	}
	return printJSON(json.RawMessage(answer))
}

// RunWatch starts a run, and prints what came of it or, to detach, its id.
func (n Node) RunWatch(id string, detach bool) error {
	var run Run
	if err := n.ask(http.MethodPost, routeOf("watches", id, "run"), nil, &run); err != nil {
		return err
	}
	if detach {
		fmt.Println(run.ID)
		return nil
	}
	route := routeOf("watches", id, "runs", run.ID)
	err := n.follow(route)
	if err == nil {
		err = n.ask(http.MethodGet, route, nil, &run)
	}
	if err == nil {
		err = n.printRun(run)
	}
	if err == nil && run.Failed > 0 {
		err = fmt.Errorf("%d of %d pages failed", run.Failed, len(run.Pages))
	}
	return err
}

func (n Node) printRun(run Run) error {
	if err := writePages(os.Stdout, run.Pages, run.Notifications); err != nil {
		return err
	}
	for _, page := range run.Pages {
		if page.Diff == "" {
			continue
		}
		var diff strings.Builder
		if err := n.copy(&diff, page.Diff); err != nil {
			return err
		}
		fmt.Print(operator.Plain("\n" + page.URL + "\n" + diff.String()))
	}
	return nil
}

// findRun returns the run that was named, or else the newest with a page that has what is wanted.
func (n Node) findRun(id, runID, what string, wanted func(Page) bool) (run Run, err error) {
	runs := []Run{{ID: runID}}
	if runID == "" {
		runs, _, err = list[Run](n, routeOf("watches", id, "runs"), "runs", maxHistory)
	}
	for _, run := range runs {
		err := n.ask(http.MethodGet, routeOf("watches", id, "runs", run.ID), nil, &run)
		if err != nil || runID != "" || slices.ContainsFunc(run.Pages, wanted) {
			return run, err
		}
	}
	if err == nil {
		err = fmt.Errorf("no run in that watch's history has %s", what)
	}
	return run, err
}

// ShowRun prints what came of a run: with no runID, of the last that found a change.
func (n Node) ShowRun(id, runID string) error {
	run, err := n.findRun(id, runID, "a change", func(page Page) bool { return page.Outcome == "changed" })
	if err != nil {
		return err
	}
	return n.printRun(run)
}

// FetchRun saves a run's archives: with no runID, the newest that are kept.
func (n Node) FetchRun(id, runID, dir string) error {
	archived := func(page Page) bool { return page.Archive != "" }
	run, err := n.findRun(id, runID, "an archive", archived)
	if err == nil && !slices.ContainsFunc(run.Pages, archived) {
		err = errors.New("that run has no archive; leave out its id for the newest that has")
	}
	for i, page := range run.Pages {
		if err == nil && archived(page) {
			err = n.save(dir, page.Archive, i, len(run.Pages), page.URL)
		}
		if page.Outcome == "failed" {
			fmt.Fprintln(os.Stderr, operator.Plain(page.URL+": "+page.Error.Message))
		}
	}
	return err
}
