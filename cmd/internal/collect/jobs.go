package collect

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"os"

	"github.com/browserpool/browserpool/cmd/internal/operator"
	"github.com/browserpool/browserpool/cmd/internal/userfile"
)

// SubmitJob prints the id of a new job, or with a dir goes on as [Node.FetchJob].
func (n Node) SubmitJob(request userfile.Object, options url.Values, dir string) error {
	var job Job
	if err := n.ask(http.MethodPost, "/jobs?"+options.Encode(), request, &job); err != nil {
		return err
	}
	if job.WebhookSecret != "" && request["webhookSecret"] == nil {
		fmt.Fprintln(os.Stderr, "its webhook is signed with", job.WebhookSecret)
	}
	if dir == "" {
		fmt.Println(job.ID)
		return nil
	}
	fmt.Fprintf(os.Stderr, "job %s goes on if you interrupt this; browserpool job fetch collects it\n", job.ID)
	return n.FetchJob(job.ID, dir)
}

// FetchJob waits for a job, saves what there is or for the dir "-" prints it, and fails unless every page is done.
func (n Node) FetchJob(id, dir string) error {
	var job Job
	route := routeOf("jobs", id)
	err := n.follow(route + "?limit=0")
	if err == nil {
		err = n.ask(http.MethodGet, route, nil, &job)
	}
	for i := 0; err == nil && i < len(job.Pages); i++ {
		switch page := job.Pages[i]; {
		case page.Result != "" && dir == "-":
			if err = n.copy(os.Stdout, page.Result); len(job.Pages) > 1 {
				fmt.Println() // or one page's last line would run into the next one's first
			}
		case page.Result != "":
			err = n.save(dir, page.Result, i, len(job.Pages), page.URL)
		}
		if page := job.Pages[i]; page.State == "failed" {
			fmt.Fprintln(os.Stderr, operator.Plain(cmp.Or(page.URL, job.Format)+": "+page.Error.Message))
		} else if gaps := page.gaps(); gaps != "" {
			fmt.Fprintln(os.Stderr, operator.Plain(cmp.Or(page.URL, job.Format)+": "+gaps))
		}
	}
	if err == nil && job.Progress.Done < job.Progress.Total {
		err = fmt.Errorf("the job is %s, with these pages done: %s", job.verdict(), job.Progress)
	}
	return err
}

// CancelJobs stops jobs, and says so of each unless it had come to its own end.
func (n Node) CancelJobs(ids []string) error {
	var failures []error
	for _, id := range ids {
		var job Job
		switch err := n.ask(http.MethodPost, routeOf("jobs", id, "cancel"), nil, &job); {
		case err != nil:
			failures = append(failures, err)
		case job.State == "cancelled":
			fmt.Println("stopped", id)
		default:
			fmt.Printf("%s had already ended: it is %s, with these pages done: %s\n", id, job.verdict(), job.Progress)
		}
	}
	return errors.Join(failures...)
}

// Jobs prints the newest jobs.
func (n Node) Jobs(filter Filter, limit int, asJSON bool) error {
	return printList(n, filter.on("/jobs"), "jobs", limit, asJSON, writeJobs)
}

// ShowJob prints a job and its pages.
func (n Node) ShowJob(id string, filter Filter, asJSON bool) error {
	var job Job
	var raw json.RawMessage
	if err := n.ask(http.MethodGet, filter.on(routeOf("jobs", id)), nil, &job, &raw); err != nil {
		return err
	}
	if asJSON {
		return printJSON(raw)
	}
	err := writeJobs(os.Stdout, job)
	fmt.Println()
	return errors.Join(err, writePages(os.Stdout, job.Pages, job.Notifications))
}
